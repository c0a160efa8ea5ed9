//! Runs the tests that skeptic generates, one example each.
//!
//! `TXBARRIER_BUNDLE` names a bundle to run from, and `TXBARRIER_REQUIRE_GPU` makes a missing GPU
//! a failure.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::compile::{Compiled, Compiler};
use crate::diagnostic::Location;
use crate::example::{Example, Language};
use crate::read::Book;
use crate::run::{On, Runner, Status, bundle, gpu};

/// A book's examples, and the means to run them.
pub struct Harness {
    examples: Examples,
    runner: Runner,
}

enum Examples {
    Book(Box<Book>, Box<Compiler>),
    Bundle(Vec<Compiled>),
}

impl Harness {
    /// `worker` is a `txbarrier` executable. With a bundle, neither path needs to exist.
    pub fn open(book: &Path, worker: &Path) -> Result<Self> {
        let (examples, worker) = match env::var_os("TXBARRIER_BUNDLE").map(PathBuf::from) {
            Some(folder) => (
                Examples::Bundle(bundle::read(&folder)?),
                bundle::executable(&folder),
            ),
            None => {
                let book = Book::load(book)?;
                let compiler = Compiler::for_book(&book)?;
                (
                    Examples::Book(book.into(), compiler.into()),
                    worker.to_owned(),
                )
            }
        };
        let deadline = Duration::from_secs(gpu::Options::DEFAULT_DEADLINE_SECONDS);
        // A test cannot skip once it has started, so the machine always runs it too.
        let runner = Runner::new(On::Auto, gpu::Options { worker, deadline })?;
        if let (Some(_), Err(why)) = (env::var_os("TXBARRIER_REQUIRE_GPU"), runner.gpu()) {
            bail!("TXBARRIER_REQUIRE_GPU is set, and {why}");
        }
        Ok(Self { examples, runner })
    }

    /// The file and line of every Rust example, as the tool's own reader finds them.
    pub fn places(&self) -> Vec<(PathBuf, u32)> {
        let all = self.all().into_iter();
        all.filter(|example| example.language() == Language::Rust)
            .map(Example::location)
            .map(|location| (location.file.clone(), location.line))
            .collect()
    }

    /// Runs the example that skeptic extracted from a place, and says where it passed.
    pub fn run(&self, file: &str, line: u32, text: &str) -> Result<String> {
        let location = Location::new(file, line);
        let all = self.all();
        let index = all
            .iter()
            .position(|example| *example.location() == location);
        let index =
            index.with_context(|| format!("{location} is no example: run `txbarrier lint`"))?;
        ensure!(
            all[index]
                .source
                .text
                .split_whitespace()
                .eq(text.split_whitespace()),
            "{location} differs from what skeptic extracted: is the bundle out of date?"
        );
        let outcome = match &self.examples {
            Examples::Book(_, compiler) => self.runner.run(&compiler.compile(all[index])?),
            Examples::Bundle(compiled) => self.runner.run(&compiled[index]),
        };
        let faults: Vec<_> = outcome.diagnostics().map(ToString::to_string).collect();
        if !faults.is_empty() {
            bail!("{}", faults.join("\n\n"));
        }
        Ok(match outcome.gpu.status {
            Status::Passed => "passed on the machine and on the GPU".to_owned(),
            _ => format!(
                "passed on the machine; not run on a GPU, since {}",
                outcome.reason()
            ),
        })
    }

    fn all(&self) -> Vec<&Example> {
        match &self.examples {
            Examples::Book(book, _) => book.examples().collect(),
            Examples::Bundle(compiled) => compiled.iter().map(|c| &c.example).collect(),
        }
    }
}
