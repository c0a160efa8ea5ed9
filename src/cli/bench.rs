//! `txbarrier bench`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::options::{BookFolder, Cccl, Deadline};
use crate::bench::{self, Case, Programs, Results, Session, Suite, report};
use crate::console::outln;
use crate::diagnostic::{Diagnostic, Emit};
use crate::files::{read_text, write_atomically};
use crate::progress;
use crate::report::Exit;
use crate::run::gpu::Gpu;
use crate::run::{Extent, Status, machine};

/// Time the crate on a GPU, beside libcu++, cooperative groups and the bare instructions
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    book: BookFolder,
    /// Run this bundle's benchmarks, which needs no book and no Rust toolchain
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// Only the cases whose name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the results to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// Time nothing: run the crate's kernels on the machine, at a small shape
    #[arg(long, conflicts_with_all = ["output", "json"])]
    check: bool,
    /// Time nothing: remake the book's tables and charts from benches/results.json
    #[arg(long, conflicts_with_all = ["bundle", "filter", "output", "json", "check"])]
    report: bool,
    #[command(flatten)]
    cccl: Cccl,
    #[command(flatten)]
    deadline: Deadline,
}

impl Bench {
    pub fn run(&self) -> Result<Exit> {
        if self.report {
            return self.remake_report();
        }
        let programs = match &self.bundle {
            Some(folder) => Programs::from_bundle(folder)?,
            None => Programs::compile(&self.book.load()?)?,
        };
        let cases = self.select(programs.suite()?)?;
        if self.check {
            check(&programs, &cases)
        } else {
            self.measure(programs, &cases)
        }
    }

    fn select(&self, suite: Suite) -> Result<Vec<Case>> {
        let filter = self.filter.as_deref().unwrap_or_default();
        let (chosen, others): (Vec<_>, Vec<_>) = suite
            .cases
            .into_iter()
            .partition(|case| case.name.contains(filter));
        let names: Vec<_> = others.into_iter().map(|case| case.name).collect();
        ensure!(
            !chosen.is_empty(),
            "no case matches `{filter}`: there are {}",
            names.join(", ")
        );
        Ok(chosen)
    }

    /// A missed bar is shown, but only a kernel of ours that fails is a fault.
    fn measure(&self, mut programs: Programs, cases: &[Case]) -> Result<Exit> {
        let gpu = Gpu::open(self.deadline.gpu_options()?)?;
        if programs.peers.builds.is_empty() || !self.cccl.folders.is_empty() {
            programs.peers.compile(&self.cccl.folders)?;
        }
        let session = Session::new(&gpu, &programs)?;
        let mut results = Results::new(gpu.card(), &programs);
        let mut exit = Exit::Holds;
        self.print(&report::setup(&results));
        for case in cases {
            let rows = session.measure(case)?;
            if rows
                .iter()
                .any(|row| row.failure.is_some() && case.is_ours(&row.contender))
            {
                exit = Exit::Fault;
            }
            self.print(&report::figures(case, &rows));
            results.cases.insert(case.name.clone(), rows);
        }
        self.print(&report::bars(cases, &results));
        if let Some(path) = &self.output {
            write_atomically(path, results.json()?)?;
        }
        if self.json {
            outln!("{}", results.json()?.trim_end());
        }
        Ok(exit)
    }

    fn print(&self, paragraph: &str) {
        if !self.json {
            outln!("{paragraph}");
        }
    }

    fn remake_report(&self) -> Result<Exit> {
        let root = self.book.load()?.root;
        let suite = Suite::parse(&read_text(&root.join(bench::SUITE))?)?;
        let results = Results::read(&root.join(bench::RESULTS))?;
        let folder = root.join(bench::REPORT);
        for (name, text) in report::files(&suite, &results) {
            write_atomically(&folder.join(name), text)?;
        }
        progress::status("Wrote", folder.display());
        Ok(Exit::Holds)
    }
}

fn check(programs: &Programs, cases: &[Case]) -> Result<Exit> {
    let mut statuses = Vec::new();
    for case in cases {
        for (contender, form) in case.self_checking() {
            let run = machine::test(&programs.ours(form)?.compiled()?);
            run.diagnostics.iter().for_each(Diagnostic::emit);
            let word = match run.status {
                Status::Passed => run.extent.map_or("passed", Extent::word),
                Status::Failed => "FAILED",
                Status::NotRun => "no verdict",
            };
            outln!("{word:>12} {}: {contender}", case.name);
            statuses.push(run.status);
        }
    }
    Ok(if statuses.contains(&Status::Failed) {
        Exit::Fault
    } else if statuses.contains(&Status::NotRun) {
        Exit::NoVerdict
    } else {
        Exit::Holds
    })
}
