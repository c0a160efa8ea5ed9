//! The steps that a finding quotes from a log.

use std::rc::Rc;

use super::{Action, Fault, Log, Step};
use crate::setup::Setup;

#[derive(Clone, Debug)]
pub(crate) enum Entry {
    Step(Box<Step>),
    /// An earlier step, in which some party did its part in a fault.
    Part(Box<Step>, Rc<Fault>),
    /// What the party with this index does in a fault.
    Fault(Rc<Fault>, usize),
}

/// Some of a log's steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Excerpt {
    pub entries: Vec<Quoted>,
    pub omitted_after: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Quoted {
    pub entry: Entry,
    /// Whether it is in the trace too.
    pub is_cause: bool,
    /// The steps left out just before it.
    pub omitted: u64,
}

impl Excerpt {
    /// The start of a schedule.
    pub fn head(log: &Log) -> Self {
        let quote = |step: &Step| Quoted {
            entry: Entry::Step(Box::new(step.clone())),
            is_cause: false,
            omitted: 0,
        };
        let entries = Vec::from_iter(log.steps.iter().take(Log::HEAD).map(quote));
        let omitted_after = log.count - entries.len() as u64;
        Self {
            entries,
            omitted_after,
        }
    }
}

/// Tells the steps that are alike in one phase of a barrier once: passes at the first if they can be,
/// and the rest at the last. No step moves past another of its own threads.
pub(super) fn condensed(setup: &Setup, entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let is_pass = |step: &Step| matches!(step.action, Action::Test { is_over: true, .. });
    let forwards = merged(setup, entries, is_pass, Step::absorb);
    let into_later = |later: &mut Step, earlier: &Step| {
        let mut both = earlier.clone();
        both.absorb(later);
        both.barrier = later.barrier;
        *later = both;
    };
    let mut backwards = merged(setup, forwards.into_iter().rev(), |_| true, into_later);
    backwards.reverse();
    backwards
}

/// Has each step that `moves` join one like it that has come already, if it can reach one.
fn merged(
    setup: &Setup,
    entries: impl Iterator<Item = Entry>,
    moves: impl Fn(&Step) -> bool,
    join: impl Fn(&mut Step, &Step),
) -> Vec<Entry> {
    let is_repeat = |a: &Step, b: &Step| a.crowd.covers(&b.crowd) || b.crowd.covers(&a.crowd);
    let mut kept = Vec::new();
    'entries: for entry in entries {
        if let Entry::Step(step) = &entry
            && step.barrier.is_some()
            && moves(step)
        {
            for other in kept.iter_mut().rev() {
                match other {
                    Entry::Step(it) if it.is_like(setup, step) && !is_repeat(it, step) => {
                        join(it, step);
                        continue 'entries;
                    }
                    Entry::Step(it) | Entry::Part(it, _) if it.crowd.overlaps(&step.crowd) => break,
                    _ => {}
                }
            }
        }
        kept.push(entry);
    }
    kept
}
