//! The `txbarrier` command, which tests and publishes the specification of GPU barriers.
//!
//! Data flows one way through the modules: `read` finds a book's rules and examples, `lint` checks
//! them, `compile` makes PTX, `run` executes it, and `report` and `site` present the outcomes.
//!
//! The command line is this crate's interface. The library exists for the project's own tests,
//! and may change in any release.

// The standard macros panic on a closed pipe; those of `console` do not.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod cli;
mod compile;
mod console;
mod coverage;
mod cuda;
mod diagnostic;
mod example;
mod files;
#[doc(hidden)]
pub mod harness;
mod host_script;
mod implementation;
mod lint;
#[doc(hidden)]
pub mod parsers;
mod progress;
mod read;
mod report;
mod run;
mod site;
#[doc(hidden)]
pub mod workbench;

#[doc(hidden)]
pub use cli::main;
