//! An example's three states, in words: compiled, explored, and run on a GPU.

use super::examine::Examined;
use super::hardware::{Hardware, Witness};
use super::html::{Text, joined};
use crate::example::Expectation;
use crate::run::{Extent, Status};

/// One state.
pub struct Evidence {
    pub mark: Mark,
    /// For the matrix, whose columns name the states.
    pub short: String,
    /// For the foot of the example.
    pub long: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Full,
    Partial,
    Absent,
    Failed,
}

impl Evidence {
    fn new(mark: Mark, short: impl Into<String>, long: impl Into<String>) -> Self {
        Self {
            mark,
            short: short.into(),
            long: long.into(),
        }
    }

    /// Some of its words, behind its mark.
    pub fn marked(&self, words: &str) -> String {
        let class = match self.mark {
            Mark::Full => "full",
            Mark::Partial => "partial",
            Mark::Absent => "absent",
            Mark::Failed => "failed",
        };
        format!(r#"<span class="state {class}">{}</span>"#, Text(words))
    }
}

pub fn of(examined: &Examined) -> [Evidence; 3] {
    if examined.compiled.is_skipped() {
        return [
            ("no nvcc", "Not compiled: this site was built without nvcc"),
            ("not run", "Not run"),
            ("unknown", "No code to look up in the hardware record"),
        ]
        .map(|(short, long)| Evidence::new(Mark::Absent, short, long));
    }
    [compiled(examined), explored(examined), ran(examined)]
}

fn expects_rejection(examined: &Examined) -> bool {
    let expect = &examined.compiled.example.directives.expect;
    matches!(expect, Expectation::CompileFail(_))
}

fn compiled(examined: &Examined) -> Evidence {
    let compiled = &examined.compiled;
    let targets = joined(compiled.ptx().map(|(arch, _)| arch), ", ");
    let compiler = compiled.example.language().compiler();
    match (expects_rejection(examined), examined.verdict.status) {
        (true, Status::Passed) => Evidence::new(
            Mark::Full,
            "rejected",
            format!("Rejected by {compiler}, as expected"),
        ),
        (true, _) => Evidence::new(Mark::Failed, "failed", "Not rejected as expected"),
        _ if compiled.ptx().count() < compiled.builds.len() => {
            Evidence::new(Mark::Failed, "failed", "Does not compile")
        }
        _ => Evidence::new(Mark::Full, &targets, format!("Compiled for {targets}")),
    }
}

fn explored(examined: &Examined) -> Evidence {
    let verdict = &examined.verdict;
    let (mark, short, long) = match verdict.status {
        _ if expects_rejection(examined) || examined.compiled.ptx().next().is_none() => {
            (Mark::Absent, "no code", "Nothing to explore")
        }
        Status::Passed => match verdict.extent {
            Some(Extent::Exhaustive) => (Mark::Full, "exhaustive", "Explored exhaustively"),
            Some(Extent::Allowed) => (
                Mark::Partial,
                "findings allowed",
                "Explored, with findings allowed",
            ),
            Some(Extent::Bounded) => (Mark::Partial, "sampled", "Explored by sampling"),
            Some(Extent::CutShort) | None => (
                Mark::Partial,
                "cut short",
                "Explored until the machine had to stop",
            ),
        },
        Status::Failed => (Mark::Failed, "failed", "Failed on the machine"),
        Status::NotRun => (Mark::Failed, "no verdict", "No verdict on the machine"),
    };
    Evidence::new(mark, short, long)
}

fn ran(examined: &Examined) -> Evidence {
    match &examined.hardware {
        Hardware::Ran(witnesses) => witnessed(examined, witnesses),
        Hardware::Stale { card } => {
            let long = format!("Stale: changed since it ran on {card}");
            Evidence::new(Mark::Partial, "stale", long)
        }
        Hardware::NotRun
            if examined.compiled.builds.keys().all(|it| it.is_blackwell())
                && !examined.compiled.builds.is_empty() =>
        {
            let long = "Has never run on hardware: it needs a Blackwell card";
            Evidence::new(Mark::Absent, "not run", long)
        }
        Hardware::NotRun => Evidence::new(Mark::Absent, "not run", "Not run on a GPU"),
        Hardware::Never => Evidence::new(Mark::Absent, "never", "Never run on a GPU"),
    }
}

fn witnessed(examined: &Examined, witnesses: &[Witness]) -> Evidence {
    let is_whole = |w: &Witness| w.entry.targets.len() == examined.compiled.builds.len();
    let describe = |witness: &Witness| {
        let Witness { card, driver, .. } = witness;
        if is_whole(witness) {
            format!("{card} (driver {driver})")
        } else {
            let targets = joined(&witness.entry.targets, ", ");
            format!("{card} (driver {driver}, only {targets})")
        }
    };
    if let Some(failed) = witnesses.iter().find(|w| w.entry.outcome != Status::Passed) {
        let long = format!("Failed on {}", describe(failed));
        return Evidence::new(Mark::Failed, "failed", long);
    }
    let mark = if witnesses.iter().any(is_whole) {
        Mark::Full
    } else {
        Mark::Partial
    };
    let cards = joined(witnesses.iter().map(|witness| &witness.card), ", ");
    let long = format!("Ran on {}", joined(witnesses.iter().map(describe), ", "));
    Evidence::new(mark, cards, long)
}
