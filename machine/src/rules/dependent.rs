//! Programmatic dependent launch (PTX 9.7.13.13).
//!
//! The kernel before has run to its end, and has left a [`Trail`]. A dependent's access races with what
//! is in that, unless a wait comes first, or the acquire of a flag that the kernel has released.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Access, Rules, patterns};
use crate::Trail;
use crate::observe::{Action, Fault, Violation};
use crate::order::{Knowledge, Origin, Releases, View};
use crate::ptx::ir::{Scope, Semantics};
use crate::setup::{Point, Setup, ThreadId, owner};
use crate::state::{Class, Reader, World};
use crate::trail::Unfinished;

/// `griddepcontrol`.
pub(super) fn control(rules: &mut Rules, id: ThreadId, waits: bool) {
    let (setup, world) = (rules.setup, &mut *rules.world);
    let (thread, [_, end]) = (
        Rc::make_mut(&mut world.threads[id as usize]),
        setup.prerequisite_moments(),
    );
    let (overlap, block) = (Rc::make_mut(&mut world.overlap), thread.context.block);
    if waits {
        thread.view.raise(end);
        overlap.waiting.insert(block);
    } else {
        overlap
            .early
            .extend((!thread.view.follows(end)).then_some(block));
        thread.fenced.gather(Scope::Device, &mut overlap.released);
        let own = thread.tick();
        overlap.trigger(block, &thread.view, own);
    }
    rules.emit_thread(id, Action::GridDependency { waits });
}

/// Gives a thread that reads a flag of the kernel before what that has released.
#[cold]
pub(super) fn read_flag(setup: &Setup, reader: &mut Reader, semantics: Semantics, address: u64) {
    if semantics.scope >= Scope::Device {
        let mut releases = Releases::default();
        (releases.at(Scope::Device, reader.block)).raise(setup.prerequisite_moments()[0]);
        patterns::read(setup, reader, &releases, semantics, Some(address));
    }
}

/// The race of an access with the kernel before, if it has one.
#[cold]
pub(super) fn race(
    setup: &Setup,
    trail: &Trail,
    origin: &Origin,
    access: &Access,
) -> Option<Fault> {
    let [released, end] = setup.prerequisite_moments();
    if owner(access.start()).is_some() || origin.follows(end) {
        return None;
    }
    let has_acquired = origin.knowledge(released) == Knowledge::Ordered;
    let is_atomic = is_device_wide(access.class);
    let mut earlier = (access.ranges.iter()).flat_map(|it| trail.within(it.clone()));
    let (address, earlier) = earlier.find(|(_, it)| {
        (it.writes || access.class.writes())
            && !(it.is_atomic && is_atomic)
            && !(it.is_released && has_acquired)
    })?;
    let violation = Violation::EarlyAccess {
        address,
        later: (origin.record.thread, access.class),
        earlier: earlier.clone(),
    };
    Some(Fault::new(violation, [(*origin).into()]))
}

/// What a launch that has ended in this world leaves for a dependent.
pub(crate) fn trail(setup: &Setup, world: &World) -> Trail {
    let (overlap, mut trail) = (&world.overlap, Trail::default());
    if let Some(before) = setup
        .prerequisite
        .filter(|_| !overlap.outlasts_prerequisite())
    {
        trail.join(before);
    }
    let mut flagged = View::default();
    for (&address, location) in world
        .memory
        .strong
        .iter()
        .filter(|it| owner(*it.0).is_none())
    {
        if location.releases.gather(Scope::Device, &mut flagged) {
            trail.flags.insert(address);
        }
    }
    let is_in = |view: &View, stamp| view.knowledge(stamp) == Knowledge::Ordered;
    let mut kinds = FxHashMap::default();
    for (bytes, accesses) in world.memory.global_accesses() {
        let (class, mut last) = (accesses.class, None);
        for record in accesses.records() {
            let block = setup.shape.block_of(record.thread);
            let is_over = match class.writes() {
                true => {
                    is_in(&overlap.released, record.stamp)
                        && overlap.precedes_trigger(block, record.stamp)
                }
                false => {
                    overlap.awaits_end_of(block) || overlap.precedes_trigger(block, record.stamp)
                }
            };
            let key = (record.point, class, is_in(&flagged, record.stamp));
            if !is_over && last.replace(key) != Some(key) {
                let access = kinds.entry(key).or_insert_with(|| unfinished(setup, key));
                trail.add(bytes.clone(), access);
            }
        }
    }
    trail
}

fn unfinished(setup: &Setup, (point, class, is_released): (Point, Class, bool)) -> Arc<Unfinished> {
    let place = setup.points.place(setup.module, point);
    Arc::new(Unfinished {
        writes: class.writes(),
        is_atomic: is_device_wide(class),
        is_released,
        line: match place.source() {
            Some(it) => format!("{}:{}", it.file, it.line),
            None => format!("line {} of its PTX", place.ptx_line),
        },
        function: place.function,
    })
}

fn is_device_wide(class: Class) -> bool {
    class.strong.is_some_and(|it| it.scope >= Scope::Device)
}
