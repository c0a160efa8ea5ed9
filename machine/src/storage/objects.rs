//! Variables and buffers, by address.

use std::ops::Range;

use super::{Contents, MemoryError};
use crate::value::Byte;
use crate::{Residence, limits};

/// A variable or a buffer.
#[derive(Clone)]
pub(crate) struct Object {
    pub start: u64,
    pub len: u64,
    /// As a message has it.
    pub name: String,
    pub contents: Contents,
    pub residence: Residence,
    pub life: Life,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    /// Nobody can free it.
    Static,
    Allocated,
    /// It stays, so that a later use can be told what it was.
    Freed,
}

impl Object {
    /// Zeroed device memory that has no address yet.
    pub fn new(name: String, len: u64) -> Result<Self, MemoryError> {
        if len > limits::OBJECT_BYTES {
            return Err(MemoryError::TooLarge { name, len });
        }
        Ok(Self {
            start: 0,
            len,
            name,
            contents: Contents::of(Byte::ZERO),
            residence: Residence::Device,
            life: Life::Static,
        })
    }

    pub fn free(&mut self) {
        (self.life, self.contents) = (Life::Freed, Contents::of(Byte::UNWRITTEN));
    }

    /// Even an empty object has an address of its own.
    pub fn end(&self) -> u64 {
        self.start + self.len.max(1)
    }

    /// The offsets in the object, and in `range`, of the bytes that both hold.
    fn overlap(&self, range: &Range<u64>) -> (u64, Range<usize>) {
        let first = self.start.max(range.start);
        let end = (self.start + self.len).clamp(first, range.end);
        let within = (first - range.start) as usize..(end - range.start) as usize;
        (first - self.start, within)
    }
}

/// Objects that do not overlap, in rising order.
#[derive(Clone, Default)]
pub(crate) struct Objects(Vec<Object>);

impl Objects {
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.iter()
    }

    /// The last object that starts at or before `address`.
    #[inline]
    pub fn nearest(&self, address: u64) -> Option<&Object> {
        Some(&self.0[self.index_of(address)?])
    }

    pub fn nearest_mut(&mut self, address: u64) -> Option<&mut Object> {
        let index = self.index_of(address)?;
        Some(&mut self.0[index])
    }

    #[inline]
    fn index_of(&self, address: u64) -> Option<usize> {
        let is_below = |it: &Object| it.start <= address;
        match self.0.len() {
            ..=8 => self.0.iter().rposition(is_below),
            _ => self.0.partition_point(is_below).checked_sub(1),
        }
    }

    pub fn overlapping(&self, range: &Range<u64>) -> &[Object] {
        &self.0[self.indices(range)]
    }

    fn indices(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|it| it.end() <= range.start);
        let rest = self.0[first..].iter();
        first..first + rest.take_while(|it| it.start < range.end).count()
    }

    /// Puts an object at its address, in place of whatever lies there.
    pub fn insert(&mut self, object: Object) {
        let replaced = self.indices(&(object.start..object.end()));
        self.0.splice(replaced, [object]);
    }

    pub fn free_all(&mut self) {
        self.0.iter_mut().for_each(Object::free);
    }

    /// Reads across objects. What lies between them is unwritten.
    #[inline]
    pub fn read(&self, address: u64, into: &mut [Byte]) {
        into.fill(Byte::UNWRITTEN);
        let range = address..address + into.len() as u64;
        for object in self.overlapping(&range) {
            let (offset, within) = object.overlap(&range);
            object.contents.read(offset, &mut into[within]);
        }
    }

    /// Writes across objects, and drops what falls in no live one.
    pub fn write(&mut self, address: u64, bytes: &[Byte]) {
        let range = address..address + bytes.len() as u64;
        let indices = self.indices(&range);
        for object in &mut self.0[indices] {
            let (offset, within) = object.overlap(&range);
            if object.life != Life::Freed {
                object.contents.write(offset, bytes[within].iter().copied());
            }
        }
    }
}

/// Gives out rising addresses, with a gap after each object that catches an overrun.
#[derive(Clone)]
pub(crate) struct Cursor {
    /// The addresses that are left.
    pub free: Range<u64>,
    pub gap: u64,
}

impl Cursor {
    /// Adds an object at the next address that is clear of all others, and gives that address.
    pub fn place(
        &mut self,
        objects: &mut Objects,
        mut object: Object,
        align: u64,
    ) -> Result<u64, MemoryError> {
        loop {
            object.start = self.free.start.next_multiple_of(align.max(self.gap));
            let (start, end) = (object.start, object.start + object.len + self.gap);
            if end > self.free.end {
                return Err(MemoryError::NoRoom { name: object.name });
            }
            match objects.overlapping(&(start..end)).last() {
                Some(other) => self.free.start = other.end() + self.gap,
                None => {
                    self.free.start = end;
                    objects.insert(object);
                    return Ok(start);
                }
            }
        }
    }
}
