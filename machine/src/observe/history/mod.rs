//! Picks from a log the steps that lead to a fault: the history of the barriers at fault, and what
//! each party did around its part.

mod asides;
mod parties;
mod stale;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::excerpt::{Entry, Excerpt, Quoted, condensed};
use super::{Action, BadTensorUse, BarrierId, Fault, Log, Party, Skip, Step, Violation};
use crate::Kind;
use crate::setup::{Setup, owner};

pub(crate) struct History<'a> {
    setup: &'a Setup<'a>,
    log: &'a Log,
    fault: Rc<Fault>,
    /// Indices into the log.
    causes: BTreeSet<usize>,
    /// Those of a barrier's steps for which only the trace has room, since it merges them.
    surplus: BTreeSet<usize>,
    /// The step of each party that has one.
    parts: BTreeMap<usize, usize>,
    /// The barriers whose history it tells, those at fault first.
    pub barriers: Vec<BarrierId>,
    /// The serial numbers of the waits that it tells only because they may be the mistake.
    pub asides: Vec<u64>,
    /// A wait for groups that an operation at fault is in none of.
    pub skip: Option<Skip>,
}

impl<'a> History<'a> {
    /// The most barriers whose history one finding tells.
    const BARRIERS: usize = 3;
    /// The most steps of one barrier that a timeline is sure to have.
    const PER_BARRIER: usize = 48;
    /// More steps than this do not help the reader of a timeline.
    const TIMELINE: usize = 60;

    pub fn new(setup: &'a Setup<'a>, log: &'a Log, fault: &Fault) -> Self {
        let mut history = Self {
            setup,
            log,
            fault: Rc::new(fault.clone()),
            causes: BTreeSet::new(),
            surplus: BTreeSet::new(),
            parts: BTreeMap::new(),
            barriers: Vec::new(),
            asides: Vec::new(),
            skip: None,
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
        if let Violation::TensorMemory(BadTensorUse::Unallocated { column, .. }) = fault.violation {
            history.tell_deallocation(column);
        }
        history.tell_stale_values();
        history.tell_stale_test();
        history.tell_waits();
        history.tell_passed_phases();
        history
    }

    /// Who has freed a column, and how that warp had synchronised.
    fn tell_deallocation(&mut self, column: u32) {
        let frees = |step: &Step| matches!(step.action, Action::FreeColumns { first, columns } if (first..first + columns).contains(&column));
        if let Some((index, step)) = self.steps().rfind(|it| frees(it.1)) {
            self.causes.insert(index);
            self.tell_before(step.crowd.first, index, 3);
            // The barrier that it has gone past may have been for the others alone.
            let barrier = self
                .steps()
                .rfind(|it| matches!(it.1.action, Action::Arrive { .. }));
            self.causes.extend(barrier.map(|it| it.0));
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
        let mut steps = self.on(id).filter(is_told).rev().map(|it| it.0);
        (self.causes).extend(steps.by_ref().take(Self::PER_BARRIER).chain(init));
        self.surplus.extend(steps);
    }

    /// A phase of which some arrivals are told, and then a pass, is told whole.
    fn tell_passed_phases(&mut self) {
        let told = Vec::from_iter(self.causes.iter().map(|&it| (it, &self.log.steps[it])));
        for &(index, pass) in told
            .iter()
            .filter(|it| matches!(it.1.action, Action::Test { is_over: true, .. }))
        {
            let is_of_phase = |it: &Step| {
                it.changes_counts()
                    && it.barrier_id() == pass.barrier_id()
                    && it.phase().map(|it| it + 1) == pass.phase()
            };
            if told
                .iter()
                .any(|it| is_of_phase(it.1) && !matches!(it.1.action, Action::Init { .. }))
            {
                let earlier = self.steps().filter(|it| it.0 < index && is_of_phase(it.1));
                let init = pass
                    .barrier_id()
                    .and_then(|it| self.init_of(it))
                    .map(|it| it.0);
                self.surplus
                    .extend(earlier.map(|it| it.0).filter(|&it| Some(it) > init));
            }
        }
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
        let causes = self.causes.union(&self.surplus).map(|&it| self.entry(it));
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
        Action::IssueTensorOp { .. } | Action::CommitTensorOps { .. } | Action::Relinquish => false,
        Action::Pass => matches!(step.barrier_id(), Some(BarrierId::Cluster(_))),
        _ => !step.is_weak_access() && !step.is_vain(),
    }
}
