//! Address spaces, and the physical addresses behind them.
//!
//! A generic address of global or constant memory is its physical address. Shared and local memory
//! have windows. A shared address holds an offset below bit 24, and above it a tag: zero for the
//! thread's own block, and otherwise a rank plus one. A kernel for pairs of blocks reaches its leader by
//! clearing bit 24, so there the tag is the rank, as on a GPU.

use super::{BlockId, Setup};
use crate::Residence;
use crate::ptx::ir::{Space, Translation, VariableId};
use crate::storage::{Life, Object, Objects};

pub(super) const CONSTANT_BASE: u64 = 0x1000_0000;
pub(super) const GLOBAL_BASE: u64 = 0x10_0000_0000;
const LOCAL_WINDOW: u64 = 0x7d00_0000_0000_0000;
const SHARED_WINDOW: u64 = 0x7e00_0000_0000_0000;
const WINDOW_MASK: u64 = 0xffff_ffff;
const PHYSICAL_SHARED: u64 = 1 << 63;
const TAG_SHIFT: u32 = 24;
const OFFSET_MASK: u64 = (1 << TAG_SHIFT) - 1;
/// The tag of what `cvta.to.shared` makes of a pointer into another space.
const NOT_SHARED: u64 = 0xfe;
/// The tag of an offset that can only be in the thread's own block.
const OWN: u64 = 0xfd;

/// An address that an instruction may not use. Addresses in it are physical, unless they are local.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BadAddress {
    Local,
    NotShared,
    NotGlobal,
    NoSuchRank {
        rank: u64,
        blocks: usize,
    },
    /// Another block's memory, under `.shared::cta`.
    Remote(u64),
    /// Device memory, for the host.
    DeviceOnly(u64),
    Constant(u64),
    Freed(u64),
    /// A `stackrestore` to what no `stacksave` of the running function can have given.
    NoStackTop(u64),
    PastObject {
        start: u64,
        len: u64,
        offset: u64,
        bytes: u64,
        space: Space,
    },
    NoObject {
        address: u64,
        bytes: u64,
        space: Space,
    },
    PastStack {
        offset: u64,
        bytes: u64,
        len: usize,
    },
    Misaligned {
        address: u64,
        align: u64,
    },
    MisalignedLocal {
        offset: u64,
        align: u64,
    },
}

/// The physical address of an offset in a block's shared memory.
pub(crate) fn shared_address(block: BlockId, offset: u64) -> u64 {
    PHYSICAL_SHARED | u64::from(block) << TAG_SHIFT | offset & OFFSET_MASK
}

/// The block and the offset of a physical address in shared memory.
pub(crate) fn split_shared(address: u64) -> Option<(BlockId, u64)> {
    (address >= PHYSICAL_SHARED)
        .then_some(((address >> TAG_SHIFT) as BlockId, address & OFFSET_MASK))
}

/// The offset of a physical address in shared memory.
pub(crate) fn offset_in_block(address: u64) -> u64 {
    address & OFFSET_MASK
}

/// The block whose shared memory a physical address is in.
pub(crate) fn owner(address: u64) -> Option<BlockId> {
    split_shared(address).map(|(block, _)| block)
}

fn to_generic(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared | Space::SharedCluster => SHARED_WINDOW | address & WINDOW_MASK,
        Space::Local => LOCAL_WINDOW | address & WINDOW_MASK,
        Space::Param => CONSTANT_BASE.wrapping_add(address),
        Space::Generic | Space::Global | Space::Const => address,
    }
}

/// Where an address points, before its bounds are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Local(u64),
    Constant(u64),
    Global(u64),
    Shared { tag: u64, offset: u64 },
}

impl Region {
    pub fn of(space: Space, address: u64) -> Self {
        let generic = to_generic(space, address);
        let within = generic & WINDOW_MASK;
        match generic - within {
            _ if space == Space::Global => Self::Global(generic),
            LOCAL_WINDOW => Self::Local(within),
            SHARED_WINDOW => Self::Shared {
                tag: match within >> TAG_SHIFT {
                    0 if space == Space::Shared => OWN,
                    tag => tag,
                },
                offset: within & OFFSET_MASK,
            },
            0 if within >= CONSTANT_BASE => Self::Constant(generic),
            _ => Self::Global(generic),
        }
    }

    pub fn own_shared(offset: u64) -> Self {
        Self::Shared { tag: OWN, offset }
    }

    pub fn is_shared_or_local(self) -> bool {
        matches!(self, Self::Shared { .. } | Self::Local(_))
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared { tag, .. } if tag != NOT_SHARED)
    }
}

impl BadAddress {
    /// The likelier cause, if a global address is really a generic one into another space.
    fn or_not_global(self, address: u64) -> Self {
        match Region::of(Space::Generic, address).is_shared_or_local() {
            true => Self::NotGlobal,
            false => self,
        }
    }
}

/// Bytes inside one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    /// The physical address.
    pub address: u64,
    /// Whether it is host memory on which the host's and the device's atomics do not cooperate.
    pub mapped: bool,
}

impl Setup<'_> {
    /// Finds `bytes` bytes for a thread of `block`, outside its stack.
    #[inline]
    pub fn locate(
        &self,
        block: BlockId,
        region: Region,
        bytes: u64,
        align: u64,
    ) -> Result<Location, BadAddress> {
        let layout = &self.layout;
        let fresh;
        let (object, address) = match region {
            Region::Local(_) => return Err(BadAddress::Local),
            Region::Constant(address) => (
                inside(
                    layout.objects(Space::Const, address),
                    address,
                    bytes,
                    Space::Const,
                )?,
                address,
            ),
            Region::Global(address) if let Some(blocks) = layout.heap.around(address) => {
                fresh = blocks;
                (inside(&fresh, address, bytes, Space::Global)?, address)
            }
            Region::Global(address) => {
                let objects = layout.objects(Space::Global, address);
                let object = inside(objects, address, bytes, Space::Global);
                (object.map_err(|it| it.or_not_global(address))?, address)
            }
            Region::Shared { tag, offset } => {
                let owner = match tag {
                    OWN => block,
                    0 if !self.features.pairs => block,
                    NOT_SHARED => return Err(BadAddress::NotShared),
                    _ => {
                        let members = self.shape.members(self.shape.cluster_of(block));
                        let (rank, blocks) = (tag - u64::from(!self.features.pairs), members.len());
                        *(members.get(rank as usize))
                            .ok_or(BadAddress::NoSuchRank { rank, blocks })?
                    }
                };
                (
                    inside(&layout.shared.objects, offset, bytes, Space::Shared)?,
                    shared_address(owner, offset),
                )
            }
        };
        if address & (align - 1) != 0 {
            return Err(BadAddress::Misaligned { address, align });
        }
        let on_device =
            object.residence == Residence::Device && !matches!(region, Region::Constant(_));
        if on_device && self.shape.is_host(block) {
            return Err(BadAddress::DeviceOnly(address));
        }
        Ok(Location {
            address,
            mapped: object.residence == Residence::Mapped,
        })
    }

    /// The tag of a block's own shared addresses.
    fn own_tag(&self, block: BlockId) -> u64 {
        match self.features.pairs {
            true => self.shape.rank_of(block).into(),
            false => 0,
        }
    }

    /// A variable's address in its own space, for a thread of `block`.
    #[inline]
    pub fn variable_address(&self, block: BlockId, id: VariableId) -> u64 {
        let address = self.layout.variable(id);
        match self.features.pairs && self.module.variable(id).space == Space::Shared {
            true => address | self.own_tag(block) << TAG_SHIFT,
            false => address,
        }
    }

    /// `cvta` and its kin, for a thread of `block`. Only `mapa` has a `rank`.
    pub fn translate(
        &self,
        block: BlockId,
        translation: Translation,
        address: u64,
        rank: u64,
    ) -> u64 {
        let own_rank = u64::from(self.shape.rank_of(block));
        match translation {
            Translation::ToGeneric(space) => to_generic(space, address),
            Translation::FromGeneric(space) => match (space, Region::of(Space::Generic, address)) {
                (Space::Shared | Space::SharedCluster, Region::Shared { .. })
                | (Space::Local, Region::Local(_)) => address & WINDOW_MASK,
                (Space::Shared | Space::SharedCluster | Space::Local, _) => {
                    NOT_SHARED << TAG_SHIFT | address & OFFSET_MASK
                }
                (Space::Param, _) => address.wrapping_sub(CONSTANT_BASE),
                (Space::Generic | Space::Global | Space::Const, _) => address,
            },
            Translation::IsIn(space) => u64::from(match Region::of(Space::Generic, address) {
                Region::Shared { tag, .. } => {
                    space == Space::SharedCluster
                        || (space == Space::Shared && tag == self.own_tag(block))
                }
                Region::Local(_) => space == Space::Local,
                Region::Global(_) => space == Space::Global,
                Region::Constant(_) => {
                    let is_parameter = address - CONSTANT_BASE < self.layout.parameter_bytes();
                    space
                        == if is_parameter {
                            Space::Param
                        } else {
                            Space::Const
                        }
                }
            }),
            Translation::MapToRank { space, .. } => {
                let tag = match Region::of(space, address) {
                    region if !region.is_shared() => NOT_SHARED,
                    _ if rank == own_rank => self.own_tag(block),
                    _ => rank.min(OWN - 2) + u64::from(!self.features.pairs),
                };
                let mapped = tag << TAG_SHIFT | address & OFFSET_MASK;
                if space == Space::Generic {
                    SHARED_WINDOW | mapped
                } else {
                    mapped
                }
            }
            Translation::RankOf(_) => ((address & WINDOW_MASK) >> TAG_SHIFT)
                .checked_sub((!self.features.pairs).into())
                .unwrap_or(own_rank),
        }
    }
}

fn inside(
    objects: &Objects,
    address: u64,
    bytes: u64,
    space: Space,
) -> Result<&Object, BadAddress> {
    /// Further past an object's end than this, an address has nothing to do with the object.
    const STRAY: u64 = 1 << 32;
    match objects
        .nearest(address)
        .map(|object| (object, address - object.start))
    {
        Some((object, offset)) if object.life == Life::Freed && offset < object.len => {
            Err(BadAddress::Freed(address))
        }
        Some((object, offset)) if offset.saturating_add(bytes) <= object.len => Ok(object),
        Some((object, offset)) if offset < object.len + STRAY => Err(BadAddress::PastObject {
            start: match space {
                Space::Shared => shared_address(0, object.start),
                _ => object.start,
            },
            len: object.len,
            offset,
            bytes,
            space,
        }),
        _ => Err(BadAddress::NoObject {
            address,
            bytes,
            space,
        }),
    }
}
