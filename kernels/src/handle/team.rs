//! Passing values between the threads of a block in safe code.

use core::cell::Cell;

use super::Participant;
use crate::barrier::BlockBarrier;
use crate::shared::Shared;
use crate::thread;

// ANCHOR: team
/// Shared memory in which a block of up to `N` threads exchanges values of type `T`.
pub struct Team<T, const N: usize> {
    barrier: BlockBarrier,
    seats: [Seat<T>; N],
}

/// What one thread last shared in an even round and in an odd one, and in which round.
type Seat<T> = [Cell<Option<(u32, T)>>; 2];

impl<T: Copy + Send + 'static, const N: usize> Team<T, N> {
    /// Sets up a team at `place`, and returns this thread's handle. Traps if the block has more
    /// than `N` threads.
    ///
    /// # Safety
    ///
    /// As for [`Participant::join`].
    #[track_caller]
    pub unsafe fn join(place: &'static Shared<Self>) -> Member<T> {
        let place = place.as_ptr();
        let size = thread::block_size() as usize;
        assert!(size <= N, "handle.share: the block is larger than the team");
        // SAFETY: each thread fills its own seat, and `join` then synchronises the block.
        unsafe {
            let seats = (&raw mut (*place).seats).cast::<Seat<T>>();
            seats.add(thread::index() as usize).write(Seat::default());
            Member {
                participant: Participant::join(Shared::from_ptr(&raw mut (*place).barrier)),
                seats: core::slice::from_raw_parts(seats, size),
                round: 0,
            }
        }
    }
}
// ANCHOR_END: team

// ANCHOR: member
/// One thread's part in a [`Team`]. Dropping it leaves the team.
pub struct Member<T: 'static> {
    participant: Participant<'static>,
    seats: &'static [Seat<T>],
    round: u32,
}

impl<T: Copy> Member<T> {
    /// Offers `value`, blocks until every member has offered one or left, and returns them all.
    #[track_caller]
    pub fn share(&mut self, value: T) -> Shares<'_, T> {
        let (seats, round) = (self.seats, self.round.wrapping_add(1));
        self.round = round;
        // Everyone gave up reading this half of the seat before arriving in the last round.
        seats[thread::index() as usize][round as usize % 2].set(Some((round, value)));
        self.participant.sync();
        let shares = Shares { seats, round };
        if round % SWEEP >= SWEEP - 2 {
            shares.clear_seats_of_leavers();
        }
        shares
    }
}
// ANCHOR_END: member

// ANCHOR: shares
/// The values of one round. It borrows the [`Member`], so it cannot outlast the round.
pub struct Shares<'a, T> {
    seats: &'a [Seat<T>],
    round: u32,
}

impl<T: Copy> Shares<'_, T> {
    /// The value of the thread with this index, unless it has left or there is none.
    pub fn get(&self, index: u32) -> Option<T> {
        let (round, value) = self.seats.get(index as usize)?[self.round as usize % 2].get()?;
        (round == self.round).then_some(value)
    }

    /// The values, in order of index.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..self.seats.len() as u32).filter_map(|index| self.get(index))
    }
}

/// The rounds from one clearing of both halves to the next.
const SWEEP: u32 = 1 << 10;

impl<T: Copy> Shares<'_, T> {
    /// Rounds wrap, and an old value would then pass for a new one. Nobody else uses the next
    /// round's half of these seats before the first member arrives again.
    fn clear_seats_of_leavers(&self) {
        let indices = 0..self.seats.len() as u32;
        if indices.clone().find(|&it| self.get(it).is_some()) == Some(thread::index()) {
            for index in indices.filter(|&it| self.get(it).is_none()) {
                self.seats[index as usize][!self.round as usize % 2].set(None);
            }
        }
    }
}
// ANCHOR_END: shares
