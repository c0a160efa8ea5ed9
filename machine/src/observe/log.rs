//! The steps of one schedule, in bounded memory.
//!
//! A scheduler runs one thread as far as it goes, and then the next. So that 256 threads which do
//! the same read as one step, an event moves up to an earlier step like it, if it passes nothing
//! that it depends on. The log is then another order of the same events, with the same results.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Action, BarrierId, Step};
use crate::setup::{Setup, owner};

/// What the findings of a schedule are about. A long log keeps more of that.
#[derive(Default)]
pub(crate) struct Focus {
    pub clusters: BTreeSet<u32>,
    pub addresses: BTreeSet<u64>,
}

impl Focus {
    pub fn has_barrier(&self, setup: &Setup, id: BarrierId) -> bool {
        let cluster = match id {
            BarrierId::Mbarrier(address) => owner(address).map(|it| setup.shape.cluster_of(it)),
            BarrierId::Named(block, _) => Some(setup.shape.cluster_of(block)),
            BarrierId::Cluster(cluster) => Some(cluster),
        };
        cluster.is_some_and(|it| self.clusters.contains(&it))
    }

    pub fn has_step(&self, setup: &Setup, step: &Step) -> bool {
        match (
            step.barrier_id(),
            setup.shape.block_of_agent(step.crowd.first),
        ) {
            (Some(id), _) => self.has_barrier(setup, id),
            (None, Some(block)) => self.clusters.contains(&setup.shape.cluster_of(block)),
            (None, None) => true,
        }
    }
}

#[derive(Default)]
pub(crate) struct Log {
    /// By rising serial number.
    pub steps: Vec<Step>,
    /// How many steps there have been.
    pub count: u64,
    /// How many were left when it was last thinned out.
    kept: usize,
}

impl Log {
    /// A launch with no more threads than this is told thread by thread.
    pub const FEW_THREADS: u32 = 8;
    /// The first steps, which are always kept, as are the latest.
    pub const HEAD: usize = 80;
    const TAIL: usize = 1_024;
    /// How far up an event may move.
    const REACH: usize = 128;
    /// Of the steps in focus, how many are kept for each line, barrier and address of a race.
    const PER_LINE: u32 = 24;

    pub fn add(&mut self, setup: &Setup, focus: &Focus, mut step: Step) {
        self.forget_bookkeeping(&step);
        if let Some(index) = self.home(setup, &step) {
            return self.merge(index, &step);
        }
        step.serial = self.count;
        self.count += 1;
        self.steps.push(step);
        if self.steps.len() >= 2 * self.kept.max(Self::TAIL) {
            self.thin_out(setup, focus);
        }
    }

    /// A barrier's constructor may fill in a field behind the mbarrier. That is part of the init.
    fn forget_bookkeeping(&mut self, init: &Step) {
        let (Action::Init { .. }, Some(BarrierId::Mbarrier(address))) =
            (init.action, init.barrier_id())
        else {
            return;
        };
        let is_field = |last: &Step| {
            last.is_weak_access()
                && (last.line, last.crowd.first) == (init.line, init.crowd.first)
                && (last.spans[0].iter())
                    .any(|it| it.start == address + 8 && it.end <= address + 16)
        };
        // Other threads may have moved between the two.
        let mut latest = self.steps.iter().enumerate().rev().take(Self::TAIL);
        let own = latest.find(|it| it.1.crowd.holds(init.crowd.first));
        if let Some((index, _)) = own.filter(|it| is_field(it.1)) {
            self.steps.remove(index);
            self.steps[index..].iter_mut().for_each(|it| it.serial -= 1);
            self.count -= 1;
        }
    }

    /// The earliest step that can take in a new one.
    fn home(&self, setup: &Setup, new: &Step) -> Option<usize> {
        let is_crowded = setup.shape.threads() > Self::FEW_THREADS;
        let reach = if is_crowded { Self::REACH } else { 1 };
        let agent = new.crowd.first;
        let (mut home, mut has_passed_own) = (None, false);
        for (index, step) in self.steps.iter().enumerate().rev().take(reach) {
            let is_own = step.crowd.holds(agent);
            let may_join = match is_own {
                true => new.is_repeatable(),
                false => is_crowded && !has_passed_own,
            };
            if may_join && step.is_like(setup, new) && tells_no_less(step, new) {
                home = Some(index);
                if is_own {
                    break;
                }
            }
            has_passed_own |= is_own;
            // A thread's loads and stores may pass each other, so that a loop of both is two steps.
            let is_in_order = is_own && !(new.is_weak_access() && step.is_weak_access());
            if is_in_order || depends(new, step) {
                break;
            }
        }
        home
    }

    fn merge(&mut self, index: usize, new: &Step) {
        self.steps[index].absorb(new);
        let Some(after) = new.barrier.filter(|_| new.changes_counts()) else {
            return;
        };
        let is_on_it = |step: &&mut Step| step.barrier_id() == Some(after.id);
        let mut since: Vec<_> = self.steps[index..].iter_mut().filter(is_on_it).collect();
        let before = since.iter().rfind(|it| it.changes_counts());
        let before = before.and_then(|it| it.barrier).unwrap_or(after);
        // The steps that it has passed now come after its change.
        for counts in since.iter_mut().filter_map(|it| it.barrier.as_mut()) {
            counts.pending = (counts.pending + after.pending).saturating_sub(before.pending);
            counts.tx_count += after.tx_count - before.tx_count;
            counts.phase = after.phase;
        }
    }

    fn thin_out(&mut self, setup: &Setup, focus: &Focus) {
        let tail = self.count.saturating_sub(Self::TAIL as u64);
        let mut counts = FxHashMap::<_, u32>::default();
        let mut is_kept = |step: &Step| {
            if step.serial < Self::HEAD as u64 || step.serial >= tail {
                return true;
            }
            if !focus.has_step(setup, step) {
                return false;
            }
            let mut spans = step.spans.iter().flatten();
            let raced = spans.find_map(|it| focus.addresses.range(it.clone()).next());
            let block = setup.shape.block_of_agent(step.crowd.first);
            let key = (step.line, block, step.barrier_id(), raced);
            let count = counts.entry(key).or_default();
            *count += 1;
            *count <= Self::PER_LINE
        };
        self.steps.reverse();
        self.steps.retain(&mut is_kept);
        self.steps.reverse();
        self.kept = self.steps.len();
    }
}

/// A thread that polls has something new to tell when it reads another value.
fn tells_no_less(step: &Step, new: &Step) -> bool {
    match (step.action, new.action) {
        (Action::Access { value, .. }, Action::Access { value: now, .. })
            if !new.is_weak_access() && new.is_repeatable() =>
        {
            value == now || step.spans != new.spans
        }
        _ => true,
    }
}

/// Whether a new step must stay behind an earlier one of other agents.
fn depends(new: &Step, earlier: &Step) -> bool {
    let is_its_issue = (earlier.issued.iter()).any(|it| it.holds(new.crowd.first));
    let awaits_it = matches!(new.action, Action::AwaitGroups { .. })
        && matches!(earlier.action, Action::Land { .. });
    let is_on_its_barrier = new.barrier.is_some() && new.barrier_id() == earlier.barrier_id();
    let begins_its_phase = matches!(earlier.action, Action::Init { .. }) || earlier.ends_phase();
    is_its_issue
        || awaits_it
        || is_on_its_barrier && (new.ends_phase() || begins_its_phase)
        || new.conflicts_in_memory(earlier)
}
