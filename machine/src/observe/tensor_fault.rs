//! What can go wrong with tensor memory, other than a race or a deadlock.

use super::{Halt, Violation};
use crate::Rule;
use crate::setup::BlockId;

#[derive(Clone, Copy, Debug)]
pub(crate) enum BadTensorUse {
    Columns(u32),
    /// Then the smaller allocation.
    Grows {
        before: u32,
        columns: u32,
    },
    /// Then who gave it up.
    NoPermit,
    NoSuchAllocation {
        address: u32,
        columns: u32,
    },
    /// The allocation, and then the last exit.
    Leak {
        block: BlockId,
        columns: u32,
    },
    Unallocated {
        block: BlockId,
        column: u32,
    },
    /// Then the allocation.
    AllocationNotOrdered,
    /// The lowest and the highest lane that a warp names, and the first of its own.
    ForeignLanes {
        lanes: (u32, u32),
        first: u32,
    },
    /// The same, if it names those of warp 0, or in an odd block its own plus 128.
    FirstQuarter {
        lanes: (u32, u32),
        first: u32,
    },
    FirstLane(u32),
    /// An operand of a product starts in another lane than its sums.
    OtherLane {
        lane: u32,
        sums: u32,
    },
    SplitOperands,
    Descriptor(BadDescriptor),
    NoPeer,
    UnstartedPeer(BlockId),
    /// Then the peer's allocation.
    FreesBeforePeer,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BadDescriptor {
    Version(u8),
    Swizzle(u8),
    Types,
    Sparsity,
    Shape { m: u32, n: u32 },
}

impl BadTensorUse {
    pub fn rule(self) -> Rule {
        match self {
            Self::Columns(_)
            | Self::Grows { .. }
            | Self::NoPermit
            | Self::NoSuchAllocation { .. } => Rule::TmemAllocation,
            Self::Leak { .. } => Rule::TmemLeak,
            Self::Unallocated { .. }
            | Self::AllocationNotOrdered
            | Self::ForeignLanes { .. }
            | Self::FirstLane(_)
            | Self::OtherLane { .. } => Rule::TmemAddress,
            Self::FirstQuarter { .. } => Rule::TmemQuarter,
            Self::SplitOperands => Rule::Collective,
            Self::Descriptor(_) => Rule::TmemDescriptor,
            Self::NoPeer | Self::UnstartedPeer(_) | Self::FreesBeforePeer => Rule::Pair,
        }
    }
}

impl From<BadTensorUse> for Violation {
    fn from(fault: BadTensorUse) -> Self {
        Self::TensorMemory(fault)
    }
}

impl From<BadTensorUse> for Halt {
    #[cold]
    fn from(fault: BadTensorUse) -> Self {
        Violation::from(fault).into()
    }
}

impl From<BadDescriptor> for Halt {
    #[cold]
    fn from(descriptor: BadDescriptor) -> Self {
        BadTensorUse::Descriptor(descriptor).into()
    }
}
