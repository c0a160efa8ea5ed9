//! A wait that a thread has left out, and how to find one between two of its arrivals.

use super::{Action, BarrierId, Fault, Log, Party, Step, Violation};
use crate::Agent;
use crate::ptx::ir::{MbarrierAction, NamedAction, Op};
use crate::setup::{Point, Setup, owner};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Skip {
    pub agent: Agent,
    pub wait: Point,
    pub omission: Omission,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Omission {
    /// It did test the barrier there, in vain.
    AfterVainTest,
    BetweenArrivals,
    Always,
}

impl Skip {
    /// For an arrival that comes too soon, if its thread has passed no wait since it last came there.
    pub fn before(setup: &Setup, log: &Log, fault: &Fault) -> Option<Self> {
        let home = match fault.violation {
            Violation::UnobservedPhase { barrier, .. }
            | Violation::ArrivalRange { barrier, .. } => owner(barrier),
            Violation::Rearrival { .. } | Violation::CanRearrive { .. } => None,
            _ => return None,
        };
        let Party { agent, point } = fault.parties[0];
        let line = point.line(setup.module);
        // A loop over the blocks of a cluster arrives on each with no wait between.
        let is_last_lap = |step: &Step| match (step.action, step.barrier_id()) {
            (Action::Update { update, .. }, Some(BarrierId::Mbarrier(at))) => {
                step.line == line && update.arrives() && owner(at) == home
            }
            (Action::Arrive { waits: false, .. }, _) => step.line == line,
            _ => false,
        };
        // A gap in the log may hide a wait.
        let latest = log.steps.iter().rev().zip((0..log.count).rev());
        let latest = latest.map_while(|(step, serial)| (step.serial == serial).then_some(step));
        let mut tried = None;
        for step in latest.filter(|it| it.crowd.holds(agent)) {
            if step.is_vain() {
                tried = tried.or(Some(step.point));
            } else if step.is_wait() {
                return None;
            } else if is_last_lap(step) {
                return Some(Self {
                    agent,
                    wait: tried.or_else(|| wait_above(setup, point))?,
                    omission: tried.map_or(Omission::BetweenArrivals, |_| Omission::AfterVainTest),
                });
            }
        }
        None
    }
}

/// The nearest line above an arrival that uses a barrier, if it is a wait.
fn wait_above(setup: &Setup, arrival: Point) -> Option<Point> {
    let (point, is_wait) = nearest_above(setup, arrival, |op| match op {
        Op::Mbarrier(it) => Some(matches!(it.action, MbarrierAction::Test { .. })),
        Op::NamedBarrier(it) => {
            Some(!it.aligns_block() && !matches!(it.action, NamedAction::Arrive))
        }
        _ => None,
    })?;
    is_wait.then_some(point)
}

/// Of the instructions that have a rank, the highest on the nearest line above a point. This goes by
/// the source, since a compiler leaves no trace of a wait in the laps that it knows to skip it.
pub(super) fn nearest_above<T: Ord>(
    setup: &Setup,
    below: Point,
    rank: impl Fn(&Op) -> Option<T>,
) -> Option<(Point, T)> {
    let position = |point| setup.points.position(setup.module, point);
    let (home, end) = position(below);
    let code = setup.module.function_at(below.pc).code.clone();
    let above = code.filter_map(|pc| {
        let (rank, point) = (rank(setup.op(pc))?, Point { pc, ..below });
        let (file, line) = position(point);
        (file == home && line < end).then_some((line, rank, std::cmp::Reverse(point)))
    });
    above.max().map(|(_, rank, point)| (point.0, rank))
}
