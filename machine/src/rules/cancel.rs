//! `clusterlaunchcontrol.try_cancel` (PTX 9.7.13.17).
//!
//! A request can fail though clusters are left, so each that could succeed is a choice. It is made at
//! the issue, and the reply lands as a copy does.

use super::{Rules, Variant, asynchronous, mbarrier};
use crate::observe::{Action, BadOperands, Fault, Outcome, Party, Violation};
use crate::order::Record;
use crate::ptx::ir::{Proxy, TryCancel};
use crate::setup::{ThreadId, owner, shared_address};
use crate::state::{Piece, Refusal, Source, Transfer};
use crate::value::Byte;

const REPLY_BYTES: u32 = 16;

pub(super) fn try_cancel(
    rules: &mut Rules,
    id: ThreadId,
    request: &TryCancel,
    variant: Variant,
) -> Outcome<()> {
    let (setup, shape, context) = (rules.setup, &rules.setup.shape, rules.world.context(id));
    let own = context.block;
    let barrier = mbarrier::locate(setup, context, &request.barrier)?;
    let reply = asynchronous::locate(rules, id, &request.reply, REPLY_BYTES, REPLY_BYTES)?;
    if let Some(&remote) = [reply, barrier].iter().find(|&&it| owner(it) != Some(own)) {
        return Err(BadOperands::NotOwnBlock(remote).into());
    }
    let origin = rules.world.thread(id).origin(shape);
    let (record, refusals) = (origin.record, &rules.world.blocks[own as usize].refusals);
    let is_known = |it: &&Refusal| it.is_seen || origin.follows(it.request.stamp);
    if let Some(&refusal) = refusals.iter().find(is_known) {
        report(rules, &record, &refusal);
    }
    rules.world.block_mut(own).requests.insert(record);

    let succeeds = variant != Variant::Other && rules.world.admission.has_unstarted(setup);
    let cancelled = succeeds.then(|| shape.members(rules.world.cancel_next_cluster(setup))[0]);
    rules.emit_thread(id, Action::TryCancel { cancelled });
    let mut bytes = [Byte::UNWRITTEN; 12].to_vec();
    if let Some(block) = cancelled {
        let index = shape.grid.unflatten(shape.index_in_grid(block));
        bytes = Vec::from_iter(
            [index.x, index.y, index.z]
                .into_iter()
                .flat_map(u32::to_le_bytes)
                .map(Byte::known),
        );
    }
    bytes.extend(u32::from(succeeds).to_le_bytes().map(Byte::known));

    let cluster = shape.members(shape.cluster_of(own));
    for &block in cluster
        .iter()
        .filter(|&&it| request.is_multicast || it == own)
    {
        let barrier = shared_address(block, barrier);
        let end = rules.world.live_mbarrier(barrier).map(|it| it.next_end());
        if let Some(stamp) = end.filter(|_| !succeeds) {
            let (request, is_seen) = (Record { stamp, ..record }, false);
            (rules.world.block_mut(block).refusals).push(Refusal { request, is_seen });
        }
        let piece = Piece {
            source: Source::Bytes(bytes.clone()),
            destination: shared_address(block, reply),
            bytes: REPLY_BYTES,
        };
        asynchronous::send(
            rules,
            id,
            Transfer::new([piece].into(), Proxy::Async),
            barrier,
        );
    }
    Ok(())
}

/// Notes the failures that a thread knows of after a wait. A request that it does not follow could come later.
pub(super) fn note_wait(rules: &mut Rules, id: ThreadId) {
    let thread = rules.world.threads[id as usize].clone();
    if rules.world.blocks[thread.context.block as usize]
        .refusals
        .is_empty()
    {
        return;
    }
    let origin = thread.origin(&rules.setup.shape);
    let block = rules.world.block_mut(thread.context.block);
    let mut known = None;
    for refusal in (block.refusals.iter_mut()).filter(|it| origin.follows(it.request.stamp)) {
        refusal.is_seen = true;
        known.get_or_insert(*refusal);
    }
    let late = block.requests.iter().find(|it| !origin.follows(it.stamp));
    if let Some((request, refusal)) = late.copied().zip(known) {
        report(rules, &request, &refusal);
    }
}

fn report(rules: &mut Rules, request: &Record, refusal: &Refusal) {
    let parties = [request, &refusal.request].map(|it| Party::of(it, &rules.setup.shape));
    rules.report(Fault::new(Violation::CancelsAfterFailure, parties));
}
