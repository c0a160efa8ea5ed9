//! Integer and bit operations.

use std::cmp::Ordering;

/// An integer type. A predicate is an unsigned one of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Int {
    pub bits: u8,
    pub signed: bool,
}

impl Int {
    pub const fn unsigned(bits: u8) -> Self {
        Self {
            bits,
            signed: false,
        }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The low bits of `value`, extended to 64 by their sign or by zeros.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.signed {
            ((value << spare).cast_signed() >> spare).cast_unsigned()
        } else {
            value & self.mask()
        }
    }

    /// The number that the low bits of `value` stand for.
    #[inline]
    pub fn number(self, value: u64) -> i128 {
        let extended = self.extend(value);
        if self.signed {
            extended.cast_signed().into()
        } else {
            extended.into()
        }
    }

    /// The nearest number of this type, extended to 64 bits.
    pub fn saturate(self, number: i128) -> u64 {
        let max = i128::from(self.mask() >> u8::from(self.signed));
        let min = if self.signed { -max - 1 } else { 0 };
        number.clamp(min, max) as u64
    }

    /// The upper half of a product.
    fn high_product(self, a: u64, b: u64) -> u64 {
        (self.number(a).wrapping_mul(self.number(b)) >> self.bits) as u64
    }
}

/// A comparison, as the orderings for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comparison(u8);

impl Comparison {
    pub const LESS: Self = Self(1);
    pub const EQUAL: Self = Self(2);
    pub const GREATER: Self = Self(4);
    pub const UNORDERED: Self = Self(8);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        let bit = ordering.map_or(3, |ordering| ordering as i8 + 1);
        self.0 >> bit & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntOp {
    /// `a + b + c`, where `c` may be a carry.
    Add,
    /// `a - b - c`.
    Sub,
    AddSaturating,
    SubSaturating,
    /// Whether `a + b + c` carries.
    Carry,
    /// The lower half of `a * b`, plus `c`.
    MulLow,
    /// The upper half of `a * b`, plus `c`.
    MulHigh,
    /// `a * b + c`, at twice the width.
    MulWide,
    /// Bits 0 to 31 of a product of 24-bit numbers, plus `c`.
    Mul24Low,
    /// Bits 16 to 47 of a product of 24-bit numbers, plus `c`.
    Mul24High,
    /// `|a - b| + c`.
    AbsoluteDifference,
    Div,
    Rem,
    Abs,
    Neg,
    Min,
    Max,
    And,
    Or,
    Xor,
    Not,
    /// `lop3`, with its truth table.
    Lookup(u8),
    Shl,
    Shr,
    /// `shf` of the 64 bits `b:a` by `c`.
    Funnel {
        left: bool,
        clamp: bool,
    },
    PopCount,
    LeadingZeros,
    /// `bfind`.
    HighestBit {
        as_shift: bool,
    },
    /// `fns`.
    NthSetBit,
    Reverse,
    /// `bfe`: `c` bits of `a`, from bit `b`.
    Extract,
    /// `bfi`: `a` put into `b`, at the position in `c`'s lower half and for the length in its upper.
    Insert,
    /// `szext`.
    ExtendLow {
        clamp: bool,
    },
    /// `bmsk`.
    Mask {
        clamp: bool,
    },
    /// `prmt`: the bytes of `b:a` that the nibbles of `c` choose.
    Permute,
    Compare(Comparison),
    /// To another type, extended to fill a register of `register_bits`.
    Convert {
        to: Int,
        saturate: bool,
        register_bits: u8,
    },
}

impl IntOp {
    /// The last source of `Insert`.
    pub fn place(position: u64, length: u64) -> u64 {
        position | length << 32
    }

    #[inline(always)]
    pub(super) fn apply(self, int: Int, a: u64, b: u64, c: u64) -> Option<u64> {
        let result = match self {
            Self::Add => a.wrapping_add(b).wrapping_add(c),
            Self::Sub => a.wrapping_sub(b).wrapping_sub(c),
            Self::MulLow => a.wrapping_mul(b).wrapping_add(c),
            Self::MulWide => {
                let sum = int.extend(a).wrapping_mul(int.extend(b)).wrapping_add(c);
                return Some(sum & Int::unsigned(int.bits * 2).mask());
            }
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Not => !a,
            Self::Shl => a.checked_shl(b as u32).unwrap_or(0),
            Self::Shr => (int.number(a) >> (b as u32).min(64)) as u64,
            Self::Compare(comparison) => comparison
                .holds(Some(int.number(a).cmp(&int.number(b))))
                .into(),
            Self::Convert {
                to,
                saturate,
                register_bits,
            } => {
                let value = if saturate {
                    to.saturate(int.number(a))
                } else {
                    to.extend(int.extend(a))
                };
                return Some(value & Int::unsigned(register_bits).mask());
            }
            _ => self.apply_rare(int, a, b, c)?,
        };
        Some(result & int.mask())
    }

    /// Out of line, so that the common operations stay small enough to inline.
    #[inline(never)]
    fn apply_rare(self, int: Int, a: u64, b: u64, c: u64) -> Option<u64> {
        let (x, y) = (int.number(a), int.number(b));
        let bits = u32::from(int.bits);
        let unsigned = |value: u64| i128::from(value & int.mask());
        let product24 = || {
            let narrow = Int { bits: 24, ..int };
            narrow.number(a) * narrow.number(b)
        };
        Some(match self {
            Self::AddSaturating => int.saturate(x + y),
            Self::SubSaturating => int.saturate(x - y),
            Self::Carry => ((unsigned(a) + unsigned(b) + unsigned(c)) >> bits) as u64,
            Self::MulHigh => int.high_product(a, b).wrapping_add(c),
            Self::Mul24Low => (product24() as u64).wrapping_add(c),
            Self::Mul24High => ((product24() >> 16) as u64).wrapping_add(c),
            Self::AbsoluteDifference => (x.abs_diff(y) as u64).wrapping_add(c),
            Self::Div => x.checked_div(y)? as u64,
            Self::Rem => x.checked_rem(y)? as u64,
            Self::Abs => x.unsigned_abs() as u64,
            Self::Neg => a.wrapping_neg(),
            Self::Min => x.min(y) as u64,
            Self::Max => x.max(y) as u64,
            Self::Lookup(table) => lookup(table, a, b, c),
            Self::Funnel { left, clamp } => {
                let (joined, by) = (b << 32 | a & 0xffff_ffff, amount(c, clamp));
                if left {
                    joined << by >> 32
                } else {
                    joined >> by
                }
            }
            Self::PopCount => (a & int.mask()).count_ones().into(),
            Self::LeadingZeros => ((a & int.mask()).leading_zeros() - (64 - bits)).into(),
            Self::HighestBit { as_shift } => match (if x < 0 { !x } else { x }).checked_ilog2() {
                Some(bit) if as_shift => (bits - 1 - bit).into(),
                Some(bit) => bit.into(),
                None => u32::MAX.into(),
            },
            Self::NthSetBit => nth_set_bit(a as u32, b as u32, c as i32)?.into(),
            Self::Reverse => a.reverse_bits() >> (64 - bits),
            // The manual has these wrap at 256, which an H200 does only for 32-bit types.
            Self::Extract if bits == 64 && b.max(c) > 0xff => return None,
            Self::Insert if bits == 64 && c & !Self::place(0xff, 0xff) != 0 => return None,
            Self::Extract => match (c & 0xff).min(bits.into()) as u8 {
                0 => 0,
                length => Int {
                    bits: length,
                    ..int
                }
                .extend((x >> (b & 0xff).min(64)) as u64),
            },
            Self::Insert => {
                let (position, length) = (c as u32 & 0xff, (c >> 32) as u32 & 0xff);
                let field = ones(length).unbounded_shl(position);
                b & !field | a.unbounded_shl(position) & field
            }
            Self::ExtendLow { clamp } => match amount(b, clamp) as u8 {
                0 => 0,
                length => Int {
                    bits: length,
                    ..int
                }
                .extend(a),
            },
            Self::Mask { clamp } => ones(amount(b, clamp)) << amount(a, clamp),
            Self::Permute => permute(b << 32 | a & 0xffff_ffff, c),
            _ => return self.apply(int, a, b, c),
        })
    }
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// A bit count under `.clamp` or `.wrap`.
fn amount(count: u64, clamp: bool) -> u32 {
    if clamp {
        (count as u32).min(32)
    } else {
        count as u32 & 31
    }
}

fn lookup(table: u8, a: u64, b: u64, c: u64) -> u64 {
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| {
        let literal = |value: u64, bit: u8| if row & bit == 0 { !value } else { value };
        result | literal(a, 4) & literal(b, 2) & literal(c, 1)
    })
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        let byte = if selector & 8 == 0 { byte } else { byte >> 7 };
        result | u64::from(byte.cast_unsigned()) << (8 * index)
    })
}

fn nth_set_bit(mask: u32, base: u32, offset: i32) -> Option<u32> {
    let is_set = |bit: &u32| mask >> bit & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset.cmp(&0) {
        // The manual negates the offset, which overflows here, and a GPU then answers 0.
        _ if base > 31 || offset == i32::MIN => return None,
        Ordering::Equal => Some(base).filter(is_set),
        Ordering::Greater => (base..32).filter(is_set).nth(skipped),
        Ordering::Less => (0..=base).rev().filter(is_set).nth(skipped),
    };
    Some(found.unwrap_or(u32::MAX))
}
