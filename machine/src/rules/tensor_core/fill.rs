//! `tcgen05.cp` and `tcgen05.shift` (PTX 9.7.16.9).

use super::cells::{Cells, mask};
use super::descriptor::{BYTE, tile};
use super::order;
use crate::observe::{Action, BadTensorUse, Outcome};
use crate::ptx::ir::{FillShape, Operand, TensorFill};
use crate::rules::Rules;
use crate::setup::{BlockId, Cell, ThreadId, WARP};
use crate::state::{Effect, TensorOp};
use crate::value::{Byte, Value};

/// The columns of 32 bytes.
pub(super) const ROW_COLUMNS: u32 = 8;

pub(super) fn copy(
    rules: &mut Rules,
    id: ThreadId,
    group: &[BlockId],
    fill: &TensorFill,
) -> Outcome<()> {
    let context = rules.world.context(id);
    let (corner, descriptor) = (context.word(fill.address), context.bits(fill.descriptor));
    let (corner, (rows, bytes)) = (Cell::named(corner), fill.shape.size());
    let (op, starts) = match fill.shape {
        FillShape::R4x256 => (TensorOp::NarrowCopy, WARP),
        _ => (TensorOp::Copy, 1),
    };
    if corner.lane >= starts {
        return Err(BadTensorUse::FirstLane(corner.lane).into());
    }
    let rows_by_lane = || {
        let lanes = corner.lane..Cell::LANES;
        lanes.filter_map(|lane| Some((lane, fill.shape.row_for(lane - corner.lane)?)))
    };
    let operation = order::issue(rules, id, op);
    for &block in group {
        let source = tile(rules.setup, block, descriptor, BYTE, (rows, bytes), false)?;
        let cells = Cells {
            block,
            lanes: rows_by_lane().map(|it| 1 << it.0).sum(),
            columns: corner.column..corner.column + bytes / 4,
        };
        let ranges = source.ranges();
        let places = [Some(ranges[0].start), None, cells.start()];
        rules.emit_thread(id, Action::IssueTensorOp { op, places });
        operation.read_shared(rules, ranges)?;
        operation.access(rules, &cells, Effect::Write)?;

        let mut data = source.bytes(rules.setup, &rules.world.memory);
        fill.packed_bits.inspect(|&bits| widen(&mut data, bits));
        let mut columns = cells.read(rules);
        for (lane, row) in rows_by_lane() {
            let (words, _) = data[(row * bytes) as usize..][..bytes as usize].as_chunks();
            for (column, word) in (0..).zip(words) {
                *columns.cell(lane, column) = *word;
            }
        }
        columns.write_back(rules);
    }
    Ok(())
}

/// Gives a byte to each of the 16 elements that are packed at the start of every 16 bytes. Four bits
/// stand in the middle of theirs (PTX 9.7.16.9.1).
pub(super) fn widen(bytes: &mut [Byte], bits: u8) {
    let (bits, shift) = (usize::from(bits), if bits == 4 { 2 } else { 0 });
    for chunk in bytes.as_chunks_mut::<16>().0 {
        *chunk = std::array::from_fn(|index| {
            let (first, end) = (index * bits, (index + 1) * bits);
            let holder = Value::from_bytes(chunk[first / 8..end.div_ceil(8)].iter().copied());
            let element = |[it]: [u64; 1]| Some((it >> (first % 8) & ((1 << bits) - 1)) << shift);
            Value::mix([holder], element).to_bytes()[0]
        });
    }
}

/// The manual shows no picture of the rows after a shift, so they are not computed.
pub(super) fn shift(
    rules: &mut Rules,
    id: ThreadId,
    group: &[BlockId],
    address: Operand,
    lanes: u32,
) -> Outcome<()> {
    let Cell { lane, column } = Cell::named(rules.world.context(id).word(address));
    if !lane.is_multiple_of(WARP) || lane + lanes > Cell::LANES {
        return Err(BadTensorUse::FirstLane(lane).into());
    }
    let op = TensorOp::Shift;
    let operation = order::issue(rules, id, op);
    for &block in group {
        let cells = Cells {
            block,
            lanes: mask(lane..lane + lanes),
            columns: column..column + ROW_COLUMNS,
        };
        let places = [None, None, cells.start()];
        rules.emit_thread(id, Action::IssueTensorOp { op, places });
        operation.access(rules, &cells, Effect::Write)?;
        cells.leave_uncomputed(rules);
    }
    Ok(())
}
