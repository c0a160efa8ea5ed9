//! Tiled tensor maps, and what the driver demands of one.

pub(crate) mod bytes;
mod fields;

pub(crate) use bytes::{Descriptor, MAP_ALIGN, TENSOR_MAP_BYTES};
pub use fields::{Fill, Interleave, Swizzle, TensorElement};

use crate::Card;

/// The arguments of `cuTensorMapEncodeTiled`, innermost dimension first.
///
/// Unlike a [`TensorMap`](crate::TensorMap), which asks for a fresh dense tensor, it describes
/// memory that a [`Device`](crate::Device) already has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TiledMap {
    /// The type of an element.
    pub element: TensorElement,
    /// The tensor's first byte.
    pub address: u64,
    /// The tensor's extent in elements.
    pub dims: Vec<u64>,
    /// The bytes from one index to the next, for each dimension but the innermost.
    pub strides: Vec<u64>,
    /// The extent of the box that one copy moves.
    pub box_dims: Vec<u32>,
    /// A copy moves every so many indices of the box, and all of the innermost dimension.
    pub element_strides: Vec<u32>,
    /// A copy through an interleaved map is not modelled.
    pub interleave: Interleave,
    /// How the box lies in shared memory.
    pub swizzle: Swizzle,
    /// What a load gives outside the tensor.
    pub fill: Fill,
}

/// Why a tensor map cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TensorMapError {
    /// The driver would refuse it, since it demands this.
    #[error("not a valid tensor map, in which {0}")]
    Invalid(&'static str),
    /// The driver may accept it, but the machine does not model this.
    #[error("a tensor map with {0}, which the machine does not model")]
    Unsupported(&'static str),
}

impl TiledMap {
    /// The bytes that a kernel takes for the map. They are the machine's own, and not a GPU's, but
    /// like those they hold all of it, and so may be copied anywhere.
    pub fn encode(&self) -> Result<[u8; 128], TensorMapError> {
        self.validate()?;
        Ok(bytes::encode(self, true))
    }

    /// The same, for a map of whose elements only the size is known.
    pub(crate) fn encode_untyped(&self) -> Result<[u8; 128], TensorMapError> {
        self.validate()?;
        Ok(bytes::encode(self, false))
    }

    /// How many indices of the box a copy moves along an axis.
    pub(crate) fn moved(&self, axis: usize) -> u32 {
        self.box_dims[axis].div_ceil(self.element_strides[axis])
    }

    fn validate(&self) -> Result<(), TensorMapError> {
        let demand = |holds: bool, what| holds.then_some(()).ok_or(TensorMapError::Invalid(what));
        let rank = self.dims.len();
        demand(
            (1..=bytes::MAX_RANK).contains(&rank) && self.box_dims.len() == rank,
            "the tensor and the box have the same number of dimensions, from 1 to 5",
        )?;
        demand(
            self.strides.len() == rank - 1 && self.element_strides.len() == rank,
            "each dimension has an element stride, and each but the first a stride",
        )?;
        demand(
            self.dims.iter().all(|it| (1..=1 << 32).contains(it)),
            "each dimension of the tensor is from 1 to 2^32",
        )?;
        demand(
            self.box_dims.iter().all(|it| (1..=256).contains(it)),
            "each dimension of the box is from 1 to 256",
        )?;
        demand(
            self.element_strides.iter().all(|it| (1..=8).contains(it)),
            "each element stride is from 1 to 8",
        )?;
        let row = self.box_dims[0] * self.element.bytes();
        demand(
            row.is_multiple_of(16),
            "a row of the box is a multiple of 16 bytes",
        )?;
        demand(
            self.address.is_multiple_of(16),
            "the tensor's address is a multiple of 16",
        )?;
        demand(
            (self.strides.iter()).all(|it| it.is_multiple_of(16) && *it < 1 << 40),
            "a row of the tensor is a multiple of 16 bytes, and so is each stride, below 2^40",
        )?;
        demand(
            self.fill == Fill::Zero || self.element.is_float(),
            "only floating-point elements are filled with NaN",
        )?;
        let elements: u64 = (0..rank).map(|it| u64::from(self.moved(it))).product();
        demand(
            elements * u64::from(self.element.bytes()) <= Card::Sm90.shared_bytes_per_sm(),
            "the box fits in shared memory",
        )?;
        if self.interleave == Interleave::None {
            return demand(
                self.swizzle.span().is_none_or(|span| row <= span),
                "a row of the box is no longer than the swizzle's span",
            );
        }
        demand(rank >= 3, "an interleaved tensor has at least 3 dimensions")?;
        let mut offsets = self.strides.iter().chain([&self.address]);
        demand(
            self.interleave == Interleave::Bytes16 || offsets.all(|it| it.is_multiple_of(32)),
            "an interleave of 32 bytes has an address and strides that are multiples of 32",
        )
    }
}
