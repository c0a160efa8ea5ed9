//! Floating-point arithmetic, comparisons and conversions.

use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Round;

use super::exact::Target;
use super::{Approximation, Comparison, Float, Int};

/// The modifiers that most floating-point instructions share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode {
    pub round: Round,
    /// `.ftz`: subnormal sources and results count as zero.
    pub flush: bool,
    pub clamp: Clamp,
    pub lanes: Lanes,
}

impl Mode {
    pub const PLAIN: Self = Self {
        round: Round::NearestTiesToEven,
        flush: false,
        clamp: Clamp::None,
        lanes: Lanes::One,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clamp {
    None,
    /// `.sat`: from 0 to 1, with 0 for a NaN.
    Unit,
    Relu,
    /// `.satfinite`.
    Finite,
    FiniteRelu,
}

impl Clamp {
    fn apply(self, value: f64, format: Float) -> f64 {
        match self {
            Self::Unit if value > 0.0 => value.min(1.0),
            Self::Unit => 0.0,
            Self::Relu | Self::FiniteRelu if value <= 0.0 => 0.0,
            Self::Finite | Self::FiniteRelu => value.clamp(-format.largest(), format.largest()),
            Self::None | Self::Relu => value,
        }
    }
}

/// How many numbers the result holds, and where they come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    One,
    /// Two, from sources that hold two each.
    Packed,
    /// Two: the upper from `a`, and the lower from `b`.
    Joined,
}

/// What `testp` asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatTest {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

impl FloatTest {
    fn holds(self, value: f64, format: Float) -> bool {
        match self {
            Self::Finite => value.is_finite(),
            Self::Infinite => value.is_infinite(),
            Self::Number => !value.is_nan(),
            Self::NotANumber => value.is_nan(),
            Self::Normal => value.is_finite() && !format.is_tiny(value),
            Self::Subnormal => format.is_tiny(value),
        }
    }
}

/// The modifiers of `min` and `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extremum {
    /// `.NaN`: one NaN gives a NaN, and not the other source.
    pub keeps_nan: bool,
    pub signs: Signs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signs {
    Compared,
    /// `.abs`.
    Dropped,
    /// `.xorsign.abs`.
    Multiplied,
}

impl Extremum {
    pub const PLAIN: Self = Self {
        keeps_nan: false,
        signs: Signs::Compared,
    };

    fn choose(self, x: f64, y: f64, greater: bool) -> f64 {
        let negate =
            self.signs == Signs::Multiplied && x.is_sign_negative() != y.is_sign_negative();
        let [x, y] = match self.signs {
            Signs::Compared => [x, y],
            Signs::Dropped | Signs::Multiplied => [x.abs(), y.abs()],
        };
        let chosen = match (x.is_nan(), y.is_nan()) {
            (true, _) | (_, true) if self.keeps_nan => f64::NAN,
            (true, _) => y,
            (_, true) => x,
            _ if x.total_cmp(&y).is_gt() == greater => x,
            _ => y,
        };
        if negate { -chosen } else { chosen }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    /// `fma.oob`, which treats one NaN apart. PTX does not say which.
    FmaInBounds,
    Div,
    Reciprocal,
    Sqrt,
    Approximate(Approximation),
    Abs,
    Neg,
    Min(Extremum),
    Max(Extremum),
    /// `b` with the sign of `a`.
    CopySign,
    Compare(Comparison),
    Test(FloatTest),
    /// To a whole number of the same format.
    Whole,
    FromInt(Int),
    FromFloat(Float),
    /// Saturating, and extended to fill a register of `register_bits`.
    ToInt {
        to: Int,
        register_bits: u8,
    },
}

impl FloatOp {
    #[inline(never)]
    pub(super) fn apply(self, format: Float, mode: Mode, a: u64, b: u64, c: u64) -> Option<u64> {
        let sources = [a, b, c];
        // The usual formats each get a copy of `apply_one` that is compiled for them alone.
        match (format, mode.lanes) {
            (Float::F32, Lanes::One) => {
                let numbers = sources.map(|bits| f32::from_bits(bits as u32));
                match self.apply_native(mode, numbers, f32::mul_add) {
                    Some(result) if !result.is_nan() => Some(result.to_bits().into()),
                    _ => self.apply_one(Float::F32, mode, sources),
                }
            }
            (Float::F64, _) => {
                match self.apply_native(mode, sources.map(f64::from_bits), f64::mul_add) {
                    Some(result) if !result.is_nan() => Some(result.to_bits()),
                    _ => self.apply_one(Float::F64, mode, sources),
                }
            }
            _ => self.apply_lanes(format, mode, sources),
        }
    }

    /// Most of what kernels compute. The host gives the same bits, except for a NaN.
    fn apply_native<T>(self, mode: Mode, [x, y, z]: [T; 3], fma: impl Fn(T, T, T) -> T) -> Option<T>
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
    {
        match self {
            _ if mode != Mode::PLAIN => None,
            Self::Add => Some(x + y),
            Self::Sub => Some(x - y),
            Self::Mul => Some(x * y),
            Self::Fma => Some(fma(x, y, z)),
            _ => None,
        }
    }

    fn apply_lanes(self, format: Float, mode: Mode, sources: [u64; 3]) -> Option<u64> {
        let lane = |sources| self.apply_one(format, mode, sources);
        let (upper, lower) = match mode.lanes {
            Lanes::One => return lane(sources),
            Lanes::Packed => (
                sources.map(|pair| pair >> self.source(format).bits()),
                sources,
            ),
            Lanes::Joined => (sources, [sources[1], 0, 0]),
        };
        Some(lane(upper)? << format.bits() | lane(lower)?)
    }

    fn source(self, format: Float) -> Float {
        match self {
            Self::FromFloat(from) => from,
            _ => format,
        }
    }

    #[inline(always)]
    fn apply_one(self, format: Float, mode: Mode, sources: [u64; 3]) -> Option<u64> {
        // A conversion's `.ftz` is about its singles alone.
        let flushes =
            |format| mode.flush && (format == Float::F32 || !matches!(self, Self::FromFloat(_)));
        let (from, round) = (self.source(format), mode.round);
        let read = |index: usize| match from.decode(sources[index]) {
            tiny if flushes(from) && from.is_tiny(tiny) => 0f64.copysign(tiny),
            value => value,
        };
        let (x, y, z) = (read(0), || read(1), || read(2));
        let target = Target { format, round };
        let value = match self {
            Self::Add => target.sum(x, y()),
            Self::Sub => target.sum(x, -y()),
            Self::Mul => target.product(x, y()),
            Self::FmaInBounds if x.is_nan() || y().is_nan() || z().is_nan() => return None,
            Self::Fma | Self::FmaInBounds => target.fused(x, y(), z()),
            Self::Div => target.quotient(x, y()),
            Self::Reciprocal => target.quotient(1.0, x),
            Self::Sqrt => target.root(x),
            Self::Approximate(function) => function.of(x, y()),
            // PTX leaves open which NaN these give. A GPU makes a double quiet and keeps its
            // other bits, and gives any narrower format its one NaN.
            Self::Abs | Self::Neg if x.is_nan() && format == Float::F64 => {
                return Some(sources[0] | 1 << 51);
            }
            Self::Abs => x.abs(),
            Self::Neg => -x,
            Self::Min(extremum) => extremum.choose(x, y(), false),
            Self::Max(extremum) => extremum.choose(x, y(), true),
            Self::CopySign => {
                let sign = 1 << (format.bits() - 1);
                return Some(sources[0] & sign | sources[1] & (sign - 1));
            }
            Self::Compare(comparison) => return Some(comparison.holds(x.partial_cmp(&y())).into()),
            Self::Test(test) => return Some(test.holds(x, format).into()),
            Self::Whole => whole(x, round),
            Self::FromInt(int) => target.integer(int.number(sources[0])),
            Self::FromFloat(_) if is_left_open(from.decode(sources[0]), from, format, mode) => {
                return None;
            }
            Self::FromFloat(_) => x,
            Self::ToInt { to, register_bits } => {
                let result = match x.is_nan() {
                    true if format == Float::F64 || to.bits == 64 => to.extend(1 << (to.bits - 1)),
                    _ => to.saturate(whole(x, round) as i128),
                };
                return Some(result & Int::unsigned(register_bits).mask());
            }
        };
        let value = mode.clamp.apply(value, format);
        let bits = format.encode(value, round);
        if !(flushes(format) && format.is_tiny(value)) {
            return Some(bits);
        }
        // Whether a result that rounds up to the least normal number is flushed is not stated.
        let rounded = format.decode(bits);
        (rounded == 0.0 || format.is_tiny(rounded)).then_some(bits & 1 << (format.bits() - 1))
    }
}

/// Whether PTX does not say what a conversion gives, or a GPU does not do as it says.
fn is_left_open(value: f64, from: Float, to: Float, mode: Mode) -> bool {
    if value.is_nan() {
        // It may round the payload away, and leave no NaN.
        return mode.round == Round::NearestTiesToAway;
    }
    // An H100 does not flush the source here, which shows if it rounds away from zero.
    let is_directed = matches!(mode.round, Round::TowardPositive | Round::TowardNegative);
    to == Float::F16 && mode.flush && is_directed && from.is_tiny(value)
}

fn whole(value: f64, round: Round) -> f64 {
    match round {
        Round::NearestTiesToEven => value.round_ties_even(),
        Round::NearestTiesToAway => value.round(),
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
    }
}
