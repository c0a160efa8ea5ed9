//! Past operations that a later one may have to follow.

use smallvec::SmallVec;

use super::{Digest, Fingerprint, Stamp};
use crate::setup::{Point, Slot, ThreadId};

/// One past operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub stamp: Stamp,
    /// The thread that performed or issued it.
    pub thread: ThreadId,
    pub point: Point,
}

impl Record {
    pub fn is_asynchronous(&self) -> bool {
        self.stamp.slot != self.thread
    }
}

impl Fingerprint for Record {
    fn digest(&self, into: &mut impl Digest) {
        // The rest only says where a finding is.
        let Self {
            stamp,
            thread: _,
            point: _,
        } = self;
        into.stamp(*stamp);
    }
}

/// Finds a slot in a list that is sorted by slot, or else the place for it.
#[inline]
pub(crate) fn position_of<T>(
    list: &[T],
    slot: Slot,
    slot_of: impl Fn(&T) -> Slot,
) -> Result<usize, usize> {
    let Some(last) = list.last().map(&slot_of).filter(|&it| it >= slot) else {
        return Err(list.len());
    };
    // Where a whole block has taken part, the slots have no gaps.
    let guess = (list.len() - 1).saturating_sub((last - slot) as usize);
    if slot_of(&list[guess]) == slot {
        return Ok(guess);
    }
    list.binary_search_by_key(&slot, slot_of)
}

/// The latest operation of each slot. Whoever follows that one follows the earlier ones too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Records(SmallVec<[Record; 1]>);

impl Records {
    #[inline]
    pub fn insert(&mut self, record: Record) {
        match self.position(record.stamp.slot) {
            // Asynchronous operations can land in another order than that of their stamps.
            Ok(index) if self.0[index].stamp > record.stamp => {}
            Ok(index) => self.0[index] = record,
            Err(index) => self.0.insert(index, record),
        }
    }

    #[inline]
    fn position(&self, slot: Slot) -> Result<usize, usize> {
        position_of(&self.0, slot, |it| it.stamp.slot)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Record) -> bool) {
        self.0.retain(|record| keep(record));
    }
}

impl std::ops::Deref for Records {
    type Target = [Record];

    fn deref(&self) -> &[Record] {
        &self.0
    }
}

impl Fingerprint for Records {
    fn digest(&self, into: &mut impl Digest) {
        into.set(&self.0, |into, record| record.digest(into));
    }
}
