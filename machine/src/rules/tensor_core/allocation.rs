//! `tcgen05.alloc`, `.dealloc` and `.relinquish_alloc_permit` (PTX 9.7.16.5 and 9.7.16.7).
//!
//! A warp leaves a request, and waits until that can be served. In a pair it may wait for its peer's, or
//! may not. So here it does, which shows every hang, and it learns nothing from that.

use std::ops::Range;

use super::cells::{Operation, judge};
use super::check_warp;
use crate::observe::{Action, BadTensorUse, Cause, Fault, Obstacle, Outcome, Party};
use crate::order::{Record, Stamp, View};
use crate::ptx::ir::{Proxy, TensorAction};
use crate::rules::footprint::{locate, region};
use crate::rules::gather::{self, Lanes};
use crate::rules::{Access, Rules, Taken, access, race};
use crate::setup::{BadAddress, BlockId, Cell, ThreadId, WARP, owner};
use crate::state::{Class, Effect, Request, Status, TensorAllocation, TensorMemory, TensorOp};
use crate::value::Value;

/// The unit of an allocation.
const UNIT: u32 = 32;

pub(super) fn request(
    rules: &mut Rules,
    lanes: &[ThreadId],
    group: &[BlockId],
    action: &TensorAction,
) -> Outcome<Taken> {
    let (block, record) = (
        rules.world.context(lanes[0]).block,
        rules.world.thread(lanes[0]).record(),
    );
    let request = match *action {
        TensorAction::Allocate {
            dst,
            columns,
            exclusive,
        } => {
            check_warp(rules, lanes, &[columns]);
            let context = rules.world.context(lanes[0]);
            if !region(context, &dst).is_shared() {
                return Err(BadAddress::NotShared.into());
            }
            let (dst, columns) = (
                locate(rules.setup, context, &dst, 4)?.address,
                context.word(columns),
            );
            if owner(dst) != Some(block) {
                return Err(BadAddress::Remote(dst).into());
            }
            check_allocation(rules, lanes, group, columns, exclusive)?;
            Request::Allocate {
                columns,
                exclusive,
                dst,
            }
        }
        TensorAction::Deallocate {
            address,
            columns,
            exclusive,
        } => {
            check_warp(rules, lanes, &[address, columns]);
            let [first, columns] =
                [address, columns].map(|it| rules.world.context(lanes[0]).word(it));
            check_deallocation(
                rules,
                lanes,
                first..first.saturating_add(columns),
                exclusive,
            )?;
            Request::Deallocate { first, columns }
        }
        _ => {
            check_warp(rules, lanes, &[]);
            memory(rules, block).relinquished = Some(record);
            Request::Relinquish
        }
    };
    let memory = memory(rules, block);
    memory.requests.push((record, request));
    memory.latest = Some(record);
    rules.world.changes += 1;
    (lanes.iter()).for_each(|&it| rules.world.thread_mut(it).status = Status::AwaitingTensorMemory);
    while let Some(indices) = next_to_serve(rules, group) {
        serve(rules, group, &indices)?;
    }
    Ok(Taken::Yields)
}

fn memory<'a>(rules: &'a mut Rules, block: BlockId) -> &'a mut TensorMemory {
    rules.world.block_mut(block).tensor_memory()
}

/// Whether some lane of a warp follows an operation in every schedule.
fn follows(rules: &Rules, lanes: &[ThreadId], stamp: Stamp) -> bool {
    let origin = |&lane| rules.world.thread(lane).origin(&rules.setup.shape);
    lanes.iter().any(|it| origin(it).follows(stamp))
}

fn report(rules: &mut Rules, fault: BadTensorUse, id: ThreadId, other: &Record) {
    let parties = [rules.party(id), Party::of(other, &rules.setup.shape)];
    rules.report(Fault::new(fault.into(), parties));
}

fn check_allocation(
    rules: &mut Rules,
    lanes: &[ThreadId],
    group: &[BlockId],
    columns: u32,
    exclusive: bool,
) -> Outcome<()> {
    let is_whole = columns.is_power_of_two() || exclusive && columns.is_multiple_of(UNIT);
    if exclusive && columns > Cell::COLUMNS && rules.setup.module.target().starts_with("sm_107") {
        let limit = "the machine does not model the columns of tensor memory past the first 512";
        return Err(Obstacle::Unsupported(limit.into()).into());
    }
    if !is_whole || !(UNIT..=Cell::COLUMNS).contains(&columns) {
        return Err(BadTensorUse::Columns(columns).into());
    }
    let record = rules.world.thread(lanes[0]).record();
    let own = memory(rules, rules.world.context(lanes[0]).block);
    let (relinquished, last) = (own.relinquished, own.last_size.replace((columns, record)));
    if let Some(other) = relinquished {
        report(rules, BadTensorUse::NoPermit, lanes[0], &other);
    }
    if let Some((before, other)) = last.filter(|it| it.0 < columns) {
        report(
            rules,
            BadTensorUse::Grows { before, columns },
            lanes[0],
            &other,
        );
    }
    for &block in group {
        let started = rules.world.blocks[block as usize].started;
        if started.is_some_and(|it| !follows(rules, lanes, it)) {
            let violation = BadTensorUse::UnstartedPeer(block).into();
            rules.report(Fault::new(violation, [rules.party(lanes[0])]));
        }
    }
    Ok(())
}

fn check_deallocation(
    rules: &mut Rules,
    lanes: &[ThreadId],
    columns: Range<u32>,
    exclusive: bool,
) -> Outcome<()> {
    let own = memory(rules, rules.world.context(lanes[0]).block);
    let is_leaving = |it: &(_, Request)| matches!(it.1, Request::Deallocate { first, .. } if first == columns.start);
    let found = (own.allocations.iter())
        .find(|it| (&it.columns, it.exclusive) == (&columns, exclusive))
        .filter(|_| !own.requests.iter().any(is_leaving));
    let Some(makers) = found.map(|it| it.makers.clone()) else {
        let (address, columns) = (columns.start, columns.len() as u32);
        return Err(BadTensorUse::NoSuchAllocation { address, columns }.into());
    };
    let faults = [
        BadTensorUse::AllocationNotOrdered,
        BadTensorUse::FreesBeforePeer,
    ];
    for (maker, fault) in makers.iter().zip(faults) {
        if !follows(rules, lanes, maker.stamp) {
            report(rules, fault, lanes[0], maker);
        }
    }
    Ok(())
}

/// The lowest columns that are free.
fn room(memory: &TensorMemory, columns: u32, exclusive: bool) -> Option<Range<u32>> {
    let places = (0..=Cell::COLUMNS - columns).step_by(UNIT as usize);
    places.map(|it| it..it + columns).find(|place| {
        memory.allocations.iter().all(|it| {
            let is_apart = it.columns.end <= place.start || place.end <= it.columns.start;
            is_apart && !exclusive && !it.exclusive
        })
    })
}

/// Whether two warps of a pair ask for the same.
fn are_alike(a: Request, b: Request) -> bool {
    let core = |request| match request {
        Request::Allocate {
            columns, exclusive, ..
        } => Request::Allocate {
            columns,
            exclusive,
            dst: 0,
        },
        _ => request,
    };
    core(a) == core(b)
}

/// For each block, the index of a request that can be served now with the others.
fn next_to_serve(rules: &Rules, group: &[BlockId]) -> Option<Vec<usize>> {
    let memory = |&block: &BlockId| rules.world.blocks[block as usize].tensor_memory.as_deref();
    let memories = group.iter().map(memory).collect::<Option<Vec<_>>>()?;
    memories[0].requests.iter().find_map(|&(_, request)| {
        if let Request::Allocate {
            columns, exclusive, ..
        } = request
        {
            room(memories[0], columns, exclusive)?;
        }
        let index = |it: &&TensorMemory| it.requests.iter().position(|it| are_alike(it.1, request));
        memories.iter().map(index).collect()
    })
}

fn serve(rules: &mut Rules, group: &[BlockId], indices: &[usize]) -> Outcome<()> {
    let served = group.iter().zip(indices);
    let served =
        Vec::from_iter(served.map(|(&block, &index)| memory(rules, block).requests.remove(index)));
    let mut warps = Vec::new();
    for (index, (&block, &(record, request))) in group.iter().zip(&served).enumerate() {
        let is_waiting =
            |&it: &ThreadId| rules.world.thread(it).status == Status::AwaitingTensorMemory;
        let lanes: Lanes = (rules
            .setup
            .shape
            .group_of(record.thread, WARP)
            .filter(is_waiting))
        .collect();
        let action = match request {
            Request::Allocate {
                columns,
                exclusive,
                dst,
            } => {
                let own = memory(rules, block);
                let place = room(own, columns, exclusive).expect("a pair's memories are alike");
                let mut makers = smallvec::SmallVec::from_iter(served.iter().map(|it| it.0));
                makers.rotate_left(index);
                let first = place.start;
                own.allocations.push(TensorAllocation {
                    columns: place,
                    exclusive,
                    makers,
                });
                store_address(rules, &lanes, dst, first)?;
                Action::AllocateColumns { first, columns }
            }
            Request::Deallocate { first, columns } => Action::FreeColumns { first, columns },
            Request::Relinquish => Action::Relinquish,
        };
        lanes.iter().for_each(|&it| rules.emit_thread(it, action));
        let mut view = gather::disperse(rules, &lanes);
        view.join(&rules.world.thread_mut(record.thread).tensor_queues().fenced);
        warps.push(Operation {
            op: TensorOp::Deallocation,
            record,
            own: record.stamp,
            view,
        });
    }
    match served[0].1 {
        Request::Deallocate { first, columns } => {
            free(rules, group, &warps, first..first + columns)
        }
        _ => Ok(()),
    }
}

/// A weak store by the whole warp.
fn store_address(rules: &mut Rules, lanes: &[ThreadId], dst: u64, address: u32) -> Outcome<()> {
    let (record, past) = (
        rules.world.thread(lanes[0]).record(),
        gather::pool(rules, lanes),
    );
    let (shape, bytes) = (&rules.setup.shape, dst..dst + 4);
    let access = Access {
        by: 0..1,
        ranges: [bytes.clone()].into(),
        class: Class::plain(Effect::Write),
        mapped: false,
        is_poll: false,
    };
    race::with_judge(rules, |judge, threads| {
        let mut origin = threads[record.thread as usize].origin(shape);
        (origin.record, origin.view) = (record, &past);
        judge.access(&[origin], &access)
    })?;
    access::write(rules, dst, &Value::known(address.into()).to_bytes()[..4]);
    access::end_sequences(&mut rules.world.memory, bytes);
    let stored = View::of(record.stamp);
    (lanes.iter()).for_each(|&it| rules.world.thread_mut(it).view.join(&stored));
    Ok(())
}

/// Ends an allocation. That is a write by each warp, in every block of the group.
fn free(
    rules: &mut Rules,
    group: &[BlockId],
    warps: &[Operation],
    columns: Range<u32>,
) -> Outcome<()> {
    for &block in group {
        let bytes = Cell::columns(block, &columns);
        judge(
            rules,
            warps,
            [bytes.clone()].into(),
            (Effect::Write, Proxy::Generic),
        )?;
        rules.world.memory.forget(bytes);
        (memory(rules, block).allocations).retain(|it| it.columns != columns);
    }
    Ok(())
}

/// Reports the columns that a block still has when its last thread exits.
pub(in crate::rules) fn check_leaks(rules: &mut Rules, last: ThreadId, block: BlockId) {
    let memory = rules.world.blocks[block as usize].tensor_memory.clone();
    for allocation in memory.iter().flat_map(|it| &it.allocations) {
        let columns = allocation.columns.len() as u32;
        let parties = [
            Party::of(&allocation.makers[0], &rules.setup.shape),
            rules.party(last),
        ];
        rules.report(Fault::new(
            BadTensorUse::Leak { block, columns }.into(),
            parties,
        ));
    }
}

/// What keeps the request of a thread's warp from being served.
pub(in crate::rules) fn hindrance(rules: &Rules, id: ThreadId) -> Cause {
    let (block, warp) = (
        rules.world.context(id).block,
        rules.setup.shape.group_of(id, WARP),
    );
    let memory = rules.world.blocks[block as usize].tensor_memory.as_deref();
    let memory = memory.expect("a request is in its block's memory");
    match memory
        .requests
        .iter()
        .find(|it| warp.contains(&it.0.thread))
    {
        Some(&(
            _,
            Request::Allocate {
                columns, exclusive, ..
            },
        )) if room(memory, columns, exclusive).is_none() => {
            let taken = memory.allocations.iter().map(|it| it.columns.len() as u32);
            Cause::Columns {
                wanted: columns,
                taken: taken.sum(),
            }
        }
        _ => {
            let pair = rules
                .setup
                .shape
                .pair_of(block)
                .expect("only a pair waits for more than room");
            Cause::Peer(pair[usize::from(pair[0] == block)])
        }
    }
}
