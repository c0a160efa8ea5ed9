//! Which executions are plain interleavings, in which each read returns the latest write.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::Event;
use super::program::{Location, MBARRIER};
use super::relation::Relation;

/// The final values of the words, after each interleaving that keeps `order` and the events' sources.
pub fn final_words(events: &[Event], order: &Relation) -> BTreeSet<Vec<u32>> {
    let executed = (0..events.len()).filter(|&it| events[it].is_executed);
    let all = executed.fold(0u32, |set, it| set | 1 << it);
    // The events that are left, and the latest write to each location.
    let mut states = BTreeSet::from([(all, BTreeMap::<Location, usize>::new())]);
    for _ in 0..all.count_ones() {
        let mut next = BTreeSet::new();
        for (left, latest) in &states {
            let pending = || (0..events.len()).filter(|it| left >> it & 1 == 1);
            for index in pending().filter(|&it| !pending().any(|other| order.has(other, it))) {
                let (event, mut latest) = (&events[index], latest.clone());
                let location = event.instruction.location;
                if event.source.is_none() || event.source == location.map(|it| latest[&it]) {
                    latest.extend(event.written.and(location).map(|it| (it, index)));
                    next.insert((left & !(1 << index), latest));
                }
            }
        }
        states = next;
    }
    let values = |(_, mut latest): (u32, BTreeMap<Location, usize>)| {
        latest.remove(&MBARRIER);
        Vec::from_iter(latest.values().filter_map(|&it| events[it].written))
    };
    states.into_iter().map(values).collect()
}
