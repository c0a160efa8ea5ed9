//! The order of what needs no choice, which is free and is chosen for the host's caches.
//!
//! A cluster may start as late as it likes, so each is put off until those before it can get no
//! further. Most then end before the next starts. Within a long schedule, a warp goes on for as long
//! as it can.

use super::Search;
use super::execution::Execution;
use crate::limits;
use crate::observe::Obstacle;
use crate::state::Context;

/// The work without progress after which the running clusters may be waiting for others.
const PATIENCE: u64 = 1 << 26;

/// The work after which a schedule is long, and the most for which warps keep their turns in one.
const LONG: u64 = 1 << 20;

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
}

impl Execution {
    /// Whether a warp whose lanes have just met may go on before the others.
    #[inline]
    pub fn may_keep_turn(&mut self) -> bool {
        let is_overdue = self.work - self.pace.yielded > LONG;
        if is_overdue {
            self.pace.yielded = self.work;
        }
        self.work > LONG && !is_overdue
    }

    /// The work since its last progress.
    #[inline]
    pub fn stalled_for(&mut self) -> u64 {
        let mark = (self.world.exits, self.world.memory.touched_bytes());
        if self.pace.mark != mark {
            (self.pace.mark, self.pace.since) = (mark, self.work);
        }
        self.work - self.pace.since
    }
}

impl Search<'_> {
    /// With nobody left to run, starts a cluster unless many threads stand at choices. Says whether it did.
    pub(super) fn start_if_room(&mut self, run: &mut Execution) -> bool {
        self.running_threads(run) < limits::THREADS_AT_CHOICES && self.start_cluster(run)
    }

    /// Keeps a schedule fair to the clusters that have been put off.
    #[inline]
    pub(super) fn start_if_overdue(&mut self, run: &mut Execution) {
        if run.work - run.pace.since.max(run.pace.suspected) > PATIENCE {
            run.pace.suspected = run.work;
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
