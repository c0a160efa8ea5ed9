//! Sets aside the threads that poll in vain, until what they poll changes.

use smallvec::{SmallVec, smallvec};

use super::Search;
use super::execution::{Execution, Turn};
use super::polling::Reading;
use super::polls::{foremost, look};
use crate::rules::{Access, BarrierOperation, Footprint, Polled, Touch};
use crate::setup::{Setup, ThreadId};
use crate::state::{Actor, Class, Effect};

pub(super) fn put_to_sleep(
    search: &mut Search,
    run: &mut Execution,
    step: &Footprint,
    reading: Reading,
) {
    let id = step.lanes[0];
    let round = match reading {
        Reading::Waits(poll) => {
            if let Polled::Mbarrier(address) = poll.polled {
                search.rules(&mut run.world).test_in_vain(id, address);
            }
            run.polls.threads[id as usize] = None;
            smallvec![poll]
        }
        Reading::Repeats(round) => {
            let poller = run.polls.poller(id);
            poller.polls.clone_from(&round);
            (poller.expiry, poller.is_patient, poller.latest) = (None, false, None);
            round
        }
        _ => unreachable!("only those two sleep"),
    };
    let polled = foremost(round.iter().map(|it| it.polled));
    run.turns[id as usize] = Turn::Asleep(polled.expect("a round has a poll"));
    for poll in round {
        let key = match poll.polled {
            Polled::Memory { address, bytes } => (address, bytes),
            Polled::Mbarrier(address) => (address, 0),
            Polled::Stack => continue,
        };
        let watch = run
            .polls
            .watchers
            .entry(key)
            .or_insert((poll.seen, Vec::new()));
        watch.1.push(id);
    }
}

/// Wakes the threads that sleep on something which a step has changed. If it `is_stale`, it
/// may have written though its footprint does not.
#[inline]
pub(super) fn wake_watchers(setup: &Setup, run: &mut Execution, step: &Footprint, is_stale: bool) {
    /// The size and the alignment of the widest poll.
    const WIDEST: u64 = 32;
    if run.polls.watchers.is_empty() {
        return;
    }
    let mut wake = |start: u64, end: u64| {
        let has_changed = |&(address, bytes): &(u64, u8), (seen, _): &mut (u64, _)| {
            let polled = match bytes {
                0 => Polled::Mbarrier(address),
                _ => Polled::Memory { address, bytes },
            };
            look(setup, &run.world, polled) != *seen
        };
        let near = (start & !(WIDEST - 1), 0)..(end, 0);
        let changed: SmallVec<[_; 1]> = run.polls.watchers.extract_if(near, has_changed).collect();
        for id in changed.into_iter().flat_map(|(_, (_, sleepers))| sleepers) {
            if matches!(run.turns.get(id), Some(Turn::Asleep(_))) {
                run.enqueue(Actor::Thread(id));
            }
        }
    };
    for touch in &step.touches {
        match touch {
            Touch::Memory(access) if access.class.writes() || is_stale => {
                access.ranges.iter().for_each(|it| wake(it.start, it.end));
            }
            Touch::Mbarrier(_, BarrierOperation::Test(_)) => {}
            &Touch::Mbarrier(address, _) => wake(address, address + 8),
            _ => {}
        }
    }
}

/// When nothing else can move, has each sleeper make its poll once if every try was left out as
/// futile, since that poll may race. Says whether any did.
pub(super) fn make_skipped_polls(setup: &Setup, run: &mut Execution) -> bool {
    let is_skipped = |&id: &ThreadId| {
        let (world, class) = (&run.world, Class::plain(Effect::Write));
        let is_made = |access: &Access| {
            access.ranges[0].clone().all(|byte| {
                let mut earlier = world.memory.conflicts(byte..byte + 1, class);
                earlier.any(|(_, it)| it.class == access.class && it.has(id))
            })
        };
        Footprint::of_thread(setup, world, world.context(id), Default::default())
            .is_ok_and(|step| !step.accesses().all(is_made))
    };
    let sleepers = run.threads_with(|it| matches!(it, Turn::Asleep(Polled::Memory { .. })));
    let skipped: Vec<_> = sleepers.filter(is_skipped).collect();
    for &id in &skipped {
        run.polls.time_out(id, 1);
        run.enqueue(Actor::Thread(id));
    }
    !skipped.is_empty()
}
