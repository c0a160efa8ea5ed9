//! The contents of registers and of memory.
//!
//! Memory that nothing wrote may hold anything (PTX 8.2.6). The machine runs
//! on zeros there, and follows each such bit through the arithmetic, so that it can tell where one
//! comes to matter.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::ptx::alu::{
    Combine, Comparison, Element, FloatOp, Int, IntOp, Lanes, Operation, Reduction,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    bits: u64,
    /// The bits that come from memory which nothing wrote.
    unwritten: u64,
}

impl Value {
    pub const ZERO: Self = Self::known(0);
    /// A result that the machine does not compute.
    pub const UNCOMPUTED: Self = Self {
        bits: u64::from_le_bytes([Byte::UNCOMPUTED.bits; 8]),
        unwritten: u64::MAX,
    };

    pub const fn known(bits: u64) -> Self {
        Self { bits, unwritten: 0 }
    }

    /// The bits, if they are computed and come from written memory alone.
    #[inline]
    pub fn plain(self) -> Option<u64> {
        (self.unwritten == 0).then_some(self.bits)
    }

    /// The bits, if they are computed.
    #[inline]
    pub fn computed(self) -> Option<u64> {
        (self != Self::UNCOMPUTED).then_some(self.bits)
    }

    pub fn is_unwritten(self) -> bool {
        self.unwritten != 0 && self != Self::UNCOMPUTED
    }

    pub fn is_wholly_unwritten(self, bytes: u8) -> bool {
        let mask = u64::MAX >> (64 - 8 * bytes);
        self.unwritten & mask == mask && self != Self::UNCOMPUTED
    }

    /// The same bits, as if they all came from unwritten memory.
    pub fn tainted(self) -> Self {
        Self {
            unwritten: u64::MAX,
            ..self
        }
    }

    /// The result of a function in which any bit of a source can change any bit.
    pub fn mix<const N: usize>(
        sources: [Self; N],
        function: impl FnOnce([u64; N]) -> Option<u64>,
    ) -> Self {
        if sources.contains(&Self::UNCOMPUTED) {
            return Self::UNCOMPUTED;
        }
        let result = Self::from(function(sources.map(|it| it.bits)));
        if sources.iter().any(|it| it.unwritten != 0) {
            result.tainted()
        } else {
            result
        }
    }

    #[inline(always)]
    pub fn apply(operation: Operation, [a, b, c]: [Self; 3]) -> Self {
        if a.unwritten | b.unwritten | c.unwritten == 0 {
            operation.apply(a.bits, b.bits, c.bits).into()
        } else {
            Self::apply_in_doubt(operation, [a, b, c])
        }
    }

    #[inline(never)]
    fn apply_in_doubt(operation: Operation, sources: [Self; 3]) -> Self {
        let apply = |[a, b, c]: [u64; 3]| operation.apply(a, b, c);
        let mixed = Self::mix(sources, apply);
        if mixed == Self::UNCOMPUTED {
            // Whatever a product is, its sum with unwritten memory is junk.
            let is_scalar =
                matches!(operation, Operation::Float(_, _, mode) if mode.lanes == Lanes::One);
            let is_junk = is_scalar && sources.iter().any(|it| it.is_unwritten());
            return if is_junk { Self::ZERO.tainted() } else { mixed };
        }
        let unwritten = match Spread::of(operation) {
            Spread::Bitwise(data) if sources[data..].iter().all(|it| it.unwritten == 0) => {
                // Each bit of the result depends on one bit of each source, so it is enough to
                // try each source's doubtful bits all set and all clear.
                let results = (0..1 << data).filter_map(|choice| {
                    apply(std::array::from_fn(|index| match sources[index] {
                        it if choice >> index & 1 == 1 => it.bits | it.unwritten,
                        it => it.bits & !it.unwritten,
                    }))
                });
                results.fold(0, |differing, result| differing | result ^ mixed.bits)
            }
            Spread::Comparison(comparison, int) => {
                let mut answers =
                    orderings(int, sources[0], sources[1]).map(|it| comparison.holds(Some(it)));
                let is_settled = answers.all(|it| it == (mixed.bits != 0));
                if is_settled { 0 } else { u64::MAX }
            }
            Spread::Halves(bits) => {
                let any = sources.iter().fold(0, |any, it| any | it.unwritten);
                halves(bits, [any << (64 - bits), any >> bits << (64 - bits)])
            }
            Spread::Joined(bits) => halves(bits, [sources[1].unwritten, sources[0].unwritten]),
            Spread::Upwards => {
                // A product with zero is zero, whatever the other factor. Its addend still counts.
                let multiplies =
                    matches!(operation, Operation::Int(IntOp::MulLow | IntOp::MulWide, _));
                let is_zero = multiplies && sources[..2].contains(&Self::ZERO);
                let counted = &sources[if is_zero { 2 } else { 0 }..];
                let any = counted.iter().fold(0, |any, it| any | it.unwritten);
                any | any.wrapping_neg()
            }
            Spread::Bitwise(_) | Spread::Anywhere => u64::MAX,
        };
        Self { unwritten, ..mixed }
    }

    /// What an atomic operation or a reducing copy makes of `old`.
    pub fn reduce(reduction: Reduction, old: Self, operand: Self) -> Self {
        let bitwise = match reduction.combine {
            Combine::Replace => return operand.low(reduction.bytes()),
            Combine::And => Some(IntOp::And),
            Combine::Or => Some(IntOp::Or),
            Combine::Xor => Some(IntOp::Xor),
            _ => None,
        };
        match (bitwise, reduction.element) {
            (Some(op), Element::Int(int)) => {
                Self::apply(Operation::Int(op, int), [old, operand, Self::ZERO])
            }
            _ => Self::mix([old, operand], |[old, operand]| {
                reduction.apply(old, operand)
            }),
        }
    }

    /// Its low bytes.
    #[inline]
    pub fn low(self, bytes: u8) -> Self {
        match self.plain() {
            Some(bits) => Self::known(bits & u64::MAX >> (64 - 8 * bytes)),
            None => Self::from_bytes(self.to_bytes().into_iter().take(bytes.into())),
        }
    }

    /// A mask with one bit for each predicate, at the given position.
    pub fn of_flags(flags: impl IntoIterator<Item = (u32, Self)>) -> Self {
        let mask = flags
            .into_iter()
            .try_fold(Self::ZERO, |mask, (position, flag)| {
                Some(Self {
                    bits: mask.bits | u64::from(flag.computed()? != 0) << position,
                    unwritten: mask.unwritten | u64::from(flag.unwritten != 0) << position,
                })
            });
        mask.unwrap_or(Self::UNCOMPUTED)
    }

    pub fn select(condition: Self, if_true: Self, if_false: Self) -> Self {
        let chosen = if condition.bits != 0 {
            if_true
        } else {
            if_false
        };
        match condition.unwritten {
            0 => chosen,
            _ if if_true == if_false => chosen,
            _ if condition == Self::UNCOMPUTED => condition,
            _ => chosen.tainted(),
        }
    }

    /// The value of up to eight little-endian bytes.
    #[inline]
    pub fn from_bytes(bytes: impl IntoIterator<Item = Byte>) -> Self {
        let (mut value, mut is_computed) = (Self::ZERO, true);
        for (byte, shift) in bytes.into_iter().zip((0..).step_by(8)) {
            value.bits |= u64::from(byte.bits) << shift;
            value.unwritten |= u64::from(byte.unwritten) << shift;
            is_computed &= byte != Byte::UNCOMPUTED;
        }
        if is_computed { value } else { Self::UNCOMPUTED }
    }

    /// The same for four, which are mostly plain.
    #[inline]
    pub fn from_word(bytes: [Byte; 4]) -> Self {
        match bytes.map(|it| it.unwritten) {
            [0, 0, 0, 0] => Self::known(u32::from_le_bytes(bytes.map(|it| it.bits)).into()),
            _ => Self::from_bytes(bytes),
        }
    }

    #[inline]
    pub fn to_bytes(self) -> [Byte; 8] {
        let (bits, unwritten) = (self.bits.to_le_bytes(), self.unwritten.to_le_bytes());
        let mut bytes = std::array::from_fn(|index| Byte {
            bits: bits[index],
            unwritten: unwritten[index],
        });
        if self.is_unwritten() {
            // An unwritten byte may hold anything, so it need not look like an uncomputed one.
            for byte in bytes.iter_mut().filter(|it| **it == Byte::UNCOMPUTED) {
                *byte = Byte::UNWRITTEN;
            }
        }
        bytes
    }
}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.bits);
        if self.unwritten != 0 {
            state.write_u64(self.unwritten);
        }
    }
}

impl From<Option<u64>> for Value {
    #[inline]
    fn from(bits: Option<u64>) -> Self {
        bits.map_or(Self::UNCOMPUTED, Self::known)
    }
}

/// Which bits of a result a bit of a source can change.
enum Spread {
    /// This many sources are data, each of whose bits is moved or combined alone.
    Bitwise(usize),
    /// Those from its own position up.
    Upwards,
    /// None, if the written bits settle it, as when a compiler tests a top bit-field with no mask.
    Comparison(Comparison, Int),
    /// Those of its own half, where each half has this many bits.
    Halves(u8),
    /// The same, but the upper half comes from the first source and the lower from the second.
    Joined(u8),
    Anywhere,
}

/// How two integers can be ordered, whatever their unwritten bits are.
fn orderings(int: Int, a: Value, b: Value) -> impl Iterator<Item = Ordering> {
    let sign = u64::from(int.signed) << (int.bits - 1);
    let [(a_least, a_most), (b_least, b_most)] = [a, b].map(|it| {
        let with = |bits: u64| int.number(it.bits & !it.unwritten | bits & it.unwritten);
        (with(sign), with(!sign))
    });
    let differing = (a.bits ^ b.bits) & !(a.unwritten | b.unwritten);
    [
        (a_least < b_most).then_some(Ordering::Less),
        (int.number(differing) == 0).then_some(Ordering::Equal),
        (a_most > b_least).then_some(Ordering::Greater),
    ]
    .into_iter()
    .flatten()
}

/// A mask of the lower and the upper half, each if its number is not zero.
fn halves(bits: u8, [lower, upper]: [u64; 2]) -> u64 {
    let half = |doubt| {
        if doubt == 0 {
            0
        } else {
            u64::MAX >> (64 - bits)
        }
    };
    half(lower) | half(upper) << bits
}

impl Spread {
    fn of(operation: Operation) -> Self {
        use IntOp::*;
        match operation {
            Operation::Move => Self::Bitwise(1),
            Operation::Int(op, int) => match op {
                Compare(comparison) => Self::Comparison(comparison, int),
                Not | Shl | Shr | Reverse | Extract | ExtendLow { .. } => Self::Bitwise(1),
                Convert {
                    saturate: false, ..
                } => Self::Bitwise(1),
                And | Or | Xor | Insert | Permute | Funnel { .. } => Self::Bitwise(2),
                Lookup(_) => Self::Bitwise(3),
                Add | Sub | Neg | MulLow | MulWide => Self::Upwards,
                _ => Self::Anywhere,
            },
            Operation::Float(op, format, mode) => match mode.lanes {
                Lanes::Packed if !matches!(op, FloatOp::FromFloat(_)) => {
                    Self::Halves(format.bits())
                }
                Lanes::Joined => Self::Joined(format.bits()),
                Lanes::Packed | Lanes::One => Self::Anywhere,
            },
            Operation::Simd(_) => Self::Anywhere,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Byte {
    bits: u8,
    unwritten: u8,
}

impl Byte {
    pub const ZERO: Self = Self::known(0);
    pub const UNWRITTEN: Self = Self {
        bits: 0,
        unwritten: u8::MAX,
    };
    pub const UNCOMPUTED: Self = Self {
        bits: 0xa5,
        unwritten: u8::MAX,
    };

    pub const fn known(bits: u8) -> Self {
        Self { bits, unwritten: 0 }
    }

    /// Whether it is computed, and comes from written memory alone.
    pub fn is_plain(self) -> bool {
        self.unwritten == 0
    }

    /// The bits, whatever they are worth, and a mask that is zero if they are plain.
    #[inline]
    pub fn split(self) -> (u8, u8) {
        (self.bits, self.unwritten)
    }

    /// The bits, if they are computed.
    pub fn computed(self) -> Option<u8> {
        (self != Self::UNCOMPUTED).then_some(self.bits)
    }
}

/// Bytes that are hashed four at a time.
pub(crate) struct Bytes<'a>(pub &'a [Byte]);

impl Hash for Bytes<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let code = |it: &Byte| u64::from(it.bits) | u64::from(it.unwritten) << 8;
        let word = |bytes: &[Byte]| bytes.iter().rev().fold(0, |word, it| word << 16 | code(it));
        let (whole, rest) = self.0.as_chunks::<4>();
        whole.iter().for_each(|it| state.write_u64(word(it)));
        if !rest.is_empty() {
            state.write_u64(word(rest));
        }
    }
}
