//! What became of one example.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Extent, record};
use crate::compile::Compiled;
use crate::diagnostic::{Diagnostic, Location};
use crate::example::{Arch, Example, Scope, Values};

/// How often a litmus test had each outcome, at each scope.
pub type Counts = BTreeMap<Scope, BTreeMap<Values, u64>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    #[default]
    NotRun,
}

/// One example in one place, the machine or a GPU, over all its targets.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub status: Status,
    /// The targets whose PTX was executed.
    pub targets: Vec<Arch>,
    /// Why it did not run, or not for every target.
    pub reason: Option<String>,
    /// Why it failed, or why it was run and got no verdict.
    pub diagnostics: Vec<Diagnostic>,
    /// On the machine: the least that was covered on any target.
    pub extent: Option<Extent>,
    /// On the machine: what the verdict rests on.
    pub assumptions: Vec<String>,
    /// On the machine: whether it hangs, races or is undefined, and so must stay off a GPU.
    pub unsafe_for_gpu: bool,
    /// On the machine: the lines of the crate that were executed, for each target.
    pub crate_lines: BTreeMap<Arch, BTreeSet<Location>>,
    /// On a GPU: what a litmus test gave, on all targets together.
    pub counts: Counts,
}

impl Run {
    pub fn passed(targets: Vec<Arch>) -> Self {
        Self {
            status: Status::Passed,
            targets,
            ..Self::default()
        }
    }

    pub fn failed(diagnostics: Vec<Diagnostic>) -> Self {
        Self {
            status: Status::Failed,
            diagnostics,
            ..Self::default()
        }
    }

    pub fn not_run(reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::default()
        }
    }

    pub fn is_exhaustive(&self) -> bool {
        self.extent == Some(Extent::Exhaustive)
    }

    /// It should have run, and could not be judged.
    pub fn no_verdict(diagnostic: Diagnostic) -> Self {
        let reason = Some(diagnostic.message.clone());
        Self {
            reason,
            diagnostics: vec![diagnostic],
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub example: Example,
    /// The targets that it compiled for.
    pub compiled: Vec<Arch>,
    /// Its name in the hardware record.
    pub digest: String,
    pub machine: Run,
    pub gpu: Run,
}

impl Outcome {
    pub fn new(compiled: &Compiled, machine: Run, gpu: Run) -> Self {
        Self {
            example: compiled.example.clone(),
            compiled: compiled.ptx().map(|(arch, _)| arch).collect(),
            digest: record::digest(compiled),
            machine,
            gpu,
        }
    }

    /// Failed if it failed anywhere, and otherwise passed if it passed somewhere.
    pub fn status(&self) -> Status {
        match (self.machine.status, self.gpu.status) {
            (Status::Failed, _) | (_, Status::Failed) => Status::Failed,
            (Status::NotRun, Status::NotRun) => Status::NotRun,
            _ => Status::Passed,
        }
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.machine.diagnostics.iter().chain(&self.gpu.diagnostics)
    }

    /// Why it did not run.
    pub fn reason(&self) -> &str {
        let reasons = [&self.gpu.reason, &self.machine.reason];
        let first = usize::from(!self.machine.diagnostics.is_empty());
        reasons[first].as_deref().unwrap_or_default()
    }
}
