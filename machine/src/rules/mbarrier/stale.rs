//! Tests that miss the end of a phase (`model.read`, PTX 8.10.6).

use super::{emit, state, thread_and_state, use_by_thread};
use crate::limits;
use crate::observe::{Action, Outcome};
use crate::order::Stamp;
use crate::rules::coherence::{Lags, follows, follows_as_run};
use crate::rules::{Rules, Taken};
use crate::setup::{Setup, ThreadId};
use crate::state::{Awaited, World};
use crate::value::Value;

fn is_recalled(world: &World, address: u64) -> bool {
    world.memory.recall.includes(&(address..address + 8))
}

/// Notes an operation that has ended a phase, or has seen the open one.
#[inline]
pub(super) fn witness(world: &mut World, address: u64, operation: Stamp) {
    if is_recalled(world, address) {
        state(world, address).witnesses.add(operation);
    }
}

/// The end of the phase that a test would find over, if it would.
pub(crate) fn awaited_end(world: &World, address: u64, awaited: Awaited) -> Option<Stamp> {
    let barrier = world.live_mbarrier(address)?;
    let passes = awaited != Awaited::PassedByWarp && barrier.test(address, awaited).ok()?;
    barrier.past_end(1).filter(|_| passes)
}

pub(in crate::rules) fn lags(
    setup: &Setup,
    world: &World,
    id: ThreadId,
    address: u64,
    awaited: Awaited,
) -> Lags {
    let mut lags = Lags::default();
    let Some(end) = awaited_end(world, address, awaited).filter(|_| is_recalled(world, address))
    else {
        return lags;
    };
    let (thread, witnesses) = (world.thread(id), &world.mbarriers[&address].witnesses);
    let knows = |follows: &dyn Fn(Stamp) -> bool| follows(end) || witnesses.any(follows);
    if knows(&follows_as_run(setup, thread, address)) {
        lags.depends_on_fences = !knows(&follows(setup, thread, address));
    } else if witnesses.misses(id) >= limits::MISSES {
        lags.is_cut = true;
    } else {
        lags.allowed.push(1);
        lags.has_missed = witnesses.misses(id) > 0;
    }
    lags
}

/// Has a test fail, though its phase has ended.
pub(in crate::rules) fn miss(rules: &mut Rules, id: ThreadId, address: u64) -> Outcome<Taken> {
    use_by_thread(rules, id, address)?;
    let phase = rules.world.mbarriers[&address].phase() - 1;
    emit(rules, id, address, Action::StaleTest { phase });
    let (thread, barrier) = thread_and_state(rules.world, id, address);
    barrier.witnesses.wear(id);
    let context = &mut thread.context;
    context.set(rules.setup.effects(context.point.pc).writes[0], Value::ZERO);
    context.rounds.blur();
    context.point.pc += 1;
    Ok(Taken::Continues)
}
