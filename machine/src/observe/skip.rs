//! A wait or an arrival that a thread has left out, and how to find one.

use super::mentions::{arrival_at, may_name};
use super::{Action, BarrierId, Cause, Fault, Log, Party, Step, Violation};
use crate::Agent;
use crate::ptx::ir::{MbarrierAction, NamedAction, Op};
use crate::setup::{Point, Setup, owner};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Skip {
    pub agent: Agent,
    pub point: Point,
    pub omission: Omission,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Omission {
    /// It did test the barrier there, in vain.
    AfterVainTest,
    BetweenArrivals,
    Always,
    /// It first takes it after it has written the bytes of a race twice, or read them once.
    UntilRefill,
    UntilRead,
    /// The point is an arrival, which every thread has gone past.
    Arrival,
    /// The point is a wait for groups, and no commit has come since the operation.
    Commit,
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
                    point: tried.or_else(|| wait_between(setup, step.point, point))?,
                    omission: tried.map_or(Omission::BetweenArrivals, |_| Omission::AfterVainTest),
                });
            }
        }
        None
    }

    /// For a phase that lacks arrivals, the only line of its function whose arrival there was always gone past.
    /// `executed` tells, by `Pc`, which instructions some thread ran.
    pub fn of_arrival(setup: &Setup, fault: &Fault, executed: &[bool]) -> Option<Self> {
        let Party { agent, point } = fault.parties[0];
        let code = setup.module.function_at(point.pc).code.clone();
        let (start, ran) = (code.start, |pc| executed[pc as usize]);
        let Violation::Deadlock(deadlock) = &fault.violation else {
            return None;
        };
        let Cause::Arrivals(awaited) = deadlock.waiters[0].cause else {
            return None;
        };
        let arrivals = code.filter(|&pc| arrival_at(setup.op(pc)).is_some());
        // The instructions with which it was always left out.
        let left_out = |pc| match (start..pc)
            .rfind(|&it| ran(it))
            .map(|it| (it, setup.op(it)))
        {
            Some((from, &Op::Branch(target))) => {
                (target > pc && ran(target)).then_some(from..target)
            }
            _ => (setup.module.code[pc as usize].guard.is_some() && ran(pc - 1) && ran(pc + 1))
                .then_some(pc..pc),
        };
        let position = |pc| setup.points.position(setup.module, Point { pc, ..point });
        let (taken, others): (Vec<_>, Vec<_>) = arrivals.partition(|&it| ran(it));
        let taken = Vec::from_iter(taken.into_iter().map(position));
        // A compiler's copy of a loop may be left out whole, while threads hang in another.
        let is_gone_past = |pc| {
            let mut copies = others.iter().filter(|&&it| position(it) == position(pc));
            left_out(pc).is_some_and(|mut code| {
                !code.any(|it| may_wait(setup.op(it))) || copies.all(|&it| left_out(it).is_some())
            })
        };
        let mut skipped = (others.iter().copied())
            .filter(|&pc| pc > start && !taken.contains(&position(pc)) && is_gone_past(pc))
            .filter(|&pc| {
                let pointee = arrival_at(setup.op(pc)).and_then(|it| setup.module.pointee(pc, it));
                pointee.is_none_or(|it| may_name(setup, it, awaited))
            });
        let pc = skipped.next()?;
        (skipped.all(|it| position(it) == position(pc))).then_some(Self {
            agent,
            point: Point { pc, ..point },
            omission: Omission::Arrival,
        })
    }
}

fn may_wait(op: &Op) -> bool {
    match op {
        Op::Mbarrier(it) => matches!(it.action, MbarrierAction::Test { .. }),
        Op::NamedBarrier(it) => !matches!(it.action, NamedAction::Arrive),
        _ => false,
    }
}

/// The nearest line above an arrival that uses a barrier, if it is a wait that can follow an `earlier` arrival.
fn wait_between(setup: &Setup, earlier: Point, arrival: Point) -> Option<Point> {
    let is_wait = |op: &Op| match op {
        Op::Mbarrier(it) => Some(matches!(it.action, MbarrierAction::Test { .. })),
        Op::NamedBarrier(it) => {
            Some(!it.aligns_block() && !matches!(it.action, NamedAction::Arrive))
        }
        _ => None,
    };
    let (wait, true) = nearest_above(setup, arrival, is_wait)? else {
        return None;
    };
    let position = |pc| setup.points.position(setup.module, Point { pc, ..wait });
    let code = setup.module.function_at(wait.pc).code.clone();
    let waits = code.filter(|&pc| is_wait(setup.op(pc)) == Some(true));
    // Each lap may call the function anew.
    let can_follow = |pc| wait.context != 0 || setup.module.reaches([earlier.pc].into_iter(), pc);
    let mut copies = waits.filter(|&pc| position(pc) == position(wait.pc));
    copies.any(can_follow).then_some(wait)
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
