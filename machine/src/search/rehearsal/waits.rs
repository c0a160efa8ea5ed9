//! Recognises the loops that only wait, and leave no trace of how long.

use smallvec::SmallVec;

use super::{Bound, Rehearsal, Stop, Termination};
use crate::ptx::ir::{MbarrierAction, Op, Pc};
use crate::rules::{self, BarrierOperation, Footprint, Touch};
use crate::search::polls::polled_by;
use crate::setup::Setup;
use crate::state::{Context, World};
use crate::value::Value;

impl Rehearsal<'_> {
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
}
