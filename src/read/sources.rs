//! For whom a rule holds, and the documents that say so.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::files::read_text;

/// The documents that rules may cite, by name.
pub type Sources = BTreeMap<String, Document>;

/// One version of a standard, a manual or a library's documentation.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub version: String,
    url: String,
    /// For each section, the rest of its address.
    pub sections: BTreeMap<String, String>,
}

impl Document {
    /// The address of a section, or of the one that holds a paragraph such as `intro.races/17`.
    pub fn href(&self, section: &str) -> Option<String> {
        let paragraph = section.rsplit_once('/');
        let paragraph = paragraph.filter(|(_, number)| number.parse::<u32>().is_ok());
        let rest = self.sections.get(paragraph.map_or(section, |it| it.0))?;
        Some(format!("{}{rest}", self.url))
    }
}

pub fn load(path: &Path) -> Result<Sources> {
    toml::from_str(&read_text(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// A rule's `holds[..]`, such as `PTX 8.5, 8.7; cf libcu++ barrier`, or `here`.
#[derive(Debug, Default)]
pub struct Holds {
    /// Where the rule is stated. If nowhere, it is this specification's own.
    pub stated: Vec<Citation>,
    /// Passages that come near it, or that differ.
    pub compared: Vec<Citation>,
}

#[derive(Debug)]
pub struct Citation {
    pub document: String,
    pub sections: Vec<String>,
}

impl FromStr for Holds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut holds, mut is_own) = (Self::default(), false);
        for clause in text.split(';') {
            let words = clause.split([',', ' ']).filter(|word| !word.is_empty());
            match &Vec::from_iter(words)[..] {
                ["here"] => is_own = true,
                ["cf", words @ ..] => holds.compared.push(Citation::of(words)?),
                words => holds.stated.push(Citation::of(words)?),
            }
        }
        match (is_own, holds.stated.first()) {
            (true, Some(Citation { document, .. })) => Err(format!(
                "`here` means for this specification alone: drop it, or write `cf {document}`"
            )),
            (false, None) => Err("say for whom the rule holds: a document, or `here`".to_owned()),
            _ => Ok(holds),
        }
    }
}

impl Citation {
    fn of(words: &[&str]) -> Result<Self, String> {
        match words {
            [document, sections @ ..] if !sections.is_empty() => Ok(Self {
                document: (*document).to_owned(),
                sections: sections.iter().map(|&it| it.to_owned()).collect(),
            }),
            _ => Err("name a document and its section, as in `holds[PTX 8.5]`".to_owned()),
        }
    }
}
