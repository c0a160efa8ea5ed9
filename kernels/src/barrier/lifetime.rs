//! Making a barrier in place, publishing it and invalidating it.

use super::{Barrier, Counting, InShared, Storage};
use crate::checked::require;
use crate::completion::Completion;
use crate::engine::{Engine, MAX};
use crate::ptx::{self, SM_90};
use crate::scope::{Level, Scope};
use crate::shared::Shared;
use crate::thread;

// ANCHOR: init
impl<S: Scope, M: Storage<S>, F: Completion, T: Counting> Barrier<S, M, F, T> {
    /// Makes a barrier at `place` whose every phase expects `expected` arrivals.
    ///
    /// # Safety
    ///
    /// `place` is in storage `M`, holds no live barrier and is used for nothing else during `'a`.
    /// `expected` is from 1 to `MAX`. The call happens before every use (`phase.init`). The
    /// default completion function meets the conditions of [`init_with`](Self::init_with).
    #[doc(alias = "mbarrier.init")]
    #[track_caller]
    pub unsafe fn init<'a>(place: *mut Self, expected: u32) -> &'a Self
    where
        F: Default,
    {
        // SAFETY: the caller's promise.
        unsafe { Self::init_with(place, expected, F::default()) }
    }

    /// Like [`init`](Self::init), with a completion function.
    ///
    /// # Safety
    ///
    /// As for `init`. The function may run, and be dropped, on any thread of the scope. So unless that
    /// is `Thread`, it owns and refers to only what any of them may use (`ptx.portable`). It leaves
    /// the barrier alone (`completion.alone`).
    #[track_caller]
    pub unsafe fn init_with<'a>(place: *mut Self, expected: u32, completion: F) -> &'a Self {
        let () = Self::VALID;
        require!(
            matches!(expected, 1..=MAX),
            "ub.expected-range: the expected count must be from 1 to MAX"
        );
        // SAFETY: the caller owns `place`, and a barrier has the layout of its engine.
        unsafe {
            M::Engine::<F, T>::init(place.cast(), expected, completion);
            &*place
        }
    }

    /// Evaluating this refuses, at compile time, a type that makes no sense.
    pub(super) const VALID: () = assert!(
        T::TRANSACTIONS || F::BYTES == 0,
        "completion.rearm: the barrier does not count transactions"
    );
    // ANCHOR_END: init

    // ANCHOR: completion
    /// The completion function, for its state (`completion.state`).
    ///
    /// # Safety
    ///
    /// Each run of the function happens before this call or after the reference's last use. That
    /// holds from a wait until an arrival that the next phase needs.
    pub unsafe fn completion(&self) -> &F
    where
        F: Sync,
    {
        // SAFETY: the caller's promise, and only a run changes the function.
        unsafe { &*self.engine().completion() }
    }
    // ANCHOR_END: completion

    // ANCHOR: invalidate
    /// Ends the barrier's life and drops its completion function, so that its memory can be reused.
    ///
    /// # Safety
    ///
    /// Every other use happens before this call, and the barrier is not dropped afterwards
    /// (`phase.invalidate`).
    #[doc(alias = "mbarrier.inval")]
    pub unsafe fn invalidate(&self) {
        // SAFETY: the caller is the last user.
        unsafe { self.engine.get().drop_in_place() }
    }
}
// ANCHOR_END: invalidate

// ANCHOR: setup
impl<S: Scope, F: Completion, T: Counting> Barrier<S, InShared, F, T>
where
    InShared: Storage<S>,
{
    /// Makes a barrier in each block's shared memory, and publishes it to the whole scope.
    ///
    /// # Safety
    ///
    /// Every thread of the scope makes this call in step, with the same `place` (`phase.setup`).
    /// That and `expected` meet the conditions of [`init`](Self::init). `F::default` keeps them in step.
    #[track_caller]
    pub unsafe fn setup(place: &Shared<Self>, expected: u32) -> &Self
    where
        F: Default,
    {
        // SAFETY: the caller's promise.
        unsafe { Self::setup_with(place, expected, F::default()) }
    }

    /// Like [`setup`](Self::setup), with a completion function. Each block keeps its thread 0's.
    ///
    /// # Safety
    ///
    /// As for `setup` and [`init_with`](Self::init_with).
    #[track_caller]
    pub unsafe fn setup_with(place: &Shared<Self>, expected: u32, completion: F) -> &Self {
        // SAFETY: one thread initialises, and every thread of the scope then waits for it.
        unsafe {
            if thread::is_first() {
                Self::init_with(place.as_ptr(), expected, completion);
            }
            if SM_90 && S::LEVEL == Level::Cluster {
                ptx::barrier::cluster_arrive();
                ptx::barrier::cluster_wait();
            } else {
                thread::sync_block();
            }
            &*place.as_ptr()
        }
    }
}
// ANCHOR_END: setup
