//! Runs a copy of a polling thread against a frozen world, to see where its loop leads.

use std::hash::Hasher as _;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::drift::Body;
use super::polls::{look, polled_by};
use crate::order::{Digest, Hasher};
use crate::ptx::ir::{MbarrierAction, Object, Op, Pc, Quorum, Reg, Special};
use crate::rules::{self, BarrierOperation, Footprint, Meter, Polled, Touch};
use crate::setup::{Point, Setup, ThreadId};
use crate::state::{Context, Time, World};
use crate::value::Value;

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

/// A loop that has outlasted the longest bound, and all that its run depended on.
pub(super) struct Endless {
    point: Point,
    /// The registers that it read, sorted.
    registers: Vec<Reg>,
    inputs: u64,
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

    /// Whether an instruction is a test of an mbarrier that only jumps back to itself if it fails.
    pub fn is_bare_wait(setup: &Setup, pc: Pc) -> bool {
        let code = &setup.module.code;
        let Op::Mbarrier(test) = &code[pc as usize].op else {
            return false;
        };
        let MbarrierAction::Test { dst, .. } = test.action else {
            return false;
        };
        let mut next = pc + 1;
        for _ in 0..4 {
            let instruction = &code[next as usize];
            next = match (instruction.guard, &instruction.op) {
                (Some(guard), _) if guard.predicate != dst => return false,
                (Some(guard), _) if !guard.negated => next + 1,
                (_, &Op::Branch(target)) => target,
                (_, &Op::VariableAddress { dst, .. })
                    if next + 1 == pc && test.address.base.register() == Some(dst) =>
                {
                    pc
                }
                _ => return false,
            };
            if next == pc {
                return code[pc as usize].guard.is_none();
            }
        }
        false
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

    /// Whether the thread does nothing but poll from here on, and comes back here each time with a
    /// new count or a new reading of a clock.
    pub fn only_counts(&mut self) -> bool {
        let (start, mut visits) = (self.context.point, SmallVec::<[_; 3]>::new());
        self.context.time.hurry();
        let termination = self.repeat(Bound::SHORT, |this, step| {
            polled_by(step)?;
            if this.context.point == start && visits.len() < 3 {
                visits.push((this.context.time.looks(), this.context.hash(this.setup)));
            }
            rules::read_frozen(this.setup, this.world, &mut this.context, step).then_some(true)
        });
        matches!(termination, Termination::Repeats | Termination::Outlasts)
            && !self.has_faults
            && matches!(visits[..], [_, second, third] if second != third)
    }

    /// The thread's clock, where the rehearsal has left it.
    pub fn now(&self) -> u64 {
        self.context.time.now
    }

    /// How the loop ends if nothing will ever change. `endless` spares the long runs that would
    /// go exactly as an earlier one did.
    pub fn final_termination(&mut self, endless: &mut Vec<Endless>) -> Termination {
        const WORTH_KEEPING: u64 = 1 << 16;
        let (setup, start) = (self.setup, self.context.clone());
        let mut seen = Hasher::default();
        self.polled
            .iter()
            .for_each(|&it| seen.put(look(setup, self.world, it)));
        let inputs = |registers: &[Reg]| {
            let mut hasher = Hasher::default();
            let own = start.hash_of(setup, |it| registers.binary_search(&it).is_ok());
            hasher.put((own, start.time.now, seen.finish()));
            hasher.finish()
        };
        if (endless.iter()).any(|it| it.point == start.point && it.inputs == inputs(&it.registers))
        {
            return Termination::Outlasts;
        }
        self.has_faults = true;
        setup.reach.clear(self.executed);
        let termination = self.termination(Bound::LONG);
        if termination != Termination::Outlasts || self.work < WORTH_KEEPING {
            return termination;
        }
        let ran = setup.reach.marked(self.executed);
        let is_about_thread = |pc| match setup.op(pc) {
            Op::Special { register, .. } => {
                !matches!(register, Special::Clock | Special::GlobalTimer)
            }
            Op::Load(load) => load.semantics.is_none(),
            op => matches!(op, Op::Translate { .. } | Op::Return),
        };
        if !ran.clone().any(is_about_thread) || setup.shape.threads() == 1 {
            // A skipped instruction has read its guard.
            let code = setup.reach.instructions();
            let guards =
                code.filter_map(|pc| Some(setup.module.code[pc as usize].guard?.predicate));
            let reads = ran.flat_map(|pc| setup.effects(pc).reads.iter().map(|it| it.0));
            let mut registers: Vec<_> = reads.chain(guards).collect();
            registers.sort_unstable();
            endless.push(Endless {
                point: start.point,
                inputs: inputs(&registers),
                registers,
            });
        }
        termination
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

    /// Whether the thread's next step leads back to the same state, with no look at a clock.
    pub fn returns_unchanged(&mut self, step: &Footprint) -> bool {
        let setup = self.setup;
        self.context.rounds.blur();
        let state = |it: &Context| (it.point, it.time.looks(), it.hash(setup));
        let before = state(&self.context);
        self.next_try(step).is_some() && state(&self.context) == before
    }

    /// Takes a read, and gives the step that follows soon after it.
    fn next_try(&mut self, step: &Footprint) -> Option<Footprint> {
        /// More instructions than a loop that only waits has.
        const ROUND: u64 = 64;
        rules::read_frozen(self.setup, self.world, &mut self.context, step).then_some(())?;
        self.context.point.pc += 1;
        // Unwritten memory that decides a branch is a fault, which only a real step reports.
        match self.run(ROUND) {
            Stop::Step(next) if !self.has_faults => Some(next),
            _ => None,
        }
    }

    /// If the thread repeats its next step, a test of an mbarrier, until that succeeds, and is then
    /// in one state however long that took: how that loop ends.
    pub fn plain_wait(&mut self, step: &Footprint) -> Option<Termination> {
        let setup = self.setup;
        let test = |step: &Footprint| match step.touches[..] {
            [Touch::Mbarrier(address, BarrierOperation::Test(awaited))] => Some((address, awaited)),
            _ => None,
        };
        // The states in which the thread makes its tries.
        let mut tries: SmallVec<[Context; 4]> = SmallVec::new();
        let semantics = |it: &Context| match setup.op(it.point.pc) {
            Op::Mbarrier(test) => Some(test.semantics),
            _ => None,
        };
        let first = (test(step), semantics(&self.context));
        self.context.rounds.blur();
        self.context.time.hurry();
        let termination = self.repeat(Bound::SHORT, |this, next| {
            if (test(next), semantics(&this.context)) != first {
                return None;
            }
            tries.push(this.context.clone());
            let dst = setup.effects(this.context.point.pc).writes[0];
            this.context.set(dst, Value::ZERO);
            Some(true)
        });
        // A count with no end is named among the assumptions, so its first tries and its last will do.
        if termination == Termination::Outlasts && tries.len() > 4 {
            tries.drain(3..tries.len() - 1);
        }
        let waits =
            matches!(termination, Termination::Repeats | Termination::Outlasts) && !self.has_faults;
        let succeed = |this: &mut Self| {
            let dst = setup.effects(this.context.point.pc).writes[0];
            this.context.set(dst, Value::known(1));
        };
        (waits && self.converge(tries, succeed)).then_some(termination)
    }

    /// Whether the thread's next step, a load, only leads it into a wait for the same bytes that
    /// leaves no trace once they are as in any of `others`. A compiler often peels a loop's first try so.
    pub fn only_retries(&mut self, step: &Footprint, others: &[&World]) -> bool {
        let (setup, first) = (self.setup, self.context.clone());
        let semantics = |it: &Context| match setup.op(it.point.pc) {
            Op::Load(load) => load.semantics,
            _ => None,
        };
        let Some(retry) = self.next_try(step) else {
            return false;
        };
        let second = self.context.clone();
        let is_same = polled_by(&retry) == polled_by(step)
            && semantics(&first).is_some_and(|it| Some(it) == semantics(&second));
        let tries = SmallVec::from_iter([first, second]);
        is_same
            && self.returns_unchanged(&retry)
            && others.iter().all(|world| {
                let read =
                    |this: &mut Self| _ = rules::read_frozen(setup, world, &mut this.context, step);
                self.converge(tries.clone(), read)
            })
    }

    /// Whether a success leads from each of these tries to one and the same state.
    fn converge(&mut self, tries: SmallVec<[Context; 4]>, succeed: impl Fn(&mut Self)) -> bool {
        /// Enough instructions to get out of a loop, and to fold its result.
        const HORIZON: u64 = 32;
        if tries.len() == 1 {
            return true;
        }
        let (setup, mut goal) = (self.setup, None);
        tries.into_iter().all(|context| {
            self.context = context;
            succeed(self);
            self.context.point.pc += 1;
            let Some((point, hash)) = goal else {
                self.run(HORIZON);
                goal = Some((self.context.point, self.context.hash(setup)));
                return true;
            };
            for _ in 0..3 * HORIZON {
                if self.context.point == point && self.context.hash(setup) == hash {
                    return true;
                }
                if !matches!(self.run(1), Stop::OutOfFuel) {
                    break;
                }
            }
            false
        })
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
