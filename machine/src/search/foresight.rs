//! What the threads that are about to poll will acquire, whichever write they come to read.

use std::collections::BTreeSet;

use super::Search;
use super::execution::{Execution, Turn};
use crate::ptx::ir::Object;
use crate::rules::{self, Footprint, Touch};
use crate::state::Foresight;

/// Gives what each thread that is about to poll a scalar will acquire at least, and notes the scalar.
/// States then look equal that differ only in what earlier polls happened to see. That is exact as
/// long as no write ends the scalar's release sequence.
pub(super) fn anticipate(
    search: &Search,
    run: &Execution,
    scalars: &mut BTreeSet<u64>,
) -> Foresight {
    let (setup, mut foresight) = (search.setup, Foresight::default());
    for id in run.turns.ids() {
        let context = run.world.context(id);
        if matches!(run.turns[id as usize], Turn::Poised | Turn::Asleep(_))
            && let Object::Load(load) = setup.effects(context.point.pc).object
            && let Some(semantics) = load.semantics
            && load.bytes() == load.scalar_bytes
            // It would share its release sequence with the rest of its word.
            && load.scalar_bytes >= 4
            && let Ok(step) = Footprint::of_thread(setup, &run.world, context, Default::default())
            && let [Touch::Memory(access)] = &step.touches[..]
            // Then it cannot race with anything that its thread's earlier access did not.
            && run.world.memory.was_used_by(id, access.start(), access.class)
            && !run.world.memory.recall.includes(&access.ranges[0])
            && !search.learnt.overwritten.contains(&access.start())
        {
            scalars.insert(access.start());
            let mut reader = foresight.add(run.world.thread(id), access.start());
            rules::synchronize(setup, &run.world.memory, &mut reader, access, semantics);
        }
    }
    foresight
}
