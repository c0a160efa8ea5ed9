//! What the threads of one schedule are polling, and what they last saw there.

use std::collections::BTreeMap;
use std::hash::Hasher as _;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::order::{Digest, Hasher};
use crate::ptx::ir::Object;
use crate::rules::{BarrierOperation, Footprint, Polled, Touch};
use crate::setup::{Point, Setup, ThreadId};
use crate::sharing::make_mut;
use crate::state::{Context, Window, World};

/// A read that changed nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Poll {
    pub point: Point,
    pub polled: Polled,
    /// What [`look`] gave then.
    pub seen: u64,
    /// Whether it began a round that was known to change nothing.
    pub begins_repeat: bool,
}

pub(super) type Round = SmallVec<[Poll; 2]>;

#[derive(Clone, Debug, Default)]
pub(super) struct Poller {
    /// What the thread has read since it last made progress.
    pub polls: Round,
    /// The polls that it makes back to back, on its way to giving up.
    pub tries_left: u64,
    /// The rounds that it has run only because their number can matter.
    pub rounds: u8,
    /// The [`moment`] of each read since then that has missed a write.
    pub misses: Vec<u64>,
    /// If it sleeps and has been rehearsed to its end: how long it would go on, in how many tries.
    pub expiry: Option<(u64, u64)>,
    /// Whether a brief rehearsal has not reached that end.
    pub is_patient: bool,
    /// The [`moment`] of its latest step, if that was a poll.
    pub latest: Option<u64>,
}

/// What the threads of one schedule are polling.
#[derive(Clone, Default)]
pub(super) struct Polls {
    pub threads: Window<Option<Rc<Poller>>>,
    /// By address and size, or none for an mbarrier: what was seen there, and who sleeps on it.
    pub watchers: BTreeMap<(u64, u8), (u64, Vec<ThreadId>)>,
}

impl Polls {
    pub fn of(&self, id: ThreadId) -> &[Poll] {
        self.threads[id as usize]
            .as_ref()
            .map_or(&[], |it| &it.polls)
    }

    /// Whether a thread has missed a write just as it stands now, and has only read since. It could
    /// as well have waited here, so another miss shows nothing new.
    pub fn has_missed_so(&self, setup: &Setup, context: &Context) -> bool {
        let poller = self.threads[context.id as usize].as_ref();
        poller
            .is_some_and(|it| !it.misses.is_empty() && it.misses.contains(&moment(setup, context)))
    }

    /// Starts a thread's polls afresh, at a step that misses a write.
    pub fn note_miss(&mut self, setup: &Setup, context: &Context) {
        let earlier = self.threads[context.id as usize].take();
        if let Object::Load(_) | Object::Mbarrier(_) = setup.effects(context.point.pc).object {
            let misses = earlier.iter().flat_map(|it| &it.misses).copied();
            self.poller(context.id).misses = misses.chain([moment(setup, context)]).collect();
        }
    }

    /// Notes the poll that a thread is about to make.
    pub fn note_poll(&mut self, setup: &Setup, context: &Context) -> &mut Poller {
        let poller = self.poller(context.id);
        poller.latest = Some(moment(setup, context));
        poller
    }

    /// Notes that a thread takes a step which is neither a poll nor progress.
    pub fn note_aside(&mut self, id: ThreadId) {
        if let Some(poller) = &mut self.threads[id as usize]
            && poller.latest.is_some()
        {
            make_mut(poller).latest = None;
        }
    }

    /// Whether a thread's latest step was a poll that has brought it straight back, unchanged.
    pub fn has_come_back(&self, setup: &Setup, context: &Context) -> bool {
        let poller = self.threads[context.id as usize].as_ref();
        (poller.and_then(|it| it.latest)).is_some_and(|it| it == moment(setup, context))
    }

    pub fn rounds(&self, id: ThreadId) -> u8 {
        self.threads[id as usize].as_ref().map_or(0, |it| it.rounds)
    }

    pub fn expiry(&mut self, id: ThreadId) -> &mut Option<(u64, u64)> {
        &mut self.poller(id).expiry
    }

    /// Has a thread make its next polls back to back.
    pub fn time_out(&mut self, id: ThreadId, tries: u64) {
        self.poller(id).tries_left = tries;
    }

    pub fn forget(&mut self, id: ThreadId) {
        self.poller(id).polls.clear();
    }

    pub fn poller(&mut self, id: ThreadId) -> &mut Poller {
        make_mut(self.threads[id as usize].get_or_insert_default())
    }

    pub fn digest(&self, setup: &Setup, world: &World, into: &mut impl Digest) {
        // The watchers follow from the sleepers and their polls.
        let Self {
            threads,
            watchers: _,
        } = self;
        let idle = Poller::default();
        for (id, poller) in (threads.ids())
            .zip(threads.iter())
            .filter(|it| world.thread(it.0).is_running())
        {
            let Poller {
                polls,
                tries_left,
                rounds,
                // This only spares moves that another schedule makes with fewer misses.
                misses: _,
                // These only spare a rehearsal.
                expiry: _,
                is_patient: _,
                latest: _,
            } = poller.as_deref().unwrap_or(&idle);
            into.put((id, tries_left, rounds));
            // Their order decides what counts as a round.
            for poll in polls.iter().filter(|it| it.is_current(setup, world)) {
                into.put((true, poll.point, poll.polled, poll.begins_repeat));
            }
            into.put(false);
        }
    }
}

impl Poll {
    pub fn is_current(&self, setup: &Setup, world: &World) -> bool {
        look(setup, world, self.polled) == self.seen
    }
}

/// The hash of all that a thread's next steps depend on, in the thread itself.
fn moment(setup: &Setup, context: &Context) -> u64 {
    let mut hasher = Hasher::default();
    hasher.put((context.time.looks(), context.hash(setup)));
    hasher.finish()
}

/// A number that changes whenever a poll's answer can.
pub(super) fn look(setup: &Setup, world: &World, polled: Polled) -> u64 {
    match polled {
        Polled::Memory { address, bytes } => {
            let mut hasher = Hasher::default();
            for word in (address..address + u64::from(bytes)).step_by(8) {
                hasher.put(world.memory.read(&setup.layout, word, bytes.min(8)));
            }
            if !world.memory.recall.is_nothing() {
                let recalled = (world.memory.coherence).range(address..address + u64::from(bytes));
                hasher.put(recalled.map(|it| it.1.news).sum::<u64>());
            }
            hasher.finish()
        }
        Polled::Mbarrier(address) => world
            .live_mbarrier(address)
            .map_or(u64::MAX, |it| it.epoch.into()),
        Polled::Stack => 0,
    }
}

/// What a step polls, if it is a strong read that changes nothing.
#[inline]
pub(super) fn polled_by(step: &Footprint) -> Option<Polled> {
    match step.touches[..] {
        [Touch::Memory(ref access)] if access.is_poll => Some(Polled::Memory {
            address: access.start(),
            bytes: (access.ranges[0].end - access.start()) as u8,
        }),
        [Touch::Mbarrier(address, BarrierOperation::Test(_))] => Some(Polled::Mbarrier(address)),
        [Touch::Stack(_)] => Some(Polled::Stack),
        _ => None,
    }
}

/// Of all that a loop polls, what it is said to wait for: the first mbarrier, or else the last.
pub(super) fn foremost(polled: impl Iterator<Item = Polled>) -> Option<Polled> {
    polled.reduce(|earlier, later| match earlier {
        Polled::Mbarrier(_) => earlier,
        _ => later,
    })
}
