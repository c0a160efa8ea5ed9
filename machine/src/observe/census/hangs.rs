//! Why a phase does not end. A count is blamed only if nobody who would meet it is held up elsewhere.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Census, Clue, Says, Share, Tally, waits_for_parity};
use crate::Agent;
use crate::observe::{Cause, Crowd, Waiters};
use crate::ptx::ir::{Address, Completion, Op, Pc, Space};
use crate::setup::{Point, Setup, ThreadId, owner};

enum Lack {
    Shown(Point, Says),
    /// What it lacks is owed by the waiters with this index.
    HeldUp(usize),
}

impl Census {
    /// Adds to the clues of a deadlock, whose first waiters are its subject.
    pub(super) fn explain_hang(&self, setup: &Setup, all: &[Waiters], clues: &mut Vec<Clue>) {
        let Some((barrier, _)) = self.awaited(&all[0]) else {
            return;
        };
        let is_at_start = self.is_stuck_at_start(setup, all);
        let held = all.iter().find_map(|it| {
            let (other, tally) = self
                .awaited(it)
                .filter(|_| matches!(it.cause, Cause::Arrivals(_)))?;
            Some(self.clue(other, (tally.lone_hold()?, Says::OnlyHolds)))
        });
        clues.extend(held.filter(|_| is_at_start));
        clues.extend(self.first_lack(setup, all, is_at_start, clues.is_empty()));
        // Those who should arrive may be held up by a mistake of their own.
        let held_up = all[1..].iter().find_map(|waiters| {
            let (other, tally) = self.awaited(waiters)?;
            Some(self.clue(other, tally.repeats_parity(setup, waiters)?))
        });
        clues.extend(held_up.filter(|_| clues.is_empty()));
        // The bytes that it lacks may have gone to another barrier.
        let is_neighbour = |other| other != barrier && owner(other) == owner(barrier);
        let mut others = (self.tallies.iter()).filter(|it| is_neighbour(*it.0));
        let astray =
            others.find_map(|(&other, it)| Some(self.clue(other, it.traffic.unannounced()?)));
        clues.extend(astray.filter(|_| all[0].barrier.is_some_and(|it| it.tx_count > 0)));
    }

    fn awaited(&self, waiters: &Waiters) -> Option<(u64, &Tally)> {
        let (Cause::Bytes(barrier) | Cause::Arrivals(barrier)) = waiters.cause else {
            return None;
        };
        Some((barrier, self.tallies.get(&barrier)?))
    }

    /// Whether the two sides of a ring wait for each other before its first lap. If either has come
    /// further, a barrier that nothing has touched only shows that the other is held up.
    fn is_stuck_at_start(&self, setup: &Setup, waiters: &[Waiters]) -> bool {
        let main = &waiters[0];
        let wait = (
            setup.shape.agent(main.threads[0]),
            main.point.line(setup.module),
        );
        let mut on_mbarriers =
            (waiters.iter()).filter(|it| matches!(it.cause, Cause::Bytes(_) | Cause::Arrivals(_)));
        on_mbarriers.clone().any(|it| it.cause != main.cause)
            && on_mbarriers.all(|it| it.barrier.is_none_or(|it| it.phase == 0))
            && !self.passed_lines.contains(&wait)
    }

    /// Whether a thread has arrived or copied below its wait, and so has left the wait out in its first laps.
    fn has_been_past(&self, setup: &Setup, waiters: &Waiters) -> bool {
        let position = |point| setup.points.position(setup.module, point);
        let (agent, (home, line)) = (
            setup.shape.agent(waiters.threads[0]),
            position(waiters.point),
        );
        let phases = (self.tallies.values()).flat_map(|it| it.arrivals.iter().chain(&it.senders));
        let mut shares = phases
            .filter_map(|it| it.get(&agent))
            .map(|it| position(it.point));
        shares.any(|it| it.0 == home && it.1 > line)
    }

    /// Goes from the first waiters to those who hold them up, until some numbers show a mistake.
    fn first_lack(
        &self,
        setup: &Setup,
        all: &[Waiters],
        is_at_start: bool,
        is_unexplained: bool,
    ) -> Option<Clue> {
        let mut index = 0;
        for _ in all {
            let (waiters, (barrier, tally)) = (&all[index], self.awaited(&all[index])?);
            if let Some(shown) = tally.repeats_parity(setup, waiters) {
                return Some(self.clue(barrier, shown));
            }
            let is_untouched = tally.latest_phase.is_none() && tally.parity_passes.is_empty();
            let lack = match waiters.barrier?.tx_count {
                1.. => self.lacks_bytes(setup, tally, waiters, all)?,
                _ if !is_unexplained => return None,
                _ if is_untouched
                    && is_at_start
                    && waits_for_parity(setup, waiters.point)
                    && !self.has_been_past(setup, waiters) =>
                {
                    match reads_next(setup, waiters.point) {
                        true => Lack::HeldUp(all.iter().position(|it| {
                            self.awaited(it).is_some() && !reads_next(setup, it.point)
                        })?),
                        false => Lack::Shown(waiters.point, Says::StuckFresh),
                    }
                }
                _ => self.lacks_arrivals(setup, tally, waiters, all)?,
            };
            match lack {
                Lack::Shown(point, says) => return Some(self.clue(barrier, (point, says))),
                Lack::HeldUp(next) => index = next,
            }
        }
        None
    }

    fn lacks_bytes(
        &self,
        setup: &Setup,
        tally: &Tally,
        waiters: &Waiters,
        all: &[Waiters],
    ) -> Option<Lack> {
        let absent = absent(&tally.senders);
        // Another kind of wait may lie between a sender's last wait on an mbarrier and its copy.
        let is_absent = |&it: &ThreadId| absent.contains_key(&setup.shape.agent(it));
        let is_stopped =
            |it: &Waiters| self.awaited(it).is_none() && it.threads.iter().any(is_absent);
        let holder =
            (self.holder(setup, &absent, waiters, all)).or_else(|| all.iter().position(is_stopped));
        if let Some(index) = holder.or_else(|| self.idle_sender(setup, waiters, all)) {
            return Some(Lack::HeldUp(index));
        }
        let ((_, announced, copied), times) = (waiters.traffic?, 1);
        let says = Says::Bytes {
            announced,
            copied,
            times,
        };
        Some(Lack::Shown(tally.traffic.announced.latest?, says))
    }

    fn lacks_arrivals(
        &self,
        setup: &Setup,
        tally: &Tally,
        waiters: &Waiters,
        all: &[Waiters],
    ) -> Option<Lack> {
        let (init, expected, threads) = tally.headcount()?;
        if (1..expected).contains(&threads) && !tally.has_repeats {
            let is_sure =
                !tally.has_stragglers(setup, waiters, all) && !self.has_full_twin(setup, tally);
            return is_sure.then_some(Lack::Shown(init, Says::Arrivers { expected, threads }));
        }
        // A waiter that has been lapped waits for a phase that was never meant to end.
        if waiters.is_behind {
            return None;
        }
        let absent = absent(&tally.arrivals);
        if let Some(index) = self.holder(setup, &absent, waiters, all) {
            return Some(Lack::HeldUp(index));
        }
        let point = absent.values().next()?.point;
        let there = absent
            .iter()
            .filter(|it| it.1.point == point)
            .map(|it| *it.0);
        let (crowd, phase) = (
            Crowd::by_block(there).swap_remove(0),
            waiters.barrier?.phase,
        );
        Some(Lack::Shown(point, Says::Absent { crowd, phase }))
    }

    /// The other waiters among whom an absent thread is stuck, short of the wait that led to its last share.
    fn holder(
        &self,
        setup: &Setup,
        absent: &BTreeMap<Agent, Share>,
        waiters: &Waiters,
        all: &[Waiters],
    ) -> Option<usize> {
        let is_short = |thread| {
            let agent = setup.shape.agent(thread);
            absent.get(&agent).is_some_and(|it| match it.after {
                Some((barrier, open)) => self.tallies[&barrier].seen.get(&agent) == Some(&open),
                // A first lap often has no wait.
                None => !self.progress.contains_key(&agent),
            })
        };
        // One at `__syncthreads` has more likely left its loop too soon.
        let is_in_loop = |it: &Waiters| !matches!(it.cause, Cause::Named(_, 0) | Cause::Cluster(_));
        all.iter().position(|it| {
            it.cause != waiters.cause && is_in_loop(it) && it.threads.iter().any(|&it| is_short(it))
        })
    }

    /// Other waiters on an mbarrier of the cluster that have a copy ahead of them, and have sent nothing yet.
    fn idle_sender(&self, setup: &Setup, waiters: &Waiters, all: &[Waiters]) -> Option<usize> {
        let signals = |pc: &Pc| match setup.op(*pc) {
            Op::BulkCopy(it) => matches!(it.completion, Completion::Mbarrier { .. }),
            Op::TensorCopy(it) => matches!(it.completion, Completion::Mbarrier { .. }),
            op => matches!(op, Op::AsyncStore(_)),
        };
        let copies = Vec::from_iter(setup.reach.instructions().filter(signals));
        let senders =
            (self.tallies.values()).flat_map(|it| it.senders.iter().flat_map(|it| it.keys()));
        let senders = FxHashSet::from_iter(senders.copied());
        let cluster = |it: &Waiters| setup.shape.cluster_of(setup.shape.block_of(it.threads[0]));
        let has_sent =
            |it: &Waiters| (it.threads.iter()).any(|&it| senders.contains(&setup.shape.agent(it)));
        let line = |it: &Waiters| it.point.line(setup.module);
        all.iter().position(|it| {
            self.awaited(it).is_some()
                && line(it) != line(waiters)
                && cluster(it) == cluster(waiters)
                && !has_sent(it)
                && (copies.iter()).any(|&pc| setup.module.reaches([it.point.pc].into_iter(), pc))
        })
    }

    /// Whether another stage, with the same init and the same arrivals, has met its count.
    fn has_full_twin(&self, setup: &Setup, tally: &Tally) -> bool {
        let init = |it: &Tally| it.init.map(|it| (it.point.line(setup.module), it.count));
        let line = |it: &Share| it.point.line(setup.module);
        let mut twins = self.tallies.values().filter(|it| init(it) == init(tally));
        twins.any(|twin| {
            (tally.arrivals[0].iter())
                .all(|(agent, own)| twin.arrivals[1].get(agent).map(line) == Some(line(own)))
        })
    }
}

/// Whether the first use of shared memory after a wait is a read, so that it waits for a full stage.
fn reads_next(setup: &Setup, wait: Point) -> bool {
    let is_shared =
        |address: &Address| matches!(address.space, Space::Shared | Space::SharedCluster);
    let mut rest = wait.pc..setup.module.function_at(wait.pc).code.end;
    let reads = rest.find_map(|pc| match setup.op(pc) {
        Op::Load(it) if is_shared(&it.address) => Some(true),
        Op::Store(it) if is_shared(&it.address) => Some(false),
        Op::MoveMatrix(it) => Some(it.loads),
        Op::Wgmma(_) => Some(true),
        Op::CpAsync(_)
        | Op::BulkCopy(_)
        | Op::TensorCopy(_)
        | Op::AsyncStore(_)
        | Op::Tcgen05(_) => Some(false),
        _ => None,
    });
    reads == Some(true)
}

/// Those who had a share in the previous phase and have none in the open one.
fn absent([open, previous]: &[FxHashMap<Agent, Share>; 2]) -> BTreeMap<Agent, Share> {
    let absent = previous.iter().filter(|it| !open.contains_key(it.0));
    absent.map(|(&agent, &share)| (agent, share)).collect()
}

impl Tally {
    /// Where the phase was held open for copies, if nothing has ever arrived.
    fn lone_hold(&self) -> Option<Point> {
        self.hold
            .filter(|_| self.arrivers.is_empty() && !self.is_irregular)
    }

    /// Whether some threads wait for the parity with which they last passed there.
    fn repeats_parity(&self, setup: &Setup, waiters: &Waiters) -> Option<(Point, Says)> {
        let wait = (
            setup.shape.agent(waiters.threads[0]),
            waiters.point.line(setup.module),
        );
        let open = *self.parity_passes.get(&wait)?;
        (u64::from(open) + 1 == waiters.barrier?.phase)
            .then_some((waiters.point, Says::SameParity(!open & 1)))
    }

    /// Whether threads that have not arrived may only be held up: by a fault of their own, or on the
    /// same line as some that have, but in another lap.
    fn has_stragglers(&self, setup: &Setup, waiters: &Waiters, all: &[Waiters]) -> bool {
        let has_arrived = |group: &&Waiters| {
            (group.threads.iter()).any(|&it| self.arrivers.contains(&setup.shape.agent(it)))
        };
        let spot = |it: &Waiters| {
            (
                setup.shape.block_of(it.threads[0]),
                it.point.line(setup.module),
            )
        };
        let (arrived, others): (Vec<_>, Vec<_>) = all.iter().partition(has_arrived);
        (others.iter()).any(|other| {
            other.cause != waiters.cause && (other.is_behind || other.is_forsaken)
                || (arrived.iter()).any(|it| spot(it) == spot(other) && it.cause != other.cause)
        })
    }
}
