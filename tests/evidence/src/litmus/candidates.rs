//! The candidate executions of a program: each way to give every read a write, with the values
//! that follow. Whether a candidate can happen is for the [axioms](super::axioms) to say.

use super::program::{Instruction, Operation, Order, Program, SKIPPED, Scope};

/// An instruction in one candidate, or the initial write of a location (8.2.6).
#[derive(Clone, Copy)]
pub struct Event {
    /// An initial write has none.
    pub thread: Option<usize>,
    pub instruction: Instruction,
    pub is_executed: bool,
    /// The event whose write it reads.
    pub source: Option<usize>,
    /// A compare-and-swap that fails writes nothing.
    pub written: Option<u32>,
    pub result: u32,
}

/// Visits each candidate's events: the initial writes, and then each thread's in program order.
pub fn for_each(program: &Program, mut visit: impl FnMut(&[Event])) {
    let initial = program.locations().into_iter().map(|location| Instruction {
        location: Some(location),
        ..Instruction::new(Operation::Store(0), Order::Weak, Scope::Cta)
    });
    let own = program.instructions();
    let all = (initial.map(|it| (None, it))).chain(own.map(|(thread, it)| (Some(thread), *it)));
    let blank = |(thread, instruction)| Event {
        thread,
        instruction,
        is_executed: false,
        source: None,
        written: None,
        result: SKIPPED,
    };
    let mut events: Vec<Event> = all.map(blank).collect();
    let arrivals = program.arrivals();
    choose_sources(&mut events, 0, &mut |events| {
        if let Some(events) = evaluate(events, arrivals) {
            visit(&events);
        }
    });
}

fn choose_sources(events: &mut [Event], next: usize, visit: &mut impl FnMut(&[Event])) {
    let Some(&Event { instruction, .. }) = events.get(next) else {
        return visit(events);
    };
    let reads = instruction.operation.reads();
    if !reads || instruction.guard.is_some() {
        events[next].source = None;
        choose_sources(events, next + 1, visit);
    }
    for source in (0..events.len()).filter(|&source| reads && source != next) {
        let write = events[source].instruction;
        if write.operation.may_write() && write.location == instruction.location {
            events[next].source = Some(source);
            choose_sources(events, next + 1, visit);
        }
    }
}

/// Works out each event once those that it depends on are known. A cycle of dependencies and
/// reads never gets there, which is No Thin Air (8.10.4).
fn evaluate(events: &[Event], arrivals: u32) -> Option<Vec<Event>> {
    let mut events = events.to_vec();
    let mut is_known = vec![false; events.len()];
    let mut registers = [None; 256];
    for _ in 0..events.len() {
        let next = (0..events.len()).find(|&index| {
            let event = &events[index];
            !is_known[index]
                && event.source.is_none_or(|source| is_known[source])
                && (event.instruction.inputs()).all(|it| registers[usize::from(it)].is_some())
        })?;
        is_known[next] = true;
        let read = match events[next].source {
            Some(source) => Some(events[source].written?),
            None => None,
        };
        let event = &mut events[next];
        let Instruction {
            guard, operation, ..
        } = event.instruction;
        event.is_executed =
            guard.is_none_or(|(it, value)| registers[usize::from(it)] == Some(value));
        if read.is_some() != (event.is_executed && operation.reads()) {
            return None;
        }
        if event.is_executed {
            let old = read.unwrap_or(0);
            event.result = match operation {
                Operation::Test => u32::from(old == arrivals),
                _ => old,
            };
            event.written = match operation {
                Operation::Store(new) | Operation::Exchange(new) => Some(new),
                Operation::StoreRegister(it) => registers[usize::from(it)],
                Operation::Add(more) | Operation::Reduce(more) => Some(old.wrapping_add(more)),
                Operation::Arrive => Some(old + 1),
                Operation::CompareAndSwap(expected, new) => (old == expected).then_some(new),
                Operation::Load | Operation::Test | Operation::Fence | Operation::Sync => None,
            };
        }
        if let Some(register) = event.instruction.result {
            registers[usize::from(register)] = Some(event.result);
        }
    }
    Some(events)
}
