//! A lane that is lapped at a wait which other lanes of its warp have passed.
//!
//! PTX lets a lane fall behind without bound (PTX 3.2). A GPU runs a converged warp's wait once for
//! all of its lanes, so the run goes on as if this lane had been with them.

use std::rc::Rc;

use super::thread_and_state;
use crate::rules::{BarrierOperation, Rules, Touch};
use crate::setup::{Setup, ThreadId, WARP, owner};
use crate::state::{Awaited, Context, MbarrierState, PartlyPassed, Thread, World};

/// Turns a wait that such a lane would fail into one that it passes.
#[inline]
pub(in crate::rules) fn catch_up(
    setup: &Setup,
    world: &World,
    context: &Context,
    touch: &mut Touch,
) {
    let Touch::Mbarrier(address, BarrierOperation::Test(awaited)) = touch else {
        return;
    };
    let (Some(barrier), Awaited::Parity(parity)) = (world.live_mbarrier(*address), *awaited) else {
        return;
    };
    let thread = world.thread(context.id);
    if parity & 1 == barrier.phase() & 1
        && missed(setup, barrier, (thread, context), parity).is_some()
    {
        *awaited = Awaited::PassedByWarp;
    }
}

/// The phase that was open when the lane's warp passed this wait, if that has ended since.
fn missed(
    setup: &Setup,
    barrier: &MbarrierState,
    (thread, context): (&Thread, &Context),
    parity: u32,
) -> Option<u32> {
    let (id, shape) = (context.id, &setup.shape);
    let passed =
        (barrier.partly_passed).get(&(shape.group_of(id, WARP).start, context.point.pc))?;
    let seen = match thread.has_lagged {
        true => barrier.lagging.get(&id).copied().unwrap_or(0),
        false => known_phase(setup, barrier, thread),
    };
    let wanted = seen + u32::from(seen & 1 == parity & 1);
    let is_behind = wanted < passed.phase
        || wanted == passed.phase && passed.lanes >> shape.lane_of(id) & 1 == 0;
    (is_behind && wanted < barrier.phase()).then_some(wanted)
}

/// The phase that a thread knows to have begun.
fn known_phase(setup: &Setup, barrier: &MbarrierState, thread: &Thread) -> u32 {
    let origin = thread.origin(&setup.shape);
    let ended = (0..barrier.phase()).rfind(|&it| origin.follows(barrier.end_of(it)));
    ended.map_or(0, |it| it + 1)
}

/// From its first late pass on, a lane learns of phases that it has yet to wait for. So its place at
/// each barrier of its block is kept.
#[cold]
fn begin_to_lag(setup: &Setup, world: &mut World, id: ThreadId) {
    let thread = Rc::make_mut(&mut world.threads[id as usize]);
    thread.has_lagged = true;
    for (&address, barrier) in world.mbarriers.iter_mut() {
        if owner(address) == Some(thread.context.block) {
            let seen = known_phase(setup, barrier, thread);
            Rc::make_mut(barrier).lagging.insert(id, seen);
        }
    }
}

/// Notes that a thread has passed the wait on a parity at which it stands.
pub(super) fn note_pass(
    setup: &Setup,
    world: &mut World,
    id: ThreadId,
    address: u64,
    is_late: bool,
) {
    let (thread, barrier) = (world.thread(id), &world.mbarriers[&address]);
    let parity = barrier.phase() ^ u32::from(!is_late);
    let missed = missed(setup, barrier, (thread, &thread.context), parity);
    if missed.is_some() && !thread.has_lagged {
        begin_to_lag(setup, world, id);
    }
    let (thread, barrier) = thread_and_state(world, id, address);
    let context = &thread.context;
    if thread.has_lagged {
        (barrier.lagging).insert(context.id, missed.unwrap_or(barrier.phase()));
    }
    let warp = setup.shape.group_of(context.id, WARP);
    let (key, phase) = (
        (warp.start, context.point.pc),
        missed.unwrap_or(barrier.phase()),
    );
    let first = PartlyPassed { phase, lanes: 0 };
    let passed = barrier.partly_passed.entry(key).or_insert(first);
    if phase < passed.phase {
        return;
    }
    if phase > passed.phase {
        *passed = first;
    }
    passed.lanes |= 1 << setup.shape.lane_of(context.id);
    if passed.lanes.count_ones() as usize == warp.len() {
        barrier.partly_passed.remove(&key);
    }
}

/// A lane has caught up once it takes a step together with its whole warp.
pub(in crate::rules) fn note_meeting(rules: &mut Rules, lanes: &[ThreadId]) {
    if lanes.len() == rules.setup.shape.group_of(lanes[0], WARP).len() {
        for &lane in lanes {
            if rules.world.thread(lane).has_lagged {
                rules.world.thread_mut(lane).has_lagged = false;
            }
        }
    }
}
