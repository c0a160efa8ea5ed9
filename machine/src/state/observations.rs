//! Which reads have observed which strong writes of one scalar (PTX 8.9.2).

use smallvec::SmallVec;

use crate::order::{Digest, Fingerprint, Record, Stamp, position_of};
use crate::setup::Slot;

/// Writes are numbered in their order. A read observes the newest, and all that precede that one
/// through read-modify-writes alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observations {
    /// The first and the last write that a read would observe now.
    chain: (u32, u32),
    /// Each thread's latest write and its number, sorted.
    writes: SmallVec<[(Stamp, u32); 4]>,
    /// Each thread's first read of the latest write that it has seen, sorted. With it, the first and
    /// the last of the writes that the thread has observed without a gap.
    reads: SmallVec<[(Stamp, u32, u32); 4]>,
    /// Writes, each with a read that observed it after it was replaced.
    stale_reads: Vec<(Stamp, Stamp)>,
}

impl Observations {
    pub fn write(&mut self, stamp: Stamp, reads: bool) {
        let number = self.chain.1 + 1;
        self.chain = (if reads { self.chain.0 } else { number }, number);
        match position_of(&self.writes, stamp.slot, |it| it.0.slot) {
            Ok(index) => self.writes[index] = (stamp, number),
            Err(index) => self.writes.insert(index, (stamp, number)),
        }
    }

    /// Has a write of another kind end the chain, so that no later read observes it.
    pub fn interrupt(&mut self) {
        self.chain.0 = self.chain.1 + 1;
    }

    pub fn has_reads(&self) -> bool {
        !self.reads.is_empty()
    }

    /// Whether a read now would observe something that its thread has not.
    pub fn is_news_to(&self, stamp: Stamp) -> bool {
        !position_of(&self.reads, stamp.slot, |it| it.0.slot)
            .is_ok_and(|it| self.reads[it].2 == self.chain.1)
    }

    pub fn read(&mut self, stamp: Stamp) {
        let (first, last) = self.chain;
        match position_of(&self.reads, stamp.slot, |it| it.0.slot) {
            Ok(index) => {
                let (_, from, to) = self.reads[index];
                self.reads[index] = (stamp, if to + 1 >= first { from } else { first }, last);
            }
            Err(index) => self.reads.insert(index, (stamp, first, last)),
        }
    }

    pub fn read_stale(&mut self, write: Stamp, read: Stamp) {
        if !(self.stale_reads.iter()).any(|it| (it.0, it.1.slot) == (write, read.slot)) {
            self.stale_reads.push((write, read));
        }
    }

    fn number(&self, write: &Record) -> Option<u32> {
        let index = position_of(&self.writes, write.stamp.slot, |it| it.0.slot).ok()?;
        Some(self.writes[index].1)
    }

    /// Each thread's latest write, if the thread of `slot` has not observed it.
    #[inline]
    pub fn unread_by(&self, slot: Slot) -> impl Iterator<Item = Stamp> {
        let read = position_of(&self.reads, slot, |it| it.0.slot).map(|it| self.reads[it]);
        let is_read = move |number| read.is_ok_and(|it| (it.1..=it.2).contains(&number));
        (self.writes.iter()).filter_map(move |&(write, number)| (!is_read(number)).then_some(write))
    }

    /// The reads that have observed a write.
    pub fn observers(&self, write: &Record) -> impl Iterator<Item = Stamp> {
        let (number, stamp) = (self.number(write), write.stamp);
        let stale = self.stale_reads.iter().filter(move |it| it.0 == stamp);
        (self.reads.iter())
            .filter(move |it| number.is_some_and(|number| (it.1..=it.2).contains(&number)))
            .map(|it| it.0)
            .chain(stale.map(|it| it.1))
    }
}

impl Fingerprint for Observations {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            chain,
            writes,
            reads,
            stale_reads,
        } = self;
        into.set(stale_reads, |into, &(write, read)| {
            into.stamp(write);
            into.stamp(read);
        });
        // The numbers themselves depend on the order of writes that commute.
        into.set(writes, |into, &(write, number)| {
            into.stamp(write);
            into.put(number >= chain.0);
            into.set(reads, |into, &(read, first, last)| {
                if (first..=last).contains(&number) {
                    into.stamp(read);
                    into.put((read.slot, last == chain.1, last + 1 >= chain.0));
                    into.matters();
                }
            });
        });
    }
}
