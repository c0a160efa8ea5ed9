//! The races that production kernels rely on, each of which has a contested rule of its own.
//!
//! A case is drawn narrowly, so that a real fault of the same instructions keeps the wider rule.

use super::race::Pair;
use crate::Rule;
use crate::order::{Extent, Knowledge};
use crate::ptx::ir::{Load, MbarrierAction, Op, Pc, Proxy, Store};
use crate::setup::{Layout, Setup, ThreadId};
use crate::state::{Class, Context, Effect, Memory, Performer, Source, Standing, Transfer};

/// The contested rule that takes a race from `rule`, or else `rule`.
pub(super) fn narrowed(setup: &Setup, rule: Rule, pair: &Pair) -> Rule {
    match rule {
        Rule::Unordered if is_repeat(pair) => Rule::SameValue,
        Rule::Unordered if is_seed_and_update(setup, pair) => Rule::CasSeed,
        Rule::Unordered if is_in_tile_scratch(pair) => Rule::TileScratch,
        Rule::Unordered if has_spare_load(setup, pair) => Rule::SpareLoad,
        Rule::CopyInFlight if is_repeat(pair) => Rule::SameCopy,
        Rule::CopyInFlight if is_released_by_another_lane(pair) => Rule::LaneRelease,
        Rule::NarrowScope if is_fenced_write_then_refill(pair) => Rule::ScopeRewrite,
        Rule::MissingProxyFence if reuses_word(setup, pair) => Rule::BorrowedWord,
        _ => rule,
    }
}

/// Whether a copy overwrites an invalidated barrier, or the address of an allocation.
fn reuses_word(setup: &Setup, pair: &Pair) -> bool {
    let is_borrower = match setup.op(pair.record.point.pc) {
        Op::Mbarrier(it) => matches!(it.action, MbarrierAction::Invalidate),
        op => matches!(op, Op::Tcgen05(_)),
    };
    is_borrower && pair.later.writes()
}

/// Whether both write the same bytes. A write in between would have overwritten the earlier one.
fn is_repeat(pair: &Pair) -> bool {
    use Standing::{Repeat, Repeatable};
    matches!((pair.earlier.standing, pair.later.standing),
        (Repeatable(first) | Repeat(first), Repeat(second)) if first == second)
        && pair.earlier.performer == pair.later.performer
}

fn is_seed_and_update(setup: &Setup, pair: &Pair) -> bool {
    let is_update = |class: Class| class.strong.is_some_and(|it| it.is_atomic);
    let is_seed = |class: Class, pc| {
        (class.effect, class.performer, class.proxy)
            == (Effect::Read, Performer::Thread, Proxy::Generic)
            && setup.seeds.includes(pc)
    };
    is_update(pair.later) && is_seed(pair.earlier, pair.record.point.pc)
        || is_update(pair.earlier) && is_seed(pair.later, pair.origin.record.point.pc)
}

/// Only cooperative groups use the reserved shared memory, and their lanes meet at shuffles and votes.
fn is_in_tile_scratch(pair: &Pair) -> bool {
    pair.knowledge == Knowledge::Caused && Layout::is_reserved(pair.address)
}

fn has_spare_load(setup: &Setup, pair: &Pair) -> bool {
    let sides = [
        (pair.earlier, pair.record),
        (pair.later, pair.origin.record),
    ];
    (sides.iter())
        .any(|(class, it)| class.strong.is_none() && is_spare(setup, it.point.pc, it.thread))
}

/// Whether `pc` is a load whose value reaches only stores that are switched off for this thread.
#[inline]
fn is_spare(setup: &Setup, pc: Pc, thread: ThreadId) -> bool {
    let tid = || setup.shape.index_of(thread) % setup.shape.block.x;
    (setup.module.spare_loads.get(&pc)).is_some_and(|users| !users.has(tid()))
}

#[inline]
pub(super) fn standing_of_load(setup: &Setup, context: &Context, load: &Load) -> Standing {
    match load.semantics.is_none() && is_spare(setup, context.point.pc, context.id) {
        true => Standing::Spare,
        false => Standing::Current,
    }
}

/// Whether a bulk copy overwrites shared memory, and lacks nothing but a wider scope.
fn is_fenced_write_then_refill(pair: &Pair) -> bool {
    let is_fenced =
        |owner| (pair.origin.view).covers(Extent::AsyncMisscoped(owner), pair.record.stamp);
    (pair.later.effect, pair.later.proxy) == (Effect::Write, Proxy::Async)
        && pair.owner.is_some()
        && (is_fenced(None) || is_fenced(pair.owner))
}

fn is_released_by_another_lane(pair: &Pair) -> bool {
    (pair.earlier.effect, pair.earlier.performer) == (Effect::Read, Performer::Thread)
        && pair.owner.is_some()
        && pair.origin.view.covers(Extent::Lanes, pair.record.stamp)
}

/// That of a weak store to `address`. Two values that are not computed may differ.
#[inline]
pub(super) fn standing_of_store(
    setup: &Setup,
    memory: &Memory,
    context: &Context,
    store: &Store,
    address: u64,
) -> Standing {
    let size = store.element_bytes;
    let mut elements = (address..).step_by(size.into()).zip(&store.values);
    Standing::of_write(
        store.bytes().into(),
        elements.all(|(at, &operand)| {
            let old = memory.read(&setup.layout, at, size);
            old.computed().is_some() && old == context.get(operand).low(size)
        }),
    )
}

/// That of the writes of a bulk store, once it has read its source.
pub(super) fn standing_of_bulk_store(
    setup: &Setup,
    memory: &Memory,
    transfer: &Transfer,
) -> Standing {
    Standing::of_write(
        (transfer.bytes() / 16) as u16,
        transfer.pieces.iter().all(|piece| {
            let old = memory.read_bytes(&setup.layout, piece.destination, piece.bytes.into());
            matches!(&piece.source, Source::Bytes(new) if *new == old)
        }),
    )
}
