//! The result of `txbarrier check`.

mod exit;
mod found;
mod launch;

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};
use txbarrier_machine::{Kind, RemarkKind, Report, Rule};

pub use exit::Exit;
pub use found::{Found, Identity};
pub use launch::{Launched, abbreviated};

use crate::diagnostic::{Diagnostic, diagnostic_json};
use crate::explain::{Family, Subject, add_new, folded};
use crate::{Extent, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ok,
    Fault(Kind),
    CompileFail,
    Unsupported,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("ok"),
            Self::Fault(kind) => kind.fmt(f),
            Self::CompileFail => f.write_str("compile-fail"),
            Self::Unsupported => f.write_str("unsupported"),
        }
    }
}

/// What was found in one program, over all of its runs.
#[derive(Default)]
pub struct CheckReport {
    /// Absent if nothing ran.
    launched: Option<Launched>,
    findings: Vec<Found>,
    /// Those that a baseline lists.
    accepted: Vec<Found>,
    compile_errors: Vec<Diagnostic>,
    obstacles: Vec<Diagnostic>,
    coverage: Vec<Coverage>,
    assumptions: Vec<String>,
    notes: Vec<Note>,
    /// Whether the kernel read the index of a block's only thread.
    has_lone_thread: bool,
    schedules: u64,
    uncomputed: BTreeSet<String>,
    /// What the kernel printed, in the first run that printed anything.
    output: String,
}

/// What a finding does to the verdict, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Counts,
    Warning,
    Accepted,
}

/// What went wrong on a GPU.
pub enum Symptom {
    Refusal(Diagnostic),
    Fault(Kind, Diagnostic),
}

/// What one run covered.
struct Coverage {
    extent: Extent,
    words: String,
    /// The words for when some findings do not count, and it is no proof.
    if_excused: String,
}

struct Note {
    kind: RemarkKind,
    text: String,
    schedules: Vec<String>,
}

impl CheckReport {
    pub fn new(launched: Launched) -> Self {
        Self {
            launched: Some(launched),
            ..Self::default()
        }
    }

    pub fn of_compile_errors(compile_errors: Vec<Diagnostic>) -> Self {
        Self {
            compile_errors,
            ..Self::default()
        }
    }

    /// Adds the machine's report. A fault that another target already showed is not repeated.
    pub fn add_exploration(&mut self, subject: &Subject, report: &Report) {
        let earlier = self.findings.len();
        for family in report.by_cause() {
            let number = self.findings.len();
            for finding in family {
                let found = Found::on_machine(subject, finding, number);
                if !self.findings[..earlier].iter().any(|it| it.is_same(&found)) {
                    self.findings.push(found);
                }
            }
        }
        self.obstacles.extend(
            report
                .obstacle
                .iter()
                .map(|obstacle| subject.obstacle(obstacle)),
        );
        self.coverage.push(Coverage {
            extent: Extent::of(report),
            words: subject.coverage(report),
            if_excused: subject.coverage_to(Extent::Allowed, report),
        });
        self.add_remarks(subject, report);
        self.schedules += report.schedules;
        if self.output.is_empty() {
            self.output.clone_from(&report.output);
        }
        self.uncomputed.extend(report.uncomputed.iter().cloned());
    }

    fn add_remarks(&mut self, subject: &Subject, report: &Report) {
        add_new(&mut self.assumptions, subject.assumptions(report));
        self.has_lone_thread |=
            (report.assumptions.iter()).any(|it| it.kind == RemarkKind::LoneThread);
        for note in &report.notes {
            if self.notes.iter().all(|known| known.text != note.message) {
                self.notes.push(Note {
                    kind: note.kind,
                    text: note.message.clone(),
                    schedules: note
                        .schedules
                        .iter()
                        .map(|it| subject.schedule(it))
                        .collect(),
                });
            }
        }
    }

    /// Adds one run on a GPU, which shows a symptom at most: no schedule, and no rule but a trap's.
    pub fn add_gpu_run(&mut self, subject: &Subject, card: &str, symptom: Option<Symptom>) {
        let target = match subject {
            Subject::Example { arch, .. } => format!("{arch}: "),
            Subject::Ptx { .. } => String::new(),
        };
        let words = format!("{target}one run on {card}");
        self.coverage.push(Coverage {
            extent: Extent::Bounded,
            if_excused: words.clone(),
            words,
        });
        match symptom {
            Some(Symptom::Refusal(diagnostic)) => self.obstacles.push(diagnostic),
            Some(Symptom::Fault(kind, diagnostic)) => {
                let family = self.findings.len();
                self.findings.push(Found::on_gpu(kind, diagnostic, family));
            }
            None => {}
        }
    }

    /// Sets aside the findings that a baseline accepts.
    pub fn accept(&mut self, mut accepts: impl FnMut(&Identity) -> bool) {
        let is_accepted = |found: &mut Found| found.identity.iter().any(&mut accepts);
        let accepted = self.findings.extract_if(.., is_accepted);
        self.accepted.extend(accepted);
        if !self.accepted.is_empty() {
            let count = counted(self.accepted.len(), "finding");
            self.assumptions
                .push(format!("the baseline accepts {count}"));
            self.give_up_proof();
        }
    }

    /// Makes warnings of the contested findings.
    pub fn warn_of_contested(&mut self) {
        let contested = self.findings.iter_mut().filter(|it| it.is_contested);
        contested.for_each(|found| found.is_warning = true);
        if self.findings.iter().any(|found| !found.counts()) {
            self.give_up_proof();
        }
    }

    pub fn standing(&self, finding: &Identity) -> Standing {
        let is_it = |found: &&Found| found.identity.as_ref() == Some(finding);
        match self.findings.iter().find(is_it) {
            Some(found) if found.is_warning => Standing::Warning,
            None if self.accepted.iter().any(|it| is_it(&it)) => Standing::Accepted,
            _ => Standing::Counts,
        }
    }

    /// The search has seen only one order of a race, and nothing beyond a fault that stops a thread.
    fn give_up_proof(&mut self) {
        for run in &mut self.coverage {
            run.extent = run.extent.min(Extent::Allowed);
            run.words.clone_from(&run.if_excused);
        }
    }

    pub fn verdict(&self) -> Verdict {
        let counting = self.findings.iter().filter(|found| found.counts());
        let has_race = (counting.clone()).any(|it| it.kind == Kind::Race && !it.is_contested);
        let deciding = counting.filter(|it| !(has_race && it.rule == Some(Rule::Unwritten)));
        match deciding.map(|found| found.kind).min() {
            Some(kind) => Verdict::Fault(kind),
            None if !self.compile_errors.is_empty() => Verdict::CompileFail,
            None if !self.obstacles.is_empty() => Verdict::Unsupported,
            None => Verdict::Ok,
        }
    }

    fn families(&self) -> impl Iterator<Item = &[Found]> {
        self.findings.chunk_by(|a, b| a.family == b.family)
    }

    fn findings_json(&self) -> Value {
        let mut all = Vec::new();
        for family in self.families() {
            let cause = all.len();
            for found in family {
                let mut json = found.json(found.counts());
                json["follows_from"] = json!((all.len() > cause).then_some(cause));
                all.push(json);
            }
        }
        all.into()
    }

    pub fn extent(&self) -> Option<Extent> {
        self.coverage.iter().map(|run| run.extent).min()
    }

    pub fn exit(&self, must_be_exhaustive: bool) -> Exit {
        let searched_all = self.extent() >= Some(Extent::Allowed);
        match self.verdict() {
            Verdict::Fault(_) | Verdict::CompileFail => Exit::Fault,
            Verdict::Ok if searched_all || !must_be_exhaustive => Exit::Holds,
            Verdict::Ok | Verdict::Unsupported => Exit::NoVerdict,
        }
    }

    /// Why there is no verdict, if only the demand for a proof stands in its way.
    pub fn shortfall(&self, must_be_exhaustive: bool) -> Option<Diagnostic> {
        let is_short =
            self.exit(must_be_exhaustive) == Exit::NoVerdict && self.verdict() == Verdict::Ok;
        is_short.then(|| {
            Diagnostic::new("no verdict: there are too many schedules to explore them all")
                .help("make the shape smaller, or leave out `--exhaustive`")
        })
    }

    /// Drops the findings that another launch has shown.
    pub fn forget(&mut self, shown: &[Found]) {
        (self.findings).retain(|found| !shown.iter().any(|it| it.is_repeated_by(found)));
    }

    /// The launch, if there is anything to show about it.
    pub fn faulty_launch(&self) -> Option<&Launched> {
        let is_clean = self.findings.is_empty() && self.obstacles.is_empty();
        self.launched.as_ref().filter(|_| !is_clean)
    }

    pub fn into_findings(self) -> Vec<Found> {
        self.findings
    }

    /// The findings that count, and the warnings.
    fn folded(&self) -> [Vec<Diagnostic>; 2] {
        [false, true].map(|is_warning| {
            let families = self.families().filter(|it| it[0].is_warning == is_warning);
            folded(families.map(|family| Family {
                is_contested: family[0].is_contested,
                findings: family.iter().map(|it| it.diagnostic.clone()).collect(),
            }))
        })
    }

    fn rendered(&self) -> String {
        let [found, warnings] = self.folded();
        let all = found
            .into_iter()
            .chain(warnings.into_iter().map(Diagnostic::warning));
        all.map(|it| format!("{it}\n\n")).collect()
    }

    /// The errors, and then the warnings.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let [found, warnings] = self.folded();
        let mut all = [self.compile_errors.clone(), found].concat();
        all.extend(self.obstacles.first().cloned());
        all.extend(warnings.into_iter().map(Diagnostic::warning));
        if self.has_lone_thread
            && self
                .launched
                .as_ref()
                .is_some_and(|it| it.has_default_block)
        {
            all.push(
                Diagnostic::new(
                    "the kernel reads its thread's index, but each block had one thread",
                )
                .note("that is the default, and it hides every fault between a block's threads")
                .help("give the real size with `--block N`, or `--block 1` if one is meant")
                .warning(),
            );
        }
        all
    }

    /// What ran, what the verdict rests on, and the notes, one to a line.
    pub fn terms(&self) -> Vec<String> {
        let launch = self.launched.iter().map(|it| format!("launch: {it}"));
        launch.chain(self.remarks()).collect()
    }

    pub fn remarks(&self) -> Vec<String> {
        let assumptions = self.assumptions.iter().map(|it| format!("assumes: {it}"));
        let notes = self.notes.iter().map(|note| {
            let replays =
                Vec::from_iter(note.schedules.iter().map(|it| format!("`--replay {it}`")));
            match &replays[..] {
                [] => format!("note: {}", note.text),
                replays => format!("note: {} ({})", note.text, replays.join(" and ")),
            }
        });
        assumptions.chain(notes).collect()
    }

    /// The lines that lead up to the verdict.
    pub fn summary(&self) -> String {
        let mut lines = Vec::from_iter(self.output.lines().map(|it| format!("printed: {it}")));
        lines.extend(self.terms());
        lines.extend(self.coverage.iter().map(|run| run.words.clone()));
        if !self.uncomputed.is_empty() {
            let opcodes = Vec::from_iter(self.uncomputed.clone()).join(", ");
            lines.push(format!("left uncomputed: {opcodes}"));
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }

    pub fn json(&self) -> Value {
        let errors = self.compile_errors.iter().chain(&self.obstacles);
        json!({
            "verdict": self.verdict().to_string(),
            "launch": self.launched.as_ref().map(Launched::json),
            "exhaustive": self.extent() == Some(Extent::Exhaustive),
            "extent": self.extent(),
            "assumptions": self.assumptions,
            "notes": self.notes.iter().map(Note::json).collect::<Value>(),
            "schedules": self.schedules,
            "findings": self.findings_json(),
            "accepted": self.accepted.iter().map(|it| it.json(false)).collect::<Value>(),
            "rendered": self.rendered(),
            "summary": format!("{}verdict: {}\n", self.summary(), self.verdict()),
            "errors": errors.map(diagnostic_json).collect::<Value>(),
            "uncomputed": self.uncomputed,
            "output": self.output,
        })
    }
}

impl Note {
    fn json(&self) -> Value {
        let kind = match self.kind {
            RemarkKind::ResultsDiffer => "results_differ",
            RemarkKind::SearchedAgain => "searched_again",
            RemarkKind::Omitted => "omitted",
            _ => "other",
        };
        json!({ "kind": kind, "text": self.text, "schedules": self.schedules })
    }
}
