//! Lets time pass when nothing else can move, until the least patient waiter gives up.

use std::collections::BTreeSet;

use super::Search;
use super::execution::{Execution, Turn};
use super::rehearsal::{Rehearsal, Termination};
use crate::setup::ThreadId;
use crate::state::Actor;

/// About what one poll takes on a GPU, in nanoseconds.
const POLL_TIME: u64 = 256;

/// The work for brief rehearsals, which all threads share.
const BRIEF_WORK: u64 = 1 << 24;
/// Once a thread has halted, a GPU would not run this many more tries.
const WATCHDOG_TRIES: u64 = 1 << 12;

/// Says whether any thread gave up.
pub(super) fn give_up(search: &mut Search, run: &mut Execution) -> bool {
    // Threads in one loop are mostly as patient as each other, so only the first is
    // rehearsed to its end.
    let (mut loops, mut earliest) = (BTreeSet::new(), None);
    for id in run.turns.ids() {
        let point = run.world.context(id).point;
        if let Some((time, tries)) = expiry(search, run, id, loops.contains(&point)) {
            loops.insert(point);
            earliest = earliest.into_iter().chain([(time, id, tries)]).min();
        }
    }
    let is_due = |it: &(_, _, u64)| !run.world.halted || it.2 < WATCHDOG_TRIES;
    let Some((_, id, tries)) = earliest.filter(is_due) else {
        return false;
    };
    run.polls.time_out(id, tries.max(1));
    run.enqueue(Actor::Thread(id));
    true
}

/// If a thread sleeps in a loop that ends by itself: after how long, and how many tries.
fn expiry(
    search: &mut Search,
    run: &mut Execution,
    id: ThreadId,
    is_brief: bool,
) -> Option<(u64, u64)> {
    let Turn::Asleep(polled) = run.turns[id as usize] else {
        return None;
    };
    let (setup, context) = (search.setup, run.world.context(id));
    if search.is_exhausted || Rehearsal::is_bare_wait(setup, context.point.pc) {
        return None;
    }
    if let Some(known) = *run.polls.expiry(id) {
        return Some(known);
    }
    if is_brief && std::mem::replace(&mut run.polls.poller(id).is_patient, true) {
        return None;
    }
    let polled = (run.polls.of(id).iter().map(|it| it.polled)).chain([polled]);
    let known = &mut search.rehearsals;
    let mut rehearsal =
        Rehearsal::new(setup, &run.world, id, polled.collect(), &mut known.executed);
    let termination = match is_brief {
        true => rehearsal.termination_within(BRIEF_WORK / run.turns.ids().len() as u64),
        false => rehearsal.final_termination(&mut known.endless),
    };
    let time = rehearsal.now() - context.time.now;
    search.observers.work += rehearsal.work;
    run.work += rehearsal.work;
    search.check_limits(run, Actor::Thread(id));
    let Termination::Leaves { tries } = termination else {
        return None;
    };
    Some(
        *run.polls
            .expiry(id)
            .insert((time.max(tries * POLL_TIME), tries)),
    )
}
