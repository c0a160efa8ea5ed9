//! Instructions that a whole warp or warpgroup runs as one (PTX 9.7.14, 9.7.15 and 9.7.19.5).
//!
//! The lanes of a warp wait for each other at these, but that orders no memory, and the warps of a
//! warpgroup do not wait at all.

mod fragments;
mod held;
mod mma;
mod moves;
mod product;
mod registers;
mod tile;
mod wgmma;

pub(super) use fragments::touch_fragments;
pub(super) use mma::mma;
pub(super) use moves::{move_matrix, touches};
pub(super) use product::{doubt_of, pack_halves, single_bits};
pub(super) use registers::set_max_registers;
pub(super) use tile::{Descriptor, Tile};
pub(super) use wgmma::{wgmma, wgmma_fence};

use super::{Rules, gather};
use crate::observe::{Fault, Outcome, Party, Violation};
use crate::order::{Record, View};
use crate::ptx::ir::Op;
use crate::setup::{ThreadId, WARP, WARPGROUP};
use crate::state::{Status, Warpgroup};

/// Checks that no lane of the warp is missing, or that a launch has no room for all of `needed`.
pub(super) fn check_quorum(rules: &mut Rules, lanes: &[ThreadId], needed: u32) {
    let (shape, party) = (&rules.setup.shape, rules.party(lanes[0]));
    let threads = shape.group_of(lanes[0], needed).len() as u32;
    if threads < needed {
        rules.report(Fault::new(
            Violation::PartialGroup { threads, needed },
            [party],
        ));
    }
    if lanes.len() < WARP as usize
        && let Some(exited) = shape
            .group_of(lanes[0], WARP)
            .find(|it| !lanes.contains(it))
    {
        let violation = Violation::SplitCollective {
            has_exited: true,
            is_warpgroup: false,
        };
        rules.report(Fault::new(violation, [party, rules.party(exited)]));
    }
}

/// A thread's warpgroup, and the index of its warp in that.
fn warpgroup<'a>(rules: &'a mut Rules, id: ThreadId) -> (&'a mut Warpgroup, usize) {
    let (block, index) = (
        rules.world.context(id).block,
        rules.setup.shape.index_of(id),
    );
    let warpgroups = &mut rules.world.block_mut(block).warpgroups;
    (
        warpgroups.entry(index / WARPGROUP).or_default(),
        (index % WARPGROUP / WARP) as usize,
    )
}

/// How many warps a thread's warpgroup has.
fn warps_with(rules: &Rules, id: ThreadId) -> usize {
    (rules.setup.shape.group_of(id, WARPGROUP).len()).div_ceil(WARP as usize)
}

/// Ends an instruction that each warp of the warpgroup must run in its turn. Gives the lanes' past.
pub(super) fn as_warpgroup(rules: &mut Rules, lanes: &[ThreadId]) -> Outcome<View> {
    let (setup, record) = (rules.setup, rules.world.thread(lanes[0]).record());
    let resizes = |it: &Record| match *setup.op(it.point.pc) {
        Op::SetMaxRegisters { count, grows } => Some((count, grows)),
        _ => None,
    };
    // Kernels give `setmaxnreg` to a last warpgroup of one warp, and to each role in its own branch.
    check_quorum(
        rules,
        lanes,
        if resizes(&record).is_some() {
            1
        } else {
            WARPGROUP
        },
    );
    let warps = warps_with(rules, lanes[0]);
    let (group, warp) = warpgroup(rules, lanes[0]);
    match group.unmatched.get(group.matched[warp]).copied() {
        None => group.unmatched.push_back(record),
        Some(first) if first.point == record.point => {}
        Some(first)
            if let Some((own, theirs)) = resizes(&record).zip(resizes(&first))
                && own.1 == theirs.1 =>
        {
            if own != theirs {
                let parties = [record, first].map(|it| Party::of(&it, &setup.shape));
                rules.report(Fault::new(
                    Violation::UnevenRegisters([own.0, theirs.0]),
                    parties,
                ));
            }
        }
        Some(first) => {
            let violation = Violation::SplitCollective {
                has_exited: false,
                is_warpgroup: true,
            };
            let parties = [record, first].map(|it| Party::of(&it, &setup.shape));
            rules.report(Fault::new(violation, parties));
            // What the warps do from here on cannot be matched up.
            rules.world.halted = true;
            (lanes.iter()).for_each(|&it| rules.world.thread_mut(it).status = Status::Halted);
            return Ok(View::default());
        }
    }
    let (group, _) = warpgroup(rules, lanes[0]);
    group.matched[warp] += 1;
    if group.matched[..warps].iter().all(|&it| it > 0) {
        group.unmatched.pop_front();
        group.matched[..warps].iter_mut().for_each(|it| *it -= 1);
    }
    Ok(gather::disperse(rules, lanes))
}

/// Reports each instruction that some warps of a warpgroup have run, and another never can.
pub(super) fn check_unmatched(rules: &mut Rules) {
    let (setup, mut faults) = (rules.setup, Vec::new());
    for group in rules
        .world
        .blocks
        .iter()
        .flat_map(|it| it.warpgroups.values())
    {
        let Some(first) = group.unmatched.front() else {
            continue;
        };
        let warps = setup
            .shape
            .group_of(first.thread, WARPGROUP)
            .step_by(WARP as usize);
        let mut behind = warps
            .zip(group.matched)
            .filter(|it| it.1 == 0)
            .map(|it| it.0);
        let is_resize = matches!(setup.op(first.point.pc), Op::SetMaxRegisters { .. });
        let has_exited = |id| rules.world.thread(id).status == Status::Exited;
        let is_lost = |&id: &ThreadId| {
            has_exited(id) || !is_resize && !super::deadlock::can_reach(rules, id, first.point.pc)
        };
        if let Some(lost) = behind.find(is_lost) {
            let violation = Violation::SplitCollective {
                has_exited: has_exited(lost),
                is_warpgroup: true,
            };
            faults.push(Fault::new(
                violation,
                [Party::of(first, &setup.shape), rules.party(lost)],
            ));
        }
    }
    faults.into_iter().for_each(|fault| rules.report(fault));
}
