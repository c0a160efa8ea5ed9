//! Steps that are told only because they may be the mistake.

use rustc_hash::FxHashSet;

use super::{History, synchronizes};
use crate::Agent;
use crate::observe::{Action, BarrierId, Step, Violation};
use crate::setup::{Line, Point};

impl History<'_> {
    /// The most lines of waits, and of arrivals, that it tells beside those of its barriers.
    const LINES: usize = 3;

    /// Where the sides of a barrier are out of step, one of them may have waited for the wrong thing.
    /// So the latest wait on each other line is told too, in the blocks at fault.
    pub(super) fn tell_waits(&mut self) {
        use Violation::*;
        let is_out_of_step = matches!(
            self.fault.violation,
            Deadlock(_)
                | UnobservedPhase { .. }
                | ArrivalRange { .. }
                | StrayBytes { .. }
                | Rearrival { .. }
                | CanRearrive { .. }
        );
        // Where one copy overruns another, the wait for the first is some other thread's.
        let is_overrun = matches!(&self.fault.violation, Race(it) if it.earlier.1.is_asynchronous() && it.later.1.is_asynchronous());
        if !(is_out_of_step || is_overrun) || self.barriers.is_empty() {
            return;
        }
        let (shape, module) = (&self.setup.shape, self.setup.module);
        let blocks = self.fault.blocks(shape);
        let sites = self.fault.parties.iter().map(|it| it.point.line(module));
        let causes = self.causes.iter().map(|&it| self.log.steps[it].line);
        let mut told = Vec::from_iter(sites.chain(causes));
        let waits = self.steps().rev().filter(|(_, step)| {
            // Most kernels begin with a `__syncthreads`, which says nothing of their roles.
            step.is_wait()
                && step.action != Action::Pass
                && !matches!(step.barrier_id(), Some(BarrierId::Named(_, 0)))
                && (shape.block_of_agent(step.crowd.first)).is_some_and(|it| blocks.contains(&it))
        });
        // A test that has passed says more than a wait that has begun since.
        let (vain, passed): (Vec<_>, Vec<_>) = waits.partition(|it| it.1.is_vain());
        // A hang lists its waiters too, and so has less room.
        let is_hang = matches!(self.fault.violation, Deadlock(_));
        let most = told.len() + if is_hang { 1 } else { 2 } * Self::LINES;
        for (index, step) in passed.into_iter().chain(vain) {
            if told.len() < most && !told.contains(&step.line) {
                told.push(step.line);
                self.tell_aside(index);
            }
        }
        if is_hang {
            self.tell_stray_arrivals(told);
        } else if is_out_of_step {
            let latest = self.on(self.barriers[0]).rfind(|it| it.1.changes_counts());
            let latest = latest.map(|(index, step)| (step.crowd.first, step.line, index));
            let own = (self.fault.parties[0].agent, told[0], self.log.steps.len());
            for (agent, line, end) in [own].into_iter().chain(latest) {
                self.tell_arrival_before(agent, line, end);
            }
            self.tell_last_release();
        }
    }

    /// A thread that comes too soon may have been let through its last wait by the wrong arrival.
    fn tell_last_release(&mut self) {
        let agent = self.fault.parties[0].agent;
        let passes = |it: &Step| {
            matches!(it.action, Action::Test { is_over: true, .. }) && it.crowd.holds(agent)
        };
        let Some((end, pass)) = self.steps().rfind(|it| passes(it.1)) else {
            return;
        };
        let mut earlier = self
            .steps()
            .filter(|it| it.0 < end && it.1.barrier_id() == pass.barrier_id());
        let arrival = earlier
            .rfind(|it| matches!(it.1.action, Action::Update { update, .. } if update.arrives()));
        if let Some((index, _)) = arrival.filter(|it| !self.causes.contains(&it.0)) {
            self.tell_aside(index);
        }
    }

    /// What a hang lacks may have gone to any other barrier of its cluster. So the latest arrival on
    /// each line that is not `told` yet is told too.
    fn tell_stray_arrivals(&mut self, mut told: Vec<Line>) {
        let shape = &self.setup.shape;
        let cluster_of = |agent| Some(shape.cluster_of(shape.block_of_agent(agent)?));
        let (home, most) = (
            cluster_of(self.fault.parties[0].agent),
            told.len() + Self::LINES,
        );
        for (index, step) in self.steps().rev() {
            if matches!(step.action, Action::Update { update, .. } if update.arrives())
                && cluster_of(step.crowd.first) == home
                && told.len() < most
                && !told.contains(&step.line)
            {
                told.push(step.line);
                self.tell_aside(index);
            }
        }
    }

    /// A thread that comes too soon may have arrived, on the line before, where it was meant to wait.
    fn tell_arrival_before(&mut self, agent: Agent, line: Line, end: usize) {
        let mut own = self
            .steps()
            .filter(|it| it.0 < end && it.1.crowd.holds(agent));
        if let Some((index, step)) = own.rfind(|it| it.1.line != line && synchronizes(it.1))
            && matches!(
                step.action,
                Action::Update { .. } | Action::Arrive { waits: false, .. }
            )
            && !self.causes.contains(&index)
        {
            self.tell_aside(index);
        }
    }

    /// The latest step of a thread's block at the nearest wait above an access in the source. A wrong
    /// condition may have kept the thread itself from that wait.
    pub(super) fn tell_wait_above(&mut self, thread: Agent, access: Point) {
        let position = |point| self.setup.points.position(self.setup.module, point);
        let ((home, end), mut lines) = (position(access), FxHashSet::default());
        let waits = self.steps().rev().filter(|(_, step)| {
            (step.is_wait() || matches!(step.action, Action::AwaitGroups { .. }))
                && step.crowd.could_hold(thread)
                && lines.insert(step.line)
        });
        let above = waits.filter_map(|(index, step)| {
            let (file, line) = position(step.point);
            (file == home && line < end).then_some((line, index))
        });
        let Some((line, index)) = above.max() else {
            return;
        };
        let is_there = |&it: &usize| position(self.log.steps[it].point) == (home.clone(), line);
        if !self.causes.iter().any(is_there) {
            self.tell_aside(index);
        }
    }

    /// A step that may be the mistake, with the other threads that did the same.
    fn tell_aside(&mut self, index: usize) {
        let told = &self.log.steps[index];
        self.causes.insert(index);
        for (other, step) in self.steps() {
            if other == index
                || told.barrier.is_some()
                    && !step.crowd.overlaps(&told.crowd)
                    && step.is_like(self.setup, told)
            {
                self.surplus.insert(other);
                self.asides.push(step.serial);
            }
        }
    }
}
