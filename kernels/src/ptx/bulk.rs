//! Bulk copies, which run in the async proxy. From sm_90.

use super::{ClusterAddress, GlobalAddress, SharedAddress, asm};

// ANCHOR: load
/// Starts a copy into this block's shared memory, which completes `bytes` on `barrier`.
///
/// # Safety
/// The size (`ub.copy-operands`) and both addresses (`ub.misaligned`) are multiples of 16, both
/// ranges are in bounds (`ub.out-of-bounds`), and the barrier is live (`ub.uninitialized`). A proxy
/// fence follows earlier ordinary accesses (`race.proxy`, `race.read-then-bulk`). Until it is
/// complete, nothing changes the source or touches the destination (`race.in-flight`).
#[inline(always)]
pub unsafe fn load(to: SharedAddress, from: GlobalAddress, bytes: u32, barrier: SharedAddress) {
    asm!("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes",
        "[{}], [{}], {}, [{}];",
        in(reg32) to.0, in(reg64) from.0, in(reg32) bytes, in(reg32) barrier.0);
}

/// [`load`] into each block whose rank is a bit of `ranks`, at the same offsets as here.
///
/// # Safety
/// As for [`load`], in each of those blocks, which are running (`ub.unstarted-block`, `ub.exited-
/// block`).
#[inline(always)]
pub unsafe fn load_multicast(
    to: SharedAddress,
    from: GlobalAddress,
    bytes: u32,
    barrier: SharedAddress,
    ranks: u16,
) {
    asm!("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
        "[{}], [{}], {}, [{}], {};",
        in(reg32) to.0, in(reg64) from.0, in(reg32) bytes, in(reg32) barrier.0,
        in(reg16) ranks);
}

/// Starts a copy from this block's shared memory into another's.
///
/// # Safety
/// As for [`load_multicast`]. `to` and `barrier` are in one block, not this one (`ub.copy-
/// operands`).
#[inline(always)]
pub unsafe fn copy_to_block(
    to: ClusterAddress,
    from: SharedAddress,
    bytes: u32,
    barrier: ClusterAddress,
) {
    asm!("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes",
        "[{}], [{}], {}, [{}];",
        in(reg32) to.0, in(reg32) from.0, in(reg32) bytes, in(reg32) barrier.0);
}
// ANCHOR_END: load

// ANCHOR: prefetch
/// Asks for `bytes` to be brought into the L2 cache. Nothing waits for it, and it orders nothing.
///
/// # Safety
/// The size (`ub.copy-operands`) and the address (`ub.misaligned`) are multiples of 16, and the
/// range is in bounds (`ub.out-of-bounds`).
#[inline(always)]
pub unsafe fn prefetch(from: GlobalAddress, bytes: u32) {
    asm!("cp.async.bulk.prefetch.L2.global [{}], {};", in(reg64) from.0, in(reg32) bytes);
}
// ANCHOR_END: prefetch

// ANCHOR: store
/// Starts a copy into global memory, which completes with its group.
///
/// # Safety
/// As for [`load`], with no barrier. The block runs until the source has been read (`ub.exited-
/// block`).
#[inline(always)]
pub unsafe fn store(to: GlobalAddress, from: SharedAddress, bytes: u32) {
    asm!("cp.async.bulk.global.shared::cta.bulk_group [{}], [{}], {};",
        in(reg64) to.0, in(reg32) from.0, in(reg32) bytes);
}

/// Makes a group of this thread's stores that are in none yet.
#[inline(always)]
pub fn commit_group() {
    // SAFETY: it only groups copies.
    unsafe { asm!("cp.async.bulk.commit_group;") };
}

/// Waits for all of this thread's groups but the newest `PENDING`.
#[inline(always)]
pub fn wait_group<const PENDING: usize>() {
    // SAFETY: it only waits.
    unsafe { asm!("cp.async.bulk.wait_group {};", const PENDING) };
}

/// [`wait_group`], but only until the sources have been read.
#[inline(always)]
pub fn wait_group_read<const PENDING: usize>() {
    // SAFETY: it only waits.
    unsafe { asm!("cp.async.bulk.wait_group.read {};", const PENDING) };
}
// ANCHOR_END: store

// ANCHOR: reduce
/// [`store`], but it adds each 32-bit word to the one that is there, atomically.
///
/// # Safety
/// As for [`store`]. Other bulk reductions may update the destination meanwhile.
#[inline(always)]
pub unsafe fn reduce_add(to: GlobalAddress, from: SharedAddress, bytes: u32) {
    asm!("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [{}], [{}], {};",
        in(reg64) to.0, in(reg32) from.0, in(reg32) bytes);
}
// ANCHOR_END: reduce

// ANCHOR: fence
/// Orders ordinary accesses to global memory with those of bulk copies.
#[inline(always)]
pub fn fence_proxy_async_global() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence.proxy.async.global;") };
}

/// Orders ordinary accesses to this block's shared memory with those of bulk copies.
#[inline(always)]
pub fn fence_proxy_async_shared() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence.proxy.async.shared::cta;") };
}
// ANCHOR_END: fence
