//! Events that a reader takes in as one: threads that do the same, or one that repeats itself.

use std::mem::discriminant;
use std::ops::Range;

use super::{Action, BarrierCounts, BarrierId, Crowd, Event};
use crate::Agent;
use crate::setup::{Line, Point, Setup, WARPGROUP};
use crate::state::Effect;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// Its position among the steps of the schedule.
    pub serial: u64,
    pub crowd: Crowd,
    pub point: Point,
    pub line: Line,
    /// That of its latest event.
    pub action: Action,
    /// The barrier that it touched, as it left it.
    pub barrier: Option<BarrierCounts>,
    /// How many events it stands for.
    pub events: u32,
    /// For each address that the action has, the bytes from the lowest to past the highest.
    pub spans: [Option<Range<u64>>; 3],
    /// Whether its accesses are all to one address, with one value.
    pub is_uniform: bool,
    /// The operations that it issues.
    pub issued: Option<Crowd>,
}

impl Step {
    pub fn new(setup: &Setup, event: &Event) -> Self {
        let span = |start: Option<u64>, bytes: u32| start.map(|it| it..it + u64::from(bytes));
        let mut crowd = Crowd::of(event.agent);
        let (mut spans, mut issued) = ([None, None, None], None);
        match event.action {
            Action::Access { address, bytes, .. } => spans[0] = span(Some(address), bytes),
            Action::IssueCopy {
                label,
                bytes,
                source,
                destination,
                ..
            } => {
                spans = [span(source, bytes), span(destination, bytes), None];
                issued = Some(Crowd::of(Agent::Copy(label)));
            }
            Action::IssueArrival { label } => issued = Some(Crowd::of(Agent::Copy(label))),
            Action::IssueTensorOp { places, .. } => spans = places.map(|start| span(start, 1)),
            Action::IssueProduct([a, b]) => {
                spans = [a, b, None].map(|start| span(start, 1));
                crowd = Crowd::group_of(event.agent, WARPGROUP);
            }
            _ => {}
        }
        Self {
            serial: 0,
            crowd,
            point: event.point,
            line: event.point.line(setup.module),
            action: event.action,
            barrier: event.barrier,
            events: 1,
            spans,
            is_uniform: true,
            issued,
        }
    }

    pub fn barrier_id(&self) -> Option<BarrierId> {
        self.barrier.map(|it| it.id)
    }

    pub fn ends_phase(&self) -> bool {
        matches!(self.action, Action::Update { ended: Some(_), .. })
    }

    /// The phase of its barrier in which it was taken.
    pub fn phase(&self) -> Option<u64> {
        (self.barrier).map(|it| it.phase - u64::from(self.ends_phase()))
    }

    pub fn changes_counts(&self) -> bool {
        use Action::*;
        matches!(
            self.action,
            Init { .. } | Invalidate | Update { .. } | Arrive { .. }
        )
    }

    pub fn is_weak_access(&self) -> bool {
        matches!(
            self.action,
            Action::Access {
                semantics: None,
                ..
            }
        )
    }

    /// Whether it waits for a barrier or tests one, with success or not.
    pub fn is_wait(&self) -> bool {
        use Action::*;
        matches!(
            self.action,
            BeginWait | Test { .. } | Arrive { waits: true, .. } | Pass
        )
    }

    /// Whether it is a look at a barrier that does not get the thread any further.
    pub fn is_vain(&self) -> bool {
        matches!(
            self.action,
            Action::BeginWait | Action::Test { is_over: false, .. }
        )
    }

    /// Whether an agent's doing it again is nothing new to a reader.
    pub fn is_repeatable(&self) -> bool {
        match self.action {
            Action::Access { effect, .. } => effect == Effect::Read || self.is_weak_access(),
            Action::IssueCopy { barrier, .. } => barrier.is_none(),
            Action::IssueProduct(_) | Action::IssueTensorOp { .. } => true,
            _ => self.is_vain(),
        }
    }

    /// Whether both access some byte, and one of them writes it.
    pub fn conflicts_in_memory(&self, other: &Self) -> bool {
        match (self.action, other.action, &self.spans[0], &other.spans[0]) {
            (Action::Access { effect, .. }, Action::Access { effect: b, .. }, Some(x), Some(y)) => {
                (effect != Effect::Read || b != Effect::Read) && x.start < y.end && y.start < x.end
            }
            _ => false,
        }
    }

    /// How far an address lies past the nearest of its spans.
    pub fn distance_to(&self, address: u64) -> Option<u64> {
        let spans = self.spans.iter().flatten();
        let before = spans.filter(|span| span.start <= address);
        before.map(|it| (address + 1).saturating_sub(it.end)).min()
    }

    /// Whether one sentence can tell of it and of a later step.
    pub fn is_like(&self, setup: &Setup, later: &Self) -> bool {
        let object = |span: &Option<Range<u64>>| {
            (span.as_ref()).map(|it| {
                setup
                    .layout
                    .offset_in_object(it.start)
                    .wrapping_sub(it.start)
            })
        };
        self.line == later.line
            && self.crowd.could_hold(later.crowd.first)
            && (self.barrier_id(), self.phase()) == (later.barrier_id(), later.phase())
            && are_alike(self.action, later.action)
            && self.spans.each_ref().map(object) == later.spans.each_ref().map(object)
    }

    /// Takes in a later step that it is like, but for the barrier's counts.
    pub fn absorb(&mut self, later: &Self) {
        if let (Action::Access { value, .. }, Action::Access { value: other, .. }) =
            (self.action, later.action)
        {
            self.is_uniform &= later.is_uniform && value == other && self.spans == later.spans;
        }
        for (span, other) in self.spans.iter_mut().zip(&later.spans) {
            if let (Some(span), Some(other)) = (span, other) {
                *span = span.start.min(other.start)..span.end.max(other.end);
            }
        }
        if let (Some(issued), Some(more)) = (&mut self.issued, &later.issued) {
            issued.join(more);
        }
        self.crowd.join(&later.crowd);
        self.events += later.events;
        self.action = later.action;
    }
}

/// Whether two actions differ only in their addresses, values and numbers of issue.
fn are_alike(a: Action, b: Action) -> bool {
    use Action::*;
    match (a, b) {
        (Access { .. }, Access { .. }) => {
            let manner = |action| match action {
                Access {
                    effect,
                    is_atomic,
                    semantics,
                    ..
                } => Some((discriminant(&effect), is_atomic, semantics)),
                _ => None,
            };
            manner(a) == manner(b)
        }
        (
            IssueCopy { bytes, barrier, .. },
            IssueCopy {
                bytes: size,
                barrier: signalled,
                ..
            },
        ) => (bytes, barrier) == (size, signalled),
        (Stale(_), _) => false,
        (Update { update, .. }, Update { update: other, .. }) => update == other,
        (IssueArrival { .. }, IssueArrival { .. }) | (IssueProduct(_), IssueProduct(_)) => true,
        (IssueTensorOp { .. }, IssueTensorOp { .. }) => true,
        _ => a == b,
    }
}
