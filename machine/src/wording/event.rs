//! Steps.

use std::ops::Range;

use super::{Words, counted, ranges, scope_name};
use crate::observe::{
    Action, BarrierCounts, BarrierId, Crowd, Entry, Pending, Step, Update, Violation,
};
use crate::ptx::ir::{Fence, GroupKind, Op, Order, Semantics, Space, VariableId};
use crate::state::Effect;
use crate::{Agent, BarrierState, Event, EventKind};

impl Words<'_> {
    pub fn events(self, entries: &[Entry]) -> Vec<Event> {
        entries.iter().map(|it| self.event(it)).collect()
    }

    pub(super) fn event(self, entry: &Entry) -> Event {
        let (fault, index) = match entry {
            Entry::Step(step) => return self.step(step),
            Entry::Part(step, fault) => {
                let fault = Some(fault.rule());
                return Event {
                    fault,
                    ..self.step(step)
                };
            }
            Entry::Fault(fault, index) => (fault, *index),
        };
        let party = fault.parties[index];
        let role = self.account(fault).roles.swap_remove(index);
        let barrier = match &fault.violation {
            Violation::Deadlock(deadlock) => deadlock.waiters[index].barrier,
            _ => None,
        };
        Event {
            agent: party.agent,
            subject: match &self.actors(entry)[..] {
                [crowd] => Some(self.crowd(crowd)),
                _ => role.subject,
            },
            place: self.place(party.point),
            kind: role.kind,
            action: role.does,
            barrier: barrier.map(|it| self.counts(it)),
            fault: Some(fault.rule()),
        }
    }

    pub fn step(self, step: &Step) -> Event {
        let (kind, action) = self.action(step);
        Event {
            agent: step.crowd.first,
            subject: Some(self.crowd(&step.crowd)),
            place: self.place(step.point),
            kind,
            action,
            barrier: step.barrier.map(|it| self.counts(it)),
            fault: None,
        }
    }

    pub fn counts(self, counts: BarrierCounts) -> BarrierState {
        BarrierState {
            name: self.barrier(counts.id).replace('`', ""),
            is_mbarrier: matches!(counts.id, BarrierId::Mbarrier(_)),
            counts_warps: matches!(counts.id, BarrierId::Named(..)),
            phase: counts.phase,
            pending: counts.pending,
            tx_count: counts.tx_count,
        }
    }

    /// As in "threads 0-3, 8", with the block if there are several.
    pub(super) fn crowd(self, crowd: &Crowd) -> String {
        let (indices, is_one) = (ranges(crowd.runs()), crowd.count() == 1);
        match crowd.first {
            Agent::Thread { block, .. } => {
                let noun = if is_one { "thread" } else { "threads" };
                format!("{noun} {indices}{}", self.of_block(block))
            }
            Agent::Copy(_) if !is_one => format!("copies {indices}"),
            agent => agent.to_string(),
        }
    }

    /// The memory of one or more accesses of so many bytes.
    fn span(self, span: &Range<u64>, bytes: u32) -> String {
        if span.end - span.start <= bytes.into() {
            return self.name(span.start);
        }
        let offset = self.0.layout.offset_in_object(span.start);
        let last = offset + (span.end - span.start) - 1;
        let object = self.address(span.start - offset);
        format!("bytes {offset}-{last} of {object}")
    }

    fn action(self, step: &Step) -> (EventKind, String) {
        use EventKind as Kind;
        let is_one = step.crowd.count() == 1;
        // The endings of verbs.
        let (s, es) = if is_one { ("s", "es") } else { ("", "") };
        let (its, each) = if is_one {
            ("its", "")
        } else {
            ("their", "each ")
        };
        match step.action {
            Action::Access {
                effect,
                is_atomic,
                bytes,
                value,
                semantics,
                ..
            } => {
                let (kind, verb) = match (effect, is_atomic) {
                    (Effect::Read, false) => (Kind::Read, format!("read{s}")),
                    (Effect::Read, true) => (Kind::Atomic, format!("fail{s} to swap, and read{s}")),
                    (_, false) => (Kind::Write, format!("write{s}")),
                    (_, true) => (Kind::Atomic, format!("atomically write{s}")),
                };
                let span = step.spans[0].as_ref().expect("an access has an address");
                let value = value.filter(|_| !(step.is_weak_access() && self.may_be_flag(span)));
                let number = value.and_then(|it| it.plain()).map(number);
                let memory = self.span(span, bytes);
                let what = match number {
                    _ if span.end - span.start > bytes.into() => format!("within {memory}"),
                    Some(number) if step.is_uniform => format!("{memory} = {number}"),
                    Some(number) => format!("{memory}, in the end {number}"),
                    None => memory,
                };
                let order = semantics.map(|it| format!(" ({})", spell(it)));
                (kind, format!("{verb} {what}{}", order.unwrap_or_default()))
            }
            Action::Stale(stale) => (Kind::Stale, self.stale(&stale)),
            Action::StaleTest { phase } => (
                Kind::Stale,
                format!("miss{es} that phase {phase} has ended, as nothing orders its end first"),
            ),
            Action::Fence(fence) => (Kind::Fence, format!("fence{s} {}", fenced(fence, its))),
            Action::Exit => (Kind::Exit, format!("exit{s}")),
            Action::SyncWarp => (Kind::Sync, format!("synchronise{s} with {its} warp")),
            Action::SetRegisters(count) => (
                Kind::Other,
                format!("{each}set{s} {its} warp's registers to {count}"),
            ),
            Action::Init { count } => {
                let at = match step.barrier_id() {
                    Some(BarrierId::Mbarrier(it)) if self.is_renamed(it) => {
                        format!(" at {}", self.address(it))
                    }
                    _ => String::new(),
                };
                (
                    Kind::Init,
                    format!("initialise{s} the barrier{at} with a count of {count}"),
                )
            }
            Action::Invalidate => (Kind::Invalidate, format!("invalidate{s} the barrier")),
            Action::BeginWait => (Kind::Wait, format!("begin{s} to wait")),
            Action::Test {
                is_over: false,
                open,
                ..
            } => (Kind::Test, format!("find{s} phase {open} still open")),
            Action::Test { is_late: true, .. } => (
                Kind::Pass,
                format!("come{s} a phase too late, and pass{es} only with the warp"),
            ),
            Action::Test { open: 0, .. } => (
                Kind::Pass,
                format!("pass{es}, as the barrier is fresh and the parity is 1"),
            ),
            Action::Test { open, .. } => (
                Kind::Pass,
                format!("see{s} that phase {} has ended", open - 1),
            ),
            Action::Update { update, ended } => {
                let kind = match update {
                    Update {
                        expect: Some(_), ..
                    } => Kind::Expect,
                    Update {
                        complete: Some(_), ..
                    } => Kind::Complete,
                    _ => Kind::Arrive,
                };
                let ending = ended.map(|phase| format!(", which ends phase {phase}"));
                let mut updated = updated(update, s);
                if matches!(self.0.op(step.point.pc), Op::Tcgen05(_)) {
                    updated += " by a commit";
                }
                let updated = match step.events > step.crowd.count() {
                    true => format!("{updated}, some more than once"),
                    false => format!("{each}{updated}"),
                };
                (kind, updated + &ending.unwrap_or_default())
            }
            Action::Arrive { waits: true, .. } => (Kind::Sync, format!("arrive{s} and wait{s}")),
            Action::Arrive { releases: true, .. } => (Kind::Arrive, format!("arrive{s}")),
            Action::Arrive { .. } => (Kind::Arrive, format!("arrive{s}, relaxed")),
            Action::Pass => (Kind::Pass, format!("pass{es}")),
            Action::IssueCopy { bytes, barrier, .. } => {
                let (each, on) = if step.events > 1 {
                    (" each", " onwards")
                } else {
                    ("", "")
                };
                let end = |word, span: &Option<Range<u64>>| {
                    let name = span.as_ref().map(|it| self.name(it.start));
                    name.map(|it| format!(" {word} {it}{on}"))
                        .unwrap_or_default()
                };
                let (from, to) = (end("from", &step.spans[0]), end("to", &step.spans[1]));
                let signal = barrier.map(|it| format!(", which signals {}", self.name(it)));
                let (copies, size) = (self.issued(step), counted(bytes, "byte"));
                let signal = signal.unwrap_or_default();
                (
                    Kind::Issue,
                    format!("issue{s} {copies}: {size}{each}{from}{to}{signal}"),
                )
            }
            Action::IssueArrival { .. } => (
                Kind::Issue,
                format!(
                    "issue{s} {}: {each}an arrival that follows {its} `cp.async` operations",
                    self.issued(step)
                ),
            ),
            Action::IssueProduct(_) => {
                let tiles = step.spans.iter().flatten().map(|it| self.name(it.start));
                let tiles = Vec::from_iter(tiles).join(" and ");
                let products = match step.events {
                    1 => "a `wgmma` that reads".to_owned(),
                    count => format!("{count} `wgmma`s that read from"),
                };
                // The step is the first warp's, and the others may follow much later.
                let action = format!("issue{s}, warp by warp, {products} {tiles}");
                (Kind::Issue, action)
            }
            Action::Land { bytes } => (
                Kind::Land,
                format!(
                    "{each}move{s} {}, now or at any time until {its} group is awaited",
                    counted(bytes, "byte")
                ),
            ),
            Action::Commit(kind) => {
                let what = match kind {
                    GroupKind::CpAsync => "`cp.async`",
                    GroupKind::Bulk => "bulk",
                    GroupKind::Wgmma => "`wgmma`",
                };
                (Kind::Other, format!("{each}commit{s} a {what} group"))
            }
            Action::AwaitGroups {
                kind,
                pending,
                reads_only,
            } => {
                let what = match kind {
                    GroupKind::CpAsync => "`cp.async` groups",
                    GroupKind::Bulk if reads_only => "bulk groups' reads",
                    GroupKind::Bulk => "bulk groups",
                    GroupKind::Wgmma => "`wgmma` groups",
                };
                let rest = (pending > 0).then(|| format!(", but for the last {pending}"));
                (
                    Kind::Wait,
                    format!("wait{s} for {its} {what}{}", rest.unwrap_or_default()),
                )
            }
            Action::AllocateColumns { first, columns } | Action::FreeColumns { first, columns } => {
                let verb = match step.action {
                    Action::AllocateColumns { .. } => "allocate",
                    _ => "free",
                };
                let last = first + columns - 1;
                (
                    Kind::Other,
                    format!("{verb}{s} columns {first}-{last} of tensor memory"),
                )
            }
            Action::Relinquish => (Kind::Other, format!("give{s} up the permit to allocate")),
            Action::IssueTensorOp { op, .. } => (Kind::Issue, self.tensor_issue(step, op, s)),
            Action::AwaitTensorMoves { loads } => {
                let what = if loads { "loads from" } else { "stores to" };
                (
                    Kind::Wait,
                    format!("wait{s} for {its} {what} tensor memory"),
                )
            }
            Action::CommitTensorOps { barrier } => {
                let barrier = self.name(barrier);
                (
                    Kind::Issue,
                    format!("commit{s} {its} `tcgen05` operations to {barrier}"),
                )
            }
            Action::TryCancel { cancelled } => (
                Kind::Other,
                match cancelled {
                    Some(block) => format!("cancel{s} the cluster of {}", self.block(block)),
                    None => format!("ask{s} to cancel a cluster, in vain"),
                },
            ),
            Action::GridDependency { waits: true } => {
                (Kind::Wait, format!("wait{s} for the kernel before"))
            }
            Action::GridDependency { .. } => (Kind::Other, format!("let{s} the next kernel start")),
        }
    }

    /// A compiler makes one byte of a variable that only ever holds two values. It then stores 1
    /// where the source says 7.
    fn may_be_flag(self, span: &Range<u64>) -> bool {
        let mut variables = (0..).map(VariableId).zip(&self.0.module.variables);
        span.end - span.start == 1
            && variables.any(|(id, it)| {
                (it.space, it.bytes) == (Space::Global, 1)
                    && self.0.layout.variable(id) == span.start
            })
    }

    /// Whether an mbarrier's name hides which variable it is in.
    fn is_renamed(self, address: u64) -> bool {
        let variable = self.0.layout.shared_variable(address).map_or("", |it| it.0);
        (self.1.get(address)).is_some_and(|it| !it.starts_with(variable.trim_end_matches('`')))
    }

    fn issued(self, step: &Step) -> String {
        self.crowd(step.issued.as_ref().expect("an issue has a number"))
    }
}

fn fenced(fence: Fence, its: &str) -> String {
    match fence {
        Fence::Thread(semantics) => format!("({})", spell(semantics)),
        Fence::ReleaseReads => format!("{its} reads of shared memory, for the async proxy"),
        Fence::ReleaseShared(_) => format!("{its} block's shared memory alone (release)"),
        Fence::AcquireShared(_) => "shared memory alone (acquire)".to_owned(),
        Fence::MbarrierInit => format!("{its} inits"),
        Fence::AsyncProxy(Space::Global) => "the async proxy, for global memory".to_owned(),
        Fence::AsyncProxy(_) => "the async proxy".to_owned(),
        Fence::ReleaseTensorMaps(scope, _) => {
            format!("the tensormap proxy (release, {} scope)", scope_name(scope))
        }
        Fence::AcquireTensorMap(scope, _) => {
            format!("the tensormap proxy (acquire, {} scope)", scope_name(scope))
        }
        Fence::BeforeThreadSync => format!("{its} earlier `tcgen05` operations"),
        Fence::AfterThreadSync => format!("{its} later `tcgen05` operations"),
    }
}

/// `s` is the ending of its verbs.
fn updated(update: Update, s: &str) -> String {
    let pending = update.pending.map(|pending| match pending {
        Pending::Arrive {
            count,
            drop,
            no_complete,
        } => {
            let parts = [
                Some(format!("arrive{s}")),
                (count != 1).then(|| format!("by {count}")),
                no_complete.then(|| "without completing".to_owned()),
                drop.then(|| format!("and drop{s} out")),
            ];
            Vec::from_iter(parts.into_iter().flatten()).join(" ")
        }
        Pending::Increment => format!("hold{s} the phase open for earlier copies"),
        Pending::Decrement => format!("let{s} go of the phase, as the copies have landed"),
    });
    let bytes = [("expect", update.expect), ("complete", update.complete)];
    let bytes = bytes.map(|(verb, bytes)| Some(format!("{verb}{s} {}", counted(bytes?, "byte"))));
    let parts: Vec<_> = bytes.into_iter().chain([pending]).flatten().collect();
    parts.join(" and ")
}

/// As in "release, block scope".
fn spell(semantics: Semantics) -> String {
    let order = match semantics.order {
        Order::Relaxed => "relaxed",
        Order::Acquire => "acquire",
        Order::Release => "release",
        Order::AcqRel => "acquire-release",
        Order::SeqCst => "sequentially consistent",
    };
    format!("{order}, {} scope", scope_name(semantics.scope))
}

pub(super) fn number(value: u64) -> String {
    match value {
        0..0x10000 => value.to_string(),
        _ => format!("{value:#x}"),
    }
}
