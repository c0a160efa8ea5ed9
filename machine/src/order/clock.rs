//! Vector clocks that share their storage.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::rc::{Rc, Weak};

use super::sparse::{Lattice, Sparse};
use crate::setup::Slot;
use crate::sharing::make_mut;

/// A moment of one slot. Epochs start at 1. With the fields in this order, the key of a comparison is
/// a single load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub epoch: u32,
    pub slot: Slot,
}

/// By slot and then by epoch, in one comparison.
impl Ord for Stamp {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| u64::from(it.slot) << 32 | u64::from(it.epoch);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Stamp {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The slots in a chunk, and the chunks in a group.
const CHUNK: u32 = 32;
const GROUP: u32 = 128;
type Chunk = [u32; CHUNK as usize];

/// The latest known epoch of each slot. It holds only the chunks of which it knows something, so
/// the clocks of a block are as small in a large grid as in a small one.
///
/// A join takes over the other side's storage wherever that side knows at least as much. So after
/// a barrier all threads hold one pointer, and most later comparisons end at that pointer.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(Option<Rc<Version>>);

/// A clock only ever grows, so of two versions in one line the later includes the earlier. A
/// barrier's clock is such a line, and its threads hold earlier versions of it.
#[derive(Clone, Debug, Default)]
struct Version {
    epochs: Epochs,
    number: u64,
    line: Line,
    /// Threads that share a version mostly go on to join the same other one, and then share the result.
    last_join: RefCell<Option<Join>>,
}

#[derive(Clone, Debug, Default)]
struct Epochs {
    /// Most launches need no other group, so this one costs no pointer.
    first_group: Sparse<Chunk>,
    later_groups: Sparse<Sparse<Chunk>>,
}

/// The number of a line's newest version.
type Line = Rc<Cell<u64>>;

#[derive(Clone, Debug)]
struct Join {
    other: (Line, u64),
    result: Weak<Version>,
}

impl Clock {
    fn epochs_mut(&mut self) -> &mut Epochs {
        let version = make_mut(self.0.get_or_insert_default());
        if version.line.get() != version.number {
            version.line = Line::default();
        }
        version.number += 1;
        version.line.set(version.number);
        *version.last_join.get_mut() = None;
        &mut version.epochs
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn covers(&self, Stamp { slot, epoch }: Stamp) -> bool {
        (self.chunk(slot / CHUNK)).is_some_and(|it| it[(slot % CHUNK) as usize] >= epoch)
    }

    /// One bit for each of up to 64 sorted stamps, the first lowest: whether it is covered.
    #[inline]
    pub fn coverage(&self, stamps: &[Stamp]) -> u64 {
        let (Some(_), [first, .., last] | [first @ last]) = (&self.0, stamps) else {
            return 0;
        };
        let add = |bits: u64, is_covered: bool| bits << 1 | u64::from(is_covered);
        let stamps = stamps.iter().rev();
        if first.slot / CHUNK != last.slot / CHUNK {
            return stamps.fold(0, |bits, &it| add(bits, self.covers(it)));
        }
        self.chunk(first.slot / CHUNK).map_or(0, |chunk| {
            stamps.fold(0, |bits, it| {
                add(bits, chunk[(it.slot % CHUNK) as usize] >= it.epoch)
            })
        })
    }

    #[inline(always)]
    fn chunk(&self, index: u32) -> Option<&Chunk> {
        let epochs = &self.0.as_ref()?.epochs;
        match index / GROUP {
            0 => epochs.first_group.get(index),
            group => epochs.later_groups.get(group)?.get(index),
        }
    }

    #[inline]
    pub fn raise(&mut self, stamp: Stamp) {
        if !self.covers(stamp) {
            let group = match stamp.slot / CHUNK / GROUP {
                0 => &mut self.epochs_mut().first_group,
                group => self.epochs_mut().later_groups.get_mut(group),
            };
            group.get_mut(stamp.slot / CHUNK)[(stamp.slot % CHUNK) as usize] = stamp.epoch;
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => self.clone_from(other),
            (Some(own), Some(theirs)) if Rc::ptr_eq(&own.line, &theirs.line) => {
                if own.number < theirs.number {
                    self.clone_from(other);
                }
            }
            (Some(own), Some(theirs)) => match own.joined_with(theirs) {
                Some(result) => self.0 = Some(result),
                None => self.join_anew(theirs),
            },
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(own), Some(theirs)) if Rc::ptr_eq(&own.line, &theirs.line) => {
                own.number >= theirs.number
            }
            (Some(own), Some(theirs)) => own.epochs.includes(&theirs.epochs),
            (_, theirs) => theirs.is_none(),
        }
    }

    fn join_anew(&mut self, theirs: &Rc<Version>) {
        let own = self.0.as_ref().expect("an empty clock takes the other");
        let shared = (Rc::strong_count(own) > 1).then(|| own.clone());
        if theirs.epochs.includes(&own.epochs) {
            self.0 = Some(theirs.clone());
        } else if !own.epochs.includes(&theirs.epochs) {
            self.epochs_mut().join(&theirs.epochs);
        }
        if let Some((before, after)) = shared.zip(self.0.as_ref()) {
            before.last_join.replace(Some(Join {
                other: (theirs.line.clone(), theirs.number),
                result: Rc::downgrade(after),
            }));
        }
    }
}

/// One bit for each of up to 64 sorted stamps, the first lowest: whether it is of this slot, and no
/// later than this epoch.
pub(super) fn bits_of_slot(stamps: &[Stamp], slot: Slot, epoch: u32) -> u64 {
    let start = stamps.partition_point(|it| it.slot < slot);
    let own = stamps[start..].iter();
    let count = own.take_while(|&&it| it <= Stamp { slot, epoch }).count();
    u64::MAX
        .unbounded_shr(64 - count as u32)
        .unbounded_shl(start as u32)
}

impl Version {
    #[inline]
    fn joined_with(&self, other: &Self) -> Option<Rc<Self>> {
        let last = self.last_join.borrow();
        let Join {
            other: (line, number),
            result,
        } = last.as_ref()?;
        (Rc::ptr_eq(line, &other.line) && *number == other.number).then(|| result.upgrade())?
    }
}

impl Lattice for Epochs {
    #[inline]
    fn includes(&self, other: &Self) -> bool {
        self.first_group.includes(&other.first_group)
            && self.later_groups.includes(&other.later_groups)
    }

    fn join(&mut self, other: &Self) {
        self.first_group.join(&other.first_group);
        self.later_groups.join(&other.later_groups);
    }
}

impl Lattice for Chunk {
    #[inline]
    fn includes(&self, other: &Self) -> bool {
        // A fold has no early exit, and so is vectorised.
        (self.iter().zip(other)).fold(true, |all, (own, theirs)| all & (own >= theirs))
    }

    fn join(&mut self, other: &Self) {
        for (own, &theirs) in self.iter_mut().zip(other) {
            *own = theirs.max(*own);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn clock(stamps: &[(Slot, u32)]) -> Clock {
        let mut clock = Clock::default();
        for &(slot, epoch) in stamps {
            clock.raise(Stamp { slot, epoch });
        }
        clock
    }

    proptest! {
        #[test]
        fn copies_that_grow_apart_are_still_joined_whole(
            steps in prop::collection::vec((0..3usize, 0..3usize, prop::option::of((0..70u32, 1..4u32))), 0..24),
            spread in prop::sample::select(&[1, 5, 200, 5000]),
        ) {
            let (mut clocks, mut plain) = (<[Clock; 3]>::default(), [[0; 70]; 3]);
            for (to, from, raised) in steps {
                if let Some((slot, epoch)) = raised {
                    clocks[to].raise(Stamp { slot: slot * spread, epoch });
                    plain[to][slot as usize] = epoch.max(plain[to][slot as usize]);
                } else {
                    let other = clocks[from].clone();
                    clocks[to].join(&other);
                    plain[to] = std::array::from_fn(|slot| plain[to][slot].max(plain[from][slot]));
                }
            }
            for (clock, plain) in clocks.iter().zip(plain) {
                for (slot, epoch) in (0..70).flat_map(|slot| (1..4).map(move |epoch| (slot, epoch))) {
                    prop_assert_eq!(clock.covers(Stamp { slot: slot * spread, epoch }), plain[slot as usize] >= epoch);
                }
            }
        }

        #[test]
        fn a_join_covers_what_either_side_did_and_changes_no_copy(
            left in prop::collection::vec((0..100u32, 1..4u32), 0..8),
            right in prop::collection::vec((0..100u32, 1..4u32), 0..8),
        ) {
            let before = clock(&left);
            let mut joined = before.clone();
            joined.join(&clock(&right));
            for (slot, epoch) in (0..100).flat_map(|slot| (1..4).map(move |epoch| (slot, epoch))) {
                let holds = |side: &[(Slot, u32)]| side.iter().any(|it| it.0 == slot && it.1 >= epoch);
                prop_assert_eq!(before.covers(Stamp { slot, epoch }), holds(&left));
                prop_assert_eq!(joined.covers(Stamp { slot, epoch }), holds(&left) || holds(&right));
            }
        }
    }
}
