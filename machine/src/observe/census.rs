//! What was done on each mbarrier over a whole schedule, and where those numbers disagree.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Cause, Crowd, Fault, Pending, Step, Update, Violation, Waiters};
use crate::Agent;
use crate::ptx::ir::{MbarrierAction, Op, Phase};
use crate::setup::{Line, Point, Setup, owner};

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
    ArrivesTwice(Agent),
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
}

#[derive(Clone, Copy)]
pub(crate) struct Init {
    pub address: u64,
    pub point: Point,
    pub count: u32,
    /// How many came before it.
    order: u64,
}

#[derive(Clone, Copy, Default)]
struct Bytes {
    sum: u64,
    times: u64,
    latest: Option<Point>,
}

impl Bytes {
    fn add(&mut self, bytes: u32, point: Point) {
        self.sum += u64::from(bytes);
        self.times += 1;
        self.latest = Some(point);
    }
}

/// One mbarrier, since its latest init.
#[derive(Default)]
struct Tally {
    init: Option<Init>,
    arrivers: FxHashSet<Agent>,
    /// Who has arrived where in the open phase, and in the one before it.
    arrivals: [FxHashMap<Agent, Point>; 2],
    second_arrival: Option<(Agent, Point)>,
    /// Whether the threads that arrive cannot be held against the count, as when one drops out.
    is_irregular: bool,
    /// Whether an arrival has come that its phase had no room for.
    is_overrun: bool,
    announced: Bytes,
    copied: Bytes,
    is_by_hand: bool,
    /// The latest phase in which a count has changed.
    latest_phase: Option<u64>,
    /// The phase that was open when each thread last passed each wait for a parity.
    passes: FxHashMap<(Agent, Line), u32>,
    /// A wait that passed twice in one phase, and that phase.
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
}

impl Census {
    /// Counts one event on a barrier, or the issue of a copy that will signal it.
    pub fn add(&mut self, setup: &Setup, barrier: u64, step: &Step) {
        let (tally, agent) = (self.tallies.entry(barrier).or_default(), step.crowd.first);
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
            Action::IssueCopy { bytes, .. } => tally.copied.add(bytes, step.point),
            Action::Update { update, ended } => {
                tally.update(agent, step.point, update);
                tally.latest_phase = step.phase();
                if ended.is_some() {
                    tally.arrivals.swap(0, 1);
                    tally.arrivals[0].clear();
                }
            }
            // The open phase then tells nothing of the parity that it used.
            Action::Test { is_late: true, .. } => {
                tally.passes.remove(&(agent, step.line));
            }
            Action::Test {
                is_over: true,
                open,
                ..
            } if waits_for_parity(setup, step.point) => {
                if tally.passes.insert((agent, step.line), open) == Some(open) {
                    tally.stale_pass.get_or_insert((step.point, open));
                }
                if open == 0 {
                    tally.fresh_pass = Some(step.point);
                }
            }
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
        let at = |barrier: u64| {
            let is_by_hand = self.tallies[&barrier].is_by_hand;
            move |(point, says)| Clue {
                barrier,
                point,
                says,
                is_by_hand,
            }
        };
        let mut clues: Vec<_> = tallies
            .flat_map(|(barrier, tally)| tally.oddities().map(at(barrier)))
            .collect();
        let Violation::Deadlock(deadlock) = &fault.violation else {
            return clues;
        };
        let main = &deadlock.waiters[0];
        if let Cause::Bytes(barrier) | Cause::Arrivals(barrier) = main.cause
            && let Some(tally) = self.tallies.get(&barrier)
        {
            let is_at_start = self.is_stuck_at_start(setup, &deadlock.waiters);
            let held = deadlock.waiters.iter().find_map(|it| {
                let Cause::Arrivals(other) = it.cause else {
                    return None;
                };
                let point = self.tallies.get(&other)?.lone_hold()?;
                Some(at(other)((point, Says::OnlyHolds)))
            });
            clues.extend(held.filter(|_| is_at_start));
            let lacks = tally.lacks(setup, &deadlock.waiters, is_at_start, clues.is_empty());
            clues.extend(lacks.into_iter().map(at(barrier)));
            // Those who should arrive may be held up by a mistake of their own.
            let held_up = deadlock.waiters[1..].iter().find_map(|waiters| {
                let (Cause::Bytes(other) | Cause::Arrivals(other)) = waiters.cause else {
                    return None;
                };
                let tally = self.tallies.get(&other)?;
                tally.repeats_parity(setup, waiters).map(at(other))
            });
            let is_unexplained = clues.is_empty();
            clues.extend(held_up.filter(|_| is_unexplained));
            // The bytes that it lacks may have gone to another barrier.
            let mut others = (self.tallies.iter()).filter(|it| *it.0 != barrier);
            let astray = others.find_map(|(&other, tally)| {
                let (point, copied) = (tally.copied.latest?, tally.copied.sum);
                let is_unannounced = owner(other) == owner(barrier) && copied > tally.announced.sum;
                let copied = is_unannounced.then(|| copied - tally.announced.sum)?;
                Some(at(other)((point, Says::Unannounced { copied })))
            });
            clues.extend(astray.filter(|_| main.barrier.is_some_and(|it| it.tx_count > 0)));
        }
        clues
    }

    /// Whether the two sides of a ring wait for each other before its first lap. If either has come
    /// further, a barrier that nothing has touched only shows that the other is held up.
    fn is_stuck_at_start(&self, setup: &Setup, waiters: &[Waiters]) -> bool {
        let main = &waiters[0];
        let wait = (
            setup.shape.agent(main.threads[0]),
            main.point.line(setup.module),
        );
        let mut on_mbarriers =
            (waiters.iter()).filter(|it| matches!(it.cause, Cause::Bytes(_) | Cause::Arrivals(_)));
        on_mbarriers.clone().any(|it| it.cause != main.cause)
            && on_mbarriers.all(|it| it.barrier.is_none_or(|it| it.phase == 0))
            && !self
                .tallies
                .values()
                .any(|it| it.passes.contains_key(&wait))
    }
}

impl Tally {
    fn update(&mut self, agent: Agent, point: Point, update: Update) {
        if let Some(bytes @ 1..) = update.expect {
            self.announced.add(bytes, point);
        }
        // A thread may complete bytes itself.
        if let (Some(bytes), Agent::Thread { .. }) = (update.complete, agent) {
            self.copied.add(bytes, point);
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
            if self.arrivals[0].insert(agent, point).is_some() {
                self.second_arrival.get_or_insert((agent, point));
            }
        }
    }

    /// The init, with the threads that it expects and those that have arrived.
    fn headcount(&self) -> Option<(Point, u32, u32)> {
        let init = self.init.filter(|_| !self.is_irregular)?;
        Some((init.point, init.count, self.arrivers.len() as u32))
    }

    /// Where the phase was held open for copies, if nothing has ever arrived.
    fn lone_hold(&self) -> Option<Point> {
        self.hold
            .filter(|_| self.arrivers.is_empty() && !self.is_irregular)
    }

    /// What points to a mistake, whichever fault comes of it.
    fn oddities(&self) -> impl Iterator<Item = (Point, Says)> {
        let headcount = self.headcount().filter(|_| self.is_overrun);
        let overrun = headcount.and_then(|(point, expected, threads)| match threads > expected {
            true => Some((point, Says::Arrivers { expected, threads })),
            false => (self.second_arrival).map(|(agent, at)| (at, Says::ArrivesTwice(agent))),
        });
        let (announced, copied, times) =
            (self.announced.sum, self.copied.sum, self.announced.times);
        let surplus = match self.announced.latest {
            Some(point) => Some((
                point,
                Says::Bytes {
                    announced,
                    copied,
                    times,
                },
            )),
            None => (self.copied.latest).map(|point| (point, Says::Unannounced { copied })),
        };
        // To wait again for a barrier that is used once is no mistake.
        let stale = (self.stale_pass).filter(|it| self.latest_phase >= Some(it.1.into()));
        let fresh = self.fresh_pass.filter(|_| copied > 0);
        [
            overrun,
            surplus.filter(|_| copied > announced),
            stale.map(|(point, open)| (point, Says::SameParity(!open & 1))),
            fresh.map(|point| (point, Says::PassesFresh)),
        ]
        .into_iter()
        .flatten()
    }

    /// Whether some threads wait for the parity with which they last passed there.
    fn repeats_parity(&self, setup: &Setup, waiters: &Waiters) -> Option<(Point, Says)> {
        let wait = (
            setup.shape.agent(waiters.threads[0]),
            waiters.point.line(setup.module),
        );
        let open = *self.passes.get(&wait)?;
        (u64::from(open) + 1 == waiters.barrier?.phase)
            .then_some((waiters.point, Says::SameParity(!open & 1)))
    }

    /// Whether threads that have not arrived wait on the same line as some that have, but in another
    /// lap. They may have the same role, and only be held up.
    fn has_stragglers(&self, setup: &Setup, all: &[Waiters]) -> bool {
        let has_arrived = |group: &&Waiters| {
            (group.threads.iter()).any(|&it| self.arrivers.contains(&setup.shape.agent(it)))
        };
        let spot = |it: &Waiters| {
            (
                setup.shape.block_of(it.threads[0]),
                it.point.line(setup.module),
            )
        };
        let (arrived, others): (Vec<_>, Vec<_>) = all.iter().partition(has_arrived);
        (others.iter()).any(|other| {
            (arrived.iter()).any(|it| spot(it) == spot(other) && it.cause != other.cause)
        })
    }

    /// Why the phase that the first of all waiters wait for does not end.
    fn lacks(
        &self,
        setup: &Setup,
        all: &[Waiters],
        is_at_start: bool,
        is_unexplained: bool,
    ) -> Option<(Point, Says)> {
        let waiters = &all[0];
        let (counts, (_, announced, copied)) = waiters.barrier.zip(waiters.traffic)?;
        if let Some(clue) = self.repeats_parity(setup, waiters) {
            return Some(clue);
        }
        if counts.tx_count > 0 {
            let times = 1;
            return Some((
                self.announced.latest?,
                Says::Bytes {
                    announced,
                    copied,
                    times,
                },
            ));
        }
        if !is_unexplained {
            return None;
        }
        let is_untouched = self.latest_phase.is_none() && self.passes.is_empty();
        if is_untouched && is_at_start && waits_for_parity(setup, waiters.point) {
            return Some((waiters.point, Says::StuckFresh));
        }
        let (init, expected, threads) = self.headcount()?;
        if (1..expected).contains(&threads) && self.second_arrival.is_none() {
            let is_sure = !self.has_stragglers(setup, all);
            return is_sure.then_some((init, Says::Arrivers { expected, threads }));
        }
        // A waiter that has been lapped waits for a phase that was never meant to end.
        if waiters.is_behind {
            return None;
        }
        let [open, previous] = &self.arrivals;
        let mut absent = Vec::from_iter(previous.iter().filter(|it| !open.contains_key(it.0)));
        absent.sort_unstable();
        let point = *absent.first()?.1;
        let there = absent.iter().filter(|it| *it.1 == point).map(|it| *it.0);
        let crowd = Crowd::by_block(there).swap_remove(0);
        let phase = counts.phase;
        Some((point, Says::Absent { crowd, phase }))
    }
}

fn waits_for_parity(setup: &Setup, point: Point) -> bool {
    matches!(setup.op(point.pc), Op::Mbarrier(it)
        if matches!(it.action, MbarrierAction::Test { phase: Phase::Parity(_), .. }))
}
