//! Which threads have come to which waits, to find one that a wrong condition keeps a thread from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::skip::{Omission, Skip, nearest_above};
use super::{Action, Fault, Step, Violation};
use crate::Agent;
use crate::ptx::ir::{GroupKind, Op};
use crate::setup::{Line, Point, Setup};

#[derive(Default)]
pub(crate) struct Visits {
    /// One instruction of each line that waits, and who has been there.
    waits: FxHashMap<Line, (Point, FxHashSet<Agent>)>,
    latest_waits: FxHashMap<Agent, Line>,
    /// The lines of the races that are to be explained.
    accesses: FxHashMap<Line, Accessors>,
}

#[derive(Default)]
struct Accessors {
    agents: FxHashSet<Agent>,
    /// The waits from which some of them have come.
    waits: FxHashSet<Line>,
}

impl Visits {
    pub fn follow(&mut self, setup: &Setup, fault: &Fault) {
        if let Violation::Race(_) = fault.violation {
            for party in &fault.parties {
                self.accesses
                    .entry(party.point.line(setup.module))
                    .or_default();
            }
        }
    }

    /// Takes in one event.
    pub fn add(&mut self, step: &Step) {
        if self.accesses.is_empty() {
            return;
        }
        if step.is_wait() || matches!(step.action, Action::AwaitGroups { .. }) {
            let (_, agents) =
                (self.waits.entry(step.line)).or_insert_with(|| (step.point, Default::default()));
            agents.insert(step.crowd.first);
            self.latest_waits.insert(step.crowd.first, step.line);
        } else if let Some(Accessors { agents, waits }) = self.accesses.get_mut(&step.line) {
            agents.insert(step.crowd.first);
            waits.extend(self.latest_waits.get(&step.crowd.first));
        }
    }

    /// The wait just above an access of a race, if the racing thread never takes it, and another
    /// thread goes from it to the access.
    pub fn skip(&self, setup: &Setup, fault: &Fault) -> Option<Skip> {
        let Violation::Race(race) = &fault.violation else {
            return None;
        };
        let threads = [race.later.0, race.earlier.0].map(|it| setup.shape.agent(it));
        (threads.into_iter().zip(&fault.parties))
            .find_map(|(agent, party)| self.skip_by(setup, agent, party.point))
    }

    fn skip_by(&self, setup: &Setup, agent: Agent, access: Point) -> Option<Skip> {
        // A barrier in between may be how one thread's wait is meant to reach the others.
        let (wait, ()) = nearest_above(setup, access, |op| match op {
            Op::WaitGroup { kind, .. } => (*kind != GroupKind::Wgmma).then_some(()),
            Op::Mbarrier(_) | Op::NamedBarrier(_) | Op::ClusterWait { .. } | Op::Warp(_) => {
                Some(())
            }
            _ => None,
        })?;
        let place = |point| setup.points.place(setup.module, point);
        let source = place(wait).source()?.clone();
        let accessors = &self
            .accesses
            .get(&access.line(setup.module))
            .filter(|it| it.agents.contains(&agent))?;
        let mut is_taken_by_others = false;
        for (line, (point, agents)) in &self.waits {
            let place = place(*point);
            let is_there = place.source() == Some(&source);
            if (is_there || place.rivals.contains(&source)) && agents.contains(&agent) {
                return None;
            }
            is_taken_by_others |= is_there && accessors.waits.contains(line);
        }
        is_taken_by_others.then_some(Skip {
            agent,
            point: wait,
            omission: Omission::Always,
        })
    }
}
