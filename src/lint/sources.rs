//! In a book that has sources, every rule says for whom it holds, and cites sections that they list.

use crate::diagnostic::Diagnostic;
use crate::read::{Book, Citation, Rule, Sources};

pub fn check(book: &Book) -> Vec<Diagnostic> {
    let faults = book.rules().flat_map(|(chapter, rule)| {
        let faults = of_rule(rule, book.sources.as_ref()).into_iter();
        faults.map(|fault| fault.label(chapter.label(rule.line)))
    });
    faults.collect()
}

fn of_rule(rule: &Rule, sources: Option<&Sources>) -> Vec<Diagnostic> {
    let Some(holds) = &rule.holds else {
        let silent = Diagnostic::new(format!("`{}` does not say for whom it holds", rule.id))
            .help("put `holds[DOCUMENT SECTION]` or `holds[here]` on the next line");
        return Vec::from_iter(sources.map(|_| silent));
    };
    let citations = holds.stated.iter().chain(&holds.compared);
    citations.filter_map(|it| unknown(it, sources)).collect()
}

fn unknown(citation: &Citation, sources: Option<&Sources>) -> Option<Diagnostic> {
    let name = &citation.document;
    let Some(document) = sources.and_then(|sources| sources.get(name)) else {
        let known = sources.into_iter().flat_map(Sources::keys);
        let fault = Diagnostic::new(format!("the book has no source `{name}`"))
            .note("the setting `sources` names the file that lists them");
        return Some(fault.suggest(name, known.map(String::as_str)));
    };
    let mut sections = citation.sections.iter();
    let section = sections.find(|section| document.href(section).is_none())?;
    let version = &document.version;
    let fault = Diagnostic::new(format!("the sources list no section `{section}` of {name}"));
    Some(fault.help(format!(
        "look it up in {version}, and add it to the sections of {name}"
    )))
}
