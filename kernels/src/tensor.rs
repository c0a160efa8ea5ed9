//! Copies between shared memory and the boxes of a tensor in global memory. From sm_90.

// ANCHOR: gate
#![cfg(any(target_feature = "sm_90", not(target_arch = "nvptx64")))]
// ANCHOR_END: gate

use core::marker::PhantomData;
use core::ops::Deref;

use crate::barrier::{Barrier, ClusterBarrier, Counting, InShared, Storage, Tx};
use crate::checked::require;
use crate::completion::Completion;
use crate::copy::fence_proxy;
use crate::pipeline::Empty;
use crate::ptx::{SharedAddress, bulk, is_shared, mbarrier, tensor};
use crate::scope::Scope;

// ANCHOR: type
/// A tiled tensor map that the host has encoded, of `RANK` dimensions, whose box is a `B`.
///
/// A box of 16 by 4 words is a `[[u32; 16]; 4]`. Its corner is given innermost dimension first, in
/// elements. Unlike with a bare `CUtensorMap`, the byte count follows from the type. A kernel takes
/// a pointer to one: rustc crashes on a parameter of this type itself.
#[doc(alias("TMA", "CUtensorMap", "cp.async.bulk.tensor"))]
#[repr(C, align(64))]
pub struct TensorMap<B, const RANK: usize> {
    opaque: [u8; 128],
    element: PhantomData<B>,
}

impl<B: Copy, const RANK: usize> TensorMap<B, RANK> {
    /// What one load completes, wherever its box lies (`tensor.bytes`).
    pub const BOX_BYTES: u32 = size_of::<B>() as u32;

    /// The map at `map` in global memory, made ready for this thread's copies.
    ///
    /// # Safety
    ///
    /// It has this rank, element strides of 1, no interleave, and a box the size of `B` whose rows fill
    /// the span of any swizzle. It does not change during `'a` (`tensor.map`). If a kernel wrote it,
    /// that is released (`tensor.rewrite`).
    pub unsafe fn acquire<'a>(map: *const Self) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe {
            tensor::acquire_map(map.cast());
            &*map
        }
    }

    #[track_caller]
    fn buffer(pointer: *const B) -> SharedAddress {
        require!(
            is_shared(pointer) && pointer.addr().is_multiple_of(128),
            "ub.misaligned: a box must be in shared memory, at a multiple of 128"
        );
        SharedAddress::of(pointer)
    }
    // ANCHOR_END: type

    // ANCHOR: load
    /// Copies the box at `corner` to `to`, and holds the barrier's open phase until it has landed.
    ///
    /// # Safety
    ///
    /// As for [`memcpy_async`](crate::copy::memcpy_async), with operands as `tensor.operands` says.
    #[track_caller]
    pub unsafe fn load<S: Scope, F: Completion, T: Counting>(
        &self,
        to: *mut B,
        corner: [i32; RANK],
        barrier: &Barrier<S, InShared, F, T>,
    ) where
        InShared: Storage<S>,
    {
        let barrier = barrier.bulk_target();
        fence_proxy();
        // SAFETY: the caller's promise.
        unsafe {
            tensor::load(Self::buffer(to), self.opaque.as_ptr(), corner, barrier);
            mbarrier::expect_tx::<S>(barrier, Self::BOX_BYTES);
        }
    }
    // ANCHOR_END: load

    // ANCHOR: tracked
    /// Copies the box at `corner` to `to`, and completes [`BOX_BYTES`](Self::BOX_BYTES), which some
    /// thread must announce.
    ///
    /// # Safety
    ///
    /// As for [`copy::tracked`](crate::copy::tracked), with operands as `tensor.operands` says.
    #[track_caller]
    pub unsafe fn load_tracked<S: Scope, F: Completion>(
        &self,
        to: *mut B,
        corner: [i32; RANK],
        barrier: &Barrier<S, InShared, F, Tx>,
    ) where
        InShared: Storage<S>,
    {
        let (to, barrier) = (Self::buffer(to), barrier.bulk_target());
        // SAFETY: the caller's promise.
        unsafe { tensor::load(to, self.opaque.as_ptr(), corner, barrier) }
    }
    // ANCHOR_END: tracked

    // ANCHOR: multicast
    /// Like [`load_tracked`](Self::load_tracked), in each block whose rank is a bit of `ranks`.
    ///
    /// # Safety
    ///
    /// As for `load_tracked` and [`cluster::multicast`](crate::cluster::multicast).
    #[track_caller]
    pub unsafe fn multicast<F: Completion>(
        &self,
        to: *mut B,
        corner: [i32; RANK],
        barrier: &ClusterBarrier<F>,
        ranks: u16,
    ) {
        let (to, barrier) = (Self::buffer(to), barrier.bulk_target());
        // SAFETY: the caller's promise.
        unsafe { tensor::load_multicast(to, self.opaque.as_ptr(), corner, barrier, ranks) }
    }
    // ANCHOR_END: multicast

    // ANCHOR: store
    /// Starts a copy of `*from` into the box at `corner`, leaving out what lies beyond the tensor.
    ///
    /// # Safety
    ///
    /// As for [`copy::store`](crate::copy::store), with operands as `tensor.operands` says. If a row
    /// of the tensor ends within 16 bytes of the box, the rest of those is written too (`tensor.store`).
    #[track_caller]
    pub unsafe fn store(&self, corner: [i32; RANK], from: *const B) {
        require!(
            corner.iter().all(|&coordinate| coordinate >= 0),
            "tensor.operands: a store's corner has a negative coordinate"
        );
        // SAFETY: the caller's promise.
        unsafe { tensor::store(self.opaque.as_ptr(), corner, Self::buffer(from)) };
        bulk::commit_group();
    }
}
// ANCHOR_END: store

// ANCHOR: retarget
#[cfg(any(
    target_feature = "sm_90a",
    target_feature = "sm_100a",
    not(target_arch = "nvptx64")
))]
impl<B: Copy, const RANK: usize> TensorMap<B, RANK> {
    /// Points the map at another tensor of the same shape, and releases that to the device.
    ///
    /// It takes the map exclusively, so none that [`acquire`](Self::acquire) gave is still in use.
    ///
    /// # Safety
    ///
    /// The map and `data` are in global memory, and `data` at a multiple of 16. Every copy through the
    /// map has read it, and each later one follows a new `acquire` (`tensor.rewrite`).
    #[doc(alias = "tensormap.replace")]
    #[track_caller]
    pub unsafe fn retarget<T>(&mut self, data: *mut T) {
        require!(
            data.addr().is_multiple_of(16),
            "tensor.rewrite: a tensor must start at a multiple of 16"
        );
        let data = crate::ptx::GlobalAddress::of(data);
        // SAFETY: the caller's promise.
        unsafe { tensor::replace_address(self.opaque.as_mut_ptr(), data) };
        tensor::release_maps::<crate::Device>();
    }
}
// ANCHOR_END: retarget

// ANCHOR: pair
#[cfg(any(target_feature = "sm_100a", not(target_arch = "nvptx64")))]
impl<B: Copy, const RANK: usize> TensorMap<B, RANK> {
    /// Like [`load_tracked`](Self::load_tracked), but the bytes complete on the barrier of the pair's
    /// even block.
    ///
    /// # Safety
    ///
    /// As for `load_tracked`. That block has set its barrier up, and still runs (`pair.copy`).
    #[track_caller]
    pub unsafe fn load_in_pair(&self, to: *mut B, corner: [i32; RANK], barrier: &ClusterBarrier) {
        let even = crate::thread::cluster_rank() & !1;
        let (to, barrier) = (Self::buffer(to), barrier.bulk_target().in_block(even));
        // SAFETY: the caller's promise.
        unsafe { tensor::load_in_pair(to, self.opaque.as_ptr(), corner, barrier) }
    }
}
// ANCHOR_END: pair

// ANCHOR: stage
/// A box at a multiple of 128 bytes, as a tensor copy needs. Make it the type of a pipeline's stages.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(128))]
pub struct AlignedBox<B>(pub B);

impl<B> Deref for AlignedBox<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.0
    }
}

impl<B: Copy, S: Scope> Empty<'_, AlignedBox<B>, S, InShared>
where
    InShared: Storage<S>,
{
    /// Starts a copy of the box at `corner` into the buffer, and commits the stage.
    ///
    /// # Safety
    ///
    /// As for [`TensorMap::load`] and [`commit`](Self::commit). No other producer writes the buffer.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn fill_box<const RANK: usize>(self, map: &TensorMap<B, RANK>, corner: [i32; RANK]) {
        // SAFETY: the caller's promise, and the type aligns every stage.
        unsafe {
            map.load(self.as_ptr().cast(), corner, self.barrier());
            self.commit();
        }
    }
}
// ANCHOR_END: stage
