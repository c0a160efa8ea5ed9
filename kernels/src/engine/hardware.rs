//! The hardware barrier: an mbarrier in the block's own shared memory.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::{Engine, Implementation, NoCompletion, Phase};
use crate::checked::require;
use crate::pause::pause;
use crate::ptx::atomic::{AtomicU32, fence};
use crate::ptx::{SM_90, SharedAddress, is_shared, mbarrier};
use crate::scope::Scope;

// ANCHOR: type
/// An mbarrier that synchronises at scope `S`.
#[repr(C)]
pub struct Hardware<S> {
    /// Opaque: only `mbarrier` instructions touch it.
    object: UnsafeCell<MaybeUninit<u64>>,
    /// A copy of the expected count, which the mbarrier does not reveal.
    expected: AtomicU32,
    scope: PhantomData<S>,
}

impl<S> Hardware<S> {
    #[track_caller]
    fn address(&self) -> SharedAddress {
        require!(
            is_shared(self),
            "ub.barrier-address: the barrier is not in this block's shared memory"
        );
        SharedAddress::of(self.object.get())
    }
}

impl<S> Drop for Hardware<S> {
    fn drop(&mut self) {
        // SAFETY: only `Barrier::invalidate` drops an engine in shared memory.
        unsafe { mbarrier::inval(self.address()) }
    }
}

impl<S: Scope> Engine<NoCompletion> for Hardware<S> {
    const IMPLEMENTATION: Implementation = Implementation::Hardware;

    #[track_caller]
    unsafe fn init(place: *mut Self, expected: u32, _: NoCompletion) {
        // SAFETY: the caller owns `place`.
        unsafe {
            (&raw mut (*place).expected).write(AtomicU32::new(expected));
            mbarrier::init((*place).address(), expected);
        }
    }

    #[track_caller]
    fn mbarrier(&self) -> Option<SharedAddress> {
        Some(self.address())
    }

    fn completion(&self) -> *const NoCompletion {
        &NoCompletion
    }
    // ANCHOR_END: type

    // ANCHOR: arrive
    #[track_caller]
    unsafe fn arrive(&self, count: u32, bytes: Option<u32>) -> Phase {
        let address = self.address();
        // SAFETY: the open phase needs all `count` arrivals, so only the last can end it.
        Phase::State(unsafe {
            match (count, bytes) {
                (_, None) if SM_90 => mbarrier::arrive_count::<S>(address, count),
                (1, None) => mbarrier::arrive::<S>(address),
                (1, Some(bytes)) => mbarrier::arrive_expect_tx::<S>(address, bytes),
                (_, None) => {
                    mbarrier::arrive_no_complete(address, count - 1);
                    mbarrier::arrive::<S>(address)
                }
                (_, Some(bytes)) => {
                    mbarrier::expect_tx::<S>(address, bytes);
                    mbarrier::arrive_count::<S>(address, count)
                }
            }
        })
    }
    // ANCHOR_END: arrive

    // ANCHOR: drop
    #[track_caller]
    unsafe fn arrive_and_drop(&self) {
        // SAFETY: the open phase needs this arrival, and the mbarrier keeps an expected count of 1.
        unsafe {
            let is_last = self.expected.fetch_add::<S>(u32::MAX, Relaxed) == 1;
            if is_last {
                mbarrier::arrive::<S>(self.address());
            } else {
                mbarrier::arrive_drop::<S>(self.address());
            }
        }
    }
    // ANCHOR_END: drop

    // ANCHOR: transactions
    #[track_caller]
    unsafe fn expect_tx(&self, bytes: u32) {
        // SAFETY: the bytes belong to the open phase.
        unsafe { mbarrier::expect_tx::<S>(self.address(), bytes) }
    }

    #[track_caller]
    unsafe fn complete_tx(&self, bytes: u32) {
        // The instruction is relaxed, and would publish nothing.
        fence::<S>(Release);
        // SAFETY: the bytes belong to the open phase.
        unsafe { mbarrier::complete_tx::<S>(self.address(), bytes) }
    }
    // ANCHOR_END: transactions

    // ANCHOR: wait
    #[track_caller]
    unsafe fn test(&self, phase: Phase) -> bool {
        // SAFETY: the caller names the open phase or the one before it.
        unsafe {
            match phase {
                Phase::State(state) => mbarrier::test_wait::<S>(self.address(), state),
                Phase::Number(_) => mbarrier::test_wait_parity::<S>(self.address(), phase.parity()),
            }
        }
    }

    #[track_caller]
    unsafe fn wait(&self, phase: Phase) {
        let address = self.address();
        // SAFETY: the caller names the open phase or the one before it.
        unsafe {
            match phase {
                _ if !SM_90 => {
                    while !self.test(phase) {
                        pause();
                    }
                }
                Phase::State(state) => while !mbarrier::try_wait::<S>(address, state) {},
                Phase::Number(_) => {
                    while !mbarrier::try_wait_parity::<S>(address, phase.parity()) {}
                }
            }
        }
    }
}

impl<S: Scope> Hardware<S> {
    /// The first try of `wait`, with its conditions. Below sm_90 it gives up at once.
    #[track_caller]
    pub(super) unsafe fn try_wait(&self, parity: u32) -> bool {
        // SAFETY: the caller names the open phase or the one before it.
        SM_90 && unsafe { mbarrier::try_wait_parity::<S>(self.address(), parity) }
    }
}
// ANCHOR_END: wait
