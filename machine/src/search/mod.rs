//! Chooses the schedules to run.
//!
//! A search sees a step only as its footprint. `scheduler` runs one schedule, and stops an actor
//! where the search's gate says that the order is a choice. `dependence` finds out where it must
//! be, `misses` where an older value must be tried, and `polling` folds the turns of a loop that
//! only waits. `reference` uses none of that.

mod by_hand;
mod commuting;
mod dependence;
mod drift;
mod execution;
mod exhaustive;
mod foresight;
mod graph;
mod misses;
mod pace;
mod polling;
mod polls;
mod reference;
mod rehearsal;
mod replay;
mod results;
mod sample;
mod scheduler;
mod sleep;
mod spin;
mod stale;
mod timeouts;

use std::collections::BTreeSet;
use std::rc::Rc;

pub(crate) use by_hand::ByHand;
pub(crate) use exhaustive::Budget;
pub(crate) use replay::Ending;
pub(crate) use results::{Aftermath, Results};

use self::dependence::Contention;
use self::polling::Rehearsals;
use crate::observe::{FaultKey, Findings, Observers};
use crate::rules::Rules;
use crate::schedule::{Move, Plan};
use crate::setup::{Setup, ThreadId};
use crate::state::World;
use crate::{Monitor, Options, limits};

/// Which steps wait for the search to pick them. The others are taken as they come.
#[derive(Clone, Debug)]
enum Gate {
    None,
    All,
    /// Those on an object on which order has been seen to matter.
    Contended(Rc<Contention>),
    /// All that are more than weak accesses.
    Synchronizing,
    /// Those of the instructions on these lines of the PTX.
    Lines(BTreeSet<u32>),
}

/// How to run a schedule again.
#[derive(Clone, Debug)]
pub(crate) enum Route {
    /// The moves of the reduced search, and whether the run then goes on for ever.
    Choices(Rc<Contention>, Vec<Move>, bool),
    Planned(Plan),
}

/// What ends a search, other than its own end or a limit.
pub(crate) enum Until {
    End,
    Stopped(Monitor),
    /// It runs a schedule again for these faults, and has no use for a long rest.
    Found(Vec<FaultKey>),
}

/// The work between two looks at that.
const LOOK_INTERVAL: u64 = 1 << 22;

pub(crate) struct Search<'a> {
    setup: &'a Setup<'a>,
    pub findings: Findings,
    pub observers: Observers,
    pub results: Results,
    /// The schedule of each fault that has been filed.
    pub routes: Vec<Rc<Route>>,
    pub schedules: u64,

    until: Until,
    next_look: u64,
    gate: Gate,
    /// What the running pass has found out about order.
    learnt: dependence::Learnt,
    rehearsals: Rehearsals,
    /// Threads whose delay might show a fault.
    suspects: BTreeSet<ThreadId>,
    /// Whether a limit was reached that every further schedule would probably reach too.
    is_exhausted: bool,
    transcript: Option<replay::Transcript>,
}

impl<'a> Search<'a> {
    pub fn new(setup: &'a Setup<'a>, options: &Options) -> Self {
        Self {
            setup,
            findings: Findings::new(&options.allow),
            observers: Observers::new(setup),
            results: Results::new(options),
            routes: Vec::new(),
            schedules: 0,
            until: options.monitor.clone().map_or(Until::End, Until::Stopped),
            next_look: LOOK_INTERVAL,
            gate: Gate::None,
            learnt: dependence::Learnt::default(),
            rehearsals: Rehearsals::new(setup),
            suspects: BTreeSet::new(),
            is_exhausted: false,
            transcript: None,
        }
    }

    pub fn until(self, until: Until) -> Self {
        Self { until, ..self }
    }

    /// Covers every schedule and says so, or else adds a sample to what the search did cover.
    pub fn cover_or_sample(&mut self, budget: Budget) -> bool {
        /// One of each adversarial kind.
        const ADVERSARIAL: u32 = 6;
        const MOST: u32 = 256;
        if exhaustive::explore(self, budget) {
            return true;
        }
        let start = self.observers.work;
        sample::explore(self, 0, |done, work| match done {
            0 => true,
            1..ADVERSARIAL => work - start < limits::ADVERSARIAL_WORK,
            _ => done < MOST && work - start < limits::SAMPLE_WORK,
        });
        false
    }

    /// Runs one schedule, and says whether that covers them all.
    pub fn cover_without_choices(&mut self) -> bool {
        exhaustive::explore(self, Budget::NO_CHOICES)
    }

    /// Takes every step in every order, and says whether it got to the end.
    pub fn cover_unreduced(&mut self) -> bool {
        reference::explore(self)
    }

    pub fn sample(&mut self, seed: u64, schedules: u32) {
        sample::explore(self, seed, |done, _| done < schedules);
    }

    fn rules<'r>(&'r mut self, world: &'r mut World) -> Rules<'r>
    where
        'a: 'r,
    {
        Rules {
            setup: self.setup,
            world,
            findings: &mut self.findings,
            observers: &mut self.observers,
        }
    }

    /// Gives the faults and the result since the last call the schedule that led to them.
    fn file(&mut self, route: impl Fn() -> Route) {
        if self.routes.len() < self.findings.faults.len() {
            (self.routes).resize(self.findings.faults.len(), Rc::new(route()));
        }
        self.results.file(self.setup, route);
    }
}
