//! Loads, stores and atomics on shared and global memory (PTX 9.7.9.8, 9.7.9.11 and 9.7.13.5).

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Access, Footprint, Rules, Touch, dependent, patterns, private};
use crate::observe::{Action, Outcome, Sink};
use crate::order::{Record, Releases};
use crate::ptx::alu::Combine;
use crate::ptx::ir::{Atomic, Decision, Load, Operand, Pc, Reg, Semantics, Store};
use crate::setup::{Setup, ThreadId, owner};
use crate::sharing::make_mut;
use crate::state::{Class, Context, Effect, Memory, Observations, Reader, StrongLocation, World};
use crate::value::{Byte, Value};

/// The one or two words of an atomic operation.
pub(super) type Words = SmallVec<[Value; 2]>;

/// Fills registers from memory, at `address` unless that is the thread's own.
#[inline]
pub(super) fn receive(
    context: &mut Context,
    dsts: &[Reg],
    address: Option<u64>,
    element: impl Fn(&Context, usize) -> Value,
) {
    for (index, &dst) in dsts.iter().enumerate() {
        let value = element(context, index);
        if value.is_unwritten() {
            context.unwritten_read = Some((context.point, address));
        }
        context.set(dst, value);
    }
}

/// What a load does to its thread.
#[inline]
pub(super) fn fetch(
    setup: &Setup,
    memory: &Memory,
    context: &mut Context,
    load: &Load,
    touch: &Touch,
) {
    let size = load.element_bytes;
    match *touch {
        Touch::Memory(ref access) => {
            receive(context, &load.dsts, Some(access.start()), |_, index| {
                memory.read(
                    &setup.layout,
                    access.start() + (index * usize::from(size)) as u64,
                    size,
                )
            })
        }
        Touch::Stack(start) => receive(context, &load.dsts, None, |context, index| {
            context.read_local(start + index * usize::from(size), size)
        }),
        _ => unreachable!("a load reads memory or the stack"),
    }
    if load.semantics.is_some() {
        context.rounds.blur();
    }
}

/// What an atomic operation does to its thread.
pub(super) fn fetch_old(
    setup: &Setup,
    memory: &Memory,
    context: &mut Context,
    atomic: &Atomic,
    address: u64,
) {
    let old = old_words(setup, memory, atomic, address);
    receive_old(context, atomic, address, &old);
    if !atomic.dsts.is_empty() {
        context.rounds.blur();
    }
}

/// Whether unwritten memory decides a `cas`. It does not if the thread expects what it read there, or
/// if part of the word is written: that is how one byte of a word is updated, whatever the rest holds.
fn compares_unwritten(context: &Context, atomic: &Atomic, old: &[Value]) -> bool {
    let size = atomic.reduction.bytes();
    let mut compared = atomic.compare.iter().zip(old);
    compared.any(|(&it, old)| old.is_wholly_unwritten(size) && !context.get(it).is_unwritten())
}

/// Whether a `cas` expects a wholly unwritten value, which its thread cannot have read there.
fn expects_unwritten(world: &World, atomic: &Atomic, access: &Access) -> bool {
    let (context, size) = (world.context(access.by.start), atomic.reduction.bytes());
    let is_junk = |&it: &Operand| context.get(it).is_wholly_unwritten(size);
    atomic.compare.iter().any(is_junk) && {
        let past = (world.memory).conflicts(access.ranges[0].clone(), Class::plain(Effect::Write));
        let mut reads = past.filter(|it| it.1.class.effect != Effect::Write);
        // The `cas` itself is in the history already.
        let is_own = |it: Record| it.thread == context.id && it.point != context.point;
        !reads.any(|it| it.1.records().any(is_own))
    }
}

fn receive_old(context: &mut Context, atomic: &Atomic, address: u64, old: &[Value]) {
    if atomic.compare.is_empty() {
        return receive(context, &atomic.dsts, Some(address), |_, index| old[index]);
    }
    let mut old = Words::from_slice(old);
    // The loop of a `cas` that writes part of a word only compares the two again.
    let size = atomic.reduction.bytes();
    for ((&compare, &new), old) in atomic.compare.iter().zip(&atomic.values).zip(&mut old) {
        if context.get(new).is_wholly_unwritten(size) {
            continue;
        }
        if let Some(register) = compare.register() {
            context.set(register, context.get(compare).computed().into());
        }
        *old = old.computed().into();
    }
    receive(context, &atomic.dsts, Some(address), |_, index| old[index]);
}

#[inline]
pub(super) fn old_words(setup: &Setup, memory: &Memory, atomic: &Atomic, address: u64) -> Words {
    let size = atomic.reduction.bytes();
    let mut words = Words::new();
    for at in (address..).step_by(size.into()).take(atomic.values.len()) {
        words.push(memory.read(&setup.layout, at, size));
    }
    words
}

/// What an atomic operation writes over `old`. A `cas` that fails writes nothing.
#[inline]
pub(super) fn updated(context: &Context, atomic: &Atomic, old: &[Value]) -> Outcome<Option<Words>> {
    let mask = u64::MAX >> (64 - 8 * atomic.reduction.bytes());
    for (&compare, &old) in atomic.compare.iter().zip(old) {
        let compare = private::computed(context.get(compare), Decision::Operand)?;
        if compare & mask != private::computed(old, Decision::Operand)? {
            return Ok(None);
        }
    }
    let mut new = Words::new();
    for (&old, &operand) in old.iter().zip(&atomic.values) {
        new.push(Value::reduce(atomic.reduction, old, context.get(operand)));
    }
    Ok(Some(new))
}

/// Whether the thread learns nothing from an atomic operation: no value, and no ordering.
pub(super) fn is_blind(setup: &Setup, context: &Context, atomic: &Atomic) -> bool {
    let can_acquire = atomic.semantics.order.acquires() || setup.features.acquire_fences;
    atomic.dsts.is_empty() || !can_acquire && is_unheeded(setup, context.point.pc, atomic)
}

/// Whether nothing depends on the value that an atomic operation reads, but what it writes.
pub(super) fn is_unheeded(setup: &Setup, pc: Pc, atomic: &Atomic) -> bool {
    let is_dead = |dst| setup.liveness.live_at(pc + 1).binary_search(dst).is_err();
    atomic.compare.is_empty() && atomic.dsts.iter().all(is_dead)
}

pub(super) fn only_access(step: &Footprint) -> &Access {
    step.accesses().next().expect("the step has an access")
}

/// The address of each scalar of a strong access.
pub(super) fn scalars(access: &Access) -> impl Iterator<Item = (u64, u8)> {
    let strength = access.class.strong.expect("the access is strong");
    let starts = access.ranges[0]
        .clone()
        .step_by(strength.scalar_bytes.into());
    starts.map(move |start| (start, strength.scalar_bytes))
}

pub(super) fn load(rules: &mut Rules, id: ThreadId, load: &Load, step: &Footprint) {
    let World {
        threads, memory, ..
    } = rules.world;
    let context = &mut make_mut(&mut threads[id as usize]).context;
    fetch(rules.setup, memory, context, load, &step.touches[0]);
    if let Touch::Memory(access) = &step.touches[0] {
        if let Some(semantics) = load.semantics {
            acquire(rules.setup, rules.world, id, access, semantics);
        }
        emit(rules, id, access, load.element_bytes, load.semantics);
    }
}

pub(super) fn store(rules: &mut Rules, id: ThreadId, store: &Store, step: &Footprint) {
    let access = only_access(step);
    write_registers(
        rules,
        id,
        access,
        &store.values,
        store.element_bytes,
        |value, _| value,
    );
    match store.semantics {
        Some(semantics) => release(rules, id, access, semantics),
        None => end_sequences(&mut rules.world.memory, access.ranges[0].clone()),
    }
    emit(rules, id, access, store.element_bytes, store.semantics);
}

pub(super) fn atomic(
    rules: &mut Rules,
    id: ThreadId,
    atomic: &Atomic,
    step: &Footprint,
) -> Outcome<()> {
    let (setup, access) = (rules.setup, only_access(step));
    let old = old_words(setup, &rules.world.memory, atomic, access.start());
    let new = updated(rules.world.context(id), atomic, &old)?;
    let compares_junk = compares_unwritten(rules.world.context(id), atomic, &old);
    if compares_junk || expects_unwritten(rules.world, atomic, access) {
        let context = &mut rules.world.thread_mut(id).context;
        if compares_junk {
            context.unwritten_read = Some((context.point, Some(access.start())));
        }
        let fault = private::unwritten(setup, context, Sink::Decision(Decision::Operand));
        rules.report(fault);
    }
    let is_blind = is_blind(setup, rules.world.context(id), atomic);
    if !is_blind {
        acquire(setup, rules.world, id, access, atomic.semantics);
    }
    let size = atomic.reduction.bytes();
    if let Some(new) = new {
        let stamp = rules.world.thread(id).stamp();
        write_registers(rules, id, access, &atomic.values, size, |_, index| {
            new[index]
        });
        release(rules, id, access, atomic.semantics);
        // What follows an operation that has read follows its own write too.
        for (address, _) in scalars(access).filter(|_| !is_blind) {
            let location = rules.world.memory.strong.get_mut(&address);
            (make_mut(location.expect("it was just written")).observations).read(stamp);
        }
    }
    let context = &mut rules.world.thread_mut(id).context;
    receive_old(context, atomic, access.start(), &old);
    if !is_blind && (access.is_poll || atomic.reduction.combine == Combine::Replace) {
        context.rounds.blur();
    }
    emit(rules, id, access, size, Some(atomic.semantics));
    Ok(())
}

/// Writes what `element` makes of each of a thread's operands.
#[inline]
fn write_registers(
    rules: &mut Rules,
    id: ThreadId,
    access: &Access,
    operands: &[Operand],
    size: u8,
    element: impl Fn(Value, usize) -> Value,
) {
    for (index, &operand) in operands.iter().enumerate() {
        let (context, address) = (
            rules.world.context(id),
            access.start() + (index * usize::from(size)) as u64,
        );
        let value = context.get(operand);
        if owner(address).is_none() && value.low(size).is_unwritten() {
            if index == 0
                && value.low(1).is_unwritten()
                && !could_pad(rules, id, address, value, size)
            {
                rules.report(private::unwritten(rules.setup, context, Sink::GlobalMemory));
            } else {
                rules.findings.padded_stores.insert(context.point);
            }
        }
        write(
            rules,
            address,
            &element(value, index).to_bytes()[..size.into()],
        );
    }
}

/// Whether an unwritten value that starts a store is a plain copy, and follows a member that its
/// thread has stored or loaded in the same aligned 8, 16 or 32 bytes. Compilers give padding stores of its own.
fn could_pad(rules: &Rules, id: ThreadId, address: u64, value: Value, size: u8) -> bool {
    let memory = &rules.world.memory;
    let is_member = |start: u64| {
        let mut accesses = memory.conflicts(start..start + 1, Class::plain(Effect::Write));
        accesses.any(|(_, it)| it.has(id))
            && !memory.read(&rules.setup.layout, start, 1).is_unwritten()
    };
    let follows_member = |at: u64| {
        let mut starts = [8, 16, 32].into_iter().map(|align| at & !(align - 1));
        starts.any(|start| start < at && is_member(start))
    };
    let source = rules.world.context(id).unwritten_read.and_then(|it| it.1);
    // Arithmetic changes the zeros, or marks all 64 bits of a narrower number.
    let is_plain_copy = value.to_bytes()[0] == Byte::UNWRITTEN
        && value.low(size).computed() == Some(0)
        && (size == 8 || value != Value::ZERO.tainted());
    is_plain_copy
        && (follows_member(address)
            || source.is_some_and(|it| it & 7 == address & 7 && follows_member(it)))
}

#[inline]
pub(super) fn write(rules: &mut Rules, address: u64, bytes: &[Byte]) {
    let has_changed = (rules.world.memory).write_bytes(&rules.setup.layout, address, bytes);
    rules.world.changes += u64::from(has_changed);
}

pub(super) fn end_sequences(memory: &mut Memory, range: Range<u64>) {
    if !memory.strong.is_empty() {
        let ended: SmallVec<[u64; 4]> = memory.strong_within(range).collect();
        for address in ended {
            memory.coherence.remove(&address);
            let location = memory.strong.remove(&address);
            if let Some(location) = location.filter(|it| it.observations.has_reads()) {
                memory.replaced.insert((address, location.bytes), location);
            }
        }
    }
}

fn release(rules: &mut Rules, id: ThreadId, access: &Access, semantics: Semantics) {
    let World {
        threads, memory, ..
    } = rules.world;
    let thread = make_mut(&mut threads[id as usize]);
    let stamp = thread.stamp();
    for (address, bytes) in scalars(access) {
        // An update of another size is not morally strong with what it replaces.
        if memory
            .strong
            .get(&address)
            .is_none_or(|it| it.bytes != bytes)
        {
            end_sequences(memory, address..address + u64::from(bytes));
        }
        let location = make_mut(memory.strong.entry(address).or_insert_with(|| {
            let earlier = memory.replaced.remove(&(address, bytes));
            let mut observations =
                earlier.map_or_else(Observations::default, |it| it.observations.clone());
            observations.interrupt();
            Rc::new(StrongLocation {
                bytes,
                releases: Releases::default(),
                observations,
            })
        }));
        let reads = access.class.effect != Effect::Write;
        if !reads {
            // A store ends the release sequences that run through its bytes.
            location.releases = Releases::default();
        }
        location.observations.write(stamp, reads);
        patterns::write(
            rules.setup,
            thread,
            &mut location.releases,
            semantics,
            Some(address),
        );
    }
}

fn acquire(setup: &Setup, world: &mut World, id: ThreadId, access: &Access, semantics: Semantics) {
    let thread = make_mut(&mut world.threads[id as usize]);
    synchronize(
        setup,
        &world.memory,
        &mut thread.reader(),
        access,
        semantics,
    );
    let stamp = thread.stamp();
    for (address, bytes) in scalars(access) {
        if let Some(location) = world.memory.strong.get_mut(&address)
            && location.bytes == bytes
            && location.observations.is_news_to(stamp)
        {
            make_mut(location).observations.read(stamp);
        }
    }
}

/// What a strong read of a scalar can acquire from the newest write. Within a word, it synchronises
/// as a GPU does, though `race.subword` is reported.
#[inline]
pub(super) fn offered(memory: &Memory, (address, bytes): (u64, u8)) -> Option<&Releases> {
    let it = memory.strong_at(address)?;
    (it.bytes == bytes || bytes < 4 && it.bytes == 4).then_some(&it.releases)
}

/// Gives a thread the order that a strong read brings.
pub(crate) fn synchronize(
    setup: &Setup,
    memory: &Memory,
    reader: &mut Reader,
    access: &Access,
    semantics: Semantics,
) {
    for (address, bytes) in scalars(access) {
        if semantics.order.acquires() {
            patterns::acquire_earlier(setup, reader, semantics.scope, address);
        }
        if setup
            .prerequisite
            .is_some_and(|it| it.flags.contains(&address))
        {
            dependent::read_flag(setup, reader, semantics, address);
        }
        match offered(memory, (address, bytes)) {
            Some(releases) => patterns::read(setup, reader, releases, semantics, Some(address)),
            // It sees a write of another size, with which it does not synchronise.
            None => (memory.strong_within(address..address + u64::from(bytes)))
                .for_each(|it| memory.strong[&it].releases.observe(reader.view)),
        }
    }
}

#[inline]
pub(super) fn emit(
    rules: &mut Rules,
    id: ThreadId,
    access: &Access,
    size: u8,
    semantics: Option<Semantics>,
) {
    rules.emit(|rules| {
        let (address, class) = (access.start(), access.class);
        let ends = access.ranges.iter().map(|it| (it.start, it.end));
        let (low, high) = ends.fold((address, address), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let is_scalar = high - low == u64::from(size);
        let action = Action::Access {
            effect: class.effect,
            is_atomic: class.strong.is_some_and(|it| it.is_atomic),
            address: low,
            bytes: (high - low) as u32,
            value: is_scalar.then(|| rules.world.memory.read(&rules.setup.layout, low, size)),
            semantics,
        };
        (rules.party(id), action, None)
    });
}
