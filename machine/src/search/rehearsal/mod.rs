//! Runs a copy of a polling thread against a frozen world, to see where its loop leads.

mod endless;
mod waits;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub(super) use self::endless::Endless;
use super::drift::Body;
use super::polls::polled_by;
use crate::ptx::ir::{Object, Op, Quorum};
use crate::rules::{self, Footprint, Meter, Polled};
use crate::setup::{Setup, ThreadId};
use crate::state::{Context, Time, World};

/// How long a loop may go on before it counts as waiting.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    tries: u64,
    nanoseconds: u64,
    work: u64,
}

impl Bound {
    /// While others can move. A more patient loop is a watchdog, which a fair schedule never trips.
    pub const SHORT: Self = Self {
        tries: 64,
        nanoseconds: Time::LONG_WAIT,
        work: Self::LONG.work,
    };
    /// Before a deadlock is reported.
    const LONG: Self = Self {
        tries: u64::MAX,
        nanoseconds: Time::HOUR,
        work: 1 << 25,
    };
}

/// Where a loop leads if nothing changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Termination {
    /// To a state that it has been in.
    Repeats,
    /// It was still counting at the bound.
    Outlasts,
    /// To something other than polling, after this many polls.
    Leaves { tries: u64 },
}

/// What stops the instructions that nobody else can notice.
enum Stop {
    OutOfFuel,
    /// A step of the thread alone.
    Step(Footprint),
    Other,
}

pub(super) struct Rehearsal<'a> {
    setup: &'a Setup<'a>,
    world: &'a World,
    executed: &'a mut [bool],
    context: Context,
    /// What the loop polls.
    polled: SmallVec<[Polled; 2]>,
    /// Whether a value that is marked as unwritten has decided something.
    has_faults: bool,
    /// The polls before that.
    unheeded: usize,
    pub work: u64,
    /// How many polls the last loop made.
    pub tries: u64,
    /// Where it has read weakly.
    weak_reads: FxHashSet<u64>,
    /// If it has: how many polls came before the last read of a new place.
    pub polls_before_news: Option<u64>,
    polls: u64,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        setup: &'a Setup<'a>,
        world: &'a World,
        id: ThreadId,
        polled: SmallVec<[Polled; 2]>,
        executed: &'a mut [bool],
    ) -> Self {
        Self {
            setup,
            world,
            executed,
            context: world.context(id).clone(),
            polled,
            has_faults: false,
            unheeded: 0,
            work: 0,
            tries: 0,
            weak_reads: FxHashSet::default(),
            polls_before_news: None,
            polls: 0,
        }
    }

    /// How the loop ends. One that does not heed what it reads is no wait, and so leaves at once.
    pub fn termination(&mut self, bound: Bound) -> Termination {
        let start = self.world.context(self.context.id);
        self.context.time.hurry();
        match self.repeat_here(bound) {
            Termination::Leaves { .. } if !self.has_faults => Termination::Leaves { tries: 0 },
            // The thread's own clock takes smaller steps, and so more tries.
            Termination::Leaves { tries: 1.. }
                if self.context.time.looks() != start.time.looks() =>
            {
                self.context.clone_from(start);
                self.repeat_here(Bound::LONG)
            }
            termination => termination,
        }
    }

    /// How the loop ends in which the thread stands. A later loop that polls the same is another.
    fn repeat_here(&mut self, bound: Bound) -> Termination {
        /// With so many polls elsewhere and none here, the thread has gone on to another loop.
        const LONGEST_ROUND: u64 = 1 << 14;
        let start = self.context.point;
        // All its polls, and those up to the last that it made here.
        let (mut polls, mut here) = (0, 0);
        let termination = self.repeat(bound, |this, step| {
            let was_poll = this.poll(step)?;
            polls += u64::from(was_poll);
            if this.context.point == start {
                here = polls;
            }
            (polls - here < LONGEST_ROUND).then_some(was_poll)
        });
        self.tries = polls;
        let has_left = match termination {
            // The cycle began at the last power of two.
            Termination::Repeats => here < 1 << polls.max(1).ilog2(),
            Termination::Outlasts => 2 * here <= polls,
            Termination::Leaves { .. } => true,
        };
        if has_left {
            Termination::Leaves { tries: here }
        } else {
            termination
        }
    }

    /// A loop that comes to new data is at work, however often it looks at a flag on the way.
    fn scans(&self) -> bool {
        const SLOWEST: u64 = 1 << 10;
        (self.polls_before_news).is_some_and(|it| self.polls - it < SLOWEST)
    }

    /// The thread's clock, where the rehearsal has left it.
    pub fn now(&self) -> u64 {
        self.context.time.now
    }

    /// How the loop ends if nothing will ever change, as far as so much work shows.
    pub fn termination_within(&mut self, work: u64) -> Termination {
        self.has_faults = true;
        self.termination(Bound {
            work,
            ..Bound::LONG
        })
    }

    /// Whether one more round of its loop leaves the thread as it is.
    pub fn is_steady(&mut self) -> bool {
        let before = (self.context.time.looks(), self.context.hash(self.setup));
        self.go_round();
        (self.context.time.looks(), self.context.hash(self.setup)) == before
    }

    fn go_round(&mut self) {
        let (start, mut has_begun) = (self.context.point, false);
        self.has_faults = true;
        self.repeat(Bound::SHORT, |this, step| {
            let is_back = std::mem::replace(&mut has_begun, true) && this.context.point == start;
            this.poll(step).filter(|_| !is_back)
        });
    }

    /// The instructions of its loop.
    pub fn body(&mut self) -> Body {
        let reach = &self.setup.reach;
        let ran = |executed: &[bool]| reach.marked(executed).collect();
        reach.clear(self.executed);
        self.go_round();
        let first_round = ran(self.executed);
        let repeats = self.termination(Bound::SHORT) == Termination::Repeats;
        let all_rounds = ran(self.executed);
        Body {
            first_round,
            all_rounds,
            repeats,
        }
    }

    /// Goes round the loop. `take` takes each step and says whether it was a poll, unless the step
    /// is no part of such a loop.
    fn repeat(
        &mut self,
        bound: Bound,
        mut take: impl FnMut(&mut Self, &Footprint) -> Option<bool>,
    ) -> Termination {
        /// More instructions than lie between two polls of one loop.
        const LONGEST_PAUSE: u64 = 1 << 22;
        let (start, limit) = (self.context.time.now, self.work + bound.work);
        let (mut tries, mut landmark) = (0u64, None);
        loop {
            let Stop::Step(step) = self.run(LONGEST_PAUSE) else {
                return Termination::Leaves { tries };
            };
            if polled_by(&step).is_some() {
                // Brent's cycle detection, with a hash only where the places match.
                let here = (self.context.point, self.context.time.looks());
                let hash = || self.context.hash(self.setup);
                if landmark.is_some_and(|(there, then)| there == here && then == hash()) {
                    return Termination::Repeats;
                }
                if tries >= bound.tries && !self.scans()
                    || self.work >= limit
                    || self.context.time.now - start >= bound.nanoseconds
                {
                    return Termination::Outlasts;
                }
                if (tries + 1).is_power_of_two() {
                    landmark = Some((here, hash()));
                }
            }
            // A loop of weak reads alone is a computation.
            if self.work >= limit + LONGEST_PAUSE {
                return Termination::Leaves { tries };
            }
            if !matches!(self.setup.op(self.context.point.pc), Op::Fence(_)) {
                match take(self, &step) {
                    Some(was_poll) => tries += u64::from(was_poll),
                    None => return Termination::Leaves { tries },
                }
            }
            self.context.point.pc += 1;
        }
    }

    /// Takes a read of the frozen world, if it is weak or one of the loop's polls.
    fn poll(&mut self, step: &Footprint) -> Option<bool> {
        let polled = polled_by(step);
        let is_in_loop = polled.is_none_or(|it| self.polled.contains(&it));
        (is_in_loop && rules::read_frozen(self.setup, self.world, &mut self.context, step))
            .then_some(())?;
        self.polls += u64::from(polled.is_some());
        if polled.is_none() && step.accesses().any(|it| self.weak_reads.insert(it.start())) {
            self.polls_before_news = Some(self.polls);
        }
        // Marked as unwritten, what it gave is reported as soon as it decides anything.
        if polled.is_some() && !self.has_faults {
            self.unheeded += 1;
            (self.unheeded <= 2 * self.polled.len()).then_some(())?;
            for &dst in &self.setup.effects(self.context.point.pc).writes {
                self.context.taint(dst);
            }
        }
        Some(polled.is_some())
    }

    fn run(&mut self, fuel: u64) -> Stop {
        let mut meter = Meter::new(self.executed, fuel);
        let stop = loop {
            match rules::run_private(&mut self.context, self.setup, &mut meter) {
                Ok(Some(op)) if rules::skip_printf(self.setup, &mut self.context, op) => {}
                stop => break stop,
            }
        };
        let (used, faults) = meter.finish();
        self.work += used;
        self.has_faults |= !faults.is_empty();
        let effects = self.setup.effects(self.context.point.pc);
        match stop {
            Ok(None) => Stop::OutOfFuel,
            Ok(Some(op))
                if effects.quorum == Quorum::Alone
                    && (matches!(op, Op::Fence(_)) || !matches!(effects.object, Object::None)) =>
            {
                let step =
                    Footprint::of_thread(self.setup, self.world, &self.context, Default::default());
                step.map_or(Stop::Other, Stop::Step)
            }
            Ok(Some(_)) | Err(_) => Stop::Other,
        }
    }
}
