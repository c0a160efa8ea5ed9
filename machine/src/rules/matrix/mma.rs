//! `mma`, `wmma.mma` and `movmatrix` (PTX 9.7.14.4.5, 9.7.14.5.14 and 9.7.14.5.17).

use super::check_quorum;
use super::product::{self, Operands};
use crate::ptx::ir::{Accumulation, Mma, MmaKind, Operand, Reg};
use crate::rules::{Rules, Taken, gather};
use crate::setup::{ThreadId, WARP};
use crate::state::World;
use crate::value::Value;

pub(in crate::rules) fn mma(rules: &mut Rules, lanes: &[ThreadId], mma: &Mma) -> Taken {
    check_quorum(rules, lanes, WARP);
    let is_whole = lanes.len() == WARP as usize;
    match (&mma.kind, &mma.sources[..]) {
        (MmaKind::Product(product), [a, b, c]) if is_whole => {
            let unwritten_read = |fragment| product::unwritten_read(rules.world, lanes, fragment);
            let operands = Operands {
                lanes,
                product,
                c: Some(c),
                d: &mma.dsts,
                unwritten_read: unwritten_read(a).or_else(|| unwritten_read(b)),
            };
            if let Accumulation::Double(round) = product.accumulation {
                operands.add_doubles(rules.world, [a, b], round);
            } else {
                let a = product::factor(rules.world, lanes, &product.a, a);
                let b = product::factor(rules.world, lanes, &product.b, b);
                operands.add_product(rules.world, &a, &b);
            }
            rules.observers.work += product::work(product);
        }
        (MmaKind::Transpose, [source]) if is_whole => {
            transpose(rules.world, lanes, source[0], mma.dsts[0]);
        }
        _ => product::leave_uncomputed(rules.world, lanes, &mma.dsts),
    }
    gather::disperse(rules, lanes);
    Taken::Yields
}

/// Four lanes hold each row of a matrix of 8 by 8, with two elements of 16 bits each.
fn transpose(world: &mut World, lanes: &[ThreadId], source: Operand, dst: Reg) {
    let unwritten_read = product::unwritten_read(world, lanes, &[source]);
    let held = Vec::from_iter(lanes.iter().map(|&it| world.context(it).get(source)));
    let element = |row: usize, column: usize| {
        let bytes = held[4 * row + column / 2].to_bytes();
        Value::from_bytes(bytes.into_iter().skip(column % 2 * 2).take(2))
    };
    for (index, &lane) in lanes.iter().enumerate() {
        let value = product::pack_halves([0, 1].map(|it| element(index % 4 * 2 + it, index / 4)));
        let context = &mut world.thread_mut(lane).context;
        if value.is_unwritten() {
            context.unwritten_read = unwritten_read;
        }
        context.set(dst, value);
    }
}
