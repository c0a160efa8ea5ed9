//! The bytes of one object. Those that nobody has written cost nothing.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::value::{Byte, Bytes};

const PAGE: usize = 4096;

#[derive(Clone)]
pub(crate) struct Contents {
    /// By their first offset.
    pages: FxHashMap<u64, Arc<[Byte; PAGE]>>,
    /// What every other page holds.
    rest: Byte,
}

/// Each page that holds some of the bytes, and their offsets in it.
fn spans(offset: u64, len: u64) -> impl Iterator<Item = (u64, Range<usize>)> {
    let (end, size) = (offset + len, PAGE as u64);
    let pages = (offset - offset % size..end).step_by(PAGE);
    pages.map(move |page| {
        let span = offset.saturating_sub(page) as usize..size.min(end - page) as usize;
        (page, span)
    })
}

impl Contents {
    pub fn of(rest: Byte) -> Self {
        let pages = FxHashMap::default();
        Self { pages, rest }
    }

    /// These bytes, and then zeros.
    pub fn starting_with(bytes: &[u8]) -> Self {
        let mut contents = Self::of(Byte::ZERO);
        contents.write(0, bytes.iter().map(|&it| Byte::known(it)));
        contents
    }

    /// An offset from which all bytes are the same, and that byte.
    pub fn tail(&self) -> (u64, Byte) {
        let last = self.pages.keys().max();
        (last.map_or(0, |it| it + PAGE as u64), self.rest)
    }

    pub fn fingerprint(&self) -> u64 {
        // A sum, since the pages come in no order.
        let pages = self.pages.iter();
        let pages = pages.map(|(at, page)| FxBuildHasher.hash_one((at, Bytes(&page[..]))));
        pages.fold(FxBuildHasher.hash_one(self.rest), u64::wrapping_add)
    }

    #[inline]
    pub fn read(&self, offset: u64, mut into: &mut [Byte]) {
        for (page, span) in spans(offset, into.len() as u64) {
            let part;
            (part, into) = into.split_at_mut(span.len());
            match self.pages.get(&page) {
                Some(page) => part.copy_from_slice(&page[span]),
                None => part.fill(self.rest),
            }
        }
    }

    pub fn write(&mut self, offset: u64, mut bytes: impl ExactSizeIterator<Item = Byte>) {
        for (page, span) in spans(offset, bytes.len() as u64) {
            for (old, new) in self.page_mut(page)[span].iter_mut().zip(&mut bytes) {
                *old = new;
            }
        }
    }

    pub fn fill(&mut self, offset: u64, len: u64, byte: Byte) {
        let filled = Arc::new([byte; PAGE]);
        for (page, span) in spans(offset, len) {
            match span.len() {
                PAGE if byte == self.rest => _ = self.pages.remove(&page),
                PAGE => _ = self.pages.insert(page, filled.clone()),
                _ => self.page_mut(page)[span].fill(byte),
            }
        }
    }

    fn page_mut(&mut self, page: u64) -> &mut [Byte; PAGE] {
        let page = self.pages.entry(page);
        Arc::make_mut(page.or_insert_with(|| Arc::new([self.rest; PAGE])))
    }
}
