//! Turns what the machine or a GPU found into diagnostics at the user's own lines.

mod anchor;
mod sources;

use std::collections::BTreeSet;
use std::path::Path;

use txbarrier_machine::{
    Assertion, Dim3, Event, Finding, Obstacle, Place, RemarkKind, Report, Schedule, SourceLine,
};

pub use anchor::Anchor;

use self::sources::source_text;
use super::Extent;
use crate::compile::ptx;
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::{Arch, Example};

/// This many findings are shown in full, and after them the first of each rule.
const UNFOLDED: usize = 3;

/// The program that was run.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Example {
        example: &'a Example,
        arch: Arch,
        ptx: &'a str,
    },
    Ptx {
        path: &'a Path,
        text: &'a str,
    },
}

impl Subject<'_> {
    /// The line that the user wrote: in the kernel's own file, not in a library inlined there.
    pub fn label(&self, place: &Place) -> Label {
        let known = || place.sources.iter().filter(|source| source.line > 0);
        let kernel_file = known().next_back().map(|source| &source.file);
        let own = known().find(|source| Some(&source.file) == kernel_file);
        match (*self, own) {
            (_, Some(source)) => self.source_label(source),
            (Self::Example { example, .. }, None) => example.source.label(1),
            (Self::Ptx { path, text }, None) => {
                Label::in_file(Location::new(path, place.ptx_line), text)
            }
        }
    }

    /// The source line of an instruction, and then each call that led there, out to the kernel.
    pub fn stack(&self, place: &Place) -> Vec<Location> {
        let sources = place.sources.iter();
        match self {
            Self::Example { ptx, .. } => ptx::inlined_at(ptx, place.ptx_line)
                .chain(sources.map(|source| self.source_label(source).location))
                .collect(),
            Self::Ptx { .. } => sources.map(|it| Location::new(&it.file, it.line)).collect(),
        }
    }

    fn is_example_file(&self, source: &SourceLine) -> bool {
        matches!(self, Self::Example { example, .. } if source.file == example.language().example_file())
    }

    fn source_label(&self, source: &SourceLine) -> Label {
        match self {
            Self::Example { example, .. } if self.is_example_file(source) => {
                example.source.label(source.line)
            }
            Self::Example { example, .. } => example
                .source
                .label(1)
                .remark(format!("in {}:{}", source.file, source.line)),
            Self::Ptx { .. } => {
                let text = source_text(&source.file).unwrap_or_default();
                Label::in_file(Location::new(&source.file, source.line), &text)
            }
        }
    }

    /// The word that `--replay` takes. An example's names the target too.
    pub fn schedule(&self, schedule: &Schedule) -> String {
        match self {
            Self::Example { arch, .. } => format!("{arch}:{schedule}"),
            Self::Ptx { .. } => schedule.to_string(),
        }
    }

    pub fn finding(&self, finding: &Finding) -> Diagnostic {
        let mut diagnostic = match &finding.assertion {
            Some(assertion) => self.assertion(assertion),
            None => Diagnostic::new(format!("{}: {}", finding.kind(), finding.message)),
        };
        // An assertion in a library needs the place that led to it.
        let is_placed = finding
            .assertion
            .as_ref()
            .is_some_and(|a| self.is_example_file(&a.source));
        if !is_placed {
            let sites = finding
                .sites
                .iter()
                .map(|site| self.label(&site.place).remark(&site.label));
            diagnostic.labels.splice(0..0, sites);
            diagnostic
                .labels
                .dedup_by(|a, b| a.location == b.location && finding.assertion.is_some());
        }
        diagnostic.notes.extend(finding.notes.iter().cloned());
        diagnostic
            .notes
            .extend(self.whereabouts(finding.sites.first().map(|site| &site.place)));
        if !finding.trace.is_empty() {
            let steps: String = finding.trace.iter().map(|event| self.step(event)).collect();
            diagnostic = diagnostic.note(format!("the last steps:{steps}"));
        }
        let rule = finding.rule;
        if finding.assertion.is_none() {
            diagnostic = diagnostic.note(format!("the rule: {}", rule.summary()));
        }
        if rule.is_contested() {
            diagnostic = diagnostic.help(format!(
                "this rule is contested: `--allow {rule}` turns it off"
            ));
        }
        diagnostic.code(rule.id()).help(format!(
            "repeat it with `--replay {}`",
            self.schedule(&finding.schedule)
        ))
    }

    pub fn assertion(&self, assertion: &Assertion) -> Diagnostic {
        let (thread, block) = (index(assertion.thread), index(assertion.block));
        let mut label = self.source_label(&assertion.source);
        label.remark = format!(
            "thread {thread} of block {block} fails here {}",
            label.remark
        );
        label.remark.truncate(label.remark.trim_end().len());
        let mut diagnostic = Diagnostic::new(&assertion.message).label(label);
        if let Some([left, right]) = &assertion.values {
            diagnostic = diagnostic.note(format!("left: {left}, right: {right}"));
        }
        diagnostic
    }

    pub fn obstacle(&self, obstacle: &Obstacle) -> Diagnostic {
        let mut diagnostic = Diagnostic::new(format!("no verdict: {}", obstacle.message));
        diagnostic.labels.extend(match (&obstacle.place, self) {
            (Some(place), _) => Some(self.label(place)),
            (None, Self::Example { example, .. }) => Some(example.source.label(1)),
            (None, Self::Ptx { .. }) => None,
        });
        diagnostic
            .notes
            .extend(self.whereabouts(obstacle.place.as_ref()));
        diagnostic
    }

    /// How much of the program's behaviour a report covers.
    pub fn coverage(&self, report: &Report) -> String {
        self.coverage_to(Extent::of(report), report)
    }

    /// The same, where the report counts for no more than `extent`.
    pub fn coverage_to(&self, extent: Extent, report: &Report) -> String {
        let count = report.schedules;
        let schedules = format!("{count} schedule{}", if count == 1 { "" } else { "s" });
        let leaves_blocks_out =
            (report.assumptions.iter()).any(|it| it.kind == RemarkKind::BlocksLeftOut);
        let extent = match Extent::of(report).min(extent) {
            Extent::Exhaustive => format!("explored exhaustively, in {schedules}"),
            Extent::Allowed if leaves_blocks_out => {
                format!("not a proof: {schedules} tried, of some blocks")
            }
            Extent::Allowed => format!("not a proof: {schedules} tried, with findings allowed"),
            Extent::Bounded => format!("bounded, and not a proof: {schedules} tried"),
            Extent::CutShort => format!("cut short, and not a proof: {schedules} tried"),
        };
        match self {
            Self::Example { arch, .. } => format!("{arch}: {extent}"),
            Self::Ptx { .. } => extent,
        }
    }

    /// What a report rests on. An assumption that is made in several places is one sentence.
    pub fn assumptions(&self, report: &Report) -> Vec<String> {
        let alike = report.assumptions.chunk_by(|a, b| a.message == b.message);
        let sentences = alike.map(|remarks| {
            let places = remarks.iter().filter_map(|remark| remark.place.as_ref());
            let places = listed(places.map(|place| self.label(place).location));
            match &remarks[0].message {
                message if places.is_empty() => message.clone(),
                message => format!("{message} ({places})"),
            }
        });
        sentences.collect()
    }

    fn whereabouts(&self, place: Option<&Place>) -> Option<String> {
        match self {
            Self::Example { arch, .. } => Some(format!("on the machine, compiled for {arch}")),
            Self::Ptx { path, .. } => {
                place.map(|at| format!("in {}, at {}:{}", at.function, path.display(), at.ptx_line))
            }
        }
    }

    fn step(&self, event: &Event) -> String {
        let line = self.label(&event.place).location.line;
        let state = event.barrier.as_ref().map(|barrier| {
            let (name, phase) = (&barrier.name, barrier.phase);
            format!(
                " ({name}: phase {phase}, pending {}, tx {})",
                barrier.pending, barrier.tx_count
            )
        });
        format!(
            "\n  line {line}: {} {}{}",
            event
                .subject
                .clone()
                .unwrap_or_else(|| event.agent.to_string()),
            event.action,
            state.unwrap_or_default()
        )
    }
}

/// The first few findings and the first of each rule, and then a list of the others.
pub fn folded(findings: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    let (mut shown, mut lines) = (Vec::<Diagnostic>::new(), Vec::new());
    for finding in findings {
        if shown.len() < UNFOLDED || shown.iter().all(|it| it.code != finding.code) {
            shown.push(finding);
        } else {
            let places = listed(finding.labels.into_iter().map(|label| label.location));
            let rule = finding.code.unwrap_or_default();
            lines.push(format!("{places}: [{rule}] {}", finding.message));
        }
    }
    if !lines.is_empty() {
        let mut rest = Diagnostic::new(format!("{} more of the same rules", lines.len()));
        rest.notes = lines;
        shown.push(rest.help("`txbarrier check --json` gives each in full"));
    }
    shown
}

/// Adds what the runs on earlier targets have not said already.
pub fn add_new(known: &mut Vec<String>, sentences: Vec<String>) {
    for sentence in sentences {
        if !known.contains(&sentence) {
            known.push(sentence);
        }
    }
}

fn listed(locations: impl Iterator<Item = Location>) -> String {
    let distinct = BTreeSet::from_iter(locations);
    Vec::from_iter(distinct.iter().map(Location::to_string)).join(", ")
}

fn index(Dim3 { x, y, z }: Dim3) -> String {
    if (y, z) == (0, 0) {
        x.to_string()
    } else {
        format!("({x}, {y}, {z})")
    }
}
