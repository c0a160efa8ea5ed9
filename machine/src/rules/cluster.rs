//! The cluster barrier (PTX 9.7.13.3). Every thread takes part in every phase, so the order of the
//! arrivals cannot matter.

use std::rc::Rc;

use super::{Rules, Taken, gather, patterns};
use crate::observe::{Action, BarrierCounts, BarrierId, Outcome};
use crate::ptx::ir::{Op, Order, Scope, Semantics};
use crate::setup::ThreadId;
use crate::state::{Status, World};

pub(super) fn cluster_of(rules: &Rules, id: ThreadId) -> u32 {
    (rules.setup.shape).cluster_of(rules.world.context(id).block)
}

fn semantics(order: Order) -> Semantics {
    let scope = Scope::Cluster;
    Semantics { order, scope }
}

pub(super) fn arrive(rules: &mut Rules, lanes: &[ThreadId]) -> Outcome<Taken> {
    gather::check_alignment(rules, lanes);
    let cluster = cluster_of(rules, lanes[0]);
    for &lane in lanes {
        let barrier = Rc::make_mut(&mut rules.world.clusters[cluster as usize]);
        let thread = Rc::make_mut(&mut rules.world.threads[lane as usize]);
        let op = rules.setup.op(thread.context.point.pc);
        let releases = matches!(op, Op::ClusterArrive { release: true, .. });
        let order = if releases {
            Order::Release
        } else {
            Order::Relaxed
        };
        patterns::write(
            rules.setup,
            thread,
            &mut barrier.open,
            semantics(order),
            None,
        );
        thread.cluster_phase = Some(barrier.phase);
        barrier.pending -= 1;
        let waits = false;
        emit(rules, lane, Action::Arrive { waits, releases });
        rules.world.resume(lane);
    }
    try_end_phase(rules, cluster);
    Ok(Taken::Yields)
}

pub(super) fn wait(rules: &mut Rules, lanes: &[ThreadId]) -> Outcome<Taken> {
    gather::check_alignment(rules, lanes);
    let phase = rules.world.clusters[cluster_of(rules, lanes[0]) as usize].phase;
    for &lane in lanes {
        if rules.world.thread(lane).cluster_phase == Some(phase) {
            rules.world.thread_mut(lane).status = Status::AtCluster;
        } else {
            pass(rules, lane);
        }
    }
    Ok(Taken::Yields)
}

/// Takes an exiting thread out of the barrier, and says whether it was its cluster's last.
pub(super) fn leave(rules: &mut Rules, id: ThreadId) -> bool {
    let cluster = cluster_of(rules, id);
    let barrier = Rc::make_mut(&mut rules.world.clusters[cluster as usize]);
    let thread = &rules.world.threads[id as usize];
    barrier.running -= 1;
    // Its exit is what lets the first phase end that it has not arrived in.
    let past = if thread.cluster_phase == Some(barrier.phase) {
        &mut barrier.late_exits
    } else {
        barrier.pending -= 1;
        &mut barrier.open.relaxed
    };
    past.join_caused(&thread.view);
    past.raise_caused(thread.stamp());
    let was_last = barrier.running == 0;
    try_end_phase(rules, cluster);
    was_last
}

fn try_end_phase(rules: &mut Rules, cluster: u32) {
    let barrier = Rc::make_mut(&mut rules.world.clusters[cluster as usize]);
    if barrier.pending > 0 || barrier.running == 0 {
        return;
    }
    barrier.phase += 1;
    barrier.pending = barrier.running;
    barrier.closed.clone_from(&barrier.open);
    let late_exits = std::mem::take(&mut barrier.late_exits);
    barrier.open.relaxed.join(&late_exits);
    for id in rules.setup.shape.threads_of_cluster(cluster) {
        if rules.world.thread(id).status == Status::AtCluster {
            pass(rules, id);
        }
    }
}

fn pass(rules: &mut Rules, id: ThreadId) {
    let barrier = &rules.world.clusters[cluster_of(rules, id) as usize];
    let thread = Rc::make_mut(&mut rules.world.threads[id as usize]);
    patterns::read(
        rules.setup,
        &mut thread.reader(),
        &barrier.closed,
        semantics(Order::Acquire),
        None,
    );
    thread.cluster_phase = None;
    emit(rules, id, Action::Pass);
    rules.world.resume(id);
}

pub(super) fn counts(world: &World, cluster: u32) -> BarrierCounts {
    let barrier = &world.clusters[cluster as usize];
    BarrierCounts {
        id: BarrierId::Cluster(cluster),
        phase: barrier.phase.into(),
        pending: barrier.pending,
        tx_count: 0,
    }
}

fn emit(rules: &mut Rules, id: ThreadId, action: Action) {
    rules.emit(|it| {
        (
            it.party(id),
            action,
            Some(counts(it.world, cluster_of(it, id))),
        )
    });
}
