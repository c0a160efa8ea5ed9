//! Polling loops: tells whether a read would only show its thread the same again.

use std::hash::Hasher as _;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::execution::Execution;
use super::polls::{Poll, Round, look, polled_by};
use super::rehearsal::{Bound, Endless, Rehearsal, Termination};
use super::{Gate, Search, drift, stale};
use crate::order::{Digest, Hasher};
use crate::rules::{BarrierOperation, Footprint, Polled, Touch};
use crate::setup::{Point, Setup, ThreadId};
use crate::state::{Actor, World};

/// A loop that ends within this many more tries is run like any other code.
const FEW_TRIES: u64 = 4;
/// So many rounds are run of a loop whose count leaves a trace, before its thread sleeps.
const TELLING_ROUNDS: u8 = 8;
/// A loop that polls more places than this is a scan.
const MOST_POLLS: usize = 64;

/// Answers of rehearsals that hold in every schedule, and room to rehearse in.
pub(super) struct Rehearsals {
    /// By the hash of a thread, its clock included.
    plain_waits: FxHashMap<u64, Option<Termination>>,
    /// By the hash of a thread and of what it sees: whether its poll leaves it unchanged.
    futile_polls: FxHashMap<u64, bool>,
    /// By its poll: whether a loop's count leaves a trace.
    telling: FxHashMap<Point, bool>,
    pub endless: Vec<Endless>,
    /// By `Pc`: what rehearsals have executed, which is no part of the coverage.
    pub executed: Vec<bool>,
}

impl Rehearsals {
    pub fn new(setup: &Setup) -> Self {
        Self {
            plain_waits: FxHashMap::default(),
            futile_polls: FxHashMap::default(),
            telling: FxHashMap::default(),
            endless: Vec::new(),
            executed: vec![false; setup.module.code.len()],
        }
    }
}

/// What a step is to the loop that its thread may be in.
pub(super) enum Reading {
    /// It is no poll.
    Other,
    /// It misses a write, so its thread has not seen what there is to see.
    Stale,
    /// A poll, which leaves this as the thread's round. So many more then follow back to back.
    Polls(Round, u64),
    /// One of those.
    TimesOut,
    /// A poll that sees nothing new, but whose round is run all the same. With the new count of those.
    Counts(Round, u8),
    /// The same, with so many more back to back, for the weak reads among them.
    Scans(Round, u64),
    /// A test of an mbarrier that ends a plain wait.
    Passes,
    /// The failing test of a plain wait.
    Waits(Poll),
    /// The start of a round that can only repeat.
    Repeats(Round),
}

impl Reading {
    pub fn sleeps(&self) -> bool {
        matches!(self, Self::Waits(_) | Self::Repeats(_))
    }

    pub fn is_plain_wait(&self) -> bool {
        matches!(self, Self::Waits(_) | Self::Passes)
    }

    pub fn is_timing_out(&self) -> bool {
        matches!(self, Self::TimesOut)
    }

    pub fn is_blocking(&self) -> bool {
        matches!(self, Self::Passes)
    }
}

/// Decides on a step. If it `is_scripted`, it will be taken whatever its loop is like.
#[inline]
pub(super) fn consider(
    search: &mut Search,
    run: &mut Execution,
    actor: Actor,
    step: &Footprint,
    is_scripted: bool,
) -> Reading {
    let (Actor::Thread(id), Some(polled)) = (actor, polled_by(step)) else {
        return Reading::Other;
    };
    run.note_poll(polled);
    if run.polls.threads[id as usize]
        .as_ref()
        .is_some_and(|it| it.tries_left > 0)
    {
        return Reading::TimesOut;
    }
    if run.polls.of(id).is_empty() {
        run.world.thread_mut(id).context.time.begin_loop();
    }
    let poll = Poll {
        point: run.world.context(id).point,
        polled,
        seen: look(search.setup, &run.world, polled),
        begins_repeat: false,
    };
    let reading = consider_wait(search, run, id, step, poll);
    match reading.unwrap_or_else(|| consider_poll(search, run, id, step, poll)) {
        reading if reading.sleeps() && is_scripted => Reading::Polls(smallvec![poll], 0),
        reading => reading,
    }
}

/// Decides on a test of an mbarrier that its thread repeats until it succeeds, with no trace of how
/// many tries that took. Such a loop is one blocking step.
fn consider_wait(
    search: &mut Search,
    run: &Execution,
    id: ThreadId,
    step: &Footprint,
    poll: Poll,
) -> Option<Reading> {
    let [Touch::Mbarrier(address, BarrierOperation::Test(awaited))] = step.touches[..] else {
        return None;
    };
    let (setup, thread) = (search.setup, run.world.thread(id));
    let barrier = run.world.live_mbarrier(address)?;
    let is_over = barrier.test(address, awaited).ok()?;
    // A test that cannot fail may well be part of a loop that waits for something else.
    if is_over && barrier.has_begun_for(&thread.origin(&setup.shape)) {
        return None;
    }
    if !Rehearsal::is_bare_wait(setup, poll.point.pc) {
        let mut key = Hasher::default();
        key.put((id, thread.context.time.now, thread.context.hash(setup)));
        let known = search.rehearsals.plain_waits.get(&key.finish()).copied();
        let termination = known.unwrap_or_else(|| {
            let termination = rehearse(search, &run.world, id, &[poll.polled], |it| {
                it.plain_wait(step)
            });
            remember(
                &mut search.rehearsals.plain_waits,
                key.finish(),
                termination,
            )
        })?;
        if termination == Termination::Outlasts {
            search.findings.counted_polls.insert(poll.point);
        }
    }
    Some(if is_over {
        Reading::Passes
    } else {
        Reading::Waits(poll)
    })
}

fn consider_poll(
    search: &mut Search,
    run: &Execution,
    id: ThreadId,
    step: &Footprint,
    poll: Poll,
) -> Reading {
    let polls = run.polls.of(id);
    let again = (polls.iter()).position(|it| (it.point, it.polled) == (poll.point, poll.polled));
    // What it has read since it was last here is one round of its loop.
    if let Some(round) = again.map(|at| &polls[at..])
        && round[0].seen == poll.seen
        && (round[1..].iter()).all(|it| it.is_current(search.setup, &run.world))
    {
        if round.len() == 1 && (run.polls).has_come_back(search.setup, run.world.context(id)) {
            return Reading::Repeats(Round::from_slice(round));
        }
        let polled = SmallVec::<[_; 2]>::from_iter(round.iter().map(|it| it.polled));
        let (termination, tries, news) = rehearse(search, &run.world, id, &polled, |it| {
            (it.termination(Bound::SHORT), it.tries, it.polls_before_news)
        });
        let drifts = match termination {
            Termination::Repeats => {
                tries > 1 && !rehearse(search, &run.world, id, &polled, |it| it.is_steady())
            }
            Termination::Outlasts => true,
            Termination::Leaves { .. } => false,
        };
        let tries_left = match termination {
            Termination::Leaves { tries } if tries > FEW_TRIES => tries - 1,
            _ => 0,
        };
        if tries_left > 0 || drifts {
            search.findings.counted_polls.insert(poll.point);
        }
        let rounds = run.polls.rounds(id);
        return match termination {
            _ if drifts && rounds < TELLING_ROUNDS && tells(search, run, id, &polled) => {
                Reading::Counts(Round::from_slice(round), rounds + 1)
            }
            // Only a real read can show a race, and the rounds so far have not made them all.
            Termination::Repeats | Termination::Outlasts
                if rounds < u8::MAX
                    && let Some(polls) = news =>
            {
                Reading::Scans(Round::from_slice(round), polls.saturating_sub(1))
            }
            // The last round began in another state, and a change may come between any two polls.
            Termination::Repeats if round.len() > 1 && !round[0].begins_repeat => {
                let begins_repeat = true;
                Reading::Polls(
                    smallvec![Poll {
                        begins_repeat,
                        ..poll
                    }],
                    0,
                )
            }
            Termination::Repeats | Termination::Outlasts => {
                Reading::Repeats(Round::from_slice(round))
            }
            Termination::Leaves { .. } => Reading::Polls(Round::from_slice(round), tries_left),
        };
    }
    if is_futile(search, run, id, step, poll) {
        return Reading::Repeats(smallvec![poll]);
    }
    let earlier = if again.is_some() || polls.len() == MOST_POLLS {
        &[]
    } else {
        polls
    };
    let mut round = Round::from_slice(earlier);
    round.push(poll);
    Reading::Polls(round, 0)
}

/// Whether the number of rounds can be seen to matter after the thread's loop.
fn tells(search: &mut Search, run: &Execution, id: ThreadId, polled: &[Polled]) -> bool {
    let point = run.world.context(id).point;
    if let Some(&known) = search.rehearsals.telling.get(&point) {
        return known;
    }
    let body = rehearse(search, &run.world, id, polled, |it| it.body());
    let tells = drift::leaves_a_trace(search.setup, point.pc, &body);
    *search.rehearsals.telling.entry(point).or_insert(tells)
}

/// Whether the reduced search can leave a read out, since it would bring its thread straight back
/// to it, unchanged. The read that ends the wait shows any race in its place, or else
/// [`make_skipped_polls`](super::sleep::make_skipped_polls) does.
fn is_futile(
    search: &mut Search,
    run: &Execution,
    id: ThreadId,
    step: &Footprint,
    poll: Poll,
) -> bool {
    matches!((&search.gate, &step.touches[0]), (Gate::Contended(contention), touch @ Touch::Memory(access))
        if contention.includes(touch) && run.world.memory.was_used_by(id, access.start(), access.class))
        && returns_unchanged(search, &run.world, step, poll)
        && stale::variants(search, run, id).is_empty()
}

/// Whether a poll of memory brings its thread straight back to it, unchanged.
fn returns_unchanged(search: &mut Search, world: &World, step: &Footprint, poll: Poll) -> bool {
    let (id, mut key) = (step.lanes[0], Hasher::default());
    key.put((id, poll.seen, world.context(id).hash(search.setup)));
    let known = search.rehearsals.futile_polls.get(&key.finish()).copied();
    known.unwrap_or_else(|| {
        let answer = rehearse(search, world, id, &[poll.polled], |it| {
            it.returns_unchanged(step)
        });
        remember(&mut search.rehearsals.futile_polls, key.finish(), answer)
    })
}

/// No cache may grow with the length of a run.
fn remember<T: Copy>(cache: &mut FxHashMap<u64, T>, key: u64, answer: T) -> T {
    if cache.len() == 1 << 12 {
        cache.clear();
    }
    *cache.entry(key).or_insert(answer)
}

/// Whether a step is a poll that, in a `past` world, only has its thread try again. `others` hold all
/// else that it could read. If it counts its tries and `has_missed` already, or has tried here in
/// vain, it is assumed to make no difference how often.
pub(super) fn is_futile_in(
    search: &mut Search,
    past: &World,
    others: &[&World],
    run: &Execution,
    step: &Footprint,
    has_missed: bool,
) -> bool {
    let (Some(polled), id) = (polled_by(step), step.lanes[0]) else {
        return false;
    };
    let point = past.context(id).point;
    let round = [polled];
    if rehearse(search, past, id, &round, |it| it.returns_unchanged(step))
        || rehearse(search, past, id, &round, |it| it.only_retries(step, others))
    {
        return true;
    }
    let has_tried = has_missed
        || run
            .polls
            .of(id)
            .iter()
            .any(|it| (it.point, it.polled) == (point, polled));
    let is_futile = has_tried && rehearse(search, past, id, &round, |it| it.only_counts());
    (search.findings.counted_polls).extend(is_futile.then_some(point));
    is_futile
}

/// Asks a question of a rehearsal of the thread, and charges the search for its steps.
fn rehearse<T>(
    search: &mut Search,
    world: &World,
    id: ThreadId,
    polled: &[Polled],
    ask: impl FnOnce(&mut Rehearsal) -> T,
) -> T {
    let mut rehearsal = Rehearsal::new(
        search.setup,
        world,
        id,
        polled.into(),
        &mut search.rehearsals.executed,
    );
    let answer = ask(&mut rehearsal);
    search.observers.work += rehearsal.work;
    answer
}

/// Keeps track of a step that is about to be taken.
#[inline]
pub(super) fn note(setup: &Setup, run: &mut Execution, step: &Footprint, reading: Reading) {
    match reading {
        Reading::Polls(polls, tries_left) => {
            let poller = (run.polls).note_poll(setup, run.world.context(step.lanes[0]));
            (poller.polls, poller.tries_left) = (polls, tries_left);
        }
        Reading::Counts(polls, rounds) => {
            let poller = (run.polls).note_poll(setup, run.world.context(step.lanes[0]));
            (poller.polls, poller.rounds) = (polls, rounds);
        }
        Reading::Scans(polls, tries_left) => {
            let poller = (run.polls).note_poll(setup, run.world.context(step.lanes[0]));
            (poller.polls, poller.tries_left, poller.rounds) = (polls, tries_left, u8::MAX);
        }
        Reading::TimesOut => {
            let poller = run.polls.poller(step.lanes[0]);
            poller.tries_left -= 1;
            if poller.tries_left == 0 {
                poller.polls.clear();
            }
        }
        Reading::Stale => run.polls.note_miss(setup, run.world.context(step.lanes[0])),
        Reading::Other if !step.touches.iter().any(is_progress) => {
            (step.lanes.iter()).for_each(|&it| run.polls.note_aside(it));
        }
        Reading::Other | Reading::Passes => {
            for &lane in &step.lanes {
                run.polls.threads[lane as usize] = None;
                run.world.thread_mut(lane).context.time.note_progress();
            }
        }
        Reading::Waits(_) | Reading::Repeats(_) => unreachable!("its thread sleeps instead"),
    }
}

fn is_progress(touch: &Touch) -> bool {
    match touch {
        Touch::Memory(access) => access.class.writes(),
        Touch::Stack(_) | Touch::ActiveLanes | Touch::ScFence => false,
        Touch::Mbarrier(..)
        | Touch::NamedBarrier(..)
        | Touch::RegisterPool { .. }
        | Touch::TensorColumns(_)
        | Touch::Unstarted
        | Touch::Issue => true,
    }
}
