//! One arrival, and one waiter, for a whole group.

use super::{Barrier, Counting, ManyThreads, Storage, Token};
use crate::completion::Completion;
use crate::engine::Engine;
use crate::group::Group;
use crate::ptx::special::opaque;
use crate::thread::WARP_SIZE;

// ANCHOR: collective
/// One member's share of a group's arrival.
#[derive(Debug)]
pub struct GroupToken<G> {
    group: G,
    /// Only the member of rank 0 has one.
    token: Option<Token>,
}

impl<S: ManyThreads, M: Storage<S>, F: Completion, T: Counting> Barrier<S, M, F, T> {
    /// Gathers the group, then arrives once for each member in a single operation.
    ///
    /// # Safety
    ///
    /// Every member makes this call in step, on the same barrier (`group.arrive`). The conditions of
    /// [`arrive_by`](Self::arrive_by) hold for the group's size.
    #[track_caller]
    pub unsafe fn arrive_group<G: Group>(&self, group: G) -> GroupToken<G> {
        let (size, mut token) = (group.size(), None);
        group.sync();
        if group.leads() {
            // SAFETY: the caller's promise.
            token = Some(unsafe { self.arrive_by(size) });
        }
        GroupToken { group, token }
    }

    /// Blocks the group until the token's phase has ended. Only one member polls.
    ///
    /// # Safety
    ///
    /// Every member makes this call in step, with its share of the same arrival (`group.wait`), under
    /// the conditions of [`wait`](Self::wait).
    #[track_caller]
    pub unsafe fn wait_group<G: Group>(&self, share: GroupToken<G>) {
        if let Some(token) = share.token {
            // SAFETY: the caller's promise.
            unsafe { self.wait(token) };
        }
        share.group.sync();
    }
    // ANCHOR_END: collective

    // ANCHOR: together
    /// Arrives and waits as a group.
    ///
    /// # Safety
    ///
    /// As for [`arrive_group`](Self::arrive_group) and [`wait_group`](Self::wait_group).
    #[track_caller]
    pub unsafe fn arrive_and_wait_group<G: Group>(&self, group: G) {
        if !G::STARTS_WITH_WARP {
            // SAFETY: the caller's promise.
            return unsafe { self.wait_group(self.arrive_group(group)) };
        }
        let size = group.size();
        group.sync();
        if opaque(group.rank()) < WARP_SIZE {
            // SAFETY: the caller's promise, and these members are a warp.
            unsafe { self.engine().arrive_and_wait_by_warp(size, group.leads()) };
        }
        group.sync();
    }
}
// ANCHOR_END: together
