//! Watches one schedule that is run again for its findings. The search itself has no recorder.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Action, BarrierId, Census, Entry, Event, Excerpt, Fault, FaultKey, Fields, Focus, History, Log,
    Skip, Step, Visits,
};
use crate::setup::{Line, Setup, WARP};
use crate::{Agent, Kind};

/// How one fault came about.
pub(crate) struct Story {
    /// As it happened in this schedule.
    pub fault: Fault,
    pub trace: Vec<Entry>,
    pub timeline: Option<Excerpt>,
    /// The barriers that the trace tells of.
    pub barriers: Vec<BarrierId>,
    /// The serial numbers of the waits that the trace has only because they may be the mistake.
    pub asides: Vec<u64>,
    pub skip: Option<Skip>,
    /// The faults that came before it.
    pub earlier: Vec<FaultKey>,
}

/// The lines at which each warp, by its block and index, has waited. Warps of one role have the same.
pub(crate) type Roles = BTreeMap<(u32, u32), FxHashSet<Line>>;

#[derive(Default)]
pub(crate) struct Recorder {
    /// Whether events are left out for now.
    pub is_muted: bool,
    /// The faults whose stories are wanted, and whether each with a timeline.
    wanted: FxHashMap<FaultKey, bool>,
    focus: Focus,
    pub log: Log,
    pub census: Census,
    pub visits: Visits,
    pub fields: Fields,
    pub stories: FxHashMap<FaultKey, Story>,
    faults: Vec<FaultKey>,
    /// The first events, one by one, and the roles. They are kept only for timelines.
    pub start: Option<Vec<Entry>>,
    pub roles: Roles,
}

impl Recorder {
    const START: usize = 2_000;
    /// The most clusters in focus, and the most earlier faults that a story names.
    const FEW: usize = 16;

    /// Each fault comes with whether its timeline is wanted.
    pub fn new<'f>(
        setup: &Setup,
        faults: impl IntoIterator<Item = (&'f Fault, bool)>,
        has_timelines: bool,
    ) -> Self {
        let mut recorder = Self {
            start: has_timelines.then(Vec::new),
            ..Self::default()
        };
        let Focus {
            clusters,
            addresses,
        } = &mut recorder.focus;
        for (fault, has_timeline) in faults {
            recorder.wanted.insert(fault.key(), has_timeline);
            recorder.visits.follow(setup, fault);
            addresses.extend(fault.address());
            let blocks = fault.blocks(&setup.shape).into_iter();
            for cluster in blocks.map(|it| setup.shape.cluster_of(it)) {
                if clusters.len() < Self::FEW {
                    clusters.insert(cluster);
                }
            }
        }
        if clusters.is_empty() {
            clusters.insert(0);
        }
        recorder
    }

    pub fn add(&mut self, setup: &Setup, event: &Event) {
        if self.is_muted {
            return;
        }
        let step = Step::new(setup, event);
        let mbarrier = match (event.action, step.barrier_id()) {
            (Action::IssueCopy { barrier, .. }, _) => barrier,
            (_, Some(BarrierId::Mbarrier(address))) => Some(address),
            _ => None,
        };
        let is_in_focus = |it: &u64| self.focus.has_barrier(setup, BarrierId::Mbarrier(*it));
        if let Some(address) = mbarrier.filter(is_in_focus) {
            self.census.add(setup, address, &step);
        }
        self.fields.add(setup, &step);
        if self.focus.has_step(setup, &step) {
            self.visits.add(&step);
        }
        if self.start.is_some() {
            self.note_role(&step);
            self.add_to_start(|| Entry::Step(Box::new(step.clone())));
        }
        self.log.add(setup, &self.focus, step);
    }

    fn add_to_start(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(start) = self.start.as_mut().filter(|it| it.len() < Self::START) {
            start.push(entry());
        }
    }

    /// A warp's first lane often has duties of its own, so the second stands for it.
    fn note_role(&mut self, step: &Step) {
        use Action::*;
        if let Agent::Thread { block, thread } = step.crowd.first
            && thread % WARP == 1
            && matches!(
                step.action,
                BeginWait | Test { .. } | Arrive { .. } | AwaitGroups { .. }
            )
        {
            let role = self.roles.entry((block, thread / WARP)).or_default();
            role.insert(step.line);
        }
    }

    /// Is told of a fault each time that it happens.
    pub fn mark(&mut self, setup: &Setup, fault: &Fault) {
        self.census.notice(fault);
        let key = fault.key();
        if let Some(has_timeline) = self.wanted.remove(&key) {
            let history = History::new(setup, &self.log, fault);
            let story = Story {
                fault: fault.clone(),
                trace: history.trace(),
                timeline: has_timeline.then(|| history.timeline()),
                barriers: history.barriers,
                asides: history.asides,
                skip: history
                    .skip
                    .or_else(|| Skip::before(setup, &self.log, fault)),
                earlier: self.faults.clone(),
            };
            self.stories.insert(key, story);
            // Every waiter of a deadlock is at fault. Otherwise the other parties acted earlier.
            let is_deadlock = fault.rule().kind() == Kind::Deadlock;
            let shared = Rc::new(fault.clone());
            for party in 0..if is_deadlock { fault.parties.len() } else { 1 } {
                self.add_to_start(|| Entry::Fault(shared.clone(), party));
            }
        }
        let is_new = self.faults.len() < Self::FEW && !self.faults.contains(&key);
        if is_new && !fault.rule().is_contested() {
            self.faults.push(key);
        }
    }
}
