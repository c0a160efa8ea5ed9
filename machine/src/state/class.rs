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

/// All that decides which other accesses an access can race with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub effect: Effect,
    pub performer: Performer,
    pub proxy: Proxy,
    pub strong: Option<Strength>,
}

impl Class {
    /// A thread's own weak access.
    pub fn plain(effect: Effect) -> Self {
        Self {
            effect,
            performer: Performer::Thread,
            proxy: Proxy::Generic,
            strong: None,
        }
    }

    pub fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    /// Whether it follows every earlier access or races with it, and so stands for them all.
    pub fn supersedes(self) -> bool {
        self.writes() && self.strong.is_none()
    }

    pub fn is_asynchronous(self) -> bool {
        self.performer != Performer::Thread
    }
}
