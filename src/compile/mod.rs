//! Compiles examples to PTX with rustc or nvcc, and remembers the results.

mod cache;
mod cuda;
mod entry;
mod errors;
mod fields;
mod inputs;
mod libraries;
mod litmus;
pub mod ptx;
mod sealed;
pub mod toolchain;

#[path = "runtime/failure.rs"]
pub mod failure;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use cache::Cache;
pub use cuda::NO_NVCC;
pub use entry::{EARLIER_KERNEL, HOST_KERNEL, KERNEL};
pub use errors::CompileError;
pub use sealed::Sealed;

use self::cuda::Nvcc;
use self::entry::EXAMPLE_FILE;
use self::inputs::Inputs;
use self::libraries::{Libraries, Variant};
use crate::example::{Arch, Example, Language};
use crate::files::digest;
use crate::implementation::Implementation;
use crate::progress;
use crate::read::Book;

/// What the compiler made of one example for one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Build {
    Ptx(String),
    Errors(Vec<CompileError>),
}

/// An example with its build for each of its targets.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub example: Example,
    pub builds: BTreeMap<Arch, Build>,
}

impl Compiled {
    /// Whether there was no compiler for it, so that it has no builds.
    pub fn is_skipped(&self) -> bool {
        self.builds.is_empty()
    }

    /// The PTX for each target that compiled, oldest first.
    pub fn ptx(&self) -> impl DoubleEndedIterator<Item = (Arch, &str)> {
        self.builds.iter().filter_map(|(&arch, build)| match build {
            Build::Ptx(ptx) => Some((arch, ptx.as_str())),
            Build::Errors(_) => None,
        })
    }
}

/// Compiles examples against one version of the crate. rustc is not needed for what is cached.
pub struct Compiler {
    cache: Cache,
    libraries: Libraries,
    fields: fields::Fields,
    invocations: AtomicUsize,
}

impl Compiler {
    pub fn new(implementation: &Implementation) -> Result<Self> {
        let cache = Cache::open()?;
        let libraries = Libraries::new(&cache, implementation);
        Ok(Self {
            cache,
            libraries,
            fields: fields::Fields::of(implementation),
            invocations: AtomicUsize::new(0),
        })
    }

    pub fn for_book(book: &Book) -> Result<Self> {
        Self::new(&Implementation::load(book.crate_folder().as_deref())?)
    }

    /// How many builds were not in the cache.
    pub fn invocations(&self) -> usize {
        self.invocations.load(Ordering::Relaxed)
    }

    /// Compiles on every core, and shows progress. Without nvcc, examples in C++ are skipped.
    pub fn compile_all(&self, examples: Vec<&Example>) -> Result<Vec<Compiled>> {
        let bar = progress::bar("Compiling", examples.len());
        let (rust, cuda): (Vec<_>, Vec<_>) =
            (examples.iter().copied()).partition(|example| example.language() == Language::Rust);
        let rust = rust.into_par_iter().with_max_len(1);
        let rust = rust.map(|it| self.compile(it)).inspect(|_| bar.inc(1));
        let (rust, cuda) = rayon::join(
            || rust.collect::<Result<Vec<_>>>(),
            || self.compile_cuda(&cuda),
        );
        bar.finish_and_clear();
        let (mut rust, mut cuda) = (rust?.into_iter(), cuda?.into_iter());
        let in_order = examples.iter().filter_map(|it| match it.language() {
            Language::Rust => rust.next(),
            Language::Cuda => cuda.next(),
        });
        Ok(in_order.collect())
    }

    fn compile_cuda(&self, examples: &[&Example]) -> Result<Vec<Compiled>> {
        let jobs = examples.iter().flat_map(|&example| {
            let archs = example.directives.archs.iter();
            archs.map(move |&arch| (example, arch))
        });
        let builds = match examples {
            [] => None,
            _ => self.run_nvcc(&Vec::from_iter(jobs))?,
        };
        let mut builds = builds.into_iter().flatten();
        let compiled = examples.iter().map(|&example| Compiled {
            example: example.clone(),
            builds: (example.directives.archs.iter().copied())
                .zip(&mut builds)
                .collect(),
        });
        Ok(compiled.collect())
    }

    fn run_nvcc(&self, jobs: &[cuda::Job]) -> Result<Option<Vec<Build>>> {
        let Some(nvcc) = Nvcc::find() else {
            return Ok(None);
        };
        let (builds, fresh) = nvcc.build_all(&self.cache, jobs)?;
        self.invocations.fetch_add(fresh, Ordering::Relaxed);
        Ok(Some(builds))
    }

    pub fn compile(&self, example: &Example) -> Result<Compiled> {
        let archs = example.directives.archs.par_iter();
        let builds = archs.map(|&arch| Ok((arch, self.build(example, arch)?)));
        Ok(Compiled {
            example: example.clone(),
            builds: builds.collect::<Result<_>>()?,
        })
    }

    pub fn build(&self, example: &Example, arch: Arch) -> Result<Build> {
        match example.language() {
            Language::Rust => self.build_rust(example, arch),
            Language::Cuda => {
                let builds = self.run_nvcc(&[(example, arch)])?;
                let file = example.location().file.display();
                let mut builds =
                    builds.with_context(|| format!("cannot compile {file}: {NO_NVCC}"))?;
                Ok(builds.remove(0))
            }
        }
    }

    fn build_rust(&self, example: &Example, arch: Arch) -> Result<Build> {
        let variant = Variant {
            arch,
            checked: example.directives.checked,
        };
        let program = entry::program(example)?;
        let key = digest([self.libraries.digest(), &variant.to_string(), &program.text]);
        let stored = self.cache.get::<(Build, Inputs)>("builds", &key);
        if let Some((build, _)) = stored.filter(|(_, inputs)| inputs.are_unchanged()) {
            return Ok(build);
        }
        self.invocations.fetch_add(1, Ordering::Relaxed);
        let (folder, started) = (tempfile::tempdir()?, SystemTime::now());
        let mut build = self.run_rustc(folder.path(), &program, variant)?;
        if let (Build::Ptx(text), Some(count)) = (&mut build, example.directives.max_registers) {
            *text = ptx::with_max_registers(text, count);
        }
        // rustc does not list a file that it could not read.
        let lacks_a_file =
            matches!(&build, Build::Errors(errors) if errors.iter().any(|e| e.may_lack_a_file()));
        let inputs = Inputs::of_compilation(folder.path(), started);
        if let Some(inputs) = inputs.filter(|_| !lacks_a_file) {
            self.cache.insert("builds", &key, &(&build, inputs))?;
        }
        Ok(build)
    }

    fn run_rustc(
        &self,
        folder: &Path,
        program: &entry::Program,
        variant: Variant,
    ) -> Result<Build> {
        let mut rustc = self.libraries.rustc_for_example(variant)?;
        fs_err::write(folder.join(EXAMPLE_FILE), &program.text)?;
        let output = rustc
            .current_dir(folder)
            .args(entry::FLAGS)
            .arg(EXAMPLE_FILE)
            .output()?;
        if !output.status.success() {
            // rustc blames the example's `use` for a library that is gone.
            self.libraries.ensure_unchanged(variant)?;
            return errors::parse(&output).map(Build::Errors);
        }
        let emitted = fs_err::read_to_string(folder.join("example.s"))?;
        Ok(Build::Ptx(ptx::tidy(&emitted, &self.fields, |line| {
            program.own_line(line)
        })))
    }
}
