//! Cluster launch control.

use crate::checked::require;
use crate::ptx::{bulk, launch};
use crate::{Barrier, Shared, TxBarrier, field, thread};

// ANCHOR: steal
/// The shared memory of [`for_each_block`].
#[repr(C, align(16))]
pub struct Mailbox {
    reply: [u8; 16],
    landed: TxBarrier,
}

/// Calls `work` with this block's index, and then with that of each block which it can cancel
/// (`launch.steal`). `work` cannot end the loop, so no cancelled block is lost.
///
/// # Safety
///
/// Every thread of the block calls it in step (`phase.setup`), once in the kernel, and `work` keeps
/// them in step. All give the same mailbox, which nothing else uses. The launch has no clusters.
#[doc(alias("CLC", "clusterlaunchcontrol"))]
#[inline(always)]
#[track_caller]
pub unsafe fn for_each_block(mailbox: &Shared<Mailbox>, mut work: impl FnMut([u32; 3])) {
    require!(
        thread::cluster_size() == 1,
        "launch.steal: the launch has clusters"
    );
    let reply = field!(mailbox, Mailbox, reply).address();
    let landed = field!(mailbox, Mailbox, landed);
    let (mut next, mut phase) = (Some(thread::block_index_xyz()), 0);
    // SAFETY: each request follows every read of the last reply, a proxy fence and a barrier.
    unsafe {
        let landed = Barrier::setup(landed, 1);
        while let Some(index) = next {
            if thread::is_first() {
                landed.arrive_tx(1, 16);
                launch::try_cancel(reply, landed.bulk_target());
            }
            work(index);
            landed.wait_parity(phase);
            (next, phase) = (launch::cancelled(reply), phase ^ 1);
            bulk::fence_proxy_async_shared();
            thread::sync_block();
        }
    }
}
// ANCHOR_END: steal
