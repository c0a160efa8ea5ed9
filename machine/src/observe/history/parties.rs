//! What each party to a fault did around its part.

use super::{History, synchronizes};
use crate::observe::{Action, BarrierId, Omission, Party, Skip, Step, Violation};
use crate::ptx::ir::{Fence, GroupKind};
use crate::state::TensorOp;
use crate::{Agent, Rule};

impl History<'_> {
    /// A party's step, what its thread did around it, and the barriers that were to order it.
    pub(super) fn tell_party(&mut self, party: usize) {
        let is_race = matches!(self.fault.violation, Violation::Race(_));
        let (thread, found) = self.find(party);
        if let Some(index) = found {
            self.causes.insert(index);
            // Of an operation that is at its fault now, the issue is only the past.
            if self.fault.is_past(party) {
                self.parts.insert(party, index);
            }
        }
        let lacks_order =
            is_race || matches!(self.fault.violation, Violation::InitNotOrdered { .. });
        if !lacks_order && !self.barriers.is_empty() {
            return;
        }
        let at = found.unwrap_or(self.log.steps.len());
        let before = self.tell_before(thread, at, if is_race { 3 } else { 4 });
        let later = self.steps().skip(at + 1);
        let later = later.filter(|it| it.1.crowd.holds(thread) && synchronizes(it.1));
        self.causes.extend(later.take(3).map(|it| it.0));
        if let Some(issue) = found {
            self.tell_groups(thread, issue);
        }
        if !is_race {
            let mut own = self.steps().filter(|it| it.1.crowd.holds(thread));
            let access = own.rfind(|it| it.1.is_weak_access()).filter(|_| party == 0);
            return self.causes.extend(access.map(|it| it.0));
        }
        if matches!(
            self.fault.rule(),
            Rule::MissingProxyFence | Rule::ReadThenBulk | Rule::CopyThenBulk
        ) {
            self.tell_proxy_fence(thread);
        }
        self.tell_wait_above(thread, self.fault.parties[party].point);
        let steps = &self.log.steps;
        for (index, step) in before.into_iter().map(|it| (it, &steps[it])) {
            let mut earlier = self.steps().filter(|it| it.0 < index);
            let write = earlier.rfind(|it| it.1.conflicts_in_memory(step));
            self.causes.extend(write.map(|it| it.0));
            if let (Action::Test { open, .. }, Some(id)) = (step.action, step.barrier_id()) {
                let seen = u64::from(open.saturating_sub(1));
                self.tell_barrier(id, seen..=seen);
            }
        }
        if let Some(Action::IssueCopy {
            barrier: Some(address),
            ..
        }) = found.map(|it| steps[it].action)
        {
            let id = BarrierId::Mbarrier(address);
            let then = self
                .on(id)
                .rfind(|it| it.0 < at)
                .and_then(|it| it.1.barrier);
            let phase = then.map_or(0, |it| it.phase);
            self.tell_barrier(id, phase..=phase);
        }
    }

    /// The commit of an operation's group and the wait after it. The last of each in its block too: a
    /// wait counts back from that commit, and the thread may skip the line of that wait.
    fn tell_groups(&mut self, thread: Agent, issue: usize) {
        let is_product = match self.log.steps[issue].action {
            Action::IssueCopy { barrier: None, .. } => false,
            Action::IssueProduct(_) => true,
            Action::IssueTensorOp { op, .. } => return self.tell_end_of(op, thread, issue),
            _ => return,
        };
        let mut is_committed = false;
        for is_commit in [true, false] {
            let fits = |step: &Step| match (step.action, is_commit) {
                (Action::Commit(kind), true) | (Action::AwaitGroups { kind, .. }, false) => {
                    (kind == GroupKind::Wgmma) == is_product && step.crowd.could_hold(thread)
                }
                _ => false,
            };
            let mut steps = self.steps().filter(|it| fits(it.1));
            let next = (steps.clone()).find(|it| it.0 > issue && it.1.crowd.holds(thread));
            (self.causes).extend(steps.next_back().into_iter().chain(next).map(|it| it.0));
            is_committed |= is_commit && next.is_some();
            // A log that has lost steps since may have lost the commit.
            let (steps, is_whole) = (&self.log.steps, |index: usize| {
                self.log.steps[index].serial - self.log.steps[issue].serial
                    == (index - issue) as u64
            });
            if let Some((index, _)) = next.filter(|it| !is_committed && is_whole(it.0)) {
                self.skip = Some(Skip {
                    agent: thread,
                    point: steps[index].point,
                    omission: Omission::Commit,
                });
            }
        }
    }

    /// The commit or the wait that is the first to cover a `tcgen05` operation. If its thread makes
    /// none, the last that another makes.
    fn tell_end_of(&mut self, op: TensorOp, thread: Agent, issue: usize) {
        let covers = |step: &Step| match step.action {
            Action::CommitTensorOps { .. } => op.is_queued(),
            Action::AwaitTensorMoves { loads } => {
                !op.is_queued() && loads == (op == TensorOp::Load)
            }
            _ => false,
        };
        let mut later = self.steps().skip(issue);
        let end = later.find(|it| it.1.crowd.holds(thread) && covers(it.1));
        let other = || {
            self.steps()
                .rfind(|it| it.1.crowd.could_hold(thread) && covers(it.1))
        };
        self.causes.extend(end.or_else(other).map(|it| it.0));
    }

    /// The last proxy fence in a thread's block, which may be under a wrong condition or misplaced.
    fn tell_proxy_fence(&mut self, thread: Agent) {
        let is_fence = |it: &Step| matches!(it.action, Action::Fence(Fence::AsyncProxy(_)));
        let fence = self
            .steps()
            .rfind(|it| is_fence(it.1) && it.1.crowd.could_hold(thread));
        self.causes.extend(fence.map(|it| it.0));
    }

    /// The last few steps by which a thread synchronised before some index, since its last wait for
    /// an mbarrier. That wait is told too, however long ago it was.
    pub(super) fn tell_before(&mut self, thread: Agent, end: usize, count: usize) -> Vec<usize> {
        let own = self
            .steps()
            .filter(|it| it.0 < end && it.1.crowd.holds(thread));
        let own = own.filter(|it| synchronizes(it.1));
        let wait = (own.clone()).rfind(|it| matches!(it.1.action, Action::Test { .. }));
        let wait = wait.map(|it| it.0);
        let since = own.map(|it| it.0).filter(|&it| Some(it) > wait);
        let told = Vec::from_iter(since.rev().take(count).chain(wait));
        self.causes.extend(&told);
        told
    }

    /// The thread behind a party, and the step in which it did its part or issued its operation.
    fn find(&self, party: usize) -> (Agent, Option<usize>) {
        let Party { agent, point } = self.fault.parties[party];
        if let Agent::Copy(_) = agent {
            let issue = (self.steps()).rfind(|it| it.1.issued.iter().any(|it| it.holds(agent)));
            let issuer = match &self.fault.violation {
                Violation::Race(race) if party == 0 => Some(self.setup.shape.agent(race.later.0)),
                _ => issue.map(|it| it.1.crowd.first),
            };
            return (issuer.unwrap_or(agent), issue.map(|it| it.0));
        }
        let line = point.line(self.setup.module);
        let own = (self.steps().rev()).filter(|it| it.1.line == line && it.1.crowd.holds(agent));
        let found = match &self.fault.violation {
            Violation::Race(race) => {
                let class = [race.later.1, race.earlier.1][party.min(1)];
                let fits = |step: &Step| match step.action {
                    Action::Access { effect, .. } => party > 0 && effect == class.effect,
                    _ => class.is_asynchronous(),
                };
                // One instruction may race with itself, a lap later.
                let later = if party > 0 { self.find(0).1 } else { None };
                let is_later = |it: &(usize, &Step)| Some(it.0) == later && it.1.events == 1;
                let near = own.filter(|it| fits(it.1) && !is_later(it));
                let near = near.filter_map(|it| Some((it.1.distance_to(race.address)?, it.0)));
                near.min_by_key(|it| it.0).map(|it| it.1)
            }
            Violation::ExitedBlock { by_operation, .. } if party == 0 && *by_operation => {
                own.map(|it| it.0).next()
            }
            _ if !self.fault.is_past(party) => None,
            // A step of several threads has the instruction of the first.
            _ => (own.clone().find(|it| it.1.point == point))
                .or_else(|| own.clone().next())
                .map(|it| it.0),
        };
        (agent, found)
    }
}
