//! The descriptors of a `tcgen05.mma` and of its tiles (PTX 9.7.16.4), and where its sums lie
//! (PTX 9.7.16.10.5).

use crate::observe::{BadDescriptor, BadTensorUse, Obstacle, Outcome};
use crate::ptx::alu::{Float, Int, Scalar};
use crate::ptx::ir::{ProductKind, TensorProduct, TileForm};
use crate::rules::matrix::{Descriptor, Tile};
use crate::setup::{BlockId, Cell, Setup, WARP};

pub(super) const BYTE: Scalar = Scalar::Int(Int::unsigned(8));

/// A tile in a block's shared memory, with so many rows and bytes along K.
pub(super) fn tile(
    setup: &Setup,
    block: BlockId,
    descriptor: u64,
    scalar: Scalar,
    (rows, bytes): (u32, u32),
    transposed: bool,
) -> Outcome<Tile> {
    let (version, swizzle) = (descriptor >> 46 & 7, descriptor >> 61);
    if version != 1 {
        return Err(BadDescriptor::Version(version as u8).into());
    }
    if descriptor >> 52 & 1 == 1 {
        let message = "a tile whose leading dimension is an absolute address is not modelled";
        return Err(Obstacle::Unsupported(message.into()).into());
    }
    let is_valid = match swizzle {
        3 | 5 | 7 => false,
        _ => !transposed || (swizzle == 1) == (scalar.bits() == 32),
    };
    if !is_valid {
        return Err(BadDescriptor::Swizzle(swizzle as u8).into());
    }
    let form = TileForm {
        scalar,
        depth: 8 * bytes / u32::from(scalar.bits()),
        transposed,
    };
    Tile::locate(
        setup,
        block,
        form,
        Descriptor::of_tcgen05(descriptor),
        0..rows,
    )
}

/// A factor, as the instruction descriptor has it.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub scalar: Scalar,
    /// Its size, if that is below a byte and each 16 are padded to 16 bytes.
    pub padded_bits: Option<u8>,
    pub transposed: bool,
}

/// An instruction descriptor, with what the instruction adds to it.
pub(super) struct Form {
    pub m: u32,
    pub n: u32,
    pub a: Element,
    pub b: Element,
    pub d: Scalar,
    pub negates: bool,
    pub saturates: bool,
    /// Which column holds a sparse product's metadata, where it needs only one.
    pub selector: u32,
    /// The rows of A and of D in each block.
    pub rows: u32,
    /// Whether the rows take half of each warp's lanes. Otherwise, if they are fewer than the lanes,
    /// each part of the lanes takes a part of N.
    is_half: bool,
}

impl Form {
    pub fn decode(product: &TensorProduct, bits: u32, blocks: u32) -> Outcome<Self> {
        let field = |low: u32, width: u32| bits >> low & ((1 << width) - 1);
        let (kind, is_sparse) = (product.kind, product.metadata.is_some());
        if (field(2, 1) == 1) != is_sparse {
            return Err(BadDescriptor::Sparsity.into());
        }
        if kind == ProductKind::Mxf4 && field(31, 1) == 1 {
            return Err(
                Obstacle::Unsupported("a product with K = 96 is not modelled".into()).into(),
            );
        }
        let [a, b] = [(7, 15), (10, 16)].map(|(code, transpose)| {
            element(kind, field(code, 3), field(transpose, 1) == 1).ok_or(BadDescriptor::Types)
        });
        let (a, b) = (a?, b?);
        let is_bf16 = [a, b]
            .iter()
            .any(|it| it.scalar == Scalar::Float(Float::Bf16));
        let d = match (kind, field(4, 2)) {
            (ProductKind::Mxf8f6f4 | ProductKind::Mxf4, _) => Scalar::Float(Float::F32),
            (ProductKind::F16 | ProductKind::F8f6f4, 0) if !is_bf16 => Scalar::Float(Float::F16),
            (ProductKind::F16 | ProductKind::F8f6f4 | ProductKind::Tf32, 1) => {
                Scalar::Float(Float::F32)
            }
            (ProductKind::I8, 2) => Scalar::Int(Int {
                bits: 32,
                signed: true,
            }),
            _ => return Err(BadDescriptor::Types.into()),
        };
        let (m, n, is_stationary) = (
            field(24, 5) << 4,
            field(17, 6) << 3,
            product.stationary.is_some(),
        );
        let is_wide = kind == ProductKind::I8 && (n > 32 || blocks == 2)
            || b.transposed && b.scalar.bits() == 8;
        let fits = match is_stationary {
            true => blocks == 1 && matches!(m, 32 | 64 | 128) && matches!(n, 64 | 128 | 256),
            false => {
                (m == 128 * blocks || m == 64 * blocks && (blocks == 2 || product.scales.is_none()))
                    && (1..=256).contains(&n)
                    && n.is_multiple_of((8 << u32::from(is_wide)) * blocks)
            }
        };
        if !fits {
            return Err(BadDescriptor::Shape { m, n }.into());
        }
        Ok(Self {
            m,
            n,
            a,
            b,
            d,
            negates: field(13, 1) != field(14, 1),
            saturates: field(3, 1) == 1,
            selector: field(0, 1),
            rows: m / blocks,
            is_half: m == 64 * blocks && !is_stationary && (blocks == 1 || is_sparse),
        })
    }

    /// Into how many parts N is cut.
    pub fn parts(&self) -> u32 {
        if self.is_half {
            1
        } else {
            Cell::LANES / self.rows
        }
    }

    /// The lanes of a matrix in tensor memory that starts in a lane: row by row, for each part.
    pub fn lanes(&self, first: u32) -> Outcome<Vec<u32>> {
        const HALF: u32 = WARP / 2;
        match (self.is_half, first) {
            (false, 0) => Ok((0..Cell::LANES).collect()),
            (true, 0 | HALF) => Ok((0..self.rows)
                .map(|it| first + it / HALF * WARP + it % HALF)
                .collect()),
            _ => Err(BadTensorUse::FirstLane(first).into()),
        }
    }
}

fn element(kind: ProductKind, code: u32, transposed: bool) -> Option<Element> {
    use ProductKind::*;
    let (scalar, padded_bits) = match (kind, code) {
        (F16, 0) => (Scalar::Float(Float::F16), None),
        (F16, 1) => (Scalar::Float(Float::Bf16), None),
        (Tf32, 2) => (Scalar::Float(Float::Tf32), None),
        (I8, 0 | 1) => (
            Scalar::Int(Int {
                bits: 8,
                signed: code == 1,
            }),
            None,
        ),
        (F8f6f4 | Mxf8f6f4, 0) => (Scalar::Float(Float::E4m3), None),
        (F8f6f4 | Mxf8f6f4, 1) => (Scalar::Float(Float::E5m2), None),
        (F8f6f4 | Mxf8f6f4, 3) if !transposed => (Scalar::Float(Float::E2m3), Some(6)),
        (F8f6f4 | Mxf8f6f4, 4) if !transposed => (Scalar::Float(Float::E3m2), Some(6)),
        (F8f6f4 | Mxf8f6f4, 5) if !transposed => (Scalar::Float(Float::E2m1), Some(4)),
        (Mxf4, 1) if !transposed => (Scalar::Float(Float::E2m1), None),
        _ => return None,
    };
    Some(Element {
        scalar,
        padded_bits,
        transposed,
    })
}
