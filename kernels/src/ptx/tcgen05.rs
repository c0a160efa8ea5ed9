//! Tensor memory, and the instructions that use it. For sm_100a.
//!
//! `BLOCKS` is the `cta_group`: 1, or 2 for a pair of blocks. An address has a lane in its upper half,
//! and a column in its lower.

use super::{SharedAddress, asm};

// ANCHOR: allocate
/// Waits until so many columns are free, takes them, and writes their address to `slot`.
///
/// # Safety
/// One whole warp of each block calls it together (`ub.collective`, `ub.pair`), as
/// `ub.tmem-allocation` allows.
#[inline(always)]
pub unsafe fn alloc<const BLOCKS: u32>(slot: SharedAddress, columns: u32) {
    asm!("tcgen05.alloc.cta_group::{}.sync.aligned.shared::cta.b32 [{}], {};",
        const BLOCKS, in(reg32) slot.0, in(reg32) columns);
}

/// Promises that the block allocates no more.
///
/// # Safety
/// As for [`alloc`].
#[inline(always)]
pub unsafe fn relinquish<const BLOCKS: u32>() {
    asm!("tcgen05.relinquish_alloc_permit.cta_group::{}.sync.aligned;", const BLOCKS);
}

/// Frees an allocation.
///
/// # Safety
/// As for [`alloc`]. Every use of the columns is over (`race.tmem`).
#[inline(always)]
pub unsafe fn dealloc<const BLOCKS: u32>(address: u32, columns: u32) {
    asm!("tcgen05.dealloc.cta_group::{}.sync.aligned.b32 {}, {};",
        const BLOCKS, in(reg32) address, in(reg32) columns);
}
// ANCHOR_END: allocate

// ANCHOR: moves
/// Starts a read of one column, which gives each lane of the warp its own lane's word.
///
/// # Safety
/// The whole warp calls it together, with one address that it may use (`ub.tmem-address`). Writes
/// are ordered with it until [`wait_loads`] (`race.tmem`).
#[inline(always)]
pub unsafe fn load(address: u32) -> u32 {
    let value;
    asm!("tcgen05.ld.sync.aligned.32x32b.x1.b32 {{{}}}, [{}];",
        lateout(reg32) value, in(reg32) address);
    value
}

/// Starts a write of one column.
///
/// # Safety
/// As for [`load`], for every other access and until [`wait_stores`].
#[inline(always)]
pub unsafe fn store(address: u32, value: u32) {
    asm!("tcgen05.st.sync.aligned.32x32b.x1.b32 [{}], {{{}}};", in(reg32) address, in(reg32) value);
}

/// Waits for the warp's earlier loads.
///
/// # Safety
/// The whole warp calls it together (`ub.collective`).
#[inline(always)]
pub unsafe fn wait_loads() {
    asm!("tcgen05.wait::ld.sync.aligned;");
}

/// Waits for the warp's earlier stores.
///
/// # Safety
/// As for [`wait_loads`].
#[inline(always)]
pub unsafe fn wait_stores() {
    asm!("tcgen05.wait::st.sync.aligned;");
}
// ANCHOR_END: moves

// ANCHOR: product
/// Starts a product of two tiles of bytes, which replaces the sums at `address` or adds to them.
///
/// # Safety
/// The three descriptors are valid (`ub.tmem-descriptor`). Until a commit has arrived, nothing
/// changes the tiles (`race.in-flight`) or touches the sums (`race.tmem`).
#[inline(always)]
pub unsafe fn mma_i8<const BLOCKS: u32>(address: u32, [a, b]: [u64; 2], form: u32, adds: bool) {
    asm!("{{ .reg .pred p; setp.ne.u32 p, {}, 0;",
        "tcgen05.mma.cta_group::{}.kind::i8 [{}], {}, {}, {}, p; }}",
        in(reg32) u32::from(adds), const BLOCKS,
        in(reg32) address, in(reg64) a, in(reg64) b, in(reg32) form);
}

/// Starts a copy of a tile of 128 rows of 32 bytes into eight columns.
///
/// # Safety
/// As for [`mma_i8`].
#[inline(always)]
pub unsafe fn copy<const BLOCKS: u32>(address: u32, tile: u64) {
    asm!("tcgen05.cp.cta_group::{}.128x256b [{}], {};",
        const BLOCKS, in(reg32) address, in(reg64) tile);
}

/// The descriptor of a tile with no swizzle, whose rows have 32 bytes and lie in groups of eight.
#[inline(always)]
pub fn descriptor(tile: SharedAddress) -> u64 {
    // In units of 16 bytes: the start, the way to a row's second half, and that to the next group.
    u64::from(tile.0 >> 4 & 0x3fff) | 8 << 16 | 16 << 32 | 1 << 46
}
// ANCHOR_END: product

// ANCHOR: commit
/// Arrives on `barrier` once all of this thread's products, copies and shifts are over.
///
/// # Safety
/// As for [`mbarrier::arrive`](super::mbarrier::arrive), until it has arrived (`ub.late-commit`).
#[inline(always)]
pub unsafe fn commit<const BLOCKS: u32>(barrier: SharedAddress) {
    asm!("tcgen05.commit.cta_group::{}.mbarrier::arrive::one.shared::cluster.b64 [{}];",
        const BLOCKS, in(reg32) barrier.0);
}
// ANCHOR_END: commit

// ANCHOR: multicast
/// [`commit`] to the barrier at the same offset in each block whose rank is a bit of `ranks`.
///
/// # Safety
/// As for [`commit`], in each of those blocks, which are running (`ub.exited-block`).
#[inline(always)]
pub unsafe fn commit_multicast<const BLOCKS: u32>(barrier: SharedAddress, ranks: u16) {
    asm!("tcgen05.commit.cta_group::{}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64",
        "[{}], {};", const BLOCKS, in(reg32) barrier.0, in(reg16) ranks);
}
// ANCHOR_END: multicast

// ANCHOR: fences
/// Orders this thread's earlier `tcgen05` operations before its next synchronisation.
#[inline(always)]
pub fn fence_before_sync() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("tcgen05.fence::before_thread_sync;") };
}

/// Orders this thread's later `tcgen05` operations after its last synchronisation.
#[inline(always)]
pub fn fence_after_sync() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("tcgen05.fence::after_thread_sync;") };
}
// ANCHOR_END: fences
