//! What was done on each mbarrier over a whole schedule, and where those numbers disagree.

mod hangs;
mod traffic;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use self::traffic::Traffic;
use super::mentions::Uses;
use super::{Action, Crowd, Fault, Pending, Step, Update, Violation};
use crate::ptx::ir::{MbarrierAction, Op, Phase};
use crate::setup::{Line, Point, Setup};
use crate::{Agent, Rule};

/// Numbers that show a mistake, at the instruction that they are about.
#[derive(Clone, Debug)]
pub(crate) struct Clue {
    pub barrier: u64,
    pub point: Point,
    pub says: Says,
    /// Whether threads complete some of the barrier's bytes themselves.
    pub is_by_hand: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Says {
    /// At the init.
    Arrivers { expected: u32, threads: u32 },
    /// At an arrival that these threads made in the previous phase, and not in this one.
    Absent { crowd: Crowd, phase: u64 },
    /// At a thread's second arrival in one phase.
    ArrivesTwice { agent: Agent, expected: u32 },
    /// At the announcement. The sums are over this many announcements.
    Bytes {
        announced: u64,
        copied: u64,
        times: u64,
    },
    /// At a copy.
    Unannounced { copied: u64 },
    /// At a wait.
    SameParity(u32),
    /// At a wait for parity 1, on a barrier that copies signal.
    PassesFresh,
    /// At a wait for parity 0, on a barrier that nothing has touched.
    StuckFresh,
    /// At a `cp.async.mbarrier.arrive` without `.noinc`, on a barrier that has had no arrival.
    OnlyHolds,
    /// At an arrival, on a barrier that no thread waits for.
    Unawaited,
}

#[derive(Clone, Copy)]
pub(crate) struct Init {
    pub address: u64,
    pub point: Point,
    pub count: u32,
    /// How many came before it.
    order: u64,
}

/// A wait that a thread has passed: its barrier, and the phase that was then open.
type Pass = (u64, u32);

/// An arrival or a copy that a thread has brought to a phase.
#[derive(Clone, Copy)]
struct Share {
    point: Point,
    /// The thread's latest wait before it.
    after: Option<Pass>,
    /// How many waits it had passed.
    waits: u64,
}

/// One mbarrier, since its latest init.
#[derive(Default)]
struct Tally {
    init: Option<Init>,
    arrivers: FxHashSet<Agent>,
    /// Who has arrived where in the open phase, and in the one before it.
    arrivals: [FxHashMap<Agent, Share>; 2],
    /// The same, of those who have announced bytes or issued copies.
    senders: [FxHashMap<Agent, Share>; 2],
    /// The phase that was open when each thread last passed a wait.
    seen: FxHashMap<Agent, u32>,
    /// Whether a thread has arrived twice in one phase.
    has_repeats: bool,
    /// The first such arrival that is not merely its thread's next lap.
    second_arrival: Option<(Agent, Point)>,
    /// Whether the threads that arrive cannot be held against the count, as when one drops out.
    is_irregular: bool,
    /// Whether an arrival has come that its phase had no room for.
    is_overrun: bool,
    traffic: Traffic,
    is_by_hand: bool,
    /// The latest phase in which a count has changed.
    latest_phase: Option<u64>,
    /// The phase that was open when each thread last passed each wait for a parity.
    parity_passes: FxHashMap<(Agent, Line), u32>,
    /// Who has failed each of those waits since.
    failures: FxHashSet<(Agent, Line)>,
    /// A wait that passed twice running in one phase, and that phase.
    stale_pass: Option<(Point, u32)>,
    fresh_pass: Option<Point>,
    /// The latest `cp.async.mbarrier.arrive` without `.noinc`.
    hold: Option<Point>,
}

#[derive(Default)]
pub(crate) struct Census {
    /// By physical address.
    tallies: BTreeMap<u64, Tally>,
    inits: u64,
    pub uses: Uses,
    /// Who has passed which waits for a parity, on any barrier.
    passed_lines: FxHashSet<(Agent, Line)>,
    /// The latest wait of any kind that each thread has passed, and how many it has.
    progress: FxHashMap<Agent, (Pass, u64)>,
}

impl Census {
    /// Counts one event on a barrier, or the issue of a copy that will signal it.
    pub fn add(&mut self, setup: &Setup, barrier: u64, step: &Step) {
        self.uses.add(barrier, step);
        let (tally, agent) = (self.tallies.entry(barrier).or_default(), step.crowd.first);
        let (after, waits) = self.progress.get(&agent).copied().unzip();
        let (point, waits) = (step.point, waits.unwrap_or(0));
        let share = Share {
            point,
            after,
            waits,
        };
        if let Action::Test {
            is_over: true,
            open,
            ..
        } = step.action
        {
            tally.seen.insert(agent, open);
            self.progress.insert(agent, ((barrier, open), waits + 1));
        }
        match step.action {
            Action::Init { count } => {
                *tally = Tally::default();
                tally.init = Some(Init {
                    address: barrier,
                    point: step.point,
                    count,
                    order: self.inits,
                });
                self.inits += 1;
            }
            Action::IssueCopy { bytes, .. } => {
                tally.traffic.copy(setup, agent, bytes, step.point);
                tally.senders[0].insert(agent, share);
            }
            Action::Update { update, ended } => {
                tally.update(setup, agent, share, update);
                tally.latest_phase = step.phase();
                if ended.is_some() {
                    for [open, previous] in [&mut tally.arrivals, &mut tally.senders] {
                        *previous = std::mem::take(open);
                    }
                }
            }
            // The open phase then tells nothing of the parity that it used.
            Action::Test { is_late: true, .. } => {
                tally.parity_passes.remove(&(agent, step.line));
            }
            Action::Test {
                is_over: true,
                open,
                ..
            } if waits_for_parity(setup, step.point) => {
                let has_failed = tally.failures.remove(&(agent, step.line));
                if tally.parity_passes.insert((agent, step.line), open) == Some(open) && !has_failed
                {
                    tally.stale_pass.get_or_insert((step.point, open));
                }
                // A later lap finds a barrier fresh if an earlier one has left its wait out.
                if self.passed_lines.insert((agent, step.line)) && open == 0 {
                    tally.fresh_pass = Some(step.point);
                }
            }
            Action::Test { is_over: false, .. } => _ = tally.failures.insert((agent, step.line)),
            _ => {}
        }
    }

    /// Counts an arrival that breaks a rule, and so may never be an event.
    pub fn notice(&mut self, fault: &Fault) {
        if let Violation::UnobservedPhase { barrier, .. } | Violation::ArrivalRange { barrier, .. } =
            fault.violation
            && let Some(tally) = self.tallies.get_mut(&barrier)
        {
            tally.is_overrun = true;
            tally.arrivers.insert(fault.parties[0].agent);
        }
    }

    /// Each barrier's latest, in the order in which they came.
    pub fn inits(&self) -> impl Iterator<Item = Init> {
        let mut inits = Vec::from_iter(self.tallies.values().filter_map(|it| it.init));
        inits.sort_unstable_by_key(|it| it.order);
        inits.into_iter()
    }

    /// What is odd about the barriers that a fault has to do with, the likeliest cause first.
    pub fn clues(&self, setup: &Setup, fault: &Fault, barriers: &[u64]) -> Vec<Clue> {
        let tallies = (barriers.iter()).filter_map(|it| Some((*it, self.tallies.get(it)?)));
        let mut clues: Vec<_> = tallies
            .flat_map(|(barrier, tally)| tally.oddities().map(move |it| self.clue(barrier, it)))
            .collect();
        if let Violation::Deadlock(deadlock) = &fault.violation {
            self.explain_hang(setup, &deadlock.waiters, &mut clues);
        }
        let is_early = matches!(
            fault.rule(),
            Rule::UnobservedPhase | Rule::PendingRange | Rule::CopyInFlight | Rule::Unordered
        );
        // A thread that has no wait comes round too soon.
        let is_open = (clues.iter()).all(|it| matches!(it.says, Says::ArrivesTwice { .. }));
        if is_early
            && is_open
            && let Some((barrier, at)) = self.uses.unawaited(setup)
        {
            clues = vec![self.clue(barrier, (at, Says::Unawaited))];
        }
        clues
    }

    fn clue(&self, barrier: u64, (point, says): (Point, Says)) -> Clue {
        Clue {
            barrier,
            point,
            says,
            is_by_hand: self.tallies[&barrier].is_by_hand,
        }
    }
}

impl Tally {
    fn update(&mut self, setup: &Setup, agent: Agent, share: Share, update: Update) {
        let point = share.point;
        if let Some(bytes @ 1..) = update.expect {
            self.traffic.announce(agent, bytes, point);
            self.senders[0].insert(agent, share);
        }
        // A thread may complete bytes itself.
        if let (Some(bytes), Agent::Thread { .. }) = (update.complete, agent) {
            self.traffic.copy(setup, agent, bytes, point);
            self.is_by_hand = true;
        }
        if let Some(Pending::Increment) = update.pending {
            self.hold = Some(point);
        }
        if let Some(Pending::Arrive { count, drop, .. }) = update.pending {
            self.is_irregular |= count != 1 || drop || matches!(agent, Agent::Copy(_));
            if self.is_irregular {
                return;
            }
            self.arrivers.insert(agent);
            if let Some(first) = self.arrivals[0].insert(agent, share) {
                self.has_repeats = true;
                if first.waits == share.waits
                    || first.point.line(setup.module) != point.line(setup.module)
                {
                    self.second_arrival.get_or_insert((agent, point));
                }
            }
        }
    }

    /// The init, with the threads that it expects and those that have arrived.
    fn headcount(&self) -> Option<(Point, u32, u32)> {
        let init = self.init.filter(|_| !self.is_irregular)?;
        Some((init.point, init.count, self.arrivers.len() as u32))
    }

    /// What points to a mistake, whichever fault comes of it.
    fn oddities(&self) -> impl Iterator<Item = (Point, Says)> {
        let headcount = self.headcount().filter(|_| self.is_overrun);
        let overrun =
            headcount.and_then(|(point, expected, threads)| match threads.cmp(&expected) {
                Ordering::Greater => Some((point, Says::Arrivers { expected, threads })),
                Ordering::Equal => (self.second_arrival)
                    .map(|(agent, at)| (at, Says::ArrivesTwice { agent, expected })),
                // The count can be met only if some arrive twice.
                Ordering::Less => None,
            });
        // To wait again for a barrier that is used once is no mistake.
        let stale = (self.stale_pass).filter(|it| self.latest_phase >= Some(it.1.into()));
        let fresh = self.fresh_pass.filter(|_| self.traffic.copied.sum > 0);
        [
            overrun,
            self.traffic.surplus(),
            stale.map(|(point, open)| (point, Says::SameParity(!open & 1))),
            fresh.map(|point| (point, Says::PassesFresh)),
        ]
        .into_iter()
        .flatten()
    }
}

fn waits_for_parity(setup: &Setup, point: Point) -> bool {
    matches!(setup.op(point.pc), Op::Mbarrier(it)
        if matches!(it.action, MbarrierAction::Test { phase: Phase::Parity(_), .. }))
}
