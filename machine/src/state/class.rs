//! The kinds of access to memory.

use crate::ptx::alu::Reduction;
use crate::ptx::ir::{Proxy, Scope};
use crate::setup::BlockId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    Read,
    Write,
    /// A read-modify-write.
    Update,
    /// A read-modify-write that tells its thread nothing, and so commutes with its like.
    Accumulate(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Performer {
    Thread,
    Copy,
    /// One warp's share of a `wgmma`.
    Product,
    TensorCore(TensorOp),
}

/// A `tcgen05` operation, as far as that decides what it is pipelined with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TensorOp {
    Product,
    /// A product with the accumulator, the shape and the kind of the last one there.
    Accumulation,
    Copy,
    /// A copy of the shape `.4x256b`.
    NarrowCopy,
    Shift,
    Load,
    Store,
    Deallocation,
}

impl TensorOp {
    /// Whether one thread issues it, and a commit tracks it.
    pub fn is_queued(self) -> bool {
        !matches!(self, Self::Load | Self::Store | Self::Deallocation)
    }
}

/// What makes an access strong (PTX 8.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Strength {
    pub scope: Scope,
    /// The block that the scope is relative to. Where every block of the grid would do, there is
    /// none, so that the atomics of a large grid are of one class.
    pub block: Option<BlockId>,
    /// The size of each scalar. Scalars are aligned, so two of one size overlap wholly or not at all.
    pub scalar_bytes: u8,
    /// Whether it is an `atom` or a `red`, even a `cas` that fails.
    pub is_atomic: bool,
}

/// What a history keeps so that it can tell the repeat of a write from a race that does harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Standing {
    Current,
    /// A read whose value goes unused. It is kept apart, so that it stands for no other read.
    Spare,
    /// A weak write that changes some byte, and that another agent may repeat.
    Repeatable(Width),
    /// A weak write of the bytes that memory holds already.
    Repeat(Width),
    /// An access before the latest repeatable write. A repeat could have come in that write's place.
    Overwritten,
}

/// The size of a whole write: in bytes for a thread's, and in units of 16 for a bulk store.
type Width = u16;

impl Standing {
    pub fn of_write(width: Width, changes_nothing: bool) -> Self {
        match changes_nothing {
            true => Self::Repeat(width),
            false => Self::Repeatable(width),
        }
    }

    pub fn is_repeat(self) -> bool {
        matches!(self, Self::Repeat(_))
    }
}

/// All that decides which other accesses an access can race with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub effect: Effect,
    pub performer: Performer,
    pub proxy: Proxy,
    pub strong: Option<Strength>,
    pub standing: Standing,
}

impl Class {
    /// A thread's own weak access.
    pub fn plain(effect: Effect) -> Self {
        Self {
            effect,
            performer: Performer::Thread,
            proxy: Proxy::Generic,
            strong: None,
            standing: Standing::Current,
        }
    }

    pub fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    /// Whether it follows every earlier access or races with it, and so stands for them all.
    pub fn supersedes(self) -> bool {
        self.writes() && self.strong.is_none() && self.standing == Standing::Current
    }

    pub fn is_asynchronous(self) -> bool {
        self.performer != Performer::Thread
    }
}
