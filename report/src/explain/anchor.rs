//! Names a line by what it says, so that the name outlives edits elsewhere in its file.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use txbarrier_machine::Place;

use super::Subject;
use super::sources::source_text;
use crate::diagnostic::Location;
use crate::files::file_name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Anchor {
    Source {
        /// Without its folder, which differs between checkouts.
        file: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        function: String,
        text: String,
        /// Among that function's lines with that text, from 1.
        occurrence: usize,
    },
    /// The source cannot be read.
    Line { file: String, line: u32 },
    /// The PTX has no line information, or leaves the line in doubt.
    Instruction {
        function: String,
        text: String,
        occurrence: usize,
    },
}

impl Subject<'_> {
    /// The line that a reader is shown, and then each call that led there.
    pub fn anchors(&self, place: &Place) -> Vec<Anchor> {
        let frames = match self {
            Self::Ptx { text, .. } if place.sources.is_empty() => {
                return vec![instruction_anchor(text, place, &place.function)];
            }
            Self::Ptx { .. } => Vec::from_iter(&place.sources[place.frame..]),
            Self::Example { .. } => {
                Vec::from_iter(place.sources.iter().filter(|it| self.is_example_file(it)))
            }
        };
        if frames.is_empty() {
            return vec![self.anchor(&self.label(place).location)];
        }
        let anchor = |frame| self.anchor(&self.source_label(frame).location);
        // A line that is only the likeliest must not stand for its rivals.
        let instruction = match self {
            Self::Ptx { text, .. } if !place.rivals.is_empty() => {
                Some(instruction_anchor(text, place, ""))
            }
            _ => None,
        };
        frames.into_iter().map(anchor).chain(instruction).collect()
    }

    fn anchor(&self, location: &Location) -> Anchor {
        let path = location.file.to_string_lossy();
        let (file, line) = (file_name(&path).to_owned(), location.line);
        let says = if file.ends_with(".py") {
            python_words
        } else {
            words
        };
        let in_source = |text: &str, line| find(text, line, says, source_function);
        let found = match self {
            Self::Example { example, .. } => in_source(&example.text, line - example.location.line),
            Self::Ptx { .. } => source_text(&path).and_then(|text| in_source(&text, line)),
        };
        match found {
            Some((function, text, occurrence)) => Anchor::Source {
                file,
                function,
                text,
                occurrence,
            },
            None => Anchor::Line { file, line },
        }
    }
}

fn instruction_anchor(ptx: &str, place: &Place, function: &str) -> Anchor {
    let found = find(ptx, place.ptx_line, instruction, ptx_function);
    let (_, text, occurrence) = found.unwrap_or_default();
    Anchor::Instruction {
        function: function.to_owned(),
        text,
        occurrence,
    }
}

/// The function that a line is in, what it says, and how many lines up to it are the same in both.
fn find(
    text: &str,
    line: u32,
    says: fn(&str) -> String,
    begins: fn(&str) -> Option<&str>,
) -> Option<(String, String, usize)> {
    let wanted = says(text.lines().nth(line.checked_sub(1)? as usize)?);
    let first_word = wanted.split([' ', '%']).next().unwrap_or_default();
    let (mut function, mut alike) = ("", Vec::new());
    let mut is_in_comment = false;
    for line in text.lines().take(line as usize) {
        // Further into a line, `/*` may be part of a string or of another comment.
        is_in_comment =
            (is_in_comment || line.trim_start().starts_with("/*")) && !line.contains("*/");
        if is_in_comment {
            continue;
        }
        function = begins(line).unwrap_or(function);
        if line.contains(first_word) && says(line) == wanted {
            alike.push(function);
        }
    }
    let occurrence = alike.iter().filter(|it| **it == function).count();
    Some((function.to_owned(), wanted, occurrence))
}

/// The function whose definition a line begins, if it is not indented. One that this misses only
/// counts as a part of the one above it.
fn source_function(line: &str) -> Option<&str> {
    static CALLED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\w+)(?:<[^()]*>)?\s*\(").expect("it is valid"));
    const KEYWORDS: [&str; 5] = ["if", "for", "while", "switch", "pub"];
    if !line.starts_with(|c: char| c.is_alphabetic() || c == '_') || words(line).ends_with(';') {
        return None;
    }
    let mut names = CALLED
        .captures_iter(line)
        .filter_map(|it| Some(it.get(1)?.as_str()));
    names.find(|it| !it.starts_with("__") && !KEYWORDS.contains(it))
}

fn ptx_function(line: &str) -> Option<&str> {
    (line.contains(".entry") || line.contains(".func")).then_some(line)
}

/// A line without its indentation or a comment at its end.
fn words(line: &str) -> String {
    words_before(line, "//")
}

fn python_words(line: &str) -> String {
    words_before(line, "#")
}

fn words_before(line: &str, comment: &str) -> String {
    let code = (line.split_whitespace()).take_while(|it| !it.starts_with(comment));
    Vec::from_iter(code).join(" ")
}

/// Any edit makes the compiler number its registers anew.
fn instruction(line: &str) -> String {
    static REGISTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(%[a-z]+)\d+").expect("it is valid"));
    REGISTER.replace_all(&words(line), "$1").into_owned()
}
