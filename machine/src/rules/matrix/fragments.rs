//! The registers of `wgmma` (PTX 9.7.15.7.1 and 9.7.15.7.3).
//!
//! PTX's registers are virtual, and compilers copy them freely: a `mov` of an accumulator in flight
//! is how they carry it round a loop, and they put the `mov` that clears one, or a read of its old
//! value, on either side of the fence. ptxas undoes all that, so none of it is a fault here.

use super::held;
use crate::observe::Violation;
use crate::ptx::ir::Wgmma;
use crate::setup::Setup;
use crate::state::{Context, Fragment};

/// Notes what the instruction at which a thread stands does to such registers.
pub(in crate::rules) fn touch_fragments(setup: &Setup, context: &mut Context) -> Option<Violation> {
    let (pc, effects) = (context.point.pc, setup.effects(context.point.pc));
    for &register in (effects.reads.iter().map(|it| &it.0)).chain(&effects.writes) {
        held::settle(setup, context, register);
    }
    let state = &mut context.fragments;
    let (awaited, next_fence) = (state.awaited, state.fences + 1);
    let is_in_flight = |it: Fragment| it.operation > awaited;
    let forgiven = if state.is_fenced { 0 } else { next_fence };
    if let Some((dst, source)) = setup.op(pc).as_move() {
        let mut handed = source
            .register()
            .map(|it| *state.registers.of(it))
            .unwrap_or_default();
        if handed.accumulates.is_none() {
            handed.needs_fence = handed.needs_fence.max(forgiven);
        }
        let old = std::mem::replace(state.registers.of(dst), handed);
        let overwrites = is_in_flight(old) && !is_in_flight(handed);
        return overwrites.then_some(Violation::FragmentInFlight { writes: true });
    }
    let mut violation = None;
    for &(register, _) in &effects.reads {
        let fragment = state.registers.of(register);
        if fragment.accumulates.is_some() {
            fragment.needs_fence = fragment.needs_fence.max(forgiven);
            if is_in_flight(*fragment) {
                violation = Some(Violation::FragmentInFlight { writes: false });
            }
        }
    }
    for &register in &effects.writes {
        let written = Fragment {
            needs_fence: next_fence,
            ..Fragment::default()
        };
        if is_in_flight(std::mem::replace(state.registers.of(register), written)) {
            violation = Some(Violation::FragmentInFlight { writes: true });
        }
    }
    violation
}

/// Hands a thread's registers to the `wgmma` with this number.
pub(super) fn lend(context: &mut Context, wgmma: &Wgmma, operation: u32) -> Option<Violation> {
    let (fences, awaited) = (context.fragments.fences, context.fragments.awaited);
    let mut violation = None;
    let lent = |accumulates| Fragment {
        operation,
        accumulates,
        issued_under: fences,
        needs_fence: 0,
    };
    let mut judge = |old: Fragment, accumulates: Option<(u16, u16)>| {
        // Only accumulators of one shape are ordered from one `wgmma` to the next.
        let changes_role = old.operation > 0 && old.accumulates != accumulates;
        if changes_role && old.operation > awaited && old.accumulates.zip(accumulates).is_none() {
            let writes = accumulates.is_some();
            violation = Some(Violation::FragmentInFlight { writes });
        } else if old.needs_fence > fences || changes_role && old.issued_under == fences {
            violation = Some(Violation::MissingWgmmaFence { is_first: false });
        }
    };
    let (table, shape) = (&mut context.fragments.registers, Some(wgmma.shape));
    for register in wgmma.a_fragments.iter().filter_map(|it| it.register()) {
        judge(std::mem::replace(table.of(register), lent(None)), None);
    }
    table.replace_accumulator(&wgmma.accumulators, lent(shape), |old| judge(old, shape));
    match fences {
        0 => Some(Violation::MissingWgmmaFence { is_first: true }),
        _ => violation,
    }
}
