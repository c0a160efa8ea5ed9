//! The machine against the axioms, on one program.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, bail, ensure};
use txbarrier_machine::{Exploration, Kind, Module, Options};

use super::allowed::{Allowed, Needs};
use super::kernel::Kernel;
use super::program::{Outcome, Program};

/// What the machine finds in all its schedules.
pub struct Reached {
    pub outcomes: BTreeSet<Outcome>,
    pub race: Option<String>,
}

impl Reached {
    pub fn of(program: &Program) -> Result<Self> {
        let kernel = Kernel::single(program);
        let mut options = Options::default();
        options.exploration = Exploration::Exhaustive;
        options.outcomes = true;
        let module = Module::parse(&kernel.ptx())?;
        let report = txbarrier_machine::check(&module, &kernel.launch(), &options)?;
        if let Some(obstacle) = &report.obstacle {
            bail!("{}", obstacle.message);
        }
        let mut race = None;
        for finding in &report.findings {
            let words = format!("{}: {}", finding.rule, finding.message);
            ensure!(finding.rule.kind() == Kind::Race, words);
            race.get_or_insert(words);
        }
        ensure!(
            report.exhaustive || race.is_some(),
            "it left out some schedules"
        );
        let outcomes = report
            .outcomes
            .iter()
            .map(|it| kernel.outcome(it))
            .collect();
        Ok(Self { outcomes, race })
    }
}

/// A way to disagree, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    NoVerdict,
    FalseRace,
    Forbidden,
    MissedRace(Needs),
    MissedOutcome(Needs),
    /// A false race, between accesses that only Fence-SC order keeps apart.
    FenceScRace,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, clause) = match *self {
            Self::NoVerdict => ("gives no verdict, or another finding", ""),
            Self::FalseRace => ("finds a race where there is none", ""),
            Self::Forbidden => ("reaches a forbidden outcome", ""),
            Self::MissedRace(needs) => ("misses a race", needs.clause()),
            Self::MissedOutcome(needs) => ("misses an outcome", needs.clause()),
            Self::FenceScRace => ("finds a race that only Fence-SC order prevents", ""),
        };
        write!(f, "{what}{clause}")
    }
}

impl Needs {
    pub fn clause(self) -> &'static str {
        match self {
            Self::Nothing | Self::WeakOrder => "",
            Self::LoadBuffering => " that needs load buffering",
        }
    }
}

impl Fault {
    /// Whether the book names it among the machine's limits (`model.limits`).
    pub fn is_excepted(self) -> bool {
        match self {
            Self::MissedRace(needs) | Self::MissedOutcome(needs) => needs == Needs::LoadBuffering,
            _ => self == Self::FenceScRace,
        }
    }
}

/// The gravest fault, with its details.
pub fn disagreement(program: &Program, allowed: &Allowed) -> Option<(Fault, String)> {
    let reached = match Reached::of(program) {
        Ok(reached) => reached,
        Err(error) => return Some((Fault::NoVerdict, format!("{error:#}"))),
    };
    match (allowed.race, reached.race) {
        (Some(_), Some(_)) => return None,
        (None, Some(race)) if allowed.relies_on_fence_sc => {
            return Some((Fault::FenceScRace, race));
        }
        (None, Some(race)) => return Some((Fault::FalseRace, race)),
        (Some(needs), None) => return Some((Fault::MissedRace(needs), String::new())),
        (None, None) => {}
    }
    let forbidden = (reached.outcomes.iter())
        .filter(|&it| !allowed.outcomes.contains_key(it))
        .map(|it| (Fault::Forbidden, it));
    let missed = (allowed.outcomes.iter())
        .filter(|&(it, _)| !reached.outcomes.contains(it))
        .map(|(it, &needs)| (Fault::MissedOutcome(needs), it));
    let (fault, outcome) = forbidden.chain(missed).min()?;
    Some((fault, program.describe(outcome)))
}
