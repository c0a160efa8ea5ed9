//! Which barriers an mbarrier instruction names, and what it asks of them.

use smallvec::SmallVec;

use crate::observe::{BadOperands, Outcome, Pending, Update, Violation};
use crate::ptx::ir::{Address, Mbarrier, MbarrierAction, Operand, Phase, Space};
use crate::rules::footprint::region;
use crate::rules::{BarrierOperation, Touch};
use crate::setup::{BlockId, Setup, owner, shared_address};
use crate::state::{Awaited, Context, Token};

/// The physical address of a barrier.
#[inline]
pub(in crate::rules) fn locate(
    setup: &Setup,
    context: &Context,
    address: &Address,
) -> Outcome<u64> {
    let region = region(context, address);
    if !region.is_shared() {
        return Err(Violation::NotABarrierAddress.into());
    }
    Ok(setup.locate(context.block, region, 8, 8)?.address)
}

/// Whether it gives an offset in shared memory where a generic address belongs. ptxas accepts 32 bits
/// there from `cp.async.mbarrier.arrive`, and takes them for that offset.
#[inline]
pub(super) fn is_bare_offset(instruction: &Mbarrier) -> bool {
    matches!(instruction.action, MbarrierAction::TrackCpAsync { .. })
        && instruction.address.space == Space::Generic
        && instruction.address.narrow
}

/// The blocks that a multicast's mask names.
pub(in crate::rules) fn ranks(
    setup: &Setup,
    context: &Context,
    mask: Operand,
) -> Outcome<Vec<BlockId>> {
    let members = setup.shape.members(setup.shape.cluster_of(context.block));
    let (mask, blocks) = (context.word(mask), members.len());
    if mask >> blocks != 0 {
        return Err(BadOperands::Mask { mask, blocks }.into());
    }
    let named = (0..).zip(members).filter(|(rank, _)| mask >> rank & 1 == 1);
    Ok(named.map(|(_, &block)| block).collect())
}

#[inline]
pub(in crate::rules) fn touches(
    setup: &Setup,
    context: &Context,
    instruction: &Mbarrier,
) -> Outcome<SmallVec<[Touch; 1]>> {
    let mut named = instruction.address;
    if is_bare_offset(instruction) {
        named.space = Space::Shared;
    }
    let address = locate(setup, context, &named)?;
    let touch = |address| {
        if owner(address) != Some(context.block) {
            check_remote(instruction, address)?;
        }
        Ok(Touch::Mbarrier(
            address,
            operation(setup, context, instruction.action),
        ))
    };
    match instruction.multicast {
        None => Ok(SmallVec::from_buf([touch(address)?])),
        Some(mask) => (ranks(setup, context, mask)?.into_iter())
            .map(|block| touch(shared_address(block, address)))
            .collect(),
    }
}

/// Another block's barrier can only be signalled (PTX 9.7.13.15.8).
fn check_remote(instruction: &Mbarrier, barrier: u64) -> Outcome<()> {
    match instruction.action {
        MbarrierAction::ExpectTx { .. }
        | MbarrierAction::CompleteTx { .. }
        | MbarrierAction::Arrive {
            token: None,
            no_complete: false,
            ..
        } if instruction.address.space != Space::Shared => Ok(()),
        action => Err(Violation::RemoteOperation { barrier, action }.into()),
    }
}

#[inline]
fn operation(setup: &Setup, context: &Context, action: MbarrierAction) -> BarrierOperation {
    let (mut update, mut reads_pending) = (Update::default(), false);
    match action {
        MbarrierAction::Init { count, layout } => {
            return BarrierOperation::Init(context.word(count), layout);
        }
        MbarrierAction::Invalidate => return BarrierOperation::Invalidate,
        MbarrierAction::CheckLayout { .. } | MbarrierAction::TrackCpAsync { increment: false } => {
            return BarrierOperation::Use;
        }
        MbarrierAction::Test { phase, .. } => {
            return BarrierOperation::Test(match phase {
                Phase::Token(token) => Awaited::Token(Token(context.bits(token))),
                Phase::Parity(parity) => Awaited::Parity(context.word(parity)),
            });
        }
        MbarrierAction::TrackCpAsync { increment: true } => {
            update.pending = Some(Pending::Increment)
        }
        MbarrierAction::ExpectTx { bytes } => update.expect = Some(context.word(bytes)),
        MbarrierAction::CompleteTx { bytes } => update.complete = Some(context.word(bytes)),
        MbarrierAction::Arrive {
            token,
            count,
            expect_tx,
            drop,
            no_complete,
        } => {
            update.expect = expect_tx.map(|bytes| context.word(bytes));
            update.pending = Some(Pending::Arrive {
                count: context.word(count),
                drop,
                no_complete,
            });
            reads_pending = token.is_some() && no_complete && setup.features.pending_count;
        }
    }
    BarrierOperation::Update {
        update,
        reads_pending,
    }
}
