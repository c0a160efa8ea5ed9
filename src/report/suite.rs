//! The result of `txbarrier test`.

use serde_json::{Value, json};

use super::{Exit, counted};
use crate::console::outln;
use crate::diagnostic::{Diagnostic, Emit, diagnostic_json};
use crate::run::gpu::Card;
use crate::run::{Extent, Outcome, Run, Status};

pub struct SuiteReport {
    /// Faults of the book, rather than of one example's run.
    pub faults: Vec<Diagnostic>,
    pub outcomes: Vec<Outcome>,
    /// The card, or why none was used.
    pub card: Result<Card, String>,
    /// How many builds were not in the cache.
    pub compilations: usize,
}

impl SuiteReport {
    pub fn count(&self, status: Status) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.status() == status)
            .count()
    }

    pub fn exit(&self) -> Exit {
        if !self.faults.is_empty() || self.count(Status::Failed) > 0 {
            Exit::Fault
        } else if self
            .outcomes
            .iter()
            .any(|outcome| outcome.diagnostics().next().is_some())
        {
            Exit::NoVerdict
        } else {
            Exit::Holds
        }
    }

    /// One line for an example, as soon as it is done.
    pub fn print_outcome(outcome: &Outcome) {
        let word = match outcome.status() {
            Status::Passed => "\x1b[1;32m      passed",
            Status::Failed => "\x1b[1;31m      FAILED",
            Status::NotRun => "\x1b[1;33m     not run",
        };
        let mut remarks = Vec::from_iter(outcome.machine.extent.map(Extent::word));
        if !outcome.gpu.targets.is_empty() {
            remarks.push("GPU");
            remarks.extend(outcome.gpu.reason.as_deref());
        }
        if outcome.status() == Status::NotRun {
            remarks.push(outcome.reason());
        }
        let directives = &outcome.example.directives;
        let (place, rules) = (outcome.example.location(), directives.rules.join(", "));
        let expect = directives.expect.word();
        let remarks = [expect.as_str()]
            .into_iter()
            .chain(remarks)
            .collect::<Vec<_>>()
            .join("; ");
        outln!("{word}\x1b[0m {place} {rules} ({remarks})");
    }

    pub fn emit_diagnostics(&self) {
        let of_runs = self.outcomes.iter().flat_map(Outcome::diagnostics);
        self.faults.iter().chain(of_runs).for_each(Diagnostic::emit);
    }

    pub fn print_summary(&self) {
        let explored = self.passed_runs(|outcome| &outcome.machine);
        if !explored.is_empty() {
            let exhaustive = explored.iter().filter(|run| run.is_exhaustive()).count();
            outln!(
                "Machine: {} passed, {exhaustive} of them explored exhaustively",
                explored.len()
            );
        }
        match &self.card {
            Ok(Card { name, driver, .. }) => {
                let passed = self.passed_runs(|outcome| &outcome.gpu).len();
                outln!("GPU: {passed} passed on {name}, driver {driver}");
            }
            Err(why) => outln!("GPU: compiled only, since {why}"),
        }
        if !self.faults.is_empty() {
            outln!("Book: {}", counted(self.faults.len(), "fault"));
        }
        let [passed, failed, not_run] =
            [Status::Passed, Status::Failed, Status::NotRun].map(|status| self.count(status));
        outln!("{passed} passed, {failed} failed, {not_run} not run");
    }

    fn passed_runs(&self, place: impl Fn(&Outcome) -> &Run) -> Vec<&Run> {
        let runs = self.outcomes.iter().map(place);
        runs.filter(|run| run.status == Status::Passed && !run.targets.is_empty())
            .collect()
    }

    pub fn json(&self) -> Value {
        let card = self.card.as_ref().ok();
        json!({
            "passed": self.count(Status::Passed),
            "failed": self.count(Status::Failed),
            "not_run": self.count(Status::NotRun),
            "compilations": self.compilations,
            "card": card.map(|card| &card.name),
            "driver": card.map(|card| &card.driver),
            "faults": self.faults.iter().map(diagnostic_json).collect::<Value>(),
            "examples": self.outcomes.iter().map(outcome_json).collect::<Value>(),
        })
    }
}

fn outcome_json(outcome: &Outcome) -> Value {
    let (location, directives) = (outcome.example.location(), &outcome.example.directives);
    json!({
        "file": location.file.to_string_lossy(),
        "line": location.line,
        "language": outcome.example.language(),
        "rules": directives.rules,
        "expect": directives.expect.word(),
        "status": outcome.status(),
        "compiled": outcome.compiled,
        "digest": outcome.digest,
        "machine": outcome.machine.status,
        "exhaustive": outcome.machine.is_exhaustive(),
        "extent": outcome.machine.extent,
        "assumptions": outcome.machine.assumptions,
        "gpu": outcome.gpu.status,
        "gpu_targets": outcome.gpu.targets,
        "gpu_counts": outcome.gpu.counts,
        "gpu_skip": outcome.gpu.reason,
        "faults": outcome.diagnostics().map(diagnostic_json).collect::<Value>(),
    })
}
