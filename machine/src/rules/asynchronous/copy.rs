//! The issue of `cp.async`, of bulk copies, and of `st.async` and `red.async`.

use std::ops::Range;

use smallvec::SmallVec;

use super::issue;
use crate::observe::{BadOperands, BadTensorUse, Outcome};
use crate::ptx::ir::{self, Address, AsyncStore, BulkCopy, CpAsync, GroupKind, Part, Proxy, Space};
use crate::rules::footprint::region;
use crate::rules::{Rules, mbarrier};
use crate::setup::{BadAddress, Region, ThreadId, owner, shared_address};
use crate::state::{Completion, Context, Piece, Queue, Source, Transfer, Work};
use crate::value::Byte;

/// The unit of a bulk copy's size and addresses.
const BULK_ALIGN: u32 = 16;

/// Finds an operand of a copy, which must lie in the space that the instruction names.
pub(in crate::rules) fn locate(
    rules: &Rules,
    id: ThreadId,
    address: &Address,
    bytes: u32,
    align: u32,
) -> Outcome<u64> {
    let context = rules.world.context(id);
    let region = region(context, address);
    let is_in_space = match region {
        Region::Global(generic) if address.space == Space::Global => {
            !Region::of(Space::Generic, generic).is_shared_or_local()
        }
        _ => region.is_shared(),
    };
    if !is_in_space {
        return Err(BadOperands::NotIn(address.space).into());
    }
    let found = (rules.setup).locate(context.block, region, bytes.into(), align.into())?;
    if address.space == Space::Shared && owner(found.address) != Some(context.block) {
        return Err(BadOperands::NotOwnBlock(found.address).into());
    }
    Ok(found.address)
}

pub(in crate::rules) fn cp_async(rules: &mut Rules, id: ThreadId, copy: &CpAsync) -> Outcome<()> {
    let (bytes, read) = (
        u32::from(copy.bytes),
        rules.world.context(id).word(copy.src_bytes),
    );
    if read > bytes {
        return Err(BadOperands::ReadsTooMuch { read, bytes }.into());
    }
    let destination = locate(rules, id, &copy.dst, bytes, bytes)?;
    let mut pieces = SmallVec::new();
    if read > 0 {
        pieces.push(Piece {
            source: Source::Memory(locate(rules, id, &copy.src, read, bytes)?),
            destination,
            bytes: read,
        });
    }
    if read < bytes {
        pieces.push(Piece {
            source: Source::Zeros,
            destination: destination + u64::from(read),
            bytes: bytes - read,
        });
    }
    let work = Work::Transfer(Transfer::new(pieces, Proxy::Generic));
    issue(
        rules,
        id,
        Queue::Group(GroupKind::CpAsync),
        work,
        Completion::Group,
        None,
    );
    Ok(())
}

pub(in crate::rules) fn bulk_copy(rules: &mut Rules, id: ThreadId, copy: &BulkCopy) -> Outcome<()> {
    let bytes = rules.world.context(id).word(copy.bytes);
    if !bytes.is_multiple_of(BULK_ALIGN) {
        return Err(BadOperands::Size(bytes).into());
    }
    let read = read_bytes(rules.world.context(id), copy.part, bytes)?;
    let source = locate_source(rules, id, &copy.src, &read)?;
    let destination = locate(rules, id, &copy.dst, bytes, BULK_ALIGN)?;
    if copy.reduction.is_none() && owner(source).is_some() && owner(source) == owner(destination) {
        return Err(BadOperands::WithinOwnBlock.into());
    }
    let piece = |span: Range<u32>| Piece {
        source: match read.contains(&span.start) || bytes == 0 {
            true => Source::Memory(source + u64::from(span.start)),
            false => Source::Bytes(vec![Byte::UNWRITTEN; span.len()]),
        },
        destination: destination + u64::from(span.start),
        bytes: span.len() as u32,
    };
    let pieces = match copy.part {
        Part::All => [piece(0..bytes)].into(),
        Part::Inner(_) => {
            let spans = [0..read.start, read.clone(), read.end..bytes];
            spans
                .into_iter()
                .filter(|it| !it.is_empty())
                .map(piece)
                .collect()
        }
        Part::Masked(mask) => {
            let mask = rules.world.context(id).word(mask);
            let chosen = Vec::from_iter((0..bytes).filter(|it| mask >> (it % BULK_ALIGN) & 1 == 1));
            let runs = chosen.chunk_by(|a, b| a + 1 == *b);
            runs.map(|it| piece(it[0]..it[0] + it.len() as u32))
                .collect()
        }
    };
    let transfer = Transfer {
        reduction: copy.reduction,
        scope: copy.scope,
        ..Transfer::new(pieces, Proxy::Async)
    };
    dispatch(rules, id, transfer, copy.completion)
}

/// The bytes of a bulk copy's source that must exist.
fn read_bytes(context: &Context, part: Part, bytes: u32) -> Outcome<Range<u32>> {
    let Part::Inner(ignored) = part else {
        return Ok(0..bytes);
    };
    let [left, right] = ignored.map(|it| context.word(it));
    if left.max(right) >= BULK_ALIGN {
        return Err(BadOperands::IgnoresTooMuch(left.max(right)).into());
    }
    let start = left.min(bytes);
    Ok(start..bytes.saturating_sub(right).max(start))
}

/// Finds the start of a bulk copy's source, of which only some bytes are `read`.
fn locate_source(rules: &Rules, id: ThreadId, source: &Address, read: &Range<u32>) -> Outcome<u64> {
    let offset = source.offset + i64::from(read.start);
    let first = locate(
        rules,
        id,
        &Address { offset, ..*source },
        read.len() as u32,
        1,
    )?;
    let (address, align) = (first - u64::from(read.start), BULK_ALIGN.into());
    match address.is_multiple_of(align) {
        true => Ok(address),
        false => Err(BadAddress::Misaligned { address, align }.into()),
    }
}

pub(in crate::rules) fn async_store(
    rules: &mut Rules,
    id: ThreadId,
    store: &AsyncStore,
) -> Outcome<()> {
    let (context, size) = (rules.world.context(id), store.element_bytes.into());
    let values = store.values.iter();
    let data: Vec<_> = values
        .flat_map(|&it| context.get(it).to_bytes().into_iter().take(size))
        .collect();
    let bytes = data.len() as u32;
    let destination = locate(rules, id, &store.address, bytes, bytes)?;
    if rules.setup.shape.cluster.count() == 1 {
        return Err(BadOperands::NoCluster.into());
    }
    if store.reduction.is_some() && owner(destination) == Some(context.block) {
        return Err(BadOperands::ReducesOwnBlock.into());
    }
    let piece = Piece {
        source: Source::Bytes(data),
        destination,
        bytes,
    };
    let transfer = Transfer {
        reduction: store.reduction,
        ..Transfer::new([piece].into(), Proxy::Generic)
    };
    let completion = ir::Completion::Mbarrier {
        barrier: store.barrier,
        multicast: None,
        is_paired: false,
    };
    dispatch(rules, id, transfer, completion)
}

/// Sends a transfer on its way, to each block that it is for.
pub(super) fn dispatch(
    rules: &mut Rules,
    id: ThreadId,
    transfer: Transfer,
    completion: ir::Completion,
) -> Outcome<()> {
    let ir::Completion::Mbarrier {
        barrier,
        multicast,
        is_paired,
    } = completion
    else {
        let (queue, work) = (Queue::Group(GroupKind::Bulk), Work::Transfer(transfer));
        issue(rules, id, queue, work, Completion::ReadsThenGroup, None);
        return Ok(());
    };
    let context = rules.world.context(id);
    let barrier = mbarrier::locate(rules.setup, context, &barrier)?;
    let blocks = multicast.map(|mask| mbarrier::ranks(rules.setup, context, mask));
    // In a pair, the signal goes to the block on the barrier's side.
    let shape = &rules.setup.shape;
    let side = shape.rank_of(owner(barrier).expect("an mbarrier is in shared memory")) as usize % 2;
    let signalled = |block| match is_paired {
        true => (shape.pair_of(block).map(|it| it[side])).ok_or(BadTensorUse::NoPeer),
        false => Ok(block),
    };
    let Some(blocks) = blocks.transpose()? else {
        let receiver = transfer.pieces.first().and_then(|it| owner(it.destination));
        if receiver
            .map(signalled)
            .transpose()?
            .is_some_and(|it| Some(it) != owner(barrier))
        {
            return Err(BadOperands::BarrierElsewhere(barrier).into());
        }
        send(rules, id, transfer, barrier);
        return Ok(());
    };
    for block in blocks {
        let mut transfer = transfer.clone();
        for piece in &mut transfer.pieces {
            piece.destination = shared_address(block, piece.destination);
        }
        send(
            rules,
            id,
            transfer,
            shared_address(signalled(block)?, barrier),
        );
    }
    Ok(())
}

/// Issues a transfer that completes its bytes on the barrier at a physical address.
pub(in crate::rules) fn send(rules: &mut Rules, id: ThreadId, transfer: Transfer, barrier: u64) {
    let (work, completion) = (Work::Transfer(transfer), Completion::Bytes(barrier));
    issue(rules, id, Queue::Mbarrier, work, completion, None);
}
