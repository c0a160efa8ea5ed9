//! Turns what the machine or a GPU found into diagnostics at the user's own lines.

mod anchor;
mod fold;
mod sources;
mod trace;

use std::collections::BTreeSet;
use std::path::Path;

use txbarrier_machine::{
    Assertion, Dim3, Finding, Kind, Obstacle, Place, RemarkKind, Report, Schedule, SourceLine,
    abbreviate,
};

pub use anchor::Anchor;
pub use fold::{Family, folded};
pub use sources::{source_line, source_text};
pub use trace::sentence;

use crate::Extent;
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::{Arch, Source, inlined_at};
use crate::files::file_name;

/// The most clues that the text of a finding shows.
const CLUES: usize = 2;

/// The program that was run.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Example {
        example: &'a Source,
        arch: Arch,
        ptx: &'a str,
    },
    Ptx {
        path: &'a Path,
        text: &'a str,
    },
}

impl Subject<'_> {
    /// The line that a reader is shown for an instruction.
    pub fn label(&self, place: &Place) -> Label {
        let source = match self {
            Self::Example { .. } => {
                let own = place.sources.last().map(|it| &it.file);
                place.sources.iter().find(|it| Some(&it.file) == own)
            }
            Self::Ptx { .. } => place.source(),
        };
        match (*self, source) {
            (_, Some(source)) => self.source_label(source),
            (Self::Example { example, .. }, None) => example.label(1),
            (Self::Ptx { path, text }, None) => {
                Label::in_file(Location::new(path, place.ptx_line), text)
            }
        }
    }

    /// The source line of an instruction, and then each call that led there, out to the kernel.
    pub fn stack(&self, place: &Place) -> Vec<Location> {
        let sources = place.sources.iter();
        match self {
            Self::Example { ptx, .. } => inlined_at(ptx, place.ptx_line)
                .chain(sources.map(|source| self.source_label(source).location))
                .collect(),
            Self::Ptx { .. } => sources.map(|it| Location::new(&it.file, it.line)).collect(),
        }
    }

    fn is_example_file(&self, source: &SourceLine) -> bool {
        matches!(self, Self::Example { example, .. } if source.file == example.language.example_file())
    }

    pub(crate) fn source_label(&self, source: &SourceLine) -> Label {
        match self {
            Self::Example { example, .. } if self.is_example_file(source) => {
                example.label(source.line)
            }
            Self::Example { example, .. } => example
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
            diagnostic.labels.splice(0..0, self.labels(finding));
            diagnostic
                .labels
                .dedup_by(|a, b| a.location == b.location && finding.assertion.is_some());
        }
        diagnostic.notes.extend(finding.notes.iter().cloned());
        if finding.kind() == Kind::Deadlock {
            diagnostic.notes.extend(self.unlabelled_waiters(finding));
        }
        let mut calls = Vec::new();
        let clues_in_helpers = (finding.clues.iter().take(CLUES))
            .filter(|it| it.place.frame + 1 < it.place.sources.len());
        add_new(
            &mut calls,
            finding
                .sites
                .iter()
                .chain(clues_in_helpers)
                .filter_map(|it| self.calls(&it.place))
                .collect(),
        );
        let history = trace::titled(self.history(finding));
        for (title, lines) in [history, ("inlined in".to_owned(), calls)] {
            if !lines.is_empty() {
                diagnostic = diagnostic.note(format!("{title}:\n  {}", lines.join("\n  ")));
            }
        }
        diagnostic.notes.extend(self.doubts(finding));
        let main = finding.sites.first().map(|site| &site.place);
        diagnostic.notes.extend(self.whereabouts(main));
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

    /// The sites that make the fault, then the clues, and then who else waits.
    fn labels(&self, finding: &Finding) -> Vec<Label> {
        let [sites, clues] = [&finding.sites, &finding.clues].map(|sites| {
            Vec::from_iter(
                sites
                    .iter()
                    .map(|site| self.label(&site.place).remark(&site.label)),
            )
        });
        let clues = clues.into_iter().take(CLUES);
        if finding.kind() != Kind::Deadlock {
            return sites.into_iter().chain(clues).collect();
        }
        let mut seen = BTreeSet::new();
        let mut waits = sites
            .into_iter()
            .filter(|it| seen.insert(it.location.clone()));
        waits.next().into_iter().chain(clues).chain(waits).collect()
    }

    /// A line has one label, however many barriers are awaited there.
    fn unlabelled_waiters(&self, finding: &Finding) -> Option<String> {
        let mut seen = BTreeSet::new();
        let mut rest =
            (finding.sites.iter()).filter(|it| !seen.insert(self.label(&it.place).location));
        let first = &rest.next()?.label;
        Some(match rest.count() {
            0 => format!("on one of these lines, also {first}"),
            more => format!("on these lines, also {first}; JSON has {more} more"),
        })
    }

    /// Each of a report's findings, by cause.
    pub fn families(&self, report: &Report) -> impl Iterator<Item = Family> {
        report.by_cause().into_iter().map(|family| Family {
            is_contested: family[0].rule.is_contested(),
            findings: family.into_iter().map(|it| self.finding(it)).collect(),
        })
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
            (None, Self::Example { example, .. }) => Some(example.label(1)),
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
                let (place, path) = (place?, path.display());
                Some(format!(
                    "in {}, at {path}:{}",
                    abbreviate(&place.function),
                    place.ptx_line
                ))
            }
        }
    }
}

/// Without its folder.
pub fn short(location: &Location) -> Location {
    Location::new(file_name(&location.file.to_string_lossy()), location.line)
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
    const NAMED: usize = 12;
    let distinct = BTreeSet::from_iter(locations);
    let named = Vec::from_iter(distinct.iter().take(NAMED).map(Location::to_string)).join(", ");
    match distinct.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn index(Dim3 { x, y, z }: Dim3) -> String {
    if (y, z) == (0, 0) {
        x.to_string()
    } else {
        format!("({x}, {y}, {z})")
    }
}
