//! All that the axioms allow a program to do.

use std::collections::BTreeMap;

use super::axioms::Graph;
use super::candidates;
use super::program::{MBARRIER, Outcome, Program};

/// What the plainest execution that does something must contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    NoCycle,
    /// A cycle in program order, reads-from and Fence-SC order together.
    FenceCycle,
    /// A cycle in program order and reads-from.
    LoadBuffering,
}

#[derive(Default)]
pub struct Allowed {
    pub outcomes: BTreeMap<Outcome, Needs>,
    pub race: Option<Needs>,
}

impl Allowed {
    pub fn of(program: &Program) -> Self {
        let (mut allowed, locations) = (Self::default(), program.locations());
        candidates::for_each(program, |events| {
            let graph = Graph::new(program, events);
            let with_result = events.iter().filter(|it| it.instruction.result.is_some());
            let registers: Outcome = with_result.map(|it| it.result).collect();
            for execution in graph.executions() {
                // No axiom speaks of the coherence orders of two locations at once.
                let mut outcomes = vec![registers.clone()];
                for &location in &locations {
                    let values = execution.final_values(location);
                    let shown = usize::from(location != MBARRIER);
                    let extend = |start: &Outcome| -> Vec<Outcome> {
                        let ends = values.chunks(1);
                        ends.map(|end| [start, &end[..shown]].concat()).collect()
                    };
                    outcomes = outcomes.iter().flat_map(extend).collect();
                    if outcomes.is_empty() {
                        break;
                    }
                }
                if outcomes.is_empty() {
                    continue;
                }
                let needs = match (graph.has_load_buffering(), execution.has_fence_cycle()) {
                    (true, _) => Needs::LoadBuffering,
                    (false, true) => Needs::FenceCycle,
                    (false, false) => Needs::NoCycle,
                };
                allowed.add(outcomes, needs, execution.has_race());
            }
        });
        allowed
    }

    fn add(&mut self, outcomes: Vec<Outcome>, needs: Needs, has_race: bool) {
        for outcome in outcomes {
            let least = self.outcomes.entry(outcome).or_insert(needs);
            *least = needs.min(*least);
        }
        if has_race {
            self.race = Some(self.race.map_or(needs, |least| needs.min(least)));
        }
    }
}
