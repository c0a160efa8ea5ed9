//! `txbarrier test`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::options::{BookFolder, Deadline};
use crate::compile::{Compiled, Compiler};
use crate::console::outln;
use crate::diagnostic::{Diagnostic, Emit};
use crate::example::Language;
use crate::files::{ensure_distinct, write_atomically};
use crate::read::Book;
use crate::report::{Exit, SuiteReport};
use crate::run::record::Record;
use crate::run::{On, Outcome, Run, Runner, Selection, Status, bundle};
use crate::{coverage, lint, progress, site};

/// Compile a book's examples and run them
#[derive(clap::Parser)]
pub struct Test {
    #[command(flatten)]
    book: BookFolder,
    /// Where to run them
    #[arg(long, value_enum, default_value_t)]
    on: On,
    #[command(flatten)]
    selection: Selection,
    /// Run this bundle's examples, which needs no book and no Rust toolchain
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Add what ran on the GPU to this hardware record
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    deadline: Deadline,
}

/// The examples to run, and what was found on the way to them.
struct Suite {
    /// Absent if the examples come from a bundle.
    book: Option<Book>,
    examples: Vec<Compiled>,
    faults: Vec<Diagnostic>,
    compilations: usize,
}

impl Test {
    pub fn run(&self) -> Result<Exit> {
        let result = self.judge();
        if let (Err(error), Some(junit)) = (&result, &self.junit)
            && let Err(stale) = SuiteReport::retract_junit(junit, error)
        {
            Diagnostic::new(format!("{stale:#}")).emit();
        }
        result
    }

    fn judge(&self) -> Result<Exit> {
        let runner = Runner::new(self.on, self.deadline.gpu_options()?)?;
        if let (Some(_), Err(why)) = (&self.record, runner.gpu()) {
            bail!("there is nothing to record, since {why}");
        }
        let Suite {
            book,
            examples,
            faults,
            compilations,
        } = self.suite()?;
        self.spare_inputs(book.as_ref())?;
        let mut report = SuiteReport {
            outcomes: self.run_all(&runner, &examples),
            faults,
            card: runner
                .gpu()
                .map(|gpu| gpu.card().clone())
                .map_err(str::to_owned),
            compilations,
        };
        let own: Vec<_> = report
            .outcomes
            .iter()
            .flat_map(Outcome::diagnostics)
            .collect();
        report.faults.retain(|fault| !own.contains(&fault));
        if book.is_some() && self.on != On::Gpu {
            let runs = report.outcomes.iter().map(|outcome| &outcome.machine);
            site::remember(examples.iter().zip(runs))?;
        }
        // A function that only a failed or skipped example calls would be a false alarm.
        let all_explored = self.selection.is_whole()
            && report
                .outcomes
                .iter()
                .filter(|outcome| outcome.example.language() == Language::Rust)
                .all(|outcome| outcome.machine.status == Status::Passed);
        if let Some(book) = book.filter(|book| book.settings.coverage && all_explored) {
            report
                .faults
                .extend(coverage::unexecuted(&book, &report.outcomes)?);
        }
        self.publish(&report)?;

        let ran_on_gpu = report
            .outcomes
            .iter()
            .any(|outcome| outcome.gpu.status != Status::NotRun);
        if self.on == On::Gpu && !ran_on_gpu && report.exit() == Exit::Holds {
            Diagnostic::new("none of these examples can run on this GPU").emit();
            return Ok(Exit::NoVerdict);
        }
        Ok(report.exit())
    }

    fn suite(&self) -> Result<Suite> {
        if let Some(folder) = &self.bundle {
            let examples = self
                .selection
                .apply(bundle::read(folder)?, |c| &c.example)?;
            return Ok(Suite {
                book: None,
                examples,
                faults: Vec::new(),
                compilations: 0,
            });
        }
        let book = self.book.load()?;
        let faults = if self.selection.filter.is_some() {
            lint::consistency(&book)?
        } else {
            lint::all(&book)?
        };
        let selected = match self
            .selection
            .apply(book.examples().collect(), |example| example)
        {
            // The wanted example may be missing because of one of the faults.
            Err(_) if !faults.is_empty() => Vec::new(),
            selected => selected?,
        };
        ensure!(
            !faults.is_empty() || book.examples().next().is_some(),
            "the book has no examples"
        );
        let compiler = Compiler::for_book(&book)?;
        let examples = compiler.compile_all(selected)?;
        Ok(Suite {
            book: Some(book),
            examples,
            faults,
            compilations: compiler.invocations(),
        })
    }

    fn spare_inputs(&self, book: Option<&Book>) -> Result<()> {
        let Some(junit) = &self.junit else {
            return Ok(());
        };
        let mut inputs = (book.into_iter().flat_map(Book::files))
            .chain(self.bundle.as_deref().map(bundle::manifest))
            .chain(self.record.clone());
        inputs.try_for_each(|input| ensure_distinct(&input, junit))
    }

    fn run_all(&self, runner: &Runner, examples: &[Compiled]) -> Vec<Outcome> {
        let bar = progress::bar("Running", examples.len());
        let outcomes = examples.par_iter().with_max_len(1).map(|compiled| {
            let faults = lint::example(&compiled.example);
            let outcome = if faults.is_empty() {
                runner.run(compiled)
            } else {
                Outcome::new(
                    compiled,
                    Run::failed(faults),
                    Run::not_run("it has a fault"),
                )
            };
            if !self.json {
                progress::suspend(|| SuiteReport::print_outcome(&outcome));
            }
            bar.inc(1);
            outcome
        });
        let outcomes = outcomes.collect();
        bar.finish_and_clear();
        outcomes
    }

    fn publish(&self, report: &SuiteReport) -> Result<()> {
        report.emit_diagnostics();
        if let Some(path) = &self.junit {
            write_atomically(path, report.junit())?;
        }
        if let (Some(path), Ok(card)) = (&self.record, &report.card) {
            Record::of(card, &report.outcomes).store(path, self.selection.is_whole())?;
        }
        if self.json {
            outln!("{}", report.json());
        } else {
            report.print_summary();
        }
        Ok(())
    }
}
