//! Finds the words on which a stale value can matter, and the stale values that are worth a move.
//!
//! A read that misses a write is mostly the same as one that came before it, which the search tries
//! anyway. It is not if the read cannot come first. That takes a chain from the write to the read
//! which orders no memory: of values read, or else of two contended objects, as in store buffering.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::execution::Execution;
use super::polling::Reading;
use super::rehearsal::Rehearsal;
use super::{Gate, Search, dependence, polling};
use crate::order::{Knowledge, Origin, Record};
use crate::ptx::alu::Combine;
use crate::ptx::ir::{MbarrierAction, Object};
use crate::rules::{self, Access, BarrierOperation, Footprint, Lags, Touch, Variant};
use crate::setup::{Setup, ThreadId, owner};
use crate::state::{Accesses, Awaited, Class, Effect, Observations, Thread, World};

/// The words on which a pass has seen an access that need not follow the writes before it.
#[derive(Default)]
pub(super) struct Misses {
    /// Where the access could have come before one of those, unless other objects keep it back.
    pub concurrent: BTreeSet<u64>,
    /// Where it could not.
    pub overtaken: BTreeSet<u64>,
    /// Those of either kind that are mbarriers.
    pub mbarriers: BTreeSet<u64>,
}

/// Checks a step to which a thread has come.
#[inline]
pub(super) fn check_step(
    search: &mut Search,
    world: &World,
    step: &Footprint,
    reading: &Reading,
    is_choice: bool,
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
            let words = || (access.start() & !3..access.ranges[0].end).step_by(4);
            if is_contended {
                words().for_each(|it| search.learnt.note_user(it, id, is_recalled));
            }
            // Only with all its words can a vector be kept whole.
            if is_recalled {
                search.learnt.misses.overtaken.extend(words());
            }
            if !is_recalled {
                if !is_choice || !is_left_to_states(search, world, access) {
                    check_access(search, world, access, is_contended);
                }
                return;
            }
        }
        // A wait that misses the end of its phase only tries again.
        Touch::Mbarrier(address, BarrierOperation::Test(awaited)) if !reading.is_plain_wait() => {
            check_test(search, world, id, address, awaited);
        }
        _ => return,
    }
    if rules::lags(search.setup, world, step).depends_on_fences {
        dependence::contend_fences(search);
    }
}

/// Whether [`check_state`] finds all that an access could, in each state where its thread stands at it.
fn is_left_to_states(search: &Search, world: &World, access: &Access) -> bool {
    let Gate::Contended(contention) = &search.gate else {
        return false;
    };
    let is_whole = |it: Accesses| it.class.strong.is_none_or(|it| it.scalar_bytes >= 4);
    !contention.can_keep_back(search)
        && contention.only_word().is_some_and(|word| {
            access.ranges[0] == (word..word + 4) && world.memory.writes_to(word).all(is_whole)
        })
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
    let can_overtake = |update: &Record| {
        rules::unheeded_reduction(setup, update.point.pc).is_some_and(|it| Some(it) != own)
    };
    let origin = world.thread(id).origin(&setup.shape);
    let misses = &mut search.learnt.misses;
    let conflicts = (world.memory).conflicts(access.ranges[0].clone(), Class::plain(Effect::Read));
    for (word, writes) in conflicts {
        let Some(strength) = writes.class.strong else {
            continue;
        };
        let commutes = matches!(access.class.effect, Effect::Accumulate(_))
            && access.class.effect == writes.class.effect;
        if writes.class.is_asynchronous() || commutes {
            continue;
        }
        let can_miss_all = can_change_nothing || writes.class.effect == Effect::Write;
        let scalar = (
            (word + writes.first_byte) & !(u64::from(strength.scalar_bytes) - 1),
            strength.scalar_bytes,
        );
        let (observations, mut is_concurrent) = (world.memory.observations(scalar), false);
        for write in writes
            .records()
            .filter(|it| can_miss_all || can_overtake(it))
        {
            match origin.knowledge_in(owner(word), write.stamp) {
                Knowledge::Ordered => {}
                // The scalars of one word are several objects.
                _ if !is_contended
                    || strength.scalar_bytes < 4
                    || is_overtaken(&origin, word, observations, &write) =>
                {
                    misses.overtaken.insert(word);
                }
                _ => is_concurrent = true,
            }
        }
        misses.concurrent.extend(is_concurrent.then_some(word));
    }
}

/// Whether an agent must come after a write, and yet could read an older one.
#[inline]
fn is_overtaken(
    origin: &Origin,
    word: u64,
    observations: Option<&Observations>,
    write: &Record,
) -> bool {
    let follows = |stamp| origin.knowledge_in(owner(word), stamp) == Knowledge::Ordered;
    matches!(
        origin.knowledge(write.stamp),
        Knowledge::Caused | Knowledge::Misscoped
    ) && !observations.is_some_and(|it| it.is_past(origin.own.slot, write))
        && !follows(write.stamp)
        && !observations.is_some_and(|it| it.since(write).any(follows))
}

/// Checks a settled state. Its hash leaves out who has read the writes of the only contended word,
/// so no thread that is overtaken may hide behind one that is not.
pub(super) fn check_state(search: &mut Search, world: &World) {
    let (Gate::Contended(contention), true) = (&search.gate, search.learnt.is_checking) else {
        return;
    };
    let Some(word) = contention.only_word() else {
        return;
    };
    let (setup, misses) = (search.setup, &mut search.learnt.misses);
    for writes in world.memory.writes_to(word) {
        let Some(strength) = writes.class.strong else {
            continue;
        };
        let scalar = (
            word & !(u64::from(strength.scalar_bytes) - 1),
            strength.scalar_bytes,
        );
        // One that has read the newest write can miss none.
        let observations = world.memory.observations(scalar);
        let is_behind = |it: &Thread| observations.is_none_or(|seen| seen.is_news_to(it.stamp()));
        for thread in world
            .threads
            .iter()
            .filter(|it| it.is_running() && is_behind(it))
        {
            let origin = thread.origin(&setup.shape);
            if (writes.records()).any(|it| is_overtaken(&origin, word, observations, &it)) {
                misses.overtaken.insert(word);
            }
        }
    }
}

/// The stale ways in which a thread can take its step, by rising lag.
pub(super) fn variants(
    search: &mut Search,
    run: &Execution,
    id: ThreadId,
) -> SmallVec<[Variant; 4]> {
    let (setup, world) = (search.setup, &run.world);
    let Some(step) = step_of(setup, world, id) else {
        return SmallVec::new();
    };
    let Lags {
        mut allowed,
        mut swaps,
        depends_on_fences,
        is_cut,
        has_missed,
    } = rules::lags(setup, world, &step);
    search.findings.has_cut_lags |= is_cut;
    search.findings.depends_on_fences |= depends_on_fences;
    // A sample is unlikely to come upon the order that a swap stands for.
    if matches!(search.gate, Gate::Synchronizing) {
        allowed.append(&mut swaps);
        allowed.sort_unstable();
    }
    // A sample's worlds are too large to copy.
    if matches!(search.gate, Gate::Contended(_)) {
        if run.polls.has_missed_so(setup, world.context(id)) {
            return SmallVec::new();
        }
        let wound_back = |&lag: &u8| {
            let mut past = world.clone();
            rules::wind_back(setup, &mut past, &step, lag);
            past
        };
        let pasts = Vec::from_iter(allowed.iter().map(wound_back));
        let mut others = SmallVec::<[_; 4]>::from_elem(world, 1);
        let mut rising = pasts.iter();
        allowed.retain(|_| {
            let past = rising.next().expect("each lag has one");
            let is_futile = step_of(setup, past, id).is_some_and(|it| {
                polling::is_futile_in(search, past, &others, run, &it, has_missed)
            });
            others.push(past);
            !is_futile
        });
    }
    allowed.into_iter().map(Variant::Stale).collect()
}

/// The step at which a thread stands, if a stale value could make a difference to it.
fn step_of(setup: &Setup, world: &World, id: ThreadId) -> Option<Footprint> {
    let context = world.context(id);
    let can_miss = match setup.effects(context.point.pc).object {
        _ if world.memory.recall.is_nothing() => false,
        Object::Load(_) | Object::Store(_) | Object::Atomic(_) => true,
        Object::Mbarrier(it) => {
            matches!(it.action, MbarrierAction::Test { .. })
                && !Rehearsal::is_bare_wait(setup, context.point.pc)
        }
        _ => false,
    };
    can_miss.then(|| Footprint::of_thread(setup, world, context, [id][..].into()).ok())?
}
