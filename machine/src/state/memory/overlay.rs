//! The bytes that a schedule has written, over those that the launch began with.

use std::cell::OnceCell;
use std::hash::Hasher as _;
use std::ops::Range;
use std::rc::Rc;

use super::histories::TouchedWords;
use super::pages::{PAGE, PageTable, WORD, spans, split};
use crate::order::{Digest, Fingerprint, Hasher};
use crate::setup::{Layout, owner};
use crate::sharing::make_mut;
use crate::value::{Byte, Bytes, Value};

#[derive(Clone)]
struct Page {
    bytes: [Byte; PAGE],
    /// The hash of those, until they change.
    hash: OnceCell<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Overlay {
    pages: PageTable<Rc<Page>>,
}

impl Overlay {
    /// Reads an aligned value of up to eight bytes.
    #[inline]
    pub fn read(&self, layout: &Layout, address: u64, bytes: u8) -> Value {
        let ((page, offset), bytes) = (split(address), usize::from(bytes));
        match self.pages.get(page) {
            Some(page) if bytes == WORD => {
                Value::from_word(*page.bytes[offset..].first_chunk().expect("it is aligned"))
            }
            Some(page) => Value::from_bytes(page.bytes[offset..][..bytes].iter().copied()),
            None => {
                let first = &mut [Byte::ZERO; 8][..bytes];
                layout.initial(address, first);
                Value::from_bytes(first.iter().copied())
            }
        }
    }

    /// Reads consecutive bytes of one object.
    #[inline]
    pub fn read_into(&self, layout: &Layout, address: u64, mut into: &mut [Byte]) {
        for (page, span) in spans(address..address + into.len() as u64) {
            let part;
            (part, into) = into.split_at_mut(span.len());
            match self.pages.get(page) {
                Some(page) => part.copy_from_slice(&page.bytes[span]),
                None => layout.initial(page + span.start as u64, part),
            }
        }
    }

    /// Says whether any byte has changed.
    #[inline]
    pub fn write(&mut self, layout: &Layout, address: u64, mut bytes: &[Byte]) -> bool {
        let mut has_changed = false;
        for (page, span) in spans(address..address + bytes.len() as u64) {
            let part;
            (part, bytes) = bytes.split_at(span.len());
            let page = self.pages.get_or_insert_with(page, || {
                let (mut bytes, hash) = ([Byte::ZERO; PAGE], OnceCell::new());
                layout.initial(page, &mut bytes);
                Rc::new(Page { bytes, hash })
            });
            if page.bytes[span.clone()] != *part {
                let page = make_mut(page);
                page.bytes[span].copy_from_slice(part);
                (page.hash, has_changed) = (OnceCell::new(), true);
            }
        }
        has_changed
    }

    /// Runs of bytes that cover all that has been written to global memory.
    pub fn global_bytes(&self) -> impl Iterator<Item = (u64, &[Byte])> {
        let pages = self.pages.iter().filter(|it| owner(it.0).is_none());
        pages.map(|(address, page)| (address, &page.bytes[..]))
    }

    /// The bytes of each run of words that were written in a page.
    pub fn written_words(&self, touched: &TouchedWords) -> impl Iterator<Item = (u64, Vec<Byte>)> {
        let (page, mut left) = (self.pages.get(touched.address), u64::from(touched.written));
        std::iter::from_fn(move || {
            let first = (left != 0).then(|| left.trailing_zeros())?;
            let end = first + (left >> first).trailing_ones();
            left = left >> end << end;
            let span = first as usize * WORD..end as usize * WORD;
            Some((
                touched.address + span.start as u64,
                page?.bytes[span].to_vec(),
            ))
        })
    }

    pub(super) fn forget(&mut self, range: Range<u64>) {
        self.pages.remove_around(range);
    }

    /// The lowest word of global memory that holds one value here and another there.
    pub fn first_difference(&self, other: &Self, layout: &Layout) -> Option<u64> {
        let is_shared = |page| {
            let both = self.pages.get(page).zip(other.pages.get(page));
            both.is_some_and(|(own, theirs)| Rc::ptr_eq(own, theirs) || own.bytes == theirs.bytes)
        };
        let pages = self.pages.iter().chain(other.pages.iter()).map(|it| it.0);
        let pages = pages.filter(|&page| owner(page).is_none() && !is_shared(page));
        let words = pages.flat_map(|page| (page..page + PAGE as u64).step_by(WORD));
        let differs = |&word: &u64| {
            let [own, theirs] = [self, other].map(|it| it.read(layout, word, WORD as u8).plain());
            own.zip(theirs).is_some_and(|(own, theirs)| own != theirs)
        };
        words.filter(differs).min()
    }
}

impl Fingerprint for Overlay {
    fn digest(&self, into: &mut impl Digest) {
        let Self { pages } = self;
        into.set(pages.iter(), |into, (address, page)| {
            let Page { bytes, hash } = &**page;
            let hash = hash.get_or_init(|| {
                let mut hasher = Hasher::default();
                hasher.put(Bytes(bytes));
                hasher.finish()
            });
            into.put((address, hash));
            into.matters();
        });
    }
}
