//! What the rules tell of a run: faults, which decide the verdict, and events, which explain it.
//! None of it is in words yet, and none of it changes the run.

mod census;
mod crowd;
mod deadlock;
mod event;
mod excerpt;
mod fault;
mod fields;
mod findings;
mod history;
mod log;
mod mentions;
mod recorder;
mod skip;
mod stance;
mod step;
mod subjects;
mod tensor_fault;
mod visits;

pub(crate) use census::{Census, Clue, Init, Says};
pub(crate) use crowd::Crowd;
pub(crate) use deadlock::{Cause, Deadlock, Waiters};
pub(crate) use event::{Action, BarrierCounts, BarrierId, Event, Pending, Stale, Update};
pub(crate) use excerpt::{Entry, Excerpt, Quoted};
pub(crate) use fault::{
    BadOperands, Fault, FaultKey, Halt, Obstacle, Outcome, Party, Race, Sink, Violation,
};
pub(crate) use fields::{Field, Fields};
pub(crate) use findings::Findings;
pub(crate) use history::History;
pub(crate) use log::{Focus, Log};
pub(crate) use recorder::{Recorder, Roles, Story};
pub(crate) use skip::{Omission, Skip};
pub(crate) use stance::Stance;
pub(crate) use step::Step;
pub(crate) use tensor_fault::{BadDescriptor, BadTensorUse};
pub(crate) use visits::Visits;

use crate::setup::Setup;

/// What is watched over all schedules.
pub(crate) struct Observers {
    /// By `Pc`: whether some thread has executed it, under a true guard.
    pub executed: Vec<bool>,
    pub instructions: u64,
    /// Steps of every kind, as `limits::cost` counts them.
    pub work: u64,
    pub recorder: Option<Recorder>,
}

impl Observers {
    pub fn new(setup: &Setup) -> Self {
        Self {
            executed: vec![false; setup.module.code.len()],
            instructions: 0,
            work: 0,
            recorder: None,
        }
    }
}
