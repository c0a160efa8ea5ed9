//! `txbarrier bundle`.

use std::path::PathBuf;

use anyhow::Result;

use super::lint::report_faults;
use super::options::{BookFolder, Cccl};
use crate::bench::{self, Programs};
use crate::compile::{Compiler, NO_NVCC};
use crate::diagnostic::Emit;
use crate::progress;
use crate::report::{Exit, counted};
use crate::run::{bundle, static_checks};

/// Write everything that a GPU host with no Rust toolchain needs to test a book
#[derive(clap::Args)]
pub struct Bundle {
    #[command(flatten)]
    book: BookFolder,
    /// The bundle's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    cccl: Cccl,
}

impl Bundle {
    pub fn run(&self) -> Result<Exit> {
        let book = self.book.load()?;
        if report_faults(&book)? == Exit::Fault {
            return Ok(Exit::Fault);
        }
        let examples = Compiler::for_book(&book)?.compile_all(book.examples().collect())?;
        let faults: Vec<_> = examples.iter().flat_map(static_checks::faults).collect();
        if !faults.is_empty() {
            faults.iter().for_each(|fault| fault.emit());
            return Ok(Exit::Fault);
        }
        let skipped = examples.iter().filter(|it| it.is_skipped()).count();
        if skipped > 0 {
            let skipped = counted(skipped, "example");
            progress::status("Not compiled", format!("{skipped} in C++: {NO_NVCC}"));
        }
        let count = counted(examples.len(), "example");
        if book.root.join(bench::SUITE).exists() {
            let mut programs = Programs::compile(&book)?;
            programs.peers.compile(&self.cccl.folders)?;
            programs.write_to_bundle(&self.output)?;
        }
        bundle::write(&self.output, examples)?;
        let (tool, folder) = (bundle::executable(&self.output), self.output.display());
        progress::status(
            "Bundled",
            format!("{count}; run `{} test --bundle {folder}`", tool.display()),
        );
        Ok(Exit::Holds)
    }
}
