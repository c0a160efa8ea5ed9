//! The part of a thread that its strong reads change.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Thread;
use crate::order::{Digest, Fingerprint, Releases, View};
use crate::setup::{BlockId, ThreadId};

/// What a thread's strong reads have readied.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    /// For its next acquire fence.
    pub anywhere: Releases,
    /// For its next acquire at the address that it read.
    pub at: BTreeMap<u64, Releases>,
}

impl Fingerprint for Observed {
    fn digest(&self, into: &mut impl Digest) {
        let Self { anywhere, at } = self;
        anywhere.digest(into);
        at.digest(into);
    }
}

pub(crate) struct Reader<'a> {
    pub block: BlockId,
    pub view: &'a mut View,
    pub observed: &'a mut Observed,
}

/// That part of some threads, as it will be after the reads at which they stand.
#[derive(Default)]
pub(crate) struct Foresight(SmallVec<[(ThreadId, View, Observed); 4]>);

impl Foresight {
    /// Takes in a thread as it is. Threads must come in rising order.
    pub fn add(&mut self, thread: &Thread) -> Reader<'_> {
        let (view, observed) = (thread.view.clone(), thread.observed.clone());
        self.0.push((thread.context.id, view, observed));
        let (_, view, observed) = self.0.last_mut().expect("it was just added");
        Reader {
            block: thread.context.block,
            view,
            observed,
        }
    }

    #[inline]
    pub fn of<'a>(&'a self, thread: &'a Thread) -> (&'a View, &'a Observed) {
        match self.0.binary_search_by_key(&thread.context.id, |it| it.0) {
            Ok(index) => (&self.0[index].1, &self.0[index].2),
            Err(_) => (&thread.view, &thread.observed),
        }
    }
}
