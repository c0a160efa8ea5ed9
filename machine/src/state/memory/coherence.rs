//! The recent strong writes of one scalar, in coherence order (`model.coherence`, PTX 8.9.6).

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::limits;
use crate::order::{Digest, Fingerprint, Record, Releases, Stamp};
use crate::ptx::alu::Reduction;
use crate::ptx::ir::Scope;
use crate::setup::ThreadId;
use crate::value::{Byte, Value};

/// The scalars whose older writes a world keeps. Any other gives every read its newest.
#[derive(Clone, Debug, Default)]
pub(crate) enum Recall {
    #[default]
    Nothing,
    /// Those that overlap the aligned four bytes at one of these addresses.
    Words(Rc<BTreeSet<u64>>),
    Everything,
}

impl Recall {
    #[inline]
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    #[inline]
    pub fn includes(&self, bytes: &Range<u64>) -> bool {
        match self {
            Self::Nothing => false,
            Self::Words(words) => words.range(bytes.start & !3..bytes.end).next().is_some(),
            Self::Everything => true,
        }
    }
}

pub(crate) type Scalar = SmallVec<[Byte; 8]>;

/// An update whose old value nobody has used, so that it can be done again on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unheeded {
    pub reduction: Reduction,
    pub operand: Value,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Write {
    pub value: Scalar,
    /// What it offers to those who read it.
    pub releases: Releases,
    /// Absent for what the scalar held before its first strong write.
    pub by: Option<Record>,
    /// The bytes of its instruction, which are more than its own if that has a vector.
    pub whole: Range<u64>,
    /// Whether it has read the write before it.
    pub is_update: bool,
    /// Absent too once its own value has been used.
    pub unheeded: Option<Unheeded>,
    /// The widest scope at which its thread has so far acquired what it read.
    pub acquired: Option<Scope>,
    /// Each thread's read by which it first learnt of it.
    readers: SmallVec<[Stamp; 2]>,
    /// A thread for each access that has come straight before it, though it was there, sorted.
    missed_by: SmallVec<[ThreadId; 2]>,
}

impl Write {
    pub fn new(value: Scalar, releases: Releases, by: Option<Record>, is_update: bool) -> Self {
        Self {
            value,
            releases,
            by,
            is_update,
            ..Self::default()
        }
    }

    /// Whether an agent follows it in causality order: it follows the write, or a read of it.
    pub fn is_known(&self, follows: impl Fn(Stamp) -> bool) -> bool {
        self.by.is_none_or(|it| follows(it.stamp)) || self.readers.iter().any(|&it| follows(it))
    }

    pub fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }

    /// How often a thread has missed it.
    pub fn misses(&self, id: ThreadId) -> usize {
        self.missed_by.iter().filter(|&&it| it == id).count()
    }
}

/// A write is named by its *lag*, which is the number of writes after it.
#[derive(Clone, Debug)]
pub(crate) struct Coherence {
    /// The oldest first.
    writes: Vec<Rc<Write>>,
    /// Whether older ones have been dropped that some thread might still read.
    pub is_cut: bool,
    /// Rises with each write that could give a poll a new answer.
    pub news: u64,
}

impl Coherence {
    pub fn new(first: Write) -> Self {
        Self {
            writes: vec![Rc::new(first)],
            is_cut: false,
            news: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.writes[0].value.len()
    }

    /// The writes by rising lag.
    pub fn newest_first(&self) -> impl Iterator<Item = &Write> {
        self.writes.iter().rev().map(Rc::as_ref)
    }

    pub fn get(&self, lag: u8) -> Option<&Write> {
        self.newest_first().nth(lag.into())
    }

    /// The updates that continue the write with this lag, in their order.
    pub fn updates_after(&self, lag: u8) -> impl Iterator<Item = &Write> {
        let later = (0..lag).rev().filter_map(|it| self.get(it));
        later.take_while(|it| it.is_update)
    }

    pub fn oldest_lag(&self) -> u8 {
        (self.writes.len() - 1) as u8
    }

    /// The lag of the newest write that an agent knows, which hides all before it.
    pub fn horizon(&self, follows: impl Fn(Stamp) -> bool) -> Option<u8> {
        let known = self.newest_first().position(|it| it.is_known(&follows));
        known.map(|it| it as u8)
    }

    fn index(&self, lag: u8) -> usize {
        usize::from(self.oldest_lag() - lag)
    }

    /// Puts a write straight after the one with this lag, and says whether it has a place of its own.
    /// Writes in a row that change nothing share one, since a loop that waits can make those.
    pub fn insert(&mut self, lag: u8, write: Write) -> bool {
        let index = self.index(lag);
        let thread = |it: &Write| it.by.map(|it| it.thread);
        let repeats = |write: &Write, earlier: &Write| {
            write.value == earlier.value && (write.is_update || thread(write) == thread(earlier))
        };
        // An unused update would change another value, so only its own thread's repeat of it can go.
        let is_again = |it: &Write| (thread(it), it.unheeded) == (thread(&write), write.unheeded);
        let unchanged = self.writes[..=index].iter().rev();
        let mut unchanged = unchanged.take_while(|it| it.value == write.value);
        if (write.unheeded.is_none() || unchanged.any(|it| is_again(it)))
            && let [.., before, last] = &mut self.writes[..=index]
            && (write.is_update, &write.whole) == (last.is_update, &last.whole)
            && repeats(&write, last)
            && repeats(last, before)
        {
            let last = Rc::make_mut(last);
            if write.unheeded.is_none() || !is_again(last) {
                (last.unheeded, last.acquired) = (None, Some(Scope::System));
            }
            (last.releases, last.acquired) = (write.releases, last.acquired.max(write.acquired));
            return false;
        }
        self.news += u64::from(lag > 0 || self.writes[index].value != write.value);
        self.writes.insert(index + 1, Rc::new(write));
        self.redo_updates(index + 2);
        if self.oldest_lag() > limits::LAG {
            self.writes.remove(0);
            self.is_cut = true;
        }
        true
    }

    /// Has the updates from an index on continue the write that is now before them.
    fn redo_updates(&mut self, start: usize) {
        for index in start..self.writes.len() {
            let before = self.writes[index - 1].clone();
            if !self.writes[index].is_update {
                return;
            }
            let update = Rc::make_mut(&mut self.writes[index]);
            update.releases.merge(&before.releases);
            if let Some(it) = update.unheeded {
                let old = Value::from_bytes(before.value.iter().copied());
                let new = Value::reduce(it.reduction, old, it.operand).to_bytes();
                update.value.copy_from_slice(&new[..before.value.len()]);
            }
        }
    }

    /// Notes that what some updates read has been acquired.
    pub fn acquire(&mut self, has_read: impl Fn(Record) -> bool, scope: Scope) {
        let is_own = |it: &Write| it.is_update && it.by.is_some_and(&has_read);
        let is_open = |it: &&mut Rc<Write>| is_own(it) && it.acquired < Some(scope);
        for update in self.writes.iter_mut().filter(is_open) {
            Rc::make_mut(update).acquired = Some(scope);
        }
    }

    /// Notes that a write's value has been used.
    pub fn heed(&mut self, lag: u8) {
        let index = self.index(lag);
        Rc::make_mut(&mut self.writes[index]).unheeded = None;
    }

    /// Notes the read by which a thread learns of a write.
    pub fn learn(&mut self, lag: u8, read: Stamp) {
        let index = self.index(lag);
        // Nobody can follow the earlier read of one epoch without following the later.
        for older in (self.writes[..index].iter_mut()).filter(|it| it.readers.contains(&read)) {
            Rc::make_mut(older).readers.retain(|it| *it != read);
        }
        Rc::make_mut(&mut self.writes[index]).readers.push(read);
    }

    pub fn wear(&mut self, lag: u8, id: ThreadId) {
        let index = self.index(lag);
        let threads = &mut Rc::make_mut(&mut self.writes[index]).missed_by;
        threads.insert(threads.partition_point(|&it| it < id), id);
    }

    /// Drops the writes before one that every thread knows.
    pub fn forget_before(&mut self, lag: u8) {
        self.writes.drain(..self.index(lag));
        let oldest = Rc::make_mut(&mut self.writes[0]);
        (oldest.by, oldest.is_update, self.is_cut) = (None, false, false);
        (oldest.unheeded, oldest.acquired) = (None, None);
        oldest.whole = Range::default();
        oldest.readers.clear();
        oldest.missed_by.clear();
    }
}

impl Fingerprint for Coherence {
    fn digest(&self, into: &mut impl Digest) {
        // Of the news, a poll holds whether there are any.
        let Self {
            writes,
            is_cut,
            news: _,
        } = self;
        into.put(is_cut);
        for write in writes {
            let Write {
                value,
                releases,
                by,
                whole,
                is_update,
                unheeded,
                acquired,
                readers,
                missed_by,
            } = &**write;
            into.put((value, whole, is_update, unheeded, acquired, missed_by));
            releases.digest(into);
            by.iter().for_each(|it| it.digest(into));
            into.set(readers, |into, &read| into.stamp(read));
        }
        if writes.len() > 1 {
            into.matters();
        }
    }
}
