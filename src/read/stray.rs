//! Examples that stand where nothing would run them: in prose, in HTML, or in an included file.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::markdown::{CodeBlock, Outline};
use super::{Chapter, Include, include};
use crate::diagnostic::Diagnostic;

/// White space within a line, with the kinds that pasting brings in and Markdown takes for text.
const BLANK: &str = r"[\s\p{Cf}--\n]";

/// Indentation, quote marks, list marks and HTML tags.
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(?m)^(?:{BLANK}|>|(?:[-*+:]|\d+[.)]|\[\^\w+\]:){BLANK}|<[^>\n]*>)*");
    Regex::new(&pattern).expect("it is valid")
});

/// The start of a directive, or of a comment that was meant for one. Doxygen's has no colon.
pub static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        format!(r"//@|/[/*][/*!]*{BLANK}*(@{BLANK}*[a-z-]+|launch|explore|expect){BLANK}*:");
    Regex::new(&pattern).expect("it is valid")
});

/// A directive or a `fn main`.
static EXAMPLE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"{}(?://@{BLANK}*[\w\[]|fn{BLANK}main{BLANK}*\()", *MARGIN);
    Regex::new(&pattern).expect("it is valid")
});

pub const HELP: &str = "put an example in a fence tagged `rust` or `cuda`, or tag the fence `text`";

/// Whether `code`, in this block, is an example that is not merely quoted. Other languages have a
/// `fn main` too, so under a tag only a directive tells.
pub fn holds_example(block: &CodeBlock, code: &str) -> bool {
    let is_telling = |line: Match| block.tags().is_empty() || line.as_str().contains("//@");
    !block.is_quotation() && EXAMPLE_LINE.find_iter(code).any(is_telling)
}

/// What a line holds after its indentation and the marks of any quotes and lists.
pub fn past_margin(line: &str) -> &str {
    &line[MARGIN.find(line).map_or(0, |margin| margin.end())..]
}

/// The lines of Markdown that only an example would hold, other than those that are quoted.
pub fn example_lines(text: &str) -> Vec<u32> {
    let outline = Outline::of(text);
    let is_quoted = |offset| (outline.code_block_at(offset)).is_some_and(CodeBlock::is_quotation);
    let offsets = EXAMPLE_LINE.find_iter(text).map(|line| line.end() - 1);
    let unquoted = offsets.filter(|&offset| !is_quoted(offset));
    unquoted.map(|offset| outline.line_at(offset)).collect()
}

/// One fault for each block that has such a line outside any code block.
pub fn in_prose(chapter: &Chapter, outline: &Outline) -> Vec<Diagnostic> {
    let faults = outline.blocks.iter().filter_map(|block| {
        let mut swallowed = outline.swallowed_fences.iter();
        if let Some(&offset) = swallowed.find(|offset| block.span.contains(offset)) {
            let message = "this fence is inside raw HTML, so it would never run";
            let fault = chapter.fault(outline.line_at(offset), message);
            return Some(fault.help("leave a blank line before it, or tag it `text`"));
        }
        let found = EXAMPLE_LINE.find_iter(&chapter.text[block.span.clone()]);
        let offset = found
            .map(|line| block.span.start + line.end() - 1)
            .find(|&offset| outline.code_block_at(offset).is_none())?;
        let message = "this line is outside any fence, so its example would never run";
        let fault = chapter.fault(outline.line_at(offset), message);
        Some(fault.help("a fence is three backticks, indented by at most three spaces"))
    });
    faults.collect()
}

/// What the chapter's includes bring in that only a chapter may hold.
pub fn in_includes(root: &Path, chapter: &Chapter, outline: &Outline) -> Vec<Diagnostic> {
    let faults = chapter.includes.iter().filter_map(|include| {
        let text = in_place(include);
        let fault = match outline.code_block_at(include.span.start) {
            None => in_markdown(root, include, text)?.help("move it into the chapter"),
            Some(block) if !holds_example(block, &text) => return None,
            Some(_) => Diagnostic::new("the included example would never run").help(HELP),
        };
        Some(fault.label(chapter.label(include.line)))
    });
    faults.collect()
}

/// The included lines, among blank ones that keep their numbers.
fn in_place(include: &Include) -> String {
    let mut text = String::new();
    let mut previous = 0;
    for (number, line) in &include.lines {
        text += &"\n".repeat((number - previous - 1) as usize);
        text += line;
        text += "\n";
        previous = *number;
    }
    text
}

fn in_markdown(root: &Path, include: &Include, text: String) -> Option<Diagnostic> {
    let file = include.file.display();
    if include::appears_in(&text) {
        return Some(Diagnostic::new(format!(
            "{file} has an include of its own, which nothing would check"
        )));
    }
    let mut faults = Vec::new();
    let part = Chapter::parse(root, include.file.clone(), text, &mut faults);
    let examples = part.specimens.iter().map(|s| s.example.location().line);
    let markers = (part.rules.iter().map(|rule| rule.line))
        .chain(part.amendments.iter().map(|amendment| amendment.line));
    let message = match (examples.min(), markers.min(), faults.first()) {
        (Some(line), ..) => format!("the example at {file}:{line} would never run"),
        (_, Some(line), _) => format!("the marker at {file}:{line} would never be read"),
        (.., Some(fault)) => format!("at {}, {}", fault.location()?, fault.message),
        _ => return None,
    };
    Some(Diagnostic::new(message))
}
