//! Release and acquire patterns, with scopes (PTX 8.8 and 8.9.4).

use std::collections::BTreeMap;

use super::{Digest, Fingerprint, Stamp, View};
use crate::ptx::ir::Scope;
use crate::setup::{BlockId, Shape};

/// What the writes to one location offer to those who read it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Releases {
    /// One view for each scope and block that released.
    scoped: Vec<(Scope, BlockId, View)>,
    /// The past of the relaxed writes, which no reader can acquire.
    pub relaxed: View,
}

impl Releases {
    /// The view that `block` has released at `scope`.
    pub fn at(&mut self, scope: Scope, block: BlockId) -> &mut View {
        let index = self
            .scoped
            .iter()
            .position(|it| (it.0, it.1) == (scope, block));
        match index {
            Some(index) => &mut self.scoped[index].2,
            None => &mut self.scoped.push_mut((scope, block, View::default())).2,
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.merge_within(other, Scope::System);
    }

    /// Takes in releases that pass through an operation of this scope, and so reach no further.
    #[inline]
    pub fn merge_within(&mut self, other: &Self, widest: Scope) {
        for (scope, block, view) in &other.scoped {
            self.at(widest.min(*scope), *block).join(view);
        }
        self.relaxed.join(&other.relaxed);
    }

    /// Gives these to a thread of `block` that acquires at `scope`.
    pub fn acquire(&self, into: &mut View, scope: Scope, block: BlockId, shape: &Shape) {
        for (released_at, releaser, view) in &self.scoped {
            if shape.distance(block, *releaser) <= scope.min(*released_at) {
                into.join(view);
            } else {
                into.join_misscoped(view);
            }
        }
        into.join_caused(&self.relaxed);
    }

    /// Adds to a view all that is released at a scope or a wider one, and says whether there is any.
    pub fn gather(&self, scope: Scope, into: &mut View) -> bool {
        let wide = self.scoped.iter().filter(|it| it.0 >= scope);
        wide.map(|it| into.join(&it.2)).count() > 0
    }

    /// Whether nothing here could be acquired.
    pub fn is_relaxed(&self) -> bool {
        self.scoped.is_empty()
    }

    /// Whether a thread of `block` could acquire something here.
    pub fn reaches(&self, block: BlockId, shape: &Shape) -> bool {
        (self.scoped.iter()).any(|it| shape.distance(block, it.1) <= it.0)
    }

    /// Whether every releaser is within `scope` of `block`.
    pub fn is_within(&self, scope: Scope, block: BlockId, shape: &Shape) -> bool {
        self.scoped
            .iter()
            .all(|it| shape.distance(block, it.1) <= scope)
    }

    /// Gives these to a thread that reads without acquiring.
    pub fn observe(&self, into: &mut View) {
        for view in self.views() {
            into.join_caused(view);
        }
    }

    /// Whether one of the writes follows the operation in every schedule.
    pub fn follows(&self, stamp: Stamp) -> bool {
        self.views().any(|view| view.follows(stamp))
    }

    fn views(&self) -> impl Iterator<Item = &View> {
        self.scoped.iter().map(|it| &it.2).chain([&self.relaxed])
    }
}

impl Fingerprint for Releases {
    fn digest(&self, into: &mut impl Digest) {
        let Self { scoped, relaxed } = self;
        into.set(scoped, |into, (scope, block, view)| {
            into.put((scope, block));
            into.view(view, None);
        });
        into.view(relaxed, None);
    }
}

/// By address.
impl Fingerprint for BTreeMap<u64, Releases> {
    #[inline]
    fn digest(&self, into: &mut impl Digest) {
        into.set(self, |into, (address, releases)| {
            into.put(address);
            releases.digest(into);
        });
    }
}
