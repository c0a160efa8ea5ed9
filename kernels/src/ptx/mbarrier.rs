//! The hardware barrier in this block's shared memory, from sm_80.
//!
//! Arrivals release, and a wait that returns true acquires, at the scope `S`. It is at most
//! [`Cluster`](crate::scope::Cluster): the assembler refuses a wider one.

use super::{SharedAddress, asm};
use crate::scope::Scope;

// ANCHOR: lifetime
/// Starts a barrier that expects `count` arrivals in each phase.
///
/// # Safety
/// The eight bytes are aligned (`ub.misaligned`), unused by other threads and not a live barrier
/// (`ub.reinitialized`). `count` is from 1 to 2^20-1 (`ub.expected-range`).
#[inline(always)]
pub unsafe fn init(barrier: SharedAddress, count: u32) {
    asm!("mbarrier.init.shared.b64 [{}], {};", in(reg32) barrier.0, in(reg32) count);
}

/// Ends a barrier, so that its bytes may be used again.
///
/// # Safety
/// The barrier is live (`ub.uninitialized`), and every other use of it happens before this.
#[inline(always)]
pub unsafe fn inval(barrier: SharedAddress) {
    asm!("mbarrier.inval.shared.b64 [{}];", in(reg32) barrier.0);
}

/// Releases this thread's earlier [`init`]s, and nothing else, to the cluster. From sm_90.
#[doc(alias("fence.mbarrier_init", "fence_barrier_init"))]
#[inline(always)]
pub fn fence_init() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence.mbarrier_init.release.cluster;") };
}
// ANCHOR_END: lifetime

// ANCHOR: arrive
/// Arrives once, and returns the state that names the phase.
///
/// # Safety
/// The barrier is live (`ub.uninitialized`) and lacks this many arrivals (`ub.pending-range`). Some
/// wait has seen the previous phase end (`ub.unobserved-phase`).
#[inline(always)]
pub unsafe fn arrive<S: Scope>(barrier: SharedAddress) -> u64 {
    let state;
    scoped!("mbarrier.arrive.release", S, ".shared.b64 {}, [{}];",
        lateout(reg64) state, in(reg32) barrier.0);
    state
}

/// Arrives `count` times. From sm_90.
///
/// # Safety
/// As for [`arrive`].
#[inline(always)]
pub unsafe fn arrive_count<S: Scope>(barrier: SharedAddress, count: u32) -> u64 {
    let state;
    scoped!("mbarrier.arrive.release", S, ".shared.b64 {}, [{}], {};",
        lateout(reg64) state, in(reg32) barrier.0, in(reg32) count);
    state
}

/// Arrives `count` times, at block scope, without ending the phase.
///
/// # Safety
/// As for [`arrive`], and the phase stays open (`ub.no-complete`).
#[inline(always)]
pub unsafe fn arrive_no_complete(barrier: SharedAddress, count: u32) -> u64 {
    let state;
    asm!("mbarrier.arrive.noComplete.shared.b64 {}, [{}], {};",
        lateout(reg64) state, in(reg32) barrier.0, in(reg32) count);
    state
}

/// The pending count just before the arrival that gave `state`.
///
/// # Safety
/// That was a no-complete arrival (`ub.pending-count-token`).
#[inline(always)]
pub unsafe fn pending_count(state: u64) -> u32 {
    let count;
    asm!("mbarrier.pending_count.b64 {}, {};", lateout(reg32) count, in(reg64) state);
    count
}
// ANCHOR_END: arrive

// ANCHOR: drop
/// Lowers the expected count by one, then arrives.
///
/// # Safety
/// As for [`arrive`], and the expected count stays above zero (`ub.drop-to-zero`).
#[inline(always)]
pub unsafe fn arrive_drop<S: Scope>(barrier: SharedAddress) -> u64 {
    let state;
    scoped!("mbarrier.arrive_drop.release", S, ".shared.b64 {}, [{}];",
        lateout(reg64) state, in(reg32) barrier.0);
    state
}

/// Lowers the expected count by `count`, then arrives as often. From sm_90.
///
/// # Safety
/// As for [`arrive_drop`].
#[inline(always)]
pub unsafe fn arrive_drop_count<S: Scope>(barrier: SharedAddress, count: u32) -> u64 {
    let state;
    scoped!("mbarrier.arrive_drop.release", S, ".shared.b64 {}, [{}], {};",
        lateout(reg64) state, in(reg32) barrier.0, in(reg32) count);
    state
}

/// Lowers the expected count by `count`, then does [`arrive_no_complete`].
///
/// # Safety
/// As for [`arrive_drop`], and the phase stays open (`ub.no-complete`).
#[inline(always)]
pub unsafe fn arrive_drop_no_complete(barrier: SharedAddress, count: u32) -> u64 {
    let state;
    asm!("mbarrier.arrive_drop.noComplete.shared.b64 {}, [{}], {};",
        lateout(reg64) state, in(reg32) barrier.0, in(reg32) count);
    state
}
// ANCHOR_END: drop

// ANCHOR: tx
/// Raises the transaction count by `bytes`. It orders no memory. From sm_90.
///
/// # Safety
/// The barrier is live (`ub.uninitialized`), and its transaction count stays in range (`ub.tx-
/// range`).
#[inline(always)]
pub unsafe fn expect_tx<S: Scope>(barrier: SharedAddress, bytes: u32) {
    scoped!("mbarrier.expect_tx.relaxed", S, ".shared.b64 [{}], {};",
        in(reg32) barrier.0, in(reg32) bytes);
}

/// Lowers the transaction count by `bytes`. It orders no memory. From sm_90.
///
/// # Safety
/// As for [`expect_tx`].
#[inline(always)]
pub unsafe fn complete_tx<S: Scope>(barrier: SharedAddress, bytes: u32) {
    scoped!("mbarrier.complete_tx.relaxed", S, ".shared.b64 [{}], {};",
        in(reg32) barrier.0, in(reg32) bytes);
}

/// Raises the transaction count by `bytes`, then arrives once. From sm_90.
///
/// # Safety
/// As for [`expect_tx`] and [`arrive`].
#[inline(always)]
pub unsafe fn arrive_expect_tx<S: Scope>(barrier: SharedAddress, bytes: u32) -> u64 {
    let state;
    scoped!("mbarrier.arrive.expect_tx.release", S, ".shared.b64 {}, [{}], {};",
        lateout(reg64) state, in(reg32) barrier.0, in(reg32) bytes);
    state
}
// ANCHOR_END: tx

// ANCHOR: test
/// Whether the phase that `state` names is over. It never blocks.
///
/// # Safety
/// The barrier is live (`ub.uninitialized`) and gave `state` (`ub.foreign-token`), in the open
/// phase or the one before (`ub.lapped-waiter`).
#[inline(always)]
pub unsafe fn test_wait<S: Scope>(barrier: SharedAddress, state: u64) -> bool {
    predicate!("mbarrier.test_wait.acquire", S, ".shared.b64 p, [{1}], {2};",
        in(reg32) barrier.0, in(reg64) state)
}

/// Whether the open phase's parity differs from `parity`, which is 0 or 1. It never blocks.
///
/// # Safety
/// The barrier is live (`ub.uninitialized`), and the phase meant is the open one or the one before
/// (`ub.lapped-waiter`).
#[inline(always)]
pub unsafe fn test_wait_parity<S: Scope>(barrier: SharedAddress, parity: u32) -> bool {
    predicate!("mbarrier.test_wait.parity.acquire", S, ".shared.b64 p, [{1}], {2};",
        in(reg32) barrier.0, in(reg32) parity)
}
// ANCHOR_END: test

// ANCHOR: try
/// [`test_wait`], but it may first suspend the thread for a time that the GPU chooses. From sm_90.
///
/// # Safety
/// As for [`test_wait`].
#[inline(always)]
pub unsafe fn try_wait<S: Scope>(barrier: SharedAddress, state: u64) -> bool {
    predicate!("mbarrier.try_wait.acquire", S, ".shared.b64 p, [{1}], {2};",
        in(reg32) barrier.0, in(reg64) state)
}

/// [`test_wait_parity`], but it may first suspend the thread for a time that the GPU chooses.
/// From sm_90.
///
/// # Safety
/// As for [`test_wait_parity`].
#[inline(always)]
pub unsafe fn try_wait_parity<S: Scope>(barrier: SharedAddress, parity: u32) -> bool {
    predicate!("mbarrier.try_wait.parity.acquire", S, ".shared.b64 p, [{1}], {2};",
        in(reg32) barrier.0, in(reg32) parity)
}

/// [`try_wait`], with a hint of how long to suspend. From sm_90.
///
/// # Safety
/// As for [`test_wait`].
#[inline(always)]
pub unsafe fn try_wait_for<S: Scope>(barrier: SharedAddress, state: u64, nanos: u32) -> bool {
    predicate!("mbarrier.try_wait.acquire", S, ".shared.b64 p, [{1}], {2}, {3};",
        in(reg32) barrier.0, in(reg64) state, in(reg32) nanos)
}

/// [`try_wait_parity`], with a hint of how long to suspend. From sm_90.
///
/// # Safety
/// As for [`test_wait_parity`].
#[inline(always)]
pub unsafe fn try_wait_parity_for<S: Scope>(
    barrier: SharedAddress,
    parity: u32,
    nanos: u32,
) -> bool {
    predicate!("mbarrier.try_wait.parity.acquire", S, ".shared.b64 p, [{1}], {2}, {3};",
        in(reg32) barrier.0, in(reg32) parity, in(reg32) nanos)
}
// ANCHOR_END: try

// ANCHOR: relaxed
/// [`arrive`], but it releases nothing by itself. From sm_90.
///
/// # Safety
/// As for [`arrive`].
#[inline(always)]
pub unsafe fn arrive_relaxed<S: Scope>(barrier: SharedAddress) {
    scoped!("mbarrier.arrive.relaxed", S, ".shared.b64 _, [{}];", in(reg32) barrier.0);
}

/// [`try_wait_parity`], but it acquires nothing by itself. From sm_90.
///
/// # Safety
/// As for [`test_wait_parity`].
#[inline(always)]
pub unsafe fn try_wait_parity_relaxed<S: Scope>(barrier: SharedAddress, parity: u32) -> bool {
    predicate!("mbarrier.try_wait.parity.relaxed", S, ".shared.b64 p, [{1}], {2};",
        in(reg32) barrier.0, in(reg32) parity)
}
// ANCHOR_END: relaxed
