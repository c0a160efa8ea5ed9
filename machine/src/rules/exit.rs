//! The end of a thread, and of a block (PTX 9.7.12.7).

use std::rc::Rc;

use super::{Rules, cluster, named, tensor_core};
use crate::Rule;
use crate::observe::{Action, Fault, Party, Violation};
use crate::setup::{ThreadId, WARP};
use crate::state::Status;

pub(super) fn exit(rules: &mut Rules, id: ThreadId) {
    rules.emit_thread(id, Action::Exit);
    rules.world.changes += 1;
    rules.world.exits += 1;
    rules.world.thread_mut(id).status = Status::Exited;
    let was_last = cluster::leave(rules, id);

    let thread = Rc::make_mut(&mut rules.world.threads[id as usize]);
    let index = thread.context.block;
    let block = Rc::make_mut(&mut rules.world.blocks[index as usize]);
    thread.share(&mut block.exits);
    thread.context.discard();
    block.running -= 1;
    if block.running == 0 {
        (block.outside_uses).retain(|it| !block.exits.follows(it.stamp));
    }

    let active = block.named.iter().filter(|(_, it)| !it.arrivals.is_empty());
    let active = Vec::from_iter(active.map(|(&barrier, _)| barrier));
    if block.running == 0 {
        tensor_core::check_leaks(rules, id, index);
    }
    for barrier in active {
        named::try_end_phase(rules, index, barrier);
    }
    // Lanes that waited for this one try again.
    for lane in rules.setup.shape.group_of(id, WARP) {
        if matches!(rules.world.thread(lane).status, Status::Gathering(_)) {
            rules.world.wake(lane);
        }
    }
    if was_last && !rules.setup.shape.is_host(index) {
        (rules.world.admission).end(rules.setup.shape.cluster_of(index));
    }
}

/// Reports the uses of a block's shared memory that its exit does not follow.
pub(super) fn check_outside_uses(rules: &mut Rules) {
    let (shape, mut faults) = (&rules.setup.shape, Vec::new());
    for (block, state) in (rules.world.blocks.ids())
        .zip(rules.world.blocks.iter())
        .filter(|it| it.1.running == 0)
    {
        for record in state.outside_uses.iter() {
            let by_operation = record.is_asynchronous();
            // A race has already told of a copy that nobody waited for.
            if by_operation && rules.world.raced {
                rules.findings.unawaited.insert(Rule::ExitedBlock);
            } else {
                let exit = rules.party(shape.threads_of(block).start);
                let violation = match tensor_core::is_spare_commit(rules, record, &state.exits) {
                    true => Violation::CommitAfterExit(block),
                    false => Violation::ExitedBlock {
                        block,
                        by_operation,
                    },
                };
                faults.push(Fault::new(violation, [Party::of(record, shape), exit]));
            }
        }
    }
    faults.into_iter().for_each(|fault| rules.report(fault));
}
