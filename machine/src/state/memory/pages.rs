//! How memory is cut into pages.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::sharing::make_mut;

pub(super) const PAGE: usize = 128;
pub(super) const WORD: usize = 4;

/// The page that holds an address, and the offset in it.
#[inline]
pub(super) fn split(address: u64) -> (u64, usize) {
    (address & !(PAGE as u64 - 1), address as usize % PAGE)
}

/// Each page that holds some of the bytes, and their offsets in it.
#[inline]
pub(super) fn spans(
    Range { mut start, end }: Range<u64>,
) -> impl Iterator<Item = (u64, Range<usize>)> {
    std::iter::from_fn(move || {
        let (page, offset) = (start < end).then(|| split(start))?;
        start = end.min(page + PAGE as u64);
        Some((page, offset..(start - page) as usize))
    })
}

/// The pages in one shelf of a table.
const SHELF: usize = 16;
const SHELF_BYTES: u64 = (SHELF * PAGE) as u64;

/// Something for each of some pages, by physical address. Neighbours stand together, so that a
/// tile costs few misses of the host's caches. Copies share the shelves that neither has changed.
#[derive(Clone)]
pub(super) struct PageTable<T> {
    shelves: FxHashMap<u64, Rc<[Option<T>; SHELF]>>,
    len: usize,
}

impl<T> Default for PageTable<T> {
    fn default() -> Self {
        Self {
            shelves: FxHashMap::default(),
            len: 0,
        }
    }
}

impl<T: Clone> PageTable<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, page: u64) -> Option<&T> {
        self.shelves.get(&(page / SHELF_BYTES))?[page as usize / PAGE % SHELF].as_ref()
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, page: u64, new: impl FnOnce() -> T) -> &mut T {
        let shelf = make_mut(self.shelves.entry(page / SHELF_BYTES).or_default());
        shelf[page as usize / PAGE % SHELF].get_or_insert_with(|| {
            self.len += 1;
            new()
        })
    }

    /// Removes the pages of a range, and their neighbours.
    pub fn remove_around(&mut self, range: Range<u64>) {
        let shelves = range.start / SHELF_BYTES..range.end.div_ceil(SHELF_BYTES);
        for shelf in shelves.filter_map(|it| self.shelves.remove(&it)) {
            self.len -= shelf.iter().flatten().count();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.shelves.iter().flat_map(|(index, shelf)| {
            let pages = (index * SHELF_BYTES..).step_by(PAGE);
            (pages.zip(&**shelf)).filter_map(|(page, it)| Some((page, it.as_ref()?)))
        })
    }
}
