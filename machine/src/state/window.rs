//! A vector that grows at its end and is let go of at its start.

use std::ops::{Index, IndexMut, Range};

/// Holds what belongs to the threads, blocks or clusters of a grid that are under way. Its
/// indices are their ids.
#[derive(Clone, Debug)]
pub(crate) struct Window<T> {
    first: usize,
    items: Vec<T>,
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self {
            first: 0,
            items: Vec::new(),
        }
    }
}

impl<T> Window<T> {
    pub fn ids(&self) -> Range<u32> {
        self.first as u32..(self.first + self.items.len()) as u32
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.items.get((id as usize).wrapping_sub(self.first))
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.items.iter()
    }

    /// Makes it hold these ids, of which neither end is lower than before.
    pub fn slide_to(&mut self, ids: Range<u32>, new: impl FnMut(u32) -> T) {
        self.items.extend((self.ids().end..ids.end).map(new));
        self.items.drain(..ids.start as usize - self.first);
        self.first = ids.start as usize;
    }
}

impl<T> Index<usize> for Window<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: usize) -> &T {
        &self.items[id.wrapping_sub(self.first)]
    }
}

impl<T> IndexMut<usize> for Window<T> {
    #[inline]
    fn index_mut(&mut self, id: usize) -> &mut T {
        &mut self.items[id.wrapping_sub(self.first)]
    }
}
