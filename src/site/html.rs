//! Text and addresses, made safe for HTML that stands inside Markdown.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
pub use txbarrier_report::html::{Text, joined};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The way from a page up to the site's root: nothing, `../`, `../../` and so on.
pub fn to_root(page: &Path) -> String {
    "../".repeat(page.components().count().saturating_sub(1))
}

/// The address of one file of the site, as seen from a page.
pub fn href(page: &Path, file: &Path) -> String {
    let encode =
        |part: &std::ffi::OsStr| utf8_percent_encode(&part.to_string_lossy(), RESERVED).to_string();
    to_root(page) + &Vec::from_iter(file.iter().map(encode)).join("/")
}

/// One line of Markdown as HTML, with any HTML in it kept as text.
pub fn inline_markdown(markdown: &str) -> String {
    let events =
        Parser::new_ext(markdown, Options::ENABLE_SMART_PUNCTUATION).filter_map(
            |event| match event {
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => None,
                Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
                event => Some(event),
            },
        );
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html.replace('\n', " ")
}
