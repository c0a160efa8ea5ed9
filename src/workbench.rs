//! What tests/evidence needs of the tool: a GPU that runs any PTX, and a book's examples built
//! against an altered crate.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use txbarrier_machine::{Exploration, Launch, Options};

use crate::compile::{Build, Compiled, Compiler, ptx};
use crate::example::{Arch, Example, Expectation, Values};
use crate::implementation::Implementation;
use crate::read::Book;
use crate::run::gpu::{self, Census, Ending, Job};
use crate::run::{Status, machine, static_checks};

/// The first CUDA device.
pub struct Gpu(gpu::Gpu);

impl Gpu {
    /// `worker` is an executable that passes `gpu-worker` on to [`crate::main`].
    pub fn open(worker: PathBuf, deadline: Duration) -> Result<Self> {
        gpu::Gpu::open(gpu::Options { worker, deadline }).map(Self)
    }

    /// The card's name and its driver's.
    pub fn card(&self) -> (&str, &str) {
        (&self.0.card().name, &self.0.card().driver)
    }

    /// Runs a kernel whose parameters are all buffers, and gives their final contents.
    pub fn run(&self, ptx: String, launch: Launch) -> Result<Vec<Vec<u8>>> {
        let job = Job {
            ptx,
            parameter_sizes: vec![size_of::<u64>(); launch.arguments.len()],
            launch,
            host: None,
            read_back: true,
        };
        match self.0.run(&job)? {
            Ending::Finished(buffers) => Ok(buffers),
            ending => bail!("the kernel did not finish: {ending:?}"),
        }
    }

    /// Launches a kernel many times on zeroed buffers, with the number of the launch as its last
    /// argument. Its last buffer is a row of outcomes, of `words` each: this counts them.
    pub fn count(
        &self,
        ptx: String,
        launch: Launch,
        launches: u32,
        words: usize,
    ) -> Result<BTreeMap<Vec<u32>, u64>> {
        let census = Census {
            ptx,
            launch,
            launches,
            outcome_bytes: words * size_of::<u32>(),
        };
        let values = |(bytes, count): (Vec<u8>, u64)| (Values::from_bytes(&bytes).0, count);
        match self.0.count(census)? {
            Ending::Counted(counts) => Ok(counts.into_iter().map(values).collect()),
            ending => bail!("the kernel did not finish: {ending:?}"),
        }
    }
}

/// One example that compiles, on one of its targets.
pub struct Case {
    example: Example,
    arch: Arch,
    pub ptx: String,
}

impl Case {
    /// Compiles the book's Rust examples against its crate. Each case comes with its
    /// example's number in the chapter, from 1.
    pub fn all_of(book: &Path) -> Result<Vec<(usize, Self)>> {
        let book = Book::load(book)?;
        let all = Compiler::for_book(&book)?.compile_all(book.rust_examples().collect())?;
        let chapters = all.chunk_by(|a, b| a.example.location().file == b.example.location().file);
        let mut cases = Vec::new();
        for (number, compiled) in chapters.flat_map(|chapter| (1..).zip(chapter)) {
            for (arch, ptx) in compiled.ptx() {
                let (example, ptx) = (compiled.example.clone(), ptx.to_owned());
                cases.push((number, Self { example, arch, ptx }));
            }
        }
        Ok(cases)
    }

    /// Its chapter, from the book's root.
    pub fn chapter(&self) -> &Path {
        &self.example.location().file
    }

    pub fn text(&self) -> &str {
        &self.example.source.text
    }

    pub fn rules(&self) -> &[String] {
        &self.example.directives.rules
    }

    /// 90 for sm_90.
    pub fn capability(&self) -> u32 {
        self.arch.capability()
    }

    pub fn is_checked(&self) -> bool {
        self.example.directives.checked
    }

    pub fn expects_ok(&self) -> bool {
        self.example.directives.expect == Expectation::Ok
    }

    /// The lines of its PTX that a few schedules execute.
    pub fn executed_lines(&self) -> Result<BTreeSet<u32>> {
        let mut options = Options::default();
        options.exploration = Exploration::Sample {
            seed: 0,
            schedules: 4,
        };
        Ok(machine::explore(&self.example, &self.ptx, options)?.executed_lines)
    }

    /// Whether `other` is its PTX, but for line information and generated names.
    pub fn has_code(&self, other: &str) -> bool {
        ptx::canonical(&self.ptx) == ptx::canonical(other)
    }

    /// Whether the machine would fail the example if this were its PTX.
    pub fn fails_on_machine(&self, ptx: &str) -> bool {
        machine::test(&self.with(ptx)).status == Status::Failed
    }

    /// Whether this PTX breaks one of its `ptx-has` or `ptx-lacks` directives.
    pub fn fails_ptx_checks(&self, ptx: &str) -> bool {
        !static_checks::faults(&self.with(ptx)).is_empty()
    }

    fn with(&self, ptx: &str) -> Compiled {
        Compiled {
            example: self.example.clone(),
            builds: [(self.arch, Build::Ptx(ptx.to_owned()))].into(),
        }
    }
}

/// Some version of the txbarrier crate.
pub struct Crate(Compiler);

impl Crate {
    /// The Rust files of the crate in `folder`, by their paths under its `src/`.
    pub fn read(folder: &Path) -> Result<BTreeMap<PathBuf, String>> {
        Ok(Implementation::load(Some(folder))?.files)
    }

    pub fn new(files: BTreeMap<PathBuf, String>) -> Result<Self> {
        Compiler::new(&Implementation { files }).map(Self)
    }

    /// The case's PTX, unless the crate or the example does not compile.
    pub fn build(&self, case: &Case) -> Result<Option<String>> {
        match self.0.build(&case.example, case.arch) {
            Ok(Build::Ptx(ptx)) => Ok(Some(ptx)),
            Ok(Build::Errors(_)) => Ok(None),
            Err(error) if error.to_string().contains("crate does not compile") => Ok(None),
            Err(error) => Err(error),
        }
    }
}
