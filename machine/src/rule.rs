//! The rules of the book that the machine enforces.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// A kind of fault, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Undefined behaviour other than a data race.
    Undefined,
    /// A data race.
    Race,
    /// Some thread waits for ever.
    Deadlock,
    /// A failed assertion, or a `trap`.
    Trap,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Undefined => "undefined",
            Self::Race => "race",
            Self::Deadlock => "deadlock",
            Self::Trap => "trap",
        })
    }
}

macro_rules! rules {
    ($($name:ident = $id:literal, $kind:ident, $summary:literal;)*) => {
        /// A rule of the book that a finding can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $summary] $name,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The rule's permanent id.
            pub const fn id(self) -> &'static str {
                match self { $(Self::$name => $id,)* }
            }

            /// The kind of fault that breaking it is.
            pub const fn kind(self) -> Kind {
                match self { $(Self::$name => Kind::$kind,)* }
            }

            /// What the rule asks of a program, in one sentence.
            pub const fn summary(self) -> &'static str {
                match self { $(Self::$name => $summary,)* }
            }
        }
    };
}

rules! {
    Uninitialized = "ub.uninitialized", Undefined, "Use a barrier only after its init, and before its invalidation, in happens-before order.";
    Reinitialized = "ub.reinitialized", Undefined, "Invalidate a barrier before initialising it again.";
    LiveAccess = "ub.live-access", Undefined, "Invalidate a barrier before reading or writing its bytes.";
    BarrierAddress = "ub.barrier-address", Undefined, "Keep an mbarrier in shared memory.";
    ExpectedRange = "ub.expected-range", Undefined, "Initialise an mbarrier with a count from 1 to 2^20-1.";
    PendingRange = "ub.pending-range", Undefined, "Arrive by at least 1 and at most the pending count, and keep that count below 2^20.";
    TxRange = "ub.tx-range", Undefined, "Keep the transaction count within 2^20-1 of zero.";
    DropToZero = "ub.drop-to-zero", Undefined, "Leave an mbarrier at least one expected arrival.";
    UnobservedPhase = "ub.unobserved-phase", Undefined, "Let some wait see a phase end before anyone arrives in the next.";
    LappedWaiter = "ub.lapped-waiter", Undefined, "Wait only for the open phase or the one before it.";
    ForeignToken = "ub.foreign-token", Undefined, "Use a token only on the barrier that gave it.";
    NoComplete = "ub.no-complete", Undefined, "Never end a phase with a no-complete arrival.";
    PendingCountToken = "ub.pending-count-token", Undefined, "Read a pending count only from the token of a no-complete arrival.";
    RemoteOperation = "ub.remote-operation", Undefined, "On another block's barrier only arrive, drop, expect and complete, and take no token.";
    ExitedBlock = "ub.exited-block", Undefined, "Keep a block alive until every use of its shared memory is over.";
    UnstartedBlock = "ub.unstarted-block", Undefined, "Synchronise with a block before using its shared memory.";
    CopyOperands = "ub.copy-operands", Undefined, "Give an asynchronous operation the sizes, spaces and blocks that its instruction allows.";
    NamedOperands = "ub.named-operands", Undefined, "Give a named barrier an id below 16 and one thread count, a positive multiple of 32.";
    NamedRearrival = "ub.named-rearrival", Undefined, "After arriving at a named barrier, leave it alone until it has reset.";
    NamedMixed = "ub.named-mixed", Undefined, "Never mix a reduction with other operations on one active named barrier.";
    AlignedDivergence = "ub.aligned-divergence", Undefined, "Bring every thread that an aligned barrier gathers to the same instruction.";
    UnevenRounds = "ub.uneven-rounds", Undefined, "Bring every thread to an aligned barrier in the same round of its loop.";
    ClusterOrder = "ub.cluster-order", Undefined, "Alternate arrivals and waits on the cluster barrier.";
    WarpMask = "ub.warp-mask", Undefined, "Name the calling lane in the mask of a warp operation.";
    OutOfBounds = "ub.out-of-bounds", Undefined, "Access memory only inside an object.";
    Misaligned = "ub.misaligned", Undefined, "Align every access as its instruction requires.";
    Unwritten = "ub.unwritten", Undefined, "Write shared and local memory before its contents decide anything, or go to global memory.";
    Collective = "ub.collective", Undefined, "Bring every thread of the warp or warpgroup to the same matrix instruction or `setmaxnreg`.";
    WgmmaFence = "ub.wgmma-fence", Undefined, "Put `wgmma.fence` before the first `wgmma`, and between any other use of its registers and the next.";
    WgmmaRegisters = "ub.wgmma-registers", Undefined, "Leave the registers of a `wgmma` alone until a wait has covered its group.";
    RegisterCount = "ub.register-count", Undefined, "Raise a register count only with `.inc`, lower it only with `.dec`, and synchronise the warpgroup between two changes.";
    Unordered = "race.unordered", Race, "Order conflicting accesses by a release and an acquire.";
    NarrowScope = "race.scope", Race, "Synchronise at a scope that includes both threads.";
    MissingProxyFence = "race.proxy", Race, "Put a proxy fence between an ordinary write and a bulk copy of the same bytes.";
    CopyInFlight = "race.in-flight", Race, "Wait for a copy before touching its destination or changing its source.";
    ReadThenBulk = "race.read-then-bulk", Race, "Put a proxy fence between an ordinary read and a bulk overwrite of the same bytes.";
    CopyThenBulk = "race.copy-then-bulk", Race, "Put a proxy fence between a `cp.async` and a `wgmma` or bulk copy that reads what it wrote.";
    ScopeReuse = "race.scope-reuse", Race, "Release a buffer at cluster scope before another block's copy overwrites it.";
    MixedSizes = "race.mixed-size", Race, "Give atomic accesses that nothing orders the same address and size.";
    Subword = "race.subword", Race, "Read the whole word, where atomic operations update all of it.";
    NonCoherent = "race.noncoherent", Race, "Never read with `ld.global.nc` what the kernel has written.";
    NonCoherentThenWrite = "race.noncoherent-then-write", Race, "Never write what the kernel has read with `ld.global.nc`.";
    StrayBytes = "race.stray-bytes", Race, "Announce and complete bytes only in a phase whose start some wait has seen.";
    WgmmaShare = "race.wgmma-share", Race, "Let all four warps wait for a `wgmma` before its tiles are overwritten.";
    MissingArrivals = "deadlock.arrivals", Deadlock, "Give every awaited phase all of its arrivals.";
    MissingBytes = "deadlock.bytes", Deadlock, "Announce exactly the bytes that land in a phase.";
    NamedDeadlock = "deadlock.named", Deadlock, "Bring a named barrier as many threads as it counts.";
    ClusterDeadlock = "deadlock.cluster", Deadlock, "Bring every running thread of the cluster to the cluster barrier.";
    WarpDeadlock = "deadlock.warp", Deadlock, "Bring every running lane in the mask to a warp operation.";
    RegisterDeadlock = "deadlock.registers", Deadlock, "Let other warps give up as many registers as `setmaxnreg.inc` asks for.";
    EndlessPoll = "deadlock.poll", Deadlock, "Poll only for a value that some thread will write.";
    Trap = "trap.reached", Trap, "Keep every assertion true.";
    ArriveThenSync = "ub.arrive-then-sync", Undefined, "Count a warp once in each phase of a named barrier: let it arrive or wait, and not both.";
    RepeatedInit = "ub.repeated-init", Undefined, "Initialise a barrier once, even if nothing has used it yet.";
    UnusedBarrier = "ub.unused-barrier", Undefined, "Invalidate a barrier before a copy overwrites it, even if nothing has used it.";
    RepeatedRegisters = "ub.repeated-registers", Undefined, "Synchronise the warpgroup between two `setmaxnreg`, even if the second changes nothing.";
    UnevenRegisters = "ub.uneven-registers", Undefined, "Give `setmaxnreg` the same count in all warps of a warpgroup.";
    BarrierOffset = "ub.barrier-offset", Undefined, "Name the state space where `cp.async.mbarrier.arrive` or `tcgen05.commit` is given an offset in shared memory.";
    PeerPhase = "ub.peer-phase", Undefined, "Let a wait in another block see its own barrier's phase end before arriving there in the next.";
    LappedLane = "deadlock.lapped-lane", Deadlock, "Synchronise a warp after a wait, before one of its lanes lets the next phase end.";
    SameValue = "race.same-value", Race, "Let one thread make a store, even if all would store the same value.";
    SameCopy = "race.same-copy", Race, "Let one thread issue a bulk store, even if all would copy the same bytes.";
    LaneRelease = "race.lane-release", Race, "Synchronise the warp before one lane frees a buffer that others have read.";
    CasSeed = "race.cas-seed", Race, "Start a compare-and-swap loop from an atomic load.";
    TileScratch = "race.tile-scratch", Race, "Order the lanes of a warp by `bar.warp.sync`, and not by a shuffle or a vote.";
    SpareLoad = "race.spare-load", Race, "Order a load with other threads' stores, even if its value goes unused.";
    ScopeRewrite = "race.scope-rewrite", Race, "Release a written buffer at cluster scope before another block's copy overwrites it.";
    TmemAllocation = "ub.tmem-allocation", Undefined, "Allocate tensor memory in powers of two that do not grow, while the block has the permit, and free just what was allocated.";
    TmemLeak = "ub.tmem-leak", Undefined, "Free all tensor memory before the block exits.";
    TmemAddress = "ub.tmem-address", Undefined, "Use only tensor memory that is allocated, in lanes that the warp or the layout has.";
    TmemQuarter = "ub.tmem-quarter", Undefined, "Name the warp's own lanes in the address of a `tcgen05.ld` or `tcgen05.st`.";
    TmemDescriptor = "ub.tmem-descriptor", Undefined, "Give a `tcgen05` operation descriptors of a shape, a type and a swizzle that it has.";
    Pair = "ub.pair", Undefined, "Allocate a pair's tensor memory once the peer has started, and free it once the peer has allocated.";
    TmemRace = "race.tmem", Race, "Wait for a `tcgen05` operation, and synchronise, before another touches its tensor memory.";
    TmemFence = "race.tmem-fence", Race, "Put a `tcgen05.fence` on each side of a synchronisation that orders tensor memory.";
    TmemOrder = "race.tmem-order", Race, "Commit and wait between `tcgen05` operations that the manual does not pipeline.";
    TmemWait = "race.tmem-wait", Race, "Wait for a `tcgen05.ld` even if its registers have been used, and for a `tcgen05.st` before another warp is told to load it.";
    TmemDeadlock = "deadlock.tmem", Deadlock, "Allocate no more tensor memory than gets freed, and let both blocks of a pair allocate and free in one order.";
    BorrowedWord = "race.borrowed-word", Race, "Put a proxy fence between a `tcgen05.alloc` or an `mbarrier.inval` and a bulk copy over its word.";
    LateCommit = "ub.late-commit", Undefined, "Wait for the arrival of every `tcgen05.commit` before its barrier is invalidated, or its block exits.";
    UnfencedInit = "ub.unfenced-init", Undefined, "Fence an init for the other blocks, even if a relaxed cluster barrier comes between.";
    CancelAfterFailure = "ub.cancel-after-failure", Undefined, "Ask to cancel no cluster once the block has seen such a request fail.";
    DependentLaunch = "race.dependent-launch", Race, "Pass `griddepcontrol.wait` before touching what the kernel before writes, or writing what it reads.";
}

impl Rule {
    /// The rule with this id, or every contested rule for `contested`.
    pub fn named(name: &str) -> Result<Vec<Self>, UnknownRule> {
        let rules = Self::ALL.iter().copied();
        Ok(match name {
            "contested" => rules.filter(|it| it.is_contested()).collect(),
            _ => vec![name.parse()?],
        })
    }

    /// Whether it is a race on memory, and one that nobody contests.
    pub(crate) fn is_data_race(self) -> bool {
        self.kind() == Kind::Race && !self.is_contested() && self != Self::StrayBytes
    }

    /// The wider rule of which this contested one is a special case.
    pub const fn parent(self) -> Option<Self> {
        match self {
            Self::ArriveThenSync => Some(Self::NamedRearrival),
            Self::RepeatedInit => Some(Self::Reinitialized),
            Self::UnusedBarrier => Some(Self::LiveAccess),
            Self::RepeatedRegisters => Some(Self::RegisterCount),
            Self::UnevenRegisters => Some(Self::Collective),
            Self::BarrierOffset => Some(Self::BarrierAddress),
            Self::LappedLane => Some(Self::MissingArrivals),
            Self::PeerPhase => Some(Self::UnobservedPhase),
            Self::SameValue | Self::CasSeed | Self::TileScratch | Self::SpareLoad => {
                Some(Self::Unordered)
            }
            Self::ScopeRewrite => Some(Self::NarrowScope),
            Self::TmemQuarter => Some(Self::TmemAddress),
            Self::BorrowedWord => Some(Self::MissingProxyFence),
            Self::LateCommit | Self::UnfencedInit => Some(Self::Uninitialized),
            Self::TmemFence | Self::TmemOrder | Self::TmemWait => Some(Self::TmemRace),
            Self::SameCopy | Self::LaneRelease => Some(Self::CopyInFlight),
            _ => None,
        }
    }

    /// Whether to allow or expect this rule is to allow or expect `other`.
    pub fn covers(self, other: Self) -> bool {
        self == other || other.parent() == Some(self)
    }

    /// Whether sources disagree that this is a fault.
    pub const fn is_contested(self) -> bool {
        self.parent().is_some()
            || matches!(
                self,
                Self::ReadThenBulk
                    | Self::CopyThenBulk
                    | Self::ScopeReuse
                    | Self::NonCoherentThenWrite
                    | Self::WgmmaShare
                    | Self::Subword
                    | Self::UnevenRounds
                    | Self::WgmmaFence
                    | Self::WgmmaRegisters
            )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

impl<'de> serde::Deserialize<'de> for Rule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        (String::deserialize(deserializer)?.parse()).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

/// An id that the machine does not enforce.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the machine has no rule `{0}`")]
pub struct UnknownRule(String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.iter().find(|rule| rule.id() == id);
        found.copied().ok_or_else(|| UnknownRule(id.to_owned()))
    }
}
