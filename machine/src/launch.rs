//! What to run: a kernel, its shape and its arguments.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Swizzle;

/// One launch of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name, or a unique part of it. May be absent if the module has one kernel.
    pub kernel: Option<String>,
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Blocks in a cluster. If absent, what the kernel itself requires, or else one.
    pub cluster: Option<Dim3>,
    /// Bytes of dynamic shared memory in each block.
    pub shared_bytes: u32,
    /// One for each of the kernel's parameters, in order.
    pub arguments: Vec<Argument>,
    /// A second kernel with the same parameters, which one more thread runs in the host's stead.
    /// Only system scope includes that thread.
    pub host_kernel: Option<String>,
    /// Whether it is a cooperative launch, which is refused unless all blocks fit on the card.
    #[serde(default)]
    pub cooperative: bool,
    /// A kernel that [`check`](crate::check) first runs in the same shape, with as many of the arguments
    /// as it takes. This launch is its programmatic dependent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// An extent or an index in three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dim3 {
    /// The dimension that varies fastest.
    pub x: u32,
    /// The second dimension.
    pub y: u32,
    /// The dimension that varies slowest.
    pub z: u32,
}

impl Dim3 {
    /// An extent of `x` by one by one.
    pub const fn linear(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }

    /// How many elements an extent holds, saturating.
    pub const fn count(self) -> u64 {
        (self.x as u64 * self.y as u64).saturating_mul(self.z as u64)
    }
}

impl Default for Dim3 {
    fn default() -> Self {
        Self::linear(1)
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(f, "{x}"),
            Self { x, y, z } => write!(f, "{x},{y},{z}"),
        }
    }
}

/// Text that is not an extent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a size: write N or X,Y,Z, each at least 1")]
pub struct ParseDim3Error(String);

impl FromStr for Dim3 {
    type Err = ParseDim3Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let positive = |part: &str| part.trim().parse().ok().filter(|&size| size > 0);
        let sizes: Option<Vec<u32>> = text.split(',').map(positive).collect();
        match sizes.as_deref() {
            Some(&[x]) => Ok(Self::linear(x)),
            Some(&[x, y]) => Ok(Self { x, y, z: 1 }),
            Some(&[x, y, z]) => Ok(Self { x, y, z }),
            _ => Err(ParseDim3Error(text.to_owned())),
        }
    }
}

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Argument {
    /// A scalar or a struct, passed by value as these little-endian bytes.
    Value(Vec<u8>),
    /// A pointer to a buffer in global memory.
    Buffer {
        /// The buffer's size in bytes.
        len: u64,
        /// Its first bytes. The rest are zero.
        contents: Vec<u8>,
        /// Who can reach it.
        residence: Residence,
    },
    /// A tiled tensor map over a zeroed, dense buffer. A 128-byte parameter receives the map
    /// itself, and an 8-byte parameter a pointer to it.
    TensorMap(TensorMap),
    /// A pointer to the buffer under the tensor map that is the argument with this index.
    TensorData(usize),
    /// As `TensorMap`, but its boxes are swizzled in shared memory.
    SwizzledTensorMap(TensorMap, Swizzle),
}

impl Argument {
    /// Its geometry and its swizzle, if it is a tensor map.
    pub fn tensor_map(&self) -> Option<(&TensorMap, Swizzle)> {
        match self {
            Self::TensorMap(map) => Some((map, Swizzle::None)),
            Self::SwizzledTensorMap(map, swizzle) => Some((map, *swizzle)),
            _ => None,
        }
    }
}

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Residence {
    /// Device memory, which the host thread cannot reach.
    #[default]
    Device,
    /// Host memory mapped into the device, on a host that may lack native atomics.
    Mapped,
    /// Managed memory, on which read-modify-writes are atomic between host and device.
    Managed,
}

/// The geometry of a tiled tensor map, innermost dimension first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorMap {
    /// The size of one element.
    pub element_bytes: u32,
    /// The tensor's extent in elements.
    pub dims: Vec<u64>,
    /// The extent of the box that one copy moves.
    pub box_dims: Vec<u32>,
}
