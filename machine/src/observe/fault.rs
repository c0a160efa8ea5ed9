//! What can go wrong. Addresses are physical.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{BadTensorUse, Deadlock};
use crate::order::{Knowledge, Origin, Record};
use crate::ptx::ir::{Decision, FunctionId, MbarrierAction, Space};
use crate::setup::{BadAddress, BlockId, Point, Shape, ThreadId};
use crate::state::Class;
use crate::trail::Unfinished;
use crate::{Agent, Assertion, Rule, TensorElement};

/// A broken rule, and who broke it where.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub violation: Violation,
    /// The main one first. Each kind of violation says who follows.
    pub parties: SmallVec<[Party; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Party {
    pub agent: Agent,
    pub point: Point,
}

impl Party {
    /// An operation, under the name of the thread that made or issued it.
    pub fn of(record: &Record, shape: &Shape) -> Self {
        Self {
            agent: shape.agent(record.thread),
            point: record.point,
        }
    }
}

impl From<Origin<'_>> for Party {
    fn from(origin: Origin) -> Self {
        Self {
            agent: origin.agent,
            point: origin.record.point,
        }
    }
}

/// What makes two faults the same: the rule, and the first two places in either order.
pub(crate) type FaultKey = (Rule, [Point; 2]);

impl Fault {
    pub fn new<const N: usize>(violation: Violation, parties: [Party; N]) -> Self {
        Self {
            violation,
            parties: SmallVec::from_slice(&parties),
        }
    }

    pub fn rule(&self) -> Rule {
        self.violation.rule()
    }

    pub fn key(&self) -> FaultKey {
        let first = self.parties[0].point;
        let second = self.parties.get(1).map_or(first, |it| it.point);
        (self.rule(), [first.min(second), first.max(second)])
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Violation {
    Address(BadAddress),
    NoSuchBranch {
        index: u64,
        targets: usize,
    },
    NotAFunction(u64),
    DoubleFree(u64),
    NotFromMalloc(u64),
    /// Then the thread's latest read of such memory, if it has made one.
    Unwritten {
        sink: Sink,
        read: Option<u64>,
    },
    Trap,
    Assertion(Box<Assertion>),
    /// Then the earlier access.
    Race(Race),

    NotABarrierAddress,
    BarrierOffset,
    NeverInitialized(u64),
    Invalidated(u64),
    /// Then the init.
    InitNotOrdered {
        barrier: u64,
        is_remote: bool,
        /// Whether the init comes first in every schedule.
        is_earlier: bool,
    },
    /// At the commit.
    LateCommit(u64),
    /// Then the exit of the block that it arrives in.
    CommitAfterExit(BlockId),
    /// Then the use.
    InvalidatedInUse {
        barrier: u64,
        by_operation: bool,
    },
    Reinitialized(u64),
    /// Then the first init.
    RepeatedInit(u64),
    LiveAccess {
        barrier: u64,
        writes: bool,
    },
    /// A copy overwrites a barrier that nothing has used. Then its init.
    UnusedBarrier(u64),
    /// A use of such a barrier afterwards.
    Overwritten(u64),
    ExpectedRange {
        count: u32,
        max: u32,
    },
    ArrivalRange {
        barrier: u64,
        count: u32,
        pending: u32,
    },
    IncrementRange {
        max: u32,
    },
    TxRange {
        barrier: u64,
        bytes: u32,
        from: i32,
        to: i64,
    },
    DropToZero {
        barrier: u64,
        count: u32,
        expected: u32,
    },
    NoComplete {
        barrier: u64,
        phase: u32,
    },
    UnobservedPhase {
        barrier: u64,
        phase: u32,
    },
    /// Blocks arrive at each other's barriers, and one of them can be a phase ahead.
    PeerPhase {
        barrier: u64,
        phase: u32,
    },
    StrayBytes {
        barrier: u64,
        phase: u32,
        bytes: u32,
        announces: bool,
    },
    Lapped {
        barrier: u64,
        awaited: u32,
        open: u32,
    },
    /// Then the operation that ends the phase after the awaited one.
    CanBeLapped {
        barrier: u64,
        awaited: u32,
    },
    LappedLane(u64),
    ForeignToken,
    PendingCountToken,
    RemoteOperation {
        barrier: u64,
        action: MbarrierAction,
    },

    UnstartedBlock(BlockId),
    /// Then the block's exit.
    ExitedBlock {
        block: BlockId,
        by_operation: bool,
    },
    CopyOperands(BadOperands),
    ArrivesTwice,
    WaitsWithoutArrival,

    NamedId(u32),
    NamedCount {
        id: u32,
        threads: u32,
    },
    /// With another warp's index and count, unless the other is a lane of its own warp.
    NamedCounts {
        id: u32,
        threads: u32,
        other: Option<(u32, u32)>,
    },
    NamedMixed {
        id: u32,
        other_warp: Option<u32>,
    },
    Rearrival {
        id: u32,
    },
    /// Then the arrival.
    ArriveThenSync {
        id: u32,
        warp: u32,
    },
    /// Then the earlier arrival.
    CanRearrive {
        id: u32,
        warp: u32,
    },
    /// Then a thread at another instruction.
    SplitBarrier,
    /// Then a thread in another round of a loop.
    UnevenRounds {
        is_innermost: bool,
    },
    /// Then a thread that can never get there.
    AbandonedBarrier(BlockId),
    WarpMask {
        mask: u32,
        lane: u32,
    },

    /// The launch has too few threads for a whole warp or warpgroup.
    PartialGroup {
        threads: u32,
        needed: u32,
    },
    /// Then a thread of the group that has exited, or is at another instruction.
    SplitCollective {
        has_exited: bool,
        is_warpgroup: bool,
    },
    /// Threads of a warpgroup give a `wgmma` different descriptors.
    SplitDescriptors,
    /// Lanes of a warp give a `wmma` different addresses or strides.
    SplitOperands,
    MissingWgmmaFence {
        is_first: bool,
    },
    FragmentInFlight {
        writes: bool,
    },
    RegisterDirection {
        from: u32,
        to: u32,
    },
    RegistersUnsynchronized,
    /// The same, but the count stays as it is.
    RepeatedRegisters(u32),
    /// The two counts. Then the other warp.
    UnevenRegisters([u32; 2]),
    TensorMemory(BadTensorUse),

    /// Then the request that failed.
    CancelsAfterFailure,
    /// A dependent's access races with the kernel before it.
    EarlyAccess {
        address: u64,
        later: (ThreadId, Class),
        earlier: Arc<Unfinished>,
    },

    /// One party for each of the first kinds of waiter.
    Deadlock(Rc<Deadlock>),
}

impl Violation {
    pub fn rule(&self) -> Rule {
        match self {
            Self::Address(BadAddress::Misaligned { .. } | BadAddress::MisalignedLocal { .. }) => {
                Rule::Misaligned
            }
            Self::Address(_)
            | Self::NoSuchBranch { .. }
            | Self::NotAFunction(_)
            | Self::DoubleFree(_)
            | Self::NotFromMalloc(_) => Rule::OutOfBounds,
            Self::Unwritten { .. } => Rule::Unwritten,
            Self::Trap | Self::Assertion(_) => Rule::Trap,
            Self::Race(race) => race.rule,
            Self::NotABarrierAddress => Rule::BarrierAddress,
            Self::BarrierOffset => Rule::BarrierOffset,
            Self::InitNotOrdered {
                is_remote: true,
                is_earlier: true,
                ..
            } => Rule::UnfencedInit,
            Self::LateCommit(_) | Self::CommitAfterExit(_) => Rule::LateCommit,
            Self::NeverInitialized(_)
            | Self::Invalidated(_)
            | Self::InitNotOrdered { .. }
            | Self::InvalidatedInUse { .. } => Rule::Uninitialized,
            Self::Reinitialized(_) => Rule::Reinitialized,
            Self::RepeatedInit(_) => Rule::RepeatedInit,
            Self::LiveAccess { .. } | Self::Overwritten(_) => Rule::LiveAccess,
            Self::UnusedBarrier(_) => Rule::UnusedBarrier,
            Self::ExpectedRange { .. } => Rule::ExpectedRange,
            Self::ArrivalRange { .. } | Self::IncrementRange { .. } => Rule::PendingRange,
            Self::TxRange { .. } => Rule::TxRange,
            Self::DropToZero { .. } => Rule::DropToZero,
            Self::NoComplete { .. } => Rule::NoComplete,
            Self::UnobservedPhase { .. } => Rule::UnobservedPhase,
            Self::PeerPhase { .. } => Rule::PeerPhase,
            Self::StrayBytes { .. } => Rule::StrayBytes,
            Self::Lapped { .. } | Self::CanBeLapped { .. } => Rule::LappedWaiter,
            Self::LappedLane(_) => Rule::LappedLane,
            Self::ForeignToken => Rule::ForeignToken,
            Self::PendingCountToken => Rule::PendingCountToken,
            Self::RemoteOperation { .. } => Rule::RemoteOperation,
            Self::UnstartedBlock(_) => Rule::UnstartedBlock,
            Self::ExitedBlock { .. } => Rule::ExitedBlock,
            Self::CopyOperands(_) => Rule::CopyOperands,
            Self::ArrivesTwice | Self::WaitsWithoutArrival => Rule::ClusterOrder,
            Self::NamedId(_) | Self::NamedCount { .. } | Self::NamedCounts { .. } => {
                Rule::NamedOperands
            }
            Self::NamedMixed { .. } => Rule::NamedMixed,
            Self::ArriveThenSync { .. } => Rule::ArriveThenSync,
            Self::Rearrival { .. } | Self::CanRearrive { .. } => Rule::NamedRearrival,
            Self::UnevenRounds { is_innermost: true } => Rule::UnevenRounds,
            Self::SplitBarrier | Self::UnevenRounds { .. } | Self::AbandonedBarrier(_) => {
                Rule::AlignedDivergence
            }
            Self::WarpMask { .. } => Rule::WarpMask,
            Self::PartialGroup { .. }
            | Self::SplitCollective { .. }
            | Self::SplitDescriptors
            | Self::SplitOperands => Rule::Collective,
            Self::MissingWgmmaFence { .. } => Rule::WgmmaFence,
            Self::FragmentInFlight { .. } => Rule::WgmmaRegisters,
            Self::RegisterDirection { .. } | Self::RegistersUnsynchronized => Rule::RegisterCount,
            Self::RepeatedRegisters(_) => Rule::RepeatedRegisters,
            Self::UnevenRegisters(_) => Rule::UnevenRegisters,
            Self::TensorMemory(fault) => fault.rule(),
            Self::CancelsAfterFailure => Rule::CancelAfterFailure,
            Self::EarlyAccess { .. } => Rule::DependentLaunch,
            Self::Deadlock(deadlock) => deadlock.waiters[0].cause.rule(),
        }
    }
}

/// Where a value from unwritten memory comes to matter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sink {
    Decision(Decision),
    GlobalMemory,
}

/// Two conflicting accesses that are neither ordered nor morally strong.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Race {
    pub rule: Rule,
    pub address: u64,
    /// Who made or issued each, and what it was.
    pub later: (ThreadId, Class),
    pub earlier: (ThreadId, Class),
    pub knowledge: Knowledge,
    /// Whether they would be atomic, but for the host's memory that they are in.
    pub splits_update: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BadOperands {
    NotIn(Space),
    MapElsewhere,
    NotOwnBlock(u64),
    ReadsTooMuch { read: u32, bytes: u32 },
    IgnoresTooMuch(u32),
    Size(u32),
    WithinOwnBlock,
    NoCluster,
    ReducesOwnBlock,
    BarrierElsewhere(u64),
    Mask { mask: u32, blocks: usize },
    Rank { given: usize, dimensions: usize },
    CornerAlignment(i64),
    NegativeCorner,
    ReducedType(TensorElement),
}

/// Why the machine cannot judge what comes next.
#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    Unsupported(Box<str>),
    Uncomputed(Decision),
    UndefinedFunction(FunctionId),
    NoTensorMap(u64),
    /// A fault that stops its agent, though its rule is allowed.
    Allowed(Box<Fault>),
    StackLimit,
    StepLimit,
    MemoryLimit,
    InFlightLimit,
    /// A thread polls global memory in vain, and some blocks did not run.
    BlocksLeftOut,
    /// By the monitor, with its reason.
    Stopped(String),
}

/// Stops one agent for good. The others go on, so that their faults are found too.
#[derive(Debug)]
pub(crate) enum Halt {
    Violation(Box<Violation>),
    Obstacle(Box<Obstacle>),
}

pub(crate) type Outcome<T> = Result<T, Halt>;

impl From<Violation> for Halt {
    #[cold]
    fn from(violation: Violation) -> Self {
        Self::Violation(Box::new(violation))
    }
}

impl From<BadAddress> for Halt {
    #[cold]
    fn from(address: BadAddress) -> Self {
        Violation::Address(address).into()
    }
}

impl From<BadOperands> for Halt {
    #[cold]
    fn from(operands: BadOperands) -> Self {
        Violation::CopyOperands(operands).into()
    }
}

impl From<Obstacle> for Halt {
    #[cold]
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(Box::new(obstacle))
    }
}
