//! Sums that stay out of their registers from one `wgmma` to the next.
//!
//! Moving 16,384 registers in and out would cost several times what their product does. So the lanes of
//! a warp share its matrix of singles, and each writes its own registers only when an instruction
//! names one. `Watch::fragments` marks every such instruction.

use std::rc::Rc;

use super::product;
use crate::ptx::alu::{Float, Matrix, Scalar};
use crate::ptx::ir::{Op, Reg, Wgmma};
use crate::setup::{Setup, ThreadId, WARP};
use crate::state::{Context, HeldSums, World};
use crate::value::Value;

/// Brings a register up to date, with the rest of its accumulator.
#[inline]
pub(super) fn settle(setup: &Setup, context: &mut Context, register: Reg) {
    let accumulator = context.fragments.registers.accumulator(register);
    if let Some(held) = accumulator.and_then(|it| it.sums.take()) {
        let Op::Wgmma(wgmma) = setup.op(held.pc) else {
            unreachable!("only a `wgmma` holds sums")
        };
        let layout = &(wgmma.product.as_ref().expect("it was computed")).d;
        let sums = &held.matrix.numbers[layout.lanes[setup.shape.lane_of(context.id) as usize]..];
        for (&dst, &at) in wgmma.accumulators.iter().zip(&layout.registers) {
            context.set(dst, Value::known(product::single_bits(sums[at])));
        }
    }
}

/// Only a kernel holds sums, since a function's results leave it by no instruction that names them.
pub(super) fn can_hold(world: &World, lanes: &[ThreadId], wgmma: &Wgmma) -> bool {
    (wgmma.product.as_ref()).is_some_and(|it| it.d.scalar == Scalar::Float(Float::F32))
        && lanes.len() == WARP as usize
        && world.context(lanes[0]).is_in_kernel()
}

/// Readies the registers of a `wgmma`. Gives its sums instead, if all its lanes hold them.
pub(super) fn take(
    setup: &Setup,
    world: &mut World,
    lanes: &[ThreadId],
    wgmma: &Wgmma,
) -> Option<Matrix<f32>> {
    let mut all_hold = can_hold(world, lanes, wgmma);
    for &lane in lanes {
        let context = &mut world.thread_mut(lane).context;
        let factors = wgmma.a_fragments.iter().filter_map(|it| it.register());
        factors.for_each(|it| settle(setup, context, it));
        let accumulator = context.fragments.registers.whole(&wgmma.accumulators);
        all_hold &= accumulator.is_some_and(|it| it.sums.is_some());
    }
    let mut held = None;
    for &lane in lanes {
        let context = &mut world.thread_mut(lane).context;
        match context.fragments.registers.whole(&wgmma.accumulators) {
            Some(accumulator) if all_hold => held = accumulator.sums.take(),
            Some(_) => settle(setup, context, wgmma.accumulators[0]),
            None => (wgmma.accumulators.iter()).for_each(|&it| settle(setup, context, it)),
        }
    }
    held.map(|it| Rc::unwrap_or_clone(it).matrix)
}

/// Leaves the sums with the lanes, which stand at the `wgmma` and have lent it their registers.
pub(super) fn hold(world: &mut World, lanes: &[ThreadId], wgmma: &Wgmma, sums: Matrix<f32>) {
    let held = Rc::new(HeldSums::new(world.context(lanes[0]).point.pc, sums));
    for &lane in lanes {
        let table = &mut world.thread_mut(lane).context.fragments.registers;
        let accumulator = table.whole(&wgmma.accumulators).expect("it has been lent");
        accumulator.sums = Some(held.clone());
    }
}
