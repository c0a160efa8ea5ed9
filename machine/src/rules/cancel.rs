//! `clusterlaunchcontrol.try_cancel` (PTX 9.7.13.17).
//!
//! A request can fail though clusters are left, so each that could succeed is a choice. It is made at
//! the issue, and the reply lands as a copy does.

use super::{Rules, Variant, asynchronous, mbarrier};
use crate::observe::{Action, BadOperands, Fault, Outcome, Party, Violation};
use crate::order::Record;
use crate::ptx::ir::{Proxy, TryCancel};
use crate::setup::{ThreadId, owner, shared_address};
use crate::state::{Piece, Source, Transfer};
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
    if let Some(&refusal) = refusals.iter().find(|it| origin.follows(it.stamp)) {
        let parties = [origin.into(), Party::of(&refusal, shape)];
        rules.report(Fault::new(Violation::CancelsAfterFailure, parties));
    }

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
            (rules.world.block_mut(block).refusals).push(Record { stamp, ..record });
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
