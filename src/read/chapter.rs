//! One chapter, and what it holds.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::markdown::Outline;
use super::{Amendment, Include, Link, Listing, Reference, Rule, fence, include, marker, stray};
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::Example;

/// A chapter. Spans are byte ranges of its text.
#[derive(Debug, Default)]
pub struct Chapter {
    pub path: PathBuf,
    /// With LF line ends and no byte-order mark; includes are not expanded.
    pub text: String,
    pub rules: Vec<Rule>,
    pub amendments: Vec<Amendment>,
    pub includes: Vec<Include>,
    pub listings: Vec<Listing>,
    pub specimens: Vec<Specimen>,
    pub links: Vec<Link>,
    pub references: Vec<Reference>,
    /// The ids of its headings.
    pub anchors: BTreeSet<String>,
}

/// An example in its place on the page.
#[derive(Debug)]
pub struct Specimen {
    pub example: Example,
    /// From the opening fence to the closing one.
    pub span: Range<usize>,
    /// Whether it is in C++, and stands directly under the Rust example that it translates.
    pub is_translation: bool,
}

impl Chapter {
    pub(super) fn parse(
        root: &Path,
        path: PathBuf,
        text: String,
        faults: &mut Vec<Diagnostic>,
    ) -> Self {
        let outline = Outline::of(&text);
        let mut chapter = Self {
            path,
            text,
            ..Self::default()
        };
        let markers = marker::read(&mut chapter, &outline, faults);
        chapter.includes = include::read(root, &chapter, &outline, faults);
        fence::read(&mut chapter, &outline, faults);
        faults.extend(stray::in_prose(&chapter, &outline));
        faults.extend(stray::in_includes(root, &chapter, &outline));

        let Outline {
            links,
            mut references,
            anchors,
            ..
        } = outline;
        references.retain(|reference| !markers.iter().any(|m| m.contains(&reference.span.start)));
        Self {
            links,
            references,
            anchors,
            ..chapter
        }
    }

    pub fn label(&self, line: u32) -> Label {
        Label::in_file(Location::new(&self.path, line), &self.text)
    }

    /// A fault at one of its lines.
    pub fn fault(&self, line: u32, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).label(self.label(line))
    }
}
