//! One schedule in which the caller makes every choice.

use std::collections::BTreeMap;

use super::execution::{Execution, Turn};
use super::replay::Transcript;
use super::{Gate, Search, Until};
use crate::observe::{Fault, Obstacle, Recorder, Stance, Step};
use crate::rules::{Next, Polled};
use crate::schedule::{Move, Plan};
use crate::setup::{Point, Setup, ThreadId};
use crate::state::{Actor, Recall, Status};
use crate::{Agent, Options, limits};

/// The most rounds for which actors are let run. They may be in a loop that never waits.
const ROUNDS: usize = 4096;

pub(crate) struct ByHand<'a> {
    search: Search<'a>,
    run: Execution,
    options: &'a Options,
    /// The choices that were made before the rest was left to run.
    plan: Option<Plan>,
    pub is_over: bool,
}

impl<'a> ByHand<'a> {
    pub fn new(setup: &'a Setup<'a>, options: &'a Options) -> Self {
        let mut this = Self::at(setup, options, Execution::new(setup, Recall::Nothing));
        this.search.settle(&mut this.run);
        this.go_on_to_a_choice();
        this
    }

    fn at(setup: &'a Setup<'a>, options: &'a Options, run: Execution) -> Self {
        let mut search = Search::new(setup, options).until(Until::End);
        search.gate = Gate::All;
        search.transcript = Some(Transcript::default());
        search.observers.recorder = Some(Recorder::new(setup, [], false));
        Self {
            search,
            run,
            options,
            plan: None,
            is_over: false,
        }
    }

    /// Each agent that can move takes one step, in the order given.
    pub fn step(&mut self, agents: &[Agent]) {
        self.round(agents);
        self.go_on_to_a_choice();
    }

    /// They take turns until none of them can move, or there is a new fault.
    pub fn run(&mut self, agents: &[Agent]) {
        let known = self.faults().len();
        for _ in 0..ROUNDS {
            if !self.round(agents) || self.faults().len() > known {
                break;
            }
        }
        self.go_on_to_a_choice();
    }

    pub fn finish(&mut self) {
        if !self.is_over {
            self.plan = Some(self.plan());
            self.search.run_to_end(&mut self.run, false);
            self.is_over = true;
        }
    }

    /// Says whether any of them moved.
    fn round(&mut self, agents: &[Agent]) -> bool {
        let mut movers = self.movers();
        let mut has_moved = false;
        for agent in agents {
            let Some(&actor) = movers.get(agent).filter(|&&it| self.run.is_poised(it)) else {
                continue;
            };
            if !self.search.must_stop() {
                movers.retain(|_, it| *it != actor);
                let variant = self.search.rules(&mut self.run.world).variants(actor)[0];
                self.search.make(&mut self.run, Move { actor, variant });
                has_moved = true;
            }
        }
        has_moved
    }

    /// Each agent that can move, with the actor that takes its step. Of lanes that take one
    /// together, that is the last to come.
    fn movers(&self) -> BTreeMap<Agent, Actor> {
        let mut movers = BTreeMap::new();
        if self.is_over {
            return movers;
        }
        let mut trial = Self::at(self.search.setup, self.options, self.run.clone());
        for actor in self.run.poised() {
            movers.insert(self.agent(actor), actor);
            if let Next::Step(step) = trial
                .search
                .rules(&mut trial.run.world)
                .next(actor, limits::STEPS)
            {
                movers.extend(
                    step.lanes
                        .iter()
                        .map(|&it| (self.agent(Actor::Thread(it)), actor)),
                );
            }
        }
        movers
    }

    /// If nobody can move, lets time pass, or else judges the schedule.
    fn go_on_to_a_choice(&mut self) {
        self.is_over = self.is_over || self.search.moves(&mut self.run).is_empty();
    }

    /// What would happen if these agents took a step.
    pub fn preview(&self, agents: &[Agent]) -> Vec<Step> {
        let mut trial = Self::at(self.search.setup, self.options, self.run.clone());
        trial.round(agents);
        trial.take_steps()
    }

    /// What has happened since the last call.
    pub fn take_steps(&mut self) -> Vec<Step> {
        let recorder = self.search.observers.recorder.as_mut();
        recorder.map_or_else(Vec::new, |it| std::mem::take(&mut it.log).steps)
    }

    pub fn recorder(&self) -> &Recorder {
        (self.search.observers.recorder.as_ref()).expect("it has one from the start")
    }

    pub fn faults(&self) -> &[Fault] {
        &self.search.findings.faults
    }

    pub fn obstacle(&self) -> Option<&(Obstacle, Option<Point>)> {
        self.search.findings.obstacle.as_ref()
    }

    /// How to run the same schedule again.
    pub fn plan(&self) -> Plan {
        let so_far = || {
            let transcript = self.search.transcript.clone().unwrap_or_default();
            transcript.plan(false, false)
        };
        self.plan.clone().unwrap_or_else(so_far)
    }

    /// Every thread that has started, and then every operation that can land. One that has exited
    /// has no place.
    pub fn stances(&self) -> Vec<(Agent, Stance, Option<Point>)> {
        let world = &self.run.world;
        let threads = (0..world.threads.ids().end).map(Actor::Thread);
        let operations = self.run.poised_operations.iter().copied().map(Actor::Async);
        let movers = self.movers();
        let describe = |actor| {
            let stance = match actor {
                _ if movers.contains_key(&self.agent(actor)) => Stance::Ready,
                Actor::Thread(id) => self.hindrance(id)?,
                Actor::Async(_) => return None,
            };
            let point = (stance != Stance::Exited).then(|| world.point(actor));
            Some((self.agent(actor), stance, point))
        };
        threads.chain(operations).filter_map(describe).collect()
    }

    /// Why a thread cannot move, if it has started.
    fn hindrance(&self, id: ThreadId) -> Option<Stance> {
        let Some(thread) = self.run.world.threads.get(id) else {
            return Some(Stance::Exited);
        };
        Some(match (thread.status, self.run.turns.get(id)) {
            (Status::Unstarted, _) => return None,
            (Status::Exited, _) => Stance::Exited,
            (Status::Halted, _) => Stance::Halted,
            (Status::Gathering(_), _) => Stance::AwaitsLanes,
            (Status::AtNamed(barrier), _) => Stance::AtNamed(barrier),
            (Status::AtCluster, _) => Stance::AtCluster,
            (Status::AwaitingGroup, _) => Stance::AwaitsGroup,
            (Status::AwaitingRegisters, _) => Stance::AwaitsRegisters,
            (Status::AwaitingTensorMemory, _) => Stance::AwaitsTensorMemory,
            (_, Some(&Turn::Asleep(Polled::Mbarrier(address)))) => Stance::AtMbarrier(address),
            (_, Some(&Turn::Asleep(Polled::Memory { address, .. }))) => Stance::Polls(address),
            (Status::Running, _) => Stance::Loops,
        })
    }

    fn agent(&self, actor: Actor) -> Agent {
        match actor {
            Actor::Thread(id) => self.search.setup.shape.agent(id),
            Actor::Async(id) => Agent::Copy(self.run.world.in_flight[&id].label),
        }
    }
}
