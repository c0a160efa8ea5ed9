//! Order that holds for some accesses only.

use std::rc::Rc;

use super::clock::Clock;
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
    /// Before a fence that releases to the tensormap proxy.
    TensorMapReleased,
    /// Before reads by the tensormap proxy.
    TensorMap,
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
