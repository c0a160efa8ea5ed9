//! Strong accesses that miss the newest writes (`model.coherence` and `model.read`, PTX 8.10).
//!
//! A read may give any write that is not hidden from it, and a write may take any place after those
//! that are. Either is taken with its scalar wound back, so the other rules see only a newest write.

use std::collections::BTreeSet;
use std::rc::Rc;

use smallvec::SmallVec;

use super::access::{self, Words, scalars};
use super::{Access, Footprint, Rules, Taken, Touch, Variant, overtaking};
use crate::limits;
use crate::observe::{Action, Outcome, Party, Stale};
use crate::order::{Extent, Knowledge, Stamp};
use crate::ptx::ir::Object;
use crate::setup::{Setup, ThreadId, owner};
use crate::state::{Coherence, Context, Effect, Scalar, Thread, World, Write};
use crate::value::Value;

/// How far behind the newest write an access may be.
#[derive(Default)]
pub(crate) struct Lags {
    /// Rising, and without zero, which is always allowed. A vector's has some bits for each scalar.
    pub allowed: SmallVec<[u8; 4]>,
    /// Those that only swap it with updates of its kind, which it need not follow.
    pub swaps: SmallVec<[u8; 4]>,
    /// Whether it may be kept behind an unused update because that has acquired.
    pub is_held: bool,
    /// Whether another order of the `fence.sc` so far would allow more.
    pub depends_on_fences: bool,
    /// Whether PTX allows more than the machine's limits do.
    pub is_cut: bool,
    /// Whether its thread has already missed the newest write.
    pub has_missed: bool,
}

/// The access of a step, if it is a thread's strong access to scalars whose older writes are kept.
#[inline]
pub(crate) fn recalled<'s>(world: &World, step: &'s Footprint) -> Option<&'s Access> {
    match &step.touches[..] {
        _ if world.memory.recall.is_nothing() => None,
        [Touch::Memory(access)] if access.class.strong.is_some() && !step.lanes.is_empty() => {
            (world.memory.recall.includes(&access.ranges[0])).then_some(access)
        }
        _ => None,
    }
}

fn is_recalled(world: &World, (address, bytes): (u64, u8)) -> bool {
    (world.memory.recall).includes(&(address..address + u64::from(bytes)))
}

fn coherence_of(world: &World, (address, bytes): (u64, u8)) -> Option<&Coherence> {
    let coherence = world.memory.coherence.get(&address)?;
    (coherence.bytes() == usize::from(bytes)).then_some(coherence)
}

/// Whether an access to `address` by a thread follows an operation in base causality order,
/// whatever the Fence-SC order is.
pub(super) fn follows(setup: &Setup, thread: &Thread, address: u64) -> impl Fn(Stamp) -> bool {
    let origin = thread.origin(&setup.shape);
    move |stamp| origin.knowledge_in(owner(address), stamp) == Knowledge::Ordered
}

/// The same, if that order is the one in which the fences ran.
pub(super) fn follows_as_run(
    setup: &Setup,
    thread: &Thread,
    address: u64,
) -> impl Fn(Stamp) -> bool {
    let follows = follows(setup, thread, address);
    move |stamp| follows(stamp) || thread.view.covers(Extent::ScRun, stamp)
}

/// Each scalar of an access, with its part of the access's lag.
fn spread(access: &Access, lag: u8) -> impl Iterator<Item = ((u64, u8), u8)> {
    let bits = u8::BITS / scalars(access).count() as u32;
    let part = move |index: u32| lag >> (index * bits) & u8::MAX >> (u8::BITS - bits);
    scalars(access).zip((0..).map(part))
}

pub(super) fn lags(setup: &Setup, world: &World, access: &Access) -> Lags {
    let (thread, count) = (world.thread(access.by.start), scalars(access).count());
    let each = scalars(access).map(|it| lags_of_scalar(setup, world, thread, it));
    let mut each: SmallVec<[_; 1]> = each.collect();
    if count == 1 {
        return each.remove(0);
    }
    let is_too_far = |&lag: &u8| u32::from(lag) >> (u8::BITS / count as u32) != 0;
    let is_allowed = |&lag: &u8| {
        let mut parts = spread(access, lag).zip(&each);
        parts.all(|((_, part), own)| part == 0 || own.allowed.contains(&part))
            && !tears(world, access, lag)
    };
    let can_miss = each.iter().any(|it| !it.allowed.is_empty())
        && scalars(access).all(|it| is_recalled(world, it));
    Lags {
        allowed: (1..=u8::MAX)
            .take_while(|_| can_miss)
            .filter(is_allowed)
            .collect(),
        swaps: SmallVec::new(),
        is_held: each.iter().any(|it| it.is_held),
        has_missed: each.iter().any(|it| it.has_missed),
        depends_on_fences: each.iter().any(|it| it.depends_on_fences),
        is_cut: (each.iter()).any(|it| it.is_cut || it.allowed.iter().any(is_too_far)),
    }
}

/// Whether an access with this lag misses one part of a vector that was written, and not another.
fn tears(world: &World, access: &Access, lag: u8) -> bool {
    let missed = |(scalar, lag): ((u64, u8), u8)| {
        let writes = coherence_of(world, scalar).into_iter();
        writes.flat_map(Coherence::newest_first).take(lag.into())
    };
    let name = |write: &Write| write.by.map(|it| (it.stamp, it.point));
    spread(access, lag).flat_map(missed).any(|write| {
        let mut parts = spread(access, lag).filter(|it| write.whole.contains(&it.0.0));
        parts.any(|part| missed(part).all(|it| name(it) != name(write)))
    })
}

fn lags_of_scalar(setup: &Setup, world: &World, thread: &Thread, scalar: (u64, u8)) -> Lags {
    let mut lags = Lags::default();
    let Some(coherence) = coherence_of(world, scalar) else {
        return lags;
    };
    let horizon = coherence.horizon(follows_as_run(setup, thread, scalar.0));
    let surely = coherence.horizon(follows(setup, thread, scalar.0));
    let [farthest, unfenced] = [horizon, surely].map(|it| it.unwrap_or(coherence.oldest_lag()));
    lags.has_missed = coherence
        .get(0)
        .is_some_and(|it| it.misses(thread.context.id) > 0);
    lags.depends_on_fences = unfenced > farthest;
    lags.is_cut = coherence.is_cut && horizon.is_none();
    for lag in 1..=farthest {
        let [write, next] = [lag, lag - 1].map(|it| coherence.get(it).expect("it is within reach"));
        if next.misses(thread.context.id) >= limits::MISSES {
            lags.is_cut = true;
            break;
        }
        if only_reads(setup, &thread.context, write) {
            lags.allowed.push(lag);
        } else if overtaking::can_follow(setup, thread, coherence, lag) {
            match overtaking::only_swaps(setup, thread, coherence, lag) {
                true => lags.swaps.push(lag),
                false => lags.allowed.push(lag),
            }
        } else {
            let mut later = coherence.newest_first().take(lag.into());
            lags.is_held |= later.any(|it| it.unheeded.is_some() && it.acquired.is_some());
        }
    }
    lags
}

/// Whether the instruction at which a thread stands writes nothing if it comes after this write.
fn only_reads(setup: &Setup, context: &Context, write: &Write) -> bool {
    match setup.effects(context.point.pc).object {
        Object::Atomic(atomic) if !atomic.compare.is_empty() => {
            let words = write.value.chunks(8);
            let old: Words = (words.map(|it| Value::from_bytes(it.iter().copied()))).collect();
            matches!(access::updated(context, atomic, &old), Ok(None))
        }
        object => matches!(object, Object::Load(_)),
    }
}

/// Makes the writes with this lag the newest of an access's scalars.
pub(super) fn wind_back(setup: &Setup, world: &mut World, access: &Access, lag: u8) {
    let memory = &mut world.memory;
    for ((address, _), lag) in spread(access, lag).filter(|it| it.1 > 0) {
        let coherence = memory.coherence[&address].clone();
        let write = coherence.get(lag).expect("the lag is allowed");
        memory.write_bytes(&setup.layout, address, &write.value);
        let location = memory.strong.get_mut(&address).expect("it was written");
        Rc::make_mut(location).releases.clone_from(&write.releases);
    }
}

fn value_of(setup: &Setup, world: &World, (address, bytes): (u64, u8)) -> Scalar {
    (world
        .memory
        .read_bytes(&setup.layout, address, bytes.into()))
    .into()
}

/// What a scalar holds before its first strong write.
fn first_write(setup: &Setup, world: &World, scalar: (u64, u8)) -> Write {
    let releases = access::offered(&world.memory, scalar)
        .cloned()
        .unwrap_or_default();
    Write::new(value_of(setup, world, scalar), releases, None, false)
}

/// Takes a step whose access is [`recalled`].
pub(super) fn execute(
    rules: &mut Rules,
    step: &Footprint,
    access: &Access,
    lag: u8,
) -> Outcome<Taken> {
    if lag == 0 {
        return execute_at(rules, step, 0);
    }
    let (setup, id) = (rules.setup, access.by.start);
    let (world, record) = (&*rules.world, rules.world.thread(id).record());
    let stale = || spread(access, lag).filter(|it| it.1 > 0);
    let keep = |((address, _), lag)| {
        let observed = observed_writes(setup, world, id, address, lag);
        (address, world.memory.strong[&address].clone(), observed)
    };
    let newest: SmallVec<[_; 1]> = stale().map(keep).collect();
    let ((address, _), first_lag) = stale().next().expect("some scalar is stale");
    let first = world.memory.coherence[&address].clone();

    wind_back(setup, rules.world, access, lag);
    // A `cas` may now succeed where it would have failed.
    let step = Footprint::of_thread(
        setup,
        rules.world,
        rules.world.context(id),
        step.lanes.clone(),
    );
    let taken = step.and_then(|it| {
        Ok((
            execute_at(rules, &it, lag)?,
            access::only_access(&it).class.effect,
        ))
    });
    for (address, mut location, observed) in newest {
        let memory = &mut rules.world.memory;
        let coherence = memory.coherence[&address].clone();
        let last = coherence.get(0).expect("there is a newest write");
        memory.write_bytes(&setup.layout, address, &last.value);
        Rc::make_mut(&mut location)
            .releases
            .clone_from(&last.releases);
        for &write in &observed {
            (Rc::make_mut(&mut location).observations).read_stale(write, record.stamp);
        }
        memory.strong.insert(address, location);
    }

    let (taken, effect) = taken?;
    rules.emit(|_| {
        let told = |lag| {
            let write = first.get(lag).expect("the lag is allowed");
            let value = Value::from_bytes(write.value.iter().copied().take(8));
            let party = write.by.map(|it| Party::of(&it, &setup.shape));
            (party, value.plain().filter(|_| write.value.len() <= 8))
        };
        let ((source, value), (missed, missed_value)) = (told(first_lag), told(first_lag - 1));
        let stale = Stale {
            address,
            effect,
            source,
            value,
            missed: missed.expect("only the oldest write has no thread"),
            missed_value,
        };
        (Party::of(&record, &setup.shape), Action::Stale(stale), None)
    });
    Ok(taken)
}

/// The writes that an access with this lag observes (PTX 8.9.2).
fn observed_writes(
    setup: &Setup,
    world: &World,
    id: ThreadId,
    address: u64,
    lag: u8,
) -> Vec<Stamp> {
    let context = world.context(id);
    let mut goes_on = match setup.effects(context.point.pc).object {
        Object::Atomic(atomic) => !access::is_blind(setup, context, atomic),
        object => matches!(object, Object::Load(_)),
    };
    let writes = world.memory.coherence[&address].newest_first();
    let chain =
        (writes.skip(lag.into())).take_while(|it| std::mem::replace(&mut goes_on, it.is_update));
    chain.filter_map(|it| Some(it.by?.stamp)).collect()
}

/// Takes the step on memory that holds the writes with this lag, and gives it its place by them.
fn execute_at(rules: &mut Rules, step: &Footprint, lag: u8) -> Outcome<Taken> {
    let (setup, access) = (rules.setup, access::only_access(step));
    let (id, world) = (access.by.start, &*rules.world);
    let record = world.thread(id).record();
    let look = |(scalar, lag): ((u64, u8), u8)| {
        let coherence = coherence_of(world, scalar);
        let follows = follows(setup, world.thread(id), scalar.0);
        let is_news = coherence.is_some_and(|it| it.horizon(follows).is_none_or(|it| it > lag));
        (
            scalar,
            coherence
                .is_none()
                .then(|| first_write(setup, world, scalar)),
            is_news,
            lag,
        )
    };
    let recalled = spread(access, lag).filter(|it| is_recalled(world, it.0));
    let before: SmallVec<[_; 1]> = recalled.map(look).collect();
    let unheeded = overtaking::unheeded(setup, world.context(id));
    let fetches = overtaking::fetches(setup, record.point.pc);
    let taken = rules.execute(id, step, Variant::Usual)?;
    for (scalar, first, is_news, lag) in before {
        let world = &mut *rules.world;
        if !access.class.writes() {
            heed(world, scalar, lag);
        }
        let is_placed = access.class.writes() && {
            let releases = world.memory.strong[&scalar.0].releases.clone();
            let is_update = access.class.effect != Effect::Write;
            let mut write = Write::new(
                value_of(setup, world, scalar),
                releases,
                Some(record),
                is_update,
            );
            write.whole.clone_from(&access.ranges[0]);
            write.unheeded = unheeded;
            write.acquired = fetches.filter(|it| it.order.acquires()).map(|it| it.scope);
            world.memory.updated.extend(fetches.map(|_| (id, scalar.0)));
            let start = || Rc::new(Coherence::new(first.expect("it had no strong write")));
            let coherence = world.memory.coherence.entry(scalar.0).or_insert_with(start);
            Rc::make_mut(coherence).insert(lag, write)
        };
        if is_placed && lag > 0 {
            overtaking::pass_on_releases(setup, world, scalar.0, lag);
        }
        let learns = is_news && !is_placed;
        if learns || lag > 0 {
            let coherence = world.memory.coherence.get_mut(&scalar.0);
            let coherence = Rc::make_mut(coherence.expect("it has older writes"));
            if learns {
                coherence.learn(lag, record.stamp);
                world.changes += 1;
            }
            if lag > 0 {
                coherence.wear(lag - 1, id);
            }
        }
    }
    Ok(taken)
}

/// Notes that a read has used the value of the writes with this lag, whatever their size.
fn heed(world: &mut World, (start, bytes): (u64, u8), lag: u8) {
    const WIDEST: u64 = 16;
    let near = start & !(WIDEST - 1)..start + u64::from(bytes);
    for (&address, coherence) in world.memory.coherence.range_mut(near) {
        let overlaps = address + coherence.bytes() as u64 > start;
        if overlaps && coherence.get(lag).is_some_and(|it| it.unheeded.is_some()) {
            Rc::make_mut(coherence).heed(lag);
        }
    }
}

/// Drops the writes that none of a word's `users` can read any more, so that equal futures look equal.
pub(crate) fn forget_hidden_writes(
    setup: &Setup,
    world: &mut World,
    users: &BTreeSet<(u64, ThreadId)>,
) {
    if world.admission.started < setup.shape.clusters() {
        return;
    }
    for (&address, coherence) in &mut world.memory.coherence {
        let users = users.range((address & !3, 0)..=(address & !3, ThreadId::MAX));
        let threads = users.filter_map(|it| world.threads.get(it.1));
        let mut threads = threads.filter(|it| it.is_running());
        let horizon = |thread: &Rc<Thread>| coherence.horizon(follows(setup, thread, address));
        let farthest = threads.try_fold(0, |farthest, it| Some(horizon(it)?.max(farthest)));
        if let Some(lag) =
            farthest.filter(|&it| coherence.get(it).is_some_and(|it| it.by.is_some()))
        {
            Rc::make_mut(coherence).forget_before(lag);
        }
    }
}
