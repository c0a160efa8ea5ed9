//! What an agent knows of the past, and in which sense.

use super::clock::{Clock, bits_of_slot};
use super::extents::Extents;
use super::{Extent, Record, Stamp};
use crate::Agent;
use crate::setup::BlockId;

/// How an operation is related to a later one. Each level implies those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Knowledge {
    /// Another schedule runs the later one first.
    Concurrent,
    /// A chain of values read and waits passed leads to the later one, but orders no memory.
    Caused,
    /// It would be ordered, if the scopes on the way were wide enough.
    Misscoped,
    /// It precedes the later one in base causality order.
    Ordered,
}

/// The past of an agent. A weaker clock need not repeat a stronger one, so most are empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct View {
    pub(super) ordered: Clock,
    pub(super) misscoped: Clock,
    pub(super) caused: Clock,
    pub(super) extents: Extents,
}

impl View {
    /// The view of one operation and nothing before it.
    pub fn of(stamp: Stamp) -> Self {
        let mut view = Self::default();
        view.raise(stamp);
        view
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let clocks = [&self.ordered, &self.misscoped, &self.caused];
        clocks.iter().all(|it| it.is_empty()) && self.extents.iter().next().is_none()
    }

    #[inline]
    pub fn knowledge(&self, stamp: Stamp) -> Knowledge {
        if self.ordered.covers(stamp) {
            Knowledge::Ordered
        } else if self.misscoped.covers(stamp) {
            Knowledge::Misscoped
        } else if self.caused.covers(stamp) {
            Knowledge::Caused
        } else {
            Knowledge::Concurrent
        }
    }

    /// Whether the operation comes first in every schedule.
    pub fn follows(&self, stamp: Stamp) -> bool {
        self.knowledge(stamp) > Knowledge::Concurrent
    }

    /// Whether the two follow the same operations, in the same ways.
    pub fn has_past_of(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|it| [&it.ordered, &it.misscoped, &it.caused]);
        (own.into_iter().zip(theirs)).all(|(a, b)| a.includes(b) && b.includes(a))
    }

    pub fn covers(&self, extent: Extent, stamp: Stamp) -> bool {
        self.extents.get(extent).is_some_and(|it| it.covers(stamp))
    }

    /// One bit for each of up to 64 sorted stamps: whether it is ordered before the agent whose view
    /// and moment these are, and in each of `extents` too.
    pub fn settled(&self, own: Stamp, extents: &[Extent], stamps: &[Stamp]) -> u64 {
        let ordered = self.ordered.coverage(stamps) | bits_of_slot(stamps, own.slot, own.epoch);
        let clocks = extents.iter().map(|&it| self.extents.get(it));
        clocks.fold(ordered, |bits, it| {
            bits & it.map_or(0, |it| it.coverage(stamps))
        })
    }

    /// Whether an access by the async proxy follows the operation, if it is to the shared memory
    /// of `owner` or, with no owner, to global memory.
    pub fn is_fenced_for_async(&self, owner: Option<BlockId>, stamp: Stamp) -> bool {
        match owner {
            Some(_) => [None, owner]
                .into_iter()
                .any(|it| self.covers(Extent::AsyncShared(it), stamp)),
            None => self.covers(Extent::AsyncGlobal, stamp),
        }
    }

    pub fn raise(&mut self, stamp: Stamp) {
        self.ordered.raise(stamp);
    }

    pub fn raise_caused(&mut self, stamp: Stamp) {
        self.caused.raise(stamp);
    }

    /// Puts an operation, and the earlier ones of its slot, in an extent. Epoch 0 stands for none.
    pub fn note(&mut self, extent: Extent, stamp: Stamp) {
        if stamp.epoch > 0 {
            self.extents.raise(extent, stamp);
        }
    }

    /// Synchronises with `other`.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.ordered.join(&other.ordered);
        self.misscoped.join(&other.misscoped);
        self.caused.join(&other.caused);
        self.extents.join(&other.extents);
    }

    /// Fails to synchronise with `other` for want of scope.
    pub fn join_misscoped(&mut self, other: &Self) {
        self.misscoped.join(&other.ordered);
        self.misscoped.join(&other.misscoped);
        self.caused.join(&other.caused);
        for (extent, clock) in other.extents.iter() {
            match *extent {
                Extent::Lanes | Extent::Issued => self.extents.add(*extent, clock),
                _ if extent.follows_execution() => self.extents.add(*extent, clock),
                Extent::AsyncShared(owner) | Extent::AsyncMisscoped(owner) => {
                    self.extents.add(Extent::AsyncMisscoped(owner), clock);
                }
                _ => {}
            }
        }
    }

    /// Comes after `other` without synchronising.
    pub fn join_caused(&mut self, other: &Self) {
        self.caused.join(&other.ordered);
        self.caused.join(&other.misscoped);
        self.caused.join(&other.caused);
        self.extents.join_caused(&other.extents);
    }
}

/// Who performs an operation, and what they know as they do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin<'a> {
    pub agent: Agent,
    pub record: Record,
    pub view: &'a View,
    /// The moment of the thread that performs or issued it, which covers its program order.
    pub own: Stamp,
}

impl Origin<'_> {
    #[inline]
    pub fn knowledge(&self, stamp: Stamp) -> Knowledge {
        if stamp.slot == self.own.slot && stamp.epoch <= self.own.epoch {
            Knowledge::Ordered
        } else {
            self.view.knowledge(stamp)
        }
    }

    /// The same, for an access to the shared memory of `owner` if there is one.
    #[inline]
    pub fn knowledge_in(&self, owner: Option<BlockId>, stamp: Stamp) -> Knowledge {
        let is_covered = |owner| self.view.covers(Extent::Shared(owner), stamp);
        match self.knowledge(stamp) {
            Knowledge::Ordered => Knowledge::Ordered,
            _ if owner.is_some() && (is_covered(None) || is_covered(owner)) => Knowledge::Ordered,
            weaker => weaker,
        }
    }

    pub fn follows(&self, stamp: Stamp) -> bool {
        self.knowledge(stamp) > Knowledge::Concurrent
    }
}
