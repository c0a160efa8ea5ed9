//! Groups of threads that act together.

use crate::ptx::warp;
use crate::scope::Block;
use crate::thread::{self, WARP_SIZE};

// ANCHOR: group
/// Some threads of one block, the caller among them, that make a call together (`group.arrive`).
///
/// # Safety
///
/// The members agree on `size`, their ranks are the numbers below it, and only rank 0 `leads`. `sync`
/// returns only when every running member has called it, and orders their memory accesses.
pub unsafe trait Group: Copy {
    /// Whether the members of rank below 32 are the lanes of one warp, in order.
    #[doc(hidden)]
    const STARTS_WITH_WARP: bool = false;

    /// The caller's place in the group.
    fn rank(self) -> u32;

    /// Whether the caller's rank is 0.
    #[inline]
    fn leads(self) -> bool {
        self.rank() == 0
    }

    /// The number of members.
    fn size(self) -> u32;

    /// Waits for the other members.
    fn sync(self);
}
// ANCHOR_END: group

// ANCHOR: groups
/// The caller's warp. The last warp of a block may have fewer than 32 threads.
#[derive(Clone, Copy, Debug)]
pub struct Warp;

// SAFETY: lanes are numbered from 0, and `bar.warp.sync` orders memory.
unsafe impl Group for Warp {
    const STARTS_WITH_WARP: bool = true;

    #[inline]
    fn rank(self) -> u32 {
        thread::index() % WARP_SIZE
    }

    #[inline]
    fn size(self) -> u32 {
        WARP_SIZE.min(thread::block_size() - thread::warp() * WARP_SIZE)
    }

    #[inline]
    fn sync(self) {
        // SAFETY: the mask names every lane, so it names the caller's.
        unsafe { warp::sync(u32::MAX) }
    }
}

// SAFETY: threads are numbered from 0, and `sync_block` orders memory.
unsafe impl Group for Block {
    const STARTS_WITH_WARP: bool = true;

    #[inline]
    fn rank(self) -> u32 {
        thread::index()
    }

    #[inline]
    fn leads(self) -> bool {
        thread::is_first()
    }

    #[inline]
    fn size(self) -> u32 {
        thread::block_size()
    }

    #[inline]
    fn sync(self) {
        thread::sync_block();
    }
}
// ANCHOR_END: groups
