//! Runs one given schedule, and writes one down.

use std::collections::BTreeSet;

use super::execution::{Execution, Turn};
use super::{Gate, Route, Search, sample, spin};
use crate::rules::Variant;
use crate::schedule::{Move, Plan};
use crate::state::{Actor, Recall};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// A move named an actor that could not take a step.
    Misfit,
    Livelock,
    Other,
}

/// What has happened in a schedule that is being written down.
#[derive(Clone, Default)]
pub(super) struct Transcript {
    /// Each step with its line.
    pub steps: Vec<(Move, u32)>,
    /// The lines on which an actor has stood at a choice, whether or not it was picked.
    pub choices: BTreeSet<u32>,
}

impl Transcript {
    pub fn plan(self, every_line: bool, is_endless: bool) -> Plan {
        let Self {
            steps,
            choices: mut lines,
        } = self;
        lines.extend(steps.iter().map(|it| it.1).filter(|_| every_line));
        let moves = steps
            .iter()
            .filter(|it| lines.contains(&it.1))
            .map(|it| it.0)
            .collect();
        Plan::Moves {
            lines,
            moves,
            is_endless,
        }
    }
}

impl Search<'_> {
    pub fn replay(&mut self, route: &Route) -> Ending {
        let ending = match route {
            Route::Planned(Plan::Sampled { seed, starved }) => {
                sample::run(self, *seed, *starved);
                return Ending::Other;
            }
            Route::Planned(Plan::Moves {
                lines,
                moves,
                is_endless,
            }) => self.follow(Gate::Lines(lines.clone()), moves, *is_endless),
            Route::Choices(contention, moves, is_endless) => {
                self.follow(Gate::Contended(contention.clone()), moves, *is_endless)
            }
        };
        self.schedules += 1;
        self.file(|| route.clone());
        ending
    }

    fn follow(&mut self, gate: Gate, moves: &[Move], is_endless: bool) -> Ending {
        let is_stale = |it: &Move| matches!(it.variant, Variant::Stale(_));
        let recall = match &gate {
            Gate::Contended(contention) => contention.recall(),
            _ if moves.iter().any(is_stale) => Recall::Everything,
            _ => Recall::Nothing,
        };
        self.gate = gate;
        let run = &mut Execution::new(self.setup, recall);
        self.settle(run);
        for &chosen in moves {
            while !self.can_move(run, chosen.actor) {
                if self.is_exhausted || !self.let_time_pass(run) {
                    return Ending::Misfit;
                }
            }
            self.make(run, chosen);
        }
        // A schedule stops at its finding.
        self.run_to_end(run, is_endless)
    }

    /// Takes the remaining steps as they come, and judges the schedule.
    pub(super) fn run_to_end(&mut self, run: &mut Execution, is_endless: bool) -> Ending {
        let transcript = self.transcript.take();
        self.gate = Gate::None;
        let is_cycle = is_endless && spin::look_for_cycle(self, run, spin::Among::Livelock);
        run.release_poised();
        self.settle(run);
        let mut has_gone_on = false;
        while !self.is_exhausted && self.let_time_pass(run) {
            has_gone_on = true;
        }
        self.conclude(run);
        self.transcript = transcript;
        if is_cycle && !has_gone_on {
            Ending::Livelock
        } else {
            Ending::Other
        }
    }

    fn can_move(&self, run: &Execution, actor: Actor) -> bool {
        let is_set_aside = |id| matches!(run.turns.get(id), Some(Turn::Asleep(_) | Turn::Spinning));
        match actor {
            Actor::Thread(id) if is_set_aside(id) => matches!(self.gate, Gate::Lines(_)),
            _ => run.is_poised(actor),
        }
    }

    /// A route in terms of the program alone: which actor takes each step on the lines where the
    /// search had a choice, or on `every_line`.
    pub fn write_down(mut self, route: &Route, every_line: bool) -> Plan {
        let is_endless = match route {
            Route::Planned(plan) => return plan.clone(),
            Route::Choices(_, _, is_endless) => *is_endless,
        };
        self.transcript = Some(Transcript::default());
        if every_line || matches!(route, Route::Choices(_, moves, _) if !moves.is_empty()) {
            self.replay(route);
        }
        (self.transcript.unwrap_or_default()).plan(every_line, is_endless)
    }
}
