//! The order of what needs no choice, which is free and is chosen for the host's caches.
//!
//! A cluster may start as late as it likes, so each is put off until those before it can get no
//! further, or
//! read global memory strongly. Most then end before the next starts. Within a long schedule, a warp goes on for as long
//! as it can.

use super::Search;
use super::execution::Execution;
use crate::limits;
use crate::observe::Obstacle;
use crate::rules::Polled;
use crate::setup::{WARP, owner};
use crate::state::Context;

/// The work without progress after which the running clusters may be waiting for others.
const PATIENCE: u64 = 1 << 26;

/// The work after which a schedule is long, and the most for which warps keep their turns in one.
const LONG: u64 = 1 << 20;

/// With this many polls and no change in the world, threads may be waiting.
const VAIN_POLLS: u64 = 4 * WARP as u64;

/// When a schedule last came closer to its end: a thread exited, or new memory was touched.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    mark: (u64, u64),
    /// The schedule's work then.
    since: u64,
    /// Its work when the clusters were last suspected of waiting.
    suspected: u64,
    /// Its work when a warp last had to give up its turn.
    yielded: u64,
    /// The polls since the world last changed, and its count of changes then.
    polls: (u64, u64),
    /// The polls of global memory since the last progress, if there has ever been one.
    global_polls: Option<u64>,
}

impl Execution {
    /// Nobody who might be awaited is put off for long, or a watchdog would see a hang that is none.
    #[inline]
    pub fn note_poll(&mut self, polled: Polled) {
        let Pace {
            polls,
            global_polls,
            ..
        } = &mut self.pace;
        let earlier = if polls.1 == self.world.changes {
            polls.0
        } else {
            0
        };
        *polls = (earlier + 1, self.world.changes);
        if matches!(polled, Polled::Memory { address, .. } if owner(address).is_none()) {
            *global_polls.get_or_insert(0) += 1;
        }
    }

    /// Whether a warp whose lanes have just met may go on before the others.
    #[inline]
    pub fn may_keep_turn(&mut self) -> bool {
        let is_overdue = self.work - self.pace.yielded > LONG;
        if is_overdue {
            self.pace.yielded = self.work;
        }
        let (polls, changes) = self.pace.polls;
        let is_waiting = polls > VAIN_POLLS && changes == self.world.changes;
        self.work > LONG && !is_overdue && !is_waiting && self.pace.global_polls.is_none()
    }

    /// The work since its last progress.
    #[inline]
    pub fn stalled_for(&mut self) -> u64 {
        let mark = (self.world.exits, self.world.memory.touched_bytes());
        if self.pace.mark != mark {
            (self.pace.mark, self.pace.since) = (mark, self.work);
            self.pace.global_polls = self.pace.global_polls.map(|_| 0);
        }
        self.work - self.pace.since
    }
}

impl Search<'_> {
    /// With nobody left to run, starts a cluster unless many threads stand at choices. Says whether it did.
    pub(super) fn start_if_room(&mut self, run: &mut Execution) -> bool {
        // One that has started can no longer be cancelled.
        !self.setup.features.cancels
            && self.running_threads(run) < limits::THREADS_AT_CHOICES
            && self.start_cluster(run)
    }

    /// Keeps a schedule fair to the clusters that have been put off.
    #[inline]
    pub(super) fn start_if_overdue(&mut self, run: &mut Execution) {
        if !run.world.admission.has_admitted(self.setup) {
            return;
        }
        while run.pace.global_polls.is_some() && self.start_if_room(run) {}
        let polls_in_vain = run.pace.global_polls > Some(self.running_threads(run));
        if polls_in_vain || run.work - run.pace.since.max(run.pace.suspected) > PATIENCE {
            run.pace.suspected = run.work;
            run.pace.global_polls = run.pace.global_polls.map(|_| 0);
            self.start_as_many_again(run);
        }
    }

    /// Doubles the running clusters as far as the card has room, and says whether any started.
    pub(super) fn start_as_many_again(&mut self, run: &mut Execution) -> bool {
        let wanted = run.world.admission.running().max(1);
        (0..wanted).take_while(|_| self.start_cluster(run)).count() > 0
    }

    fn running_threads(&self, run: &Execution) -> u64 {
        let shape = &self.setup.shape;
        u64::from(run.world.admission.running()) * shape.cluster.count() * shape.block.count()
    }

    pub(super) fn start_cluster(&mut self, run: &mut Execution) -> bool {
        let setup = self.setup;
        if !run.world.admission.has_admitted(setup) {
            return false;
        }
        let kernel = setup.module.function(setup.kernel);
        let threads =
            self.running_threads(run) + setup.shape.cluster.count() * setup.shape.block.count();
        if !Context::fits(
            threads,
            setup.register_places(setup.kernel),
            kernel.frame_bytes as usize,
        ) {
            self.findings.obstruct(Obstacle::StackLimit, None);
            self.is_exhausted = true;
            return false;
        }
        run.world.start_next_cluster(setup);
        run.follow_world();
        true
    }
}
