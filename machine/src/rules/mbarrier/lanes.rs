//! A lane that is lapped at a wait which other lanes of its warp have passed.
//!
//! PTX lets a lane fall behind without bound (PTX 3.2). A GPU runs a converged warp's wait once for
//! all of its lanes, so the run goes on as if this lane had been with them.

use crate::rules::{BarrierOperation, Touch};
use crate::setup::{Setup, WARP};
use crate::state::{Awaited, Context, MbarrierState, PartlyPassed, World};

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
    let (id, shape) = (context.id, &setup.shape);
    let is_left_behind = |passed: &PartlyPassed| {
        passed.phase + 1 == barrier.phase() && passed.lanes >> shape.lane_of(id) & 1 == 0
    };
    if parity & 1 == barrier.phase() & 1
        && (barrier.partly_passed)
            .get(&(shape.group_of(id, WARP).start, context.point.pc))
            .is_some_and(is_left_behind)
        && !barrier.has_begun_for(&world.thread(id).origin(shape))
    {
        *awaited = Awaited::PassedByWarp;
    }
}

/// Notes that a thread has passed the wait on a parity at which it stands.
pub(super) fn note_pass(
    setup: &Setup,
    barrier: &mut MbarrierState,
    context: &Context,
    is_late: bool,
) {
    let warp = setup.shape.group_of(context.id, WARP);
    let (key, phase) = (
        (warp.start, context.point.pc),
        barrier.phase() - u32::from(is_late),
    );
    let first = PartlyPassed { phase, lanes: 0 };
    let passed = barrier.partly_passed.entry(key).or_insert(first);
    if passed.phase != phase {
        *passed = first;
    }
    passed.lanes |= 1 << setup.shape.lane_of(context.id);
    if passed.lanes.count_ones() as usize == warp.len() {
        barrier.partly_passed.remove(&key);
    }
}
