//! The tool's own parsers, for the fuzzer. Each says whether it accepted the text.

use crate::diagnostic::Location;
use crate::example::{Example, Source};
use crate::site::standard::latex;

/// Reads an example's directives, and renders their faults.
pub fn directives(text: &str) -> bool {
    let source = Source::rust(Location::new("example.rs", 0), text.to_owned());
    let faults = Example::parse(source).err().unwrap_or_default();
    faults
        .iter()
        .map(ToString::to_string)
        .collect::<String>()
        .is_empty()
}

/// Reads a paragraph of the C++ draft, alone and as a section.
pub fn latex(text: &str) -> bool {
    let section = latex::paragraphs(&format!("\\rSec2[a]{{A}}\n{text}"), "a").unwrap_or_default();
    let paragraphs = section.iter().map(String::as_str).chain([text]);
    paragraphs
        .filter_map(|source| latex::parse(source).ok())
        .map(|p| p.text().len())
        .sum::<usize>()
        > 0
}
