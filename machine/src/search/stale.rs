//! The stale values that are worth a move.

use smallvec::SmallVec;

use super::execution::Execution;
use super::rehearsal::Rehearsal;
use super::{Gate, Search, polling};
use crate::ptx::ir::{MbarrierAction, Object};
use crate::rules::{self, Footprint, Lags, Variant};
use crate::setup::{Setup, ThreadId};
use crate::state::World;

/// The stale ways in which a thread can take its step, by rising lag.
pub(super) fn variants(
    search: &mut Search,
    run: &Execution,
    id: ThreadId,
) -> SmallVec<[Variant; 4]> {
    let (setup, world) = (search.setup, &run.world);
    let Some(step) = step_of(setup, world, id) else {
        return SmallVec::new();
    };
    let Lags {
        mut allowed,
        mut swaps,
        depends_on_fences,
        is_cut,
        has_missed,
        is_held: _,
    } = rules::lags(setup, world, &step);
    search.findings.has_cut_lags |= is_cut;
    search.findings.depends_on_fences |= depends_on_fences;
    let tries_swaps = match &search.gate {
        Gate::Contended(contention) => contention.swaps,
        // A sample is unlikely to come upon the order that a swap stands for.
        gate => matches!(gate, Gate::Synchronizing),
    };
    if tries_swaps {
        allowed.append(&mut swaps);
        allowed.sort_unstable();
    }
    // A sample's worlds are too large to copy.
    if matches!(search.gate, Gate::Contended(_)) {
        if run.polls.has_missed_so(setup, world.context(id)) {
            return SmallVec::new();
        }
        let wound_back = |&lag: &u8| {
            let mut past = world.clone();
            rules::wind_back(setup, &mut past, &step, lag);
            past
        };
        let pasts = Vec::from_iter(allowed.iter().map(wound_back));
        let mut others = SmallVec::<[_; 4]>::from_elem(world, 1);
        let mut rising = pasts.iter();
        allowed.retain(|_| {
            let past = rising.next().expect("each lag has one");
            let is_futile = step_of(setup, past, id).is_some_and(|it| {
                polling::is_futile_in(search, past, &others, run, &it, has_missed)
            });
            others.push(past);
            !is_futile
        });
    }
    allowed.into_iter().map(Variant::Stale).collect()
}

/// The step at which a thread stands, if a stale value could make a difference to it.
fn step_of(setup: &Setup, world: &World, id: ThreadId) -> Option<Footprint> {
    let context = world.context(id);
    let can_miss = match setup.effects(context.point.pc).object {
        _ if world.memory.recall.is_nothing() => false,
        Object::Load(_) | Object::Store(_) | Object::Atomic(_) => true,
        Object::Mbarrier(it) => {
            matches!(it.action, MbarrierAction::Test { .. })
                && !Rehearsal::is_bare_wait(setup, context.point.pc)
        }
        _ => false,
    };
    can_miss.then(|| Footprint::of_thread(setup, world, context, [id][..].into()).ok())?
}
