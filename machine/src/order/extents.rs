//! Order that holds for some accesses only.

use std::rc::Rc;

use super::clock::{Clock, Stamp};
use crate::ptx::ir::Scope;
use crate::setup::BlockId;

/// A sense in which past operations are ordered. Where there is a block, it is so only for that
/// block's shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Extent {
    /// Before accesses to shared memory, by a `sync_restrict` fence.
    Shared(Option<BlockId>),
    /// Before accesses to shared memory by the async proxy.
    AsyncShared(Option<BlockId>),
    /// The same, if the scopes since the proxy fence were wide enough.
    AsyncMisscoped(Option<BlockId>),
    AsyncGlobal,
    /// Before accesses by the async proxy, if it is a read of shared memory.
    AsyncReads,
    /// Before a fence by a block that releases to the tensormap proxy: the map at an address, or all.
    TensorMapReleased(Scope, BlockId, Option<u64>),
    /// Before a block's reads of the tensor map at an address.
    TensorMap(BlockId, u64),
    /// Before a `fence.sc` of the whole device.
    ScFence,
    /// Before such a fence, which every later `fence.sc` must follow in Fence-SC order.
    ScFenceSeen,
    /// Before the agent, if Fence-SC order is the one in which the fences ran.
    ScRun,
    /// Before a `wgmma.wait_group` of its warp, which gathers the lanes and orders no memory.
    Lanes,
    /// Before a `match.any`, by which libcu++ picks the lane that ends a pipeline for its warp.
    Matched,
    /// A `tcgen05` operation that is over, before a `tcgen05.fence::before_thread_sync` or a commit.
    BeforeSync,
    /// The same, and then before the thread's own `tcgen05.fence::after_thread_sync`.
    AfterSync,
    /// A product, copy or shift that has been issued. The next two add each fence to that.
    Issued,
    IssuedBeforeSync,
    IssuedAfterSync,
    /// A `tcgen05.ld` whose registers have been used.
    Used,
}

impl Extent {
    /// Whether every order of execution passes it on, relaxed or not (PTX 9.7.16.6.3).
    #[inline]
    pub(super) fn follows_execution(self) -> bool {
        matches!(self, Self::BeforeSync | Self::IssuedBeforeSync | Self::Used)
    }
}

/// A clock for each extent that has one, sorted. Most views have none, and the rest share theirs.
#[derive(Clone, Debug, Default)]
pub(super) struct Extents(Option<Rc<Vec<(Extent, Clock)>>>);

impl Extents {
    pub fn iter(&self) -> impl Iterator<Item = &(Extent, Clock)> {
        self.0.iter().flat_map(|it| it.iter())
    }

    #[inline]
    pub fn get(&self, extent: Extent) -> Option<&Clock> {
        let found = self.0.as_ref()?.iter().find(|it| it.0 == extent);
        found.map(|it| &it.1)
    }

    pub fn add(&mut self, extent: Extent, clock: &Clock) {
        if self.includes(extent, clock) {
            return;
        }
        let clocks = Rc::make_mut(self.0.get_or_insert_default());
        match clocks.binary_search_by_key(&extent, |it| it.0) {
            Ok(index) => clocks[index].1.join(clock),
            Err(index) => clocks.insert(index, (extent, clock.clone())),
        }
    }

    pub fn raise(&mut self, extent: Extent, stamp: Stamp) {
        let mut clock = self.get(extent).cloned().unwrap_or_default();
        clock.raise(stamp);
        self.add(extent, &clock);
    }

    /// Takes in those of `other` that follow execution.
    #[inline]
    pub fn join_caused(&mut self, other: &Self) {
        if let Some(theirs) = &other.0 {
            let passed = theirs.iter().filter(|it| it.0.follows_execution());
            passed.for_each(|it| self.add(it.0, &it.1));
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (Some(own), Some(theirs)) if Rc::ptr_eq(own, theirs) => {}
            _ if self.iter().all(|it| other.includes(it.0, &it.1)) => self.clone_from(other),
            _ => other.iter().for_each(|it| self.add(it.0, &it.1)),
        }
    }

    fn includes(&self, extent: Extent, clock: &Clock) -> bool {
        (self.get(extent).unwrap_or(&Clock::default())).includes(clock)
    }
}
