//! The enumerations of a tensor map, each in the order of the driver's numbers.

use serde::{Deserialize, Serialize};

use super::TensorMapError::{self, Invalid, Unsupported};

/// `CUtensorMapDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the others are PTX's types")]
pub enum TensorElement {
    U8,
    U16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    Bf16,
    /// As `F32`, but a reduction flushes subnormal numbers.
    F32Ftz,
    /// As `F32`, but a load rounds to ten bits of fraction.
    Tf32,
    /// Both.
    Tf32Ftz,
}

impl TensorElement {
    /// The size of one element.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 | Self::F32Ftz | Self::Tf32 | Self::Tf32Ftz => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_float(self) -> bool {
        self as u8 >= Self::F16 as u8
    }
}

impl TryFrom<u32> for TensorElement {
    type Error = TensorMapError;

    fn try_from(number: u32) -> Result<Self, TensorMapError> {
        use TensorElement::*;
        let all = [
            U8, U16, U32, I32, U64, I64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz,
        ];
        all.get(number as usize).copied().ok_or(match number {
            13..=15 => Unsupported("packed elements of 4 or 6 bits"),
            _ => Invalid("the data type is a `CUtensorMapDataType`"),
        })
    }
}

/// `CUtensorMapInterleave`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interleave {
    /// The innermost dimension is contiguous.
    #[default]
    None,
    /// Channels lie in groups of 16 bytes.
    Bytes16,
    /// Channels lie in groups of 32 bytes.
    Bytes32,
}

impl TryFrom<u32> for Interleave {
    type Error = TensorMapError;

    fn try_from(number: u32) -> Result<Self, TensorMapError> {
        let all = [Self::None, Self::Bytes16, Self::Bytes32];
        let found = all.get(number as usize).copied();
        found.ok_or(Invalid("the interleave is a `CUtensorMapInterleave`"))
    }
}

/// `CUtensorMapSwizzle`: the span within which the 16-byte chunks of a box change places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Swizzle {
    /// The rows lie end to end, in order.
    #[default]
    None,
    /// Two chunks.
    Bytes32,
    /// Four chunks.
    Bytes64,
    /// Eight chunks.
    Bytes128,
    /// Eight chunks that move in pairs, from sm_100 on.
    Bytes128Atom32,
    /// Eight chunks that move in fours, from sm_100 on.
    Bytes128Atom64,
}

impl Swizzle {
    const ALL: [Self; 4] = [Self::None, Self::Bytes32, Self::Bytes64, Self::Bytes128];

    /// The swizzle whose span has so many bytes, or with 0 none.
    pub fn of_span(bytes: u32) -> Result<Self, TensorMapError> {
        let found = (Self::ALL.into_iter()).find(|it| it.span().unwrap_or(0) == bytes);
        found.ok_or(Invalid("a swizzle spans 32, 64 or 128 bytes"))
    }

    /// The swizzle that `tensormap.replace` gives these numbers.
    pub(crate) fn of_fields(mode: u32, atomicity: u32) -> Result<Self, TensorMapError> {
        match (mode, atomicity) {
            (..4, 0) => Ok(Self::ALL[mode as usize]),
            (3, 1..4) => Self::try_from(mode + atomicity),
            (4, 0) => Err(Unsupported("a swizzle of 96 bytes")),
            _ => Err(Invalid("only a swizzle of 128 bytes keeps chunks together")),
        }
    }

    /// Its mode and its atomicity.
    pub(crate) fn fields(self) -> (u32, u32) {
        match self {
            Self::Bytes128Atom32 => (3, 1),
            Self::Bytes128Atom64 => (3, 3),
            _ => (self as u32, 0),
        }
    }

    pub(crate) fn span(self) -> Option<u32> {
        (self != Self::None).then_some(16 << self.fields().0)
    }

    /// The bits in which a shared address differs from the place of its chunk (PTX 5.5.7).
    pub(crate) fn flip(self, address: u64) -> u8 {
        let atom = match self {
            Self::Bytes128Atom32 => 32,
            Self::Bytes128Atom64 => 64,
            _ => 16,
        };
        ((address >> 7) * atom % self.span().map_or(1, u64::from)) as u8
    }
}

impl TryFrom<u32> for Swizzle {
    type Error = TensorMapError;

    fn try_from(number: u32) -> Result<Self, TensorMapError> {
        match number {
            ..4 => Ok(Self::ALL[number as usize]),
            4 => Ok(Self::Bytes128Atom32),
            5 => Err(Unsupported("a swizzle that swaps the halves of a chunk")),
            6 => Ok(Self::Bytes128Atom64),
            _ => Err(Invalid("the swizzle is a `CUtensorMapSwizzle`")),
        }
    }
}

/// `CUtensorMapFloatOOBfill`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fill {
    /// All bits are clear.
    #[default]
    Zero,
    /// A NaN.
    Nan,
}

impl TryFrom<u32> for Fill {
    type Error = TensorMapError;

    fn try_from(number: u32) -> Result<Self, TensorMapError> {
        let found = [Self::Zero, Self::Nan].get(number as usize).copied();
        found.ok_or(Invalid("the fill is a `CUtensorMapFloatOOBfill`"))
    }
}
