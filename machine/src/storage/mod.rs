//! Global and constant memory between launches. A launch reads it in place, and keeps its own
//! writes apart until it is over.

mod contents;
mod objects;
mod variables;

use std::ops::Range;

pub(crate) use contents::Contents;
pub(crate) use objects::{Cursor, Life, Object, Objects};
pub(crate) use variables::{Variables, quoted};

use crate::limits;
use crate::value::Byte;

/// Where modules have their `.const` variables.
pub(crate) const CONSTANTS: Range<u64> = 0x2000_0000..1 << 32;
/// Where a kernel's `malloc` finds memory. A launch has its own buffers below.
pub(crate) const HEAP: Range<u64> = 0x0800_0000_0000..0x1000_0000_0000;
/// Where a caller may put an allocation. A 64-bit process has its own memory here too.
pub(crate) const CHOSEN: Range<u64> = HEAP.end..1 << 56;
/// Where the machine puts one, far below the heap and the mappings of a process.
const ALLOCATED: Range<u64> = 0x2000_0000_0000..0x4000_0000_0000;

/// Why a [`Device`](crate::Device) refuses an operation on its memory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum MemoryError {
    #[error("{name} has {len} bytes, and the machine's limit is {} GiB", limits::OBJECT_BYTES >> 30)]
    TooLarge { name: String, len: u64 },
    #[error("there are no addresses left for {name}")]
    NoRoom { name: String },
    #[error(
        "{name} cannot lie at {address:#x}: addresses run from {:#x} to {:#x}",
        CHOSEN.start,
        CHOSEN.end
    )]
    Reserved { name: String, address: u64 },
    #[error("{name} at {address:#x} would overlap {other}")]
    Overlap {
        name: String,
        address: u64,
        other: String,
    },
    #[error("there is no allocation at {address:#x}")]
    NoAllocation { address: u64 },
    #[error("{bytes} bytes at offset {offset} do not fit in {name}, which has {len} bytes")]
    OutOfBounds {
        name: String,
        len: u64,
        offset: u64,
        bytes: u64,
    },
    #[error("{name} has been freed")]
    Freed { name: String },
    #[error("{address:#x} is in {name}, but is no address that the host has allocated")]
    NotFreeable { name: String, address: u64 },
}

#[derive(Clone)]
pub(crate) struct Storage {
    pub objects: Objects,
    global: Cursor,
    constant: Cursor,
}

impl Default for Storage {
    fn default() -> Self {
        let cursor = |free, gap| Cursor { free, gap };
        Self {
            objects: Objects::default(),
            global: cursor(ALLOCATED, 4096),
            constant: cursor(CONSTANTS, 256),
        }
    }
}

impl Storage {
    /// Whether what lies at a global or constant address outlives a launch.
    #[inline]
    pub fn covers(address: u64) -> bool {
        address >= HEAP.start || CONSTANTS.contains(&address)
    }

    pub fn place(&mut self, object: Object) -> Result<u64, MemoryError> {
        self.global.place(&mut self.objects, object, 1)
    }

    pub fn place_at(&mut self, address: u64, mut object: Object) -> Result<(), MemoryError> {
        let end = address.saturating_add(object.len.max(1));
        let spaces = [CONSTANTS, HEAP, CHOSEN];
        if !(spaces.iter()).any(|it| it.start <= address && end <= it.end) {
            let name = object.name;
            return Err(MemoryError::Reserved { name, address });
        }
        let mut others = self.objects.overlapping(&(address..end)).iter();
        if let Some(other) = others.find(|it| it.life != Life::Freed) {
            return Err(MemoryError::Overlap {
                name: object.name,
                address,
                other: other.name.clone(),
            });
        }
        object.start = address;
        self.objects.insert(object);
        Ok(())
    }

    /// The live object that holds some bytes, and their offset in it.
    pub fn find(&self, address: u64, bytes: u64) -> Result<(&Object, u64), MemoryError> {
        let object = self.objects.nearest(address);
        let object = (object.filter(|it| address <= it.start + it.len))
            .ok_or(MemoryError::NoAllocation { address })?;
        let (name, offset) = (|| object.name.clone(), address - object.start);
        if object.life == Life::Freed {
            return Err(MemoryError::Freed { name: name() });
        }
        if bytes > object.len - offset {
            return Err(MemoryError::OutOfBounds {
                name: name(),
                len: object.len,
                offset,
                bytes,
            });
        }
        Ok((object, offset))
    }

    pub fn find_mut(
        &mut self,
        address: u64,
        bytes: u64,
    ) -> Result<(&mut Object, u64), MemoryError> {
        let (_, offset) = self.find(address, bytes)?;
        let object = self.objects.nearest_mut(address);
        Ok((object.expect("it was just found"), offset))
    }

    pub fn fill(&mut self, address: u64, len: u64, byte: Byte) -> Result<(), MemoryError> {
        match self.find_mut(address, len)? {
            (object, _) if len == object.len => object.contents = Contents::of(byte),
            (object, offset) => object.contents.fill(offset, len, byte),
        }
        Ok(())
    }

    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        let (object, offset) = self.find_mut(address, 0)?;
        if offset != 0 || object.life != Life::Allocated {
            let name = object.name.clone();
            return Err(MemoryError::NotFreeable { name, address });
        }
        object.free();
        Ok(())
    }
}
