//! Seeded schedules, for launches with too many to cover.
//!
//! A schedule's word holds a seed, so each seed must draw the same numbers on every host and in
//! every release. None is drawn as a `usize`, and the generator's version is pinned.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use super::execution::Execution;
use super::{Gate, Route, Search, spin, stale};
use crate::rules::Variant;
use crate::schedule::{Move, Plan};
use crate::setup::{ThreadId, WARP};
use crate::state::{Actor, AsyncId, Recall};

/// Runs schedules for as long as `more` says, given how many have run and the work so far.
pub(super) fn explore(search: &mut Search, seed: u64, more: impl Fn(u32, u64) -> bool) {
    let mut random = Rng::with_seed(seed);
    let mut done = 0;
    while more(done, search.observers.work) && !search.is_exhausted {
        let seed = u64::from(random.u16(..)) * Policy::KINDS + u64::from(done) % Policy::KINDS;
        let seed = seed + if done % 3 == 2 { Plan::STALE } else { 0 };
        // A thread that a phase was seen not to need is the likeliest to be lapped.
        let suspect = random.u32(..search.suspects.len().max(1) as u32);
        let suspect = search.suspects.iter().nth(suspect as usize).copied();
        let starved = suspect.unwrap_or_else(|| random.u32(..search.setup.shape.threads()));
        run(
            search,
            seed,
            matches!(seed % Policy::KINDS, 2 | 5).then_some(starved),
        );
        done += 1;
    }
}

/// How long each actor waits for its turn. Every wait is bounded, so every schedule is fair.
struct Policy {
    threads: ThreadOrder,
    /// Whether operations land as early as they can, or as late. Otherwise they land at random.
    lands_first: Option<bool>,
    /// Whether an `activemask` gives the lone lane, and a request to cancel fails. Otherwise that is left to chance.
    alone: Option<bool>,
    starved: Option<ThreadId>,
    /// About as many moves as it takes every thread to get as far as it can.
    horizon: u64,
    /// When the last poller that was held back gets its turn.
    last_poll: u64,
    random: Rng,
}

enum ThreadOrder {
    Rising,
    Falling,
    /// The warps in this order, each as far as it can get.
    Warps(Vec<u32>),
    Random,
}

impl Policy {
    const KINDS: u64 = 8;
    /// The most clusters that start together, where the rest can be cancelled.
    const MOST_AT_START: u32 = 8;

    fn new(seed: u64, starved: Option<ThreadId>, threads: u32) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut shuffled = || {
            let mut warps: Vec<_> = (0..threads.div_ceil(WARP)).collect();
            for last in 1..warps.len() {
                warps.swap(last, random.u64(..=last as u64) as usize);
            }
            ThreadOrder::Warps(warps)
        };
        let (order, lands_first, alone) = match seed % Self::KINDS {
            0 => (ThreadOrder::Rising, Some(false), Some(false)),
            1 => (ThreadOrder::Falling, Some(true), Some(true)),
            2 => (ThreadOrder::Random, Some(true), None),
            3 => (ThreadOrder::Falling, Some(false), Some(false)),
            4 => (shuffled(), Some(true), Some(false)),
            6 => (shuffled(), None, None),
            _ => (ThreadOrder::Random, None, None),
        };
        Self {
            threads: order,
            lands_first,
            alone,
            starved,
            horizon: 256 * u64::from(threads),
            last_poll: 0,
            random,
        }
    }

    /// When an actor that can move `now` gets to.
    fn turn(&mut self, now: u64, actor: Actor, run: &Execution) -> u64 {
        let threads = self.horizon / 256;
        let Actor::Thread(id) = actor else {
            return now
                + match self.lands_first {
                    Some(true) => 0,
                    Some(false) => 4 * self.horizon,
                    None => self.random.u64(..16 * threads),
                };
        };
        let rank = match &self.threads {
            ThreadOrder::Rising => 256 * u64::from(id),
            ThreadOrder::Falling => self.horizon - 256 * u64::from(id),
            ThreadOrder::Warps(order) => {
                256 * u64::from(order[(id / WARP) as usize] * WARP) + self.random.u64(..256)
            }
            ThreadOrder::Random => self.random.u64(..4 * threads),
        };
        // If pollers looked after every change, a crowd on one word would take quadratic time.
        let point = run.world.context(id).point;
        let polls_again = run.polls.of(id).iter().any(|poll| poll.point == point);
        if run.world.context(id).time.has_waited_long() {
            // Its clock now runs fast, so even a starved thread must be well ahead of it.
            now + 1 + rank + 1024 * self.horizon
        } else if self.starved == Some(id) {
            now + 1 + rank + 8 * self.horizon
        } else if polls_again && (threads > 8 || self.random.bool()) {
            self.last_poll = 1 + self.last_poll.max(now + 2 * self.horizon);
            self.last_poll
        } else {
            now + 1 + rank
        }
    }

    fn variant(&mut self) -> Variant {
        match self.alone.unwrap_or_else(|| self.random.bool()) {
            true => Variant::Other,
            false => Variant::Usual,
        }
    }
}

/// Who waits for which turn. Of equal turns, the threads' come first, by id.
#[derive(Default)]
struct Turns {
    /// A turn above an id: one number compares without a branch.
    threads: BinaryHeap<Reverse<u128>>,
    operations: BinaryHeap<Reverse<(u64, AsyncId)>>,
}

impl Turns {
    fn push(&mut self, turn: u64, actor: Actor) {
        match actor {
            Actor::Thread(id) => self
                .threads
                .push(Reverse(u128::from(turn) << 64 | u128::from(id))),
            Actor::Async(id) => self.operations.push(Reverse((turn, id))),
        }
    }

    fn pop(&mut self) -> Option<Actor> {
        let thread = self.threads.peek().map(|it| (it.0 >> 64) as u64);
        match self.operations.peek() {
            Some(Reverse((turn, _))) if thread.is_none_or(|it| *turn < it) => self
                .operations
                .pop()
                .map(|Reverse((_, id))| Actor::Async(id)),
            _ => self.threads.pop().map(|it| Actor::Thread(it.0 as ThreadId)),
        }
    }
}

pub(super) fn run(search: &mut Search, seed: u64, starved: Option<ThreadId>) {
    search.gate = Gate::Synchronizing;
    let mut policy = Policy::new(seed & !Plan::STALE, starved, search.setup.shape.threads());
    // Stale values have numbers of their own, so that a seed without them takes the same turns.
    let (recall, mut staleness) = match seed & Plan::STALE {
        0 => (Recall::Nothing, Rng::with_seed(0)),
        _ => (Recall::Everything, Rng::with_seed(seed)),
    };
    let is_stubborn = staleness.bool();
    let run = &mut Execution::new(search.setup, recall);
    if search.setup.features.cancels {
        let most = search.setup.shape.clusters().min(Policy::MOST_AT_START);
        (0..policy.random.u32(..most)).for_each(|_| _ = search.start_cluster(run));
    }
    search.settle(run);
    let mut queue = Turns::default();
    let mut now = 0;
    while !search.is_exhausted {
        if spin::is_suspected(run) {
            spin::look_for_cycle(search, run, spin::Among::All);
            search.settle(run);
        }
        let mut poised = std::mem::take(&mut run.newly_poised);
        for actor in poised.drain(..) {
            if !matches!(actor, Actor::Thread(id) if run.turns.get(id).is_none()) {
                queue.push(policy.turn(now, actor, run), actor);
            }
        }
        run.newly_poised = poised;
        match queue.pop() {
            Some(actor) if run.is_poised(actor) => {
                now += 1;
                let usual = policy.variant();
                let variant =
                    draw_stale(search, run, actor, &mut staleness, is_stubborn).unwrap_or(usual);
                search.make(run, Move { actor, variant });
            }
            // It has moved in the meantime, with other lanes.
            Some(_) => {}
            None if search.let_time_pass(run) => {}
            None => break,
        }
    }
    search.conclude(run);
    search.schedules += 1;
    search.file(|| Route::Planned(Plan::Sampled { seed, starved }));
}

/// Has half of the accesses that can miss a write do so. If it `is_stubborn`, all miss just the newest,
/// so that one write stays behind a whole grid. A watchdog is not made to wait longer.
fn draw_stale(
    search: &mut Search,
    run: &Execution,
    actor: Actor,
    random: &mut Rng,
    is_stubborn: bool,
) -> Option<Variant> {
    let Actor::Thread(id) = actor else {
        return None;
    };
    if run.world.memory.recall.is_nothing() || run.world.context(id).time.has_waited_long() {
        return None;
    }
    let variants = stale::variants(search, run, id);
    let drawn = match is_stubborn {
        true => 0,
        false => random.u32(..2 * variants.len().max(1) as u32),
    };
    variants.get(drawn as usize).copied()
}
