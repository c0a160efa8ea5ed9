//! Matrix instructions.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Address, FragmentLayout, Operand, Reg};
use crate::ptx::alu::{IntSum, Round, Scalar};

/// `ldmatrix`, `stmatrix`, `wmma.load` or `wmma.store`.
#[derive(Clone, Debug)]
pub(crate) struct MoveMatrix {
    pub loads: bool,
    pub address: Address,
    /// Those of a load are registers.
    pub fragments: SmallVec<[Operand; 4]>,
    pub rows: Rows,
}

/// Where the rows in memory are.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "its instruction is boxed")]
pub(crate) enum Rows {
    /// Each of the first lanes names one row of 16 bytes, eight for each register.
    Named(RowLayout),
    /// All lanes name the start of one matrix, whose rows are `stride` elements apart.
    Strided {
        stride: Operand,
        layout: FragmentLayout,
    },
}

/// Which bytes of named rows a register holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RowLayout {
    /// Two elements of a row of 8 by 8.
    Plain,
    /// Two of a column.
    Transposed,
    /// `.m16n16.trans.b8`: four bytes of a column. Two registers share 16 rows.
    TallBytes,
    /// `.m16n8.trans.b8`: two bytes each of two columns.
    WideBytes,
}

/// `mma`, `wmma.mma` or `movmatrix`: a warp works on its registers.
#[derive(Clone, Debug)]
pub(crate) struct Mma {
    pub dsts: Box<[Reg]>,
    /// For a product: A, B and C.
    pub sources: Box<[Box<[Operand]>]>,
    pub kind: MmaKind,
}

#[derive(Clone, Debug)]
pub(crate) enum MmaKind {
    Product(Box<Product>),
    Transpose,
    /// The lanes only meet, as they must at a `tensormap.cp_fenceproxy`.
    Meeting,
    /// A sparse or a scaled product, as it is spelt.
    Uncomputed(Box<str>),
}

impl Mma {
    pub fn uncomputed(&self) -> Option<&str> {
        match &self.kind {
            MmaKind::Uncomputed(spelling) => Some(spelling),
            MmaKind::Product(_) | MmaKind::Transpose | MmaKind::Meeting => None,
        }
    }
}

/// D = A × B + C, as one warp does it.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub a: FragmentLayout,
    pub b: FragmentLayout,
    pub c: FragmentLayout,
    pub d: FragmentLayout,
    pub accumulation: Accumulation,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Accumulation {
    Single,
    Double(Round),
    Int(IntSum),
}

/// `wgmma.mma_async`: uses its tiles and its registers until its group is awaited.
#[derive(Clone, Debug)]
pub(crate) struct Wgmma {
    /// Absent if A is in registers.
    pub a: Option<SharedTile>,
    pub a_fragments: Box<[Operand]>,
    pub b: SharedTile,
    pub accumulators: Arc<[Reg]>,
    /// scale-d: whether the accumulators' old values count.
    pub adds: Operand,
    /// Whether just one of the factors is negated.
    pub negates: bool,
    /// N and K.
    pub shape: (u16, u16),
    /// One warp's share. That of a sparse product is not computed.
    pub product: Option<Product>,
}

impl Wgmma {
    /// The rows of A and of D that a warp of the warpgroup has.
    pub fn rows_of(warp: u32) -> Range<u32> {
        16 * warp..16 * (warp + 1)
    }
}

/// An operand of `wgmma` in shared memory. Its rows are M for A, and N for B.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedTile {
    pub descriptor: Operand,
    pub form: TileForm,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TileForm {
    pub scalar: Scalar,
    /// The elements in a row, along K.
    pub depth: u32,
    /// Whether it is MN-major.
    pub transposed: bool,
}
