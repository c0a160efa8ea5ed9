//! A completion function on hardware: two mbarriers, and one waiter between them.

use core::cell::UnsafeCell;

use super::hardware::Hardware;
use super::{Engine, Implementation, NoCompletion, Phase, Step};
use crate::ptx::SharedAddress;
use crate::ptx::word::SharedWord;
use crate::scope::Scope;
use crate::thread;

// ANCHOR: type
/// Two mbarriers: the completion function runs after the first and before the second.
pub struct Pair<S, F> {
    /// Counts the arrivals and the bytes.
    counts: Hardware<S>,
    /// Holds the waiters. Its one arrival is made when the function has returned.
    gate: Hardware<S>,
    /// The open phase's parity.
    parity: SharedWord,
    /// The same, or `CLAIMED` once a waiter has taken on its completion step.
    turn: SharedWord,
    completion: UnsafeCell<F>,
}

const CLAIMED: u32 = 2;
// ANCHOR_END: type

// ANCHOR: claim
impl<S: Scope, F: Step> Pair<S, F> {
    /// Only this block waits, and the mbarriers do the ordering, so a relaxed load is enough.
    fn parity(&self) -> u32 {
        // SAFETY: a pair lies in this block's shared memory, and only 0 and 1 are stored here.
        unsafe {
            let parity = self.parity.load();
            core::hint::assert_unchecked(parity < 2);
            parity
        }
    }

    fn turn(&self) -> u32 {
        // SAFETY: a pair lies in this block's shared memory.
        unsafe { self.turn.load() }
    }

    /// True for at most one call in the phase that has this parity.
    fn claim(&self, parity: u32) -> bool {
        // SAFETY: as above.
        unsafe { self.turn.compare_and_swap(parity, CLAIMED) == parity }
    }

    /// Claims the step if it is still free. Lanes load together but swap one at a time, so lane 0
    /// goes first, and the others try only if it was not among them.
    fn contend(&self, parity: u32) -> bool {
        if self.turn() != parity {
            return false;
        }
        let first = thread::lane() == 0 && self.claim(parity);
        first | (self.turn() == parity && self.claim(parity))
    }
    // ANCHOR_END: claim

    // ANCHOR: complete
    /// Runs the completion step of a phase that the caller has claimed and seen `counts` end.
    unsafe fn complete(&self, parity: u32) {
        // SAFETY: the claim excludes other threads, and none uses the next phase before `gate` opens.
        unsafe {
            if F::BYTES != 0 {
                self.counts.expect_tx(F::BYTES);
            }
            self.parity.store(parity ^ 1);
            self.turn.store(parity ^ 1);
            (*self.completion.get()).run();
            self.gate.arrive(1, None);
        }
    }

    /// Passes both mbarriers. `mine` says that the caller has claimed the step already.
    #[track_caller]
    unsafe fn pass(&self, parity: u32, mut mine: bool) {
        // Asking before the wait costs no time, and a claim is never given up.
        let unclaimed = self.turn() == parity;
        // SAFETY: the caller names the open phase or the one before, which nobody can claim.
        unsafe {
            // The usual way through has one branch for both answers.
            if !self.counts.try_wait(parity) | unclaimed {
                core::hint::cold_path();
                self.counts.wait(Phase::Number(parity));
                if unclaimed {
                    mine = self.contend(parity);
                }
            }
            if mine {
                self.complete(parity);
            }
            self.gate.wait(Phase::Number(parity));
        }
    }
}
// ANCHOR_END: complete

// ANCHOR: wait
impl<S: Scope, F: Step> Engine<F> for Pair<S, F> {
    const IMPLEMENTATION: Implementation = Implementation::Pair;

    #[track_caller]
    unsafe fn wait(&self, phase: Phase) {
        let mine = thread::index() == 0 && self.claim(phase.parity());
        // SAFETY: the caller's promise.
        unsafe { self.pass(phase.parity(), mine) }
    }

    #[track_caller]
    unsafe fn arrive_and_wait(&self, count: u32) {
        let mine = thread::index() == 0;
        // The wait cannot start without the parity, so its load goes first.
        let parity = self.parity();
        // SAFETY: the caller's promise.
        unsafe {
            if mine {
                // Others contend only when `counts` has ended, and that needs the arrival below.
                self.turn.store(CLAIMED);
            }
            self.counts.arrive(count, None);
            self.pass(parity, mine);
        }
    }

    #[track_caller]
    unsafe fn test(&self, phase: Phase) -> bool {
        // SAFETY: the caller names the open phase or the one before, which nobody can claim.
        unsafe {
            if self.counts.test(phase) && self.contend(phase.parity()) {
                self.complete(phase.parity());
            }
            self.gate.test(phase)
        }
    }
    // ANCHOR_END: wait

    // ANCHOR: arrive
    #[track_caller]
    unsafe fn init(place: *mut Self, expected: u32, completion: F) {
        // SAFETY: the caller owns `place`.
        unsafe {
            Hardware::init(&raw mut (*place).counts, expected, NoCompletion);
            Hardware::init(&raw mut (*place).gate, 1, NoCompletion);
            (&raw mut (*place).parity).write(SharedWord(UnsafeCell::new(0)));
            (&raw mut (*place).turn).write(SharedWord(UnsafeCell::new(0)));
            (&raw mut (*place).completion).write(UnsafeCell::new(completion));
            if F::BYTES != 0 {
                (*place).counts.expect_tx(F::BYTES);
            }
        }
    }

    #[track_caller]
    unsafe fn arrive(&self, count: u32, bytes: Option<u32>) -> Phase {
        // The parity cannot change yet: the phase needs this arrival.
        let parity = self.parity();
        // SAFETY: the caller's promise.
        unsafe { self.counts.arrive(count, bytes) };
        Phase::Number(parity)
    }
    // ANCHOR_END: arrive

    // ANCHOR: forward
    #[track_caller]
    unsafe fn arrive_and_drop(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.counts.arrive_and_drop() }
    }

    #[track_caller]
    unsafe fn expect_tx(&self, bytes: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.counts.expect_tx(bytes) }
    }

    #[track_caller]
    unsafe fn complete_tx(&self, bytes: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.counts.complete_tx(bytes) }
    }

    #[track_caller]
    fn mbarrier(&self) -> Option<SharedAddress> {
        self.counts.mbarrier()
    }

    fn completion(&self) -> *const F {
        self.completion.get()
    }
}
// ANCHOR_END: forward
