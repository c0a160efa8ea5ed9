//! Who waits for what, in a world where nothing can move.

use super::BarrierCounts;
use crate::Rule;
use crate::setup::{BlockId, Point, ThreadId};
use crate::value::Value;

#[derive(Clone, Debug)]
pub(crate) struct Deadlock {
    /// The likeliest cause first.
    pub waiters: Vec<Waiters>,
    pub exited: Vec<ThreadId>,
    /// The blocks that the card has no room for until others leave.
    pub unadmitted: u32,
}

impl Deadlock {
    /// The most kinds of waiter that a finding lists.
    pub const LISTED: usize = 8;
}

/// The threads that wait at one place for one thing.
#[derive(Clone, Debug)]
pub(crate) struct Waiters {
    pub cause: Cause,
    pub point: Point,
    pub threads: Vec<ThreadId>,
    /// The barrier, unless they still wait for lanes of their own warp.
    pub barrier: Option<BarrierCounts>,
    /// For an mbarrier: its expected count, and the bytes announced and completed.
    pub traffic: Option<(u32, u64, u64)>,
    /// Whether the first of them has not seen the previous phase end.
    pub is_behind: bool,
    /// For a named barrier with a count: whether no path leads any other thread to it.
    pub is_forsaken: bool,
    /// What they poll.
    pub value: Option<Value>,
    /// The lanes that the first one's operation lacks.
    pub absent: Vec<ThreadId>,
}

/// What a thread waits for. The likelier causes of the others come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Bytes(u64),
    Registers {
        wanted: u32,
        pool: u32,
    },
    /// Of tensor memory.
    Columns {
        wanted: u32,
        taken: u32,
    },
    Arrivals(u64),
    Value(u64),
    OwnStack,
    /// It goes round a loop that changes nothing.
    Loop,
    Lanes,
    /// Other warps of its warpgroup have not issued their shares of a `wgmma`.
    Shares,
    Named(BlockId, u32),
    Cluster(u32),
    /// A warp of this block has yet to ask for the same.
    Peer(BlockId),
}

impl Cause {
    pub fn rule(self) -> Rule {
        match self {
            Self::Bytes(_) => Rule::MissingBytes,
            Self::Registers { .. } => Rule::RegisterDeadlock,
            Self::Columns { .. } | Self::Peer(_) => Rule::TmemDeadlock,
            Self::Arrivals(_) => Rule::MissingArrivals,
            Self::Value(_) | Self::OwnStack | Self::Loop => Rule::EndlessPoll,
            Self::Lanes | Self::Shares => Rule::WarpDeadlock,
            Self::Named(..) => Rule::NamedDeadlock,
            Self::Cluster(_) => Rule::ClusterDeadlock,
        }
    }
}
