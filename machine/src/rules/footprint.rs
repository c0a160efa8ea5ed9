//! What one step touches: its instruction's [`Object`], with the operands filled in.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::gather::Lanes;
use super::{access, idioms, matrix, mbarrier, named};
use crate::observe::{Outcome, Pending, Update};
use crate::ptx::ir::{
    Address, Atomic, GroupKind, MbarrierLayout, Object, Proxy, Scope, Semantics, Space,
};
use crate::setup::{BadAddress, BlockId, Location, Region, Setup, owner};
use crate::state::{
    AsyncId, Awaited, Class, Completion, Context, Effect, Performer, Queue, Strength, Transfer,
    Work, World,
};

#[derive(Debug)]
pub(crate) struct Footprint {
    /// The threads that take it together. None for an asynchronous operation.
    pub lanes: Lanes,
    pub touches: SmallVec<[Touch; 1]>,
}

#[derive(Debug)]
pub(crate) enum Touch {
    Memory(Access),
    /// A strong read at this offset in the thread's own stack, which nobody else can write.
    Stack(usize),
    Mbarrier(u64, BarrierOperation),
    NamedBarrier(BlockId, u32),
    RegisterPool {
        block: BlockId,
        grows: bool,
    },
    ActiveLanes,
    /// It takes a place in Fence-SC order.
    ScFence,
    /// It allocates or frees a block's tensor memory.
    TensorColumns(BlockId),
    /// It asks to cancel a cluster.
    Unstarted,
    /// It starts an asynchronous operation.
    Issue,
}

/// An access to bytes of one object.
#[derive(Debug)]
pub(crate) struct Access {
    /// The thread that makes it, or the indices of those issues of an operation that do.
    pub by: Range<u32>,
    /// Physical addresses.
    pub ranges: SmallVec<[Range<u64>; 1]>,
    pub class: Class,
    /// Whether it is to host memory on which the host's and the device's atomics do not cooperate.
    pub mapped: bool,
    /// Whether it is strong, gives its thread a value, and leaves memory as it is.
    pub is_poll: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BarrierOperation {
    Init(u32, MbarrierLayout),
    Invalidate,
    /// It needs a live barrier, and neither reads nor changes a count.
    Use,
    Update {
        update: Update,
        /// Whether its thread can learn the pending count.
        reads_pending: bool,
    },
    Test(Awaited),
}

impl Access {
    /// Its first byte.
    pub fn start(&self) -> u64 {
        self.ranges[0].start
    }

    /// What an operation's access costs, in steps.
    pub fn work(&self) -> u64 {
        self.ranges.iter().map(|it| (it.end - it.start) / 16).sum()
    }

    #[inline(always)]
    fn of_thread(
        setup: &Setup,
        context: &Context,
        at: Location,
        bytes: u8,
        mut class: Class,
        is_poll: bool,
    ) -> Touch {
        if let Some(strength) = &mut class.strong
            && strength.scope >= Scope::Device
            && owner(at.address).is_none()
            && !setup.shape.is_host(context.block)
        {
            strength.block = None;
        }
        let range = at.address..at.address + u64::from(bytes);
        Touch::Memory(Self {
            by: context.id..context.id + 1,
            ranges: SmallVec::from_buf([range]),
            class,
            mapped: at.mapped,
            is_poll,
        })
    }
}

impl Footprint {
    #[inline]
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.touches.iter().filter_map(|touch| match touch {
            Touch::Memory(access) => Some(access),
            _ => None,
        })
    }

    /// The step at which a thread stands, which it takes with `lanes`.
    #[inline(always)]
    pub fn of_thread(
        setup: &Setup,
        world: &World,
        context: &Context,
        lanes: Lanes,
    ) -> Outcome<Self> {
        let class = |effect, semantics: Option<Semantics>, scalar_bytes| Class {
            strong: semantics.map(|it| Strength {
                scope: it.scope,
                block: Some(context.block),
                scalar_bytes,
                is_atomic: false,
            }),
            ..Class::plain(effect)
        };
        let touch = match setup.effects(context.point.pc).object {
            Object::None => None,
            Object::FenceScOrder => Some(Touch::ScFence),
            Object::Load(load) => Some(match region(context, &load.address) {
                Region::Local(offset) => {
                    Touch::Stack(context.locate_local(offset, load.bytes().into())?)
                }
                _ => {
                    let mut class = class(Effect::Read, load.semantics, load.scalar_bytes);
                    if load.noncoherent {
                        class.proxy = Proxy::NonCoherent;
                    }
                    class.standing = idioms::standing_of_load(setup, context, load);
                    let at = locate(setup, context, &load.address, load.bytes().into())?;
                    Access::of_thread(
                        setup,
                        context,
                        at,
                        load.bytes(),
                        class,
                        class.strong.is_some(),
                    )
                }
            }),
            Object::Store(store) => {
                let mut class = class(Effect::Write, store.semantics, store.scalar_bytes);
                let at = locate(setup, context, &store.address, store.bytes().into())?;
                if class.strong.is_none() {
                    class.standing =
                        idioms::standing_of_store(setup, &world.memory, context, store, at.address);
                }
                Some(Access::of_thread(
                    setup,
                    context,
                    at,
                    store.bytes(),
                    class,
                    false,
                ))
            }
            Object::Atomic(atomic) => Some(read_modify_write(setup, world, context, atomic)?),
            Object::Fragments(matrix) => {
                let touches = matrix::touches(setup, world, &lanes, matrix)?;
                return Ok(Self { lanes, touches });
            }
            Object::Mbarrier(instruction) => {
                let mut touches = mbarrier::touches(setup, context, instruction)?;
                (touches.iter_mut()).for_each(|it| mbarrier::catch_up(setup, world, context, it));
                return Ok(Self { lanes, touches });
            }
            Object::NamedBarrier => {
                let (id, _) = named::operands(setup, context)?;
                Some(Touch::NamedBarrier(context.block, id))
            }
            Object::RegisterPool { grows } => Some(Touch::RegisterPool {
                block: context.block,
                grows,
            }),
            Object::ActiveLanes => Some(Touch::ActiveLanes),
            Object::TensorColumns => Some(Touch::TensorColumns(context.block)),
            Object::Unstarted => Some(Touch::Unstarted),
            Object::Deferred(_) => Some(Touch::Issue),
        };
        let touches = touch.map_or_else(SmallVec::new, |it| SmallVec::from_buf([it]));
        Ok(Self { lanes, touches })
    }

    /// The landing of an asynchronous operation.
    pub(super) fn of_operation(setup: &Setup, world: &World, id: AsyncId) -> Self {
        let operation = &world.in_flight[&id];
        let mut touches = SmallVec::new();
        let mut access = |by, ranges: SmallVec<[_; 1]>, class| {
            touches.extend((!ranges.is_empty()).then_some(Touch::Memory(Access {
                by,
                ranges,
                class,
                mapped: false,
                is_poll: false,
            })));
        };
        let mut update = Update::default();
        match &operation.work {
            Work::None | Work::Commit { .. } => {}
            Work::Transfer(transfer) => {
                let block = setup.shape.block_of(id.thread);
                let mut accesses = transfer_accesses(transfer, block);
                if (id.queue, operation.completion, transfer.reduction.is_some())
                    == (Queue::Group(GroupKind::Bulk), Completion::Group, false)
                {
                    let [.., (_, write)] = &mut accesses;
                    write.standing = idioms::standing_of_bulk_store(setup, &world.memory, transfer);
                }
                let writes = operation.completion != Completion::ReadsThenGroup;
                for (ranges, class) in accesses.into_iter().filter(|it| writes || !it.1.writes()) {
                    access(0..1, ranges, class);
                }
                update.complete = Some(transfer.bytes());
            }
            Work::Product { a, b, .. } => {
                let class = Class {
                    performer: Performer::Product,
                    proxy: Proxy::Async,
                    ..Class::plain(Effect::Read)
                };
                let shares = operation.shares as u32;
                for (warp, rows) in (0..shares).zip(a) {
                    access(warp..warp + 1, rows.as_slice().into(), class);
                }
                access(0..shares, b.as_slice().into(), class);
            }
        }
        let barrier = match operation.completion {
            Completion::Bytes(barrier) => Some(barrier),
            Completion::Arrival {
                barrier,
                incremented,
            } => {
                update.pending = Some(match incremented {
                    true => Pending::Decrement,
                    false => Pending::Arrive {
                        count: 1,
                        drop: false,
                        no_complete: false,
                    },
                });
                Some(barrier)
            }
            Completion::Group | Completion::ReadsThenGroup => None,
        };
        let signal = BarrierOperation::Update {
            update,
            reads_pending: false,
        };
        touches.extend(barrier.map(|it| Touch::Mbarrier(it, signal)));
        let lanes = Lanes::default();
        Self { lanes, touches }
    }
}

/// Where an address points, once its base is known to be computed.
#[inline]
pub(super) fn region(context: &Context, address: &Address) -> Region {
    let base = context.bits(address.base);
    Region::of(address.space, address.offset_from(base))
}

/// Finds bytes that are aligned to their number.
#[inline]
pub(super) fn locate(
    setup: &Setup,
    context: &Context,
    address: &Address,
    bytes: u64,
) -> Outcome<Location> {
    let at = setup.locate(context.block, region(context, address), bytes, bytes)?;
    if address.space == Space::Shared && owner(at.address) != Some(context.block) {
        return Err(BadAddress::Remote(at.address).into());
    }
    Ok(at)
}

#[inline]
fn read_modify_write(
    setup: &Setup,
    world: &World,
    context: &Context,
    atomic: &Atomic,
) -> Outcome<Touch> {
    let at = locate(setup, context, &atomic.address, atomic.alignment.into())?;
    let old = access::old_words(setup, &world.memory, atomic, at.address);
    let new = access::updated(context, atomic, &old)?;
    let is_blind = access::is_blind(setup, context, atomic);
    let effect = match new {
        None => Effect::Read,
        Some(_) if is_blind && atomic.reduction.commutes() => Effect::Accumulate(atomic.reduction),
        Some(_) => Effect::Update,
    };
    let class = Class {
        strong: Some(Strength {
            scope: atomic.semantics.scope,
            block: Some(context.block),
            scalar_bytes: atomic.scalar_bytes,
            is_atomic: true,
        }),
        ..Class::plain(effect)
    };
    let is_computed = old.iter().all(|it| it.computed().is_some());
    let is_poll = !is_blind && is_computed && new.is_none_or(|new| new == old);
    Ok(Access::of_thread(
        setup,
        context,
        at,
        atomic.bytes(),
        class,
        is_poll,
    ))
}

/// What a transfer does to its tensor map, its source and its destination.
fn transfer_accesses(
    transfer: &Transfer,
    block: BlockId,
) -> [(SmallVec<[Range<u64>; 1]>, Class); 3] {
    let class = |effect, proxy| Class {
        performer: Performer::Copy,
        proxy,
        ..Class::plain(effect)
    };
    let pieces = || transfer.pieces.iter().filter(|it| it.bytes > 0);
    let sources = pieces()
        .filter_map(|it| Some(it.source.address()?..it.source.address()? + u64::from(it.bytes)));
    let destinations = pieces().map(|it| it.destination..it.destination + u64::from(it.bytes));
    let mut write = class(Effect::Write, transfer.proxy);
    if let Some(reduction) = transfer.reduction {
        write.effect = match reduction.commutes() {
            true => Effect::Accumulate(reduction),
            false => Effect::Update,
        };
        write.strong = Some(Strength {
            // The host issues none, so no wider scope can be told from the device's.
            scope: transfer.scope.min(Scope::Device),
            block: (transfer.scope < Scope::Device).then_some(block),
            scalar_bytes: reduction.bytes(),
            is_atomic: true,
        });
    }
    let map = transfer
        .map
        .map(|it| it..it + crate::tensor_map::TENSOR_MAP_BYTES);
    [
        (
            map.map_or_else(SmallVec::new, |it| smallvec![it]),
            class(Effect::Read, Proxy::TensorMap),
        ),
        (joined(sources), class(Effect::Read, transfer.proxy)),
        (joined(destinations), write),
    ]
}

/// The same bytes, with each range that goes on from the one before made part of it.
fn joined(ranges: impl Iterator<Item = Range<u64>>) -> SmallVec<[Range<u64>; 1]> {
    let mut joined = SmallVec::<[Range<u64>; 1]>::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}
