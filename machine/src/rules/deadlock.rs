//! Explains a world in which threads wait and nothing can move.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Rules, cluster, gather, mbarrier, named, tensor_core};
use crate::observe::{Cause, Deadlock, Fault, Obstacle, Party, Violation, Waiters};
use crate::ptx::ir::{Op, Operand, Pc};
use crate::setup::{BlockId, Point, ThreadId, WARP, WARPGROUP, owner};
use crate::state::{Meeting, Status};

/// What a thread reads again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Polled {
    Memory { address: u64, bytes: u8 },
    Mbarrier(u64),
    Stack,
}

/// The threads that go round a loop for ever, each with what it polls there, if anything. One can
/// stand anywhere in its loop, at a barrier too, and is not held up by that.
pub(crate) type Loops = BTreeMap<ThreadId, Option<Polled>>;

pub(super) fn report(rules: &mut Rules, loops: &Loops) {
    let has_status = |status| {
        let threads = rules.world.threads.iter();
        threads
            .filter(move |it| it.status == status)
            .map(|it| it.context.id)
    };
    let is_waiting = |status| !matches!(status, Status::Exited | Status::Unstarted);
    let mut waiting: Vec<_> = (rules.world.threads.iter())
        .filter(|it| is_waiting(it.status))
        .map(|it| {
            (
                cause(rules, it.context.id, loops),
                it.context.point,
                it.context.id,
            )
        })
        .collect();
    waiting.sort_unstable();
    let groups = waiting.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
    let mut groups: Vec<_> = groups.map(|it| waiters(rules, it, loops)).collect();
    for lacking in groups.chunk_by_mut(|a, b| a.cause.rule() == b.cause.rule()) {
        lacking.sort_by_key(innocence);
    }
    let retired = 0..rules.world.threads.ids().start;
    let exited: Vec<_> = retired.chain(has_status(Status::Exited)).collect();
    let shape = &rules.setup.shape;
    let unadmitted =
        (shape.clusters() - rules.world.admission.started) * shape.cluster.count() as u32;
    let awaits_others = |it: &Waiters| matches!(it.cause, Cause::Value(at) if owner(at).is_none());
    if shape.chosen_blocks < shape.grid.count()
        && let Some(waiters) = groups.iter().find(|it| awaits_others(it))
    {
        return (rules.findings).obstruct(Obstacle::BlocksLeftOut, Some(waiters.point));
    }

    // Lanes that wait at a matrix instruction for others that have parted from them are no deadlock.
    let is_collective = |it: &&Waiters| {
        matches!(
            rules.world.thread(it.threads[0]).status,
            Status::Gathering(Meeting::Aligned(_))
        )
    };
    let mut collectives = groups.iter().filter(is_collective);
    if let Some(fault) = collectives.find_map(|it| abandonment(rules, it)) {
        return rules.report(fault);
    }

    let mut kinds = vec![&groups[..]];
    // Missing bytes are nobody else's doing. Otherwise the waiters may be in a cycle, and then
    // each barrier that lacks a thread is as much at fault as the first.
    if !matches!(groups[0].cause, Cause::Bytes(_)) {
        let others = groups
            .chunk_by(|a, b| a.cause.rule() == b.cause.rule())
            .skip(1);
        kinds.extend(others.filter(|it| it[0].cause >= Cause::Lanes));
    }
    for kind in kinds {
        let party = |it: &Waiters| Party {
            agent: rules.setup.shape.agent(it.threads[0]),
            point: it.point,
        };
        let parties = kind.iter().take(Deadlock::LISTED).map(party).collect();
        let violation = Violation::Deadlock(Rc::new(Deadlock {
            waiters: kind.to_vec(),
            exited: exited.clone(),
            unadmitted,
        }));
        rules.report(Fault { violation, parties });
    }
    for group in &groups {
        abandonment(rules, group)
            .into_iter()
            .for_each(|fault| rules.report(fault));
    }
}

/// In a cycle of waits on mbarriers, the likeliest cause is a phase that has had some of its
/// arrivals. Then comes the one that is furthest behind, and then the producers, who are few.
fn innocence(waiters: &Waiters) -> Option<(bool, u64, usize)> {
    let (counts, (expected, ..)) = waiters.barrier.zip(waiters.traffic)?;
    Some((
        counts.pending == expected,
        counts.phase,
        waiters.threads.len(),
    ))
}

fn cause(rules: &Rules, id: ThreadId, loops: &Loops) -> Cause {
    if let Some(&polled) = loops.get(&id) {
        return match polled {
            Some(Polled::Mbarrier(address)) => match rules.world.mbarriers[&address].pending {
                0 => Cause::Bytes(address),
                _ => Cause::Arrivals(address),
            },
            Some(Polled::Memory { address, .. }) => Cause::Value(address),
            Some(Polled::Stack) => Cause::OwnStack,
            None => Cause::Loop,
        };
    }
    let (setup, thread) = (rules.setup, rules.world.thread(id));
    let block = thread.context.block;
    // One lane waits on behalf of a warp that has gathered.
    let leader = setup
        .shape
        .group_of(id, WARP)
        .map(|it| rules.world.thread(it))
        .find(|it| {
            matches!(it.status, Status::AwaitingGroup | Status::AwaitingRegisters)
                && it.context.point == thread.context.point
        });
    match leader.map_or(thread.status, |it| it.status) {
        Status::AwaitingGroup => Cause::Shares,
        Status::AwaitingRegisters => {
            let Op::SetMaxRegisters { count, .. } = *setup.op(thread.context.point.pc) else {
                unreachable!("only `setmaxnreg` waits for registers");
            };
            let (state, index) = (
                &rules.world.blocks[block as usize],
                setup.shape.index_of(id),
            );
            let own = state.warpgroups[&(index / WARPGROUP)].registers
                [(index % WARPGROUP / WARP) as usize];
            Cause::Registers {
                wanted: count - own.or(setup.occupancy.registers).unwrap_or(0),
                pool: state.register_pool,
            }
        }
        Status::AwaitingTensorMemory => tensor_core::hindrance(rules, id),
        Status::AtNamed(barrier) => Cause::Named(block, barrier),
        Status::Gathering(Meeting::Named) => Cause::Named(
            block,
            named::operands(setup, &thread.context).map_or(0, |it| it.0),
        ),
        Status::AtCluster | Status::Gathering(Meeting::ClusterArrive | Meeting::ClusterWait) => {
            Cause::Cluster(cluster::cluster_of(rules, id))
        }
        Status::Gathering(_) => Cause::Lanes,
        _ => Cause::Loop,
    }
}

fn waiters(rules: &Rules, group: &[(Cause, Point, ThreadId)], loops: &Loops) -> Waiters {
    let ((cause, point, first), world) = (group[0], &*rules.world);
    let mut waiters = Waiters {
        cause,
        point,
        threads: group.iter().map(|it| it.2).collect(),
        barrier: None,
        traffic: None,
        is_behind: false,
        is_forsaken: false,
        value: None,
        absent: Vec::new(),
    };
    let thread = world.thread(first);
    match cause {
        Cause::Bytes(address) | Cause::Arrivals(address) => {
            let barrier = &world.mbarriers[&address];
            waiters.barrier = Some(mbarrier::counts(world, address));
            waiters.traffic = Some((barrier.expected, barrier.announced, barrier.completed()));
            waiters.is_behind = !barrier.has_begun_for(&thread.origin(&rules.setup.shape));
        }
        Cause::Named(block, id) if thread.status == Status::AtNamed(id) => {
            waiters.barrier = Some(named::counts(rules, block, id));
            // One for the whole block is content with those who exit.
            let op = rules.setup.op(point.pc);
            let has_count = matches!(op, Op::NamedBarrier(it) if it.threads.is_some());
            waiters.is_forsaken = has_count && is_forsaken(rules, block, id);
        }
        Cause::Cluster(index) => waiters.barrier = Some(cluster::counts(world, index)),
        _ => {}
    }
    if let Some(Polled::Memory {
        address,
        bytes: bytes @ ..=8,
    }) = loops.get(&first).copied().flatten()
    {
        waiters.value = Some(world.memory.read(&rules.setup.layout, address, bytes));
    }
    if let Status::Gathering(meeting) = thread.status {
        let is_absent =
            |lane: &ThreadId| world.thread(*lane).is_running() && !waiters.threads.contains(lane);
        waiters.absent = gather::invited(rules, first, meeting)
            .filter(is_absent)
            .collect();
    }
    waiters
}

/// Whether some threads of a block wait elsewhere, and none of them could go on to this named barrier.
fn is_forsaken(rules: &Rules, block: BlockId, barrier: u32) -> bool {
    let threads = (rules.setup.shape.threads_of(block)).map(|id| rules.world.thread(id));
    let elsewhere = threads.filter(|it| it.is_running() && it.status != Status::AtNamed(barrier));
    let others = BTreeMap::from_iter(elsewhere.map(|it| (it.context.point, it.context.id)));
    let may_name_it = |pc: &Pc| match rules.setup.op(*pc) {
        Op::NamedBarrier(it) => !matches!(it.id, Operand::Imm(id) if id != u64::from(barrier)),
        _ => false,
    };
    let mut uses = (0..rules.setup.module.code.len() as Pc).filter(may_name_it);
    !others.is_empty() && !uses.any(|pc| others.values().any(|&id| can_reach(rules, id, pc)))
}

/// Whether a path leads from where a thread stands to an instruction.
pub(super) fn can_reach(rules: &Rules, id: ThreadId, goal: Pc) -> bool {
    let stack = rules
        .setup
        .points
        .stack(rules.world.context(id).point)
        .enumerate();
    let resumptions = stack.map(|(depth, it)| it.pc + u32::from(depth > 0));
    rules.setup.module.reaches(resumptions, goal)
}

/// The fault, if the group is at an aligned instruction that a thread which it needs has left for good.
fn abandonment(rules: &Rules, group: &Waiters) -> Option<Fault> {
    let (setup, first) = (rules.setup, group.threads[0]);
    let (op, block) = (setup.op(group.point.pc), rules.world.context(first).block);
    let is_collective = matches!(
        rules.world.thread(first).status,
        Status::Gathering(Meeting::Aligned(_))
    );
    let needed = match op {
        Op::NamedBarrier(barrier) if barrier.aligns_block() => setup.shape.threads_of(block),
        _ if is_collective || gather::is_aligned_barrier(op) => setup.shape.group_of(first, WARP),
        _ => return None,
    };
    let warp = setup.shape.group_of(first, WARP);
    // Threads at one place share their fate, so one of each stands for the rest.
    let mut elsewhere: Vec<_> = (needed.map(|id| rules.world.thread(id)))
        .filter(|it| it.is_running() && it.context.point != group.point)
        .map(|it| {
            (
                it.context.point,
                !warp.contains(&it.context.id),
                it.context.id,
            )
        })
        .collect();
    elsewhere.sort_unstable();
    elsewhere.dedup_by_key(|it| it.0);
    let stranger = elsewhere.into_iter().find(|&(_, is_in_other_warp, id)| {
        // A lane that waits for these lanes at another instruction has parted from them.
        let waits_for_them = matches!(rules.world.thread(id).status, Status::Gathering(meeting)
            if !is_in_other_warp && gather::invited(rules, id, meeting).any(|it| it == first));
        waits_for_them || !can_reach(rules, id, group.point.pc)
    });
    stranger.map(|(.., stranger)| {
        let violation = match op {
            _ if is_collective => Violation::SplitCollective {
                has_exited: false,
                is_warpgroup: false,
            },
            Op::NamedBarrier(it) if it.aligns_block() => Violation::AbandonedBarrier(block),
            _ => Violation::SplitBarrier,
        };
        Fault::new(violation, [first, stranger].map(|it| rules.party(it)))
    })
}
