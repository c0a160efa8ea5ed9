//! book.toml.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mdbook_driver::config::Config;
use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::{Diagnostic, Label, Location, nearest};
use crate::files::read_text;

/// The table `[preprocessor.txbarrier]`. A book needs none of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Settings {
    /// The folder of the txbarrier crate that the book shows and its examples use.
    #[serde(rename = "crate")]
    pub crate_folder: Option<PathBuf>,
    /// Whether every rule must be tested, and all of the crate shown and executed.
    pub coverage: bool,
    /// The name under which readers cite this text.
    pub edition: Option<String>,
    /// The hardware record.
    pub record: Option<PathBuf>,
    /// A file of the rule ids that have been released, one on each line.
    pub released_rules: Option<PathBuf>,
    /// A file of the documents that rules cite. With it, every rule must say for whom it holds.
    pub sources: Option<PathBuf>,
    /// The folder of the crate that puts the machine in the site's pages, as WebAssembly.
    pub wasm: Option<PathBuf>,
    /// For each retired rule id, the one that took its place.
    pub redirects: BTreeMap<String, String>,
}

/// The keys of the same table that mdBook reads.
const MDBOOK_KEYS: [&str; 5] = ["command", "before", "after", "renderers", "optional"];

/// The settings that switch checks on, and that no other table has a use for.
const CHECKS: [&str; 2] = ["coverage", "released-rules"];

/// The other settings, whose names other tables may use too.
const COMMON_NAMES: [&str; 6] = ["crate", "edition", "record", "redirects", "sources", "wasm"];

/// The folder of the chapters, and the settings.
pub fn load(root: &Path, faults: &mut Vec<Diagnostic>) -> Result<(PathBuf, Settings)> {
    let path = root.join("book.toml");
    let text = read_text(&path).with_context(|| format!("{} is not a book", root.display()))?;
    let mut parse = || -> Result<_> {
        let config: Config = text.parse()?;
        let mut table: toml::Table = config.get("preprocessor.txbarrier")?.unwrap_or_default();
        table.retain(|key, _| !MDBOOK_KEYS.contains(&key));
        let settings = table.try_into().context("in [preprocessor.txbarrier]")?;
        for (offset, message) in misplaced(DeTable::parse(&text)?.get_ref(), "") {
            let line = text[..offset].matches('\n').count() as u32 + 1;
            let label = Label::in_file(Location::new("book.toml", line), &text);
            let help = "did you mean `[preprocessor.txbarrier]`?";
            faults.push(Diagnostic::new(message).label(label).help(help));
        }
        Ok((path_clean::clean(config.book.src), settings))
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

/// The offset of each key that was meant for this tool and that mdBook would pass over, and why.
fn misplaced(table: &DeTable, path: &str) -> Vec<(usize, String)> {
    let command = table.get("command").and_then(|it| it.get_ref().as_str());
    let runs_this_tool =
        command.map(|it| it.contains("txbarrier") || it.trim_end().ends_with(" preprocess"));
    let is_this_tools = runs_this_tool.unwrap_or(path.to_lowercase().contains("txbarrier"));
    let is_setting = |name: &str| {
        CHECKS.contains(&name) && runs_this_tool != Some(false)
            || COMMON_NAMES.contains(&name) && is_this_tools
    };
    let mut found = Vec::new();
    for (key, value) in table {
        let (name, offset) = (&**key.get_ref(), key.span().start);
        let full = format!("{path}{name}");
        match value.get_ref() {
            _ if full == "preprocessor.txbarrier" => {}
            DeValue::Table(_) if nearest(name, ["txbarrier"]).is_some() => {
                found.push((offset, format!("nothing reads the table `[{full}]`")));
            }
            DeValue::Table(inner) if !(is_this_tools && is_setting(name)) => {
                found.extend(misplaced(inner, &format!("{full}.")));
            }
            _ if is_setting(name) => found.push((offset, format!("nothing reads `{full}`"))),
            _ => {}
        }
    }
    found
}
