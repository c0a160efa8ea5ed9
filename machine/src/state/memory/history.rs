//! The past accesses to one word of memory.
//!
//! A history names its threads relative to a base thread, which the word holds beside it. So the
//! words of an array share one history if each thread does the same to its own.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::runs::{Run, Runs};
use crate::order::{Digest, Fingerprint, Record};
use crate::ptx::ir::Proxy;
use crate::setup::{Slot, ThreadId};
use crate::sharing::make_mut;
use crate::state::{Class, Standing};

/// One bit for each byte of a word.
pub(super) type Mask = u8;

/// The accesses of one class to the same bytes of a word. A new access that cannot race with the
/// class skips them all, so a thousand readers or atomics cost no more than one.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Alike {
    class: Class,
    mask: Mask,
    runs: Runs,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History(SmallVec<[Alike; 2]>);

pub(super) static UNTOUCHED: History = History(SmallVec::new_const());

/// The earlier accesses of one class to some bytes of a word.
#[derive(Clone, Copy)]
pub(crate) struct Accesses<'a> {
    pub class: Class,
    /// The offset in the word of the first byte that they share with the new access.
    pub first_byte: u64,
    runs: &'a Runs,
    base: ThreadId,
}

impl Alike {
    #[inline]
    fn accesses(&self, base: ThreadId, mask: Mask) -> Accesses<'_> {
        Accesses {
            class: self.class,
            first_byte: (self.mask & mask).trailing_zeros().into(),
            runs: &self.runs,
            base,
        }
    }
}

impl Accesses<'_> {
    /// The latest of each slot.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.runs.records(self.base)
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.runs.has(slot, self.base)
    }

    /// Whether the two share their storage, and so are equal.
    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self.runs, other.runs) && self.base == other.base
    }
}

impl History {
    /// The earlier accesses that conflict with a new one.
    #[inline]
    pub fn conflicts(
        &self,
        base: ThreadId,
        class: Class,
        mask: Mask,
    ) -> impl Iterator<Item = Accesses<'_>> {
        let conflicts = move |it: &&Alike| {
            it.mask & mask != 0
                && (it.class.writes() || class.writes())
                && (it.class.standing != Standing::Overwritten || class.standing.is_repeat())
        };
        (self.0.iter().filter(conflicts)).map(move |it| it.accesses(base, mask))
    }

    /// All that are current, each with its bytes.
    pub fn all(&self, base: ThreadId) -> impl Iterator<Item = (Mask, Accesses<'_>)> {
        let current = self
            .0
            .iter()
            .filter(|it| it.class.standing != Standing::Overwritten);
        current.map(move |it| (it.mask, it.accesses(base, it.mask)))
    }

    fn add(&mut self, class: Class, mask: Mask, run: Run) {
        let is_repeatable = matches!(class.standing, Standing::Repeatable(_));
        if class.supersedes() || is_repeatable {
            self.overwrite(mask, is_repeatable);
        }
        let index = (self.0.iter()).position(|it| it.class == class && it.mask == mask);
        let index = index.unwrap_or_else(|| {
            let runs = Runs::default();
            self.0.push(Alike { class, mask, runs });
            self.0.len() - 1
        });
        self.0[index].runs.insert(run);
    }

    /// Forgets the accesses to some bytes. If it `keeps`, the current ones become overwritten instead.
    fn overwrite(&mut self, mask: Mask, keeps: bool) {
        for index in 0..self.0.len() {
            let earlier = &mut self.0[index];
            let (inside, outside) = (earlier.mask & mask, earlier.mask & !mask);
            if !keeps || inside == 0 || earlier.class.standing == Standing::Overwritten {
                earlier.mask = outside;
                continue;
            }
            let rest = (outside != 0).then(|| Alike {
                mask: outside,
                ..earlier.clone()
            });
            (earlier.class.standing, earlier.mask) = (Standing::Overwritten, inside);
            self.0.extend(rest);
        }
        self.0.retain(|it| it.mask != 0);
    }

    pub fn has_write(&self) -> bool {
        self.0.iter().any(|it| it.class.writes())
    }

    /// Whether a copy of it costs next to nothing, and another word may well come to it. None comes
    /// to the history of a counter.
    fn is_worth_keeping(&self) -> bool {
        let is_contended = |it: &Alike| it.class.strong.is_some() && it.runs.has_several();
        self.0.iter().map(|it| it.runs.len()).sum::<usize>() <= 8
            && !self.0.iter().any(is_contended)
    }

    /// If reads can be cached, an access matters even once every agent follows it.
    pub fn digest(&self, base: ThreadId, into: &mut impl Digest, reads_are_cached: bool) {
        into.set(&self.0, |into, Alike { class, mask, runs }| {
            into.set(runs.records(base), |into, record| record.digest(into));
            if reads_are_cached && (class.writes() || class.proxy == Proxy::NonCoherent) {
                into.matters();
            }
            into.label((class, mask));
        });
    }
}

/// A history, by its address, and an access to add to it.
type Extension = (Option<*const History>, Class, Mask, Run);

/// What recent histories have become, so that words which shared one go on doing so.
#[derive(Default)]
pub(super) struct Extensions {
    /// The first pointer keeps the address in the key from being used again.
    made: FxHashMap<Extension, (Weak<History>, Weak<History>)>,
    /// Short ones that a word may only pass through, before the next word comes to them.
    kept: Vec<Rc<History>>,
}

impl Extensions {
    const MOST: usize = 1 << 12;

    #[inline]
    pub fn extend(
        &mut self,
        old: Option<Rc<History>>,
        class: Class,
        mask: Mask,
        run: Run,
    ) -> Rc<History> {
        let key = (old.as_ref().map(Rc::as_ptr), class, mask, run);
        let could_be_known = old.as_ref().is_none_or(|it| Rc::weak_count(it) > 0);
        if could_be_known && let Some(known) = self.made.get(&key).and_then(|it| it.1.upgrade()) {
            return known;
        }
        let before = match &old {
            Some(old) => (Rc::strong_count(old) > 1).then(|| Rc::downgrade(old)),
            None => Some(Weak::new()),
        };
        let mut new = old.unwrap_or_default();
        make_mut(&mut new).add(class, mask, run);
        if let Some(before) = before {
            self.remember(key, before, &new);
        }
        new
    }

    fn remember(&mut self, key: Extension, before: Weak<History>, new: &Rc<History>) {
        if self.made.len() == Self::MOST {
            self.kept.clear();
            self.made.retain(|key, (before, after)| {
                after.strong_count() > 0 && (key.0.is_none() || before.strong_count() > 0)
            });
            if self.made.len() > Self::MOST / 2 {
                self.made.clear();
            }
        }
        self.made.insert(key, (before, Rc::downgrade(new)));
        self.kept
            .extend(new.is_worth_keeping().then(|| new.clone()));
    }
}
