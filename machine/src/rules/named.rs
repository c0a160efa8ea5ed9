//! Named barriers, at which whole warps arrive (PTX 9.7.13.1).

use super::{Rules, Taken, gather};
use crate::observe::{Action, BarrierCounts, BarrierId, Fault, Outcome, Party, Violation};
use crate::order::Record;
use crate::ptx::ir::{NamedAction, NamedBarrier, Op, Tally};
use crate::setup::{BlockId, Setup, ThreadId, WARP};
use crate::state::{Context, Meeting, NamedState, Rounds, Status, Uneven, WarpArrival};
use crate::value::Value;

const BARRIERS: u32 = 16;

fn instruction<'m>(setup: &Setup<'m>, context: &Context) -> &'m NamedBarrier {
    match setup.op(context.point.pc) {
        Op::NamedBarrier(barrier) => barrier,
        op => unreachable!("a lane at {op:?} came to a named barrier"),
    }
}

/// The id and the thread count that a thread names.
pub(super) fn operands(setup: &Setup, context: &Context) -> Outcome<(u32, Option<u32>)> {
    let barrier = instruction(setup, context);
    let (id, threads) = (
        context.word(barrier.id),
        barrier.threads.map(|it| context.word(it)),
    );
    if id >= BARRIERS {
        return Err(Violation::NamedId(id).into());
    }
    if let Some(threads) = threads.filter(|&it| it == 0 || !it.is_multiple_of(WARP)) {
        return Err(Violation::NamedCount { id, threads }.into());
    }
    Ok((id, threads))
}

fn state<'a>(rules: &'a mut Rules, block: BlockId, id: u32) -> &'a mut NamedState {
    rules.world.block_mut(block).named.entry(id).or_default()
}

pub(super) fn arrive(rules: &mut Rules, leader: ThreadId, lanes: &[ThreadId]) -> Outcome<Taken> {
    gather::check_alignment(rules, lanes);
    let context = rules.world.context(leader);
    let (block, (id, _)) = (context.block, operands(rules.setup, context)?);
    let Some(arrival) = warp_arrival(rules, leader, lanes)? else {
        // Each part of the warp waits for the other at its own barrier.
        rules.world.thread_mut(leader).status = Status::Gathering(Meeting::Named);
        return Ok(Taken::Yields);
    };
    check_second_arrival(rules, block, id, &arrival)?;
    check_agreement(rules, block, id, &arrival)?;
    check_rounds(rules, block, id, &arrival, lanes);
    let pooled = gather::pool(rules, lanes);
    let state = state(rules, block, id);
    let is_timely = state.previous.iter().all(|it| pooled.follows(it.1.stamp));
    let twice = (!is_timely).then(|| counted_twice(&state.previous, &arrival));
    state.arrivals.push(arrival);
    state.view.join(&pooled);
    if let Some((warp, records)) = twice.flatten() {
        let parties = records.map(|it| Party::of(&it, &rules.setup.shape));
        rules.report(Fault::new(Violation::CanRearrive { id, warp }, parties));
    }
    for &lane in lanes {
        let instruction = instruction(rules.setup, rules.world.context(lane));
        let waits = !matches!(instruction.action, NamedAction::Arrive);
        let releases = true;
        emit(rules, lane, id, Action::Arrive { waits, releases });
        let thread = rules.world.thread_mut(lane);
        if instruction.aligns_block() {
            thread.context.rounds = Rounds::default();
        }
        if waits {
            thread.status = Status::AtNamed(id);
        } else {
            rules.world.resume(lane);
        }
    }
    try_end_phase(rules, block, id);
    Ok(Taken::Yields)
}

/// A warp that comes twice, and its later and its earlier arrival, among a phase's arrivals and one
/// that could have come in that phase too. Which phase counts that warp then depends on the schedule.
fn counted_twice(phase: &[(u32, Record)], late: &WarpArrival) -> Option<(u32, [Record; 2])> {
    let arrivals = phase.iter().copied().chain([(late.warp, late.record)]);
    arrivals.enumerate().find_map(|(index, (warp, later))| {
        let (_, earlier) = phase[..index].iter().find(|it| it.0 == warp)?;
        Some((warp, [later, *earlier]))
    })
}

/// Checks a warp that has already arrived in this phase. The hardware counts arrivals and not warps,
/// so the run goes on if it now waits.
fn check_second_arrival(
    rules: &mut Rules,
    block: BlockId,
    id: u32,
    arrival: &WarpArrival,
) -> Outcome<()> {
    let (setup, warp) = (rules.setup, arrival.warp);
    let arrivals = &state(rules, block, id).arrivals;
    let Some(first) = arrivals.iter().find(|it| it.warp == warp) else {
        return Ok(());
    };
    let parties = [arrival, first].map(|it| Party::of(&it.record, &setup.shape));
    let action = &instruction(setup, rules.world.context(arrival.record.thread)).action;
    if !matches!(action, NamedAction::Sync) || arrival.threads.is_none() {
        return Err(Violation::Rearrival { id }.into());
    }
    rules.report(Fault::new(Violation::ArriveThenSync { id, warp }, parties));
    Ok(())
}

/// What the lanes bring together, unless they are at barriers with different ids.
fn warp_arrival(
    rules: &Rules,
    leader: ThreadId,
    lanes: &[ThreadId],
) -> Outcome<Option<WarpArrival>> {
    let setup = rules.setup;
    let tally = |context| match instruction(setup, context).action {
        NamedAction::Reduce { tally, .. } => Some(tally),
        NamedAction::Sync | NamedAction::Arrive => None,
    };
    let own = rules.world.context(leader);
    let ((id, threads), mut aligned) = (operands(setup, own)?, false);
    for context in lanes.iter().map(|&it| rules.world.context(it)) {
        let (other_id, other_threads) = operands(setup, context)?;
        if other_id != id {
            return Ok(None);
        }
        if other_threads != threads {
            let (threads, other) = (threads.unwrap_or(0), None);
            return Err(Violation::NamedCounts { id, threads, other }.into());
        }
        if tally(context) != tally(own) {
            let other_warp = None;
            return Err(Violation::NamedMixed { id, other_warp }.into());
        }
        aligned |= instruction(setup, context).aligned;
    }
    let first = rules.world.thread(lanes[0]);
    Ok(Some(WarpArrival {
        warp: setup.shape.index_of(leader) / WARP,
        record: first.record(),
        threads,
        aligned,
        tally: tally(own),
        rounds: first.context.rounds.clone(),
    }))
}

/// Checks an arrival against the others of its phase.
fn check_agreement(
    rules: &mut Rules,
    block: BlockId,
    id: u32,
    arrival: &WarpArrival,
) -> Outcome<()> {
    let shape = &rules.setup.shape;
    let arrivals = &state(rules, block, id).arrivals;
    let Some(first) = arrivals.first() else {
        return Ok(());
    };
    let whole = (shape.threads_of(block).len() as u32).next_multiple_of(WARP);
    let [theirs, threads] = [first, arrival].map(|it| it.threads.unwrap_or(whole));
    if theirs != threads {
        let other = Some((first.warp, theirs));
        return Err(Violation::NamedCounts { id, threads, other }.into());
    }
    if first.tally != arrival.tally {
        let other_warp = Some(first.warp);
        return Err(Violation::NamedMixed { id, other_warp }.into());
    }
    let is_split = |other: &&WarpArrival| {
        (other.threads.is_none() && arrival.threads.is_none())
            && (other.aligned || arrival.aligned)
            && other.record.point != arrival.record.point
    };
    if let Some(other) = arrivals.iter().find(is_split) {
        let pair = if arrival.aligned {
            [arrival, other]
        } else {
            [other, arrival]
        };
        let parties = pair.map(|it| Party::of(&it.record, shape));
        rules.report(Fault::new(Violation::SplitBarrier, parties));
    }
    Ok(())
}

/// Checks that the threads at a `__syncthreads` are in the same round of each loop around it.
fn check_rounds(
    rules: &mut Rules,
    block: BlockId,
    id: u32,
    arrival: &WarpArrival,
    lanes: &[ThreadId],
) {
    let (setup, point) = (rules.setup, arrival.record.point);
    if setup.module.loops.is_empty() || !(arrival.aligned && arrival.threads.is_none()) {
        return;
    }
    let warps = rules.world.blocks[block as usize].named[&id]
        .arrivals
        .iter();
    let lanes = lanes.iter().map(|&it| rules.world.thread(it));
    let mut others = (lanes.map(|it| (it.record(), &it.context.rounds)))
        .chain(warps.map(|it| (it.record, &it.rounds)));
    let stack = || setup.points.stack(point).map(|it| it.pc);
    let uneven = others.find_map(|(record, rounds)| {
        let difference = arrival.rounds.difference(rounds, setup.module, stack());
        Some((record, difference.filter(|_| record.point == point)?))
    });
    if let Some((other, uneven)) = uneven {
        let parties = [arrival.record, other].map(|it| Party::of(&it, &setup.shape));
        rules.report(Fault::new(
            Violation::UnevenRounds {
                is_innermost: uneven == Uneven::InnermostLoop,
            },
            parties,
        ));
    }
}

/// How many threads a named barrier still lacks, in whole warps.
fn pending(rules: &Rules, block: BlockId, id: u32) -> u32 {
    let state = &rules.world.blocks[block as usize];
    let arrivals = &state.named[&id].arrivals;
    let threads = rules.setup.shape.threads_of(block);
    let needed = match arrivals.iter().find_map(|it| it.threads) {
        Some(threads) => threads / WARP,
        None if state.running as usize == threads.len() => state.running.div_ceil(WARP),
        None => (threads.step_by(WARP as usize))
            .map(|first| rules.setup.shape.group_of(first, WARP))
            .filter(|lanes| {
                lanes
                    .clone()
                    .any(|it| rules.world.thread(it).status != Status::Exited)
            })
            .count() as u32,
    };
    needed.saturating_sub(arrivals.len() as u32) * WARP
}

/// Ends the phase of a named barrier that has arrivals, if it lacks nobody.
pub(super) fn try_end_phase(rules: &mut Rules, block: BlockId, id: u32) {
    if pending(rules, block, id) > 0 {
        return;
    }
    let exits = rules.world.blocks[block as usize].exits.clone();
    let state = state(rules, block, id);
    let (arrivals, mut view) = (
        std::mem::take(&mut state.arrivals),
        std::mem::take(&mut state.view),
    );
    state.phase += 1;
    state.previous = arrivals.iter().map(|it| (it.warp, it.record)).collect();
    if arrivals.iter().all(|it| it.threads.is_none()) {
        view.join_caused(&exits);
    }
    let shape = &rules.setup.shape;
    let mut waiters: Vec<_> = (arrivals.iter())
        .flat_map(|it| shape.group_of(it.record.thread, WARP))
        .filter(|&it| rules.world.thread(it).status == Status::AtNamed(id))
        .collect();
    waiters.sort_unstable();
    waiters.dedup();
    let result = arrivals[0].tally.map(|it| tally(rules, it, &waiters));
    for waiter in waiters {
        emit(rules, waiter, id, Action::Pass);
        let thread = rules.world.thread_mut(waiter);
        thread.view.join(&view);
        if let Some(result) = result
            && let NamedAction::Reduce { dst, .. } =
                instruction(rules.setup, &thread.context).action
        {
            thread.context.set(dst, Value::known(result));
        }
        rules.world.resume(waiter);
    }
}

fn tally(rules: &Rules, tally: Tally, waiters: &[ThreadId]) -> u64 {
    let votes_true = |&&id: &&ThreadId| {
        let context = rules.world.context(id);
        matches!(instruction(rules.setup, context).action,
            NamedAction::Reduce { predicate, .. } if context.bits(predicate) != 0)
    };
    let count = waiters.iter().filter(votes_true).count();
    match tally {
        Tally::Count => count as u64,
        Tally::All => (count == waiters.len()).into(),
        Tally::Any => (count > 0).into(),
    }
}

/// The counts of a named barrier that has been used.
pub(super) fn counts(rules: &Rules, block: BlockId, id: u32) -> BarrierCounts {
    let state = &rules.world.blocks[block as usize].named[&id];
    BarrierCounts {
        id: BarrierId::Named(block, id),
        phase: state.phase,
        pending: match state.previous.len() as u32 {
            warps if state.arrivals.is_empty() => warps * WARP,
            _ => pending(rules, block, id),
        },
        tx_count: 0,
    }
}

fn emit(rules: &mut Rules, thread: ThreadId, id: u32, action: Action) {
    rules.emit(|it| {
        let block = it.world.context(thread).block;
        (it.party(thread), action, Some(counts(it, block, id)))
    });
}
