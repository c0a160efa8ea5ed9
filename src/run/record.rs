//! The hardware record: which code has run on which card.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::gpu::Card;
use super::{Counts, Outcome, Status};
use crate::compile::{Compiled, ptx};
use crate::example::Arch;
use crate::files;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub runs: Vec<CardRun>,
}

/// What one kind of card did under one driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardRun {
    pub card: String,
    pub driver: String,
    /// By [`digest`].
    pub examples: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// These tell whose entry it was, once the example has changed.
    pub rules: Vec<String>,
    pub targets: Vec<Arch>,
    pub outcome: Status,
    #[serde(default, skip_serializing_if = "Counts::is_empty")]
    pub counts: Counts,
}

/// Names an example's code and directives. It ignores where the example stands, and the
/// directives that a GPU never sees.
pub fn digest(compiled: &Compiled) -> String {
    let directives = &compiled.example.directives;
    let launch = directives.launch.launch(None, Vec::new());
    let (grid, block, cluster) = (
        launch.grid,
        launch.block,
        launch.cluster.unwrap_or_default(),
    );
    let (shared, cooperative) = (launch.shared_bytes, launch.cooperative);
    let how = format!(
        "{grid} {block} {cluster} {shared} {cooperative} {}",
        directives.expect
    );
    let arguments = directives
        .arguments
        .iter()
        .map(|argument| argument.text.clone());
    let code = compiled.ptx().map(|(_, text)| ptx::canonical(text));
    let allowed = directives.litmus.iter().flat_map(|it| &it.allowed);
    let allowed = allowed.cloned().map(String::from);
    files::digest(
        [how]
            .into_iter()
            .chain(arguments)
            .chain(allowed)
            .chain(code),
    )
}

/// Two examples can have the same code, and one example can run twice. A failure of either stays.
fn add(examples: &mut BTreeMap<String, Entry>, digest: String, entry: Entry) {
    let has_failed = |known: &Entry| known.outcome == Status::Failed;
    if !examples.get(&digest).is_some_and(has_failed) {
        examples.insert(digest, entry);
    }
}

impl Default for Record {
    fn default() -> Self {
        Self {
            format: FORMAT,
            runs: Vec::new(),
        }
    }
}

impl Record {
    /// The record of the outcomes that were executed on `card`.
    pub fn of(card: &Card, outcomes: &[Outcome]) -> Self {
        let mut examples = BTreeMap::new();
        // In reverse, so that the first of two examples with the same code names the entry.
        for outcome in outcomes
            .iter()
            .rev()
            .filter(|outcome| !outcome.gpu.targets.is_empty())
        {
            let entry = Entry {
                rules: outcome.example.directives.rules.clone(),
                targets: outcome.gpu.targets.clone(),
                outcome: outcome.gpu.status,
                counts: outcome.gpu.counts.clone(),
            };
            add(&mut examples, outcome.digest.clone(), entry);
        }
        let run = CardRun {
            card: card.name.clone(),
            driver: card.driver.clone(),
            examples,
        };
        Self {
            format: FORMAT,
            runs: vec![run],
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path)?;
        files::parse_versioned(&text, FORMAT)
            .with_context(|| format!("cannot use the hardware record {}", path.display()))
    }

    /// Adds another record's entries, which win over its own, except over a failure.
    pub fn merge(&mut self, other: Self) {
        for run in other.runs {
            match self
                .runs
                .iter_mut()
                .find(|own| (&own.card, &own.driver) == (&run.card, &run.driver))
            {
                Some(own) => {
                    for (digest, entry) in run.examples {
                        add(&mut own.examples, digest, entry);
                    }
                }
                None => self.runs.push(run),
            }
        }
        self.runs
            .sort_by(|a, b| (&a.card, &a.driver).cmp(&(&b.card, &b.driver)));
    }

    /// Merges this into the file, which concurrent shards may share. With `replace`, the file's
    /// earlier entries for the same cards are dropped, since a whole run supersedes them.
    pub fn store(self, path: &Path, replace: bool) -> Result<()> {
        let json = |record| anyhow::Ok(serde_json::to_string_pretty(&record)? + "\n");
        if path.exists() && !path.is_file() {
            // A device or a pipe holds no earlier record.
            return files::write_atomically(path, json(self)?);
        }
        let folder = files::behind_links(path)?.with_file_name("");
        fs_err::create_dir_all(&folder)?;
        let _lock = files::lock(&folder)?;
        let mut stored = if path.metadata().is_ok_and(|file| file.len() > 0) {
            Self::read(path)?
        } else {
            Self::default()
        };
        stored
            .runs
            .retain(|old| !(replace && self.runs.iter().any(|new| new.card == old.card)));
        stored.merge(self);
        files::write_atomically(path, json(stored)?)
    }
}
