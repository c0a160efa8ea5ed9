//! `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store` (PTX 9.7.14.4.3, 9.7.14.4.4, 9.7.14.5.15 and
//! 9.7.14.5.16). Each lane moves the elements of its own fragment.

use std::ops::Range;

use smallvec::SmallVec;

use super::check_quorum;
use crate::observe::{Fault, Outcome, Sink, Violation};
use crate::ptx::ir::{Address, Decision, FragmentLayout, MoveMatrix, Operand, RowLayout, Rows};
use crate::rules::footprint::{locate, region};
use crate::rules::{Access, Footprint, Rules, Taken, Touch, access, gather, private};
use crate::setup::{BadAddress, Setup, ThreadId, WARP, owner};
use crate::state::{Class, Context, Effect, Standing, World};
use crate::value::Value;

/// The bytes of one lane's fragment, in the order of its registers.
type Ranges = SmallVec<[Range<u64>; 1]>;

/// One access for each lane.
pub(in crate::rules) fn touches(
    setup: &Setup,
    world: &World,
    lanes: &[ThreadId],
    matrix: &MoveMatrix,
) -> Outcome<SmallVec<[Touch; 1]>> {
    let fragments = match &matrix.rows {
        &Rows::Named(layout) => in_named_rows(setup, world, lanes, matrix, layout)?,
        Rows::Strided { stride, layout } => (lanes.iter())
            .map(|&it| in_strided_rows(setup, world.context(it), matrix, *stride, layout))
            .collect::<Outcome<_>>()?,
    };
    let class = match matrix.loads {
        true => Class::plain(Effect::Read),
        false => Class {
            standing: standing_of_store(setup, world, lanes, matrix, &fragments),
            ..Class::plain(Effect::Write)
        },
    };
    let access = |(&lane, ranges): (&ThreadId, Ranges)| {
        Touch::Memory(Access {
            by: lane..lane + 1,
            ranges,
            class,
            mapped: false,
            is_poll: false,
        })
    };
    Ok(lanes.iter().zip(fragments).map(access).collect())
}

/// The lanes share one standing, since two of them may write different values to one row.
fn standing_of_store(
    setup: &Setup,
    world: &World,
    lanes: &[ThreadId],
    matrix: &MoveMatrix,
    fragments: &[Ranges],
) -> Standing {
    let changes_nothing = |(&lane, ranges): (&ThreadId, &Ranges)| {
        let shares = ranges.chunks(ranges.len() / matrix.fragments.len());
        shares.zip(&matrix.fragments).all(|(ranges, &fragment)| {
            let (old, size) = (load(setup, world, ranges), bytes(ranges) as u8);
            old.computed().is_some() && old == world.context(lane).get(fragment).low(size)
        })
    };
    Standing::of_write(
        fragments.first().map_or(0, |it| bytes(it) as u16),
        lanes.iter().zip(fragments).all(changes_nothing),
    )
}

fn bytes(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|it| it.end - it.start).sum()
}

fn in_named_rows(
    setup: &Setup,
    world: &World,
    lanes: &[ThreadId],
    matrix: &MoveMatrix,
    layout: RowLayout,
) -> Outcome<Vec<Ranges>> {
    const ROW_BYTES: u64 = 16;
    let mut rows = Vec::with_capacity(WARP as usize);
    for &lane in lanes.iter().filter(|&&it| names_row(setup, matrix, it)) {
        let context = world.context(lane);
        private::computed(context.get(matrix.address.base), Decision::Address)?;
        if !region(context, &matrix.address).is_shared() {
            return Err(BadAddress::NotShared.into());
        }
        rows.push(locate(setup, context, &matrix.address, ROW_BYTES)?.address);
    }
    // With lanes missing, which is a fault already, there are no whole matrices.
    if lanes.len() < WARP as usize {
        return Ok(Vec::new());
    }
    let fragment = |lane: usize| {
        let (line, first, mut ranges) = (lane / 4, lane % 4 * 2, Ranges::new());
        for register in 0..rows.len() / 8 {
            let bytes = |row: usize, offset: usize, len: u64| {
                let start = rows[8 * register + row] + offset as u64;
                start..start + len
            };
            match layout {
                RowLayout::Plain => ranges.push(bytes(line, 2 * first, 4)),
                RowLayout::Transposed => {
                    ranges.extend([0, 1].map(|it| bytes(first + it, 2 * line, 2)))
                }
                RowLayout::WideBytes => {
                    ranges.extend((0..4).map(|it| bytes(first + it % 2, line + it / 2 * 8, 1)));
                }
                RowLayout::TallBytes => ranges.extend((0..4).map(|it| {
                    let row = rows[register / 2 * 16 + 2 * first + it];
                    let start = row + (line + register % 2 * 8) as u64;
                    start..start + 1
                })),
            }
        }
        ranges
    };
    Ok((0..lanes.len()).map(fragment).collect())
}

fn names_row(setup: &Setup, matrix: &MoveMatrix, lane: ThreadId) -> bool {
    (setup.shape.lane_of(lane) as usize) < 8 * matrix.fragments.len()
}

fn in_strided_rows(
    setup: &Setup,
    context: &Context,
    matrix: &MoveMatrix,
    stride: Operand,
    layout: &FragmentLayout,
) -> Outcome<Ranges> {
    let first = layout.lanes[setup.shape.lane_of(context.id) as usize];
    let (stride, width) = (context.word(stride), layout.scalar.bits());
    // A register's elements are either side by side, or each in a row of its own.
    let pieces = match layout.step {
        1 => 1,
        _ => layout.per_register(),
    };
    let bytes = (layout.register_bytes() / pieces) as u64;
    let registers = layout.registers.iter().cycle().take(matrix.fragments.len());
    let places = registers.flat_map(|at| (0..pieces).map(move |it| first + at + it * layout.step));
    let range = |place: usize| {
        let [row, column] = [place / layout.columns, place % layout.columns].map(|it| it as i64);
        let offset = (row * i64::from(stride.cast_signed()) + column) * i64::from(width) / 8;
        let address = Address {
            offset: matrix.address.offset.wrapping_add(offset),
            ..matrix.address
        };
        let start = locate(setup, context, &address, bytes)?.address;
        Ok(start..start + bytes)
    };
    places.map(range).collect()
}

pub(in crate::rules) fn move_matrix(
    rules: &mut Rules,
    matrix: &MoveMatrix,
    step: &Footprint,
) -> Taken {
    check_quorum(rules, &step.lanes, WARP);
    check_operands(rules, &step.lanes, matrix);
    for access in step.accesses() {
        let lane = access.by.start;
        let shares = (access.ranges).chunks(access.ranges.len() / matrix.fragments.len());
        for (ranges, &fragment) in shares.zip(&matrix.fragments) {
            match fragment.register().filter(|_| matrix.loads) {
                Some(dst) => {
                    let value = load(rules.setup, rules.world, ranges);
                    let context = &mut rules.world.thread_mut(lane).context;
                    access::receive(context, &[dst], Some(ranges[0].start), |_, _| value);
                }
                None => store(rules, lane, ranges, fragment),
            }
        }
        access::emit(rules, lane, access, 4, None);
    }
    gather::disperse(rules, &step.lanes);
    Taken::Yields
}

fn check_operands(rules: &mut Rules, lanes: &[ThreadId], matrix: &MoveMatrix) {
    let (setup, base) = (rules.setup, matrix.address.base);
    let mut contexts = lanes.iter().map(|&it| rules.world.context(it));
    let fault = match matrix.rows {
        Rows::Named(_) => contexts
            .find(|it| names_row(setup, matrix, it.id) && it.get(base).is_unwritten())
            .map(|it| private::unwritten(setup, it, Sink::Decision(Decision::Address))),
        Rows::Strided { stride, .. } => {
            let operands = |it: &Context| (it.bits(base), it.word(stride));
            let agreed = operands(rules.world.context(lanes[0]));
            let odd = contexts.find(|it| operands(it) != agreed);
            odd.map(|it| Fault::new(Violation::SplitOperands, [rules.party(it.id)]))
        }
    };
    fault.into_iter().for_each(|fault| rules.report(fault));
}

fn load(setup: &Setup, world: &World, ranges: &[Range<u64>]) -> Value {
    let size = (ranges[0].end - ranges[0].start) as u8;
    let read = |it: &Range<u64>| world.memory.read(&setup.layout, it.start, size);
    match ranges {
        [whole] => read(whole),
        _ => Value::from_bytes(
            (ranges.iter()).flat_map(|it| read(it).to_bytes().into_iter().take(size.into())),
        ),
    }
}

fn store(rules: &mut Rules, lane: ThreadId, ranges: &[Range<u64>], fragment: Operand) {
    let size = (ranges[0].end - ranges[0].start) as usize;
    let context = rules.world.context(lane);
    let value = context.get(fragment).low((size * ranges.len()) as u8);
    // A matrix has no padding.
    if value.is_unwritten() && owner(ranges[0].start).is_none() {
        rules.report(private::unwritten(rules.setup, context, Sink::GlobalMemory));
    }
    for (range, part) in ranges.iter().zip(value.to_bytes().chunks(size)) {
        access::write(rules, range.start, part);
        access::end_sequences(&mut rules.world.memory, range.clone());
    }
}
