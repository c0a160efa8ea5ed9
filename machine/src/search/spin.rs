//! Loops that several threads go round together, through a warp's vote or a barrier.
//!
//! No rehearsal of one thread can follow these. So the threads are run in turn, one step each,
//! until the world comes back to a state that it has been in.

use std::collections::BTreeSet;
use std::hash::Hasher as _;

use super::Search;
use super::execution::{Execution, Turn};
use super::scheduler::Stride;
use crate::order::Hasher;
use crate::rules::Variant;
use crate::state::{Actor, Foresight, Time};

/// Who takes turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    /// Those who need no choice, for as long as they change nothing.
    Queued,
    /// All who can move, for as long as they change nothing.
    All,
    /// All who can move, for some rounds, whatever they change.
    Livelock,
}

/// Whether nothing has changed for so long that the running threads may be spinning.
#[inline]
pub(super) fn is_suspected(run: &mut Execution) -> bool {
    if run.idle.1 != run.world.changes {
        run.idle = (0, run.world.changes);
    }
    run.idle.0 > 4096 + 64 * run.turns.ids().len() as u64
}

/// Says whether the threads repeat a state. They are then set aside.
#[cold]
pub(super) fn look_for_cycle(search: &mut Search, run: &mut Execution, among: Among) -> bool {
    /// Far more than a livelock in a state space that has been searched whole can take.
    const LIVELOCK_ROUNDS: u64 = 1 << 14;
    let (setup, changes) = (search.setup, run.world.changes);
    let times = |run: &Execution| {
        run.world
            .threads
            .iter()
            .map(|it| it.context.time)
            .collect::<Vec<_>>()
    };
    let start = times(run);
    // One thread's state, then the whole world's once that has come round, and the clocks.
    let (mut landmark, mut whole): (_, Option<(u64, Vec<Time>)>) = (None, None);
    // Who has run since then.
    let mut spinners = BTreeSet::new();
    for round in 1u64.. {
        if among != Among::Queued {
            run.release_poised();
        }
        let Some(&Actor::Thread(first)) =
            run.queue.iter().find(|it| matches!(it, Actor::Thread(_)))
        else {
            break;
        };
        let glimpse = Some((first, run.world.context(first).hash(setup)));
        if glimpse == landmark {
            // With no stamps to tell apart, the hash is of the values alone.
            let mut hasher = Hasher::default();
            run.world
                .digest(setup, &Foresight::default(), false, &mut hasher);
            search.observers.work += hasher.words;
            let now = times(run);
            let is_beyond_timeouts = |then: &[Time]| {
                let mut clocks = now.iter().zip(then).zip(&start);
                clocks.all(|((now, then), start)| {
                    now.looks() == then.looks() || now.now - start.now >= Time::HOUR
                })
            };
            match &whole {
                Some((hash, then)) if *hash == hasher.finish() && is_beyond_timeouts(then) => {
                    run.spinners = spinners;
                    return set_aside(run);
                }
                Some(_) => {}
                None => (whole, spinners) = (Some((hasher.finish(), now)), BTreeSet::new()),
            }
        }
        if round.is_power_of_two() {
            (landmark, whole) = (glimpse, None);
        }
        for actor in std::mem::take(&mut run.queue) {
            if let Actor::Thread(id) = actor
                && whole.is_some()
                && spinners.insert(id)
            {
                // What it read before this loop is not what it waits for.
                run.polls.forget(id);
            }
            let granted = (among != Among::Queued).then_some(Variant::Usual);
            search.run(run, actor, granted, Stride::OneStep);
        }
        let is_over = match among {
            Among::Livelock => round == LIVELOCK_ROUNDS,
            Among::Queued | Among::All => run.world.changes != changes,
        };
        if is_over || search.must_stop() {
            break;
        }
    }
    false
}

fn set_aside(run: &mut Execution) -> bool {
    for actor in std::mem::take(&mut run.queue) {
        if let Actor::Thread(id) = actor {
            run.turns[id as usize] = Turn::Spinning;
            run.spinners.insert(id);
        }
    }
    run.has_moved = false;
    true
}
