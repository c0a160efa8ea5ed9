//! rustc's errors, with lines counted from the example's start.

use std::process::Output;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::EXAMPLE_FILE;
use crate::diagnostic::Diagnostic;
use crate::example::Source;

/// The codes for a library that is damaged or mismatched. rustc places them at the example's `use`.
const LIBRARY_ERRORS: [&str; 5] = ["E0460", "E0461", "E0464", "E0514", "E0786"];

/// One error in an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompileError {
    pub code: Option<String>,
    pub message: String,
    /// Lines of the example with rustc's remarks on them, the main one first.
    pub remarks: Vec<(u32, String)>,
    pub notes: Vec<String>,
    pub helps: Vec<String>,
}

impl CompileError {
    /// Whether `text` is its code, or part of what it says.
    pub fn names(&self, text: &str) -> bool {
        let remarks = self.remarks.iter().map(|(_, remark)| remark);
        let mut said = remarks.chain(&self.notes).chain([&self.message]);
        self.code.as_deref() == Some(text) || said.any(|sentence| sentence.contains(text))
    }

    /// Whether it has a code such as E0382. A syntax error has none, and a lint has a name.
    pub fn has_error_code(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.starts_with('E'))
    }

    /// Whether a file that appears later could mend it. A failed `include!` has no code.
    pub(super) fn may_lack_a_file(&self) -> bool {
        const MODULE_NOT_FOUND: &str = "E0583";
        self.code
            .as_ref()
            .is_none_or(|code| code == MODULE_NOT_FOUND)
    }

    /// Whether it is in the entry point, which the author never saw.
    pub fn is_outside(&self, source: &Source) -> bool {
        let is_past_the_end = |&(line, _): &(u32, String)| line > source.line_count();
        self.code.is_some() && self.remarks.first().is_some_and(is_past_the_end)
    }

    pub fn diagnostic(&self, source: &Source) -> Diagnostic {
        let mut diagnostic = Diagnostic {
            code: self.code.as_deref().map(Box::from),
            message: self.message.clone(),
            labels: self
                .remarks
                .iter()
                .map(|(line, text)| source.label(*line).remark(text))
                .collect(),
            notes: self.notes.clone(),
            helps: self.helps.clone(),
            is_warning: false,
        };
        if self.is_outside(source) {
            diagnostic.labels = vec![source.label(1)];
            diagnostic.helps = vec![
                "an example needs a `fn main` that returns nothing, with one parameter for each \
                 `arg` directive"
                    .to_owned(),
            ];
        } else if self.remarks.is_empty() {
            diagnostic.labels.push(source.label(1));
        }
        diagnostic
    }
}

#[derive(Deserialize)]
struct Message {
    message: String,
    level: String,
    code: Option<Code>,
    spans: Vec<Span>,
    children: Vec<Message>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Span {
    file_name: String,
    line_start: u32,
    is_primary: bool,
    label: Option<String>,
    suggested_replacement: Option<String>,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

impl Span {
    /// Its line in the example, or that of the macro call that it came from.
    fn example_line(&self) -> Option<u32> {
        if self.file_name == EXAMPLE_FILE {
            return Some(self.line_start);
        }
        self.expansion.as_ref()?.span.example_line()
    }
}

/// Reads the errors of a failed run. A failure with no place in any source, such as a full disk,
/// or one in a library, says nothing about the example: it must not be cached or satisfy
/// `compile-fail`.
pub fn parse(output: &Output) -> Result<Vec<CompileError>> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let messages = stderr
        .lines()
        .filter_map(|line| serde_json::from_str::<Message>(line).ok());
    let (placed, unplaced): (Vec<_>, Vec<_>) = messages
        .filter(|message| message.level.starts_with("error"))
        .partition(|message| !message.spans.is_empty());
    let reasons: Vec<_> = unplaced
        .into_iter()
        .map(|message| message.message)
        .collect();
    ensure!(
        !placed.is_empty(),
        "rustc failed ({}): {}",
        output.status,
        if reasons.is_empty() {
            stderr.into_owned()
        } else {
            reasons.join("; ")
        }
    );
    let errors = Vec::from_iter(placed.into_iter().map(convert));
    for error in &errors {
        let is_of_a_library = LIBRARY_ERRORS.contains(&error.code.as_deref().unwrap_or_default());
        ensure!(
            !is_of_a_library,
            "rustc cannot read a library: {}",
            error.message
        );
    }
    Ok(errors)
}

fn convert(mut message: Message) -> CompileError {
    message.spans.sort_by_key(|span| !span.is_primary);
    let mut error = CompileError {
        code: message.code.map(|code| code.code),
        message: message.message,
        remarks: Vec::new(),
        notes: Vec::new(),
        helps: Vec::new(),
    };
    for span in &message.spans {
        match span.example_line() {
            Some(line) => error
                .remarks
                .push((line, span.label.clone().unwrap_or_default())),
            None => error.notes.extend(span.label.clone()),
        }
    }
    for child in message.children {
        let span = child.spans.first();
        let replacement = span
            .and_then(|span| span.suggested_replacement.as_deref())
            .map(str::trim);
        match (
            child.level.as_str(),
            replacement,
            span.and_then(Span::example_line),
        ) {
            ("help", Some(code), _) if !code.is_empty() => {
                error.helps.push(format!("{}: `{code}`", child.message));
            }
            ("help", ..) => error.helps.push(child.message),
            (_, _, Some(line)) => error.remarks.push((line, child.message)),
            _ => error.notes.push(child.message),
        }
    }
    error
}
