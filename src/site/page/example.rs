//! An example: its verdict, its code, what is known of it, its timeline and its PTX.

use std::path::PathBuf;

use super::draft::Inserts;
use super::{Page, counts};
use crate::compile::ptx;
use crate::example::{Arch, Expectation, Language};
use crate::site::html::{Text, joined};
use crate::site::index::Exhibit;
use crate::site::{evidence, timeline, wasm};

/// An example, and its translation if it has one. The site's script makes tabs of the two.
pub fn html(page: &Page, exhibits: &[&Exhibit], inserts: &mut Inserts) -> String {
    let figures = joined(exhibits.iter().map(|it| figure(page, it, inserts)), "");
    match exhibits {
        [_] => figures,
        _ => format!(r#"<div class="languages">{figures}</div>"#),
    }
}

fn figure(page: &Page, exhibit: &Exhibit, inserts: &mut Inserts) -> String {
    let examined = exhibit.examined;
    let text = &examined.compiled.example.source.text;
    let states = evidence::of(examined).map(|state| state.marked(&state.long));
    let states = format!(r#"<p class="states">{}</p>"#, states.join(" "));
    let faults = examined.verdict.faults.iter();
    let faults = faults.map(|fault| format!(r#"<pre class="failure">{}</pre>"#, Text(fault)));
    let folds = timeline_fold(exhibit) + &scheduler_fold(page, exhibit) + &ptx_fold(page, exhibit);
    let (id, temper, tag) = (exhibit.id(), exhibit.temper(), exhibit.language().tag());
    // The names that highlight.js knows.
    let class = match exhibit.language() {
        Language::Rust => "rust",
        Language::Cuda => "cpp",
    };
    let parts = [
        format!(r#"<figure class="example {temper}" id="{id}" data-language="{tag}">"#),
        caption(page, exhibit),
        // The directives stay in sight: without them, a copy of the program means something else.
        format!(
            r#"<pre class="source" data-file="0" data-first-line="1"><code class="{class}">{}</code></pre>"#,
            Text(text),
        ),
        finding(exhibit),
        joined(faults, ""),
        inserts.add(counts::html(examined)),
        inserts.add_for_screen(folds),
        inserts.add(states),
    ];
    parts.concat() + "</figure>"
}

fn caption(page: &Page, exhibit: &Exhibit) -> String {
    let (number, temper) = (exhibit.number, exhibit.temper());
    let name = match exhibit.language() {
        Language::Rust => format!("Example {number}"),
        language => format!("Example {number} in {language}"),
    };
    let verdict = match exhibit.expect() {
        expect if exhibit.examined.compiled.is_skipped() => {
            format!("not run: expects {}", expect.word())
        }
        expect if exhibit.fails() => format!("failed: expects {}", expect.word()),
        Expectation::Fault(kind, _) => kind.to_string(),
        expect => expect.to_string(),
    };
    let rules = exhibit.examined.rules();
    let rules = rules.map(|id| page.index.rule_link(&page.path, id));
    format!(
        r##"<figcaption><a class="number" href="#{}">{name}</a> <span class="chip {temper}">{}</span> <span class="rules">{}</span></figcaption>"##,
        exhibit.id(),
        Text(verdict),
        joined(rules, " "),
    )
}

fn finding(exhibit: &Exhibit) -> String {
    let timeline = exhibit.examined.facts.timeline.as_ref();
    let fault = timeline.and_then(|timeline| timeline.fault.as_ref());
    fault.map(timeline::finding_html).unwrap_or_default()
}

fn timeline_fold(exhibit: &Exhibit) -> String {
    let timeline = exhibit.examined.facts.timeline.as_ref();
    let Some(timeline) = timeline.filter(|timeline| !timeline.steps.is_empty()) else {
        return String::new();
    };
    let open = if timeline.fault.is_some() {
        " open"
    } else {
        ""
    };
    let view = timeline::html(timeline);
    let id = exhibit.id();
    format!(
        r#"<details class="fold"{open} name="{id}"><summary>Timeline</summary>{view}</details>"#
    )
}

/// The script fills it. It shares its name with the timeline's, so that only one is open.
fn scheduler_fold(page: &Page, exhibit: &Exhibit) -> String {
    let launch = page
        .index
        .attachment(&page.path, &wasm::launch_path(exhibit));
    launch.map_or_else(String::new, |_| {
        format!(
            r#"<details class="fold scheduler" name="{}" hidden><summary>Be the scheduler</summary></details>"#,
            exhibit.id()
        )
    })
}

/// The example's own code for its newest target, and links to each target's whole module.
fn ptx_fold(page: &Page, exhibit: &Exhibit) -> String {
    let compiled = &exhibit.examined.compiled;
    let Some((newest, text)) = compiled.ptx().next_back() else {
        return String::new();
    };
    let links = compiled.ptx().filter_map(|(arch, _)| {
        let file = ptx_path(exhibit, arch);
        let href = page.index.attachment(&page.path, &file)?;
        Some(format!(r#"<a href="{href}">{arch}</a>"#))
    });
    let mut about = format!("The kernel for {newest}.");
    let links = joined(links, ", ");
    if !links.is_empty() {
        about += &format!(" The whole module for {links}.");
    }
    format!(
        r#"<details class="fold"><summary>PTX</summary><p class="about">{about}</p><pre class="ptx" tabindex="0">{}</pre></details>"#,
        Text(kernel(&ptx::own_code(text))),
    )
}

/// The entry function, without the declarations and the library code around it.
fn kernel(module: &str) -> &str {
    let entry = &module[module.find(".visible .entry").unwrap_or(0)..];
    entry.find("\n}\n").map_or(entry, |end| &entry[..end + 2])
}

fn ptx_path(exhibit: &Exhibit, arch: Arch) -> PathBuf {
    // Browsers show a .txt file, where they would only save a .ptx one.
    format!("ptx/{}.{arch}.ptx.txt", exhibit.id()).into()
}

/// The example's module for each of its targets.
pub fn ptx_files(exhibit: &Exhibit) -> Vec<(PathBuf, Vec<u8>)> {
    let modules = exhibit.examined.compiled.ptx();
    Vec::from_iter(modules.map(|(arch, text)| (ptx_path(exhibit, arch), text.into())))
}
