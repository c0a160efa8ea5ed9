//! Shared and global memory: the bytes, and the history of each word.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::Hasher as _;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::history::{Accesses, History};
use super::{Class, Observations};
use crate::order::{Digest, Fingerprint, Hasher, Record, Releases};
use crate::setup::{Layout, Setup, ThreadId, owner};
use crate::value::{Byte, Bytes, Value};

const PAGE: usize = 128;
const WORD: usize = 4;

#[derive(Clone)]
struct Page {
    bytes: [Byte; PAGE],
    /// The hash of those, until they change.
    hash: OnceCell<u64>,
    /// Words that were always accessed together share one history, which is then judged once.
    words: [Option<Rc<History>>; PAGE / WORD],
}

/// A scalar whose newest write is strong.
#[derive(Clone, Debug)]
pub(crate) struct StrongLocation {
    pub bytes: u8,
    /// What that write offers, with the writes that precede it in observation order (PTX 8.9.2).
    pub releases: Releases,
    pub observations: Observations,
}

#[derive(Clone, Default)]
pub(crate) struct Memory {
    /// The pages that have been touched, by physical address.
    pages: FxHashMap<u64, Rc<Page>>,
    pub strong: BTreeMap<u64, Rc<StrongLocation>>,
    /// By address and size: the scalars that were read, and then overwritten weakly or at another size.
    pub replaced: BTreeMap<(u64, u8), Rc<StrongLocation>>,
}

/// Each page that holds some of the bytes, and their offsets in it.
fn spans(address: u64, bytes: u64) -> impl Iterator<Item = (u64, Range<usize>)> {
    let end = address + bytes;
    (address & !(PAGE as u64 - 1)..end)
        .step_by(PAGE)
        .map(move |page| {
            (
                page,
                address.saturating_sub(page) as usize..PAGE.min((end - page) as usize),
            )
        })
}

fn initial(layout: &Layout, address: u64, bytes: usize) -> impl Iterator<Item = Byte> {
    let mut page = [Byte::ZERO; PAGE];
    layout.initial(address, &mut page[..bytes]);
    page.into_iter().take(bytes)
}

impl Memory {
    pub fn touched_bytes(&self) -> usize {
        self.pages.len() * PAGE
    }

    /// Runs of bytes that cover every write to global memory.
    pub fn global_bytes(&self) -> impl Iterator<Item = (u64, impl AsRef<[Byte]>)> {
        let pages = self.pages.iter().filter(|it| owner(*it.0).is_none());
        pages.map(|(&address, page)| (address, &page.bytes))
    }

    fn page_mut(&mut self, layout: &Layout, address: u64) -> &mut Page {
        Rc::make_mut(self.pages.entry(address).or_insert_with(|| {
            let mut bytes = [Byte::ZERO; PAGE];
            for (byte, initial) in bytes.iter_mut().zip(initial(layout, address, PAGE)) {
                *byte = initial;
            }
            Rc::new(Page {
                bytes,
                hash: OnceCell::new(),
                words: Default::default(),
            })
        }))
    }

    /// Reads an aligned value of up to eight bytes.
    #[inline]
    pub fn read(&self, layout: &Layout, address: u64, bytes: u8) -> Value {
        let (offset, bytes) = (address as usize % PAGE, usize::from(bytes));
        match self.pages.get(&(address - offset as u64)) {
            // With a length that it knows, the compiler unrolls the commonest case.
            Some(page) if bytes == WORD => {
                Value::from_bytes(page.bytes[offset..][..WORD].iter().copied())
            }
            Some(page) => Value::from_bytes(page.bytes[offset..][..bytes].iter().copied()),
            None => Value::from_bytes(initial(layout, address, bytes)),
        }
    }

    /// The earlier accesses to some bytes that conflict with one of `class`, each with its word.
    pub fn conflicts(
        &self,
        range: Range<u64>,
        class: Class,
    ) -> impl Iterator<Item = (u64, &Accesses)> {
        let words = (range.start & !(WORD as u64 - 1)..range.end).step_by(WORD);
        words.flat_map(move |word| {
            let bytes = (0..WORD as u64).filter(|byte| range.contains(&(word + byte)));
            let mask = bytes.fold(0, |mask, byte| mask | 1 << byte);
            let history = self.history(word).into_iter();
            history.flat_map(move |it| it.conflicts(class, mask).map(move |it| (word, it)))
        })
    }

    fn history(&self, address: u64) -> Option<&History> {
        let offset = address as usize % PAGE;
        let page = self.pages.get(&(address - offset as u64))?;
        page.words[offset / WORD].as_deref()
    }

    /// The scalar with a strong write that holds a byte.
    pub fn strong_at(&self, address: u64) -> Option<&StrongLocation> {
        let (start, location) = self.strong.range(..=address).next_back()?;
        (address - start < location.bytes.into()).then_some(location)
    }

    /// Who has read which strong write of the scalar with this address and size.
    pub fn observations(&self, scalar: (u64, u8)) -> Option<&Observations> {
        let present = self.strong.get(&scalar.0).filter(|it| it.bytes == scalar.1);
        Some(&present.or(self.replaced.get(&scalar))?.observations)
    }

    /// The addresses of the scalars with a strong write that overlap some bytes.
    pub fn strong_within(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        /// The size and the alignment of the widest scalar.
        const WIDEST: u64 = 16;
        let near = self.strong.range(range.start & !(WIDEST - 1)..range.end);
        near.filter(move |(start, it)| **start + u64::from(it.bytes) > range.start)
            .map(|it| *it.0)
    }

    /// Whether the thread has made an access of the same scope and size as `class` to this word
    /// since its last weak write.
    pub fn was_used_by(&self, id: ThreadId, address: u64, class: Class) -> bool {
        let strength = |it: Class| it.strong.map(|it| (it.scope, it.scalar_bytes));
        let mut accesses = self.history(address).into_iter().flat_map(|it| &it.0);
        accesses.any(|it| strength(it.class) == strength(class) && it.records.has(id))
    }

    pub fn read_bytes(&self, layout: &Layout, address: u64, bytes: u64) -> Vec<Byte> {
        let mut read = Vec::with_capacity(bytes as usize);
        for (page, span) in spans(address, bytes) {
            match self.pages.get(&page) {
                Some(page) => read.extend(&page.bytes[span]),
                None => read.extend(initial(layout, page + span.start as u64, span.len())),
            }
        }
        read
    }

    /// Says whether any byte has changed.
    pub fn write_bytes(&mut self, layout: &Layout, address: u64, mut bytes: &[Byte]) -> bool {
        let mut has_changed = false;
        for (page, span) in spans(address, bytes.len() as u64) {
            let part;
            (part, bytes) = bytes.split_at(span.len());
            let page = self.page_mut(layout, page);
            if page.bytes[span.clone()] != *part {
                page.bytes[span].copy_from_slice(part);
                (page.hash, has_changed) = (OnceCell::new(), true);
            }
        }
        has_changed
    }

    /// The lowest word of global memory that holds one value here and another there.
    pub fn first_difference(&self, other: &Self, layout: &Layout) -> Option<u64> {
        let is_shared = |page| {
            let both = self.pages.get(page).zip(other.pages.get(page));
            both.is_some_and(|(own, theirs)| Rc::ptr_eq(own, theirs) || own.bytes == theirs.bytes)
        };
        let pages = self.pages.keys().chain(other.pages.keys());
        let pages = pages.filter(|&page| owner(*page).is_none() && !is_shared(page));
        let words = pages.flat_map(|&page| (page..page + PAGE as u64).step_by(WORD));
        let differs = |&word: &u64| {
            let [own, theirs] = [self, other].map(|it| it.read(layout, word, WORD as u8).plain());
            own.zip(theirs).is_some_and(|(own, theirs)| own != theirs)
        };
        words.filter(differs).min()
    }

    /// Adds one access to the history of each address range, after showing `judge` the earlier
    /// accesses that conflict with it, and where.
    pub fn record(
        &mut self,
        layout: &Layout,
        ranges: &[Range<u64>],
        class: Class,
        records: impl Iterator<Item = Record> + Clone,
        mut judge: impl FnMut(u64, &Accesses),
    ) {
        // The last shared history that was extended, under which mask, and what it became.
        let mut last: Option<(Option<Rc<History>>, u8, Rc<History>)> = None;
        for (address, span) in ranges
            .iter()
            .flat_map(|it| spans(it.start, it.end - it.start))
        {
            let words = &mut self.page_mut(layout, address).words;
            let mut start = span.start;
            while start < span.end {
                let (run, mask) = next_run(words, start..span.end);
                let old = words[run.start].take();
                words[run.clone()].fill(None);
                let new = match &last {
                    Some((before, under, after)) if *under == mask && same(before, &old) => {
                        after.clone()
                    }
                    _ => {
                        for earlier in old.iter().flat_map(|it| it.conflicts(class, mask)) {
                            judge(address + start as u64, earlier);
                        }
                        let is_alone = old.as_ref().is_some_and(|it| Rc::strong_count(it) == 1);
                        let before = (!is_alone).then(|| old.clone());
                        let mut new = old.unwrap_or_default();
                        Rc::make_mut(&mut new).add(class, mask, records.clone());
                        last = before.map(|before| (before, mask, new.clone()));
                        new
                    }
                };
                start = run.end * WORD;
                words[run].fill(Some(new));
            }
        }
    }

    pub(super) fn digest(&self, setup: &Setup, heeds_observers: bool, into: &mut impl Digest) {
        let Self {
            pages,
            strong,
            replaced,
        } = self;
        into.set(pages, |into, (&address, page)| {
            into.put(address);
            page.digest(
                into,
                setup.features.cached_reads && owner(address).is_none(),
            );
            into.matters();
        });
        if heeds_observers {
            into.set(replaced, |into, (scalar, location)| {
                into.put(scalar);
                location.observations.digest(into);
            });
        }
        into.set(strong, |into, (address, location)| {
            let StrongLocation {
                bytes,
                releases,
                observations,
            } = &**location;
            into.put((address, bytes));
            releases.digest(into);
            if heeds_observers {
                observations.digest(into);
            }
        });
    }
}

impl Page {
    fn digest(&self, into: &mut impl Digest, reads_are_cached: bool) {
        let Self { bytes, hash, words } = self;
        into.put(hash.get_or_init(|| {
            let mut hasher = Hasher::default();
            hasher.put(Bytes(bytes));
            hasher.finish()
        }));
        let runs = words.chunk_by(same).scan(0, |next, run| {
            *next += run.len();
            Some((*next << 8 | run.len(), &run[0]))
        });
        let runs = runs.filter_map(|(place, history)| Some((place, history.as_ref()?)));
        into.set(runs, |into, (place, history)| {
            into.put(place);
            history.digest(into, reads_are_cached);
        });
    }
}

fn same(a: &Option<Rc<History>>, b: &Option<Rc<History>>) -> bool {
    a.as_ref().map(Rc::as_ptr) == b.as_ref().map(Rc::as_ptr)
}

/// The first words of `span` that have one history and one mask, and that mask.
fn next_run(words: &[Option<Rc<History>>], span: Range<usize>) -> (Range<usize>, u8) {
    let (first, skipped) = (span.start / WORD, span.start % WORD);
    let bytes = span.len().min(WORD - skipped);
    let alike = match bytes {
        WORD => words[first..span.end / WORD]
            .iter()
            .take_while(|it| same(it, &words[first]))
            .count(),
        _ => 1,
    };
    (first..first + alike, ((1 << bytes) - 1) << skipped)
}
