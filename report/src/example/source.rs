//! The text of an example.

use serde::{Deserialize, Serialize};

use super::Language;
use crate::diagnostic::{Label, Location, line_of};
use crate::signature;

/// A program's text, and where it stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// The line before its first: the opening fence in a chapter, and 0 in a file of its own.
    pub location: Location,
    pub text: String,
    #[serde(default)]
    pub language: Language,
}

impl Source {
    pub fn rust(location: Location, text: String) -> Self {
        Self {
            location,
            text,
            language: Language::Rust,
        }
    }

    pub fn line_count(&self) -> u32 {
        self.text.lines().count() as u32
    }

    pub fn parameter_names(&self) -> Vec<Option<String>> {
        let start = self.text.find(match self.language {
            Language::Rust => "fn main(",
            Language::Cuda => "__global__",
        });
        signature::parameter_names(start.map_or("", |it| &self.text[it..]))
    }

    /// Points at a line counted from the program's start, or at the nearest one that it has.
    pub fn label(&self, line: u32) -> Label {
        let line = line.min(self.line_count()).max(1);
        Label {
            location: Location::new(&self.location.file, self.location.line + line),
            source: line_of(&self.text, line),
            remark: String::new(),
        }
    }
}
