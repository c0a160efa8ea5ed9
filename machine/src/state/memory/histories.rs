//! The history of every word that has been accessed.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::history::{Accesses, Extensions, History, Mask, UNTOUCHED};
use super::pages::{PAGE, PageTable, WORD, spans, split};
use super::runs::Run;
use crate::order::{Digest, Record};
use crate::setup::{ThreadId, owner};
use crate::sharing::make_mut;
use crate::state::Class;

const WORDS: usize = PAGE / WORD;
const WHOLE_WORD: Mask = (1 << WORD) - 1;

/// A history, if there is one, and the thread that it is relative to.
type Past = (Option<Rc<History>>, ThreadId);

#[derive(Clone)]
enum Page {
    /// All its words have one past, as after a copy.
    Uniform(Option<Rc<History>>, ThreadId),
    Varied(Rc<Words>),
}

#[derive(Clone)]
struct Words {
    histories: [Option<Rc<History>>; WORDS],
    bases: [ThreadId; WORDS],
}

/// Those of one page of global memory, one bit for each.
pub(crate) struct TouchedWords {
    pub address: u64,
    pub accessed: u32,
    pub written: u32,
}

#[derive(Clone, Default)]
pub(super) struct Histories {
    pages: PageTable<Page>,
    /// All copies of a world share these.
    extensions: Rc<RefCell<Extensions>>,
}

impl Histories {
    pub fn touched_bytes(&self) -> u64 {
        (self.pages.len() * PAGE) as u64
    }

    pub fn touched_words(&self) -> Vec<TouchedWords> {
        let words = |(address, page): (u64, &Page)| {
            let (mut accessed, mut written) = (0, 0);
            for word in 0..WORDS {
                let past = page.past(word);
                accessed |= u32::from(past.is_some()) << word;
                written |= u32::from(past.is_some_and(|it| it.0.has_write())) << word;
            }
            TouchedWords {
                address,
                accessed,
                written,
            }
        };
        let global = self.pages.iter().filter(|it| owner(it.0).is_none());
        global.map(words).collect()
    }

    /// Every access to global memory that a later one could race with, and its bytes.
    pub fn global_accesses(&self) -> impl Iterator<Item = (Range<u64>, Accesses<'_>)> {
        let pages = self.pages.iter().filter(|it| owner(it.0).is_none());
        let runs = pages.flat_map(|(address, page)| page.runs().map(move |it| (address, it)));
        runs.flat_map(|(page, (words, (history, base)))| {
            let [start, end] = [words.start, words.end].map(|it| page + (it * WORD) as u64);
            history.all(base).flat_map(move |(mask, accesses)| {
                let whole = (mask == WHOLE_WORD).then_some(start..end);
                let bytes = (start..end).filter(move |it| mask >> (it % WORD as u64) & 1 == 1);
                let bytes = (mask != WHOLE_WORD).then(|| bytes.map(|it| it..it + 1));
                (whole.into_iter().chain(bytes.into_iter().flatten())).map(move |it| (it, accesses))
            })
        })
    }

    pub fn forget(&mut self, range: Range<u64>) {
        self.pages.remove_around(range);
    }

    /// The earlier accesses to some bytes that conflict with one of `class`, each with its word.
    pub fn conflicts(
        &self,
        range: Range<u64>,
        class: Class,
    ) -> impl Iterator<Item = (u64, Accesses<'_>)> {
        let words = (range.start & !(WORD as u64 - 1)..range.end).step_by(WORD);
        words.flat_map(move |word| {
            let (first, end) = (range.start.saturating_sub(word), range.end - word);
            let mask = (1 << end.min(WORD as u64)) - (1 << first);
            self.conflicts_in(word, mask, class)
                .map(move |it| (word, it))
        })
    }

    /// The same, for one whole word.
    #[inline]
    pub fn conflicts_at(&self, word: u64, class: Class) -> impl Iterator<Item = Accesses<'_>> {
        self.conflicts_in(word, WHOLE_WORD, class)
    }

    #[inline]
    fn conflicts_in(
        &self,
        word: u64,
        mask: Mask,
        class: Class,
    ) -> impl Iterator<Item = Accesses<'_>> {
        let (page, offset) = split(word);
        let past = self.pages.get(page).and_then(|it| it.past(offset / WORD));
        let (history, base) = past.map_or((&UNTOUCHED, 0), |it| (it.0, it.1));
        history.conflicts(base, class, mask)
    }

    /// Adds one access to the history of each address range, after showing `judge` the earlier
    /// accesses that conflict with it, and where. Words that share a past are judged once.
    #[inline]
    pub fn record(
        &mut self,
        ranges: &[Range<u64>],
        class: Class,
        records: impl Iterator<Item = Record> + Clone,
        mut judge: impl FnMut(u64, Accesses),
    ) {
        let extensions = &mut *self.extensions.borrow_mut();
        let mut extend = |(mut history, mut base): Past, mask, address: u64| {
            for earlier in history
                .iter()
                .flat_map(|it| it.conflicts(base, class, mask))
            {
                judge((address & !(WORD as u64 - 1)) + earlier.first_byte, earlier);
            }
            history.take_if(|_| class.supersedes() && mask == WHOLE_WORD);
            for record in records.clone() {
                base = history.as_ref().map_or(record.thread, |_| base);
                history = Some(extensions.extend(history, class, mask, Run::of(record, base)));
            }
            (history, base)
        };
        // Most accesses are to one word.
        if let [Range { start, end }] = *ranges
            && (start % WORD as u64, end - start) == (0, WORD as u64)
        {
            let (page, offset) = split(start);
            let page = (self.pages).get_or_insert_with(page, || Page::Uniform(None, 0));
            let (words, word) = (page.words_mut(), offset / WORD);
            let old = (words.histories[word].take(), words.bases[word]);
            (words.histories[word], words.bases[word]) = extend(old, WHOLE_WORD, start);
            return;
        }
        // The last shared past that was extended, under which mask, and what it became.
        let mut last: Option<(Past, Mask, Past)> = None;
        let mut extend = |old: Past, mask, address, is_last: bool| match &last {
            Some((before, under, after)) if *under == mask && is_same(before, &old) => {
                after.clone()
            }
            _ if is_last || old.0.as_ref().is_some_and(|it| Rc::strong_count(it) == 1) => {
                extend(old, mask, address)
            }
            _ => (last
                .insert((old.clone(), mask, extend(old, mask, address)))
                .2)
                .clone(),
        };
        let end = ranges.last().map(|it| it.end);
        for (address, span) in ranges.iter().cloned().flat_map(spans) {
            let page = self
                .pages
                .get_or_insert_with(address, || Page::Uniform(None, 0));
            if let (Page::Uniform(history, base), PAGE) = (&mut *page, span.len()) {
                (*history, *base) = extend((history.take(), *base), WHOLE_WORD, address, false);
                continue;
            }
            let (words, mut start) = (page.words_mut(), span.start);
            while start < span.end {
                let (run, mask) = words.next_run(start..span.end);
                let old = (words.histories[run.start].take(), words.bases[run.start]);
                words.histories[run.clone()].fill(None);
                let is_last = end <= Some(address + (run.end * WORD) as u64) && ranges.len() == 1;
                let (history, base) = extend(old, mask, address + start as u64, is_last);
                if run.len() == WORDS {
                    *page = Page::Uniform(history, base);
                    break;
                }
                start = run.end * WORD;
                words.bases[run.clone()].fill(base);
                words.histories[run].fill(history);
            }
        }
    }

    pub fn digest(&self, reads_are_cached: bool, into: &mut impl Digest) {
        // Which histories share their storage changes no judgement.
        let Self {
            pages,
            extensions: _,
        } = self;
        into.set(pages.iter(), |into, (address, page)| {
            into.put(address);
            let reads_are_cached = reads_are_cached && owner(address).is_none();
            into.set(page.runs(), |into, (words, (history, base))| {
                into.put(words.start << 8 | words.end);
                history.digest(base, into, reads_are_cached);
            });
        });
    }
}

fn is_same(a: &Past, b: &Past) -> bool {
    (a.0.as_ref().map(Rc::as_ptr), a.1) == (b.0.as_ref().map(Rc::as_ptr), b.1)
}

impl Page {
    #[inline]
    fn past(&self, word: usize) -> Option<(&Rc<History>, ThreadId)> {
        match self {
            Self::Uniform(history, base) => Some((history.as_ref()?, *base)),
            Self::Varied(words) => Some((words.histories[word].as_ref()?, words.bases[word])),
        }
    }

    /// The stretches of words that have equal pasts.
    fn runs(&self) -> impl Iterator<Item = (Range<usize>, (&Rc<History>, ThreadId))> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = match self {
                Self::Uniform(..) => Some(end).filter(|&it| it == 0)?,
                Self::Varied(it) => end + it.histories[end..].iter().position(Option::is_some)?,
            };
            let past = self.past(start)?;
            let is_equal = |(history, base)| base == past.1 && history == past.0;
            end = (start + 1..WORDS)
                .find(|&word| !self.past(word).is_some_and(is_equal))
                .unwrap_or(WORDS);
            Some((start..end, past))
        })
    }

    #[inline]
    fn words_mut(&mut self) -> &mut Words {
        if let Self::Uniform(history, base) = self {
            *self = Self::Varied(Rc::new(Words {
                histories: std::array::from_fn(|_| history.clone()),
                bases: [*base; WORDS],
            }));
        }
        match self {
            Self::Varied(words) => make_mut(words),
            Self::Uniform(..) => unreachable!("it was just replaced"),
        }
    }
}

impl Words {
    /// The first words of `span` that have one past and one mask, and that mask.
    #[inline]
    fn next_run(&self, span: Range<usize>) -> (Range<usize>, Mask) {
        let (first, skipped) = (span.start / WORD, span.start % WORD);
        let bytes = span.len().min(WORD - skipped);
        let past = |word: usize| {
            (
                self.histories[word].as_ref().map(Rc::as_ptr),
                self.bases[word],
            )
        };
        let others = match bytes {
            WORD => (first + 1..span.end / WORD)
                .take_while(|&it| past(it) == past(first))
                .count(),
            _ => 0,
        };
        (first..first + 1 + others, ((1 << bytes) - 1) << skipped)
    }
}
