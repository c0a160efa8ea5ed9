//! How memory is cut into pages.

use std::ops::Range;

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
