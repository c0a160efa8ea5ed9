//! Release and acquire patterns (PTX 8.8), and how they synchronise (`model.synchronizes`, PTX 8.9.4).
//!
//! A pattern on memory names its address. One on a barrier needs none, since nothing ends the
//! release sequence of a barrier.

use crate::order::Releases;
use crate::ptx::ir::{Scope, Semantics};
use crate::setup::Setup;
use crate::state::{Observed, Reader, Thread};

/// How far a fence's pattern can reach through an operation (PTX 8.9.2). On memory, operations that
/// are not morally strong are a race of their own, and later ones can carry the pattern further.
fn reach(semantics: Semantics, address: Option<u64>) -> Scope {
    address.map_or(semantics.scope, |_| Scope::System)
}

/// The ordering side of a strong write.
#[inline]
pub(super) fn write(
    setup: &Setup,
    thread: &mut Thread,
    to: &mut Releases,
    semantics: Semantics,
    address: Option<u64>,
) {
    let (block, stamp) = (thread.context.block, thread.tick());
    // A release fence, or a release on this address, and then this write.
    to.merge_within(&thread.fenced, reach(semantics, address));
    if let Some(earlier) = address.and_then(|it| thread.released_at.get(&it)) {
        to.merge(earlier);
    }
    to.relaxed.offer_sc_fences(&thread.view);
    if !semantics.order.releases() {
        to.relaxed.join_caused(&thread.view);
        return to.relaxed.raise_caused(stamp);
    }
    let kept = address.filter(|_| setup.features.strong_stores);
    let kept = kept.map(|it| thread.released_at.entry(it).or_default());
    for releases in [to].into_iter().chain(kept) {
        let view = releases.at(semantics.scope, block);
        view.join(&thread.view);
        view.raise(stamp);
    }
}

/// The ordering side of a strong read.
#[inline]
pub(super) fn read(
    setup: &Setup,
    reader: &mut Reader,
    from: &Releases,
    semantics: Semantics,
    address: Option<u64>,
) {
    let (block, shape) = (reader.block, &setup.shape);
    reader.view.see_sc_fences(&from.relaxed);
    if semantics.order.acquires() {
        from.acquire(reader.view, semantics.scope, block, shape);
    } else {
        from.observe(reader.view);
    }
    // A fence, or an acquire on this address, may yet get what this read was too weak for.
    let is_whole = semantics.order.acquires() && from.is_within(semantics.scope, block, shape);
    if !is_whole {
        ready(setup, reader.observed, from, semantics, address);
    }
}

/// Keeps what a read has not acquired, for the rest of an acquire pattern.
#[inline]
pub(super) fn ready(
    setup: &Setup,
    observed: &mut Observed,
    from: &Releases,
    semantics: Semantics,
    address: Option<u64>,
) {
    if from.is_relaxed() {
        return;
    }
    if setup.features.acquire_fences {
        observed
            .anywhere
            .merge_within(from, reach(semantics, address));
    }
    // Unless a store ends the release sequence, a later acquire finds all this still there.
    let can_be_lost = setup.features.acquire_reads && setup.features.strong_stores;
    if let Some(address) = address.filter(|_| can_be_lost) {
        observed.at.entry(address).or_default().merge(from);
    }
}

/// The part of an acquire that completes the patterns which earlier reads of its address began.
pub(super) fn acquire_earlier(setup: &Setup, reader: &mut Reader, scope: Scope, address: u64) {
    let (block, shape) = (reader.block, &setup.shape);
    if let Some(earlier) = reader.observed.at.get(&address) {
        earlier.acquire(reader.view, scope, block, shape);
        if earlier.is_within(scope, block, shape) {
            reader.observed.at.remove(&address);
        }
    }
}
