//! Runs actors up to their next choice, and makes the moves that a search picks.

use std::mem::{replace, take};
use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::execution::{Execution, Turn};
use super::polling::{self, Reading};
use super::{Gate, LOOK_INTERVAL, Search, Until, dependence, misses, sleep, spin, stale, timeouts};
use crate::observe::Obstacle;
use crate::rules::{Footprint, Next, Taken, Touch, Variant};
use crate::schedule::Move;
use crate::setup::WARP;
use crate::state::{Actor, Queue, Status};
use crate::{Progress, limits};

/// The work that a thread does before the others get their turn.
const SLICE: u64 = 1 << 16;

/// How far an actor is let run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stride {
    Slice,
    OneStep,
}

impl Search<'_> {
    /// Runs everything that needs no choice, unless the search learns that it must start again.
    pub(super) fn settle(&mut self, run: &mut Execution) {
        while !self.must_stop() {
            self.start_if_overdue(run);
            if spin::is_suspected(run) {
                spin::look_for_cycle(self, run, spin::Among::Queued);
            }
            match run.queue.pop_front() {
                Some(actor) => self.run(run, actor, None, Stride::Slice),
                None if self.start_if_room(run) => {}
                None => break,
            }
        }
    }

    pub(super) fn must_stop(&self) -> bool {
        self.is_exhausted || self.learnt.must_restart()
    }

    /// Makes one move, and then everything that needs no choice.
    pub(super) fn make(&mut self, run: &mut Execution, chosen: Move) {
        run.has_moved = true;
        self.learnt.misses.begin_move();
        self.run(run, chosen.actor, Some(chosen.variant), Stride::Slice);
        self.settle(run);
    }

    /// The choices in a settled state. If there are none, the schedule is over and has been judged.
    pub(super) fn moves(&mut self, run: &mut Execution) -> Vec<Move> {
        while !self.must_stop() {
            run.newly_poised.clear();
            let actors: SmallVec<[_; 8]> = run.poised().collect();
            if !actors.is_empty() {
                let mut moves = Vec::new();
                for actor in actors {
                    let usual = self.rules(&mut run.world).variants(actor);
                    let stale = match actor {
                        Actor::Thread(id) => stale::variants(self, run, id),
                        Actor::Async(_) => Default::default(),
                    };
                    let variants = usual.iter().chain(&stale);
                    moves.extend(variants.map(|&variant| Move { actor, variant }));
                }
                return moves;
            }
            if !self.let_time_pass(run) {
                self.conclude(run);
                break;
            }
        }
        Vec::new()
    }

    /// When nothing else can move, lets a thread go on that was set aside. Says whether one did.
    pub(super) fn let_time_pass(&mut self, run: &mut Execution) -> bool {
        let spinning: Vec<_> = run.threads_with(|it| it == Turn::Spinning).collect();
        if self.start_as_many_again(run) {
            run.has_moved = true;
        } else if take(&mut run.has_moved) && !spinning.is_empty() {
            spinning
                .into_iter()
                .for_each(|id| run.enqueue(Actor::Thread(id)));
        } else if timeouts::give_up(self, run) || sleep::make_skipped_polls(self.setup, run) {
            run.has_moved = true;
        } else {
            return false;
        }
        self.settle(run);
        true
    }

    /// Judges a schedule in which nothing can move any more.
    pub(super) fn conclude(&mut self, run: &mut Execution) {
        self.results.note_runtime(&run.world.runtime, false);
        if self.is_exhausted {
            return;
        }
        let loops = run.loops();
        let world = &mut run.world;
        if self.rules(world).conclude(&loops) {
            self.results.note_runtime(&world.runtime, true);
            self.results.note(self.setup, world);
        }
    }

    /// Runs an actor. `granted` is the search's choice, which its first step uses up.
    pub(super) fn run(
        &mut self,
        run: &mut Execution,
        actor: Actor,
        mut granted: Option<Variant>,
        stride: Stride,
    ) {
        let mut has_waited = granted.is_some();
        match actor {
            Actor::Thread(id) => {
                has_waited |= replace(&mut run.turns[id as usize], Turn::None) == Turn::Woken;
                if run.world.thread(id).status != Status::Running {
                    return;
                }
            }
            Actor::Async(id) => _ = run.poised_operations.remove(&id),
        }
        let (start, before) = (self.observers.work, run.work);
        loop {
            let fuel = SLICE.saturating_sub(self.observers.work - start);
            let goes_on = match self.rules(&mut run.world).next(actor, fuel) {
                Next::Step(step) => {
                    self.attempt(run, actor, &step, granted.take(), take(&mut has_waited))
                }
                Next::Stopped => false,
                Next::Busy => {
                    run.enqueue(actor);
                    false
                }
            };
            if !run.world.woken.is_empty() {
                self.collect_woken(run, actor, stride);
            }
            if goes_on && stride == Stride::OneStep {
                run.enqueue(actor);
            }
            if !goes_on || stride == Stride::OneStep {
                break;
            }
        }
        run.work = before + (self.observers.work - start);
        self.check_limits(run, actor);
    }

    fn collect_woken(&mut self, run: &mut Execution, waker: Actor, stride: Stride) {
        let mut woken = take(&mut run.world.woken);
        if let (Actor::Thread(id), Stride::Slice) = (waker, stride) {
            let warp = self.setup.shape.group_of(id, WARP);
            let is_lane = |it: &&Actor| matches!(it, Actor::Thread(lane) if warp.contains(lane));
            let mut lanes = woken.iter().rev().filter(is_lane).peekable();
            if lanes.peek().is_some() && run.may_keep_turn() {
                lanes.for_each(|&it| run.enqueue_first(it));
            }
        }
        for actor in woken.drain(..) {
            match actor {
                // Whoever could tell when it lands has a race, which is found in either order.
                // Landing it at once spares that thread the garbage that it would go on with.
                Actor::Async(id) if id.queue != Queue::Mbarrier => {
                    self.run(run, actor, None, Stride::Slice);
                }
                _ => run.enqueue(actor),
            }
        }
        run.world.woken = woken;
    }

    /// Takes a step, unless it must wait. Says whether its thread can go on. If it `has_waited`, the
    /// step has been attempted before.
    #[inline]
    fn attempt(
        &mut self,
        run: &mut Execution,
        actor: Actor,
        step: &Footprint,
        granted: Option<Variant>,
        has_waited: bool,
    ) -> bool {
        let is_scripted = matches!(self.gate, Gate::Lines(_));
        let is_stale = matches!(granted, Some(Variant::Stale(_)));
        let reading = match is_stale {
            true => Reading::Stale,
            false => polling::consider(self, run, actor, step, is_scripted && granted.is_some()),
        };
        let is_choice =
            (is_scripted || !reading.is_timing_out()) && self.is_choice(run, actor, step);
        misses::check_step(self, &run.world, step, &reading, has_waited);
        let line = self.transcript.is_some().then(|| self.line(run, actor));
        let mut transcript = self.transcript.as_mut().zip(line);
        if let Some((transcript, line)) = transcript.as_mut().filter(|_| is_choice) {
            transcript.choices.insert(*line);
        }
        if reading.sleeps() {
            dependence::before_vain_test(self, run, step);
            sleep::put_to_sleep(self, run, step, reading);
            return false;
        }
        if is_choice && granted.is_none() {
            run.poise(actor);
            return false;
        }
        let variant = granted.unwrap_or_default();
        if let Some((transcript, line)) = transcript {
            transcript.steps.push((Move { actor, variant }, line));
        }
        if is_choice {
            self.learnt.misses.note_choice(step);
        }
        let phase = dependence::before(self, run, actor, step, reading.is_blocking());
        // The many tries of a loop that is giving up would crowd out the story.
        (self.observers.recorder.iter_mut()).for_each(|it| it.is_muted = reading.is_timing_out());
        polling::note(self.setup, run, step, reading);
        let taken = self.rules(&mut run.world).take(actor, step, variant);
        (self.observers.recorder.iter_mut()).for_each(|it| it.is_muted = false);
        if let [Touch::Unstarted] = step.touches[..] {
            run.follow_world();
        }
        if self.learnt.is_checking {
            dependence::after(self, run, step, phase, taken);
        }
        sleep::wake_watchers(self.setup, run, step, is_stale);
        run.idle.0 += 1;
        taken == Taken::Continues
    }

    #[inline]
    fn is_choice(&self, run: &Execution, actor: Actor, step: &Footprint) -> bool {
        let has_company = || {
            let mut warp = self.setup.shape.group_of(step.lanes[0], WARP);
            warp.any(|lane| lane != step.lanes[0] && run.world.thread(lane).is_running())
        };
        let mut touches = step.touches.iter();
        match &self.gate {
            Gate::None => false,
            Gate::All => true,
            Gate::Lines(lines) => lines.contains(&self.line(run, actor)),
            _ if matches!(step.touches[..], [Touch::ActiveLanes]) => has_company(),
            _ if matches!(step.touches[..], [Touch::Unstarted]) => {
                run.world.admission.has_unstarted(self.setup)
            }
            Gate::Synchronizing => touches.any(dependence::synchronizes),
            Gate::Contended(contention) => touches.any(|it| contention.includes(it)),
        }
    }

    /// The line of the instruction at which a thread stands, or that issued an operation.
    fn line(&self, run: &Execution, actor: Actor) -> u32 {
        self.setup.line(run.world.point(actor))
    }

    #[inline]
    pub(super) fn check_limits(&mut self, run: &mut Execution, actor: Actor) {
        if self.observers.work >= self.next_look {
            self.look_up(run);
        }
        let obstacle = if run.stalled_for() > limits::STEPS {
            Obstacle::StepLimit
        } else if run.world.memory.touched_bytes() > limits::TOUCHED_BYTES {
            Obstacle::MemoryLimit
        } else if run.world.in_flight.len() > limits::IN_FLIGHT {
            Obstacle::InFlightLimit
        } else {
            return;
        };
        let point = matches!(actor, Actor::Thread(_)).then(|| run.world.point(actor));
        self.findings.obstruct(obstacle, point);
        self.is_exhausted = true;
    }

    /// Now and then, asks whether a long search should go on.
    #[cold]
    fn look_up(&mut self, run: &Execution) {
        self.next_look = self.observers.work + LOOK_INTERVAL;
        match &self.until {
            Until::End => {}
            Until::Found(wanted) => {
                self.is_exhausted |= wanted
                    .iter()
                    .all(|it| self.findings.keys().any(|key| key == *it));
            }
            Until::Stopped(monitor) => {
                let shape = &self.setup.shape;
                let progress = Progress {
                    schedules: self.schedules,
                    ended_blocks: u64::from(run.world.admission.ended) * shape.cluster.count(),
                    blocks: shape.chosen_blocks,
                    instructions: self.observers.instructions,
                    findings: self.findings.faults.len(),
                };
                if let ControlFlow::Break(reason) = monitor.tell(progress) {
                    self.findings.obstruct(Obstacle::Stopped(reason), None);
                    self.is_exhausted = true;
                }
            }
        }
    }
}
