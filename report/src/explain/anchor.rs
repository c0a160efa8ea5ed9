//! Names a line by what it says, so that the name outlives edits elsewhere in its file.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use txbarrier_machine::Place;

use super::Subject;
use super::sources::source_text;
use crate::files::file_name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Anchor {
    Source {
        /// Without its folder, which differs between checkouts.
        file: String,
        text: String,
        /// Among the file's lines with that text, from 1.
        occurrence: usize,
    },
    /// The source cannot be read.
    Line { file: String, line: u32 },
    /// The PTX has no line information.
    Instruction {
        function: String,
        text: String,
        occurrence: usize,
    },
}

impl Subject<'_> {
    pub fn anchor(&self, place: &Place) -> Anchor {
        let location = self.label(place).location;
        let path = location.file.to_string_lossy();
        let (file, line) = (file_name(&path).to_owned(), location.line);
        let found = match self {
            Self::Example { example, .. } => {
                find(&example.text, line - example.location.line, words)
            }
            Self::Ptx { text, .. } if place.sources.is_empty() => {
                let (text, occurrence) = find(text, line, instruction).unwrap_or_default();
                return Anchor::Instruction {
                    function: place.function.clone(),
                    text,
                    occurrence,
                };
            }
            Self::Ptx { .. } => source_text(&path).and_then(|text| find(&text, line, words)),
        };
        match found {
            Some((text, occurrence)) => Anchor::Source {
                file,
                text,
                occurrence,
            },
            None => Anchor::Line { file, line },
        }
    }
}

/// What a line says, and how many lines up to it say the same.
fn find(text: &str, line: u32, says: fn(&str) -> String) -> Option<(String, usize)> {
    let wanted = says(text.lines().nth(line.checked_sub(1)? as usize)?);
    let first_word = wanted.split([' ', '%']).next().unwrap_or_default();
    let lines = text.lines().take(line as usize);
    let alike = lines.filter(|it| it.contains(first_word) && says(it) == wanted);
    let occurrence = alike.count();
    Some((wanted, occurrence))
}

/// A line without its indentation or a comment at its end.
fn words(line: &str) -> String {
    let code = [" //", "\t//", " # "].iter().fold(line, |line, comment| {
        line.split_once(comment).map_or(line, |it| it.0)
    });
    Vec::from_iter(code.split_whitespace()).join(" ")
}

/// Any edit makes the compiler number its registers anew.
fn instruction(line: &str) -> String {
    static REGISTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(%[a-z]+)\d+").expect("it is valid"));
    REGISTER.replace_all(&words(line), "$1").into_owned()
}
