//! Compiles examples in CUDA C++ with nvcc.
//!
//! Nearly all of nvcc's time goes on the headers. So examples with the same headers and target
//! share one `unit`, and `split` takes each one's module out of the result.

mod errors;
mod split;
mod unit;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rayon::prelude::*;
use regex::Regex;

use super::{Build, Cache, ptx};
use crate::example::{Arch, Example, Expectation};
use crate::files::digest;

/// Why an example has no builds.
pub const NO_NVCC: &str = "it needs nvcc 13 or later on the PATH";

const FLAGS: &[&str] = &["-ptx", "-lineinfo", "-std=c++17", "-Werror=all-warnings"];

/// The variables that change what nvcc does.
const VARIABLES: [&str; 3] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];

/// One example, for one of its targets.
pub type Job<'a> = (&'a Example, Arch);

pub struct Nvcc {
    /// Of all that a build depends on, but for the job.
    digest: String,
}

impl Nvcc {
    /// The one on the PATH, if its libcu++ is new enough.
    pub fn find() -> Option<Self> {
        static RELEASE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"release (\d+)\.").expect("it is valid"));
        let output = Command::new("nvcc").arg("--version").output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout);
        let major: u32 = RELEASE.captures(&version)?[1].parse().ok()?;
        let variables = VARIABLES.map(|name| std::env::var(name).unwrap_or_default());
        let parts = [&version, unit::PRELUDE, split::REVISION].into_iter();
        let parts = parts.chain(FLAGS.iter().copied());
        let digest = digest(parts.chain(variables.iter().map(String::as_str)));
        (major >= 13).then_some(Self { digest })
    }

    /// The build of each job, and how many of them were not in the cache.
    pub fn build_all(&self, cache: &Cache, jobs: &[Job]) -> Result<(Vec<Build>, usize)> {
        let key = |&(example, arch): &Job| {
            digest([&self.digest, &arch.to_string(), &example.source.text])
        };
        let mut builds = BTreeMap::new();
        let mut batches = BTreeMap::<_, Vec<Job>>::new();
        for job @ &(example, arch) in jobs {
            if let Some(build) = cache.get::<Build>("builds", &key(job)) {
                builds.insert(key(job), build);
                continue;
            }
            let fails = matches!(example.directives.expect, Expectation::CompileFail(_));
            let batch = (arch, unit::headers(example), fails.then(|| key(job)));
            batches.entry(batch).or_default().push(*job);
        }
        let batches = Vec::from_iter(batches.into_values());
        let made = batches.par_iter().map(|batch| build_together(batch));
        let made = made.collect::<Result<Vec<_>>>()?.concat();
        let count = made.len();
        for (job, mut build) in batches.iter().flatten().zip(made) {
            if let (Build::Ptx(text), Some(count)) = (&mut build, job.0.directives.max_registers) {
                *text = ptx::with_max_registers(text, count);
            }
            cache.insert("builds", &key(job), &build)?;
            builds.insert(key(job), build);
        }
        let in_order = jobs.iter().map(|job| builds[&key(job)].clone());
        Ok((in_order.collect(), count))
    }
}

/// A batch that fails is halved, until each error is known to be one example's own.
fn build_together(batch: &[Job]) -> Result<Vec<Build>> {
    let (first, arch) = batch[0];
    let examples = Vec::from_iter(batch.iter().map(|&(example, _)| example));
    let folder = tempfile::tempdir()?;
    fs_err::write(folder.path().join("unit.cu"), unit::text(&examples))?;
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(folder.path()).args(FLAGS);
    let output = nvcc.arg(format!("-arch={arch}")).arg("unit.cu").output()?;
    if output.status.success() {
        let emitted = fs_err::read_to_string(folder.path().join("unit.ptx"))?;
        let module = split::Module::parse(&emitted);
        let builds = (0..batch.len()).map(|index| match module.example(&unit::namespace(index)) {
            Some(ptx) => Build::Ptx(ptx),
            None => Build::Errors(vec![errors::no_kernel()]),
        });
        return Ok(builds.collect());
    }
    let errors = errors::parse(&output);
    let errors = errors.with_context(|| format!("cannot compile {}", first.location()))?;
    if batch.len() == 1 {
        return Ok(vec![Build::Errors(errors)]);
    }
    let (front, back) = batch.split_at(batch.len() / 2);
    let (front, back) = rayon::join(|| build_together(front), || build_together(back));
    Ok([front?, back?].concat())
}
