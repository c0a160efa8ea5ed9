//! The mbarrier instructions (PTX 9.7.13.15): a barrier's life, and the waits on it.

mod lanes;
mod operands;
mod stale;
mod update;

use std::rc::Rc;

pub(super) use lanes::{catch_up, note_meeting};
pub(super) use operands::{locate, ranks, touches};
pub(crate) use stale::awaited_end;
pub(super) use stale::{lags, miss};
pub(super) use update::{Timing, apply};

use super::{
    Access, BarrierOperation, Footprint, Rules, Touch, asynchronous, cancel, patterns, race,
};
use crate::Rule;
use crate::observe::{Action, BarrierCounts, BarrierId, Fault, Outcome, Party, Violation};
use crate::order::{Extent, Knowledge, Origin, Record, Stamp};
use crate::ptx::ir::{Mbarrier, MbarrierAction, MbarrierLayout, Op};
use crate::setup::{Counter, ThreadId, owner};
use crate::state::{Awaited, BadToken, Class, Context, Effect, MbarrierState, Thread, World};
use crate::value::{Byte, Value};

pub(super) fn execute(
    rules: &mut Rules,
    id: ThreadId,
    instruction: &Mbarrier,
    step: &Footprint,
) -> Outcome<()> {
    for touch in &step.touches {
        let &Touch::Mbarrier(address, operation) = touch else {
            unreachable!("an mbarrier instruction touches only mbarriers");
        };
        if let BarrierOperation::Init(count, layout) = operation {
            return init(rules, id, address, count, layout);
        }
        if operands::is_bare_offset(instruction) {
            rules.report(Fault::new(Violation::BarrierOffset, [rules.party(id)]));
        }
        use_by_thread(rules, id, address)?;
        let stamp = rules.world.thread(id).record().stamp;
        match operation {
            BarrierOperation::Invalidate => invalidate(rules, id, address)?,
            BarrierOperation::Test(awaited) => test(rules, id, instruction, address, awaited)?,
            BarrierOperation::Update {
                update,
                reads_pending,
            } => {
                update::by_thread(rules, id, instruction, address, update, reads_pending)?;
            }
            BarrierOperation::Init(..) | BarrierOperation::Use => {}
        }
        if let BarrierOperation::Test(_) | BarrierOperation::Update { .. } = operation {
            stale::witness(rules.world, address, stamp);
        }
        match instruction.action {
            MbarrierAction::TrackCpAsync { increment } => {
                asynchronous::trail_copies(rules, id, address, increment);
            }
            MbarrierAction::CheckLayout { dst, layout } => {
                let is_so = rules.world.mbarriers[&address].layout == layout;
                (rules.world.thread_mut(id).context).set(dst, Value::known(is_so.into()));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn live(world: &World, address: u64) -> Outcome<&MbarrierState> {
    match world.mbarriers.get(&address) {
        Some(barrier) if barrier.live => Ok(barrier),
        Some(barrier) if barrier.is_overwritten => Err(Violation::Overwritten(address).into()),
        Some(_) => Err(Violation::Invalidated(address).into()),
        None => Err(Violation::NeverInitialized(address).into()),
    }
}

/// A barrier that is known to exist.
pub(super) fn state(world: &mut World, address: u64) -> &mut MbarrierState {
    let barrier = world.mbarriers.get_mut(&address);
    Rc::make_mut(barrier.expect("the barrier was checked"))
}

/// The same, with a thread that uses it.
fn thread_and_state(
    world: &mut World,
    id: ThreadId,
    address: u64,
) -> (&mut Thread, &mut MbarrierState) {
    let barrier = world.mbarriers.get_mut(&address);
    (
        Rc::make_mut(&mut world.threads[id as usize]),
        Rc::make_mut(barrier.expect("the barrier was checked")),
    )
}

/// Checks that a barrier is live for `origin`, and gives the fault if it only happens to be.
pub(super) fn check_use(rules: &Rules, origin: &Origin, address: u64) -> Outcome<Option<Fault>> {
    let (barrier, shape) = (live(rules.world, address)?, &rules.setup.shape);
    let stamps = [barrier.init.stamp, barrier.init_alone];
    if stamps
        .iter()
        .any(|&it| origin.knowledge_in(owner(address), it) == Knowledge::Ordered)
    {
        return Ok(None);
    }
    let violation = Violation::InitNotOrdered {
        barrier: address,
        is_remote: shape.block_of(barrier.init.thread) != shape.block_of(origin.record.thread),
        is_earlier: origin.follows(barrier.init.stamp),
    };
    let parties = [(*origin).into(), Party::of(&barrier.init, shape)];
    Ok(Some(Fault::new(violation, parties)))
}

pub(super) fn use_by_thread(rules: &mut Rules, id: ThreadId, address: u64) -> Outcome<()> {
    let origin = rules.world.thread(id).origin(&rules.setup.shape);
    let (record, fault) = (origin.record, check_use(rules, &origin, address)?);
    state(rules.world, address).uses.insert(record);
    fault.into_iter().for_each(|fault| rules.report(fault));
    Ok(())
}

fn init(
    rules: &mut Rules,
    id: ThreadId,
    address: u64,
    count: u32,
    layout: MbarrierLayout,
) -> Outcome<()> {
    if let Some(live) = rules.world.live_mbarrier(address) {
        let is_repeat = (live.init.thread, live.expected, live.layout) == (id, count, layout)
            && live.uses.is_empty();
        // If nobody can still be using the old barrier, the hardware's outcome is certain.
        let origin = rules.world.thread(id).origin(&rules.setup.shape);
        let is_idle = (live.uses.iter().chain([&live.init]))
            .all(|it| origin.knowledge_in(owner(address), it.stamp) == Knowledge::Ordered);
        let fault = if is_repeat {
            let first = Party::of(&live.init, &rules.setup.shape);
            Fault::new(Violation::RepeatedInit(address), [rules.party(id), first])
        } else if is_idle || rules.findings.allows(Rule::Reinitialized) {
            Fault::new(Violation::Reinitialized(address), [rules.party(id)])
        } else {
            return Err(Violation::Reinitialized(address).into());
        };
        rules.report(fault);
        use_by_thread(rules, id, address)?;
        invalidate(rules, id, address)?;
    }
    let max = MbarrierState::max_arrivals(layout);
    if !(1..=max).contains(&count) {
        return Err(Violation::ExpectedRange { count, max }.into());
    }
    overwrite(rules, id, address)?;
    let (slots, record) = (&rules.setup.slots, rules.world.thread(id).record());
    let alone = Stamp {
        slot: slots.of(Counter::Inits(id)),
        ..record.stamp
    };
    let earlier = rules.world.mbarriers.get(&address).map(|it| it.epoch);
    let slot = slots.of(Counter::Phases(address));
    let barrier = MbarrierState::new(count, layout, slot, earlier, record, alone);
    rules.world.mbarriers.insert(address, Rc::new(barrier));
    emit(rules, id, address, Action::Init { count });
    Ok(())
}

fn invalidate(rules: &mut Rules, id: ThreadId, address: u64) -> Outcome<()> {
    state(rules.world, address).live = false;
    let origin = rules.world.thread(id).origin(&rules.setup.shape);
    let barrier = &rules.world.mbarriers[&address];
    let is_over = |it: &Record| match origin.knowledge(it.stamp) {
        known if it.is_asynchronous() => known >= Knowledge::Caused,
        Knowledge::Concurrent => false,
        // A wait that has seen a phase end has observed the operations in it, even relaxed ones.
        Knowledge::Caused => {
            origin.knowledge_in(owner(address), it.stamp) == Knowledge::Ordered
                || origin.view.covers(Extent::Matched, it.stamp)
                || barrier.closed.follows(it.stamp) && barrier.has_begun_for(&origin)
        }
        Knowledge::Misscoped | Knowledge::Ordered => true,
    };
    let is_commit =
        |it: &Record| it.is_asynchronous() && matches!(rules.setup.op(it.point.pc), Op::Tcgen05(_));
    let strays = barrier.uses.iter().filter(|it| !is_over(it));
    // A race has already told of a copy that nobody waited for.
    let is_told = |it: &Record| it.is_asynchronous() && rules.world.raced;
    let stray = strays.min_by_key(|it| (is_told(it), is_commit(it)));
    if stray.is_some_and(is_told) {
        rules.findings.unawaited.insert(Rule::Uninitialized);
    } else if let Some(stray) = stray {
        let user = Party::of(stray, &rules.setup.shape);
        let violation = Violation::InvalidatedInUse {
            barrier: address,
            by_operation: stray.is_asynchronous(),
        };
        rules.report(match is_commit(stray) {
            true => Fault::new(Violation::LateCommit(address), [user]),
            false => Fault::new(violation, [origin.into(), user]),
        });
    }
    overwrite(rules, id, address)?;
    emit(rules, id, address, Action::Invalidate);
    Ok(())
}

/// An init and an invalidation are weak writes to whoever used or will use the bytes, and leave
/// nothing there that a program can rely on.
fn overwrite(rules: &mut Rules, id: ThreadId, address: u64) -> Outcome<()> {
    let bytes = address..address + 8;
    let access = Access {
        by: id..id + 1,
        ranges: [bytes.clone()].into(),
        class: Class::plain(Effect::Write),
        mapped: false,
        is_poll: false,
    };
    race::judge_thread(rules, &access)?;
    super::access::write(rules, address, &[Byte::UNWRITTEN; 8]);
    super::access::end_sequences(&mut rules.world.memory, bytes);
    rules.world.changes += 1;
    Ok(())
}

/// What a test does to its thread, if that is the step and it is valid. Gives the answer.
pub(super) fn answer(
    world: &World,
    context: &mut Context,
    instruction: &Mbarrier,
    touch: &Touch,
) -> Option<bool> {
    let (
        MbarrierAction::Test { dst, .. },
        &Touch::Mbarrier(address, BarrierOperation::Test(awaited)),
    ) = (instruction.action, touch)
    else {
        return None;
    };
    let is_over = world.live_mbarrier(address)?.test(address, awaited).ok()?;
    context.set(dst, Value::known(is_over.into()));
    context.rounds.blur();
    Some(is_over)
}

fn test(
    rules: &mut Rules,
    id: ThreadId,
    instruction: &Mbarrier,
    address: u64,
    awaited: Awaited,
) -> Outcome<()> {
    let &Mbarrier {
        action: MbarrierAction::Test { dst, .. },
        semantics,
        ..
    } = instruction
    else {
        unreachable!("only a test has that footprint");
    };
    let (thread, barrier) = thread_and_state(rules.world, id, address);
    let (open, is_late) = (barrier.phase(), awaited == Awaited::PassedByWarp);
    let is_over = barrier
        .test(address, awaited)
        .map_err(|error| match error {
            BadToken::Foreign => Violation::ForeignToken,
            BadToken::Lapped(awaited) => Violation::Lapped {
                barrier: address,
                awaited,
                open,
            },
        })?;
    thread.context.set(dst, Value::known(is_over.into()));
    thread.context.rounds.blur();
    if is_over {
        match awaited {
            Awaited::Token(_) => barrier.token_waits.insert(thread.record()),
            _ => lanes::note_pass(rules.setup, rules.world, id, address, is_late),
        }
        let (thread, barrier) = thread_and_state(rules.world, id, address);
        patterns::read(
            rules.setup,
            &mut thread.reader(),
            &barrier.closed,
            semantics,
            None,
        );
        if rules.setup.features.cancels {
            cancel::note_wait(rules, id);
        }
    }
    if is_late {
        rules.report(Fault::new(
            Violation::LappedLane(address),
            [rules.party(id)],
        ));
    }
    let action = Action::Test {
        is_over,
        open,
        is_late,
    };
    emit(rules, id, address, action);
    Ok(())
}

pub(super) fn test_in_vain(rules: &mut Rules, id: ThreadId, address: u64) {
    use_by_thread(rules, id, address).expect("a test fails only on a live barrier");
    emit(rules, id, address, Action::BeginWait);
}

pub(super) fn counts(world: &World, address: u64) -> BarrierCounts {
    let barrier = &world.mbarriers[&address];
    BarrierCounts {
        id: BarrierId::Mbarrier(address),
        phase: barrier.phase().into(),
        pending: barrier.pending,
        tx_count: barrier.tx_count,
    }
}

fn emit(rules: &mut Rules, id: ThreadId, address: u64, action: Action) {
    rules.emit(|it| (it.party(id), action, Some(counts(it.world, address))));
}
