//! Copies that a barrier waits for, by the best instruction that the target has.
//!
//! [`memcpy_async`] is the one to start with: it takes any barrier, and does its own counting and
//! fencing. [`tracked`] leaves both to the caller. [`store`] goes the other way, out of shared
//! memory. Unlike libcu++'s, all of them compile and are correct on every target.

mod load;
mod span;
mod store;

use core::ops::{Deref, DerefMut, Index};

pub use load::{memcpy_async, memcpy_async_group, tracked};

pub use store::{store, wait_stores, wait_stores_read};

use crate::ptx::{GlobalAddress, SM_90, bulk, is_global};
use crate::shared::Shared;

// ANCHOR: aligned
/// A `T` whose address and size are multiples of 16, as a bulk copy needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Aligned<T>(pub T);

impl<T> Deref for Aligned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T, const N: usize> Index<u32> for Shared<Aligned<[T; N]>> {
    type Output = Shared<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: u32) -> &Shared<T> {
        &crate::field!(self, Aligned<[T; N]>, 0)[index]
    }
}
// ANCHOR_END: aligned

// ANCHOR: prefetch
/// Asks for `*from` to be brought into the L2 cache, ahead of a copy (`copy.prefetch`). It does
/// nothing below sm_90, or unless `from` is in global memory.
///
/// # Safety
///
/// `from` points to a `T`, which need not have a value yet (`ub.out-of-bounds`).
#[doc(alias = "cp.async.bulk.prefetch")]
#[inline(always)]
pub unsafe fn prefetch<T>(from: *const T) {
    const {
        assert!(
            align_of::<T>() >= 16,
            "copy.prefetch: the type must be aligned to 16 bytes"
        )
    };
    if SM_90 && is_global(from) {
        // SAFETY: the caller's promise, and the type's size is a multiple of its alignment.
        unsafe { bulk::prefetch(GlobalAddress::of(from), size_of::<T>() as u32) }
    }
}
// ANCHOR_END: prefetch

// ANCHOR: fence
/// Orders earlier ordinary accesses to global memory, and to this block's shared memory, before
/// later bulk copies (`copy.proxy`). Below sm_90 there are none, and it does nothing.
#[doc(alias = "fence.proxy.async")]
#[doc(alias = "fence_proxy_async")]
#[doc(alias = "fence_view_async_shared")]
#[inline(always)]
pub fn fence_proxy() {
    if SM_90 {
        // One fence for all state spaces would also be a fence at device scope, which is slow.
        bulk::fence_proxy_async_shared();
        bulk::fence_proxy_async_global();
    }
}
// ANCHOR_END: fence
