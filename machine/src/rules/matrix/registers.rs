//! `setmaxnreg`, and each block's pool of registers (PTX 9.7.19.5).

use super::{as_warpgroup, warpgroup, warps_with};
use crate::observe::{Action, Fault, Outcome, Violation};
use crate::rules::{Rules, Taken};
use crate::setup::ThreadId;
use crate::state::Status;

pub(in crate::rules) fn set_max_registers(
    rules: &mut Rules,
    leader: ThreadId,
    lanes: &[ThreadId],
    to: u32,
    grows: bool,
) -> Outcome<Taken> {
    let Some(initial) = rules.setup.occupancy.registers else {
        return as_warpgroup(rules, lanes).map(|_| Taken::Yields);
    };
    let (party, record) = (rules.party(lanes[0]), rules.world.thread(lanes[0]).record());
    let (block, warps) = (rules.world.context(leader).block, warps_with(rules, leader));
    let (group, warp) = warpgroup(rules, leader);
    let from = group.registers[warp].unwrap_or(initial);
    if from != to && grows != (to > from) {
        return Err(Violation::RegisterDirection { from, to }.into());
    }
    let pool = &mut rules.world.block_mut(block).register_pool;
    let Some(left) = (*pool + from).checked_sub(to) else {
        rules.world.thread_mut(leader).status = Status::AwaitingRegisters;
        return Ok(Taken::Yields);
    };
    *pool = left;
    rules.emit_thread(lanes[0], Action::SetRegisters(to));
    let past = as_warpgroup(rules, lanes)?;

    let (group, warp) = warpgroup(rules, leader);
    let (before, turn) = (group.changes[warp], group.changes[warp] as usize % 2);
    let is_synchronized = before == 0
        || (0..warps).all(|other| {
            let previous = group.latest_changes[other][1 - turn];
            // A warp that is two changes ahead has been reported for the second.
            group.changes[other] > before + 1
                || group.changes[other] >= before
                    && previous.is_some_and(|it| past.follows(it.stamp))
        });
    group.registers[warp] = Some(to);
    group.changes[warp] += 1;
    group.latest_changes[warp][turn] = Some(record);
    if !is_synchronized {
        let violation = match from == to {
            true => Violation::RepeatedRegisters(to),
            false => Violation::RegistersUnsynchronized,
        };
        rules.report(Fault::new(violation, [party]));
    }
    for thread in rules.setup.shape.threads_of(block).filter(|_| !grows) {
        if rules.world.thread(thread).status == Status::AwaitingRegisters {
            rules.world.wake(thread);
        }
    }
    Ok(Taken::Yields)
}
