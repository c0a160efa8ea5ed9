//! Picks from a log the steps that lead to a fault: the history of the barriers at fault, and what
//! each party did around its part.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::excerpt::{Entry, Excerpt, Quoted, condensed};
use super::{Action, BarrierId, Fault, Log, Party, Step, Violation};
use crate::ptx::ir::GroupKind;
use crate::setup::{Line, Point, Setup, owner};
use crate::{Agent, Kind};

pub(crate) struct History<'a> {
    setup: &'a Setup<'a>,
    log: &'a Log,
    fault: Rc<Fault>,
    /// Indices into the log.
    causes: BTreeSet<usize>,
    /// The step of each party that has one.
    parts: BTreeMap<usize, usize>,
    /// The barriers whose history it tells, those at fault first.
    pub barriers: Vec<BarrierId>,
    /// The serial numbers of the waits that it tells only because they may be the mistake.
    pub asides: Vec<u64>,
}

impl<'a> History<'a> {
    /// The most barriers whose history one finding tells.
    const BARRIERS: usize = 3;
    /// The most steps that it tells of one barrier.
    const PER_BARRIER: usize = 48;
    /// More steps than this do not help the reader of a timeline.
    const TIMELINE: usize = 60;
    /// The most stale values that one finding tells of.
    const STALE_VALUES: usize = 3;
    /// The most waits that it tells beside those of its barriers.
    const WAITS: usize = 3;

    pub fn new(setup: &'a Setup<'a>, log: &'a Log, fault: &Fault) -> Self {
        let mut history = Self {
            setup,
            log,
            fault: Rc::new(fault.clone()),
            causes: BTreeSet::new(),
            parts: BTreeMap::new(),
            barriers: Vec::new(),
            asides: Vec::new(),
        };
        for (index, id) in fault.barriers(&setup.shape).into_iter().enumerate() {
            let open = history.on(id).next_back().and_then(|it| it.1.barrier);
            let open = open.map_or(0, |it| it.phase);
            history.tell_barrier(id, open.saturating_sub(u64::from(index == 0))..=open);
        }
        match fault.rule().kind() {
            Kind::Deadlock => history.tell_deadlock(),
            _ => (0..fault.parties.len()).for_each(|party| history.tell_party(party)),
        }
        if let Violation::NeverInitialized(address) = fault.violation {
            history.tell_nearest_init(address);
        }
        history.tell_stale_values();
        history.tell_stale_test();
        history.tell_waits();
        history
    }

    /// Where the sides of a barrier are out of step, one of them may have waited for the wrong thing.
    /// So the latest wait on each other line is told too, in the blocks at fault.
    fn tell_waits(&mut self) {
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
        if !is_out_of_step || self.barriers.is_empty() {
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
        for (index, step) in passed.into_iter().chain(vain) {
            if self.asides.len() < Self::WAITS && !told.contains(&step.line) {
                told.push(step.line);
                self.asides.push(step.serial);
                self.causes.insert(index);
            }
        }
        if !matches!(self.fault.violation, Deadlock(_)) {
            let latest = self.on(self.barriers[0]).rfind(|it| it.1.changes_counts());
            let latest = latest.map(|(index, step)| (step.crowd.first, step.line, index));
            let own = (self.fault.parties[0].agent, told[0], self.log.steps.len());
            for (agent, line, end) in [own].into_iter().chain(latest) {
                self.tell_arrival_before(agent, line, end);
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
            && self.causes.insert(index)
        {
            self.asides.push(step.serial);
        }
    }

    /// The init that was meant for an address may have gone beside it, or stopped short of it.
    fn tell_nearest_init(&mut self, address: u64) {
        let inits =
            self.steps()
                .filter_map(|(index, step)| match (step.action, step.barrier_id()) {
                    (Action::Init { .. }, Some(BarrierId::Mbarrier(at)))
                        if owner(at) == owner(address) =>
                    {
                        Some((at.abs_diff(address), at, index))
                    }
                    _ => None,
                });
        self.causes.extend(inits.min().map(|it| it.2));
    }

    /// The last accesses that missed a write, each with the write that it got and the one that it missed.
    fn tell_stale_values(&mut self) {
        let stale = self.steps().filter_map(|(index, step)| match step.action {
            Action::Stale(stale) => Some((index, step, stale)),
            _ => None,
        });
        for (index, step, stale) in stale.rev().take(Self::STALE_VALUES) {
            let own = Party {
                agent: step.crowd.first,
                point: step.point,
            };
            self.causes.insert(index);
            for party in [own, stale.missed].into_iter().chain(stale.source) {
                let Some(found) = self.access_of(party, stale.address, index) else {
                    continue;
                };
                self.causes.insert(found);
                // What the writer did next was meant to publish it.
                let later = self.steps().take(index).skip(found + 1);
                let later = later.filter(|it| it.1.crowd.holds(party.agent) && synchronizes(it.1));
                self.causes.extend(later.take(2).map(|it| it.0));
            }
        }
    }

    /// The last test that missed the end of a phase, with that end.
    fn tell_stale_test(&mut self) {
        let mut steps = self.steps().rev();
        if let Some((index, test)) =
            steps.find(|it| matches!(it.1.action, Action::StaleTest { .. }))
        {
            let end = steps.find(|it| it.1.ends_phase() && it.1.barrier_id() == test.barrier_id());
            self.causes
                .extend(end.map(|it| it.0).into_iter().chain([index]));
        }
    }

    /// A party's last access to an address before some index.
    fn access_of(&self, party: Party, address: u64, end: usize) -> Option<usize> {
        let line = party.point.line(self.setup.module);
        self.log.steps[..end].iter().rposition(|it| {
            it.line == line && it.crowd.holds(party.agent) && it.distance_to(address) == Some(0)
        })
    }

    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + Clone + use<'a> {
        self.log.steps.iter().enumerate()
    }

    fn on(&self, id: BarrierId) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + use<'a> {
        self.steps().filter(move |it| it.1.barrier_id() == Some(id))
    }

    fn init_of(&self, id: BarrierId) -> Option<(usize, &'a Step)> {
        self.on(id)
            .rfind(|it| matches!(it.1.action, Action::Init { .. }))
    }

    /// A barrier's init, and who arrived, announced and passed in some of its phases.
    fn tell_barrier(&mut self, id: BarrierId, phases: std::ops::RangeInclusive<u64>) {
        if !self.barriers.contains(&id) {
            if self.barriers.len() == Self::BARRIERS {
                return;
            }
            self.barriers.push(id);
        }
        let init = self.init_of(id).map(|it| it.0);
        let is_told = |(index, step): &(usize, &Step)| {
            // A pass belongs to the phase whose end it sees.
            let phase = step.phase().unwrap_or(0);
            let is_pass = matches!(step.action, Action::Test { is_over: true, .. });
            Some(*index) > init
                && (step.changes_counts() || is_pass)
                && phases.contains(&phase.saturating_sub(is_pass.into()))
        };
        let steps = self.on(id).filter(is_told).rev().take(Self::PER_BARRIER);
        self.causes.extend(steps.map(|it| it.0).chain(init));
    }

    fn tell_deadlock(&mut self) {
        let Party { agent, point } = self.fault.parties[0];
        let barrier = self.barriers.first().copied();
        // What it lacks may have gone to a barrier of the same array, or to another id.
        let array = barrier.and_then(|it| self.init_of(it)).map(|it| it.1.line);
        let inits = self.steps().filter(|it| Some(it.1.line) == array);
        let inits = inits.filter(|it| matches!(it.1.action, Action::Init { .. }));
        let siblings = Vec::from_iter(inits.filter_map(|it| it.1.barrier_id()));
        let is_sibling = |step: &Step| match (barrier, step.barrier) {
            (Some(BarrierId::Named(block, _)), Some(counts)) => {
                matches!(counts.id, BarrierId::Named(other, _) if other == block)
                    && matches!(step.action, Action::Arrive { waits: false, .. })
            }
            (_, Some(counts)) => step.changes_counts() && siblings.contains(&counts.id),
            _ => false,
        };
        let mut told = Vec::from_iter(self.causes.iter().map(|&it| self.log.steps[it].line));
        let mut more = Vec::new();
        for (index, step) in self.steps().rev().filter(|it| is_sibling(it.1)) {
            if !told.contains(&step.line) && more.len() < 3 {
                told.push(step.line);
                more.push(index);
            }
        }
        self.causes.extend(more);

        if let Violation::Deadlock(deadlock) = &self.fault.violation
            && let Some(polled) = deadlock.waiters[0].cause.polled()
        {
            let is_there = |step: &Step| step.distance_to(polled) == Some(0);
            let accesses = self.steps().filter(|it| is_there(it.1));
            let accesses = accesses.filter(|it| it.1.line != point.line(self.setup.module));
            self.causes.extend(accesses.rev().take(6).map(|it| it.0));
        }
        if barrier.is_none() {
            self.tell_before(agent, self.log.steps.len(), 3);
        }
    }

    /// A party's step, what its thread did around it, and the barriers that were to order it.
    fn tell_party(&mut self, party: usize) {
        let is_race = matches!(self.fault.violation, Violation::Race(_));
        let (thread, found) = self.find(party);
        if let Some(index) = found {
            self.causes.insert(index);
            // The first party is at its fault now: an operation's issue is only its past.
            if party > 0 {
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
        if !is_race {
            let mut own = self.steps().filter(|it| it.1.crowd.holds(thread));
            let access = own.rfind(|it| it.1.is_weak_access()).filter(|_| party == 0);
            return self.causes.extend(access.map(|it| it.0));
        }
        if let Some(issue) = found {
            self.tell_groups(thread, issue);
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

    /// The latest step of a thread's block at the nearest wait above an access in the source. A wrong
    /// condition may have kept the thread itself from that wait.
    fn tell_wait_above(&mut self, thread: Agent, access: Point) {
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
            self.asides.push(self.log.steps[index].serial);
            self.causes.insert(index);
        }
    }

    /// Where a thread has not committed or awaited a group since it issued an operation, the last
    /// step in which anyone of its block did. That is the line which it skips.
    fn tell_groups(&mut self, thread: Agent, issue: usize) {
        let is_product = match self.log.steps[issue].action {
            Action::IssueCopy { barrier: None, .. } => false,
            Action::IssueProduct(_) => true,
            _ => return,
        };
        for is_commit in [true, false] {
            let fits = |step: &Step| match (step.action, is_commit) {
                (Action::Commit(kind), true) | (Action::AwaitGroups { kind, .. }, false) => {
                    (kind == GroupKind::Wgmma) == is_product && step.crowd.could_hold(thread)
                }
                _ => false,
            };
            let mut steps = self.steps().filter(|it| fits(it.1));
            if !(steps.clone()).any(|it| it.0 > issue && it.1.crowd.holds(thread)) {
                self.causes.extend(steps.next_back().map(|it| it.0));
            }
        }
    }

    /// The last few steps by which a thread synchronised before some index, since its last wait for
    /// an mbarrier. That wait is told too, however long ago it was.
    fn tell_before(&mut self, thread: Agent, end: usize, count: usize) -> Vec<usize> {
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
            _ if party == 0 => None,
            _ => own.filter(|it| it.1.point == point).map(|it| it.0).next(),
        };
        (agent, found)
    }

    fn entry(&self, index: usize) -> Entry {
        let step = Box::new(self.log.steps[index].clone());
        match self.parts.values().any(|&it| it == index) {
            true => Entry::Part(step, self.fault.clone()),
            false => Entry::Step(step),
        }
    }

    /// The parties that have no earlier step. The first comes last, but in a deadlock all are alike.
    fn ending(&self) -> impl Iterator<Item = Entry> {
        let parties = (0..self.fault.parties.len()).filter(|it| !self.parts.contains_key(it));
        let mut parties = Vec::from_iter(parties);
        if self.fault.rule().kind() != Kind::Deadlock {
            parties.reverse();
        }
        (parties.into_iter()).map(|party| Entry::Fault(self.fault.clone(), party))
    }

    /// The causes alone, with those that are alike told once.
    pub fn trace(&self) -> Vec<Entry> {
        let causes = self.causes.iter().map(|&it| self.entry(it));
        let mut trace = condensed(self.setup, causes);
        // Other blocks that wait at the same instruction have the same history.
        let (parties, is_deadlock) = (
            &self.fault.parties,
            self.fault.rule().kind() == Kind::Deadlock,
        );
        let is_echo = |entry: &Entry| {
            matches!(*entry, Entry::Fault(_, party)
            if is_deadlock && parties[..party].iter().any(|it| it.point == parties[party].point))
        };
        trace.extend(self.ending().filter(|it| !is_echo(it)));
        trace
    }

    /// The causes, among as many of the latest steps as there is room for.
    pub fn timeline(&self) -> Excerpt {
        let mut shown = self.causes.clone();
        let has_party = |step: &Step| {
            let mut parties = self.fault.parties.iter();
            self.log.steps.len() <= Self::TIMELINE
                || parties.any(|it| step.crowd.could_hold(it.agent))
                || step
                    .barrier_id()
                    .is_some_and(|it| self.barriers.contains(&it))
        };
        let latest = self.steps().rev().filter(|it| has_party(it.1));
        let room = Self::TIMELINE.saturating_sub(shown.len());
        shown.extend(
            latest
                .map(|it| it.0)
                .filter(|it| !self.causes.contains(it))
                .take(room),
        );

        let (mut entries, mut next) = (Vec::new(), 0);
        for index in shown {
            let serial = self.log.steps[index].serial;
            entries.push(Quoted {
                entry: self.entry(index),
                is_cause: self.causes.contains(&index),
                omitted: serial - next,
            });
            next = serial + 1;
        }
        for entry in self.ending() {
            entries.push(Quoted {
                entry,
                is_cause: true,
                omitted: self.log.count - next,
            });
            next = self.log.count;
        }
        Excerpt {
            entries,
            omitted_after: 0,
        }
    }
}

/// Whether a step can order others. At a named barrier, the arrival stands for the pass too.
fn synchronizes(step: &Step) -> bool {
    match step.action {
        Action::IssueCopy { .. } | Action::IssueProduct(_) | Action::SetRegisters(_) => false,
        Action::Init { .. } | Action::Commit(_) => false,
        Action::Pass => matches!(step.barrier_id(), Some(BarrierId::Cluster(_))),
        _ => !step.is_weak_access() && !step.is_vain(),
    }
}
