//! `tcgen05.ld` and `tcgen05.st` (PTX 9.7.16.8).

use super::cells::{Cells, mask};
use super::{check_warp, order};
use crate::observe::{Action, BadTensorUse, Fault, Outcome};
use crate::ptx::ir::{MoveShape, TensorMove};
use crate::rules::matrix::pack_halves;
use crate::rules::{Rules, Taken, access, gather};
use crate::setup::{Cell, ThreadId, WARP, WARPGROUP};
use crate::state::{Effect, TensorOp};
use crate::value::{Byte, Value};

pub(super) fn execute(rules: &mut Rules, lanes: &[ThreadId], it: &TensorMove) -> Outcome<Taken> {
    check_warp(rules, lanes, &[it.address]);
    let (block, corner) = (
        rules.world.context(lanes[0]).block,
        corner(rules, lanes[0], it)?,
    );
    let last = it.registers.len() as u32 - 1;
    let (width, apart) = match it.shape {
        MoveShape::Halves(apart) => (it.cell(0, last).1, Some(apart)),
        _ => (it.cell(WARP - 1, last).1, None),
    };
    let width = width + 1 + u32::from(it.is_packed);
    // Halves that overlap are one access.
    let parts = match apart {
        Some(apart) if apart >= width => vec![0..width, apart..apart + width],
        _ => Vec::from_iter(Some(0..width + apart.unwrap_or(0))),
    };
    let parts = Vec::from_iter(parts.into_iter().map(|columns| Cells {
        block,
        lanes: mask(corner.lane..corner.lane + it.lanes()),
        columns: corner.column + columns.start..corner.column + columns.end,
    }));

    let (op, effect) = match it.loads {
        true => (TensorOp::Load, Effect::Read),
        false => (TensorOp::Store, Effect::Write),
    };
    let places = [None, None, parts[0].start()];
    let point = rules.world.context(lanes[0]).point;
    (lanes.iter()).for_each(|&it| rules.emit_thread(it, Action::IssueTensorOp { op, places }));
    let operation = order::issue_move(rules, lanes, it.loads);
    (parts.iter()).try_for_each(|cells| operation.access(rules, cells, effect))?;
    for &id in lanes {
        let thread = rules.setup.shape.lane_of(id);
        for (index, &register) in (0..).zip(&it.registers) {
            let (lane, column) = it.cell(thread, index);
            let (lane, column) = (corner.lane + lane, corner.column + column);
            let at = [column, column + 1].map(|column| Cell { lane, column }.physical(block));
            match register.register().filter(|_| it.loads) {
                Some(dst) => {
                    let value = load(rules, at, it.is_packed);
                    let context = &mut rules.world.thread_mut(id).context;
                    if value.is_unwritten() {
                        context.unwritten_read = Some((point, Some(at[0])));
                    }
                    context.set(dst, value);
                }
                None => store(
                    rules,
                    at,
                    it.is_packed,
                    rules.world.context(id).get(register),
                ),
            }
        }
    }
    gather::let_go(rules, lanes, &operation.view);
    Ok(Taken::Yields)
}

/// The first cell of an access. A warp reaches only its own quarter of the lanes (PTX 9.7.16.8.1).
fn corner(rules: &mut Rules, id: ThreadId, it: &TensorMove) -> Outcome<Cell> {
    let Cell { lane, column } = Cell::named(rules.world.context(id).word(it.address));
    let shape = &rules.setup.shape;
    let first = shape.index_of(id) % WARPGROUP / WARP * WARP;
    let (lanes, own) = ((lane, lane + it.lanes() - 1), first + lane % WARP);
    // Some kernels number the lanes of a pair's odd block from 128.
    let is_odd = shape.rank_of(shape.block_of(id)) % 2 == 1;
    let means_own = lane < WARP || lane == own || is_odd && lane == own + WARPGROUP;
    if lane % WARP + it.lanes() > WARP || !means_own {
        return Err(BadTensorUse::ForeignLanes { lanes, first }.into());
    }
    if lane != own {
        let violation = BadTensorUse::FirstQuarter { lanes, first }.into();
        rules.report(Fault::new(violation, [rules.party(id)]));
    }
    Ok(Cell { lane: own, column })
}

/// `at` has the addresses of a cell and of its neighbour in the next column.
fn load(rules: &Rules, at: [u64; 2], is_packed: bool) -> Value {
    let read = |address| rules.world.memory.read(&rules.setup.layout, address, 4);
    match is_packed {
        true => pack_halves(at.map(read)),
        false => read(at[0]),
    }
}

fn store(rules: &mut Rules, at: [u64; 2], is_packed: bool, value: Value) {
    let [a, b, c, d, ..] = value.to_bytes();
    if is_packed {
        access::write(rules, at[0], &[a, b, Byte::ZERO, Byte::ZERO]);
        access::write(rules, at[1], &[c, d, Byte::ZERO, Byte::ZERO]);
    } else {
        access::write(rules, at[0], &[a, b, c, d]);
    }
}
