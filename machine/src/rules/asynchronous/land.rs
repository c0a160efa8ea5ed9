//! The step in which an asynchronous operation has its effects and tells of its completion.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{groups, tensor};
use crate::Agent;
use crate::observe::{Action, Fault, Outcome, Party, Sink, Violation};
use crate::order::{Origin, Record, Stamp};
use crate::ptx::alu::Reduction;
use crate::ptx::ir::{GroupKind, Proxy, Scope};
use crate::rules::{
    BarrierOperation, Footprint, Rules, Taken, Touch, access, mbarrier, race, runtime,
};
use crate::setup::{Setup, WARPGROUP, owner};
use crate::state::{
    Actor, AsyncId, AsyncOp, Completion, Issue, Piece, Queue, Source, Status, Transfer, Work, World,
};
use crate::value::{Byte, Value};

impl Footprint {
    /// Those who make the accesses of an operation that can land: its reads, or its writes.
    pub fn origins<'a>(
        setup: &Setup,
        world: &World,
        id: AsyncId,
        operation: &'a AsyncOp,
        writes: bool,
    ) -> SmallVec<[Origin<'a>; 1]> {
        let origin = |Issue { own, view }: &'a Issue| {
            let stamp = match (id.queue, operation.completion) {
                (Queue::Group(kind), _) => groups::stamp(setup, own.slot, kind, id.number, writes),
                // Whoever sees the phase end in which it lands, sees what it did.
                (_, Completion::Bytes(barrier) | Completion::Arrival { barrier, .. }) => {
                    (world.mbarriers.get(&barrier)).map_or(*own, |it| it.next_end())
                }
                _ => unreachable!("an operation in no group signals a barrier"),
            };
            Origin {
                agent: agent(setup, operation, own),
                record: Record {
                    stamp,
                    thread: own.slot,
                    point: operation.point,
                },
                view,
                own: *own,
            }
        };
        operation.issues.iter().map(origin).collect()
    }
}

fn agent(setup: &Setup, operation: &AsyncOp, issuer: &Stamp) -> Agent {
    match operation.work {
        Work::Product { .. } | Work::Commit { .. } => setup.shape.agent(issuer.slot),
        Work::None | Work::Transfer(_) => Agent::Copy(operation.label),
    }
}

pub(in crate::rules) fn land(rules: &mut Rules, id: AsyncId, step: &Footprint) -> Taken {
    let operation = rules
        .world
        .in_flight
        .remove(&id)
        .expect("only one in flight can land");
    let party = Party {
        agent: agent(rules.setup, &operation, &operation.issues[0].own),
        point: operation.point,
    };
    rules.world.changes += 1;
    let landed = deliver(rules, id, &operation, party, step);
    wake_successors(rules, id);
    landed.map_or_else(
        |halt| {
            rules.halt(party, halt);
            Taken::Halts
        },
        |()| Taken::Yields,
    )
}

fn deliver(
    rules: &mut Rules,
    id: AsyncId,
    operation: &AsyncOp,
    party: Party,
    step: &Footprint,
) -> Outcome<()> {
    let setup = rules.setup;
    let origins = |world: &World, writes| Footprint::origins(setup, world, id, operation, writes);
    let signal = step.touches.iter().find_map(|touch| match *touch {
        Touch::Mbarrier(address, BarrierOperation::Update { update, .. }) => {
            Some((address, update))
        }
        _ => None,
    });
    if let (Some((address, _)), Work::Commit { init }) = (signal, &operation.work) {
        // Its issue has checked the barrier. If that is gone since, the arrival is lost.
        if (rules.world.live_mbarrier(address)).is_none_or(|it| it.init.stamp != *init) {
            rules.report(Fault::new(Violation::LateCommit(address), [party]));
            return Ok(());
        }
    } else if let Some((address, _)) = signal {
        let origin = origins(rules.world, true)[0];
        let fault = mbarrier::check_use(rules, &origin, address)?;
        fault.into_iter().for_each(|fault| rules.report(fault));
    }
    for access in step.accesses() {
        runtime::heap::check_live(rules.world, access)?;
        let origins = origins(rules.world, access.class.writes());
        let origins = &origins[access.by.start as usize..access.by.end as usize];
        race::with_judge(rules, |judge, _| judge.access(origins, access))?;
        rules.observers.work += access.work();
    }
    if let Some((address, _)) = signal {
        // It may have overwritten its own barrier.
        mbarrier::live(rules.world, address)?;
    }
    if let Work::Transfer(transfer) = &operation.work {
        if operation.completion == Completion::ReadsThenGroup {
            let mut rest = operation.clone();
            (rest.work, rest.completion) = (
                Work::Transfer(read_source(rules, transfer, party)),
                Completion::Group,
            );
            rules.world.in_flight.insert(id, Rc::new(rest));
            rules.world.woken.push(Actor::Async(id));
            return Ok(());
        }
        write_destination(rules, transfer);
        if signal.is_none() {
            rules.emit(|_| {
                (
                    party,
                    Action::Land {
                        bytes: transfer.bytes(),
                    },
                    None,
                )
            });
        }
    }
    let Some((address, update)) = signal else {
        return Ok(());
    };
    let origin = origins(rules.world, true)[0];
    let block = owner(address).expect("an mbarrier is in shared memory");
    race::with_judge(rules, |judge, _| judge.visit(&origin, block, false));
    let barrier = mbarrier::state(rules.world, address);
    barrier.uses.insert(origin.record);
    match &operation.work {
        // `st.async` and `red.async` stand in program order, and their completion is a release
        // (PTX 8.9.1.1 and 9.7.9.12).
        Work::Transfer(transfer) if transfer.proxy == Proxy::Generic => {
            let released = (barrier.open).at(Scope::Cluster, setup.shape.block_of(id.thread));
            released.join(origin.view);
            released.raise(origin.own);
        }
        // What the tracked operations followed precedes their end, but of the thread's own accesses only
        // those to shared memory. As with bytes that land, a wait at any scope sees that.
        Work::Commit { .. } => {
            let mut past = origin.view.clone();
            past.raise(origin.own);
            let released = barrier.open.at(Scope::Block, block);
            released.join(&past.restricted_to_shared(None, false));
            released.join(origin.view);
        }
        // The others release nothing from before their issue, but for the copies that an arrival trails.
        _ => {
            barrier.open.relaxed.join_caused(origin.view);
            barrier.open.relaxed.raise_caused(origin.own);
        }
    }
    if let Some(last) = operation.predecessor {
        let copies = groups::stamp(setup, id.thread, GroupKind::CpAsync, last.number, true);
        barrier.open.at(Scope::Block, block).raise(copies);
    }
    if let Work::Transfer(Transfer {
        map_read: Some(read),
        ..
    }) = operation.work
    {
        barrier.open.at(Scope::Block, block).raise(read);
    }
    let timing = mbarrier::Timing {
        has_begun: barrier.has_begun_for(&origin),
        follows_peer: false,
    };
    mbarrier::apply(rules, party, address, update, timing)
}

fn source_bytes(rules: &Rules, piece: &Piece) -> Vec<Byte> {
    let read =
        |address| (rules.world.memory).read_bytes(&rules.setup.layout, address, piece.bytes.into());
    match &piece.source {
        Source::Memory(address) => read(*address),
        Source::Reshaped(address, reshape) => tensor::reshaped(read(*address), *reshape),
        Source::Zeros => vec![Byte::ZERO; piece.bytes as usize],
        Source::Bytes(data) => data.clone(),
    }
}

/// A transfer to global memory, with the bytes that its source holds now.
fn read_source(rules: &mut Rules, transfer: &Transfer, party: Party) -> Transfer {
    let mut read = transfer.clone();
    read.map = None;
    for piece in &mut read.pieces {
        let data = source_bytes(rules, piece);
        let is_unwritten = |byte: &Byte| Value::from_bytes([*byte]).is_unwritten();
        // Padding follows some member, so it is never the first of 16 bytes. A reduction has none.
        let judged = if transfer.reduction.is_some() { 16 } else { 1 };
        let first = (data.chunks(16)).position(|it| it.iter().take(judged).any(is_unwritten));
        if first.is_none() && data.iter().any(is_unwritten) {
            rules.findings.padded_stores.insert(party.point);
        }
        if let (Some(chunk), Some(start)) = (first, piece.source.address()) {
            let flip = match piece.source {
                Source::Reshaped(_, reshape) => reshape.flip.into(),
                _ => 0,
            };
            let violation = Violation::Unwritten {
                sink: Sink::GlobalMemory,
                read: Some(start + ((16 * chunk as u64) ^ flip)),
            };
            rules.report(Fault::new(violation, [party]));
        }
        piece.source = Source::Bytes(data);
    }
    read
}

fn write_destination(rules: &mut Rules, transfer: &Transfer) {
    for piece in &transfer.pieces {
        let (start, bytes) = (piece.destination, u64::from(piece.bytes));
        let mut data = source_bytes(rules, piece);
        if let Some(reduction) = transfer.reduction {
            let old = rules
                .world
                .memory
                .read_bytes(&rules.setup.layout, start, bytes);
            data = reduce(reduction, &old, &data);
        }
        access::write(rules, start, &data);
        // `red.async` is a read-modify-write like any other.
        if transfer.reduction.is_none() || transfer.proxy != Proxy::Generic {
            access::end_sequences(&mut rules.world.memory, start..start + bytes);
        }
    }
}

fn reduce(reduction: Reduction, old: &[Byte], operands: &[Byte]) -> Vec<Byte> {
    let size = usize::from(reduction.bytes());
    let value = |bytes: &[Byte]| Value::from_bytes(bytes.iter().copied());
    let pairs = old.chunks(size).zip(operands.chunks(size));
    let results = pairs.map(|(old, operand)| Value::reduce(reduction, value(old), value(operand)));
    results
        .flat_map(|it| it.to_bytes().into_iter().take(size))
        .collect()
}

/// Wakes the threads and the operations that may have waited for one in a group.
fn wake_successors(rules: &mut Rules, id: AsyncId) {
    let Queue::Group(kind) = id.queue else { return };
    let world = &mut *rules.world;
    let size = if kind == GroupKind::Wgmma {
        WARPGROUP
    } else {
        1
    };
    for thread in rules.setup.shape.group_of(id.thread, size) {
        if world.thread(thread).status == Status::AwaitingGroup {
            world.wake(thread);
        }
    }
    let signals = AsyncId {
        queue: Queue::Mbarrier,
        number: u32::MAX,
        ..id
    };
    let freed: Vec<_> = (world.in_flight.range(signals.and_earlier()))
        .filter(|(_, it)| {
            it.predecessor
                .is_some_and(|last| last.and_earlier().contains(&id))
        })
        .filter(|(other, _)| world.can_land(**other))
        .map(|(&other, _)| Actor::Async(other))
        .collect();
    world.woken.extend(freed);
}
