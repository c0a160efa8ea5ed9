//! Bulk copies of a tensor's boxes, in tiled mode. From sm_90.

use super::{ClusterAddress, GlobalAddress, SharedAddress, asm};
use crate::scope::Scope;

// ANCHOR: ranks
/// `asm!` of a tensor copy. The rank is spliced into its name, and the map and the corner stand
/// between `$before` and `$after`.
macro_rules! tensor_copy {
    ($before:literal, $map:ident, $corner:ident, $after:literal, $($operands:tt)*) => {{
        const { assert!(matches!(RANK, 1..=5), "a tensor has 1 to 5 dimensions") };
        macro_rules! rank {
            ($rank:literal, $used:literal, $unused:literal) => {
                asm!(concat!("cp.async.bulk.tensor.", $rank, $before,
                        "[{map}, {{", $used, "}}]", $after, " // ", $unused),
                    in(reg32) $corner[0], in(reg32) $corner[1 % RANK], in(reg32) $corner[2 % RANK],
                    in(reg32) $corner[3 % RANK], in(reg32) $corner[4 % RANK],
                    map = in(reg64) $map, $($operands)*)
            };
        }
        match RANK {
            1 => rank!("1d", "{0}", "{1} {2} {3} {4}"),
            2 => rank!("2d", "{0}, {1}", "{2} {3} {4}"),
            3 => rank!("3d", "{0}, {1}, {2}", "{3} {4}"),
            4 => rank!("4d", "{0}, {1}, {2}, {3}", "{4}"),
            _ => rank!("5d", "{0}, {1}, {2}, {3}, {4}", ""),
        }
    }};
}
// ANCHOR_END: ranks

// ANCHOR: load
/// Starts a copy of the box at `corner` into this block's shared memory, which completes the box's
/// bytes on `barrier`.
///
/// # Safety
/// As for [`bulk::load`](super::bulk::load). `map` is a tiled map of this rank
/// (`ub.copy-operands`), and `to` is a multiple of 128 (`ub.misaligned`).
#[inline(always)]
pub unsafe fn load<const RANK: usize>(
    to: SharedAddress,
    map: *const u8,
    corner: [i32; RANK],
    barrier: SharedAddress,
) {
    tensor_copy!(".shared::cluster.global.tile.mbarrier::complete_tx::bytes [{to}], ",
        map, corner, ", [{barrier}];", to = in(reg32) to.0, barrier = in(reg32) barrier.0);
}

/// [`load`] into each block whose rank is a bit of `ranks`, at the same offsets as here.
///
/// # Safety
/// As for [`load`] and [`bulk::load_multicast`](super::bulk::load_multicast).
#[inline(always)]
pub unsafe fn load_multicast<const RANK: usize>(
    to: SharedAddress,
    map: *const u8,
    corner: [i32; RANK],
    barrier: SharedAddress,
    ranks: u16,
) {
    tensor_copy!(
        ".shared::cluster.global.tile.mbarrier::complete_tx::bytes.multicast::cluster [{to}], ",
        map, corner, ", [{barrier}], {ranks};",
        to = in(reg32) to.0, barrier = in(reg32) barrier.0, ranks = in(reg16) ranks);
}
// ANCHOR_END: load

// ANCHOR: store
/// Starts a copy into the box at `corner`, which completes with its group.
///
/// # Safety
/// As for [`load`] and [`bulk::store`](super::bulk::store). No coordinate is negative.
#[inline(always)]
pub unsafe fn store<const RANK: usize>(map: *const u8, corner: [i32; RANK], from: SharedAddress) {
    tensor_copy!(".global.shared::cta.tile.bulk_group ", map, corner, ", [{from}];",
        from = in(reg32) from.0);
}
// ANCHOR_END: store

// ANCHOR: acquire
/// Makes this thread's later copies see the map as the host left it, or as it was released.
///
/// # Safety
/// `map` points to 128 bytes of global memory.
#[inline(always)]
pub unsafe fn acquire_map(map: *const u8) {
    asm!("fence.proxy.tensormap::generic.acquire.sys [{}], 128;", in(reg64) map);
}
// ANCHOR_END: acquire

// ANCHOR: pair
/// [`load`], but `barrier` may be the other block's of the pair. For sm_100a.
///
/// # Safety
/// As for [`load`]. That block is running (`ub.unstarted-block`, `ub.exited-block`).
#[inline(always)]
pub unsafe fn load_in_pair<const RANK: usize>(
    to: SharedAddress,
    map: *const u8,
    corner: [i32; RANK],
    barrier: ClusterAddress,
) {
    tensor_copy!(".shared::cluster.global.tile.mbarrier::complete_tx::bytes.cta_group::2 [{to}], ",
        map, corner, ", [{barrier}];", to = in(reg32) to.0, barrier = in(reg32) barrier.0);
}
// ANCHOR_END: pair

// ANCHOR: replace
/// Points a map in global or shared memory at other data. For sm_90a and sm_100a.
///
/// # Safety
/// It is a weak write of all 128 bytes (`race.unordered`, `race.in-flight`), and `data` is at a
/// multiple of 16 (`tensor.rewrite`).
#[inline(always)]
pub unsafe fn replace_address(map: *mut u8, data: GlobalAddress) {
    asm!("tensormap.replace.tile.global_address.b1024.b64 [{}], {};",
        in(reg64) map, in(reg64) data.0);
}

/// Offers this thread's earlier writes of maps to each later [`acquire_map`] within `S`.
#[inline(always)]
pub fn release_maps<S: Scope>() {
    // SAFETY: a fence only orders accesses.
    unsafe { scoped!("fence.proxy.tensormap::generic.release", S, ";") };
}
// ANCHOR_END: replace

// ANCHOR: publish
/// Copies a map out of shared memory, and releases it as [`release_maps`] does.
///
/// # Safety
/// The whole warp calls it together, with the same operands. Both are multiples of 128
/// (`ub.misaligned`), and nothing uses `to` meanwhile (`race.in-flight`).
#[inline(always)]
pub unsafe fn publish_map<S: Scope>(to: GlobalAddress, from: SharedAddress) {
    scoped!("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release", S,
        ".sync.aligned [{}], [{}], 128;", in(reg64) to.0, in(reg32) from.0);
}
// ANCHOR_END: publish
