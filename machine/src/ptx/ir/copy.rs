//! Asynchronous copies and stores.

use smallvec::SmallVec;

use super::{Address, Operand, Scope};
use crate::ptx::alu::{Combine, Reduction};

/// The three kinds of operation that a thread commits and awaits in groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum GroupKind {
    CpAsync,
    Bulk,
    Wgmma,
}

/// `cp.async`, from global to shared memory.
#[derive(Clone, Debug)]
pub(crate) struct CpAsync {
    pub dst: Address,
    pub src: Address,
    /// 4, 8 or 16.
    pub bytes: u8,
    /// How many of them are read. The rest are written as zero.
    pub src_bytes: Operand,
}

/// How a bulk copy tells that it is done.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Completion {
    Mbarrier {
        barrier: Address,
        /// The ranks that each receive the bytes and the signal, at the same offsets.
        multicast: Option<Operand>,
        /// `.cta_group::2`: the barrier may be in the peer of the block that receives the bytes.
        is_paired: bool,
    },
    BulkGroup,
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`.
#[derive(Clone, Debug)]
pub(crate) struct BulkCopy {
    pub dst: Address,
    pub src: Address,
    pub bytes: Operand,
    pub completion: Completion,
    pub reduction: Option<Reduction>,
    /// That of a reduction.
    pub scope: Scope,
    pub part: Part,
}

/// Which of its bytes a bulk copy moves.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    All,
    /// `.ignore_oob`: so many at the start and at the end are not read, and land indeterminate.
    Inner([Operand; 2]),
    /// `.cp_mask`: those of each 16 whose bits are set.
    Masked(Operand),
}

impl Part {
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::All => &[],
            Self::Inner(ignored) => ignored,
            Self::Masked(mask) => std::slice::from_ref(mask),
        }
    }
}

/// The tiled forms of `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`. One that
/// completes on an mbarrier is a load; one in a bulk group is a store.
#[derive(Clone, Debug)]
pub(crate) struct TensorCopy {
    pub shared: Address,
    /// The generic address of the tensor map.
    pub map: Address,
    /// One to five signed 32-bit values, innermost first.
    pub coordinates: SmallVec<[Operand; 5]>,
    pub completion: Completion,
    /// How a store combines with the tensor's elements, whose type only the map knows.
    pub combine: Option<Combine>,
}

/// `st.async` and `red.async`.
#[derive(Clone, Debug)]
pub(crate) struct AsyncStore {
    pub address: Address,
    pub barrier: Address,
    /// 4 or 8.
    pub element_bytes: u8,
    pub values: SmallVec<[Operand; 2]>,
    pub reduction: Option<Reduction>,
}

/// `clusterlaunchcontrol.try_cancel`. Its reply is four words: the index of the cancelled cluster's
/// first block, which a failure leaves unwritten, and then whether there is one.
#[derive(Clone, Debug)]
pub(crate) struct TryCancel {
    pub reply: Address,
    pub barrier: Address,
    /// Whether every block of the cluster gets the reply.
    pub is_multicast: bool,
}
