//! Which kinds of instruction a launch can reach. Where one cannot, less of the past matters.

use crate::Module;
use crate::ptx::flow::Reach;
use crate::ptx::ir::{Completion, Fence, GroupKind, Object, Op, Proxy, Special};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features {
    pub acquire_fences: bool,
    /// Loads and atomics that acquire.
    pub acquire_reads: bool,
    /// Strong stores, which end a release sequence and can start another.
    pub strong_stores: bool,
    pub async_proxy: bool,
    /// `wgmma`.
    pub products: bool,
    /// `tcgen05`, and whether any is for a pair of blocks or for one.
    pub tensor_memory: bool,
    pub paired_tensor_ops: bool,
    pub lone_tensor_ops: bool,
    /// Anything with `.cta_group::2`. Such kernels work on the rank in a shared address.
    pub pairs: bool,
    /// `clusterlaunchcontrol.try_cancel`.
    pub cancels: bool,
    /// Reads that no causality order alone protects from an earlier write.
    pub cached_reads: bool,
    pub tensor_map_fences: bool,
    /// Whether the kernel releases a tensor map, and whether it waits for a bulk group.
    map_releases: bool,
    bulk_waits: bool,
    pub pending_count: bool,
    /// Cooperative groups' scratch space in shared memory.
    pub reserved_shared: bool,
    /// Their counter for the grid.
    pub grid_workspace: bool,
    /// The most registers that a `setmaxnreg.inc` asks for.
    pub most_registers: Option<u32>,
}

impl Features {
    pub fn of(module: &Module, reach: &Reach) -> Self {
        let mut features = Self::default();
        for pc in reach.instructions() {
            match &module.code[pc as usize].op {
                Op::Compute { .. } => {}
                op => features.add(op),
            }
        }
        features
    }

    /// Whether it may wait for a group so as to change the map of a load.
    pub fn awaits_maps(self) -> bool {
        (self.map_releases || self.tensor_map_fences) && self.bulk_waits
    }

    fn add(&mut self, op: &Op) {
        match op.effects().object {
            Object::Load(load) => {
                self.acquire_reads |= load.semantics.is_some_and(|it| it.order.acquires());
                self.cached_reads |= load.noncoherent;
            }
            Object::Store(store) => self.strong_stores |= store.semantics.is_some(),
            Object::Atomic(atomic) => self.acquire_reads |= atomic.semantics.order.acquires(),
            Object::Deferred(Proxy::Async) => self.async_proxy = true,
            _ => {}
        }
        match *op {
            Op::Fence(Fence::Thread(it)) => self.acquire_fences |= it.order.acquires(),
            Op::Fence(Fence::AcquireShared(_)) => self.acquire_fences = true,
            Op::Fence(Fence::AcquireTensorMap(..)) => self.tensor_map_fences = true,
            Op::Fence(Fence::ReleaseTensorMaps(..)) => self.map_releases = true,
            Op::WaitGroup { kind, .. } => self.bulk_waits |= kind == GroupKind::Bulk,
            Op::TensorCopy(ref copy) => {
                self.cached_reads = true;
                self.pairs |= matches!(
                    copy.completion,
                    Completion::Mbarrier {
                        is_paired: true,
                        ..
                    }
                );
            }
            Op::Tcgen05(ref it) => {
                self.tensor_memory = true;
                self.paired_tensor_ops |= it.is_paired == Some(true);
                self.lone_tensor_ops |= it.is_paired == Some(false);
                self.pairs |= self.paired_tensor_ops;
            }
            Op::TryCancel(_) => (self.cancels, self.async_proxy) = (true, true),
            Op::Wgmma(_) => self.products = true,
            Op::PendingCount { .. } => self.pending_count = true,
            Op::Special {
                register: Special::ReservedSmemOffset(_),
                ..
            } => self.reserved_shared = true,
            Op::Special {
                register: Special::Env(1 | 2),
                ..
            } => self.grid_workspace = true,
            Op::SetMaxRegisters { count, grows: true } => {
                self.most_registers = self.most_registers.max(Some(count));
            }
            _ => {}
        }
    }
}
