//! Findings that a project has accepted, so that only new ones fail its CI.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use txbarrier_report::check::Identity;

use crate::files::{parse_versioned, read_text, write_atomically};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    findings: BTreeSet<Identity>,
}

/// The default accepts nothing.
#[derive(Default)]
pub struct Baseline {
    accepted: BTreeSet<Identity>,
    /// Where it is saved. It then accepts every finding.
    output: Option<PathBuf>,
}

impl Baseline {
    pub fn open(input: Option<&Path>, output: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| {
            parse_versioned::<File>(&read_text(path)?, FORMAT)
                .with_context(|| format!("cannot read the baseline {}", path.display()))
        };
        let file = input.map(read).transpose()?;
        Ok(Self {
            accepted: file.map(|it| it.findings).unwrap_or_default(),
            output: output.map(Path::to_owned),
        })
    }

    pub fn accepts(&mut self, finding: &Identity) -> bool {
        let is_listed = self.accepted.iter().any(|it| it.covers(finding));
        is_listed || self.output.is_some() && self.accepted.insert(finding.clone())
    }

    /// Writes what it was opened with and what it has accepted since, if it has an output.
    pub fn save(self) -> Result<()> {
        let Some(path) = &self.output else {
            return Ok(());
        };
        let file = File {
            format: FORMAT,
            findings: self.accepted,
        };
        write_atomically(path, serde_json::to_string_pretty(&file)? + "\n")
    }
}
