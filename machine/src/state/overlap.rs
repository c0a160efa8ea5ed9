//! How a launch stands to the kernels before and after it, under programmatic dependent launch.

use std::collections::{BTreeMap, BTreeSet};

use crate::order::{Stamp, View};
use crate::setup::BlockId;

/// No thread of the launch can tell any of this. It goes into the launch's trail.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overlap {
    /// The past of each `griddepcontrol.launch_dependents` of a block, with its own moment unless
    /// several threads share that past. Any of them may be the block's first, which alone counts.
    triggers: BTreeMap<BlockId, Vec<(View, Option<Stamp>)>>,
    /// All those pasts together.
    triggered: View,
    /// What fences have released before those, to the whole device.
    pub released: View,
    /// The blocks in which some thread has waited for the kernel before.
    pub waiting: BTreeSet<BlockId>,
    /// Those that can trigger before that.
    pub early: BTreeSet<BlockId>,
}

impl Overlap {
    pub fn trigger(&mut self, block: BlockId, past: &View, own: Stamp) {
        self.triggered.join(past);
        self.triggered.raise(own);
        let triggers = self.triggers.entry(block).or_default();
        match triggers.last_mut().filter(|it| it.0.has_past_of(past)) {
            Some((_, first)) => *first = first.filter(|it| it.slot == own.slot),
            None => triggers.push((past.clone(), Some(own))),
        }
    }

    /// Whether the dependent waits for a block's end, since that has no trigger.
    pub fn awaits_end_of(&self, block: BlockId) -> bool {
        !self.triggers.contains_key(&block)
    }

    /// Whether an operation comes before every trigger of some block, which is mostly its own.
    pub fn precedes_trigger(&self, block: BlockId, stamp: Stamp) -> bool {
        let follows = |(past, own): &(View, Option<Stamp>)| {
            past.follows(stamp) || own.is_some_and(|it| it.slot == stamp.slot && it >= stamp)
        };
        let mut blocks = self
            .triggers
            .get(&block)
            .into_iter()
            .chain(self.triggers.values());
        self.triggered.follows(stamp) && blocks.any(|it| it.iter().all(follows))
    }

    /// Whether its dependent cannot start until the kernel before it has ended.
    pub fn outlasts_prerequisite(&self) -> bool {
        !self.waiting.is_subset(&self.early)
    }
}
