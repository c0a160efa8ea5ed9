//! What orders `tcgen05` operations: pipelines, waits, commits and fences (PTX 9.7.16.6).

use super::cells::{Cells, Operation};
use super::check_warp;
use crate::Rule;
use crate::observe::{Action, Fault, Outcome, Violation};
use crate::order::{Extent, Knowledge, Record, Stamp, View};
use crate::ptx::ir::{Address, Op, Operand, Space, TensorAction};
use crate::rules::footprint::region;
use crate::rules::race::Pair;
use crate::rules::{Rules, Taken, asynchronous, gather, mbarrier};
use crate::setup::{Counter, Setup, ThreadId, WARP, shared_address};
use crate::state::{Effect, Performer, TensorOp, Thread, Writer};

fn issued(setup: &Setup, id: ThreadId, number: u32) -> Stamp {
    Stamp {
        slot: setup.slots.of(Counter::TensorCore(id)),
        epoch: number,
    }
}

fn moved(setup: &Setup, id: ThreadId, loads: bool, number: u32) -> Stamp {
    let warp = setup.shape.group_of(id, WARP).start;
    Stamp {
        slot: setup.slots.of(Counter::TensorMoves { warp, loads }),
        epoch: number,
    }
}

/// Begins a product, a copy or a shift.
pub(super) fn issue(rules: &mut Rules, id: ThreadId, op: TensorOp) -> Operation {
    let thread = rules.world.thread_mut(id);
    thread.tensor_queues().issued += 1;
    thread.tensor_queues().ahead.clear();
    let stamp = issued(rules.setup, id, thread.tensor_queues().issued);
    thread.view.note(Extent::Issued, stamp);
    let mut view = thread.view.clone();
    view.join(&thread.tensor_queues().fenced);
    let record = thread.record();
    Operation {
        op,
        record: Record { stamp, ..record },
        own: record.stamp,
        view,
    }
}

/// Begins a warp's load or store, which follows all of its lanes.
pub(super) fn issue_move(rules: &mut Rules, lanes: &[ThreadId], loads: bool) -> Operation {
    let (record, mut fenced, mut number) =
        (rules.world.thread(lanes[0]).record(), View::default(), 0);
    for &lane in lanes {
        let queues = rules.world.thread_mut(lane).tensor_queues();
        queues.moves(loads).issued += 1;
        number = queues.moves(loads).issued;
        queues.unused.extend(loads.then_some(record.point));
        fenced.join(&queues.fenced);
    }
    let mut view = gather::pool(rules, lanes);
    view.join(&fenced);
    let stamp = moved(rules.setup, lanes[0], loads, number);
    for &lane in lanes.iter().filter(|_| !loads) {
        rules
            .world
            .thread_mut(lane)
            .view
            .note(Extent::Issued, stamp);
    }
    Operation {
        op: if loads {
            TensorOp::Load
        } else {
            TensorOp::Store
        },
        record: Record { stamp, ..record },
        own: record.stamp,
        view,
    }
}

/// `tcgen05.wait`.
pub(super) fn wait(rules: &mut Rules, lanes: &[ThreadId], loads: bool) -> Taken {
    check_warp(rules, lanes, &[]);
    let first = rules.world.thread_mut(lanes[0]).tensor_queues();
    let number = first.moves(loads).issued;
    let stamp = moved(rules.setup, lanes[0], loads, number);
    let (over, mut fenced) = (View::of(stamp), View::default());
    fenced.note(Extent::AfterSync, stamp);
    for &lane in lanes {
        let thread = rules.world.thread_mut(lane);
        thread.view.join(&over);
        let queues = thread.tensor_queues();
        queues.moves(loads).awaited = number;
        queues.fenced.join(&fenced);
        queues.unused.retain(|_| !loads);
        rules.emit_thread(lane, Action::AwaitTensorMoves { loads });
    }
    gather::disperse(rules, lanes);
    Taken::Yields
}

/// Notes the loads whose registers the threads of a step have used by now, in their order of issue.
pub(in crate::rules) fn note_uses(rules: &mut Rules, lanes: &[ThreadId]) {
    let setup = rules.setup;
    for &lane in lanes {
        let thread = rules.world.thread(lane);
        let Some(queues) = &thread.tensor_queues else {
            continue;
        };
        let here = thread.context.point;
        let used = queues.unused.iter().take_while(|load| {
            load.context == here.context && setup.first_uses.precede(setup.module, load.pc, here.pc)
        });
        if let used @ 1.. = used.count() {
            let number = queues.loads.issued - (queues.unused.len() - used) as u32;
            let thread = rules.world.thread_mut(lane);
            thread.tensor_queues().unused.drain(..used);
            (thread.view).note(Extent::Used, moved(setup, lane, true, number));
        }
    }
}

pub(in crate::rules) fn before_thread_sync(setup: &Setup, thread: &mut Thread) {
    let (id, Some(queues)) = (thread.context.id, &thread.tensor_queues) else {
        return;
    };
    let view = &mut thread.view;
    view.note(Extent::IssuedBeforeSync, issued(setup, id, queues.issued));
    for (loads, moves) in [(true, queues.loads), (false, queues.stores)] {
        view.note(Extent::BeforeSync, moved(setup, id, loads, moves.awaited));
    }
}

pub(in crate::rules) fn after_thread_sync(thread: &mut Thread) {
    let fenced = thread.view.after_thread_sync();
    thread.tensor_queues().fenced.join(&fenced);
}

fn finish(done: &mut View, operation: Stamp) {
    done.raise(operation);
    done.note(Extent::BeforeSync, operation);
}

/// Notes the operations of other threads that a product, a copy or a shift is queued behind, since it
/// uses what they write. Its commit tells of their end too.
pub(super) fn follow_writers(
    rules: &mut Rules,
    operation: &Operation,
    cells: &Cells,
    effect: Effect,
) {
    let (id, columns, own) = (operation.thread(), &cells.columns, operation.record.stamp);
    let queues = rules.world.thread_mut(id).tensor_queues();
    let (mut followed, mut first) = (queues.followed.clone(), own.epoch);
    let mut ahead = std::mem::take(&mut queues.ahead);
    let writers = &mut rules.world.block_mut(cells.block).tensor_memory().writers;
    let is_ahead = |it: &&Writer| {
        let overlaps = it.lanes & cells.lanes != 0
            && it.columns.start < columns.end
            && columns.start < it.columns.end;
        let is_issued = [Extent::Issued, Extent::IssuedAfterSync]
            .map(|extent| operation.view.covers(extent, it.record.stamp));
        overlaps
            && is_pipeline([it.op, operation.op], effect == Effect::Write)
            && is_issued.contains(&true)
    };
    for writer in writers.iter().filter(is_ahead) {
        if writer.record.thread != id {
            ahead.push(writer.clone());
        } else if writer.record.stamp.epoch + 1 >= own.epoch {
            first = first.min(writer.first);
        }
    }
    ahead.sort_by_key(|it| it.record.stamp);
    ahead.retain(|writer| {
        // A stamp stands for all earlier operations of its thread too, so those must be over.
        let (epoch, stamp) = (writer.first - 1, writer.record.stamp);
        let is_over = |view: &View| view.covers(Extent::BeforeSync, Stamp { epoch, ..stamp });
        let is_next = epoch == 0 || is_over(&followed) || is_over(&operation.view);
        if is_next {
            followed.join(&writer.followed);
            finish(&mut followed, stamp);
        }
        !is_next
    });
    if effect == Effect::Write {
        writers.retain(|it| {
            it.lanes & !cells.lanes != 0
                || it.columns.start < columns.start
                || columns.end < it.columns.end
        });
        writers.push(Writer {
            op: operation.op,
            lanes: cells.lanes,
            columns: columns.clone(),
            record: operation.record,
            first,
            followed: followed.clone(),
        });
    }
    let queues = rules.world.thread_mut(id).tensor_queues();
    (queues.followed, queues.ahead) = (followed, ahead);
}

/// `tcgen05.commit`, which includes a fence before its arrival.
pub(super) fn commit(
    rules: &mut Rules,
    id: ThreadId,
    barrier: &Address,
    multicast: Option<Operand>,
) -> Outcome<()> {
    let (setup, context, mut barrier) = (rules.setup, rules.world.context(id), *barrier);
    let is_bare_offset = barrier.space == Space::Generic
        && !region(context, &barrier).is_shared()
        && barrier.offset_from(context.bits(barrier.base)) <= u32::MAX.into();
    if is_bare_offset {
        barrier.space = Space::SharedCluster;
    }
    let address = mbarrier::locate(setup, context, &barrier)?;
    let barriers = match multicast {
        Some(mask) => (mbarrier::ranks(setup, context, mask)?.into_iter())
            .map(|block| shared_address(block, address))
            .collect(),
        None => vec![address],
    };
    (barriers.iter()).try_for_each(|&it| mbarrier::use_by_thread(rules, id, it))?;
    if is_bare_offset {
        rules.report(Fault::new(Violation::BarrierOffset, [rules.party(id)]));
    }
    rules.emit_thread(id, Action::CommitTensorOps { barrier: address });
    let thread = rules.world.thread_mut(id);
    before_thread_sync(setup, thread);
    let last = issued(setup, id, thread.tensor_queues().issued);
    let mut done = thread.tensor_queues().followed.clone();
    finish(&mut done, last);
    for barrier in barriers {
        asynchronous::trail_tensor_ops(rules, id, barrier, &done);
    }
    Ok(())
}

/// Whether an operation is a commit that has nothing to tell `view`, since another has told of the end
/// of all its thread's products.
pub(in crate::rules) fn is_spare_commit(rules: &Rules, operation: &Record, view: &View) -> bool {
    let op = rules.setup.op(operation.point.pc);
    let is_commit =
        matches!(op, Op::Tcgen05(it) if matches!(it.action, TensorAction::Commit { .. }));
    is_commit && operation.is_asynchronous() && {
        let queues = rules.world.thread(operation.thread).tensor_queues.as_ref();
        let last = queues.map_or(0, |it| it.issued);
        last > 0 && view.follows(issued(rules.setup, operation.thread, last))
    }
}

/// The rule that two conflicting accesses to tensor memory break. `earlier` makes the first.
pub(in crate::rules) fn broken_rule(pair: &Pair, earlier: TensorOp) -> Option<Rule> {
    let Performer::TensorCore(later) = pair.later.performer else {
        unreachable!("nothing else reaches tensor memory");
    };
    let covers = |extent| pair.origin.view.covers(extent, pair.record.stamp);
    // A deallocation is synchronous, and needs no fence before it.
    if covers(Extent::AfterSync) || later == TensorOp::Deallocation && covers(Extent::BeforeSync) {
        return None;
    }
    let is_in_order =
        pair.record.thread == pair.origin.record.thread || covers(Extent::IssuedAfterSync);
    let is_queued = earlier.is_queued() && later.is_queued();
    let is_pipeline = is_pipeline(
        [earlier, later],
        pair.earlier.writes() && pair.later.writes(),
    );
    let is_handed_store = earlier == TensorOp::Store
        && (later == TensorOp::Deallocation
            || later == TensorOp::Load && pair.record.thread != pair.origin.record.thread);
    Some(if is_in_order && is_pipeline {
        return None;
    } else if pair.knowledge >= Knowledge::Caused || is_pipeline && covers(Extent::Issued) {
        Rule::TmemFence
    } else if is_queued && (is_in_order || covers(Extent::Issued)) {
        Rule::TmemOrder
    } else if covers(Extent::Used) || is_handed_store && covers(Extent::Issued) {
        Rule::TmemWait
    } else {
        Rule::TmemRace
    })
}

/// PTX 9.7.16.6.2. Two products have different accumulators unless both write the cells that they share.
fn is_pipeline(operations: [TensorOp; 2], both_write: bool) -> bool {
    use TensorOp::*;
    match operations {
        [Product | Accumulation, Accumulation] => both_write,
        [Product | Accumulation, Shift]
        | [Copy | NarrowCopy | Shift, Product | Accumulation]
        | [Shift, NarrowCopy] => true,
        _ => false,
    }
}
