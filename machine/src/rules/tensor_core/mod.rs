//! Tensor memory, and the `tcgen05` instructions (PTX 9.7.16).
//!
//! Their accesses are all weak, so whoever could tell when an operation runs has a race, which is found
//! in either order. Each therefore has its effects at its issue, under a stamp that nobody knows until a
//! wait or a commit has covered it. Only a commit's arrival lands later.

mod allocation;
mod cells;
mod descriptor;
mod fill;
mod moves;
mod order;
mod product;

pub(super) use allocation::{check_leaks, hindrance};
pub(super) use order::{
    after_thread_sync, before_thread_sync, broken_rule, is_spare_commit, note_uses,
};

use super::matrix::check_quorum;
use super::{Rules, Taken};
use crate::observe::{BadTensorUse, Fault, Outcome};
use crate::ptx::ir::{Operand, Tcgen05, TensorAction};
use crate::setup::{BlockId, Setup, ThreadId, WARP};

/// The blocks that an instruction is for, by rank.
type Group = smallvec::SmallVec<[BlockId; 2]>;

pub(super) fn execute(
    rules: &mut Rules,
    lanes: &[ThreadId],
    instruction: &Tcgen05,
) -> Outcome<Taken> {
    let id = lanes[0];
    let block = rules.world.context(id).block;
    let group = group(rules.setup, block, instruction.is_paired == Some(true))?;
    match &instruction.action {
        action @ (TensorAction::Allocate { .. }
        | TensorAction::Deallocate { .. }
        | TensorAction::Relinquish) => return allocation::request(rules, lanes, &group, action),
        TensorAction::Move(it) => return moves::execute(rules, lanes, it),
        &TensorAction::Wait { loads } => return Ok(order::wait(rules, lanes, loads)),
        TensorAction::Product(it) => product::execute(rules, id, &group, it)?,
        TensorAction::Copy(it) => fill::copy(rules, id, &group, it)?,
        &TensorAction::Shift { address, lanes } => fill::shift(rules, id, &group, address, lanes)?,
        TensorAction::Commit { barrier, multicast } => {
            order::commit(rules, id, barrier, *multicast)?;
        }
    }
    rules.world.thread_mut(id).context.point.pc += 1;
    Ok(Taken::Continues)
}

fn group(setup: &Setup, block: BlockId, is_paired: bool) -> Outcome<Group> {
    if !is_paired {
        return Ok(Group::from_slice(&[block]));
    }
    let pair = setup.shape.pair_of(block).ok_or(BadTensorUse::NoPeer)?;
    Ok(Group::from_buf(pair))
}

/// Checks that a whole warp has come, with one value for each operand.
fn check_warp(rules: &mut Rules, lanes: &[ThreadId], operands: &[Operand]) {
    check_quorum(rules, lanes, WARP);
    let differs = |lane: &&ThreadId| {
        let [first, own] = [lanes[0], **lane].map(|it| rules.world.context(it));
        operands.iter().any(|&it| first.word(it) != own.word(it))
    };
    if let Some(&lane) = lanes.iter().find(differs) {
        let violation = BadTensorUse::SplitOperands.into();
        rules.report(Fault::new(violation, [rules.party(lane)]));
    }
}
