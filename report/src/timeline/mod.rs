//! The machine's timelines, with the lines of source that their steps stand on.

mod figures;
mod view;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use txbarrier_machine::{EventKind, Finding, Place, TimelineStep};

pub use figures::Figures;
pub use view::{finding_html, html, with_code};

use crate::diagnostic::{Label, line_of};
use crate::explain::{Subject, short};

/// The most barriers whose counts get rows.
const COUNTED_BARRIERS: usize = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// The target, if the program is an example.
    target: Option<String>,
    lanes: Vec<String>,
    barriers: Vec<Barrier>,
    /// Those that its steps stand in.
    files: Vec<PathBuf>,
    pub steps: Vec<Step>,
    opening: usize,
    omitted_after: u64,
    pub fault: Option<Fault>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Barrier {
    name: String,
    is_mbarrier: bool,
    counts_warps: bool,
    has_rows: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    lanes: Vec<usize>,
    who: String,
    kind: EventKind,
    action: String,
    file: usize,
    line: u32,
    /// The file and the line, for a reader.
    place: String,
    /// The line of source or, if that cannot be read, of PTX.
    text: String,
    counts: Option<Counts>,
    broken_rule: Option<String>,
    is_cause: bool,
    is_missed: bool,
    omitted_before: u64,
}

/// The state in which a step leaves a barrier.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Counts {
    barrier: usize,
    phase: u64,
    pending: u32,
    tx_count: i32,
}

/// The finding that the schedule leads to.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    rule: String,
    message: String,
    notes: Vec<String>,
}

impl Timeline {
    pub fn of_finding(subject: &Subject, finding: &Finding) -> Self {
        let steps = finding.timeline.clone().unwrap_or_default();
        Self::new(subject, &steps, Some(Fault::new(subject, finding)))
    }

    pub fn new(
        subject: &Subject,
        steps: &txbarrier_machine::Timeline,
        fault: Option<Fault>,
    ) -> Self {
        let mut timeline = Self {
            target: match subject {
                Subject::Example { arch, .. } => Some(arch.to_string()),
                Subject::Ptx { .. } => None,
            },
            lanes: steps.lanes.clone(),
            opening: steps.opening,
            omitted_after: steps.omitted_after,
            fault,
            ..Self::default()
        };
        for step in &steps.steps {
            timeline.push(subject, step);
        }
        timeline.choose_barriers();
        timeline
    }

    fn push(&mut self, subject: &Subject, step: &TimelineStep) {
        let event = &step.event;
        let counts = event.barrier.as_ref().map(|state| Counts {
            barrier: position_or_push(
                &mut self.barriers,
                |it| it.name == state.name,
                || Barrier {
                    name: state.name.clone(),
                    is_mbarrier: state.is_mbarrier,
                    counts_warps: state.counts_warps,
                    has_rows: false,
                },
            ),
            phase: state.phase,
            pending: state.pending,
            tx_count: state.tx_count,
        });
        let (
            Label {
                location, source, ..
            },
            place,
        ) = locate(subject, &event.place);
        let text = source.or_else(|| match subject {
            Subject::Ptx { text, .. } => line_of(text, event.place.ptx_line),
            Subject::Example { .. } => None,
        });
        let file = &location.file;
        self.steps.push(Step {
            lanes: step.lanes.clone(),
            who: event.subject.clone().unwrap_or_default(),
            kind: event.kind,
            action: event.action.clone(),
            file: position_or_push(&mut self.files, |it| it == file, || file.clone()),
            line: location.line,
            place,
            text: text.unwrap_or_default().trim().to_owned(),
            counts,
            broken_rule: event.fault.map(|rule| rule.id().to_owned()),
            is_cause: step.is_cause,
            is_missed: step.is_missed,
            omitted_before: step.omitted_before,
        });
    }

    /// Gives rows to the barriers that the finding names or that lead to it, and then to others.
    /// Beside an mbarrier, a built-in barrier mostly just publishes it.
    fn choose_barriers(&mut self) {
        let has_mbarrier = self.barriers.iter().any(|it| it.is_mbarrier);
        let rank = |(index, barrier): (usize, &Barrier)| {
            let is_named = self
                .fault
                .iter()
                .any(|it| it.message.contains(&barrier.name));
            let mut causes = self.steps.iter().filter(|it| it.is_cause);
            let is_cause = causes.any(|step| step.counts.is_some_and(|it| it.barrier == index));
            let matters = is_named || barrier.is_mbarrier || !has_mbarrier;
            matters.then_some((!is_named, !is_cause, index))
        };
        let mut ranked = Vec::from_iter(self.barriers.iter().enumerate().filter_map(rank));
        ranked.sort_unstable();
        for (.., index) in ranked.into_iter().take(COUNTED_BARRIERS) {
            self.barriers[index].has_rows = true;
        }
    }
}

/// A place's line, and its name. An example's lines are counted from its own start, and so not from
/// its chapter's.
pub fn locate(subject: &Subject, place: &Place) -> (Label, String) {
    let mut label = subject.label(place);
    let name = match subject {
        Subject::Example { example, .. } => {
            label.location.line -= example.location.line;
            format!("line {}", label.location.line)
        }
        Subject::Ptx { .. } => short(&label.location).to_string(),
    };
    (label, name)
}

fn position_or_push<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    make: impl FnOnce() -> T,
) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(make());
        items.len() - 1
    })
}

impl Fault {
    pub fn new(subject: &Subject, finding: &Finding) -> Self {
        let assertion = finding.assertion.as_ref();
        let values = assertion.and_then(|assertion| assertion.values.as_ref());
        let values = values.map(|[left, right]| format!("left: {left}, right: {right}"));
        let clues = finding.clues.iter();
        let clues = clues.map(|it| format!("{}: {}", locate(subject, &it.place).1, it.label));
        Self {
            rule: finding.rule.id().to_owned(),
            message: assertion.map_or(&finding.message, |a| &a.message).clone(),
            notes: (values.into_iter().chain(clues).chain(finding.notes.clone()))
                .chain(subject.doubts(finding))
                .collect(),
        }
    }
}
