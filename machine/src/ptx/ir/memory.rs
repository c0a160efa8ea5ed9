//! Addresses, loads, stores, atomics and fences.

use smallvec::SmallVec;

use super::{Operand, Proxy, Reg};
use crate::ptx::alu::Reduction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Generic,
    Global,
    /// `.shared` and `.shared::cta`.
    Shared,
    SharedCluster,
    Local,
    Const,
    /// The kernel's parameters. An address is an offset into them.
    Param,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub space: Space,
    pub base: Operand,
    pub offset: i64,
    /// Whether the base is a 32-bit register, so that the sum wraps there.
    pub narrow: bool,
}

impl Address {
    /// The address within `space`, given the value of `base`.
    pub fn offset_from(&self, base: u64) -> u64 {
        let sum = base.wrapping_add_signed(self.offset);
        if self.narrow { sum & 0xffff_ffff } else { sum }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Translation {
    /// `cvta.space`.
    ToGeneric(Space),
    /// `cvta.to.space`.
    FromGeneric(Space),
    /// `isspacep.space`.
    IsIn(Space),
    /// `mapa`, of a generic or a cluster-shared address.
    MapToRank { space: Space, rank: Operand },
    /// `getctarank`, of a generic or a cluster-shared address.
    RankOf(Space),
}

/// Narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    /// Only fences have it.
    SeqCst,
}

impl Order {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}

/// The order and scope of a strong operation, with PTX's defaults filled in. `.volatile` and
/// `.mmio` are relaxed at system scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Semantics {
    pub order: Order,
    pub scope: Scope,
}

/// Loads consecutive elements and zero-extends each. The address is aligned to all of them.
#[derive(Clone, Debug)]
pub(crate) struct Load {
    pub address: Address,
    /// Absent for a weak access.
    pub semantics: Option<Semantics>,
    /// 1, 2, 4 or 8.
    pub element_bytes: u8,
    /// The size of each access in the memory model, which takes a vector apart (PTX 8.2.4).
    pub scalar_bytes: u8,
    pub dsts: SmallVec<[Reg; 4]>,
    /// `ld.global.nc` and `ldu`.
    pub noncoherent: bool,
}

impl Load {
    pub fn bytes(&self) -> u8 {
        self.element_bytes * self.dsts.len() as u8
    }
}

/// Stores the low bytes of consecutive elements. The address is aligned to all of them.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub address: Address,
    /// Absent for a weak access.
    pub semantics: Option<Semantics>,
    /// 1, 2, 4 or 8.
    pub element_bytes: u8,
    /// As for a [`Load`].
    pub scalar_bytes: u8,
    pub values: SmallVec<[Operand; 2]>,
}

impl Store {
    pub fn bytes(&self) -> u8 {
        self.element_bytes * self.values.len() as u8
    }
}

/// `atom` or `red`. A vector form is one of these for each element. Each list has two words if the
/// type has 128 bits.
#[derive(Clone, Debug)]
pub(crate) struct Atomic {
    pub address: Address,
    /// Each element of a vector is an operation of its own, and the first is aligned for all.
    pub alignment: u8,
    pub semantics: Semantics,
    /// What is done to each word.
    pub reduction: Reduction,
    /// As for a [`Load`]. The model takes a packed pair apart too (PTX 8.2.5).
    pub scalar_bytes: u8,
    /// These receive the old value. Empty for `red`, which no fence can make an acquire.
    pub dsts: SmallVec<[Reg; 2]>,
    /// The operand; for `cas`, the value to store.
    pub values: SmallVec<[Operand; 2]>,
    /// For `cas`, the value that memory must hold.
    pub compare: SmallVec<[Operand; 2]>,
}

impl Atomic {
    pub fn bytes(&self) -> u8 {
        self.reduction.bytes() * self.values.len() as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fence {
    /// `fence` and `membar`.
    Thread(Semantics),
    /// `fence.release.sync_restrict::shared::cta`: for the block's own shared memory alone.
    ReleaseShared(Proxy),
    /// `fence.acquire.sync_restrict::shared::cluster`: for shared memory alone.
    ///
    /// Both order later accesses by this proxy only.
    AcquireShared(Proxy),
    /// `sync_restrict::shared::cluster::read`: for the thread's own reads of shared memory, before the
    /// async proxy.
    ReleaseReads,
    /// `fence.mbarrier_init.release.cluster`.
    MbarrierInit,
    /// `fence.proxy.async`, for one space, or for all if that is `Generic`.
    AsyncProxy(Space),
    /// `fence.proxy.tensormap::generic.release`.
    /// That of `tensormap.cp_fenceproxy` is for the map that it has written, and no other.
    ReleaseTensorMaps(Scope, Option<Address>),
    /// The acquiring form, which is for the map at one generic address.
    AcquireTensorMap(Scope, Address),
    /// `tcgen05.fence`.
    BeforeThreadSync,
    AfterThreadSync,
}

/// `stacksave`, `stackrestore` and `alloca`. Their addresses are local.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stack {
    Save {
        dst: Reg,
    },
    Restore {
        top: Operand,
    },
    Allocate {
        dst: Reg,
        bytes: Operand,
        align: u32,
    },
}
