//! Copies whose end is a part of a barrier's phase.

use super::fence_proxy;
use super::span::{Issue, Share, Span};
use crate::barrier::{Barrier, Counting, Storage, Tx};
use crate::completion::Completion;
use crate::group::Group;
use crate::ptx::{GlobalAddress, SharedAddress, bulk, cp_async, mbarrier};
use crate::scope::{Level, Scope};

// ANCHOR: tracked
/// Copies `count` values, and completes their size in bytes on `barrier` (`copy.tracked`).
///
/// Some thread must announce those bytes, before this call or after it.
///
/// # Safety
///
/// The ranges are as `copy.ranges` requires, and a [`fence_proxy`] follows earlier accesses to them
/// (`copy.proxy`). The conditions of [`Barrier::complete_tx`] hold.
#[doc(alias("memcpy_async_tx", "cp.async.bulk"))]
#[inline(always)]
#[track_caller]
pub unsafe fn tracked<T: Copy, S: Scope, M: Storage<S>, F: Completion>(
    to: *mut T,
    from: *const T,
    count: usize,
    barrier: &Barrier<S, M, F, Tx>,
) {
    let span = Span::new(to, from, count);
    let (head, rest) = span.split_bulk();
    let whole = head != 0 && rest.bytes == 0;
    // SAFETY: the caller's promise, and each instruction gets operands that it allows.
    unsafe {
        match barrier.mbarrier() {
            Some(address) if whole && span.is_async_load() => {
                bulk::load(
                    SharedAddress::of(to),
                    GlobalAddress::of(from),
                    head,
                    address,
                );
            }
            _ => {
                copy_unsignaled::<S>(span, Share::ALL);
                barrier.complete_tx(span.bytes as u32);
            }
        }
    }
}
// ANCHOR_END: tracked

// ANCHOR: unsignaled
/// Copies for a barrier that no instruction can signal.
#[inline(always)]
unsafe fn copy_unsignaled<S: Scope>(span: Span, share: Share) {
    // SAFETY: the caller's promise. At thread scope the wait drains the thread's copies.
    unsafe {
        if S::LEVEL == Level::Thread && span.is_async_load() {
            span.copy(share, Issue::Async);
        } else {
            span.copy(share, Issue::Sync);
        }
    }
}
// ANCHOR_END: unsignaled

// ANCHOR: memcpy_async
/// Copies `count` values, and holds the barrier's open phase until they have landed
/// (`copy.memcpy-async`). It is not an arrival, and no other thread takes part.
///
/// # Safety
///
/// The ranges are as `copy.ranges` requires. The call happens after the previous phase was seen to
/// end, and before an arrival that the open one needs (`copy.before-arrival`).
#[inline(always)]
#[track_caller]
pub unsafe fn memcpy_async<T: Copy, S: Scope, M: Storage<S>, F: Completion, C: Counting>(
    to: *mut T,
    from: *const T,
    count: usize,
    barrier: &Barrier<S, M, F, C>,
) {
    // SAFETY: the caller's promise.
    unsafe { copy_share::<T, S>(to, from, count, Share::ALL, barrier.mbarrier()) }
}
// ANCHOR_END: memcpy_async

// ANCHOR: group
/// Like [`memcpy_async`], with the work shared among a group. It does not synchronise the group.
///
/// # Safety
///
/// Every member calls it with the same arguments, and each call meets the conditions of
/// [`memcpy_async`] (`copy.group`).
#[inline(always)]
#[track_caller]
pub unsafe fn memcpy_async_group<T: Copy, S: Scope, M: Storage<S>, F: Completion, C: Counting>(
    group: impl Group,
    to: *mut T,
    from: *const T,
    count: usize,
    barrier: &Barrier<S, M, F, C>,
) {
    let (rank, size) = (group.rank(), group.size());
    // SAFETY: the caller's promise.
    unsafe { copy_share::<T, S>(to, from, count, Share { rank, size }, barrier.mbarrier()) }
}
// ANCHOR_END: group

// ANCHOR: choice
#[inline(always)]
#[track_caller]
unsafe fn copy_share<T, S: Scope>(
    to: *mut T,
    from: *const T,
    count: usize,
    share: Share,
    barrier: Option<SharedAddress>,
) {
    let span = Span::new(to, from, count);
    // SAFETY: the caller's promise, and each instruction gets operands that it allows.
    unsafe {
        match (barrier.filter(|_| span.is_async_load()), span.split_bulk()) {
            (None, _) => copy_unsignaled::<S>(span, share),
            (Some(barrier), (0, _)) => {
                span.copy(share, Issue::Async);
                cp_async::mbarrier_arrive(barrier);
            }
            (Some(barrier), (head, rest)) => {
                // The first thread runs completion functions, and so leaves a barrier last.
                if share.rank + 1 == share.size {
                    fence_proxy();
                    bulk::load(
                        SharedAddress::of(to),
                        GlobalAddress::of(from),
                        head,
                        barrier,
                    );
                    mbarrier::expect_tx::<S>(barrier, head);
                }
                rest.copy(share, Issue::Sync);
            }
        }
    }
}
// ANCHOR_END: choice
