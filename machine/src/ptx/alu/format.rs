//! The floating-point formats. A double holds every number of each, so all go through one.

use half::{bf16, f16};
use rustc_apfloat::ieee::{self, IeeeFloat, Semantics};
use rustc_apfloat::{ExpInt, Float as _, FloatConvert, Round};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Float {
    F64,
    F32,
    /// The upper 19 bits of a single.
    Tf32,
    F16,
    Bf16,
    E5m2,
    E4m3,
    E3m2,
    E2m3,
    E2m1,
    /// A power of two with no sign, which scales a block of narrow numbers.
    Ue8m0,
}

impl Float {
    /// The room that one number takes in a register.
    pub fn bits(self) -> u8 {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Tf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::E5m2 | Self::E4m3 | Self::E3m2 | Self::E2m3 | Self::Ue8m0 => 8,
            Self::E2m1 => 4,
        }
    }

    /// The number in the low bits.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 | Self::Tf32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).to_f32().into(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f32().into(),
            _ => self.decode_narrow(bits as u8),
        }
    }

    fn decode_narrow(self, byte: u8) -> f64 {
        match self {
            Self::E5m2 => widen::<ieee::Float8E5M2S>(byte),
            Self::E4m3 => widen::<ieee::Float8E4M3FNS>(byte),
            Self::E3m2 => Finite::<3, 2>::decode(byte),
            Self::E2m3 => Finite::<2, 3>::decode(byte),
            Self::E2m1 => Finite::<2, 1>::decode(byte),
            _ if byte == u8::MAX => f64::NAN,
            _ => libm::scalbn(1.0, i32::from(byte) - 127),
        }
    }

    /// Rounds a number.
    #[inline(always)]
    pub fn encode(self, value: f64, round: Round) -> u64 {
        let nearest = round == Round::NearestTiesToEven;
        match self {
            _ if value.is_nan() => self.canonical_nan(),
            Self::F64 => value.to_bits(),
            Self::F32 => single(value, round).to_bits().into(),
            Self::F16 if nearest => f16::from_f32(odd_single(value)).to_bits().into(),
            Self::Bf16 if nearest => bf16::from_f32(odd_single(value)).to_bits().into(),
            Self::F16 => narrow::<ieee::HalfS>(value, round),
            Self::Bf16 => narrow::<ieee::BFloatS>(value, round),
            Self::Tf32 => narrow::<TensorFloat>(value, round) << 13,
            Self::E5m2 => narrow::<ieee::Float8E5M2S>(value, round),
            Self::E4m3 => narrow::<ieee::Float8E4M3FNS>(value, round),
            Self::E3m2 => Finite::<3, 2>::encode(value, round),
            Self::E2m3 => Finite::<2, 3>::encode(value, round),
            Self::E2m1 => Finite::<2, 1>::encode(value, round),
            Self::Ue8m0 => {
                let below = u64::from((value.abs() as f32).to_bits() >> 23);
                below
                    + u64::from(round == Round::TowardPositive && self.decode(below) < value.abs())
            }
        }
    }

    /// A format that has no NaN gives its largest number. Which NaN a GPU gives in double precision
    /// depends on the code that ptxas picks.
    fn canonical_nan(self) -> u64 {
        match self {
            Self::F64 => 0x7fff_ffff_ffff_ffff,
            Self::F32 => 0x7fff_ffff,
            Self::Tf32 => 0x7fff_e000,
            Self::F16 | Self::Bf16 => 0x7fff,
            Self::E5m2 | Self::E4m3 => 0x7f,
            Self::E3m2 | Self::E2m3 => 0x1f,
            Self::E2m1 => 0x7,
            Self::Ue8m0 => 0xff,
        }
    }

    pub(super) fn largest(self) -> f64 {
        self.decode(match self {
            Self::F64 => f64::MAX.to_bits(),
            Self::F32 => 0x7f7f_ffff,
            Self::Tf32 => 0x7f7f_e000,
            Self::F16 => 0x7bff,
            Self::Bf16 => 0x7f7f,
            Self::E5m2 => 0x7b,
            Self::E4m3 => 0x7e,
            Self::E3m2 | Self::E2m3 => 0x1f,
            Self::E2m1 => 0x7,
            Self::Ue8m0 => 0xfe,
        })
    }

    /// Whether the number lies between zero and the least normal one. The formats that arithmetic
    /// is done in are the only ones that flush.
    pub(super) fn is_tiny(self, value: f64) -> bool {
        let least_normal = match self {
            Self::F64 => f64::MIN_POSITIVE,
            Self::F16 => f16::MIN_POSITIVE.to_f64_const(),
            _ => f32::MIN_POSITIVE.into(),
        };
        value != 0.0 && value.abs() < least_normal
    }
}

/// Rounds in any of the four directions that arithmetic has.
fn single(value: f64, round: Round) -> f32 {
    let nearest = value as f32;
    let toward_zero = round == Round::TowardZero;
    let up = round == Round::TowardPositive || toward_zero && value < 0.0;
    let down = round == Round::TowardNegative || toward_zero && value > 0.0;
    match f64::from(nearest) {
        low if up && low < value => nearest.next_up(),
        high if down && high > value => nearest.next_down(),
        _ => nearest,
    }
}

/// Rounds to odd, so that rounding again to fewer bits gives what rounding once would.
fn odd_single(value: f64) -> f32 {
    let truncated = single(value, Round::TowardZero);
    f32::from_bits(truncated.to_bits() | u32::from(f64::from(truncated) != value))
}

fn narrow<S: Semantics>(value: f64, round: Round) -> u64 {
    let wide = ieee::Double::from_bits(value.to_bits().into());
    let narrow: IeeeFloat<S> = wide.convert_r(round, &mut false).value;
    narrow.to_bits() as u64
}

fn widen<S: Semantics>(byte: u8) -> f64 {
    let narrow = IeeeFloat::<S>::from_bits(byte.into());
    let wide: ieee::Double = narrow.convert(&mut false).value;
    f64::from_bits(wide.to_bits() as u64)
}

struct TensorFloat;

impl Semantics for TensorFloat {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

/// A format with no infinity and no NaN. Its magnitudes are the lower half of those of an IEEE
/// format with the same bias and one more bit of exponent.
struct Finite<const EXPONENT: usize, const FRACTION: usize>;

impl<const EXPONENT: usize, const FRACTION: usize> Semantics for Finite<EXPONENT, FRACTION> {
    const BITS: usize = 1 + Self::EXP_BITS + FRACTION;
    const EXP_BITS: usize = EXPONENT + 1;
    const MIN_EXP: ExpInt = 2 - (1 << (EXPONENT - 1));
}

impl<const EXPONENT: usize, const FRACTION: usize> Finite<EXPONENT, FRACTION> {
    const SIGN: u8 = 1 << (EXPONENT + FRACTION);

    fn decode(byte: u8) -> f64 {
        let magnitude = widen::<Self>(byte & (Self::SIGN - 1));
        if byte & Self::SIGN == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    fn encode(value: f64, round: Round) -> u64 {
        let sign = u64::from(Self::SIGN);
        narrow::<Self>(value.abs(), round).min(sign - 1)
            | (u64::from(value.is_sign_negative()) * sign)
    }
}
