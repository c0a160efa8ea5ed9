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
pub(crate) struct Foresight(SmallVec<[Foreseen; 4]>);

struct Foreseen {
    thread: ThreadId,
    /// That of the read.
    address: u64,
    view: View,
    observed: Observed,
}

impl Foresight {
    /// Takes in a thread as it is. Threads must come in rising order.
    pub fn add(&mut self, thread: &Thread, address: u64) -> Reader<'_> {
        self.0.push(Foreseen {
            thread: thread.context.id,
            address,
            view: thread.view.clone(),
            observed: thread.observed.clone(),
        });
        let Foreseen { view, observed, .. } = self.0.last_mut().expect("it was just added");
        Reader {
            block: thread.context.block,
            view,
            observed,
        }
    }

    #[inline]
    fn find(&self, id: ThreadId) -> Option<&Foreseen> {
        let index = self.0.binary_search_by_key(&id, |it| it.thread).ok()?;
        Some(&self.0[index])
    }

    #[inline]
    pub fn of<'a>(&'a self, thread: &'a Thread) -> (&'a View, &'a Observed) {
        match self.find(thread.context.id) {
            Some(it) => (&it.view, &it.observed),
            None => (&thread.view, &thread.observed),
        }
    }

    pub fn is_reading(&self, id: ThreadId, address: u64) -> bool {
        self.find(id).is_some_and(|it| it.address == address)
    }
}
