//! Chapter 8 of the PTX manual, on the graph of one execution. Numbers are its sections.
//!
//! All accesses are whole words in the generic proxy, so two overlap completely or not at all, and
//! single-copy atomicity holds by construction. An atomic operation is one event. The mbarrier is
//! a counter, to which an arrival is a reduction.

use super::candidates::Event;
use super::program::{Location, Operation, Order, Program};
use super::relation::Relation;

/// What follows from a candidate's events alone.
pub struct Graph<'a> {
    events: &'a [Event],
    program_order: Relation,
    reads_from: Relation,
    overlap: Relation,
    morally_strong: Relation,
    observation: Relation,
    /// From each thread's part in a barrier to what the others do after theirs.
    barriers: Relation,
    /// From the first operation of a release pattern to the last of an acquire pattern.
    patterns: Relation,
}

/// A graph with one Fence-SC order, and the causality order that follows.
pub struct Execution<'a> {
    graph: &'a Graph<'a>,
    fence_sc: Relation,
    causality: Relation,
}

/// Relates the executed events for which `holds` does.
fn relate(events: &[Event], holds: impl Fn(&Event, &Event) -> bool) -> Relation {
    Relation::new(events.len(), |a, b| {
        let (a, b) = (&events[a], &events[b]);
        a.is_executed && b.is_executed && holds(a, b)
    })
}

fn into_reductions(events: &[Event]) -> Relation {
    relate(events, |_, it| {
        matches!(it.instruction.operation, Operation::Reduce(_))
    })
}

impl Event {
    fn is(&self, operation: Operation) -> bool {
        self.instruction.operation == operation
    }

    fn is_strong(&self) -> bool {
        self.instruction.order != Order::Weak
    }

    fn writes(&self) -> bool {
        self.written.is_some()
    }

    /// A reduction forms no acquire pattern (8.11.1), nor does a test that fails (9.7.13.15).
    fn reads_for_acquire(&self) -> bool {
        let has_failed = self.is(Operation::Test) && self.result == 0;
        self.is_strong() && self.instruction.result.is_some() && !has_failed
    }
}

/// 8.7: in one thread, or both strong with scopes that include each other's thread. Two memory
/// operations must also overlap.
fn are_morally_strong(program: &Program, a: &Event, b: &Event) -> bool {
    let (Some(one), Some(other)) = (a.thread, b.thread) else {
        return false;
    };
    let scope = a.instruction.scope.min(b.instruction.scope);
    let in_scope = || a.is_strong() && b.is_strong() && scope >= program.scope_of(&[one, other]);
    let locations = a.instruction.location.zip(b.instruction.location);
    locations.is_none_or(|(a, b)| a == b) && (one == other || in_scope())
}

/// 8.9.4, item 2: each thread's nth `bar.sync` synchronizes with the nth of the others in its block.
fn meetings(program: &Program, events: &[Event]) -> Relation {
    let meeting = |index: usize| {
        let event = &events[index];
        let thread = event.thread.filter(|_| event.is(Operation::Sync))?;
        let is_own = |it: &&Event| it.thread == event.thread && it.is(Operation::Sync);
        let round = events[..index].iter().filter(is_own).count();
        Some((program.threads[thread].block, round))
    };
    let meetings: Vec<_> = (0..events.len()).map(meeting).collect();
    Relation::new(events.len(), |a, b| {
        meetings[a].is_some() && meetings[a] == meetings[b]
    })
}

impl<'a> Graph<'a> {
    pub fn new(program: &Program, events: &'a [Event]) -> Self {
        let by_index = |holds: &dyn Fn(usize, usize) -> bool| Relation::new(events.len(), holds);
        let same = by_index(&|a, b| a == b);
        // The initial writes come before every thread (8.2.6).
        let program_order = by_index(&|a, b| a < b)
            & relate(events, |a, b| a.thread == b.thread || a.thread.is_none());
        let reads_from = by_index(&|write, read| events[read].source == Some(write));
        let overlap = relate(events, |a, b| {
            a.instruction.location.is_some() && a.instruction.location == b.instruction.location
        });
        let morally_strong = relate(events, |a, b| are_morally_strong(program, a, b)).without(same);
        // 8.9.2. Only an atomic operation both reads and writes, so only it can link two steps.
        // A `red` is a link too, but no read (8.4), so the order does not end at one.
        let observation = (reads_from & morally_strong)
            .closure()
            .without(into_reductions(events));

        // 8.8. A pattern is one operation, two on one location, or one and a fence.
        let with_fence = relate(events, |a, b| {
            a.is(Operation::Fence) || b.is(Operation::Fence)
        });
        let pattern = same | (program_order & (overlap | with_fence));
        let release = relate(events, |first, write| {
            first.instruction.order.releases() && write.is_strong() && write.writes()
        });
        let acquire = relate(events, |read, last| {
            let can_end = last.is(Operation::Fence) || last.reads_for_acquire();
            read.reads_for_acquire() && can_end && last.instruction.order.acquires()
        });
        // 8.9.4, item 4.
        let patterns = (pattern & release)
            .then(observation)
            .then(pattern & acquire)
            & morally_strong;

        Self {
            events,
            program_order,
            reads_from,
            overlap: overlap.without(same),
            morally_strong,
            observation,
            barriers: meetings(program, events).then(program_order),
            patterns,
        }
    }

    /// One for each Fence-SC order that the axioms allow.
    pub fn executions(&self) -> impl Iterator<Item = Execution<'_>> {
        let is_sc = |it: &Event| it.instruction.order == Order::Sc;
        // 8.9.3: the order relates every morally strong pair of `fence.sc`.
        let pairs = relate(self.events, |a, b| is_sc(a) && is_sc(b)) & self.morally_strong;
        let orders = (pairs & self.program_order).orders_relating(&pairs);
        orders.into_iter().filter_map(move |fence_sc| {
            let base = self.base_causality(fence_sc);
            let causality = self.causality(base);
            // Fence-SC (8.10.2).
            let fences_agree = (base & pairs).without(fence_sc).is_empty();
            // Causality, item 1 (8.10.6).
            let reads_no_future = self.reads_from.then(causality).is_irreflexive();
            (fences_agree && reads_no_future).then_some(Execution {
                graph: self,
                fence_sc,
                causality,
            })
        })
    }

    /// 8.9.4 and 8.9.5.
    fn base_causality(&self, fence_sc: Relation) -> Relation {
        (self.program_order | fence_sc | self.barriers | self.patterns).closure()
    }

    /// 8.9.5. Keeping only pairs that overlap preserves the proxy.
    fn causality(&self, base: Relation) -> Relation {
        (base & self.overlap) | self.observation.then(base & self.overlap)
    }

    /// 8.7.1.
    fn has_race(&self, causality: Relation) -> bool {
        let conflict = self.overlap & relate(self.events, |a, b| a.writes() || b.writes());
        let ordered = causality | causality.inverse();
        !conflict.without(ordered | self.morally_strong).is_empty()
    }

    pub fn races_without_fence_sc(&self) -> bool {
        let unordered = relate(self.events, |_, _| false);
        self.has_race(self.causality(self.base_causality(unordered)))
    }

    /// What any interleaving of the threads would have to respect.
    pub fn issue_order(&self) -> Relation {
        self.program_order | self.barriers | self.reads_from
    }
}

impl Execution<'_> {
    /// What the location can hold at the end, over the coherence orders that the axioms allow.
    /// None means that the execution cannot happen.
    pub fn final_values(&self, location: Location) -> Vec<u32> {
        let (events, morally_strong) = (self.graph.events, self.graph.morally_strong);
        let writes_here = |it: &Event| it.writes() && it.instruction.location == Some(location);
        let writes = relate(events, |a, b| writes_here(a) && writes_here(b));
        // Coherence (8.10.1): the order contains causality order. 8.9.6: it relates morally strong writes.
        let orders = (self.causality & writes).orders_relating(&(morally_strong & writes));
        let mut values = Vec::new();
        for coherence in orders.into_iter().filter(|&it| self.allows(it)) {
            let last =
                (0..events.len()).filter(|&it| writes.has(it, it) && !coherence.leads_from(it));
            values.extend(last.filter_map(|it| events[it].written));
        }
        values.sort_unstable();
        values.dedup();
        values
    }

    fn allows(&self, coherence: Relation) -> bool {
        let graph = self.graph;
        // 8.9.7. A read comes before each other write that follows its source.
        let misses = graph.reads_from.inverse().then(coherence) & graph.overlap;
        let communication = graph.reads_from | coherence | misses;

        // Atomicity (8.10.3).
        let is_atomic = ((misses & graph.morally_strong).then(coherence)).is_irreflexive();
        // Sequential consistency per location (8.10.5).
        let per_location =
            (graph.program_order & graph.overlap) | (communication & graph.morally_strong);
        // Causality, item 2 (8.10.6).
        let misses_no_cause = misses.then(self.causality).is_irreflexive();
        is_atomic && per_location.is_acyclic() && misses_no_cause
    }

    pub fn has_race(&self) -> bool {
        self.graph.has_race(self.causality)
    }

    /// Whether no order of the events has each write before its reads, and the fences in turn. What
    /// a reduction reads need only come before those who read its result.
    pub fn has_load_buffering(&self) -> bool {
        let Graph {
            events, reads_from, ..
        } = *self.graph;
        let redone = reads_from & into_reductions(events);
        let through_reductions = redone.closure().then(reads_from.without(redone));
        let order = self.graph.issue_order().without(redone) | self.graph.program_order;
        !(order | through_reductions | self.fence_sc).is_acyclic()
    }
}
