//! The instructions by which a kernel acts on launches.

use super::{SharedAddress, asm};

// ANCHOR: dependent
/// Lets the next kernel start, once every block has said so or has ended. From sm_90.
#[inline(always)]
pub fn launch_dependents() {
    // SAFETY: it orders nothing, and a dependent must wait in any case.
    unsafe { asm!("griddepcontrol.launch_dependents;") };
}

/// Waits until the kernel before has ended, and orders its accesses before this thread's. From sm_90.
#[inline(always)]
pub fn wait_for_prerequisite() {
    // SAFETY: it only waits.
    unsafe { asm!("griddepcontrol.wait;") };
}
// ANCHOR_END: dependent

// ANCHOR: cancel
/// Asks to cancel a cluster that has not started. The reply completes 16 bytes. From sm_100.
///
/// # Safety
/// As for a [`bulk::load`](super::bulk::load) of 16 bytes. The block has seen no request fail
/// (`ub.cancel-after-failure`).
#[inline(always)]
pub unsafe fn try_cancel(reply: SharedAddress, barrier: SharedAddress) {
    asm!("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128",
        "[{}], [{}];", in(reg32) reply.0, in(reg32) barrier.0);
}

/// Reads a reply: the index of the cancelled cluster's first block, if there is one.
///
/// # Safety
/// The reply has landed (`race.in-flight`).
#[inline(always)]
pub unsafe fn cancelled(reply: SharedAddress) -> Option<[u32; 3]> {
    let (mut has_one, mut index) = (0_u32, [0_u32; 3]);
    asm!("{{ .reg .b128 reply; .reg .pred p; ld.shared.b128 reply, [{}];",
        "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, reply;",
        "@p mov.u32 {}, 1;",
        "@p clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{{}, {}, {}, _}}, reply; }}",
        in(reg32) reply.0, inout(reg32) has_one,
        inout(reg32) index[0], inout(reg32) index[1], inout(reg32) index[2]);
    (has_one != 0).then_some(index)
}
// ANCHOR_END: cancel
