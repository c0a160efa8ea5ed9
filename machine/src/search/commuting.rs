//! Which choices lead to the same state in either order.
//!
//! A move is one step on a contended object, and then steps that are [held to commute](super::dependence)
//! with all others. So two moves commute if their first steps do.

use std::ops::Range;

use super::execution::Execution;
use super::polls::polled_by;
use crate::ptx::ir::Quorum;
use crate::rules::{Footprint, Touch};
use crate::setup::{Setup, ThreadId};
use crate::state::Actor;

/// All that the first step of a thread's move depends on, beside that thread.
#[derive(Clone)]
pub(super) struct Reach {
    thread: ThreadId,
    /// Whole words, or an mbarrier.
    bytes: Range<u64>,
    /// Whether it leaves no trace there that another read could notice.
    only_reads: bool,
}

impl Reach {
    /// None for a step that may depend on more.
    pub fn of(setup: &Setup, run: &Execution, actor: Actor) -> Option<Self> {
        let Actor::Thread(thread) = actor else {
            return None;
        };
        let (world, context) = (&run.world, run.world.context(thread));
        (setup.effects(context.point.pc).quorum == Quorum::Alone).then_some(())?;
        let step = Footprint::of_thread(setup, world, context, Default::default()).ok()?;
        // Whether a loop gives up depends on all that it polls.
        let is_here = |polled| Some(polled) == polled_by(&step);
        (run.polls.of(thread).iter().all(|it| is_here(it.polled))).then_some(())?;
        let (bytes, only_reads) = match step.touches[..] {
            [Touch::Memory(ref access)] => {
                let range = &access.ranges[0];
                let only_reads = !access.class.writes() && !world.memory.recall.includes(range);
                (range.start & !3..range.end.next_multiple_of(4), only_reads)
            }
            [Touch::Mbarrier(address, _)] => (address..address + 8, false),
            _ => return None,
        };
        Some(Self {
            thread,
            bytes,
            only_reads,
        })
    }

    pub fn commutes_with(&self, other: &Self) -> bool {
        let are_apart = self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start;
        self.thread != other.thread && (are_apart || self.only_reads && other.only_reads)
    }
}
