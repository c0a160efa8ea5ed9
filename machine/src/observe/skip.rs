//! Finds the wait that a thread has left out between two of its arrivals.

use super::{Action, BarrierId, Fault, Log, Party, Step, Violation};
use crate::Agent;
use crate::ptx::ir::{MbarrierAction, NamedAction, Op};
use crate::setup::{Point, Setup, owner};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Skip {
    pub agent: Agent,
    pub wait: Point,
    /// Whether it did test the barrier there, in vain.
    pub has_tried: bool,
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
                    has_tried: tried.is_some(),
                });
            }
        }
        None
    }
}

/// The nearest line above an arrival that uses a barrier, if it is a wait. This goes by the source,
/// since a compiler leaves no trace of a wait in the laps that it knows to skip it.
fn wait_above(setup: &Setup, arrival: Point) -> Option<Point> {
    let position = |point| setup.points.position(setup.module, point);
    let (home, end) = position(arrival);
    let code = setup.module.function_at(arrival.pc).code.clone();
    let above = code.filter_map(|pc| {
        let is_wait = match setup.op(pc) {
            Op::Mbarrier(it) => matches!(it.action, MbarrierAction::Test { .. }),
            Op::NamedBarrier(it) => !it.aligns_block() && !matches!(it.action, NamedAction::Arrive),
            _ => return None,
        };
        let point = Point { pc, ..arrival };
        let (file, line) = position(point);
        (file == home && line < end).then_some((line, is_wait, std::cmp::Reverse(point)))
    });
    let (_, is_wait, point) = above.max()?;
    is_wait.then_some(point.0)
}
