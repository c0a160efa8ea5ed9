//! Sorts code blocks into examples, listings and the rest.

use std::ops::Range;

use super::markdown::{CodeBlock, Outline};
use super::{Chapter, Specimen, include, stray};
use crate::diagnostic::{Diagnostic, Location};
use crate::example::{Example, Language, Source};

/// A `rust,ignore` fence, which holds includes and nothing else.
#[derive(Debug)]
pub struct Listing {
    /// From the opening fence to the closing one.
    pub span: Range<usize>,
}

enum Role {
    Example(Language),
    Listing,
    Other,
}

/// Fills in the chapter's examples and listings.
pub fn read(chapter: &mut Chapter, outline: &Outline, faults: &mut Vec<Diagnostic>) {
    for block in &outline.code_blocks {
        let line = outline.line_at(block.span.start);
        let span = block.span.clone();
        match check_closed(block, &chapter.text, line).and_then(|()| role(block)) {
            Ok(Role::Example(language)) => {
                let location = Location::new(&chapter.path, line);
                match Example::parse(Source {
                    location,
                    text: block.code.clone(),
                    language,
                }) {
                    Ok(example) => chapter.specimens.push(Specimen {
                        is_translation: language == Language::Cuda && follows_rust(chapter, &span),
                        example,
                        span,
                    }),
                    Err(errors) => faults.extend(errors),
                }
            }
            Ok(Role::Listing) => chapter.listings.push(Listing { span }),
            Ok(Role::Other) => {}
            Err(fault) => faults.push(fault.label(chapter.label(line))),
        }
    }
}

fn follows_rust(chapter: &Chapter, span: &Range<usize>) -> bool {
    chapter.specimens.last().is_some_and(|last| {
        let between = &chapter.text[last.span.end..span.start];
        last.example.language() == Language::Rust
            && between.trim_matches([' ', '\n', '>']).is_empty()
    })
}

/// A fence that is left open swallows what follows it, up to the end of the next example.
fn check_closed(block: &CodeBlock, text: &str, line: u32) -> Result<(), Diagnostic> {
    let Some(fence) = block.fence(text) else {
        return Ok(());
    };
    let info_of = |line| {
        Some(
            stray::past_margin(line)
                .strip_prefix(fence)?
                .trim_start_matches(['`', '~']),
        )
    };
    // With more backticks further on, it is a span of code.
    let opens =
        |line| info_of(line).is_some_and(|info| !info.trim().is_empty() && !info.contains('`'));
    let last_line = text[block.span.clone()].lines().skip(1).last();
    let mut code = (line + 1..).zip(block.code.lines());
    let message = match code.find(|&(_, line)| opens(line)) {
        Some((next, _)) => format!("this fence is still open at the next one, on line {next}"),
        None if last_line.and_then(info_of).is_some() => return Ok(()),
        None => "this fence is never closed".to_owned(),
    };
    Err(Diagnostic::new(message).help(format!(
        "close it with {fence}; to quote a fence, use a longer one around it"
    )))
}

fn role(block: &CodeBlock) -> Result<Role, Diagnostic> {
    let info = block.info.as_deref().unwrap_or_default();
    let tags = block.tags();
    let refuse = |message: String, help: &str| Err(Diagnostic::new(message).help(help));
    match tags[..] {
        ["rust"] if include::appears_in(&block.code) => refuse(
            "an example is a whole program, so it cannot hold an include".into(),
            "tag a listing `rust,ignore`",
        ),
        ["rust"] if block.code.contains("\"####") => refuse(
            "skeptic cannot extract an example that holds `\"####`".into(),
            "use fewer `#` after a quote",
        ),
        ["rust"] => Ok(Role::Example(Language::Rust)),
        // Without directives, even misspelt ones, it is only shown.
        ["cuda"] if stray::MARK.is_match(&block.code) => Ok(Role::Example(Language::Cuda)),
        ["rust", "ignore"] if include::fills(&block.code) => Ok(Role::Listing),
        ["rust", "ignore"] => refuse(
            "this `rust,ignore` fence is not a listing, so nothing checks its code".into(),
            "a listing holds only `{{#include}}` lines; tag an example `rust`",
        ),
        _ if resembles_rust(&tags) => refuse(
            format!("a fence tagged `{info}` would never run"),
            "tag an example `rust`, and a listing `rust,ignore`",
        ),
        _ if !stray::holds_example(block, &block.code) => Ok(Role::Other),
        [] if block.info.is_none() => refuse(
            "this block is indented, so its example would never run".into(),
            "a fence is indented by at most three spaces, or as far as its list item",
        ),
        [] => refuse(
            "this example's fence has no language, so it would never run".into(),
            stray::HELP,
        ),
        _ => refuse(
            format!("an example in a fence tagged `{info}` would never run"),
            stray::HELP,
        ),
    }
}

/// The first tag is the language. Later ones may be anything, such as a file's name.
fn resembles_rust(tags: &[&str]) -> bool {
    /// With one of these alone, rustdoc takes a fence for Rust.
    const RUSTDOC_TAGS: [&str; 3] = ["no_run", "should_panic", "compile_fail"];
    const OTHER_LANGUAGES: [&str; 4] = ["rst", "rest", "just", "dust"];
    let bare = |tag: &&str| {
        let tag = tag
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase();
        let tag = tag.trim_start_matches("language-");
        tag.trim_start_matches("lang-").to_owned()
    };
    let is_near = |tag: &str| {
        RUSTDOC_TAGS.contains(&tag)
            || tag.starts_with("edition20")
            || tag.starts_with("rust")
            || strsim::damerau_levenshtein(tag, "rust") == 1 && !OTHER_LANGUAGES.contains(&tag)
    };
    tags.first().is_some_and(|tag| is_near(&bare(tag)))
        || tags
            .iter()
            .map(bare)
            .any(|tag| tag == "rust" || tag == "rs")
}
