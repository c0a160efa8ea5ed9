//! The reference search, against which the real one is tested. It is small and slow.
//!
//! It takes every step in every order: weak accesses, failing polls, stale values and the landing
//! of every operation too. It has no gate, no hash and no rehearsal. All that it leaves out is a
//! path that has come back to where it was, with nothing changed on the way.

use std::collections::BTreeSet;

use super::polls::{foremost, polled_by};
use super::{Route, Search};
use crate::limits;
use crate::rules::{self, Footprint, Loops, Next, Polled, Touch, Variant};
use crate::schedule::{Move, Plan};
use crate::setup::ThreadId;
use crate::state::{Actor, Context, Recall, Status, World};

/// The longest schedule that it follows.
const DEEPEST: usize = 500;

/// Says whether every schedule was covered.
pub(super) fn explore(search: &mut Search) -> bool {
    let mut walk = Walk {
        worlds: Vec::new(),
        moves: Vec::new(),
        lines: BTreeSet::new(),
        is_complete: true,
    };
    walk.visit(search, World::new(search.setup, Recall::Everything), 0);
    walk.is_complete
}

/// The path to the current world.
struct Walk {
    worlds: Vec<World>,
    moves: Vec<Move>,
    /// The lines of all steps that have been on offer.
    lines: BTreeSet<u32>,
    is_complete: bool,
}

/// Paths that only come back to a world above them.
struct Return {
    /// The least depth to which one does.
    depth: usize,
    /// Who takes steps on the way.
    loops: Loops,
}

impl Return {
    fn add(&mut self, loops: impl IntoIterator<Item = (ThreadId, Option<Polled>)>) {
        for (id, polled) in loops {
            let known = self.loops.entry(id).or_default();
            *known = foremost(known.iter().copied().chain(polled));
        }
    }

    fn join(mut self, other: Self) -> Self {
        self.depth = self.depth.min(other.depth);
        self.add(other.loops);
        self
    }
}

impl Walk {
    /// Explores a world in which nothing has changed since the depth `unchanged`. Gives nothing
    /// unless every path from it only comes back to a world above it.
    fn visit(&mut self, search: &mut Search, mut world: World, unchanged: usize) -> Option<Return> {
        let steps = self.steps(search, &mut world)?;
        let (depth, loops) = (self.worlds.len(), Loops::new());
        if let Some(earlier) = (unchanged..depth).find(|&it| is_same(&self.worlds[it], &world)) {
            self.file(search);
            search.schedules += 1;
            return Some(Return {
                depth: earlier,
                loops,
            });
        }
        self.file(search);
        self.worlds.push(world);
        let mut returns = Some(Return { depth, loops });
        for (actor, step) in &steps {
            let world = &mut self.worlds[depth];
            let usual = search.rules(world).variants(*actor).iter().copied();
            let lags = rules::lags(search.setup, world, step);
            let lags = lags.allowed.into_iter().chain(lags.swaps);
            for variant in usual.chain(lags.map(Variant::Stale)) {
                let mut next = self.worlds[depth].clone();
                self.moves.push(Move {
                    actor: *actor,
                    variant,
                });
                search.rules(&mut next).take(*actor, step, variant);
                let counts =
                    |it: &Touch| matches!(it, Touch::NamedBarrier(..) | Touch::RegisterPool { .. });
                let is_change =
                    next.changes != self.worlds[depth].changes || step.touches.iter().any(counts);
                let back = self.visit(search, next, if is_change { depth + 1 } else { unchanged });
                returns = returns.zip(back).map(|(a, b)| a.join(b));
                self.moves.pop();
            }
        }
        let mut world = self.worlds.pop().expect("it was pushed above");
        let mut returns = returns?;
        for (_, step) in &steps {
            returns.add(step.lanes.iter().map(|&id| (id, polled_by(step))));
        }
        if returns.depth < depth {
            return Some(returns);
        }
        // No path leads on from here.
        let has_ended = search.rules(&mut world).conclude(&returns.loops);
        search.results.note_runtime(&world.runtime, has_ended);
        if has_ended {
            search.results.note(search.setup, &mut world);
        }
        search.schedules += u64::from(steps.is_empty());
        self.file(search);
        None
    }

    /// Runs every actor up to its next step, and gives those steps. Gives none past the limits.
    fn steps(&mut self, search: &mut Search, world: &mut World) -> Option<Vec<(Actor, Footprint)>> {
        let (setup, mut steps) = (search.setup, Vec::new());
        // An exit can wake a thread that has been passed over, and then all are looked at again.
        loop {
            // One that could be cancelled starts only when no other runs.
            let is_due = |world: &World| {
                world.admission.has_admitted(setup)
                    && (!setup.features.cancels || world.admission.running() == 0)
            };
            while is_due(world) {
                world.start_next_cluster(search.setup);
            }
            world.woken.clear();
            steps.clear();
            let operations = world
                .in_flight
                .keys()
                .copied()
                .filter(|&it| world.can_land(it));
            let operations: Vec<_> = operations.map(Actor::Async).collect();
            for actor in (world.threads.ids()).map(Actor::Thread).chain(operations) {
                if matches!(actor, Actor::Thread(id) if world.thread(id).status != Status::Running)
                {
                    continue;
                }
                match search.rules(world).next(actor, limits::STEPS) {
                    Next::Step(step) => steps.push((actor, step)),
                    Next::Stopped => {}
                    Next::Busy => self.is_complete = false,
                }
            }
            if world.woken.is_empty() && !is_due(world) {
                break;
            }
        }
        let line = |it: &(Actor, _)| search.setup.line(world.point(it.0));
        self.lines.extend(steps.iter().map(line));
        search.observers.work += limits::cost::STATE;
        self.is_complete &=
            self.worlds.len() < DEEPEST && search.observers.work < limits::EXHAUSTIVE_WORK;
        self.is_complete.then_some(steps)
    }

    fn file(&self, search: &mut Search) {
        search.file(|| {
            Route::Planned(Plan::Moves {
                lines: self.lines.clone(),
                moves: self.moves.clone(),
                is_endless: false,
            })
        });
    }
}

/// Whether every thread is exactly where it was, given that nothing else has changed.
fn is_same(a: &World, b: &World) -> bool {
    let mut threads = a.threads.iter().zip(b.threads.iter());
    a.changes == b.changes
        && threads.all(|(a, b)| {
            (a.status, a.cluster_phase) == (b.status, b.cluster_phase)
                && is_same_context(&a.context, &b.context)
        })
}

/// A sleep may take no time, so it alone makes no difference.
fn is_same_context(a: &Context, b: &Context) -> bool {
    let has_only_slept = || {
        let mut later = a.clone();
        later.time = b.time;
        later == *b
    };
    a == b || (a.point, a.time.looks()) == (b.point, b.time.looks()) && has_only_slept()
}
