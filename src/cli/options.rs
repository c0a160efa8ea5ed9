//! Arguments that several commands take.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use txbarrier_machine::Options;
use txbarrier_report::input::Allowed;

use crate::compile::Compiler;
use crate::diagnostic::{Diagnostic, Emit, Location};
use crate::example::{Example, Language, Source};
use crate::files::read_text;
use crate::implementation::Implementation;
use crate::read::Book;
use crate::report::Baseline;
use crate::run::explain::source_line;
use crate::run::gpu;

#[derive(Args)]
pub struct BookFolder {
    /// A folder with a book.toml
    #[arg(default_value = ".")]
    book: PathBuf,
}

impl BookFolder {
    pub fn load(&self) -> Result<Book> {
        Book::load(&self.book)
    }
}

#[derive(Args)]
pub struct CrateFolder {
    /// Compile against the txbarrier crate in this folder, not the tool's own copy
    #[arg(long = "crate", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl CrateFolder {
    pub fn compiler(&self) -> Result<Compiler> {
        Compiler::new(&Implementation::load(self.folder.as_deref())?)
    }
}

/// How `check` and `run` set up the machine.
#[derive(Args)]
pub struct MachineFlags {
    /// The card's multiprocessors, which bound the blocks that run at once [default: 132 on sm_90]
    #[arg(long, value_name = "N")]
    pub sms: Option<NonZeroU32>,
    /// Leave out the findings of this rule, or with `contested` those of every contested rule
    #[arg(long, value_name = "RULE")]
    allow: Vec<Allowed>,
}

impl MachineFlags {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.allow = self.allow.iter().flat_map(|it| it.0.clone()).collect();
        options.sms = self.sms;
        options.source_reader = Some(source_line);
        options
    }
}

/// The findings that may be either errors or warnings.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Findings {
    Contested,
}

#[derive(Args)]
pub struct BaselineFlags {
    /// Accept the findings that this file lists, so that only new ones count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept every finding, and list them in this file, with those of `--baseline`
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
}

impl BaselineFlags {
    pub fn is_given(&self) -> bool {
        self.baseline.is_some() || self.write_baseline.is_some()
    }

    pub fn open(&self) -> Result<Baseline> {
        Baseline::open(self.baseline.as_deref(), self.write_baseline.as_deref())
    }
}

#[derive(Args)]
pub struct Cccl {
    /// Build the benchmarks' peers with the libcu++ in this include folder, as well as with nvcc's
    #[arg(long = "cccl", value_name = "DIR", env = "TXBARRIER_CCCL")]
    pub folders: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Deadline {
    /// How long one kernel may run on a GPU
    #[arg(long = "deadline", value_name = "SECONDS")]
    #[arg(default_value_t = gpu::Options::DEFAULT_DEADLINE_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    seconds: u64,
}

impl Deadline {
    pub fn gpu_options(&self) -> Result<gpu::Options> {
        let deadline = Duration::from_secs(self.seconds);
        Ok(gpu::Options {
            worker: std::env::current_exe()?,
            deadline,
        })
    }
}

/// Reads an example that is a file of its own.
pub fn read_example(path: &Path) -> Result<Example> {
    match Example::parse(Source {
        location: Location::new(path, 0),
        text: read_text(path)?,
        language: Language::of_file(path),
    }) {
        Ok(example) => Ok(example),
        Err(faults) => {
            faults.iter().for_each(Diagnostic::emit);
            bail!("cannot read the directives of {}", path.display())
        }
    }
}
