//! `malloc` and `free`. A `free` writes its whole block, so it races with a use that it does not
//! follow.

use std::rc::Rc;

use smallvec::smallvec;

use super::argument;
use crate::observe::{Outcome, Sink, Violation};
use crate::ptx::ir::{Call, Decision};
use crate::rules::{Access, Rules, Touch, private};
use crate::setup::{BadAddress, ThreadId};
use crate::state::{Class, Effect, World};
use crate::storage::Life;
use crate::value::Value;

/// The size or the pointer that a call passes.
fn operand(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<u64> {
    let context = rules.world.context(id);
    let value = argument(context, call, 0);
    if value.is_unwritten() {
        let sink = Sink::Decision(Decision::Address);
        rules.report(private::unwritten(rules.setup, context, sink));
    }
    private::computed(value, Decision::Address)
}

pub(super) fn malloc(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<Value> {
    let len = operand(rules, id, call)?;
    let runtime = Rc::make_mut(&mut rules.world.runtime);
    let calls = runtime.calls.entry(id).or_default();
    let address = rules.setup.layout.heap.address(id, *calls, len);
    *calls += 1;
    runtime.allocated.extend(address.map(|it| (it, len)));
    rules.world.changes += 1;
    rules.findings.has_allocated = true;
    Ok(Value::known(address.unwrap_or(0)))
}

/// The start and the size of the block that a `free` ends, unless its pointer is null.
fn block(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<Option<(u64, u64)>> {
    let (start, runtime) = (operand(rules, id, call)?, &rules.world.runtime);
    let earlier = rules.setup.layout.earlier_heap_block(start);
    if runtime.freed.contains_key(&start) || earlier.is_some_and(|it| it.life == Life::Freed) {
        return Err(Violation::DoubleFree(start).into());
    }
    match (runtime.allocated.get(&start).copied()).or(earlier.map(|it| it.len)) {
        None if start == 0 => Ok(None),
        None => Err(Violation::NotFromMalloc(start).into()),
        Some(len) => Ok(Some((start, len))),
    }
}

pub(super) fn touch_of_free(
    rules: &mut Rules,
    id: ThreadId,
    call: &Call,
) -> Outcome<Option<Touch>> {
    let write = |(start, len): (u64, u64)| {
        let range = start..start + len;
        Touch::Memory(Access {
            by: id..id + 1,
            ranges: smallvec![range],
            class: Class::plain(Effect::Write),
            mapped: false,
            is_poll: false,
        })
    };
    Ok(block(rules, id, call)?.filter(|it| it.1 > 0).map(write))
}

pub(super) fn free(rules: &mut Rules, id: ThreadId, call: &Call) -> Outcome<()> {
    if let Some((start, len)) = block(rules, id, call)? {
        (Rc::make_mut(&mut rules.world.runtime).freed).insert(start, len);
        rules.world.changes += 1;
    }
    Ok(())
}

/// Refuses an access to a block that this launch has freed.
#[inline]
pub(in crate::rules) fn check_live(world: &World, access: &Access) -> Outcome<()> {
    let runtime = &world.runtime;
    if runtime.freed.is_empty() {
        return Ok(());
    }
    match access.ranges.iter().find(|it| runtime.is_freed(it.start)) {
        Some(range) => Err(BadAddress::Freed(range.start).into()),
        None => Ok(()),
    }
}
