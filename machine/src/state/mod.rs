//! The state of a launch at one moment. Copies share whatever neither has changed.

mod admission;
mod asynchronous;
mod block;
mod class;
mod cluster;
mod context;
mod fragments;
mod mbarrier;
mod memory;
mod observations;
mod overlap;
mod reader;
mod registers;
mod rounds;
mod runtime;
mod tensor_core;
mod thread;
mod time;
mod window;
mod witnesses;

use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;

pub(crate) use asynchronous::{
    AsyncId, AsyncOp, Completion, Factor, Issue, Piece, Queue, Reshape, Source, Transfer, Work,
};
pub(crate) use block::{Block, NamedState, Refusal, WarpArrival, Warpgroup};
pub(crate) use class::{Class, Effect, Performer, Standing, Strength, TensorOp};
pub(crate) use cluster::ClusterBarrier;
pub(crate) use context::Context;
pub(crate) use fragments::{Fragment, HeldSums};
pub(crate) use mbarrier::{Awaited, BadToken, MbarrierState, PartlyPassed, Token};
pub(crate) use memory::{
    Accesses, Coherence, Memory, Overlay, Recall, Scalar, StrongLocation, TouchedWords, Unheeded,
    Write,
};
pub(crate) use observations::Observations;
pub(crate) use reader::{Foresight, Observed, Reader};
pub(crate) use rounds::{Rounds, Uneven};
pub(crate) use runtime::Runtime;
pub(crate) use tensor_core::{
    Accumulator, Request, TensorAllocation, TensorMemory, TensorQueues, Writer,
};
pub(crate) use thread::{Meeting, Status, Thread};
pub(crate) use time::Time;
pub(crate) use window::Window;

use self::admission::Admission;
use self::overlap::Overlap;
use crate::order::{Digest, Extent, Fingerprint, ScFences, Stamp};
use crate::setup::{BlockId, Counter, Point, Setup, ThreadId};
use crate::sharing::make_mut;

/// Something that takes steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Actor {
    Thread(ThreadId),
    Async(AsyncId),
}

#[derive(Clone, Default)]
pub(crate) struct World {
    pub threads: Window<Rc<Thread>>,
    pub blocks: Window<Rc<Block>>,
    pub clusters: Window<Rc<ClusterBarrier>>,
    pub admission: Admission,
    pub memory: Memory,
    /// They are kept only if the memory recalls older writes.
    pub sc_fences: ScFences,
    pub runtime: Rc<Runtime>,
    pub overlap: Rc<Overlap>,
    /// By physical address. An invalidated barrier stays, so that its epochs go on rising.
    pub mbarriers: BTreeMap<u64, Rc<MbarrierState>>,
    pub in_flight: BTreeMap<AsyncId, Rc<AsyncOp>>,
    /// How many asynchronous operations have been issued.
    pub issued: u32,
    /// Rises whenever memory or an mbarrier changes, an operation is issued or a thread ends.
    pub changes: u64,
    /// How many threads have exited.
    pub exits: u64,
    /// Who has become able to move since the scheduler last looked.
    pub woken: Vec<Actor>,
    /// Whether some agent has halted, so that others may wait for it in vain.
    pub halted: bool,
    /// Whether an asynchronous operation has raced while in flight, which explains a copy that nobody waited for.
    pub raced: bool,
}

impl World {
    /// A world in which the first cluster and the host have started.
    pub fn new(setup: &Setup, recall: Recall) -> Self {
        let mut world = Self::default();
        world.memory.recall = recall;
        world.start_next_cluster(setup);
        if setup.host_kernel.is_some() {
            world.start(setup, setup.shape.clusters());
        }
        world
    }

    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id as usize]
    }

    #[inline]
    pub fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        make_mut(&mut self.threads[id as usize])
    }

    #[inline]
    pub fn context(&self, id: ThreadId) -> &Context {
        &self.thread(id).context
    }

    /// The instruction at which a thread stands, or that issued an operation.
    pub fn point(&self, actor: Actor) -> Point {
        match actor {
            Actor::Thread(id) => self.context(id).point,
            Actor::Async(id) => self.in_flight[&id].point,
        }
    }

    pub fn block_mut(&mut self, id: BlockId) -> &mut Block {
        make_mut(&mut self.blocks[id as usize])
    }

    pub fn live_mbarrier(&self, address: u64) -> Option<&MbarrierState> {
        self.mbarriers
            .get(&address)
            .map(Rc::as_ref)
            .filter(|it| it.live)
    }

    /// Whether an operation in flight has all its shares, and its predecessors have landed.
    pub fn can_land(&self, id: AsyncId) -> bool {
        let operation = &self.in_flight[&id];
        let is_over = |last: AsyncId| self.in_flight.range(last.and_earlier()).next().is_none();
        operation.issues.len() == operation.shares && operation.predecessor.is_none_or(is_over)
    }

    /// Lets a thread run, from the instruction at which it stands.
    pub fn wake(&mut self, id: ThreadId) {
        self.thread_mut(id).status = Status::Running;
        self.woken.push(Actor::Thread(id));
    }

    /// Lets a thread run on, past the instruction at which it stands.
    pub fn resume(&mut self, id: ThreadId) {
        self.thread_mut(id).context.point.pc += 1;
        self.wake(id);
    }

    /// Drops, of sorted stamps, those that every agent follows in every sense that a later check can
    /// ask about.
    pub fn drop_settled(&self, setup: &Setup, foresight: &Foresight, stamps: &mut Vec<Stamp>) {
        let fenced: &[Extent] = match setup.features {
            _ if self.admission.started < setup.shape.clusters() => return,
            it if it.tensor_map_fences || it.tensor_memory => return,
            it if it.async_proxy => &[Extent::AsyncGlobal, Extent::AsyncShared(None)],
            _ => &[],
        };
        let threads = self.threads.iter().filter(|it| it.is_running());
        let issues = self.in_flight.values().flat_map(|it| &it.issues);
        let agents = (threads.map(|it| (foresight.of(it).0, it.stamp())))
            .chain(issues.map(|it| (&it.view, it.own)));
        let settled = stamps.chunks(64).map(|stamps| {
            agents
                .clone()
                .fold(u64::MAX, |bits, (view, own)| match bits {
                    0 => 0,
                    _ => bits & view.settled(own, fenced, stamps),
                })
        });
        let (settled, mut indices) = (SmallVec::<[_; 4]>::from_iter(settled), 0..);
        stamps.retain(|_| {
            indices
                .next()
                .is_some_and(|it: usize| settled[it / 64] >> (it % 64) & 1 == 0)
        });
    }

    /// Who has read which write is left out, unless it `heeds_observers`.
    pub fn digest(
        &self,
        setup: &Setup,
        foresight: &Foresight,
        heeds_observers: bool,
        into: &mut impl Digest,
    ) {
        let Self {
            threads,
            blocks,
            clusters,
            admission,
            memory,
            sc_fences,
            runtime,
            // No thread can tell it.
            overlap: _,
            mbarriers,
            in_flight,
            // These name operations in reports, and tell the scheduler what is new.
            issued: _,
            changes: _,
            exits: _,
            woken: _,
            halted,
            raced,
        } = self;
        into.put((blocks.ids().start, admission.started, halted, raced));
        threads
            .iter()
            .for_each(|it| it.digest(setup, foresight, into));
        blocks.iter().for_each(|it| it.digest(into));
        clusters.iter().for_each(|it| it.digest(into));
        for (address, barrier) in mbarriers {
            into.put(address);
            barrier.digest(into);
        }
        for (id, operation) in in_flight {
            into.put(id);
            operation.digest(into);
        }
        if setup.prerequisite.is_some() {
            setup
                .prerequisite_moments()
                .into_iter()
                .for_each(|it| into.stamp(it));
        }
        runtime.digest(into);
        sc_fences.digest(into);
        memory.digest(setup, heeds_observers, into);
    }
}

impl Setup<'_> {
    /// When the kernel before released its flags, and when it ended.
    pub fn prerequisite_moments(&self) -> [Stamp; 2] {
        let slot = self.slots.of(Counter::Prerequisite);
        [1, 2].map(|epoch| Stamp { slot, epoch })
    }
}
