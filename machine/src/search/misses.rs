//! Finds the words on which a stale value can matter.
//!
//! An access that misses a write is the same as one that came before it, which the search tries
//! anyway, unless the access cannot come first. It always can if its thread already stood at it
//! when the write was made. So each access is looked at as its thread comes to it. A write that is
//! there by then can matter if a chain that orders no memory leads from it to the access: of values
//! read, or else of two contended objects, as in store buffering.

use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::SmallVec;

use super::dependence::Contention;
use super::polling::Reading;
use super::{Gate, Search, dependence};
use crate::order::{Digest, Knowledge, Origin, Stamp};
use crate::ptx::alu::Combine;
use crate::ptx::ir::Object;
use crate::rules::{self, Access, BarrierOperation, Footprint, Touch};
use crate::setup::{Setup, ThreadId, owner};
use crate::state::{Awaited, Class, Effect, Foresight, World};

/// The words on which a pass has seen an access that need not follow the writes before it.
#[derive(Default)]
pub(super) struct Misses {
    /// Where the access could have come before one of those, unless other objects keep it back.
    concurrent: BTreeSet<u64>,
    /// Where it could not.
    overtaken: BTreeSet<u64>,
    /// The scalars on which an update could have come before one of its kind, each with its size.
    pub swapped: BTreeSet<(u64, u8)>,
    /// Whether a write has been kept behind an update that has acquired.
    pub has_held: bool,
    /// The words that are mbarriers.
    mbarriers: BTreeSet<u64>,
    /// The thread and the scalar of the access that the present move began with.
    chosen: Option<(ThreadId, Range<u64>)>,
}

impl Misses {
    pub fn begin_move(&mut self) {
        self.chosen = None;
    }

    #[inline]
    pub fn note_choice(&mut self, step: &Footprint) {
        if let ([Touch::Memory(access)], &[id]) = (&step.touches[..], &step.lanes[..])
            && !is_vector(access)
        {
            self.chosen = Some((id, access.ranges[0].clone()));
        }
    }

    /// Those whose stale values must be tried.
    pub fn words(&self, can_keep_back: bool, needs_swaps: bool) -> impl Iterator<Item = u64> {
        let concurrent = self.concurrent.iter().filter(move |_| can_keep_back);
        let swapped = self.swapped.iter().filter(move |_| needs_swaps);
        let swapped =
            swapped.flat_map(|&(start, bytes)| (start & !3..start + u64::from(bytes)).step_by(4));
        self.overtaken
            .iter()
            .chain(concurrent)
            .copied()
            .chain(swapped)
    }

    pub fn is_mbarrier(&self, address: u64) -> bool {
        self.mbarriers.contains(&address)
    }
}

/// Checks a step that is being attempted. If its thread `has_waited` there, it did not just come.
#[inline]
pub(super) fn check_step(
    search: &mut Search,
    world: &World,
    step: &Footprint,
    reading: &Reading,
    has_waited: bool,
) {
    let ([touch], &[id], true) = (
        &step.touches[..],
        &step.lanes[..],
        search.learnt.is_checking,
    ) else {
        return;
    };
    match *touch {
        Touch::Memory(ref access) if access.class.strong.is_some() => {
            let is_contended = matches!(&search.gate, Gate::Contended(it) if it.includes(touch));
            let is_recalled = rules::recalled(world, step).is_some();
            let bytes = &access.ranges[0];
            let words = || (bytes.start & !3..bytes.end).step_by(4);
            if is_contended {
                words().for_each(|it| search.learnt.note_user(it, id, is_recalled));
            }
            if !is_recalled {
                // Its own access is then the newest, and hides all writes.
                let was_just_there = search.learnt.misses.chosen == Some((id, bytes.clone()));
                // One scalar of a vector may be old and the next new, which no earlier access gives.
                if is_vector(access) || !has_waited && !was_just_there {
                    check_access(search, world, access, is_contended);
                }
                return;
            }
            // Only with all its words can a vector be kept whole.
            search.learnt.misses.overtaken.extend(words());
        }
        // A wait that misses the end of its phase only tries again.
        Touch::Mbarrier(address, BarrierOperation::Test(awaited)) if !reading.is_plain_wait() => {
            if !has_waited {
                check_test(search, world, id, address, awaited);
            }
        }
        _ => return,
    }
    let lags = rules::lags(search.setup, world, step);
    if let (Touch::Memory(access), false) = (touch, lags.swaps.is_empty()) {
        let bytes = &access.ranges[0];
        (search.learnt.misses.swapped).insert((bytes.start, (bytes.end - bytes.start) as u8));
    }
    search.learnt.misses.has_held |= lags.is_held;
    if lags.depends_on_fences {
        dependence::contend_fences(search);
    }
}

fn is_vector(access: &Access) -> bool {
    let bytes = access.ranges[0].end - access.start();
    (access.class.strong).is_some_and(|it| bytes > it.scalar_bytes.into())
}

fn check_test(search: &mut Search, world: &World, id: ThreadId, address: u64, awaited: Awaited) {
    let origin = world.thread(id).origin(&search.setup.shape);
    let is_ordered = |stamp| origin.knowledge_in(owner(address), stamp) == Knowledge::Ordered;
    let Some(end) = rules::awaited_end(world, address, awaited).filter(|&it| !is_ordered(it))
    else {
        return;
    };
    let mut earlier = (world.mbarriers[&address].uses.iter().map(|it| it.stamp)).chain([end]);
    let misses = &mut search.learnt.misses;
    misses.mbarriers.insert(address);
    match earlier.any(|it| origin.follows(it) && !is_ordered(it)) {
        true => misses.overtaken.insert(address),
        false => misses.concurrent.insert(address),
    };
}

fn check_access(search: &mut Search, world: &World, access: &Access, is_contended: bool) {
    let (setup, id) = (search.setup, access.by.start);
    let pc = world.context(id).point.pc;
    let can_change_nothing = match setup.effects(pc).object {
        // Any other operation may change nothing in an older value.
        Object::Atomic(atomic) => {
            access.is_poll || !matches!(atomic.reduction.combine, Combine::Add | Combine::Xor)
        }
        object => matches!(object, Object::Load(_)),
    };
    let own = rules::orderless_reduction(setup, pc);
    let origin = world.thread(id).origin(&setup.shape);
    let misses = &mut search.learnt.misses;
    let conflicts = (world.memory).conflicts(access.ranges[0].clone(), Class::plain(Effect::Read));
    for (word, writes) in conflicts {
        let Some(strength) = writes.class.strong else {
            continue;
        };
        let commutes = matches!(access.class.effect, Effect::Accumulate(_))
            && access.class.effect == writes.class.effect;
        if writes.class.is_asynchronous() || commutes && !is_contended {
            continue;
        }
        let can_miss_all = can_change_nothing || writes.class.effect == Effect::Write;
        let start = (word + writes.first_byte) & !(u64::from(strength.scalar_bytes) - 1);
        let observations = world.memory.observations((start, strength.scalar_bytes));
        // Some other schedule has the thread come here before any later write that it need not follow.
        let is_unread = |write: Stamp| {
            let is_as_late = |it: Stamp| it.slot == write.slot && origin.follows(it);
            observations.is_none_or(|it| it.unread_by(id).any(is_as_late))
        };
        for write in writes.records() {
            let unheeded = rules::unheeded_reduction(setup, write.point.pc);
            let only_swaps = commutes || !can_miss_all && unheeded == own;
            let found = match origin.knowledge_in(owner(word), write.stamp) {
                Knowledge::Ordered => continue,
                _ if !can_miss_all && unheeded.is_none() => continue,
                // Only a read can tell the order of two such updates, and that contends the word.
                _ if only_swaps && !is_contended => continue,
                Knowledge::Concurrent if only_swaps => {
                    misses.swapped.insert((start, strength.scalar_bytes));
                    continue;
                }
                // The scalars of one word are several objects.
                _ if !is_contended || strength.scalar_bytes < 4 => &mut misses.overtaken,
                Knowledge::Concurrent => &mut misses.concurrent,
                _ if is_unread(write.stamp) => &mut misses.overtaken,
                _ => continue,
            };
            found.insert(word);
        }
    }
}

/// Hashes who must come after which write to a contended word, and yet has neither read it nor
/// synchronised with it. [`check_access`] asks that, and a world's own hash leaves it out.
pub(super) fn digest_overtaken(
    setup: &Setup,
    contention: &Contention,
    world: &World,
    foresight: &Foresight,
    into: &mut impl Digest,
) {
    let words = contention.unrecalled_words();
    let mut scalars =
        SmallVec::<[_; 8]>::from_iter(words.flat_map(|it| world.memory.strong_within(it..it + 4)));
    scalars.dedup();
    for address in scalars {
        let observations = &world.memory.strong[&address].observations;
        for thread in world.threads.iter().filter(|it| it.is_running()) {
            let id = thread.context.id;
            if foresight.is_reading(id, address) {
                continue;
            }
            let origin = Origin {
                view: foresight.of(thread).0,
                ..thread.origin(&setup.shape)
            };
            for write in observations.unread_by(id) {
                if let Knowledge::Caused | Knowledge::Misscoped =
                    origin.knowledge_in(owner(address), write)
                {
                    into.put((address, id, write.slot));
                }
            }
        }
    }
}
