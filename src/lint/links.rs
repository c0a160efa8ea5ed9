//! Links within the book lead somewhere.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::rules::unknown;
use crate::diagnostic::Diagnostic;
use crate::read::{API, Book, Chapter, MATRIX, Reference, resolve};

/// The clauses of the C++ standard whose sections a chapter can cite in brackets.
const STANDARD_CLAUSES: &[&str] = &[
    "atomics", "barrier", "basic", "defns", "diff", "intro", "thread",
];

/// Whether `[name]`, which is not a rule, cites a section of the C++ standard.
pub fn is_standard_section(name: &str) -> bool {
    let clause = name.split_once('.').map(|(clause, _)| clause);
    !name.contains('-') && clause.is_some_and(|clause| STANDARD_CLAUSES.contains(&clause))
}

pub fn check(book: &Book) -> Vec<Diagnostic> {
    let ids: BTreeSet<&str> = book.rules().map(|(_, rule)| rule.id.as_str()).collect();
    let pages = pages(book);
    let mut faults = Vec::new();
    for chapter in &book.chapters {
        let links = chapter
            .links
            .iter()
            .map(|l| (l.line, check_link(book, &pages, chapter, &l.target)));
        let references = chapter
            .references
            .iter()
            .map(|r| (r.line, check_reference(r, &ids)));
        for (line, result) in links.chain(references) {
            faults.extend(result.err().map(|fault| fault.label(chapter.label(line))));
        }
    }
    faults
}

/// Each chapter, under its own path and that of its HTML.
type Pages<'a> = HashMap<PathBuf, &'a Chapter>;

fn pages(book: &Book) -> Pages<'_> {
    let paths = |chapter: &Chapter| [chapter.path.clone(), chapter.path.with_extension("html")];
    let chapters = book.chapters.iter();
    (chapters.flat_map(|chapter| paths(chapter).map(|path| (path, chapter)))).collect()
}

fn check_reference(reference: &Reference, ids: &BTreeSet<&str>) -> Result<(), Diagnostic> {
    let name = reference.name.as_str();
    let is_id_char = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c);
    let looks_like_id =
        name.starts_with(char::is_alphabetic) && name.contains('.') && name.chars().all(is_id_char);
    if ids.contains(name) || is_standard_section(name) {
        Ok(())
    } else if looks_like_id {
        Err(unknown(name, ids))
    } else if reference.bare {
        Ok(())
    } else {
        Err(Diagnostic::new(format!(
            "broken link: `[{name}]` is not defined"
        )))
    }
}

fn check_link(
    book: &Book,
    pages: &Pages,
    chapter: &Chapter,
    target: &str,
) -> Result<(), Diagnostic> {
    if target.contains("://") || target.starts_with("mailto:") {
        return Ok(());
    }
    let broken = |why: String| Diagnostic::new(format!("broken link to `{target}`: {why}"));
    let decoded = percent_decode_str(target).decode_utf8_lossy();
    let (path, fragment) = decoded.split_once('#').unwrap_or((&decoded, ""));
    let file = if path.is_empty() {
        chapter.path.clone()
    } else {
        resolve(&chapter.path, path)
    };
    if let Some(page) = pages.get(&file) {
        if has_anchor(page, fragment) {
            return Ok(());
        }
        let fault = broken(format!(
            "{} has no such heading or rule",
            page.path.display()
        ));
        return Err(fault.suggest(fragment, page.anchors.iter().map(String::as_str)));
    }
    let generated = file.starts_with(book.src.join(API))
        || ["", "index.html", "print.html"]
            .map(|page| path_clean::clean(book.src.join(page)))
            .contains(&file)
        || file.with_extension("md") == path_clean::clean(book.src.join(MATRIX));
    let published = file.starts_with(&book.src) && file.extension().is_none_or(|e| e != "md");
    if generated || (published && book.root.join(&file).is_file()) {
        return Ok(());
    }
    Err(broken(format!(
        "{} is not part of the book",
        file.display()
    )))
}

fn has_anchor(page: &Chapter, fragment: &str) -> bool {
    let rule = fragment.strip_prefix("r-");
    fragment.is_empty()
        || page.anchors.contains(fragment)
        || page
            .rules
            .iter()
            .any(|known| Some(known.id.as_str()) == rule)
        || page.text.contains(&format!("id=\"{fragment}\""))
}
