//! For whom a rule holds, with links to its sources.

use super::html::{Text, joined};
use crate::read::{Book, Citation, Holds};

const OWN: &str = "this specification alone";

/// The line above a rule's text.
pub fn sentence(book: &Book, holds: &Holds) -> String {
    let cite = |citations: &[Citation]| joined(citations.iter().map(|it| cited(book, it)), "; ");
    let mut sentence = match &holds.stated[..] {
        [] => format!("Holds for <b>{OWN}</b>."),
        stated => format!("Holds for {}.", cite(stated)),
    };
    if !holds.compared.is_empty() {
        sentence += &format!(
            r#" <span class="compare">Compare {}.</span>"#,
            cite(&holds.compared)
        );
    }
    format!(r#"<p class="holds">{sentence}</p>"#)
}

/// The names alone, for the matrix.
pub fn names(holds: &Holds) -> String {
    let names = match &holds.stated[..] {
        [] => OWN.to_owned(),
        stated => joined(stated.iter().map(|it| Text(&it.document)), ", "),
    };
    format!(r#"<span class="holds">{names}</span>"#)
}

fn cited(book: &Book, citation: &Citation) -> String {
    let name = Text(&citation.document);
    // `serve` shows a book whose citations are at fault.
    let Some(document) = (book.sources.as_ref()).and_then(|all| all.get(&citation.document)) else {
        return name.to_string();
    };
    let links = citation.sections.iter().filter_map(|section| {
        let href = Text(document.href(section)?);
        Some(format!(r#"<a href="{href}">{}</a>"#, Text(section)))
    });
    let version = Text(&document.version);
    format!("<b>{name}</b> ({version}: {})", joined(links, ", "))
}
