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
        let buffers = report.outcomes.iter().flatten();
        let outcomes = buffers.flat_map(|it| kernel.outcomes(it)).collect();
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
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, needs) = match *self {
            Self::NoVerdict => ("gives no verdict, or another finding", Needs::NoCycle),
            Self::FalseRace => ("finds a race where there is none", Needs::NoCycle),
            Self::Forbidden => ("reaches a forbidden outcome", Needs::NoCycle),
            Self::MissedRace(needs) => ("misses a race", needs),
            Self::MissedOutcome(needs) => ("misses an outcome", needs),
        };
        write!(f, "the machine {what}{}", needs.clause())
    }
}

impl Needs {
    pub fn clause(self) -> &'static str {
        match self {
            Self::NoCycle => "",
            Self::FenceCycle => " that needs a cycle through Fence-SC order",
            Self::LoadBuffering => " that needs load buffering",
        }
    }
}

impl Fault {
    /// Load buffering is the one exception: the machine reads only what has been written.
    pub fn is_excepted(self) -> bool {
        use Needs::LoadBuffering;
        [
            Self::MissedRace(LoadBuffering),
            Self::MissedOutcome(LoadBuffering),
        ]
        .contains(&self)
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
