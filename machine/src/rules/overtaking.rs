//! Writes that come before an update which has already run (`model.atomicity`, PTX 8.10.3).
//!
//! The update would then have read something else. That is no matter if its value is unused, as
//! that of `atomicAdd` mostly is, or if the write changes nothing.

use super::access::{self, Words};
use crate::ptx::alu::Reduction;
use crate::ptx::ir::{Object, Pc};
use crate::setup::Setup;
use crate::state::{Coherence, Context, Thread, Unheeded};
use crate::value::Value;

/// What an instruction computes, if it is an update of one scalar whose old value is unused.
pub(crate) fn unheeded_reduction(setup: &Setup, pc: Pc) -> Option<Reduction> {
    match setup.effects(pc).object {
        Object::Atomic(it) if it.values.len() == 1 && access::is_unheeded(setup, pc, it) => {
            Some(it.reduction)
        }
        _ => None,
    }
}

/// All that it takes to redo the instruction at which a thread stands, if it is such an update.
pub(super) fn unheeded(setup: &Setup, context: &Context) -> Option<Unheeded> {
    let Object::Atomic(atomic) = setup.effects(context.point.pc).object else {
        return None;
    };
    Some(Unheeded {
        reduction: unheeded_reduction(setup, context.point.pc)?,
        operand: context.get(atomic.values[0]),
        can_acquire: !access::is_blind(setup, context, atomic),
    })
}

/// Whether a thread's write can come straight after the one with this lag, and so before any
/// updates that follow that one.
pub(super) fn can_follow(setup: &Setup, thread: &Thread, coherence: &Coherence, lag: u8) -> bool {
    let later = (0..lag).rev().filter_map(|it| coherence.get(it));
    let mut updates = later.take_while(|it| it.is_update).peekable();
    if updates.peek().is_none() {
        return true;
    }
    let (context, pc) = (&thread.context, thread.context.point.pc);
    let (semantics, changes_nothing) = match setup.effects(pc).object {
        Object::Atomic(atomic) => {
            let old = coherence
                .get(lag)
                .expect("it is within reach")
                .value
                .chunks(8);
            let old: Words = (old.map(|it| Value::from_bytes(it.iter().copied()))).collect();
            let new = access::updated(context, atomic, &old);
            (Some(atomic.semantics), new.is_ok_and(|it| it == Some(old)))
        }
        Object::Store(store) => (store.semantics, false),
        _ => unreachable!("only those two write"),
    };
    // It cannot synchronise with an operation that has run before it.
    let releases = semantics.is_some_and(|it| it.order.releases());
    let releases_to = |block| releases || thread.fenced.reaches(block, &setup.shape);
    let (own, mut commutes) = (unheeded_reduction(setup, pc), true);
    let is_possible = updates.all(|update| {
        commutes &= own.is_some() && update.unheeded.map(|it| it.reduction) == own;
        match (update.unheeded, update.by) {
            (Some(it), Some(by)) => {
                !(it.can_acquire && releases_to(setup.shape.block_of(by.thread)))
            }
            _ => changes_nothing && !releases && thread.fenced.is_relaxed(),
        }
    });
    is_possible && !commutes
}
