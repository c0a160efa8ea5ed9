//! Asynchronous operations (`model.asynchronous`, PTX 8.9.1.1 and 9.7.9.25): their issue, their
//! landing, and the groups in which threads await them.

mod copy;
mod groups;
mod land;
mod tensor;

use std::rc::Rc;

pub(super) use copy::{async_store, bulk_copy, cp_async, locate, send};
pub(super) use groups::{commit, wait};
pub(super) use land::land;
pub(super) use tensor::{tensor_copy, tensor_hint};

use super::Rules;
use crate::observe::Action;
use crate::order::View;
use crate::ptx::ir::GroupKind;
use crate::setup::ThreadId;
use crate::state::{Actor, AsyncId, AsyncOp, Completion, Issue, Queue, Work};

/// Starts an operation of one thread.
fn issue(
    rules: &mut Rules,
    id: ThreadId,
    queue: Queue,
    work: Work,
    completion: Completion,
    predecessor: Option<AsyncId>,
) {
    let label = rules.world.issued;
    let action = |work: &Work| match work {
        Work::Transfer(transfer) => Action::IssueCopy {
            label,
            bytes: transfer.bytes(),
            source: transfer.pieces.first().and_then(|it| it.source.address()),
            destination: transfer.pieces.iter().map(|it| it.destination).min(),
            barrier: match completion {
                Completion::Bytes(barrier) => Some(barrier),
                _ => None,
            },
        },
        _ => Action::IssueArrival { label },
    };
    // A commit is told once for all its barriers.
    if !matches!(work, Work::Commit { .. }) {
        rules.emit(|rules| (rules.party(id), action(&work), None));
    }
    let thread = rules.world.thread_mut(id);
    let number = match queue {
        Queue::Group(kind) => &mut thread.groups(kind).issued,
        Queue::Mbarrier => &mut thread.signals,
    };
    *number += 1;
    let name = AsyncId {
        thread: id,
        queue,
        number: *number,
    };
    let past = Issue {
        own: thread.tick(),
        view: thread.view.clone(),
    };
    let operation = AsyncOp {
        label,
        point: thread.context.point,
        issues: [past].into(),
        shares: 1,
        predecessor,
        work,
        completion,
    };
    start(rules, name, operation);
}

/// Puts an operation in flight.
pub(super) fn start(rules: &mut Rules, id: AsyncId, operation: AsyncOp) {
    let world = &mut *rules.world;
    world.issued += 1;
    world.changes += 1;
    world.in_flight.insert(id, Rc::new(operation));
    if world.can_land(id) {
        world.woken.push(Actor::Async(id));
    }
}

/// `cp.async.mbarrier.arrive`: an arrival that follows the thread's earlier `cp.async` operations.
pub(super) fn trail_copies(rules: &mut Rules, id: ThreadId, barrier: u64, incremented: bool) {
    let last = AsyncId {
        thread: id,
        queue: Queue::Group(GroupKind::CpAsync),
        number: rules.world.thread_mut(id).groups(GroupKind::CpAsync).issued,
    };
    let completion = Completion::Arrival {
        barrier,
        incremented,
    };
    issue(
        rules,
        id,
        Queue::Mbarrier,
        Work::None,
        completion,
        Some(last),
    );
}

/// One arrival of a `tcgen05.commit`, which follows the operations that are `done`.
pub(super) fn trail_tensor_ops(rules: &mut Rules, id: ThreadId, barrier: u64, done: &View) {
    let completion = Completion::Arrival {
        barrier,
        incremented: false,
    };
    let init = rules.world.mbarriers[&barrier].init.stamp;
    // The thread itself learns nothing of their end.
    let view = &mut rules.world.thread_mut(id).view;
    let own = view.clone();
    view.join(done);
    issue(
        rules,
        id,
        Queue::Mbarrier,
        Work::Commit { init },
        completion,
        None,
    );
    rules.world.thread_mut(id).view = own;
}
