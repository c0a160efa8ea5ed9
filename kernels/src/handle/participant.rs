//! The token-free handle.

use core::marker::PhantomData;

use crate::barrier::{Barrier, BlockBarrier, InShared, Storage};
use crate::completion::Completion;
use crate::engine::NoCompletion;
use crate::scope::{Block, Scope};
use crate::shared::Shared;
use crate::thread;

// ANCHOR: type
/// One thread's part in a barrier. It arrives once a phase, whatever is called in whatever order.
///
/// Unlike a [`Token`](crate::Token), it remembers its barrier and its phase, so its methods are
/// safe. Dropping it leaves the barrier. Forgetting it makes the others wait for ever.
pub struct Participant<'a, S: Scope = Block, M: Storage<S> = InShared, F: Completion = NoCompletion>
{
    barrier: &'a Barrier<S, M, F>,
    /// How many phases this participant has seen end.
    phase: u32,
    arrived: bool,
    /// Keeps the handle on its thread, since another may be outside the scope.
    not_send: PhantomData<*const ()>,
}

impl<'a, S: Scope, M: Storage<S>, F: Completion> Participant<'a, S, M, F> {
    /// Takes one part in a barrier whose first phase is open.
    ///
    /// # Safety
    ///
    /// The barrier lies in its storage. It is used only through handles, all within its scope and no
    /// more in its life than its first expected count (`handle.construct`). Its completion function
    /// uses none of them (`completion.alone`), and is as [`Barrier::init_with`] requires.
    pub unsafe fn new(barrier: &'a Barrier<S, M, F>) -> Self {
        Self {
            barrier,
            phase: 0,
            arrived: false,
            not_send: PhantomData,
        }
    }
    // ANCHOR_END: type

    // ANCHOR: methods
    /// Arrives without blocking. If the last arrival has not been waited for, waits for it first.
    #[track_caller]
    pub fn arrive(&mut self) {
        self.wait();
        // SAFETY: this handle saw the last phase end, and has not arrived in the open one.
        unsafe { self.barrier.arrive() };
        self.arrived = true;
    }

    /// Blocks until the phase of the last arrival has ended.
    #[track_caller]
    pub fn wait(&mut self) {
        if self.arrived {
            // SAFETY: the next phase cannot end, since it needs this handle.
            unsafe { self.barrier.wait_parity(self.phase) };
            self.advance();
        }
    }

    /// Tells, without blocking, whether the phase of the last arrival has ended.
    #[must_use]
    pub fn test(&mut self) -> bool {
        // SAFETY: as in `wait`.
        if self.arrived && unsafe { self.barrier.test_parity(self.phase) } {
            self.advance();
        }
        !self.arrived
    }

    /// Arrives, and blocks until every participant has arrived or left.
    #[track_caller]
    pub fn sync(&mut self) {
        self.wait();
        // The arrival stands even if the wait panics.
        self.arrived = true;
        // SAFETY: as in `arrive` and `wait`.
        unsafe { self.barrier.arrive_and_wait() };
        self.advance();
    }

    fn advance(&mut self) {
        self.phase = self.phase.wrapping_add(1);
        self.arrived = false;
    }
}
// ANCHOR_END: methods

// ANCHOR: completion
impl<S: Scope, M: Storage<S>, F: Completion + Sync> Participant<'_, S, M, F> {
    /// The completion function, for its state. If the last arrival has not been waited for, waits
    /// for it first.
    #[track_caller]
    pub fn completion(&mut self) -> &F {
        self.wait();
        // SAFETY: the next run needs this handle's arrival, which the borrow rules out.
        unsafe { self.barrier.completion() }
    }
}
// ANCHOR_END: completion

// ANCHOR: drop
impl<S: Scope, M: Storage<S>, F: Completion> Drop for Participant<'_, S, M, F> {
    fn drop(&mut self) {
        self.wait();
        // SAFETY: as in `arrive`, and the handle is gone afterwards.
        unsafe { self.barrier.arrive_and_drop() };
    }
}
// ANCHOR_END: drop

// ANCHOR: join
impl<'a, F: Completion + Default> Participant<'a, Block, InShared, F> {
    /// Sets up a barrier for the whole block at `place`, and takes this thread's part in it.
    ///
    /// # Safety
    ///
    /// Every thread of the block makes this call once, in step, with the same `place`, which is used
    /// for nothing else (`handle.construct`). The completion function is as for [`new`](Self::new).
    #[track_caller]
    pub unsafe fn join(place: &'a Shared<BlockBarrier<F>>) -> Self {
        // SAFETY: the barrier expects one arrival for each of the handles.
        unsafe { Self::new(Barrier::setup(place, thread::block_size())) }
    }
}
// ANCHOR_END: join
