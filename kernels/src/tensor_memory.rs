//! A block's tensor memory, and how its uses are ordered. For sm_100a.
//!
//! It has one product and one shape of load and store: enough to show the synchronisation.

// ANCHOR: type
#![cfg(any(target_feature = "sm_100a", not(target_arch = "nvptx64")))]

use core::marker::PhantomData;

use crate::barrier::{Barrier, ClusterBarrier, Counting, InShared, Storage};
use crate::engine::NoCompletion;
use crate::ptx::{bulk, special, tcgen05, warp};
use crate::scope::Scope;
use crate::shared::Shared;
use crate::{cluster, field, thread};

/// All the tensor memory of a block, or with `BLOCKS` = 2 of a pair (`tmem.allocate`).
///
/// Every thread holds one. Dropping it waits for them all, and frees the columns.
///
/// Where a condition here asks for a whole warp, its lanes come to one and the same call, and none
/// leaves early to drop it elsewhere (`tmem.together`).
#[doc(alias("TMEM", "tcgen05"))]
#[must_use = "dropping it frees the columns"]
pub struct TensorMemory<const COLUMNS: u32, const BLOCKS: u32 = 1> {
    address: u32,
    thread: PhantomData<*const ()>,
}

impl<const COLUMNS: u32, const BLOCKS: u32> TensorMemory<COLUMNS, BLOCKS> {
    /// Allocates the columns, and gives up the permit to allocate more.
    ///
    /// # Safety
    ///
    /// Every thread of the block calls it once in the kernel, and drops the result, both in step
    /// (`phase.setup`). All give the same slot, which nothing else uses meanwhile. The block is of whole
    /// warps, each of which does both together (`tmem.together`). For a pair, every thread of a cluster of an even number of blocks does so (`ub.pair`).
    #[inline(always)]
    pub unsafe fn allocate(slot: &Shared<u32>) -> Self {
        const {
            assert!(
                COLUMNS.is_power_of_two() && matches!((COLUMNS, BLOCKS), (32..=512, 1 | 2)),
                "ub.tmem-allocation: one or two blocks have a power of two from 32 to 512 columns"
            );
        }
        if BLOCKS == 2 {
            cluster::sync();
        }
        // SAFETY: one whole warp of each block allocates, and the others then read the address.
        unsafe {
            if special::opaque(thread::warp()) == 0 {
                tcgen05::alloc::<BLOCKS>(slot.address(), COLUMNS);
                tcgen05::relinquish::<BLOCKS>();
            }
            Self::meet();
            Self {
                address: slot.read(),
                thread: PhantomData,
            }
        }
    }

    /// The address of its first column, in lane 0.
    #[inline(always)]
    pub fn address(&self) -> u32 {
        self.address
    }

    /// The same, in the first of the 32 lanes that the caller's warp can reach.
    #[inline(always)]
    pub fn warp_address(&self) -> u32 {
        self.address + ((thread::warp() % 4 * thread::WARP_SIZE) << 16)
    }

    #[inline(always)]
    fn meet() {
        tcgen05::fence_before_sync();
        match BLOCKS {
            1 => thread::sync_block(),
            _ => cluster::sync(),
        }
        tcgen05::fence_after_sync();
    }
}

impl<const COLUMNS: u32, const BLOCKS: u32> Drop for TensorMemory<COLUMNS, BLOCKS> {
    #[inline(always)]
    fn drop(&mut self) {
        Self::meet();
        if special::opaque(thread::warp()) == 0 {
            // SAFETY: each operation's caller has promised to see it end before the drop.
            unsafe { tcgen05::dealloc::<BLOCKS>(self.address, COLUMNS) };
        }
    }
}
// ANCHOR_END: type

// ANCHOR: moves
impl<const COLUMNS: u32, const BLOCKS: u32> TensorMemory<COLUMNS, BLOCKS> {
    /// The caller's word of a column: that of lane `index() % 128` (`tmem.move`).
    ///
    /// # Safety
    ///
    /// The whole warp calls it, and every write of the column is ordered with it (`race.tmem`).
    #[inline(always)]
    pub unsafe fn load<const COLUMN: u32>(&self) -> u32 {
        // SAFETY: the caller's promise.
        unsafe {
            let value = tcgen05::load(self.gather::<COLUMN>());
            tcgen05::wait_loads();
            value
        }
    }

    /// Writes that word.
    ///
    /// # Safety
    ///
    /// The whole warp calls it, and every other access is ordered with it (`race.tmem`).
    #[inline(always)]
    pub unsafe fn store<const COLUMN: u32>(&self, value: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            tcgen05::store(self.gather::<COLUMN>(), value);
            tcgen05::wait_stores();
        }
    }

    /// Brings the lanes together, since a wait may have parted them, and gives their address.
    #[inline(always)]
    unsafe fn gather<const COLUMN: u32>(&self) -> u32 {
        const { assert!(COLUMN < COLUMNS, "ub.tmem-address: no such column") };
        // SAFETY: the whole warp comes.
        unsafe { warp::sync(u32::MAX) };
        self.warp_address() + COLUMN
    }
}
// ANCHOR_END: moves

// ANCHOR: product
/// A factor in shared memory: `ROWS` rows of 32 unsigned bytes, laid out as a product reads them.
#[repr(C, align(128))]
pub struct Tile<const ROWS: usize>([[u8; 32]; ROWS]);

impl<const ROWS: usize> Shared<Tile<ROWS>> {
    /// Writes one row, and fences it for the async proxy.
    ///
    /// # Safety
    ///
    /// As for [`Shared::write`]. `row` is below `ROWS`, and no product is reading the tile.
    #[inline(always)]
    pub unsafe fn write_row(&self, row: u32, bytes: [u8; 32]) {
        const { assert!(ROWS.is_multiple_of(8), "rows lie in groups of eight") };
        let halves = field!(self, Tile<ROWS>, 0).as_ptr().cast::<[u8; 16]>();
        let first = (row / 8 * 16 + row % 8) as usize;
        for (half, &bytes) in bytes.as_chunks().0.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { halves.add(first + 8 * half).write(bytes) };
        }
        bulk::fence_proxy_async_shared();
    }
}

impl<const COLUMNS: u32, const BLOCKS: u32> TensorMemory<COLUMNS, BLOCKS> {
    /// Starts a product. Column `n` of lane `m` gets, or gains, the dot product of row `m` of `a`
    /// and row `n` of `b` (`tmem.product`).
    ///
    /// # Safety
    ///
    /// One thread calls it, after the writes of both tiles. Nothing else touches the tiles or the
    /// sums until a later [`commit`](Self::commit) has arrived, and the drop too follows that.
    #[doc(alias = "tcgen05.mma")]
    #[inline(always)]
    pub unsafe fn multiply<const ROWS: usize>(
        &self,
        a: &Shared<Tile<128>>,
        b: &Shared<Tile<ROWS>>,
        adds: bool,
    ) {
        let form = const {
            let (m, n) = (128 * BLOCKS, ROWS as u32 * BLOCKS);
            assert!(n <= COLUMNS, "ub.tmem-address: the sums need more columns");
            assert!(
                ROWS.is_multiple_of(16) && matches!(n, 16..=256),
                "ub.tmem-descriptor: no product has this shape"
            );
            // Sums of 32 bits, and the shape.
            2 << 4 | (n / 8) << 17 | (m / 16) << 24
        };
        let tiles = [a.address(), b.address()].map(tcgen05::descriptor);
        // SAFETY: the caller's promise.
        unsafe { tcgen05::mma_i8::<BLOCKS>(self.address, tiles, form, adds) }
    }
}
// ANCHOR_END: product

// ANCHOR: order
impl<const COLUMNS: u32, const BLOCKS: u32> TensorMemory<COLUMNS, BLOCKS> {
    /// Arrives once, when all of this thread's products are over (`tmem.commit`).
    ///
    /// # Safety
    ///
    /// As for [`Barrier::arrive`]. The barrier lives until the arrival (`ub.late-commit`).
    #[doc(alias("tcgen05.commit", "umma_arrive"))]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn commit<S: Scope, T: Counting>(
        &self,
        barrier: &Barrier<S, InShared, NoCompletion, T>,
    ) where
        InShared: Storage<S>,
    {
        // SAFETY: the caller's promise.
        unsafe { tcgen05::commit::<BLOCKS>(barrier.bulk_target()) }
    }

    /// Arrives, and hands on what this thread has loaded and stored (`tmem.handover`).
    ///
    /// # Safety
    ///
    /// As for [`Barrier::arrive`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn release<S: Scope, T: Counting>(
        &self,
        barrier: &Barrier<S, InShared, NoCompletion, T>,
    ) where
        InShared: Storage<S>,
    {
        tcgen05::fence_before_sync();
        // SAFETY: the caller's promise.
        unsafe { barrier.arrive() };
    }

    /// Waits for a phase, and takes over what its commits and releases have handed on.
    ///
    /// # Safety
    ///
    /// As for [`Barrier::wait_parity`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn acquire<S: Scope, T: Counting>(
        &self,
        barrier: &Barrier<S, InShared, NoCompletion, T>,
        phase: u32,
    ) where
        InShared: Storage<S>,
    {
        // SAFETY: the caller's promise.
        unsafe { barrier.wait_parity(phase) };
        tcgen05::fence_after_sync();
    }
    // ANCHOR_END: order

    // ANCHOR: multicast
    /// [`commit`](Self::commit) in each block whose rank is a bit of `ranks` (`pair.product`).
    ///
    /// # Safety
    ///
    /// As for `commit`, in each of those blocks.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn commit_to(&self, barrier: &ClusterBarrier, ranks: u16) {
        // SAFETY: the caller's promise.
        unsafe { tcgen05::commit_multicast::<BLOCKS>(barrier.bulk_target(), ranks) }
    }
}
// ANCHOR_END: multicast
