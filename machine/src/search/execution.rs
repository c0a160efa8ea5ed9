//! One schedule under way: a world, and what the scheduler knows of its actors.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hasher as _;

use super::dependence::Audit;
use super::pace::Pace;
use super::polls::{Polls, foremost};
use crate::order::{Digest, Fingerprint, Hasher, Stamps};
use crate::rules::{Loops, Polled};
use crate::setup::{Setup, ThreadId};
use crate::state::{Actor, AsyncId, Foresight, Recall, Window, World};

/// What a thread waits for from the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Turn {
    /// Nothing: it is running, or the world holds it.
    None,
    Queued,
    /// It is queued, and still stands at the poll where it fell asleep.
    Woken,
    /// It stands at a step whose order is a choice, until the search picks it.
    Poised,
    /// It polls, and gets nowhere until what it polls changes.
    Asleep(Polled),
    /// It goes round a loop with other threads, in which nothing changes.
    Spinning,
}

#[derive(Clone)]
pub(super) struct Execution {
    pub world: World,
    /// Who can run without a choice.
    pub queue: VecDeque<Actor>,
    pub turns: Window<Turn>,
    pub poised_operations: BTreeSet<AsyncId>,
    /// Who has stopped at a choice since the search last looked.
    pub newly_poised: Vec<Actor>,
    pub polls: Polls,
    pub audit: Audit,
    /// The work so far.
    pub work: u64,
    pub pace: Pace,
    /// The steps since the world last changed, and its count of changes then.
    pub idle: (u64, u64),
    /// Whether anything has moved since the spinning threads were set aside.
    pub has_moved: bool,
    /// Those threads, and the others that were cut off at a barrier of their loop.
    pub spinners: BTreeSet<ThreadId>,
}

impl Execution {
    pub fn new(setup: &Setup, recall: Recall) -> Self {
        let mut run = Self {
            world: World::new(setup, recall),
            queue: VecDeque::new(),
            turns: Window::default(),
            poised_operations: BTreeSet::new(),
            newly_poised: Vec::new(),
            polls: Polls::default(),
            audit: Audit::default(),
            work: 0,
            pace: Pace::default(),
            idle: (0, 0),
            has_moved: false,
            spinners: BTreeSet::new(),
        };
        run.follow_world();
        run
    }

    /// Takes in the threads that have just started, and lets go of those that the world has.
    pub fn follow_world(&mut self) {
        let threads = self.world.threads.ids();
        self.turns.slide_to(threads.clone(), |_| Turn::None);
        self.polls.threads.slide_to(threads, |_| None);
        self.audit.forget_before(self.world.blocks.ids().start);
        for actor in std::mem::take(&mut self.world.woken) {
            self.enqueue(actor);
        }
    }

    #[inline]
    pub fn enqueue(&mut self, actor: Actor) {
        if self.mark_queued(actor) {
            self.queue.push_back(actor);
        }
    }

    #[inline]
    pub fn enqueue_first(&mut self, actor: Actor) {
        if self.mark_queued(actor) {
            self.queue.push_front(actor);
        }
    }

    /// Says whether it was not in the queue yet.
    #[inline]
    fn mark_queued(&mut self, actor: Actor) -> bool {
        let Actor::Thread(id) = actor else {
            return true;
        };
        let turn = &mut self.turns[id as usize];
        *turn = match *turn {
            Turn::Queued | Turn::Woken => return false,
            Turn::Asleep(_) => Turn::Woken,
            _ => Turn::Queued,
        };
        true
    }

    pub fn poise(&mut self, actor: Actor) {
        match actor {
            Actor::Thread(id) => self.turns[id as usize] = Turn::Poised,
            Actor::Async(id) => _ = self.poised_operations.insert(id),
        }
        self.newly_poised.push(actor);
    }

    pub fn is_poised(&self, actor: Actor) -> bool {
        match actor {
            Actor::Thread(id) => self.turns.get(id) == Some(&Turn::Poised),
            Actor::Async(id) => self.poised_operations.contains(&id),
        }
    }

    pub fn threads_with(&self, is_wanted: impl Fn(Turn) -> bool) -> impl Iterator<Item = ThreadId> {
        let turns = self.turns.ids().zip(self.turns.iter());
        turns
            .filter(move |(_, turn)| is_wanted(**turn))
            .map(|it| it.0)
    }

    pub fn poised(&self) -> impl Iterator<Item = Actor> {
        let threads = self
            .threads_with(|it| it == Turn::Poised)
            .map(Actor::Thread);
        threads.chain(self.poised_operations.iter().copied().map(Actor::Async))
    }

    /// Lets those who stand at a choice run without one.
    pub fn release_poised(&mut self) {
        for actor in self.poised().collect::<Vec<_>>() {
            self.enqueue(actor);
        }
        self.poised_operations.clear();
    }

    /// Who goes round a loop, once nothing can move any more.
    pub fn loops(&self) -> Loops {
        let is_spinning = self.turns.iter().any(|it| *it == Turn::Spinning);
        let looping =
            self.turns
                .ids()
                .zip(self.turns.iter())
                .filter_map(|(id, &turn)| match turn {
                    Turn::Asleep(polled) => Some((id, Some(polled))),
                    _ if is_spinning && self.spinners.contains(&id) => {
                        let polled = self.polls.of(id).iter().map(|it| it.polled);
                        Some((id, foremost(polled)))
                    }
                    _ => None,
                });
        looping.collect()
    }

    /// The hash of a settled state, and the work that it took.
    pub fn fingerprint(
        &self,
        setup: &Setup,
        foresight: &Foresight,
        heeds_observers: bool,
    ) -> (u64, u64) {
        let mut stamps = Stamps(Vec::with_capacity(64));
        self.digest(setup, foresight, heeds_observers, &mut stamps);
        let mut stamps = stamps.0;
        stamps.sort_unstable();
        stamps.dedup();
        self.world.drop_settled(setup, foresight, &mut stamps);
        let mut hasher = Hasher::new(&stamps);
        self.digest(setup, foresight, heeds_observers, &mut hasher);
        (hasher.finish(), hasher.words)
    }

    fn digest(
        &self,
        setup: &Setup,
        foresight: &Foresight,
        heeds_observers: bool,
        into: &mut impl Digest,
    ) {
        let Self {
            world,
            turns,
            polls,
            audit,
            // In a settled state nobody is queued, and every operation that can land is poised.
            queue: _,
            poised_operations: _,
            newly_poised: _,
            // These decide only when the scheduler looks at something.
            work: _,
            pace: _,
            idle: _,
            has_moved: _,
            // This only words a deadlock.
            spinners: _,
        } = self;
        world.digest(setup, foresight, heeds_observers, into);
        turns.iter().for_each(|it| into.put(it));
        into.plain(|into| polls.digest(setup, world, into));
        audit.digest(into);
    }
}
