//! Async-groups (PTX 9.7.9.25.1.1), and the groups of `wgmma` (PTX 9.7.15.7).

use crate::observe::{Action, Outcome};
use crate::order::{Stamp, View};
use crate::ptx::ir::GroupKind;
use crate::rules::{Rules, Taken, matrix};
use crate::setup::{Counter, Setup, ThreadId, WARP, WARPGROUP};
use crate::state::{AsyncId, Completion, Queue, Status};

/// The stamp of the reads or the writes of an operation that `thread` has a share in.
pub(super) fn stamp(
    setup: &Setup,
    thread: ThreadId,
    kind: GroupKind,
    number: u32,
    writes: bool,
) -> Stamp {
    let counter = match kind {
        GroupKind::CpAsync => Counter::CpAsync(thread),
        GroupKind::Bulk if writes => Counter::BulkWrites(thread),
        GroupKind::Bulk => Counter::BulkReads(thread),
        GroupKind::Wgmma => Counter::Wgmma(setup.shape.group_of(thread, WARP).start),
    };
    Stamp {
        slot: setup.slots.of(counter),
        epoch: number,
    }
}

pub(in crate::rules) fn commit(
    rules: &mut Rules,
    lanes: &[ThreadId],
    kind: GroupKind,
) -> Outcome<Taken> {
    for &lane in lanes {
        let thread = rules.world.thread_mut(lane);
        thread.groups(kind).commit();
        thread.context.fragments.is_fenced &= kind != GroupKind::Wgmma;
        rules.emit_thread(lane, Action::Commit(kind));
    }
    finish(rules, lanes, kind)
}

pub(in crate::rules) fn wait(
    rules: &mut Rules,
    leader: ThreadId,
    lanes: &[ThreadId],
    kind: GroupKind,
    pending: u32,
    reads_only: bool,
) -> Outcome<Taken> {
    let setup = rules.setup;
    let action = Action::AwaitGroups {
        kind,
        pending,
        reads_only,
    };
    let Some(number) = rules
        .world
        .thread_mut(leader)
        .groups(kind)
        .finished(pending)
    else {
        // A wait that covers nothing may be the very mistake.
        lanes.iter().for_each(|&it| rules.emit_thread(it, action));
        return finish(rules, lanes, kind);
    };
    let group = setup.shape.group_of(
        leader,
        if kind == GroupKind::Wgmma {
            WARPGROUP
        } else {
            1
        },
    );
    let last = AsyncId {
        thread: group.start,
        queue: Queue::Group(kind),
        number,
    };
    let mut in_flight = rules.world.in_flight.range(last.and_earlier());
    if in_flight.any(|(_, it)| !reads_only || it.completion == Completion::ReadsThenGroup) {
        rules.world.thread_mut(leader).status = Status::AwaitingGroup;
        return Ok(Taken::Yields);
    }
    let mut over = View::of(stamp(setup, leader, kind, number, false));
    over.raise(stamp(setup, leader, kind, number, !reads_only));
    if kind == GroupKind::Bulk && setup.features.awaits_maps() {
        let slot = setup.slots.of(Counter::MapReads(leader));
        over.raise(Stamp {
            slot,
            epoch: number,
        });
    }
    // A warp's wait promises only its own share of a `wgmma`. The hardware finishes all four.
    for warp in group
        .step_by(WARP as usize)
        .filter(|_| kind == GroupKind::Wgmma)
    {
        over.raise_caused(stamp(setup, warp, kind, number, false));
    }
    if kind == GroupKind::Wgmma {
        over.meet_lanes(lanes.iter().filter_map(|&lane| {
            let thread = rules.world.thread_mut(lane);
            std::mem::take(&mut thread.has_read_shared).then(|| thread.stamp())
        }));
    }
    for &lane in lanes {
        let thread = rules.world.thread_mut(lane);
        thread.view.join(&over);
        if kind == GroupKind::Wgmma {
            let fragments = &mut thread.context.fragments;
            fragments.awaited = fragments.awaited.max(number);
        }
        rules.emit_thread(lane, action);
    }
    finish(rules, lanes, kind)
}

fn finish(rules: &mut Rules, lanes: &[ThreadId], kind: GroupKind) -> Outcome<Taken> {
    if kind == GroupKind::Wgmma {
        return matrix::as_warpgroup(rules, lanes).map(|_| Taken::Yields);
    }
    rules.world.thread_mut(lanes[0]).context.point.pc += 1;
    Ok(Taken::Continues)
}
