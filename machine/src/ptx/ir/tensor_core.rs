//! The `tcgen05` instructions, apart from the fences. An address in tensor memory is 32 bits: a lane
//! above a column.

use smallvec::SmallVec;

use super::{Address, Operand};

#[derive(Clone, Debug)]
pub(crate) struct Tcgen05 {
    /// Whether it is for a pair of blocks. Loads, stores and their waits do not say.
    pub is_paired: Option<bool>,
    pub action: TensorAction,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "its instruction is boxed")]
pub(crate) enum TensorAction {
    Allocate {
        dst: Address,
        columns: Operand,
        exclusive: bool,
    },
    Deallocate {
        address: Operand,
        columns: Operand,
        exclusive: bool,
    },
    Relinquish,
    Move(TensorMove),
    Wait {
        loads: bool,
    },
    Product(TensorProduct),
    Copy(TensorFill),
    Shift {
        address: Operand,
        /// How many lanes it moves.
        lanes: u32,
    },
    Commit {
        barrier: Address,
        multicast: Option<Operand>,
    },
}

/// `tcgen05.ld` or `tcgen05.st`.
#[derive(Clone, Debug)]
pub(crate) struct TensorMove {
    pub loads: bool,
    pub address: Operand,
    pub shape: MoveShape,
    /// Whether a register holds the low halves of two columns.
    pub is_packed: bool,
    /// Those of a load are registers.
    pub registers: Box<[Operand]>,
}

/// Lanes by bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MoveShape {
    L32x32,
    L16x64,
    L16x128,
    L16x256,
    /// `.16x32bx2`, with the columns from the first half to the second.
    Halves(u32),
}

impl TensorMove {
    pub fn lanes(&self) -> u32 {
        if self.shape == MoveShape::L32x32 {
            32
        } else {
            16
        }
    }

    /// The lane and the first column that a thread's register holds, from the address (PTX 9.7.16.2.3.1).
    pub fn cell(&self, thread: u32, register: u32) -> (u32, u32) {
        let (quad, member) = (thread / 4, thread % 4);
        let (lane, column, half) = match self.shape {
            MoveShape::L32x32 => (thread, register, 0),
            MoveShape::L16x64 => (quad + member % 2 * 8, member / 2 + 2 * register, 0),
            MoveShape::L16x128 => (quad + register % 2 * 8, member + register / 2 * 4, 0),
            MoveShape::L16x256 => (
                quad + register / 2 % 2 * 8,
                2 * member + register % 2 + register / 4 * 8,
                0,
            ),
            MoveShape::Halves(apart) => (thread % 16, register, thread / 16 * apart),
        };
        (lane, (column << u32::from(self.is_packed)) + half)
    }
}

/// `tcgen05.mma`. Its shape and its types are in its descriptor.
#[derive(Clone, Debug)]
pub(crate) struct TensorProduct {
    pub kind: ProductKind,
    pub d: Operand,
    pub a: LeftFactor,
    pub b: Operand,
    pub descriptor: Operand,
    /// enable-input-d.
    pub adds: Operand,
    /// scale-input-d: the old sums are halved so often.
    pub halvings: u8,
    /// One bit for each lane of each block, or none.
    pub disabled_lanes: SmallVec<[Operand; 8]>,
    /// The address of a sparse product's metadata.
    pub metadata: Option<Operand>,
    /// The addresses of the scales of A and of B.
    pub scales: Option<[Operand; 2]>,
    /// For `.ws`, its zero-column mask.
    pub stationary: Option<Operand>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LeftFactor {
    Shared(Operand),
    Tensor(Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProductKind {
    F16,
    Tf32,
    F8f6f4,
    I8,
    Mxf8f6f4,
    /// `.mxf4` and `.mxf4nvf4`.
    Mxf4,
}

impl TensorProduct {
    pub fn is_computed(&self) -> bool {
        self.metadata.is_none() && self.scales.is_none()
    }
}

/// `tcgen05.cp`.
#[derive(Clone, Debug)]
pub(crate) struct TensorFill {
    pub address: Operand,
    pub descriptor: Operand,
    pub shape: FillShape,
    /// The size of each element, if they are widened to bytes.
    pub packed_bits: Option<u8>,
}

/// Rows by bits, and which warps' lanes get the same rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FillShape {
    R128x256,
    R128x128,
    R4x256,
    R64x128Alternate,
    R64x128Adjacent,
    R32x128,
}

impl FillShape {
    /// Its rows, and the bytes of each.
    pub fn size(self) -> (u32, u32) {
        match self {
            Self::R128x256 => (128, 32),
            Self::R128x128 => (128, 16),
            Self::R4x256 => (4, 32),
            Self::R64x128Alternate | Self::R64x128Adjacent => (64, 16),
            Self::R32x128 => (32, 16),
        }
    }

    /// The row that goes to a lane, counted from the address.
    pub fn row_for(self, lane: u32) -> Option<u32> {
        match self {
            Self::R4x256 => lane.is_multiple_of(32).then_some(lane / 32),
            Self::R64x128Adjacent => Some(lane / 64 * 32 + lane % 32),
            _ => Some(lane % self.size().0),
        }
    }
}

impl TensorAction {
    /// Its name, if the machine does not compute its result.
    pub fn uncomputed(&self) -> Option<&'static str> {
        match self {
            Self::Product(it) if it.metadata.is_some() => Some("tcgen05.mma.sp"),
            Self::Product(it) if it.scales.is_some() => Some("tcgen05.mma.block_scale"),
            Self::Shift { .. } => Some("tcgen05.shift"),
            _ => None,
        }
    }
}
