//! One schedule, laid out for a reader.

use serde::Serialize;

use crate::Event;

/// The steps of a schedule that matter, on lanes. Threads that do the same make one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// Each lane's name: a thread, the warps of one role, a copy, or all copies.
    pub lanes: Vec<String>,
    /// In order.
    pub steps: Vec<TimelineStep>,
    /// The step to show first: the fault, if there is one.
    pub opening: usize,
    /// The steps that are left out after the last.
    pub omitted_after: u64,
}

/// One step of a [`Timeline`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimelineStep {
    /// What happens. Its subject is always given.
    pub event: Event,
    /// The lanes of those who take it.
    pub lanes: Vec<usize>,
    /// Whether it is in the finding's trace.
    pub is_cause: bool,
    /// Whether a later read or test misses it, and gets a stale value.
    pub is_missed: bool,
    /// The steps that are left out just before it.
    pub omitted_before: u64,
}
