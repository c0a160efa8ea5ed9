//! Rewrites a chapter's Markdown: its markers, listings and examples become HTML.

mod amendment;
mod counts;
mod draft;
mod example;
mod listing;
mod rule;

use std::path::PathBuf;

pub use draft::Inserts;
pub use example::ptx_files;

use self::draft::Draft;
use super::html::Text;
use super::index::{Index, page_of};
use crate::lint::is_standard_section;
use crate::read::{Chapter, Reference};

/// The page being written.
struct Page<'a> {
    index: &'a Index<'a>,
    chapter: &'a Chapter,
    path: PathBuf,
}

/// The chapter's new Markdown. Bulky parts go to `inserts`, and leave a placeholder.
pub fn markdown(index: &Index, chapter: &Chapter, inserts: &mut Inserts) -> String {
    let page = Page {
        index,
        chapter,
        path: page_of(index.book, chapter),
    };
    let mut draft = Draft::new(&chapter.text);
    for rule in &chapter.rules {
        rule::write(&page, rule, &mut draft, inserts);
    }
    for amendment in &chapter.amendments {
        amendment::write(&page, amendment, &mut draft);
    }
    for listing in &chapter.listings {
        draft.block(&listing.span, &listing::html(&page, listing));
    }
    let exhibits = index.exhibits_on(&page.path);
    let examples = Vec::from_iter(chapter.specimens.iter().zip(exhibits));
    for group in examples.chunk_by(|_, (next, _)| next.is_translation) {
        let span = group[0].0.span.start..group[group.len() - 1].0.span.end;
        let exhibits = Vec::from_iter(group.iter().map(|&(_, exhibit)| exhibit));
        draft.block(&span, &example::html(&page, &exhibits, inserts));
    }
    for include in &chapter.includes {
        let lines = include.lines.iter().map(|(_, line)| line.as_str());
        draft.inline(&include.span, &Vec::from_iter(lines).join("\n"));
    }
    for reference in &chapter.references {
        link(&page, reference, &mut draft);
    }
    draft.finish()
}

fn link(page: &Page, reference: &Reference, draft: &mut Draft) {
    let name = &reference.name;
    let (href, class, text) = match page.index.rule_href(&page.path, name) {
        Some(href) => (href, "rule-link", name.clone()),
        None if is_standard_section(name) => {
            let text = format!("&#91;{}&#93;", Text(name));
            (amendment::section_href(name), "section-link", text)
        }
        None => return,
    };
    let written = &page.chapter.text[reference.span.clone()];
    let link = match written.rsplit_once("][") {
        Some((own_text, _)) if !reference.bare => format!("{own_text}]({href})"),
        _ => format!(r#"<a class="{class}" href="{href}">{text}</a>"#),
    };
    draft.inline(&reference.span, &link);
}
