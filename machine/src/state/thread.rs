//! One thread.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::{Context, Foresight, Observed, Reader, TensorQueues};
use crate::order::{Digest, Fingerprint, Origin, Record, Releases, Stamp, View};
use crate::ptx::ir::{GroupKind, WarpAction};
use crate::setup::{Point, Setup, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Status {
    /// Its cluster has not started.
    Unstarted,
    Running,
    /// It waits for other lanes of its warp.
    Gathering(Meeting),
    /// Its warp has arrived at the named barrier with this id.
    AtNamed(u32),
    AtCluster,
    /// It waits for an async-group to land.
    AwaitingGroup,
    /// Its warp waits for other warps to give up registers.
    AwaitingRegisters,
    /// Its warp waits for columns of tensor memory, or for a warp of the peer.
    AwaitingTensorMemory,
    Exited,
    Halted,
}

/// What lanes gather for. Only lanes with equal meetings meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Meeting {
    Mask(u32, WarpAction),
    Named,
    ClusterArrive,
    ClusterWait,
    /// An instruction that all lanes run as one, and reach through the same calls.
    Aligned(Point),
}

/// A thread's asynchronous operations of one kind, which it numbers from 1.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Groups {
    pub issued: u32,
    /// The last operation of each recent group, newest first.
    committed: VecDeque<u32>,
}

impl Groups {
    /// No compiler leaves more groups pending in a wait.
    const REMEMBERED: usize = 256;

    pub fn commit(&mut self) {
        self.committed.push_front(self.issued);
        self.committed.truncate(Self::REMEMBERED);
    }

    /// The last operation that is over when at most `pending` groups are not.
    pub fn finished(&self, pending: u32) -> Option<u32> {
        self.committed
            .get(pending as usize)
            .copied()
            .filter(|&last| last > 0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Thread {
    pub context: Context,
    pub status: Status,
    epoch: u32,
    /// Its past, apart from its own slot. That keeps the view equal to other threads' views.
    pub view: View,
    /// What its release fences have readied for its next strong write.
    pub fenced: Releases,
    /// What its releases on an address have readied for its next strong write there.
    pub released_at: BTreeMap<u64, Releases>,
    pub observed: Observed,
    /// By `GroupKind`, as far as it has used any.
    groups: Vec<Groups>,
    /// How many operations it has issued that signal an mbarrier.
    pub signals: u32,
    /// The phase of the cluster barrier in which it has arrived and not yet waited.
    pub cluster_phase: Option<u32>,
    /// Whether it has read shared memory since it last waited for a `wgmma`.
    pub has_read_shared: bool,
    /// Whether it has passed a wait in a later phase than its warp, and not met the warp since.
    pub has_lagged: bool,
    pub tensor_queues: Option<Rc<TensorQueues>>,
}

impl Thread {
    pub fn new(context: Context, view: View) -> Self {
        Self {
            context,
            status: Status::Unstarted,
            epoch: 1,
            view,
            fenced: Releases::default(),
            released_at: BTreeMap::new(),
            observed: Observed::default(),
            groups: Vec::new(),
            signals: 0,
            cluster_phase: None,
            has_read_shared: false,
            has_lagged: false,
            tensor_queues: None,
        }
    }

    /// Whether it can still take steps, now or later.
    pub fn is_running(&self) -> bool {
        !matches!(self.status, Status::Exited | Status::Halted)
    }

    pub fn groups(&mut self, kind: GroupKind) -> &mut Groups {
        let index = kind as usize;
        if self.groups.len() <= index {
            self.groups.resize_with(index + 1, Groups::default);
        }
        &mut self.groups[index]
    }

    pub fn tensor_queues(&mut self) -> &mut TensorQueues {
        Rc::make_mut(self.tensor_queues.get_or_insert_default())
    }

    pub fn stamp(&self) -> Stamp {
        Stamp {
            slot: self.context.id,
            epoch: self.epoch,
        }
    }

    /// The operation at which it stands.
    pub fn record(&self) -> Record {
        Record {
            stamp: self.stamp(),
            thread: self.context.id,
            point: self.context.point,
        }
    }

    /// It, as the origin of that operation.
    #[inline]
    pub fn origin(&self, shape: &Shape) -> Origin<'_> {
        Origin {
            agent: shape.agent_in(self.context.block, self.context.id),
            record: self.record(),
            view: &self.view,
            own: self.stamp(),
        }
    }

    #[inline]
    pub fn reader(&mut self) -> Reader<'_> {
        Reader {
            block: self.context.block,
            view: &mut self.view,
            observed: &mut self.observed,
        }
    }

    /// Ends the epoch, and gives its stamp.
    pub fn tick(&mut self) -> Stamp {
        let stamp = self.stamp();
        self.epoch += 1;
        stamp
    }

    /// Adds its whole past to `view`.
    pub fn share(&mut self, view: &mut View) {
        view.join(&self.view);
        view.raise(self.tick());
    }

    pub(super) fn digest(&self, setup: &Setup, foresight: &Foresight, into: &mut impl Digest) {
        let Self {
            context,
            status,
            // Only which stamps a clock covers can matter.
            epoch: _,
            // The foresight gives these two.
            view: _,
            observed: _,
            fenced,
            released_at,
            groups,
            // It only names operations.
            signals: _,
            cluster_phase,
            has_read_shared,
            has_lagged,
            tensor_queues,
        } = self;
        into.put(status);
        if !self.is_running() || *status == Status::Unstarted {
            return;
        }
        into.plain(|into| context.digest(setup, into, |_| true));
        let (view, observed) = foresight.of(self);
        into.view(view, Some(context.id));
        fenced.digest(into);
        observed.digest(into);
        released_at.digest(into);
        into.put((groups, cluster_phase, has_read_shared, has_lagged));
        tensor_queues.iter().for_each(|it| it.digest(into));
    }
}
