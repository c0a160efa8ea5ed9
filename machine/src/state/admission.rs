//! Which clusters are under way. They start in order, and what is left of one that has ended well
//! is dropped, so a world is as small for a large grid as for a small one.

use std::rc::Rc;

use super::{AsyncId, Block, ClusterBarrier, Context, Queue, Thread, World};
use crate::order::{Stamp, View};
use crate::ptx::ir::GroupKind;
use crate::setup::{BlockId, Counter, Setup, shared_address};

#[derive(Clone, Debug, Default)]
pub(crate) struct Admission {
    /// How many of the grid's clusters have started, and how many have ended. A cancelled one has both.
    pub started: u32,
    pub ended: u32,
    /// Those that have ended since one last started.
    newly_ended: Vec<u32>,
}

impl Admission {
    pub fn end(&mut self, cluster: u32) {
        self.ended += 1;
        self.newly_ended.push(cluster);
    }

    /// The clusters that have started and not ended.
    pub fn running(&self) -> u32 {
        self.started - self.ended
    }

    pub fn has_unstarted(&self, setup: &Setup) -> bool {
        self.started < setup.shape.clusters()
    }

    /// Whether the card has room for a cluster that has not started.
    #[inline]
    pub fn has_admitted(&self, setup: &Setup) -> bool {
        self.has_unstarted(setup) && self.running() < setup.occupancy.clusters
    }
}

impl World {
    /// Starts the next cluster, which the card has admitted.
    pub fn start_next_cluster(&mut self, setup: &Setup) {
        for cluster in std::mem::take(&mut self.admission.newly_ended) {
            self.retire(setup, cluster);
        }
        self.start(setup, self.admission.started);
        self.admission.started += 1;
    }

    /// Ends the next cluster before it starts, and gives it.
    pub fn cancel_next_cluster(&mut self, setup: &Setup) -> u32 {
        let (cluster, shape) = (self.admission.started, &setup.shape);
        let members = shape.members(cluster);
        self.slide_over(setup, cluster, members[members.len() - 1]);
        (members.iter()).for_each(|&it| self.block_mut(it).running = 0);
        self.admission.started += 1;
        self.admission.end(cluster);
        self.changes += 1;
        cluster
    }

    pub(super) fn start(&mut self, setup: &Setup, cluster: u32) {
        let shape = &setup.shape;
        let members = shape.members(cluster);
        self.slide_over(setup, cluster, members[members.len() - 1]);
        for id in shape.threads_of_cluster(cluster) {
            self.thread_mut(id).context.start(setup);
            self.wake(id);
        }
    }

    /// Moves the windows on, so that they hold a cluster and its last block.
    fn slide_over(&mut self, setup: &Setup, cluster: u32, last: BlockId) {
        let (shape, held) = (&setup.shape, self.blocks.ids());
        let first = held.start + self.blocks.iter().take_while(|it| it.is_retired).count() as u32;
        let blocks = first..held.end.max(last + 1);
        self.blocks.slide_to(blocks.clone(), |block| {
            let started = (shape.cluster.count() > 1).then(|| Stamp {
                slot: setup.slots.of(Counter::Started(block)),
                epoch: 1,
            });
            Rc::new(Block::new(shape.threads_of(block).len() as u32, started))
        });

        let threads = shape.threads_of(first).start..shape.threads_of(blocks.end - 1).end;
        let mut view = (None, View::default());
        self.threads.slide_to(threads, |id| {
            let context = Context::new(setup, id);
            let started = self.blocks[context.block as usize].started;
            if view.0 != started {
                view = (started, started.map(View::of).unwrap_or_default());
            }
            Rc::new(Thread::new(context, view.1.clone()))
        });

        let held = self.clusters.ids();
        let is_gone = |&it: &u32| shape.members(it).iter().all(|&block| block < first);
        let clusters = held.start + held.clone().take_while(is_gone).count() as u32;
        self.clusters
            .slide_to(clusters..held.end.max(cluster + 1), |index| {
                Rc::new(ClusterBarrier::new(
                    shape.threads_of_cluster(index).count() as u32
                ))
            });
    }

    /// Drops the shared memory of a cluster that has ended, unless a rule has yet to judge it.
    fn retire(&mut self, setup: &Setup, cluster: u32) {
        let members = setup.shape.members(cluster);
        let is_settled = |&id: &BlockId| {
            let (block, threads) = (&self.blocks[id as usize], setup.shape.threads_of(id));
            let first_of = |thread| AsyncId {
                thread,
                queue: Queue::Group(GroupKind::CpAsync),
                number: 0,
            };
            let mut in_flight =
                (self.in_flight).range(first_of(threads.start)..first_of(threads.end));
            block.outside_uses.is_empty()
                && block.warpgroups.values().all(|it| it.unmatched.is_empty())
                && in_flight.next().is_none()
        };
        if !members.iter().all(is_settled) {
            return;
        }
        for &block in members {
            let shared = shared_address(block, 0)..shared_address(block, setup.layout.shared_end());
            self.mbarriers
                .extract_if(shared.clone(), |_, _| true)
                .for_each(drop);
            self.memory.forget(shared);
            self.block_mut(block).is_retired = true;
        }
    }
}
