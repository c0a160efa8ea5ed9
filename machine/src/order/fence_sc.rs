//! Fence-SC order (`model.fence-sc`, PTX 8.9.3).
//!
//! Which values a read may give is judged as if that order were the one in which the fences ran.
//! Races are judged without that guess, by the part of the order that every execution must have.

use std::collections::BTreeMap;

use super::clock::Clock;
use super::{Digest, Extent, Fingerprint, Stamp, View};
use crate::ptx::ir::Scope;
use crate::setup::{BlockId, Shape};

/// What precedes the fences that have run, for each set of threads that their scopes include.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScFences(BTreeMap<(Scope, u32), Clock>);

impl ScFences {
    /// Puts a fence after all that have run and are morally strong with it.
    pub fn append(&mut self, view: &mut View, own: Stamp, scope: Scope, at: (BlockId, &Shape)) {
        let (block, shape) = at;
        let device = u32::from(shape.is_host(block));
        let sets = [
            (Scope::Block, block),
            (Scope::Cluster, shape.cluster_of(block)),
            (Scope::Device, device),
            (Scope::System, 0),
        ];
        let sets = || sets.into_iter().filter(|it| it.0 <= scope);
        for earlier in sets().filter_map(|it| self.0.get(&it)) {
            view.extents.add(Extent::ScRun, earlier);
        }
        let mut past = view.extents.get(Extent::ScRun).cloned().unwrap_or_default();
        past.join(&view.past(own));
        sets().for_each(|it| self.0.entry(it).or_default().join(&past));
    }
}

impl Fingerprint for ScFences {
    fn digest(&self, into: &mut impl Digest) {
        into.set(&self.0, |into, (set, past)| {
            let ordered = past.clone();
            into.put(set);
            into.view(
                &View {
                    ordered,
                    ..View::default()
                },
                None,
            );
        });
    }
}

impl View {
    /// The part of a `fence.sc` of the whole device that comes from Fence-SC order (PTX 8.9.3).
    ///
    /// If one such fence precedes a write, and a read of that write precedes a second, the other
    /// order of the two would put the read before the write. So the first synchronises with the
    /// second, even if neither is in the thread that writes or reads.
    pub fn fence_sc(&mut self, own: Stamp) {
        if let Some(seen) = self.extents.get(Extent::ScFenceSeen) {
            self.ordered.join(seen);
        }
        self.extents.add(Extent::ScFence, &self.past(own));
    }

    /// Takes in the fences of that kind which precede a write by `writer`.
    pub fn offer_sc_fences(&mut self, writer: &Self) {
        if let Some(fenced) = writer.extents.get(Extent::ScFence) {
            self.extents.add(Extent::ScFenceSeen, fenced);
        }
    }

    /// Takes in those that a write offers.
    pub fn see_sc_fences(&mut self, write: &Self) {
        if let Some(seen) = write.extents.get(Extent::ScFenceSeen) {
            self.extents.add(Extent::ScFenceSeen, seen);
        }
    }
}
