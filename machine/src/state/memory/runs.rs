//! The latest operation of each slot, relative to some thread, and with no repeats.

use smallvec::SmallVec;

use crate::order::{Record, Stamp};
use crate::setup::{Point, ThreadId};

/// The operations of evenly spaced threads, at one instruction and in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Run {
    /// Those of the first, less the base thread.
    slot: i32,
    thread: i32,
    epoch: u32,
    point: Point,
    count: i32,
    /// One if the count is.
    stride: i32,
}

impl Run {
    #[inline]
    pub fn of(record: Record, base: ThreadId) -> Self {
        Self {
            slot: record.stamp.slot.wrapping_sub(base).cast_signed(),
            thread: record.thread.wrapping_sub(base).cast_signed(),
            epoch: record.stamp.epoch,
            point: record.point,
            count: 1,
            stride: 1,
        }
    }

    fn last_slot(&self) -> i32 {
        self.slot + (self.count - 1) * self.stride
    }

    fn has(&self, slot: i32) -> bool {
        (self.slot..=self.last_slot()).contains(&slot)
            && (self.stride == 1 || (slot - self.slot) % self.stride == 0)
    }

    /// Its operations with these indices, if there are any.
    fn part(&self, first: i32, end: i32) -> Option<Self> {
        (first < end).then_some(Self {
            slot: self.slot + first * self.stride,
            thread: self.thread + first * self.stride,
            count: end - first,
            stride: if end - first == 1 { 1 } else { self.stride },
            ..*self
        })
    }

    /// Takes in the run that follows it, if the two make one.
    fn absorb(&mut self, next: &Self) -> bool {
        let gap = next.slot - self.last_slot();
        let kind = |it: &Self| (it.epoch, it.point, it.slot - it.thread);
        let is_even = |it: &Self| it.count == 1 || it.stride == gap;
        let fits = kind(self) == kind(next) && is_even(self) && is_even(next);
        if fits {
            (self.count, self.stride) = (self.count + next.count, gap);
        }
        fits
    }
}

/// Sorted by slot. Whoever follows a slot's latest operation follows the earlier ones too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Runs(SmallVec<[Run; 1]>);

impl Runs {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has_several(&self) -> bool {
        !matches!(self.0[..], [] | [Run { count: 1, .. }])
    }

    /// The first run that does not end before a slot.
    fn position(&self, slot: i32) -> usize {
        match self.0.last() {
            Some(last) if last.last_slot() < slot => self.0.len(),
            _ => self.0.partition_point(|it| it.last_slot() < slot),
        }
    }

    pub fn has(&self, slot: u32, base: ThreadId) -> bool {
        let slot = slot.wrapping_sub(base).cast_signed();
        (self.0.get(self.position(slot))).is_some_and(|it| it.has(slot))
    }

    /// Adds a run of one operation.
    pub fn insert(&mut self, new: Run) {
        let mut at = self.position(new.slot);
        match self.0.get(at).copied().filter(|it| it.slot <= new.slot) {
            // Asynchronous operations can land in another order than that of their stamps.
            Some(old) if old.has(new.slot) && old.epoch > new.epoch => return,
            Some(old) => {
                let index = (new.slot - old.slot) / old.stride;
                let before = old.part(0, index + i32::from(!old.has(new.slot)));
                self.0[at] = new;
                if let Some(after) = old.part(index + 1, old.count) {
                    self.0.insert(at + 1, after);
                }
                if let Some(before) = before {
                    self.0.insert(at, before);
                    at += 1;
                }
            }
            None => self.0.insert(at, new),
        }
        if at > 0 && self.merge(at - 1) {
            at -= 1;
        }
        self.merge(at);
    }

    /// Makes one of a run and the next, if it can.
    fn merge(&mut self, at: usize) -> bool {
        let next = self.0.get(at + 1).copied();
        let fits = next.is_some_and(|next| self.0[at].absorb(&next));
        if fits {
            self.0.remove(at + 1);
        }
        fits
    }

    #[inline]
    pub fn records(&self, base: ThreadId) -> impl Iterator<Item = Record> {
        self.0.iter().flat_map(move |run| {
            (0..run.count).map(move |index| Record {
                stamp: Stamp {
                    slot: base.wrapping_add_signed(run.slot + index * run.stride),
                    epoch: run.epoch,
                },
                thread: base.wrapping_add_signed(run.thread + index * run.stride),
                point: run.point,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::order::Records;

    fn record(slot: u32, epoch: u32, pc: u32) -> Record {
        Record {
            stamp: Stamp { slot, epoch },
            thread: slot,
            point: Point { pc, context: 0 },
        }
    }

    #[test]
    fn evenly_spaced_threads_take_one_run_however_often_they_come() {
        let mut runs = Runs::default();
        for (epoch, index) in (1..4).flat_map(|epoch| (0..100).map(move |it| (epoch, it))) {
            runs.insert(Run::of(record(3 + 32 * index, epoch, 0), 3));
        }
        assert_eq!(runs.len(), 1);
    }

    proptest! {
        #[test]
        fn runs_hold_what_a_plain_list_does(
            base in 0..20u32,
            added in prop::collection::vec((0..20u32, 1..3u32, 0..2u32), 0..60),
        ) {
            let (mut runs, mut plain) = (Runs::default(), Records::default());
            for (slot, epoch, pc) in added {
                runs.insert(Run::of(record(slot, epoch, pc), base));
                plain.insert(record(slot, epoch, pc));
            }
            let fields = |it: Record| (it.stamp, it.thread, it.point);
            let expected: Vec<_> = plain.iter().copied().map(fields).collect();
            prop_assert_eq!(runs.records(base).map(fields).collect::<Vec<_>>(), expected);
            for slot in 0..20 {
                prop_assert_eq!(runs.has(slot, base), plain.iter().any(|it| it.stamp.slot == slot));
            }
        }
    }
}
