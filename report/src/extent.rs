//! How much of a launch's behaviour a run on the machine vouches for.

use serde::{Deserialize, Serialize};
use txbarrier_machine::Report;

/// Weakest first, so that the least of several runs stands for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// Some schedule could not be followed to its end.
    CutShort,
    /// Some schedules were not tried.
    Bounded,
    /// The search ran to its end, but left out findings of an allowed rule, or blocks.
    Allowed,
    /// The only one that makes `ok` a proof.
    Exhaustive,
}

impl Extent {
    pub fn of(report: &Report) -> Self {
        if report.exhaustive {
            Self::Exhaustive
        } else if report.searched_all {
            Self::Allowed
        } else if report.obstacle.is_some() {
            Self::CutShort
        } else {
            Self::Bounded
        }
    }

    /// What was done with a program, for a list of many.
    pub fn word(self) -> &'static str {
        match self {
            Self::CutShort => "cut short",
            Self::Bounded => "sampled",
            Self::Allowed => "findings allowed",
            Self::Exhaustive => "explored",
        }
    }
}
