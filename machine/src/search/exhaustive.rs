//! Covers every schedule, by a depth-first search that merges equal states.
//!
//! The search starts by assuming that all steps commute, and so makes no choices. Each object on
//! which that turns out wrong becomes contended, and the search starts again, until one pass finds
//! no more. A fault that needs no stale value is told without one, so those belong in later passes.
//! But most launches have no fault, so a small search tries them at once, and goes back if it finds one.

use std::collections::BTreeSet;
use std::hash::Hasher as _;
use std::rc::Rc;

use super::commuting::Reach;
use super::dependence::Contention;
use super::execution::Execution;
use super::foresight::anticipate;
use super::graph::{Departure, Graph};
use super::{Gate, Route, Search, misses};
use crate::limits::{self, cost};
use crate::observe::Findings;
use crate::order::{Digest, Hasher};
use crate::rules::{self, Variant};
use crate::schedule::Move;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    work: u64,
    /// With more moves than this in one state, stale ones aside, the search has no hope of ending.
    widest: usize,
}

impl Budget {
    pub const NO_CHOICES: Self = Self { work: 0, widest: 0 };
    pub const AUTO: Self = Self {
        work: limits::AUTO_WORK,
        widest: 12,
    };
    pub const EXHAUSTIVE: Self = Self {
        work: limits::EXHAUSTIVE_WORK,
        widest: 24,
    };

    /// A search that has hurried in vain has wasted no more than this allows.
    fn allows_haste(self, search: &Search) -> bool {
        search.observers.work < self.work / 4
    }
}

/// Whether stale values are tried before a whole pass without them has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Haste {
    Allowed,
    Taken,
    Forbidden,
}

/// Says whether every schedule was covered.
pub(super) fn explore(search: &mut Search, mut budget: Budget) -> bool {
    let (mut contention, mut haste) = (Contention::default(), Haste::Allowed);
    loop {
        let mut pass = Pass::new(search, budget, contention.clone(), haste);
        let is_complete = pass.run();
        let merged_wrongly = pass.has_merged_wrongly();
        let hurries = pass.has_hurried;
        let misses = std::mem::take(&mut search.learnt.misses);
        let must_restart = search.learnt.must_restart()
            || merged_wrongly
            || (is_complete || hurries) && contention.recall_more(search, &misses);
        search.learnt.hand_over(&mut contention);
        search.learnt.is_checking = false;
        if search.is_exhausted {
            return false;
        }
        let is_covered = is_complete && !must_restart;
        let goes_well = search.findings.is_empty()
            && (is_covered || must_restart && budget.allows_haste(search));
        if haste == Haste::Taken && !goes_well {
            // What it has found may need no stale value, and a fault may lie in what it has skipped.
            search.findings = Findings::new(search.findings.allowed());
            search.routes.clear();
            budget.work += search.observers.work;
            (contention, haste) = (Contention::default(), Haste::Forbidden);
        } else if !must_restart || search.observers.work > budget.work {
            return is_covered;
        } else if hurries {
            haste = Haste::Taken;
        }
    }
}

/// A state on the way to the current one.
struct Frame {
    /// Absent once its last move has been taken.
    run: Option<Execution>,
    node: u32,
    moves: Vec<Move>,
    /// How many of them have been taken.
    taken: usize,
    /// That of the last of those.
    reach: Option<Reach>,
    /// About how much memory the state holds, in words.
    weight: u64,
}

impl Frame {
    fn last_move(&self) -> Move {
        self.moves[self.taken - 1]
    }

    fn departure(&self) -> Departure<'_> {
        Departure {
            node: self.node,
            taken: self.last_move(),
            reach: self.reach.as_ref(),
        }
    }
}

struct Pass<'p, 'a> {
    search: &'p mut Search<'a>,
    budget: Budget,
    haste: Haste,
    contention: Rc<Contention>,
    path: Vec<Frame>,
    graph: Graph,
    /// The weight of the path.
    held: u64,
    /// Whether a state has had too many threads at once to be searched.
    is_too_wide: bool,
    /// Whether it has been given up for a pass with more stale values.
    has_hurried: bool,
    /// The scalars whose polls the fingerprints have anticipated.
    anticipated: BTreeSet<u64>,
    /// Whether they have all taken in who has read which write.
    heeds_observers: bool,
}

impl<'p, 'a> Pass<'p, 'a> {
    /// The most that the path may weigh.
    const HEAVIEST: u64 = 1 << 25;

    fn new(
        search: &'p mut Search<'a>,
        budget: Budget,
        contention: Contention,
        haste: Haste,
    ) -> Self {
        let contention = Rc::new(contention);
        search.gate = Gate::Contended(contention.clone());
        search.learnt.is_checking = true;
        Self {
            heeds_observers: search.findings.heeds_observers,
            search,
            budget,
            haste,
            contention,
            path: Vec::new(),
            graph: Graph::default(),
            held: 0,
            is_too_wide: false,
            has_hurried: false,
            anticipated: BTreeSet::new(),
        }
    }

    /// Says whether it got to the end.
    fn run(&mut self) -> bool {
        let mut run = Execution::new(self.search.setup, self.contention.recall());
        self.search.settle(&mut run);
        self.enter(run);
        while !self.search.must_stop()
            && !self.is_too_wide
            && !self.has_hurried
            && !self.has_merged_wrongly()
        {
            let regrets_haste = self.haste == Haste::Taken && !self.may_hurry();
            let Some(frame) = self.path.last_mut() else {
                return self.check_livelocks();
            };
            let width = frame
                .moves
                .iter()
                .filter(|it| !matches!(it.variant, Variant::Stale(_)));
            let is_hopeless = width.count() > self.budget.widest || self.held > Self::HEAVIEST;
            if is_hopeless || regrets_haste || self.search.observers.work > self.budget.work {
                break;
            }
            let Some(&next) = frame.moves.get(frame.taken) else {
                self.held -= frame.weight;
                self.path.pop();
                self.has_hurried = self.should_hurry();
                continue;
            };
            frame.taken += 1;
            frame.reach =
                (frame.run.as_ref()).and_then(|it| Reach::of(self.search.setup, it, next.actor));
            match &self.path[..] {
                [.., a, b]
                    if self
                        .graph
                        .add_swapped(a.departure(), b.departure())
                        .is_some() =>
                {
                    self.search.schedules += 1;
                }
                _ => self.make_last_move(),
            }
        }
        false
    }

    fn may_hurry(&self) -> bool {
        self.haste != Haste::Forbidden
            && self.search.findings.is_empty()
            && self.budget.allows_haste(self.search)
    }

    fn should_hurry(&self) -> bool {
        self.may_hurry()
            && self
                .contention
                .overlooked(self.search, &self.search.learnt.misses)
                .next()
                .is_some()
    }

    /// Whether the fingerprints so far have left out something that has turned out to matter.
    fn has_merged_wrongly(&self) -> bool {
        let Search {
            learnt, findings, ..
        } = &*self.search;
        !self.anticipated.is_disjoint(&learnt.overwritten)
            || !self.graph.is_empty() && findings.heeds_observers != self.heeds_observers
    }

    fn make_last_move(&mut self) {
        let frame = self.path.last_mut().expect("a move has a frame");
        let run = match frame.taken == frame.moves.len() {
            true => frame.run.take(),
            false => frame.run.clone(),
        };
        let mut run = run.expect("a frame keeps its state until its last move");
        self.search.make(&mut run, frame.last_move());
        self.enter(run);
    }

    /// Takes in a settled state that the last frame's last move has led to.
    fn enter(&mut self, mut run: Execution) {
        let search = &mut *self.search;
        let moves = search.moves(&mut run);
        let path = || self.path.iter().map(Frame::last_move).collect();
        search.file(|| Route::Choices(self.contention.clone(), path(), false));
        search.observers.work += cost::STATE;
        let from = self.path.last().map(Frame::departure);
        if search.learnt.must_restart() {
            return;
        }
        if moves.is_empty() {
            self.graph.add_end(from);
            search.schedules += 1;
            return;
        }
        // The threads that have been put off would have had choices too. Those that could yet be cancelled
        // lose none by starting late, unless they contend with other clusters.
        let can_wait = search.setup.features.cancels && !self.contention.spans_clusters();
        if run.world.admission.has_admitted(search.setup) && !can_wait {
            self.is_too_wide = true;
            return;
        }
        rules::forget_hidden_writes(search.setup, &mut run.world, &search.learnt.users);
        let foresight = anticipate(search, &run, &mut self.anticipated);
        let (hash, weight) =
            run.fingerprint(search.setup, &foresight, search.findings.heeds_observers);
        let mut hasher = Hasher::default();
        hasher.put(hash);
        misses::digest_overtaken(
            search.setup,
            &self.contention,
            &run.world,
            &foresight,
            &mut hasher,
        );
        let hash = hasher.finish();
        search.observers.work += weight;
        let Some(node) = self.graph.add(hash, from) else {
            search.schedules += 1;
            return;
        };
        self.held += weight;
        self.path.push(Frame {
            run: Some(run),
            node,
            moves,
            taken: 0,
            reach: None,
            weight,
        });
    }

    /// Judges each set of states in which threads go on moving and no schedule ends. Says false if
    /// only time gets them out of one, since the search has then not seen what follows.
    fn check_livelocks(&mut self) -> bool {
        self.search.learnt.is_checking = false;
        self.graph.traps().into_iter().all(|trap| {
            let route = Route::Choices(self.contention.clone(), self.graph.path_to(trap), true);
            self.search.replay(&route) == super::replay::Ending::Livelock
                && self.search.observers.work <= self.budget.work
        })
    }
}
