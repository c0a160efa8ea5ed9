//! The typed form of a module's instructions.
//!
//! One PTX instruction becomes one or a few [`Op`]s, each of which is at most one step
//! that other threads can notice. A register holds 64 bits, zero-extended from its declared width; a predicate is
//! 0 or 1. Registers start at zero. The `.param` variables of device functions are registers too.

mod copy;
mod effects;
mod fragment;
mod matrix;
mod memory;
mod program;
mod sync;
mod tensor_core;

pub(crate) use copy::*;
pub(crate) use effects::*;
pub(crate) use fragment::*;
pub(crate) use matrix::*;
pub(crate) use memory::*;
pub(crate) use program::*;
pub(crate) use sync::*;
pub(crate) use tensor_core::*;

use super::alu::Operation;

/// An index into the registers of the running function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(pub u32);

/// An index into [`Module::code`](super::Module), which holds all functions end to end.
pub(crate) type Pc = u32;

/// A value that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Reg(Reg),
    Imm(u64),
}

impl From<Reg> for Operand {
    fn from(register: Reg) -> Self {
        Self::Reg(register)
    }
}

impl Operand {
    pub fn register(self) -> Option<Reg> {
        match self {
            Self::Reg(register) => Some(register),
            Self::Imm(_) => None,
        }
    }
}

/// The predicate under which an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guard {
    pub predicate: Reg,
    pub negated: bool,
    /// What the predicate is taken to be, if its value is unknown.
    pub assumed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub guard: Option<Guard>,
    /// The line in the PTX, from 1.
    pub line: u32,
    pub source: Option<SourceId>,
    pub watch: Watch,
}

/// Why a rule needs to see an instruction that no other thread can notice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Watch {
    /// It touches a register that a `wgmma` uses.
    pub fragments: bool,
    /// It can end a round of a loop around an aligned barrier.
    pub latch: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// `dst = operation.apply(a, b, c)`, unknown if a source is. Unused sources are `Imm(0)`.
    Compute {
        operation: Operation,
        dst: Reg,
        sources: [Operand; 3],
    },
    /// Apart from `Compute`, since an unknown value that is not chosen does no harm.
    Select {
        dst: Reg,
        condition: Operand,
        if_true: Operand,
        if_false: Operand,
    },
    /// Arithmetic that the machine does not do: these registers become unknown.
    Uncomputed {
        opcode: Box<str>,
        dsts: Box<[Reg]>,
        sources: Box<[Operand]>,
    },
    /// An instruction outside the model. The message says which, and why.
    Unsupported(Box<str>),
    /// It cannot block, order or touch anything that the machine has: a `prefetch`, say.
    Hint,
    /// A hint about some bytes, whose address and number must be multiples of the unit.
    RangeHint {
        address: Address,
        bytes: Operand,
        unit: u8,
    },
    /// `cp.async.bulk.prefetch.tensor`, for a map of so many dimensions.
    TensorHint {
        map: Address,
        rank: u8,
    },
    Special {
        dst: Reg,
        register: Special,
    },
    /// The address of a variable, in the variable's own space.
    VariableAddress {
        dst: Reg,
        variable: VariableId,
    },
    /// The local address of this offset in the running function's frame.
    FrameAddress {
        dst: Reg,
        offset: u32,
    },
    Stack(Stack),
    /// `cvta`, `isspacep`, `mapa` and `getctarank`.
    Translate {
        translation: Translation,
        dst: Reg,
        address: Operand,
    },

    Branch(Pc),
    /// `brx.idx`.
    BranchIndexed {
        index: Operand,
        targets: Box<[Pc]>,
    },
    Call(Box<Call>),
    /// Every function ends in one. From a kernel it ends the thread.
    Return,
    Exit,
    Trap,
    Sleep {
        nanoseconds: Operand,
    },

    Load(Box<Load>),
    Store(Box<Store>),
    Atomic(Box<Atomic>),
    Fence(Fence),

    Mbarrier(Box<Mbarrier>),
    /// `mbarrier.pending_count`.
    PendingCount {
        dst: Reg,
        token: Operand,
    },
    NamedBarrier(Box<NamedBarrier>),
    ClusterArrive {
        /// False for `.relaxed`.
        release: bool,
        aligned: bool,
    },
    ClusterWait {
        aligned: bool,
    },
    Warp(Box<Warp>),
    ActiveMask {
        dst: Reg,
    },
    /// `setmaxnreg`.
    SetMaxRegisters {
        count: u32,
        grows: bool,
    },

    CpAsync(Box<CpAsync>),
    BulkCopy(Box<BulkCopy>),
    TensorCopy(Box<TensorCopy>),
    AsyncStore(Box<AsyncStore>),
    CommitGroup(GroupKind),
    /// Waits until at most `pending` of the thread's latest groups are unfinished.
    WaitGroup {
        kind: GroupKind,
        pending: u32,
        /// `.read`: waits only until the sources have been read.
        reads_only: bool,
    },

    MoveMatrix(Box<MoveMatrix>),
    Mma(Box<Mma>),
    WgmmaFence,
    Wgmma(Box<Wgmma>),
    Tcgen05(Box<Tcgen05>),

    /// `griddepcontrol.wait`, or else `.launch_dependents`.
    GridDependency {
        waits: bool,
    },
    TryCancel(Box<TryCancel>),
}

impl Op {
    /// The destination and the source of a `mov`.
    pub fn as_move(&self) -> Option<(Reg, Operand)> {
        match *self {
            Self::Compute {
                operation: Operation::Move,
                dst,
                sources: [source, ..],
            } => Some((dst, source)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub callee: Callee,
    /// One for each of the callee's [`Function::parameters`]. For a direct call that is checked.
    pub arguments: Box<[Operand]>,
    /// One for each of the callee's [`Function::results`].
    pub results: Box<[Reg]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Direct(FunctionId),
    /// See [`FunctionId::from_address`].
    Indirect(Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    X,
    Y,
    Z,
}

/// A special register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Tid(Axis),
    Ntid(Axis),
    Ctaid(Axis),
    Nctaid(Axis),
    ClusterId(Axis),
    NclusterId(Axis),
    ClusterCtaid(Axis),
    ClusterNctaid(Axis),
    ClusterCtaRank,
    ClusterNctaRank,
    IsExplicitCluster,
    /// The lane masks are computed from this.
    LaneId,
    WarpId,
    /// `%clock64`, from which `%clock` and `%clock_hi` are computed.
    Clock,
    /// `%globaltimer`, from which its halves are computed.
    GlobalTimer,
    DynamicSmemSize,
    TotalSmemSize,
    /// `%envreg0` to `%envreg31`. Cooperative groups find their grid's workspace through 1 and 2.
    Env(u8),
    /// `%reserved_smem_offset_0` and `_1`, where cooperative groups keep their scratch space.
    ReservedSmemOffset(u8),
}
