//! The page that holds every rule against its examples.

use std::path::Path;

use super::MATRIX;
use super::evidence::{self, Mark};
use super::holds;
use super::html::{Text, inline_markdown, joined};
use super::index::{Exhibit, Index};
use crate::read::{Chapter, Rule};
use crate::report::counted;

pub const TITLE: &str = "Rules and their evidence";

const HEAD: &str = "<thead><tr><th>Rule</th><th>Example</th><th>Compiled</th><th>Explored</th>\
                    <th>Ran on</th></tr></thead>";

/// The page's Markdown. `title_of` gives a chapter's name in the summary.
pub fn markdown(index: &Index, title_of: impl Fn(&Chapter) -> String) -> String {
    let chapters = index.book.chapters.iter().filter(|c| !c.rules.is_empty());
    let sections = chapters.map(|chapter| {
        let rules = joined(chapter.rules.iter().map(|rule| rows(index, rule)), "");
        format!(
            "## {}\n\n<div class=\"table-wrapper matrix\"><table>{HEAD}{rules}</table></div>",
            Text(title_of(chapter))
        )
    });
    format!(
        "# {TITLE}\n\n{}\n\n{}\n",
        totals(index),
        joined(sections, "\n\n")
    )
}

fn totals(index: &Index) -> String {
    let rules = || index.book.rules().map(|(_, rule)| rule);
    let tested = rules().filter(|rule| index.examples_of(&rule.id).next().is_some());
    let untestable = rules().filter(|rule| rule.untestable.is_some());
    let states = Vec::from_iter(index.exhibits.iter().map(|e| evidence::of(e.examined)));
    let count = |state: usize, mark| states.iter().filter(|s| s[state].mark == mark).count();
    let failed = index.exhibits.iter().filter(|exhibit| exhibit.fails());
    let rejected = states
        .iter()
        .filter(|s| (s[0].mark, s[1].mark) == (Mark::Full, Mark::Absent));
    format!(
        "The book has {} and {}.\n\n\
         | | Count |\n|---|--:|\n\
         | Rules with an example | {} |\n\
         | Rules that no program can test | {} |\n\
         | Rules with a demand that nothing checks | {} |\n\
         | Examples that the compiler rejects, as expected | {} |\n\
         | Examples explored exhaustively | {} |\n\
         | Examples sampled, cut short, or with findings allowed | {} |\n\
         | Examples whose present code has passed on a GPU, for every target | {} |\n\
         | Examples in CUDA C++ that were not run, for want of nvcc | {} |\n\
         | Examples that fail, or have no verdict | {} |\n\n\
         An example that deadlocks, races or is undefined is *never* run on a GPU. One is *stale* if \
         its code has changed since a GPU ran it.",
        counted(rules().count(), "rule"),
        counted(states.len(), "example"),
        tested.count(),
        untestable.count(),
        rules().filter(|rule| rule.unchecked.is_some()).count(),
        rejected.count(),
        count(1, Mark::Full),
        count(1, Mark::Partial),
        count(2, Mark::Full),
        count(0, Mark::Absent),
        failed.count(),
    )
}

fn rows(index: &Index, rule: &Rule) -> String {
    let mut rows = Vec::from_iter(index.examples_of(&rule.id).map(cells));
    if let Some(why) = &rule.untestable {
        let why = inline_markdown(why);
        rows.push(format!(r#"<td colspan="4">Not testable. {why}</td>"#));
    } else if rows.is_empty() {
        rows.push(r#"<td colspan="4">No example.</td>"#.to_owned());
    }
    if let Some(what) = &rule.unchecked {
        let what = inline_markdown(what);
        rows.push(format!(r#"<td colspan="4">Not checked. {what}</td>"#));
    }
    // The site's script follows `data-ids` when a link names a rule that its page lacks.
    let ids = joined(index.retired_ids(&rule.id).chain([rule.id.as_str()]), " ");
    format!(
        r#"<tbody><tr><th rowspan="{}" data-ids="{}">{}{}</th>{}</tr></tbody>"#,
        rows.len(),
        Text(ids),
        index.rule_link(Path::new(MATRIX), &rule.id),
        rule.holds.as_ref().map(holds::names).unwrap_or_default(),
        rows.join("</tr><tr>"),
    )
}

fn cells(exhibit: &Exhibit) -> String {
    let states = evidence::of(exhibit.examined).map(|state| state.marked(&state.short));
    let link = exhibit.link(Path::new(MATRIX));
    format!("<td>{link}</td><td>{}</td>", states.join("</td><td>"))
}
