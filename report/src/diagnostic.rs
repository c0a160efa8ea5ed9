//! Faults as the user sees them: what happened, where, and what to try.

use std::fmt;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A line of a file. In a book, the path is relative to the folder of book.toml.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
}

impl Location {
    pub fn new(file: impl Into<PathBuf>, line: u32) -> Self {
        Self {
            file: file.into(),
            line,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A remark on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub location: Location,
    /// The text of that line, where it is known.
    pub source: Option<String>,
    pub remark: String,
}

impl Label {
    /// Points at a line of `text`, which is the whole file.
    pub fn in_file(location: Location, text: &str) -> Self {
        Self {
            source: line_of(text, location.line),
            location,
            remark: String::new(),
        }
    }

    pub fn remark(self, remark: impl Into<String>) -> Self {
        Self {
            remark: remark.into(),
            ..self
        }
    }
}

/// The text of a line, counted from 1.
pub fn line_of(text: &str, line: u32) -> Option<String> {
    text.lines()
        .nth(line.checked_sub(1)? as usize)
        .map(str::to_owned)
}

/// One fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostic {
    /// A rule id or one of rustc's error codes.
    pub code: Option<Box<str>>,
    pub message: String,
    /// The main place first.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub helps: Vec<String>,
    /// Whether it changes no verdict.
    pub is_warning: bool,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn code(self, code: impl Into<Box<str>>) -> Self {
        Self {
            code: Some(code.into()),
            ..self
        }
    }

    pub fn label(mut self, label: Label) -> Self {
        self.labels.push(label);
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.helps.push(help.into());
        self
    }

    /// Offers the candidate that is nearest to a mistyped word, if one is near.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(word, candidates) {
            Some(candidate) => self.help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }

    pub fn location(&self) -> Option<&Location> {
        self.labels.first().map(|label| &label.location)
    }

    pub fn warning(self) -> Self {
        Self {
            is_warning: true,
            ..self
        }
    }

    /// What is shown for an error that ends a command: its line, if it has one, and its causes.
    pub fn of_error(error: &anyhow::Error) -> impl Iterator<Item = Self> {
        let at_line = error
            .downcast_ref::<BadLine>()
            .map(|it| it.diagnostic.clone());
        at_line.into_iter().chain([Self::new(format!("{error:#}"))])
    }

    pub fn in_colour(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let level = if self.is_warning {
            Level::WARNING
        } else {
            Level::ERROR
        };
        let mut title = level.primary_title(&self.message);
        if let Some(code) = &self.code {
            title = title.id(&**code);
        }
        let mut group = Group::with_title(title);
        let lines = self.labels.chunk_by(|a, b| a.location == b.location);
        for (index, labels) in lines.enumerate() {
            group = annotate(group, labels, index == 0);
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let helps = self.helps.iter().map(|help| Level::HELP.message(help));
        renderer.render(&[group.elements(notes.chain(helps))])
    }
}

/// Adds one line, with all the remarks on it.
fn annotate<'a>(group: Group<'a>, labels: &'a [Label], is_first: bool) -> Group<'a> {
    let Label {
        location, source, ..
    } = &labels[0];
    let (path, line) = (location.file.to_string_lossy(), location.line as usize);
    let Some(source) = source else {
        let remarks = labels.iter().filter(|label| !label.remark.is_empty());
        return group
            .element(Origin::path(path).line(line))
            .elements(remarks.map(|label| Level::NOTE.message(&label.remark)));
    };
    let end = source.trim_end().len();
    let span = end - source.trim().len()..end;
    let kind = if is_first {
        AnnotationKind::Primary
    } else {
        AnnotationKind::Context
    };
    let annotations = labels
        .iter()
        .map(|label| kind.span(span.clone()).label(&label.remark));
    let snippet = Snippet::source(source).path(path).line_start(line);
    group.element(snippet.annotations(annotations))
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

pub fn diagnostic_json(diagnostic: &Diagnostic) -> Value {
    let location = diagnostic.location();
    json!({
        "file": location.map(|at| at.file.to_string_lossy()),
        "line": location.map(|at| at.line),
        "code": diagnostic.code,
        "message": diagnostic.message,
        "rendered": diagnostic.to_string(),
    })
}

/// An error that can quote the line at fault.
#[derive(Debug)]
pub struct BadLine {
    pub message: String,
    pub diagnostic: Diagnostic,
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for BadLine {}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|c| (strsim::damerau_levenshtein(&word, c), c));
    let (distance, candidate) = scored.min()?;
    (distance <= (candidate.len() / 3).max(2)).then_some(candidate)
}
