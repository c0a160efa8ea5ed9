//! A rule: its id in the margin, its sources above it, and its examples under it.

use super::Page;
use super::draft::{Draft, Inserts};
use crate::read::Rule;
use crate::site::holds;
use crate::site::html::{Text, inline_markdown, joined};

pub fn write(page: &Page, rule: &Rule, draft: &mut Draft, inserts: &mut Inserts) {
    let id = &rule.id;
    let retired = page.index.retired_ids(id);
    let retired = retired.map(|old| format!(r#"<span id="r-{}"></span>"#, Text(old)));
    // As a heading, the id is a search result of its own. The span keeps it out of the sidebar.
    let head = format!(
        r##"<div class="rule">{}<h6 id="r-{id}"><span><a href="#r-{id}">{id}</a></span></h6>"##,
        joined(retired, ""),
    );
    let holds = rule.holds.as_ref();
    let holds = holds.map(|it| inserts.add(holds::sentence(page.index.book, it)));
    draft.block(&rule.marker, &(head + &holds.unwrap_or_default()));

    let mut foot = String::new();
    if let Some(why) = &rule.untestable {
        let why = inline_markdown(why);
        let why = match rule.unchecked {
            None if rule.is_precondition => {
                format!("{why} Nothing checks that a program keeps it.")
            }
            _ => why.to_string(),
        };
        foot += &remark("Not testable", &why);
    }
    if let Some(what) = &rule.unchecked {
        foot += &remark("Not checked", &inline_markdown(what));
    }
    let links = page.index.example_links(&page.path, id);
    if !links.is_empty() {
        foot += &format!(r#"<p class="tests">Examples {links}</p>"#);
    }
    draft.after(&rule.body, rule.marker.start, &(foot + "</div>"));
}

fn remark(title: &str, html: &str) -> String {
    format!(r#"<p class="tests"><span class="chip">{title}</span> {html}</p>"#)
}
