//! What CUDA's device runtime keeps: the heap's blocks, and the text that has been printed.

use std::collections::BTreeMap;

use crate::order::{Digest, Fingerprint};
use crate::setup::ThreadId;

#[derive(Clone, Default)]
pub(crate) struct Runtime {
    /// The blocks that this launch has got from `malloc`, with their sizes.
    pub allocated: BTreeMap<u64, u64>,
    /// Those that it has freed, whichever launch got them.
    pub freed: BTreeMap<u64, u64>,
    /// How often each thread has called `malloc`.
    pub calls: BTreeMap<ThreadId, u32>,
    pub output: String,
}

impl Runtime {
    pub fn is_freed(&self, address: u64) -> bool {
        let block = self.freed.range(..=address).next_back();
        block.is_some_and(|(start, &len)| address - start < len.max(1))
    }
}

impl Fingerprint for Runtime {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            allocated,
            freed,
            calls,
            // No thread can read it.
            output: _,
        } = self;
        if !calls.is_empty() || !freed.is_empty() {
            into.put((allocated, freed, calls));
        }
    }
}
