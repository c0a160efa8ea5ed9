//! An example: a whole device program, with directives that say how to run it and what to expect.

mod directives;
mod expectation;
mod litmus;

pub use directives::Directives;
pub use expectation::Expectation;
pub use litmus::{Litmus, Scope, Values};
pub use txbarrier_report::example::{Arch, ArgumentSpec, Language, Shape, Source};
use txbarrier_report::explain::Subject;

use crate::diagnostic::{Diagnostic, Label, Location};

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

    /// Its PTX for one target, as a report speaks of it.
    pub fn subject<'a>(&'a self, arch: Arch, ptx: &'a str) -> Subject<'a> {
        let example = &self.source;
        Subject::Example { example, arch, ptx }
    }

    /// A litmus test as it is launched at each of its scopes. Another example has no such forms.
    pub fn at_each_scope(&self) -> impl Iterator<Item = (Scope, Self)> {
        let scopes = self.directives.litmus.iter().flat_map(|it| &it.scopes);
        scopes.map(|&scope| {
            let mut example = self.clone();
            example.directives.launch_litmus_at(scope);
            (scope, example)
        })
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
