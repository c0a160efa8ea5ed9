//! Writes that come before an update which has already run (`model.atomicity`, PTX 8.10.3).
//!
//! The update would then have read something else. That is no matter if its value is unused, as
//! that of `atomicAdd` mostly is, or if the write changes nothing.

use std::rc::Rc;

use super::access::{self, Words};
use super::patterns;
use crate::order::Record;
use crate::ptx::alu::{Combine, Reduction};
use crate::ptx::ir::{Object, Pc, Semantics};
use crate::setup::{Setup, ThreadId};
use crate::state::{Coherence, Context, Memory, Thread, Unheeded, World, Write};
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

/// The same, if two of those leave the same in either order, but for rounding.
pub(crate) fn orderless_reduction(setup: &Setup, pc: Pc) -> Option<Reduction> {
    unheeded_reduction(setup, pc).filter(|it| it.combine != Combine::Replace)
}

/// All that it takes to redo the instruction at which a thread stands, if it is such an update.
pub(super) fn unheeded(setup: &Setup, context: &Context) -> Option<Unheeded> {
    let Object::Atomic(atomic) = setup.effects(context.point.pc).object else {
        return None;
    };
    Some(Unheeded {
        reduction: unheeded_reduction(setup, context.point.pc)?,
        operand: context.get(atomic.values[0]),
    })
}

/// The order of an instruction, if it is an `atom`.
pub(super) fn fetches(setup: &Setup, pc: Pc) -> Option<Semantics> {
    match setup.effects(pc).object {
        Object::Atomic(atomic) if !atomic.dsts.is_empty() => Some(atomic.semantics),
        _ => None,
    }
}

/// Has the updates that a write has been put before read from it, for their threads' later acquires.
pub(super) fn pass_on_releases(setup: &Setup, world: &mut World, address: u64, lag: u8) {
    let coherence = world.memory.coherence[&address].clone();
    let write = coherence.get(lag).expect("it has just been put there");
    for update in coherence.updates_after(lag) {
        let by = update.by.expect("an update has a thread");
        if let Some(semantics) = fetches(setup, by.point.pc)
            && world.threads.get(by.thread).is_some()
        {
            let observed = &mut world.thread_mut(by.thread).observed;
            patterns::ready(setup, observed, &write.releases, semantics, Some(address));
        }
    }
}

/// Notes a fence, which acquires what its thread's updates have read.
pub(super) fn note_fence(setup: &Setup, memory: &mut Memory, id: ThreadId, semantics: Semantics) {
    let updated = memory.updated.range((id, 0)..=(id, u64::MAX));
    for (_, address) in updated.take_while(|_| semantics.order.acquires()) {
        if let Some(coherence) = memory.coherence.get_mut(address) {
            let has_read = |by: Record| by.thread == id && fetches(setup, by.point.pc).is_some();
            Rc::make_mut(coherence).acquire(has_read, semantics.scope);
        }
    }
}

/// Whether a thread's write can come straight after the one with this lag, and so before any
/// updates that follow that one.
pub(super) fn can_follow(setup: &Setup, thread: &Thread, coherence: &Coherence, lag: u8) -> bool {
    let mut updates = coherence.updates_after(lag).peekable();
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
    let release = semantics
        .filter(|it| it.order.releases())
        .map(|it| it.scope);
    let synchronizes = |update: &Write| {
        let block = setup
            .shape
            .block_of(update.by.expect("an update has a thread").thread);
        let distance = Some(setup.shape.distance(block, context.block));
        update.acquired >= distance
            && (release >= distance || thread.fenced.reaches(block, &setup.shape))
    };
    let offers_nothing = release.is_none() && thread.fenced.is_relaxed();
    updates.all(|update| {
        let reads_alike = changes_nothing && (offers_nothing || !update.has_readers());
        (update.unheeded.is_some() || reads_alike) && !synchronizes(update)
    })
}

/// Whether that is an update, and only passes others of its kind that it need not follow.
pub(super) fn only_swaps(setup: &Setup, thread: &Thread, coherence: &Coherence, lag: u8) -> bool {
    let own = orderless_reduction(setup, thread.context.point.pc);
    coherence.newest_first().take(lag.into()).all(|write| {
        write.unheeded.is_some_and(|it| Some(it.reduction) == own)
            && write.by.is_some_and(|it| !thread.view.follows(it.stamp))
    })
}
