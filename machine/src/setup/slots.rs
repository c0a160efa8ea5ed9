//! The slots of a vector clock.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{BlockId, ThreadId};

/// An index into a clock. A thread's slot is its id; [`Slots`] gives out the rest.
pub(crate) type Slot = u32;

/// Something other than a thread that has epochs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Counter {
    /// The phases that have ended on the mbarrier at an address.
    Phases(u64),
    /// A thread's `cp.async` operations.
    CpAsync(ThreadId),
    /// The reads of a thread's bulk stores.
    BulkReads(ThreadId),
    /// Their writes.
    BulkWrites(ThreadId),
    /// Its tensor loads' reads of their maps, which are numbered among its bulk stores.
    MapReads(ThreadId),
    /// The shares in `wgmma` operations of the warp that starts at a thread.
    Wgmma(ThreadId),
    /// A thread's `tcgen05` products, copies and shifts.
    TensorCore(ThreadId),
    /// The `tcgen05.ld`, or else the `tcgen05.st`, of the warp that starts at a thread.
    TensorMoves { warp: ThreadId, loads: bool },
    /// The kernel of which the launch is a programmatic dependent.
    Prerequisite,
    /// A thread's epochs, for its `mbarrier.init` operations alone.
    Inits(ThreadId),
    /// One once a block has started.
    Started(BlockId),
}

/// Gives each counter a slot on first use. One table serves all schedules, so that equal states
/// have equal clocks.
pub(crate) struct Slots {
    threads: u32,
    table: RefCell<FxHashMap<Counter, Slot>>,
}

impl Slots {
    pub fn new(threads: u32) -> Self {
        Self {
            threads,
            table: RefCell::default(),
        }
    }

    pub fn of(&self, counter: Counter) -> Slot {
        let mut table = self.table.borrow_mut();
        let next = self.threads + table.len() as u32;
        *table.entry(counter).or_insert(next)
    }
}
