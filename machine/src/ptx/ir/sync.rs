//! Barriers and warp operations.

use super::{Address, Operand, Reg, Semantics};
use crate::ptx::alu::Reduction;

#[derive(Clone, Debug)]
pub(crate) struct Mbarrier {
    pub address: Address,
    /// As written, or PTX's default for the action. Relaxed at block scope where PTX states none.
    pub semantics: Semantics,
    pub action: MbarrierAction,
    /// The ranks whose barriers, at the same offset, it acts on instead.
    pub multicast: Option<Operand>,
}

/// How an mbarrier's bits are laid out, which sets the range of its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MbarrierLayout {
    V0,
    V1,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum MbarrierAction {
    Init {
        count: Operand,
        layout: MbarrierLayout,
    },
    Invalidate,
    CheckLayout {
        dst: Reg,
        layout: MbarrierLayout,
    },
    ExpectTx {
        bytes: Operand,
    },
    CompleteTx {
        bytes: Operand,
    },
    Arrive {
        /// Absent for the sink `_`.
        token: Option<Reg>,
        count: Operand,
        /// The bytes to expect first.
        expect_tx: Option<Operand>,
        drop: bool,
        no_complete: bool,
    },
    /// `test_wait` and `try_wait`.
    Test {
        dst: Reg,
        phase: Phase,
    },
    /// `cp.async.mbarrier.arrive`.
    TrackCpAsync {
        /// False for `.noinc`.
        increment: bool,
    },
}

/// How a wait names its phase.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Phase {
    Token(Operand),
    Parity(Operand),
}

/// `bar` and `barrier`.
#[derive(Clone, Debug)]
pub(crate) struct NamedBarrier {
    pub id: Operand,
    /// Absent for the whole block.
    pub threads: Option<Operand>,
    pub aligned: bool,
    pub action: NamedAction,
}

impl NamedBarrier {
    /// Whether the whole block must come to this very instruction, as to `__syncthreads`.
    pub fn aligns_block(&self) -> bool {
        self.aligned && self.threads.is_none()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum NamedAction {
    Sync,
    Arrive,
    Reduce {
        tally: Tally,
        dst: Reg,
        predicate: Operand,
    },
}

/// What a named barrier makes of its threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tally {
    Count,
    All,
    Any,
}

/// An operation that waits for the running lanes in `mask`.
#[derive(Clone, Debug)]
pub(crate) struct Warp {
    pub action: WarpAction,
    pub mask: Operand,
    /// This lane's contribution; `Imm(0)` for `Sync` and `Elect`.
    pub value: Operand,
    /// The lane and the clamp of a shuffle; `Imm(0)` for the rest.
    pub selectors: [Operand; 2],
    pub dst: Option<Reg>,
    /// The `|p` destination of `shfl`, `match.all` and `elect`.
    pub predicate_dst: Option<Reg>,
}

/// An opcode with all of its qualifiers, on which the lanes must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WarpAction {
    /// `bar.warp.sync`.
    Sync,
    VoteAll,
    VoteAny,
    VoteUniform,
    Ballot,
    MatchAny {
        bits: u8,
    },
    MatchAll {
        bits: u8,
    },
    Shuffle(ShuffleMode),
    Reduce(Reduction),
    /// With `.NaN`, where one NaN makes the result one.
    ReduceWithNan(Reduction),
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

impl ShuffleMode {
    /// The lane that `own` reads, given the values of `lane` and `clamp`. If that is out of range
    /// there is none: `own` keeps its value, and its predicate is false.
    pub fn source(self, own: u32, lane: u64, clamp: u64) -> Option<u32> {
        let (own, lane) = (own.cast_signed(), (lane & 31) as i32);
        let segment = (clamp >> 8 & 31) as i32;
        let first = own & segment;
        let bound = first | ((clamp & 31) as i32 & !segment);
        let source = match self {
            Self::Up => own - lane,
            Self::Down => own + lane,
            Self::Butterfly => own ^ lane,
            Self::Index => first | (lane & !segment),
        };
        let in_range = match self {
            Self::Up => source >= bound,
            _ => source <= bound,
        };
        in_range.then_some(source.cast_unsigned())
    }
}
