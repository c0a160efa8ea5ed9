//! All that the axioms allow a program to do.

use std::collections::{BTreeMap, BTreeSet};

use super::axioms::{Execution, Graph};
use super::program::{Location, MBARRIER, Outcome, Program};
use super::{candidates, interleave};

/// What the plainest execution that does something must contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    /// No more than that the threads take turns.
    Nothing,
    /// A read of an older write, or writes that take effect out of turn.
    WeakOrder,
    /// A cycle in program order, reads-from and Fence-SC order.
    LoadBuffering,
}

#[derive(Default)]
pub struct Allowed {
    pub outcomes: BTreeMap<Outcome, Needs>,
    pub race: Option<Needs>,
    /// Whether some execution would have a race if Fence-SC order did not synchronize.
    pub relies_on_fence_sc: bool,
}

impl Allowed {
    pub fn of(program: &Program) -> Self {
        let (mut allowed, locations) = (Self::default(), program.locations());
        candidates::for_each(program, |events| {
            let graph = Graph::new(program, events);
            let with_result = events.iter().filter(|it| it.instruction.result.is_some());
            let registers: Outcome = with_result.map(|it| it.result).collect();
            let mut is_possible = false;
            for execution in graph.executions() {
                let needs = if execution.has_load_buffering() {
                    Needs::LoadBuffering
                } else {
                    Needs::WeakOrder
                };
                for words in final_words(&execution, &locations) {
                    is_possible = true;
                    allowed.add([&registers[..], &words].concat(), needs);
                    if execution.has_race() {
                        allowed.race = allowed.race.into_iter().chain([needs]).min();
                    }
                }
            }
            if is_possible {
                allowed.relies_on_fence_sc |= graph.races_without_fence_sc();
                for words in interleave::final_words(events, &graph.issue_order()) {
                    let outcome = [&registers[..], &words].concat();
                    let needs = allowed.outcomes.get_mut(&outcome);
                    *needs.expect("the axioms allow every interleaving") = Needs::Nothing;
                }
            }
        });
        allowed
    }

    fn add(&mut self, outcome: Outcome, needs: Needs) {
        let least = self.outcomes.entry(outcome).or_insert(needs);
        *least = needs.min(*least);
    }

    /// Whether the outcome is allowed, though no interleaving gives it.
    pub fn is_weak(&self, outcome: &Outcome) -> bool {
        self.outcomes.get(outcome) > Some(&Needs::Nothing)
    }
}

/// No axiom speaks of the coherence orders of two locations at once, so every combination is allowed.
fn final_words(execution: &Execution, locations: &BTreeSet<Location>) -> Vec<Vec<u32>> {
    let mut all = vec![Vec::new()];
    for &location in locations {
        let values = execution.final_values(location);
        if values.is_empty() {
            return Vec::new();
        }
        if location != MBARRIER {
            let pairs = all
                .iter()
                .flat_map(|start| values.iter().map(move |&end| (start, end)));
            all = pairs
                .map(|(start, end)| [&start[..], &[end]].concat())
                .collect();
        }
    }
    all
}
