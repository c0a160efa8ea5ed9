//! What a step did.

use super::Party;
use crate::Agent;
use crate::ptx::ir::{Fence, GroupKind, Semantics};
use crate::setup::{BlockId, Point};
use crate::state::{Effect, TensorOp};
use crate::value::Value;

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub agent: Agent,
    pub point: Point,
    pub action: Action,
    /// The barrier that it touched, as the step left it.
    pub barrier: Option<BarrierCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BarrierId {
    /// By physical address.
    Mbarrier(u64),
    Named(BlockId, u32),
    Cluster(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BarrierCounts {
    pub id: BarrierId,
    pub phase: u64,
    pub pending: u32,
    pub tx_count: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Access {
        effect: Effect,
        is_atomic: bool,
        address: u64,
        /// From its first byte to its last.
        bytes: u32,
        /// What it then holds, if it is a scalar.
        value: Option<Value>,
        semantics: Option<Semantics>,
    },
    /// The access just before has missed a write.
    Stale(Stale),
    /// A test fails, though this phase has ended.
    StaleTest {
        phase: u32,
    },
    Fence(Fence),
    Exit,
    SyncWarp,
    SetRegisters(u32),

    Init {
        count: u32,
    },
    Invalidate,
    BeginWait,
    /// A test of an mbarrier whose open phase is this one.
    Test {
        is_over: bool,
        open: u32,
        /// Whether it passes only because its warp did, in an earlier phase.
        is_late: bool,
    },
    Update {
        update: Update,
        ended: Option<u32>,
    },
    /// At a named barrier or the cluster barrier.
    Arrive {
        waits: bool,
        releases: bool,
    },
    Pass,

    IssueCopy {
        label: u32,
        bytes: u32,
        source: Option<u64>,
        destination: Option<u64>,
        /// The mbarrier that it signals.
        barrier: Option<u64>,
    },
    IssueArrival {
        label: u32,
    },
    /// With the address of each tile.
    IssueProduct([Option<u64>; 2]),
    /// A copy in an async-group lands.
    Land {
        bytes: u32,
    },
    Commit(GroupKind),
    AwaitGroups {
        kind: GroupKind,
        pending: u32,
        reads_only: bool,
    },

    AllocateColumns {
        first: u32,
        columns: u32,
    },
    FreeColumns {
        first: u32,
        columns: u32,
    },
    Relinquish,
    IssueTensorOp {
        op: TensorOp,
        /// Where its two sources start, and the tensor memory that it is about.
        places: [Option<u64>; 3],
    },
    AwaitTensorMoves {
        loads: bool,
    },
    CommitTensorOps {
        barrier: u64,
    },

    TryCancel {
        /// The first block of the cluster.
        cancelled: Option<BlockId>,
    },
    GridDependency {
        waits: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stale {
    pub address: u64,
    pub effect: Effect,
    /// The write that the access comes straight after, unless that was the first value.
    pub source: Option<Party>,
    pub value: Option<u64>,
    /// The oldest write that it misses.
    pub missed: Party,
    pub missed_value: Option<u64>,
}

/// A change to the counts of an mbarrier, in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Update {
    pub expect: Option<u32>,
    pub complete: Option<u32>,
    pub pending: Option<Pending>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pending {
    Arrive {
        count: u32,
        drop: bool,
        no_complete: bool,
    },
    /// The two halves of `cp.async.mbarrier.arrive` without `.noinc`.
    Increment,
    Decrement,
}

impl Update {
    pub fn arrives(self) -> bool {
        matches!(self.pending, Some(Pending::Arrive { .. }))
    }
}
