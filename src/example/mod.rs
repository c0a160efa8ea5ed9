//! An example: a whole device program, with directives that say how to run it and what to expect.

mod argument;
mod directives;
mod expectation;
mod language;
mod shape;
mod target;

use serde::{Deserialize, Serialize};

pub use argument::ArgumentSpec;
pub use directives::Directives;
pub use expectation::Expectation;
pub use language::Language;
pub use shape::Shape;
pub use target::Arch;

use crate::diagnostic::{Diagnostic, Label, Location, line_of};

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

/// A program whose directives are well formed.
#[derive(Clone, Debug)]
pub struct Example {
    pub source: Source,
    pub directives: Directives,
}

impl Example {
    pub fn parse(source: Source) -> Result<Self, Vec<Diagnostic>> {
        Ok(Self {
            directives: Directives::parse(&source)?,
            source,
        })
    }

    pub fn location(&self) -> &Location {
        &self.source.location
    }

    pub fn language(&self) -> Language {
        self.source.language
    }

    /// The line of the first directive with this name, or else the program's first.
    pub fn directive_line(&self, name: &str) -> u32 {
        directives::line_with(&self.source.text, name).unwrap_or(1)
    }

    pub fn directive_label(&self, name: &str) -> Label {
        self.source.label(self.directive_line(name))
    }
}
