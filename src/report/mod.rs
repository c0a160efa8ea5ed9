//! Results, for people and for programs.

mod baseline;
mod check;
mod found;
mod junit;
mod launch;
mod run;
mod suite;

pub use baseline::Baseline;
pub use check::{CheckReport, Verdict};
pub use launch::{Launched, abbreviated};
pub use run::RunReport;
pub use suite::SuiteReport;

use std::process::ExitCode;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Holds,
    Fault,
    NoVerdict,
    /// As the program did that `run` found no fault in.
    Program(u8),
}

impl Exit {
    pub fn status(self) -> u8 {
        match self {
            Self::Holds => 0,
            Self::Fault => 1,
            Self::NoVerdict => 2,
            Self::Program(status) => status,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.status())
    }
}

/// `count` and a noun whose plural is regular.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("ch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}
