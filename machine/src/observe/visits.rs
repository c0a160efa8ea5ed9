//! Which threads have come to which waits, to find one that a wrong condition keeps a thread from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::skip::{Omission, Skip, nearest_above};
use super::{Action, Fault, Step, Violation};
use crate::Agent;
use crate::ptx::ir::{GroupKind, Op};
use crate::setup::{Line, Point, Setup};

#[derive(Default)]
pub(crate) struct Visits {
    /// One instruction of each line that waits, and when each thread first came there.
    waits: FxHashMap<Line, (Point, FxHashMap<Agent, u64>)>,
    latest_waits: FxHashMap<Agent, Line>,
    /// The lines of the races that are to be explained.
    accesses: FxHashMap<Line, Accessors>,
    /// The events so far.
    now: u64,
}

#[derive(Default)]
struct Accessors {
    agents: FxHashSet<Agent>,
    /// The waits from which some of them have come.
    waits: FxHashSet<Line>,
    /// The addresses that are raced for.
    addresses: FxHashSet<u64>,
    /// Who has touched each of those, and when for the first time and the second.
    uses: FxHashMap<(Agent, u64), (u64, Option<u64>)>,
}

impl Visits {
    pub fn follow(&mut self, setup: &Setup, fault: &Fault) {
        if let Violation::Race(race) = fault.violation {
            for party in &fault.parties {
                let line = party.point.line(setup.module);
                (self.accesses.entry(line).or_default().addresses).insert(race.address);
            }
        }
    }

    /// Takes in one event.
    pub fn add(&mut self, step: &Step) {
        if self.accesses.is_empty() {
            return;
        }
        self.now += 1;
        let (agent, now) = (step.crowd.first, self.now);
        if step.is_wait() || matches!(step.action, Action::AwaitGroups { .. }) {
            let (_, agents) =
                (self.waits.entry(step.line)).or_insert_with(|| (step.point, Default::default()));
            agents.entry(agent).or_insert(now);
            self.latest_waits.insert(agent, step.line);
        } else if let Some(accessors) = self.accesses.get_mut(&step.line) {
            accessors.agents.insert(agent);
            accessors.waits.extend(self.latest_waits.get(&agent));
            for &address in
                (accessors.addresses.iter()).filter(|&&it| step.distance_to(it) == Some(0))
            {
                let uses = accessors.uses.entry((agent, address));
                uses.and_modify(|it| it.1 = it.1.or(Some(now)))
                    .or_insert((now, None));
            }
        }
    }

    /// The wait just above an access of a race, if the racing thread never takes it, and another
    /// thread goes from it to the access. Or if it takes it only from too late a lap on.
    pub fn skip(&self, setup: &Setup, fault: &Fault) -> Option<Skip> {
        let Violation::Race(race) = &fault.violation else {
            return None;
        };
        let mut sides = [race.later, race.earlier].into_iter().zip(&fault.parties);
        sides.find_map(|((thread, class), party)| {
            let agent = setup.shape.agent(thread);
            self.skip_by(setup, agent, party.point, race.address, class.writes())
        })
    }

    fn skip_by(
        &self,
        setup: &Setup,
        agent: Agent,
        access: Point,
        address: u64,
        writes: bool,
    ) -> Option<Skip> {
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
        let (mut is_taken_by_others, mut first) = (false, None::<u64>);
        for (line, (point, agents)) in &self.waits {
            let place = place(*point);
            let is_there = place.source() == Some(&source);
            if is_there || place.rivals.contains(&source) {
                first = first.into_iter().chain(agents.get(&agent).copied()).min();
            }
            is_taken_by_others |= is_there && accessors.waits.contains(line);
        }
        let omission = match first {
            None => is_taken_by_others.then_some(Omission::Always)?,
            // A ring's first lap fills its stages without a wait.
            Some(first) => match *accessors.uses.get(&(agent, address))? {
                (_, reuse) if writes => (reuse? < first).then_some(Omission::UntilRefill)?,
                (read, _) => (read < first).then_some(Omission::UntilRead)?,
            },
        };
        Some(Skip {
            agent,
            point: wait,
            omission,
        })
    }
}
