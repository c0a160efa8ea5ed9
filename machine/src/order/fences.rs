//! What the fences that order only some accesses do to a view (`model.proxy`, PTX 9.7.13.4).
//!
//! Each takes `own`, the stamp of its thread's operations so far, which a thread's view leaves out.

use super::clock::Clock;
use super::{Extent, Stamp, View};
use crate::ptx::ir::Scope;
use crate::setup::{BlockId, Shape};

impl View {
    pub(super) fn past(&self, own: Stamp) -> Clock {
        let mut past = self.ordered.clone();
        past.raise(own);
        past
    }

    /// A proxy fence for global memory.
    pub fn fence_async_global(&mut self, own: Stamp) {
        self.extents.add(Extent::AsyncGlobal, &self.past(own));
    }

    /// A proxy fence for the shared memory of one block, or of all.
    pub fn fence_async_shared(&mut self, own: Stamp, owner: Option<BlockId>) {
        self.extents
            .add(Extent::AsyncShared(owner), &self.past(own));
        for (extent, clock) in self.extents.clone().iter() {
            if let Extent::Shared(theirs) = *extent
                && (owner.is_none() || theirs.is_none() || owner == theirs)
            {
                self.extents
                    .add(Extent::AsyncShared(owner.or(theirs)), clock);
            }
        }
    }

    /// Takes in the moments at which lanes of its warp came to a `wgmma.wait_group`.
    pub fn meet_lanes(&mut self, lanes: impl Iterator<Item = Stamp>) {
        let mut met = Clock::default();
        lanes.for_each(|it| met.raise(it));
        self.extents.add(Extent::Lanes, &met);
    }

    /// Takes in the past of the lanes that have come to a `match.any`.
    pub fn match_lanes(&mut self, lanes: &Self) {
        self.extents.add(Extent::Matched, &lanes.ordered);
    }

    pub fn release_tensor_maps(
        &mut self,
        own: Stamp,
        scope: Scope,
        block: BlockId,
        only: Option<u64>,
    ) {
        (self.extents).add(
            Extent::TensorMapReleased(scope, block, only),
            &self.past(own),
        );
    }

    /// The fence is for one map, and for the block that makes it.
    pub fn acquire_tensor_map(&mut self, map: u64, scope: Scope, block: BlockId, shape: &Shape) {
        for (extent, released) in self.extents.clone().iter() {
            if let Extent::TensorMapReleased(theirs, releaser, only) = *extent
                && only.is_none_or(|it| it == map)
                && shape.distance(block, releaser) <= scope.min(theirs)
            {
                self.extents.add(Extent::TensorMap(block, map), released);
            }
        }
    }

    /// What a `tcgen05.fence::after_thread_sync` orders before its thread's later operations.
    pub fn after_thread_sync(&self) -> Self {
        let mut fenced = Self::default();
        for (before, after) in [
            (Extent::BeforeSync, Extent::AfterSync),
            (Extent::IssuedBeforeSync, Extent::IssuedAfterSync),
        ] {
            (self.extents.get(before)).inspect(|it| fenced.extents.add(after, it));
        }
        fenced
    }

    /// The part of it that proxy fences have ordered before the async proxy's accesses to shared memory.
    pub fn fenced_for_async_shared(&self) -> Self {
        let mut part = Self::default();
        part.join_caused(self);
        for (extent, clock) in self.extents.iter() {
            if let Extent::AsyncShared(_) | Extent::AsyncReads = extent {
                part.extents.add(*extent, clock);
            }
        }
        part
    }

    /// The part of it that bears on the shared memory of one block, or of all. With `async_only`,
    /// on accesses by the async proxy alone.
    pub fn restricted_to_shared(&self, owner: Option<BlockId>, async_only: bool) -> Self {
        let mut part = Self::default();
        part.join_caused(self);
        let mut keep = |is_async: bool, theirs: Option<BlockId>, clock| {
            if owner.is_none() || theirs.is_none() || owner == theirs {
                let extent = match is_async || async_only {
                    true => Extent::AsyncShared(owner.or(theirs)),
                    false => Extent::Shared(owner.or(theirs)),
                };
                part.extents.add(extent, clock);
            }
        };
        keep(false, None, &self.ordered);
        let mut reads = None;
        for (extent, clock) in self.extents.iter() {
            match *extent {
                Extent::Shared(theirs) => keep(false, theirs, clock),
                Extent::AsyncShared(theirs) => keep(true, theirs, clock),
                Extent::AsyncReads => reads = Some(clock),
                _ => {}
            }
        }
        reads.inspect(|it| part.extents.add(Extent::AsyncReads, it));
        part
    }
}
