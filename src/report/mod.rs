//! Results, for people and for programs.

mod baseline;
mod check;
mod found;
mod junit;
mod launch;
mod suite;

pub use baseline::Baseline;
pub use check::{CheckReport, Verdict};
pub use launch::Launched;
pub use suite::SuiteReport;

use std::process::ExitCode;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Holds = 0,
    Fault = 1,
    NoVerdict = 2,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// `count` and a noun that takes an s in the plural.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
