//! Arrivals and transactions, and the end of a phase (`model.transitions`, PTX 9.7.13.15.5 to 9.7.13.15.7).

use super::{counts, state, thread_and_state};
use crate::observe::{Action, Fault, Outcome, Party, Pending, Update, Violation};
use crate::ptx::ir::{Mbarrier, MbarrierAction};
use crate::rules::{Rules, patterns, race};
use crate::setup::{ThreadId, owner, shared_address};
use crate::state::MbarrierState;
use crate::value::Value;

/// How an update stands to the end of the previous phase.
#[derive(Clone, Copy, Debug)]
pub(in crate::rules) struct Timing {
    /// It follows a wait that has seen that end.
    pub has_begun: bool,
    /// Its own block's barrier in the same place has been seen to end that phase. Or an arrival of
    /// that kind came so early that it was counted there, and so has pushed this one out.
    pub follows_peer: bool,
}

pub(super) fn by_thread(
    rules: &mut Rules,
    id: ThreadId,
    instruction: &Mbarrier,
    address: u64,
    update: Update,
    reads_pending: bool,
) -> Outcome<()> {
    let shape = &rules.setup.shape;
    if owner(address) != Some(rules.world.context(id).block) {
        race::with_judge(rules, |judge, threads| {
            let block = owner(address).expect("an mbarrier is in shared memory");
            judge.visit(&threads[id as usize].origin(shape), block, false);
        });
    }
    let origin = rules.world.thread(id).origin(shape);
    let barrier = &rules.world.mbarriers[&address];
    let (party, phase) = (origin.into(), barrier.phase());
    // The barrier in the same place of its own block, if this one is remote.
    let own = shared_address(rules.world.context(id).block, address);
    let own = (own != address)
        .then(|| rules.world.live_mbarrier(own))
        .flatten();
    let has_seen_own_end = |phase| own.is_some_and(|it| origin.follows(it.end_of(phase)));
    let is_early = update.arrives() && has_seen_own_end(phase);
    let has_begun = barrier.has_begun_for(&origin);
    let timing = Timing {
        has_begun,
        follows_peer: !has_begun && (barrier.early.in_previous || has_seen_own_end(phase - 1)),
    };
    let (thread, barrier) = thread_and_state(rules.world, id, address);
    barrier.early.in_open |= is_early;
    if let MbarrierAction::Arrive {
        token: Some(dst), ..
    } = instruction.action
    {
        let token = barrier.token(address, reads_pending.then_some(barrier.pending));
        thread.context.set(dst, Value::known(token.0));
    }
    patterns::write(
        rules.setup,
        thread,
        &mut barrier.open,
        instruction.semantics,
        None,
    );
    apply(rules, party, address, update, timing)
}

/// Applies an update to a live barrier, into which `party` has already released.
pub(in crate::rules) fn apply(
    rules: &mut Rules,
    party: Party,
    address: u64,
    update: Update,
    timing: Timing,
) -> Outcome<()> {
    let phase = rules.world.mbarriers[&address].phase();
    if let Some(violation) = untimely(address, phase, update, timing) {
        rules.report(Fault::new(violation, [party]));
    }
    rules.world.changes += 1;
    let barrier = state(rules.world, address);
    change_counts(barrier, address, update)?;
    let ended = barrier.is_complete().then_some(phase);
    if ended.is_some() {
        end_phase(rules, party, address);
    }
    rules.emit(|it| {
        (
            party,
            Action::Update { update, ended },
            Some(counts(it.world, address)),
        )
    });
    Ok(())
}

/// The rule that an update breaks if no wait need have seen its phase begin.
fn untimely(barrier: u64, phase: u32, update: Update, timing: Timing) -> Option<Violation> {
    if timing.has_begun {
        return None;
    }
    if update.arrives() {
        return Some(match timing.follows_peer {
            true => Violation::PeerPhase { barrier, phase },
            false => Violation::UnobservedPhase { barrier, phase },
        });
    }
    let bytes = update.expect.or(update.complete).filter(|&it| it > 0)?;
    Some(Violation::StrayBytes {
        barrier,
        phase,
        bytes,
        announces: update.expect.is_some(),
    })
}

fn change_counts(barrier: &mut MbarrierState, address: u64, update: Update) -> Outcome<()> {
    for (sign, bytes) in [(1, update.expect), (-1, update.complete)] {
        let Some(bytes) = bytes else { continue };
        let (from, max) = (barrier.tx_count, MbarrierState::MAX_BYTES);
        let to = i64::from(from) + sign * i64::from(bytes);
        if bytes > max || to.unsigned_abs() > max.into() {
            return Err(Violation::TxRange {
                barrier: address,
                bytes,
                from,
                to,
            }
            .into());
        }
        barrier.tx_count = to as i32;
    }
    barrier.announced += u64::from(update.expect.unwrap_or(0));
    let (count, drop, no_complete) = match update.pending {
        None => return Ok(()),
        Some(Pending::Increment) => {
            let max = MbarrierState::max_arrivals(barrier.layout);
            if barrier.pending == max {
                return Err(Violation::IncrementRange { max }.into());
            }
            barrier.pending += 1;
            return Ok(());
        }
        Some(Pending::Decrement) => (1, false, false),
        Some(Pending::Arrive {
            count,
            drop,
            no_complete,
        }) => (count, drop, no_complete),
    };
    let (pending, expected) = (barrier.pending, barrier.expected);
    if count == 0 || count > pending {
        return Err(Violation::ArrivalRange {
            barrier: address,
            count,
            pending,
        }
        .into());
    }
    if drop && count >= expected {
        return Err(Violation::DropToZero {
            barrier: address,
            count,
            expected,
        }
        .into());
    }
    barrier.expected -= if drop { count } else { 0 };
    barrier.pending -= count;
    if no_complete && barrier.is_complete() {
        let phase = barrier.phase();
        return Err(Violation::NoComplete {
            barrier: address,
            phase,
        }
        .into());
    }
    Ok(())
}

fn end_phase(rules: &mut Rules, party: Party, address: u64) {
    let barrier = state(rules.world, address);
    barrier.advance(owner(address).expect("an mbarrier is in shared memory"));
    // A wait that none of the phase's operations follows could as well come after its end.
    let waits = std::mem::take(&mut barrier.token_waits);
    if let Some(late) = waits.iter().find(|it| !barrier.open.follows(it.stamp)) {
        let violation = Violation::CanBeLapped {
            barrier: address,
            awaited: barrier.phase() - 2,
        };
        rules.report(Fault::new(
            violation,
            [Party::of(late, &rules.setup.shape), party],
        ));
    }
}
