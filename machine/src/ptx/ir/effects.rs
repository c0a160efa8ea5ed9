//! What each instruction does to registers, and what it shares with other threads.
//!
//! This is the one description of an instruction that the rest of the machine reads. Liveness
//! takes the registers from it. A step's footprint is its [`Object`] with the operands filled in,
//! and the race check, the reduction and the rehearsal of a polling loop see only that footprint.

use smallvec::SmallVec;

use super::{
    Address, Atomic, Callee, Completion, Fence, GroupKind, LeftFactor, Load, Mbarrier,
    MbarrierAction, MoveMatrix, NamedAction, Op, Operand, Order, Phase, Reg, Rows, Stack, Store,
    TensorAction, Translation, WarpAction,
};

/// What a value can settle, beyond other values. The machine must know such a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Branch,
    Address,
    /// A count, a phase, a mask or a size.
    Operand,
}

/// A way to memory (PTX 8.6). Causality order alone does not order accesses by two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Proxy {
    Generic,
    Async,
    TensorMap,
    /// `ld.global.nc`, which the memory model leaves out (PTX 8.1) and no fence orders.
    NonCoherent,
}

/// What an instruction shares with other threads.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Object<'a> {
    /// Nothing on which the order of steps can matter. That includes the operations that every
    /// thread of a group must join, such as a warp's vote and the cluster barrier.
    None,
    Load(&'a Load),
    Store(&'a Store),
    Atomic(&'a Atomic),
    /// Each lane's share of some matrices in shared memory.
    Fragments(&'a MoveMatrix),
    Mbarrier(&'a Mbarrier),
    NamedBarrier,
    RegisterPool {
        grows: bool,
    },
    /// Which lanes happen to be together.
    ActiveLanes,
    FenceScOrder,
    /// Which columns of its block's tensor memory are allocated.
    TensorColumns,
    /// The clusters that have not started.
    Unstarted,
    /// Nothing yet: it starts an operation in this proxy, which has a footprint of its own.
    Deferred(Proxy),
}

/// Who must execute an instruction together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quorum {
    Alone,
    /// The running lanes in a mask, at instructions with equal qualifiers.
    Mask(Operand, WarpAction),
    /// The running lanes of the warp, at named barriers.
    Named,
    ClusterArrive,
    ClusterWait,
    /// All lanes of the warp, at this instruction.
    Warp,
    /// As `Warp`, and the other warps of the warpgroup follow in their own time.
    Warpgroup,
}

#[derive(Clone, Debug)]
pub(crate) struct Effects<'a> {
    /// The registers that it reads, each with what it decides. Those that decide something come
    /// first. The guard is not among them.
    pub reads: SmallVec<[(Reg, Option<Decision>); 4]>,
    pub writes: SmallVec<[Reg; 4]>,
    pub object: Object<'a>,
    pub quorum: Quorum,
}

impl<'a> Effects<'a> {
    #[inline]
    pub fn decisions(&self) -> impl Iterator<Item = (Reg, Decision)> {
        (self.reads.iter()).map_while(|&(register, decision)| Some((register, decision?)))
    }

    fn read(
        mut self,
        decision: Option<Decision>,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Self {
        for register in operands.into_iter().filter_map(Operand::register) {
            match decision {
                Some(_) => (self.reads).insert(self.decisions().count(), (register, decision)),
                None => self.reads.push((register, None)),
            }
        }
        self
    }

    fn data(self, operands: impl IntoIterator<Item = Operand>) -> Self {
        self.read(None, operands)
    }

    fn operands(self, operands: impl IntoIterator<Item = Operand>) -> Self {
        self.read(Some(Decision::Operand), operands)
    }

    fn address(self, address: &Address) -> Self {
        self.read(Some(Decision::Address), [address.base])
    }

    fn completion(self, completion: Completion) -> Self {
        match completion {
            Completion::Mbarrier {
                barrier, multicast, ..
            } => self.address(&barrier).operands(multicast),
            Completion::BulkGroup => self,
        }
    }

    fn write(mut self, registers: impl IntoIterator<Item = Reg>) -> Self {
        self.writes.extend(registers);
        self
    }

    fn on(self, object: Object<'a>) -> Self {
        Self { object, ..self }
    }

    fn among(self, quorum: Quorum) -> Self {
        Self { quorum, ..self }
    }
}

impl Op {
    pub fn effects(&self) -> Effects<'_> {
        let it = Effects {
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            object: Object::None,
            quorum: Quorum::Alone,
        };
        match self {
            Self::Fence(Fence::Thread(fence)) if fence.order == Order::SeqCst => {
                it.on(Object::FenceScOrder)
            }
            Self::Fence(
                Fence::AcquireTensorMap(_, map) | Fence::ReleaseTensorMaps(_, Some(map)),
            ) => it.address(map),
            Self::Compute { dst, sources, .. } => it.data(*sources).write([*dst]),
            Self::Select {
                dst,
                condition,
                if_true,
                if_false,
            } => it.data([*condition, *if_true, *if_false]).write([*dst]),
            Self::Uncomputed { dsts, sources, .. } => {
                it.data(sources.iter().copied()).write(dsts.iter().copied())
            }
            Self::Special { dst, .. }
            | Self::VariableAddress { dst, .. }
            | Self::FrameAddress { dst, .. }
            | Self::Stack(Stack::Save { dst }) => it.write([*dst]),
            Self::Stack(Stack::Restore { top }) => it.read(Some(Decision::Address), [*top]),
            Self::Stack(Stack::Allocate { dst, bytes, .. }) => {
                it.read(Some(Decision::Address), [*bytes]).write([*dst])
            }
            Self::Translate {
                translation,
                dst,
                address,
            } => match *translation {
                Translation::MapToRank { rank, .. } => it.data([*address, rank]).write([*dst]),
                _ => it.data([*address]).write([*dst]),
            },
            Self::BranchIndexed { index, .. } => it.read(Some(Decision::Branch), [*index]),
            Self::Call(call) => match call.callee {
                Callee::Direct(_) => it,
                Callee::Indirect(pointer) => it.read(Some(Decision::Branch), [pointer]),
            }
            .data(call.arguments.iter().copied())
            .write(call.results.iter().copied()),
            Self::RangeHint { address, bytes, .. } => it.data([address.base, *bytes]),
            Self::TensorHint { map, .. } => it.address(map),
            Self::Sleep { nanoseconds } => it.data([*nanoseconds]),
            Self::Unsupported(_)
            | Self::Hint
            | Self::GridDependency { .. }
            | Self::Branch(_)
            | Self::Return
            | Self::Exit
            | Self::Trap
            | Self::Fence(_) => it,

            Self::Load(load) => it
                .on(Object::Load(load))
                .address(&load.address)
                .write(load.dsts.iter().copied()),
            Self::Store(store) => it
                .on(Object::Store(store))
                .address(&store.address)
                .data(store.values.iter().copied()),
            Self::Atomic(atomic) => it
                .on(Object::Atomic(atomic))
                .address(&atomic.address)
                .data(atomic.values.iter().chain(&atomic.compare).copied())
                .write(atomic.dsts.iter().copied()),

            Self::Mbarrier(mbarrier) => mbarrier.effects(it),
            Self::PendingCount { dst, token } => it.operands([*token]).write([*dst]),
            Self::NamedBarrier(barrier) => match barrier.action {
                NamedAction::Reduce { predicate, dst, .. } => it.operands([predicate]).write([dst]),
                NamedAction::Sync | NamedAction::Arrive => it,
            }
            .on(Object::NamedBarrier)
            .among(Quorum::Named)
            .operands([barrier.id])
            .operands(barrier.threads),
            Self::ClusterArrive { .. } => it.among(Quorum::ClusterArrive),
            Self::ClusterWait { .. } => it.among(Quorum::ClusterWait),
            Self::Warp(warp) => it
                .among(Quorum::Mask(warp.mask, warp.action))
                .operands([warp.mask])
                .data([warp.value])
                .data(warp.selectors)
                .write(warp.dst.into_iter().chain(warp.predicate_dst)),
            Self::ActiveMask { dst } => it.on(Object::ActiveLanes).write([*dst]),
            Self::SetMaxRegisters { grows, .. } => it
                .on(Object::RegisterPool { grows: *grows })
                .among(Quorum::Warpgroup),

            Self::CpAsync(copy) => it
                .on(Object::Deferred(Proxy::Generic))
                .address(&copy.dst)
                .address(&copy.src)
                .operands([copy.src_bytes]),
            Self::BulkCopy(copy) => it
                .on(Object::Deferred(Proxy::Async))
                .address(&copy.dst)
                .address(&copy.src)
                .operands([copy.bytes])
                .operands(copy.part.operands().iter().copied())
                .completion(copy.completion),
            Self::TensorCopy(copy) => it
                .on(Object::Deferred(Proxy::Async))
                .address(&copy.shared)
                .address(&copy.map)
                .read(Some(Decision::Address), copy.coordinates.iter().copied())
                .completion(copy.completion),
            Self::AsyncStore(store) => it
                .on(Object::Deferred(Proxy::Generic))
                .address(&store.address)
                .address(&store.barrier)
                .data(store.values.iter().copied()),
            Self::CommitGroup(kind) | Self::WaitGroup { kind, .. } => match kind {
                GroupKind::Wgmma => it.among(Quorum::Warpgroup),
                GroupKind::CpAsync | GroupKind::Bulk => it,
            },

            Self::MoveMatrix(matrix) => {
                let it = it.on(Object::Fragments(matrix)).among(Quorum::Warp);
                let it = match matrix.rows {
                    // Only some lanes name a row, so the footprint is what checks the address.
                    Rows::Named(_) => it.data([matrix.address.base]),
                    Rows::Strided { stride, .. } => it
                        .address(&matrix.address)
                        .read(Some(Decision::Address), [stride]),
                };
                match matrix.loads {
                    true => it.write(matrix.fragments.iter().filter_map(|it| it.register())),
                    false => it.data(matrix.fragments.iter().copied()),
                }
            }
            Self::Mma(mma) => it
                .among(Quorum::Warp)
                .data(mma.sources.iter().flatten().copied())
                .write(mma.dsts.iter().copied()),
            Self::WgmmaFence => it.among(Quorum::Warpgroup),
            Self::Wgmma(wgmma) => {
                let tiles = [wgmma.a, Some(wgmma.b)].into_iter().flatten();
                let added = (wgmma.accumulators.iter()).filter(|_| wgmma.adds != Operand::Imm(0));
                it.on(Object::Deferred(Proxy::Async))
                    .among(Quorum::Warpgroup)
                    .read(Some(Decision::Address), tiles.map(|it| it.descriptor))
                    .operands([wgmma.adds])
                    .data(wgmma.a_fragments.iter().copied())
                    .data(added.copied().map(Operand::Reg))
                    .write(wgmma.accumulators.iter().copied())
            }
            Self::Tcgen05(instruction) => instruction.action.effects(it),
            Self::TryCancel(request) => it
                .on(Object::Unstarted)
                .address(&request.reply)
                .address(&request.barrier),
        }
    }
}

impl Mbarrier {
    fn effects<'a>(&'a self, it: Effects<'a>) -> Effects<'a> {
        let it = it
            .on(Object::Mbarrier(self))
            .address(&self.address)
            .operands(self.multicast);
        match self.action {
            MbarrierAction::Init { count: amount, .. }
            | MbarrierAction::ExpectTx { bytes: amount }
            | MbarrierAction::CompleteTx { bytes: amount } => it.operands([amount]),
            MbarrierAction::Arrive {
                token,
                count,
                expect_tx,
                ..
            } => it.operands([count]).operands(expect_tx).write(token),
            MbarrierAction::Test {
                dst,
                phase: Phase::Token(phase) | Phase::Parity(phase),
            } => it.operands([phase]).write([dst]),
            MbarrierAction::CheckLayout { dst, .. } => it.write([dst]),
            MbarrierAction::Invalidate | MbarrierAction::TrackCpAsync { .. } => it,
        }
    }
}

impl TensorAction {
    fn effects<'a>(&'a self, it: Effects<'a>) -> Effects<'a> {
        const PLACE: Option<Decision> = Some(Decision::Address);
        let manages = |it: Effects<'a>| it.on(Object::TensorColumns).among(Quorum::Warp);
        let on_tensor_memory = |it: Effects<'a>| it.on(Object::Deferred(Proxy::Generic));
        let on_tiles = |it: Effects<'a>| it.on(Object::Deferred(Proxy::Async));
        match self {
            Self::Allocate { dst, columns, .. } => manages(it).address(dst).operands([*columns]),
            Self::Deallocate {
                address, columns, ..
            } => manages(it).read(PLACE, [*address]).operands([*columns]),
            Self::Relinquish => manages(it),
            Self::Move(moved) => {
                let it = on_tensor_memory(it)
                    .among(Quorum::Warp)
                    .read(PLACE, [moved.address]);
                match moved.loads {
                    true => it.write(moved.registers.iter().filter_map(|it| it.register())),
                    false => it.data(moved.registers.iter().copied()),
                }
            }
            Self::Wait { .. } => it.among(Quorum::Warp),
            Self::Product(product) => {
                let (LeftFactor::Shared(a) | LeftFactor::Tensor(a)) = product.a;
                on_tiles(it)
                    .read(PLACE, [product.d, a, product.b])
                    .read(
                        PLACE,
                        product.scales.into_iter().flatten().chain(product.metadata),
                    )
                    .operands([product.descriptor, product.adds])
                    .operands(
                        product
                            .disabled_lanes
                            .iter()
                            .copied()
                            .chain(product.stationary),
                    )
            }
            Self::Copy(fill) => on_tiles(it).read(PLACE, [fill.address, fill.descriptor]),
            Self::Shift { address, .. } => on_tensor_memory(it).read(PLACE, [*address]),
            Self::Commit { barrier, multicast } => {
                on_tensor_memory(it).address(barrier).operands(*multicast)
            }
        }
    }
}
