//! Arithmetic on registers, bit for bit as a GPU does it wherever PTX states the result.

mod approximate;
mod exact;
mod float;
mod format;
mod integer;
mod product;
mod reduction;
mod simd;

pub(crate) use approximate::Approximation;
pub(crate) use float::{Clamp, Extremum, FloatOp, FloatTest, Lanes, Mode, Signs};
pub(crate) use format::Float;
pub(crate) use integer::{Comparison, Int, IntOp};
pub(crate) use product::{Doubt, IntSum, Matrix, Scalar};
pub(crate) use reduction::{Combine, Element, Reduction};
pub(crate) use rustc_apfloat::Round;
pub(crate) use simd::{Gather, Simd, SimdOp};

/// A pure function of up to three registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// The first source, unchanged.
    Move,
    Int(IntOp, Int),
    Float(FloatOp, Float, Mode),
    Simd(Simd),
}

// The interpreter reads one for most instructions.
const _: () = assert!(size_of::<Operation>() <= 8);

impl Operation {
    /// The result, unless PTX leaves it open, as for a division by zero.
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64, c: u64) -> Option<u64> {
        match self {
            Self::Move => Some(a),
            Self::Int(op, int) => op.apply(int, a, b, c),
            _ => self.apply_any(a, b, c),
        }
    }

    /// Out of line, so that an integer's operation costs one jump through a table and no call.
    #[inline(never)]
    fn apply_any(self, a: u64, b: u64, c: u64) -> Option<u64> {
        match self {
            Self::Move => Some(a),
            Self::Int(op, int) => op.apply(int, a, b, c),
            Self::Float(op, format, mode) => op.apply(format, mode, a, b, c),
            Self::Simd(simd) => Some(simd.apply(a, b, c)),
        }
    }
}
