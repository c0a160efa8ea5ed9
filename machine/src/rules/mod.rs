//! The rules: what each step does to a [`World`], and what it may not do.
//!
//! They know nothing of schedules. A scheduler asks for an actor's [`next`](Rules::next) step,
//! which comes as a [`Footprint`], and then has it [taken](Rules::take), or leaves it for later.
//! A rule has no other way to shared memory or a barrier than through that footprint, so no step
//! can touch what the scheduler has not seen.

mod access;
mod asynchronous;
mod cancel;
mod cluster;
mod coherence;
mod deadlock;
mod dependent;
mod exit;
mod fence;
mod footprint;
mod gather;
mod idioms;
mod matrix;
mod mbarrier;
mod named;
mod overtaking;
mod patterns;
mod private;
mod race;
mod runtime;
mod tensor_core;
mod warp;

pub(crate) use access::synchronize;
pub(crate) use coherence::{Lags, forget_hidden_writes, recalled};
pub(crate) use deadlock::{Loops, Polled};
pub(crate) use dependent::trail;
pub(crate) use footprint::{Access, BarrierOperation, Footprint, Touch};
pub(crate) use mbarrier::awaited_end;
pub(crate) use overtaking::{orderless_reduction, unheeded_reduction};
pub(crate) use private::{Meter, run as run_private};
pub(crate) use runtime::skip_printf;

use crate::Rule;
use crate::limits::cost;
use crate::observe::{
    Action, BarrierCounts, Event, Fault, Findings, Halt, Observers, Obstacle, Outcome, Party,
    Violation,
};
use crate::order::Knowledge;
use crate::ptx::ir::{Object, Op};
use crate::setup::{Setup, ThreadId};
use crate::state::{Actor, Class, Context, Effect, Status, World};

pub(crate) struct Rules<'a> {
    pub setup: &'a Setup<'a>,
    pub world: &'a mut World,
    pub findings: &'a mut Findings,
    pub observers: &'a mut Observers,
}

/// Where an actor is after the instructions that nobody else can notice.
pub(crate) enum Next {
    /// At a step that it can take.
    Step(Footprint),
    /// Still among them: the fuel ran out.
    Busy,
    /// It has ended, or waits until the world wakes it.
    Stopped,
}

/// One way to take a step that has several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    #[default]
    Usual,
    /// At an `activemask`, the lane leaves out the others that stand there. A request to cancel a
    /// cluster fails.
    Other,
    /// A strong access misses this many of the newest writes.
    Stale(u8),
}

/// Where a step leaves its actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Taken {
    /// The thread can go on.
    Continues,
    /// The world will wake it if it can go on.
    Yields,
    /// It has broken a rule, or met an obstacle, past which it cannot go.
    Halts,
}

impl Rules<'_> {
    /// Runs an actor up to its next step. An exit, and coming to where other lanes are awaited,
    /// only ever let others go on, so neither is a step of its own.
    #[inline(always)]
    pub fn next(&mut self, actor: Actor, fuel: u64) -> Next {
        match actor {
            Actor::Thread(id) => self.next_of_thread(id, fuel).unwrap_or_else(|halt| {
                self.halt_thread(id, halt);
                Next::Stopped
            }),
            Actor::Async(id) => Next::Step(Footprint::of_operation(self.setup, self.world, id)),
        }
    }

    #[inline(always)]
    fn next_of_thread(&mut self, id: ThreadId, fuel: u64) -> Outcome<Next> {
        let context = &mut self.world.thread_mut(id).context;
        let mut meter = Meter::new(&mut self.observers.executed, fuel);
        let stop = private::run(context, self.setup, &mut meter);
        for &point in &meter.unknown_branches {
            self.findings.unknown_branches.insert(point);
        }
        let (used, faults) = meter.finish();
        self.observers.instructions += used;
        self.observers.work += used + cost::SHARED_INSTRUCTION;
        if !faults.is_empty() {
            faults.into_iter().for_each(|fault| self.report(fault));
        }
        match stop? {
            None => Ok(Next::Busy),
            Some(Op::Return | Op::Exit) => {
                exit::exit(self, id);
                Ok(Next::Stopped)
            }
            Some(Op::Call(call)) => runtime::step(self, id, call).map(Next::Step),
            Some(_) => match gather::gather(self, id)? {
                Some(lanes) => {
                    let context = self.world.context(id);
                    Footprint::of_thread(self.setup, self.world, context, lanes).map(Next::Step)
                }
                None => Ok(Next::Stopped),
            },
        }
    }

    /// The ways in which a step can be taken, other than stale ones. Lanes that go together are
    /// offered by the first.
    pub fn variants(&self, actor: Actor) -> &'static [Variant] {
        match actor {
            Actor::Thread(id)
                if let Op::TryCancel(_) = self.setup.op(self.world.context(id).point.pc) =>
            {
                match self.world.admission.has_unstarted(self.setup) {
                    true => &[Variant::Usual, Variant::Other],
                    false => &[Variant::Usual],
                }
            }
            Actor::Thread(id) => match warp::companions(self.setup, self.world, id)[..] {
                [first, _, ..] if first == id => &[Variant::Usual, Variant::Other],
                [_, _, ..] => &[Variant::Other],
                _ => &[Variant::Usual],
            },
            Actor::Async(_) => &[Variant::Usual],
        }
    }

    /// Takes the step that [`next`](Self::next) has just given.
    #[inline]
    pub fn take(&mut self, actor: Actor, step: &Footprint, variant: Variant) -> Taken {
        match actor {
            Actor::Thread(id) => {
                // A schedule may come from another program.
                let is_possible = |lag| {
                    let Lags { allowed, swaps, .. } = lags(self.setup, self.world, step);
                    allowed.contains(&lag) || swaps.contains(&lag)
                };
                let lag = match variant {
                    Variant::Stale(lag) if is_possible(lag) => lag,
                    _ => 0,
                };
                let taken = match (recalled(self.world, step), &step.touches[..]) {
                    (Some(access), _) => coherence::execute(self, step, access, lag),
                    (_, &[Touch::Mbarrier(address, _)]) if lag > 0 => {
                        mbarrier::miss(self, id, address)
                    }
                    _ => self.execute(id, step, variant),
                };
                taken.unwrap_or_else(|halt| {
                    self.halt_thread(id, halt);
                    Taken::Halts
                })
            }
            Actor::Async(id) => asynchronous::land(self, id, step),
        }
    }

    fn execute(&mut self, id: ThreadId, step: &Footprint, variant: Variant) -> Outcome<Taken> {
        if self.setup.features.tensor_memory {
            tensor_core::note_uses(self, &step.lanes);
        }
        if step.lanes.len() > 1 {
            mbarrier::note_meeting(self, &step.lanes);
        }
        for access in step.accesses() {
            runtime::heap::check_live(self.world, access)?;
            race::judge_thread(self, access)?;
        }
        let lanes = &step.lanes;
        match self.setup.op(self.world.context(id).point.pc) {
            Op::Load(load) => access::load(self, id, load, step),
            Op::Store(store) => access::store(self, id, store, step),
            Op::Atomic(atomic) => access::atomic(self, id, atomic, step)?,
            Op::Call(call) => runtime::execute(self, id, call)?,
            Op::Fence(fence) => fence::fence(self, id, *fence)?,
            &Op::GridDependency { waits } => dependent::control(self, id, waits),
            Op::TryCancel(request) => cancel::try_cancel(self, id, request, variant)?,
            Op::Mbarrier(mbarrier) => mbarrier::execute(self, id, mbarrier, step)?,
            Op::CpAsync(copy) => asynchronous::cp_async(self, id, copy)?,
            Op::BulkCopy(copy) => asynchronous::bulk_copy(self, id, copy)?,
            Op::TensorCopy(copy) => asynchronous::tensor_copy(self, id, copy)?,
            Op::TensorHint { map, rank } => asynchronous::tensor_hint(self, id, map, *rank)?,
            Op::AsyncStore(store) => asynchronous::async_store(self, id, store)?,

            Op::NamedBarrier(_) => return named::arrive(self, id, lanes),
            Op::ClusterArrive { .. } => return cluster::arrive(self, lanes),
            Op::ClusterWait { .. } => return cluster::wait(self, lanes),
            Op::Warp(_) => return Ok(warp::exchange(self, lanes)),
            Op::ActiveMask { dst } => return Ok(warp::active_mask(self, id, *dst, variant)),
            &Op::CommitGroup(kind) => return asynchronous::commit(self, lanes, kind),
            &Op::WaitGroup {
                kind,
                pending,
                reads_only,
            } => return asynchronous::wait(self, id, lanes, kind, pending, reads_only),
            Op::MoveMatrix(matrix) => return Ok(matrix::move_matrix(self, matrix, step)),
            Op::Mma(mma) => return Ok(matrix::mma(self, lanes, mma)),
            Op::WgmmaFence => return matrix::wgmma_fence(self, lanes),
            Op::Wgmma(wgmma) => return matrix::wgmma(self, lanes, wgmma),
            Op::Tcgen05(instruction) => return tensor_core::execute(self, lanes, instruction),
            &Op::SetMaxRegisters { count, grows } => {
                return matrix::set_max_registers(self, id, lanes, count, grows);
            }

            op @ (Op::Compute { .. }
            | Op::Select { .. }
            | Op::Uncomputed { .. }
            | Op::Unsupported(_)
            | Op::Hint
            | Op::RangeHint { .. }
            | Op::Special { .. }
            | Op::VariableAddress { .. }
            | Op::FrameAddress { .. }
            | Op::Translate { .. }
            | Op::Branch(_)
            | Op::BranchIndexed { .. }
            | Op::Stack(_)
            | Op::Return
            | Op::Exit
            | Op::Trap
            | Op::Sleep { .. }
            | Op::PendingCount { .. }) => unreachable!("{op:?} is no step"),
        }
        self.world.thread_mut(id).context.point.pc += 1;
        Ok(Taken::Continues)
    }

    /// Has a thread fail the test of an mbarrier at which it stands, and come straight back to it.
    pub fn test_in_vain(&mut self, id: ThreadId, address: u64) {
        mbarrier::test_in_vain(self, id, address);
    }

    /// Judges a world in which nothing can move any more, and says whether the kernel has ended
    /// well.
    pub fn conclude(&mut self, loops: &Loops) -> bool {
        exit::check_outside_uses(self);
        if self.world.halted {
            return false;
        }
        matrix::check_unmatched(self);
        let has_ended = self.world.blocks.iter().all(|block| block.running == 0);
        if !has_ended {
            deadlock::report(self, loops);
        }
        has_ended
    }

    fn report(&mut self, fault: Fault) {
        let rule = fault.rule();
        match fault.violation {
            Violation::Race(race) if rule.is_data_race() && !self.findings.allows(rule) => {
                self.world.raced |= race.knowledge == Knowledge::Concurrent
                    && (race.earlier.1.is_asynchronous() || race.later.1.is_asynchronous());
            }
            Violation::Unwritten { read: Some(at), .. } => {
                let mut writes =
                    (self.world.memory).conflicts(at..at + 1, Class::plain(Effect::Read));
                (self.findings.never_written).extend(writes.next().is_none().then(|| fault.key()));
            }
            _ => {}
        }
        if let Some(recorder) = &mut self.observers.recorder
            && !self.findings.allows(rule)
        {
            recorder.mark(self.setup, &fault);
        }
        self.findings.add(fault);
    }

    fn halt_thread(&mut self, id: ThreadId, halt: Halt) {
        self.world.thread_mut(id).status = Status::Halted;
        self.halt(self.party(id), halt);
    }

    fn halt(&mut self, party: Party, halt: Halt) {
        self.world.halted = true;
        self.world.changes += 1;
        let violation: Violation = match halt {
            Halt::Obstacle(obstacle) => {
                return self.findings.obstruct(*obstacle, Some(party.point));
            }
            Halt::Violation(violation) => *violation,
        };
        let fault = Fault::new(violation, [party]);
        // What follows cannot be judged, so allowing the rule must not make the verdict `ok`.
        if self.findings.allows(fault.rule()) && fault.rule() != Rule::Trap {
            let obstacle = Obstacle::Allowed(Box::new(fault.clone()));
            self.findings.obstruct(obstacle, Some(party.point));
        }
        self.report(fault);
    }

    /// A thread, where it stands.
    fn party(&self, id: ThreadId) -> Party {
        Party::of(&self.world.thread(id).record(), &self.setup.shape)
    }

    /// Tells the recorder, if there is one, what an agent has done.
    #[inline]
    fn emit(&mut self, what: impl FnOnce(&Self) -> (Party, Action, Option<BarrierCounts>)) {
        if self.observers.recorder.is_some() {
            let (Party { agent, point }, action, barrier) = what(self);
            let event = Event {
                agent,
                point,
                action,
                barrier,
            };
            (self.observers.recorder.iter_mut()).for_each(|it| it.add(self.setup, &event));
        }
    }

    /// The same, for what a thread does where it stands, at no barrier.
    #[inline]
    fn emit_thread(&mut self, id: ThreadId, action: Action) {
        self.emit(|this| (this.party(id), action, None));
    }
}

/// How far behind the newest write a step may be.
pub(crate) fn lags(setup: &Setup, world: &World, step: &Footprint) -> Lags {
    match (recalled(world, step), &step.touches[..]) {
        (Some(access), _) => coherence::lags(setup, world, access),
        (_, &[Touch::Mbarrier(address, BarrierOperation::Test(awaited))]) => {
            mbarrier::lags(setup, world, step.lanes[0], address, awaited)
        }
        _ => Lags::default(),
    }
}

/// Makes a copy of a world show a step what it sees with this lag.
pub(crate) fn wind_back(setup: &Setup, world: &mut World, step: &Footprint, lag: u8) {
    match step.touches[0] {
        Touch::Memory(ref access) => coherence::wind_back(setup, world, access, lag),
        Touch::Mbarrier(address, _) => mbarrier::state(world, address).epoch -= u32::from(lag),
        _ => unreachable!("no other step has a lag"),
    }
}

/// Takes a step that only reads, on a copy of a thread and in a world that stays as it is. Says
/// whether it was such a step.
pub(crate) fn read_frozen(
    setup: &Setup,
    world: &World,
    context: &mut Context,
    step: &Footprint,
) -> bool {
    match (setup.effects(context.point.pc).object, &step.touches[..]) {
        (Object::Load(load), [touch]) => access::fetch(setup, &world.memory, context, load, touch),
        (Object::Atomic(atomic), [Touch::Memory(access)]) if access.is_poll => {
            access::fetch_old(setup, &world.memory, context, atomic, access.start());
        }
        (Object::Mbarrier(mbarrier), [touch]) => {
            return mbarrier::answer(world, context, mbarrier, touch).is_some();
        }
        _ => return false,
    }
    true
}
