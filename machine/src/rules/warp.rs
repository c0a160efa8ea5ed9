//! Warp operations that name their lanes (PTX 9.7.9.6 and 9.7.13.2 to 9.7.13.14).

use smallvec::SmallVec;

use super::gather::{self, Lanes};
use super::{Rules, Taken, Variant};
use crate::observe::Action;
use crate::ptx::ir::{Op, Operand, Reg, Warp, WarpAction};
use crate::setup::{Setup, ThreadId, WARP};
use crate::state::{Context, Status, World};
use crate::value::Value;

/// A lane's number, and the value that it brings.
type Contribution = (u32, Value);

fn instruction<'m>(setup: &Setup<'m>, context: &Context) -> &'m Warp {
    match setup.op(context.point.pc) {
        Op::Warp(warp) => warp,
        op => unreachable!("a lane at {op:?} came to a warp operation"),
    }
}

pub(super) fn exchange(rules: &mut Rules, lanes: &[ThreadId]) -> Taken {
    let setup = rules.setup;
    // Of these operations only `bar.warp.sync` orders memory.
    if instruction(setup, rules.world.context(lanes[0])).action == WarpAction::Sync {
        let pooled = gather::pool(rules, lanes);
        for &lane in lanes {
            rules.emit_thread(lane, Action::SyncWarp);
            rules.world.thread_mut(lane).view.join(&pooled);
            rules.world.resume(lane);
        }
        return Taken::Yields;
    }
    let contribution = |&lane: &ThreadId| {
        let context = rules.world.context(lane);
        (
            setup.shape.lane_of(lane),
            context.get(instruction(setup, context).value),
        )
    };
    let all: SmallVec<[Contribution; WARP as usize]> = lanes.iter().map(contribution).collect();
    let marked = lanes.iter().zip(&all).find(|(_, it)| it.1.is_unwritten());
    let their_source = marked.and_then(|(&lane, _)| rules.world.context(lane).unwritten_read);
    for (&lane, &own) in lanes.iter().zip(&all) {
        let context = &mut rules.world.thread_mut(lane).context;
        context.unwritten_read = context.unwritten_read.or(their_source);
        let warp = instruction(setup, context);
        let (value, predicate) = result(warp, context, own, &all);
        for (dst, value) in [(warp.dst, value), (warp.predicate_dst, predicate)] {
            dst.into_iter().for_each(|dst| context.set(dst, value));
        }
    }
    let action = instruction(setup, rules.world.context(lanes[0])).action;
    let past = gather::disperse(rules, lanes);
    if matches!(action, WarpAction::MatchAny { .. }) && !rules.world.mbarriers.is_empty() {
        (lanes.iter()).for_each(|&it| rules.world.thread_mut(it).view.match_lanes(&past));
    }
    Taken::Yields
}

/// What one lane gets in its destination, and in its predicate destination.
fn result(
    warp: &Warp,
    context: &mut Context,
    own: Contribution,
    all: &[Contribution],
) -> (Value, Value) {
    let members = || all.iter().fold(0, |mask, (lane, _)| mask | 1u64 << lane);
    let lanes_where = |test: &dyn Fn(Value) -> Value| {
        Value::of_flags(all.iter().map(|&(lane, value)| (lane, test(value))))
    };
    let ballot = || lanes_where(&|value| value);
    let matching = || lanes_where(&|it| Value::mix([it, own.1], |[a, b]| Some((a == b).into())));
    let map = |value, function: &dyn Fn(u64) -> u64| Value::mix([value], |[it]| Some(function(it)));
    let value = match warp.action {
        WarpAction::Sync => Value::ZERO,
        WarpAction::VoteAll => map(ballot(), &|it| (it == members()).into()),
        WarpAction::VoteAny => map(ballot(), &|it| (it != 0).into()),
        WarpAction::VoteUniform => map(ballot(), &|it| (it == 0 || it == members()).into()),
        WarpAction::Ballot => ballot(),
        WarpAction::MatchAny { .. } => matching(),
        WarpAction::MatchAll { .. } => {
            let are_equal = map(matching(), &|it| (it == members()).into());
            return (map(are_equal, &|it| it * members()), are_equal);
        }
        WarpAction::Shuffle(mode) => {
            let selectors = warp.selectors.map(|it| context.get(it));
            let source = |[lane, clamp]: [u64; 2]| mode.source(own.0, lane, clamp);
            let is_in_range = Value::mix(selectors, |it| Some(source(it).is_some().into()));
            let lane = Value::mix(selectors, |it| source(it).or(Some(own.0)).map(u64::from));
            // What a lane that takes no part gives is as undefined as unwritten memory.
            let found = all.iter().find(|it| Some(it.0.into()) == lane.computed());
            let value = match found {
                Some(it) => it.1,
                None if lane.computed().is_none() => Value::UNCOMPUTED,
                None => {
                    context.unwritten_read = Some((context.point, None));
                    Value::ZERO.tainted()
                }
            };
            return (
                if lane.is_unwritten() {
                    value.tainted()
                } else {
                    value
                },
                is_in_range,
            );
        }
        WarpAction::ReduceWithNan(_)
            if (all.iter().filter_map(|it| it.1.plain()))
                .any(|it| f32::from_bits(it as u32).is_nan()) =>
        {
            Value::known(0x7fff_ffff)
        }
        WarpAction::Reduce(reduction) | WarpAction::ReduceWithNan(reduction) => {
            (all[1..].iter()).fold(all[0].1, |sum, it| Value::reduce(reduction, sum, it.1))
        }
        WarpAction::Elect => {
            let leader = all[0].0;
            return (
                Value::known(leader.into()),
                Value::known((own.0 == leader).into()),
            );
        }
    };
    (value, Value::ZERO)
}

/// If a thread stands at an `activemask`, the lanes that stand there, itself among them.
pub(super) fn companions(setup: &Setup, world: &World, id: ThreadId) -> Lanes {
    let point = world.context(id).point;
    let instruction = &setup.module.code[point.pc as usize];
    if !matches!(instruction.op, Op::ActiveMask { .. }) {
        return Lanes::new();
    }
    let stands_there = |&lane: &ThreadId| {
        let thread = world.thread(lane);
        let is_skipped = instruction.guard.is_some_and(|guard| {
            (thread.context.get(Operand::Reg(guard.predicate)) == Value::ZERO) != guard.negated
        });
        thread.status == Status::Running && thread.context.point == point && !is_skipped
    };
    setup
        .shape
        .group_of(id, WARP)
        .filter(stands_there)
        .collect()
}

/// PTX promises no lane but the caller, so the answer is the scheduler's choice.
pub(super) fn active_mask(rules: &mut Rules, id: ThreadId, dst: Reg, variant: Variant) -> Taken {
    let lanes = match variant {
        Variant::Usual | Variant::Stale(_) => companions(rules.setup, rules.world, id),
        Variant::Other => Lanes::from_slice(&[id]),
    };
    let shape = &rules.setup.shape;
    let mask = (lanes.iter()).fold(0, |mask, &lane| mask | 1 << shape.lane_of(lane));
    for lane in lanes {
        rules
            .world
            .thread_mut(lane)
            .context
            .set(dst, Value::known(mask));
        rules.world.resume(lane);
    }
    Taken::Yields
}
