//! Results, for people and for programs.

mod baseline;
mod junit;
mod run;
mod suite;

pub use baseline::Baseline;
pub use run::RunReport;
pub use suite::SuiteReport;
pub use txbarrier_report::check::{CheckReport, Exit, Launched, Verdict, abbreviated};
pub use txbarrier_report::counted;
