//! Who has seen that the last phase of an mbarrier has ended (`model.read`).

use smallvec::SmallVec;

use crate::order::{Digest, Fingerprint, Stamp, position_of};
use crate::setup::ThreadId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Witnesses {
    /// Each thread's first operation that ended the phase or came after its end, sorted.
    operations: SmallVec<[Stamp; 1]>,
    /// A thread for each test that has missed the end, sorted.
    stale_tests: SmallVec<[ThreadId; 2]>,
}

impl Witnesses {
    pub fn add(&mut self, operation: Stamp) {
        if let Err(index) = position_of(&self.operations, operation.slot, |it| it.slot) {
            self.operations.insert(index, operation);
        }
    }

    pub fn any(&self, is_followed: impl Fn(Stamp) -> bool) -> bool {
        self.operations.iter().copied().any(is_followed)
    }

    pub fn wear(&mut self, id: ThreadId) {
        let index = self.stale_tests.partition_point(|&it| it < id);
        self.stale_tests.insert(index, id);
    }

    /// How often a thread has missed the end.
    pub fn misses(&self, id: ThreadId) -> usize {
        self.stale_tests.iter().filter(|&&it| it == id).count()
    }
}

impl Fingerprint for Witnesses {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            operations,
            stale_tests,
        } = self;
        if !operations.is_empty() || !stale_tests.is_empty() {
            into.set(operations, |into, &it| into.stamp(it));
            into.put(stale_tests);
        }
    }
}
