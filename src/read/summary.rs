//! SUMMARY.md, held against the files that are there.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::markdown::Outline;
use super::{Chapter, resolve, stray};
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::files::read_text;

pub const SUMMARY: &str = "SUMMARY.md";

/// The suffixes under which Markdown is saved, in lower case. Notepad adds its own.
const SUFFIXES: [&str; 13] = [
    ".md",
    ".markdown",
    ".mdown",
    ".mdwn",
    ".mdtxt",
    ".mdtext",
    ".mkd",
    ".mkdown",
    ".qmd",
    ".rmd",
    ".mkdn",
    ".mdx",
    ".md.txt",
];

pub struct Summary {
    /// The summary itself, and every file that it names.
    pub named: BTreeSet<PathBuf>,
    /// The path and text of each of those chapters that can be read, in order.
    pub chapters: Vec<(PathBuf, String)>,
}

impl Summary {
    pub fn read(root: &Path, src: &Path, faults: &mut Vec<Diagnostic>) -> Result<Self> {
        let path = path_clean::clean(src.join(SUMMARY));
        let text = read_text(&root.join(&path))?;
        let mut report = |line, message: String| {
            let label = Label::in_file(Location::new(&path, line), &text);
            faults.push(Diagnostic::new(message).label(label));
        };
        if let Err(error) = mdbook_summary::parse_summary(&text) {
            report(1, format!("mdBook cannot read the summary: {error:#}"));
        }
        let mut named = BTreeSet::from([path.clone()]);
        let mut chapters = Vec::new();
        // A link with no target is mdBook's draft chapter.
        let links = Outline::of(&text).links;
        for link in links.iter().filter(|link| !link.target.is_empty()) {
            let file = resolve(&path, &link.target.replace("%20", " "));
            if !named.insert(file.clone()) {
                report(link.line, format!("{} is named twice", file.display()));
                continue;
            }
            match read_text(&root.join(&file)) {
                Ok(text) => chapters.push((file, text)),
                Err(error) => report(link.line, format!("cannot read this chapter: {error:#}")),
            }
        }
        Ok(Self { named, chapters })
    }
}

/// The Markdown files that no reader would see and no test would run.
pub fn unlisted(
    root: &Path,
    src: &Path,
    named: &BTreeSet<PathBuf>,
    chapters: &[Chapter],
) -> Result<Vec<Diagnostic>> {
    let mut shown = HashMap::<&Path, BTreeSet<u32>>::new();
    for include in chapters.iter().flat_map(|chapter| &chapter.includes) {
        let lines = include.lines.iter().map(|(number, _)| *number);
        shown.entry(&include.file).or_default().extend(lines);
    }
    let mut faults = Vec::new();
    let folder = root.join(src);
    for entry in WalkDir::new(&folder).follow_links(true).sort_by_file_name() {
        let entry = match entry {
            // A link that leads nowhere, or back to a folder above, holds no further chapter.
            Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
            entry => entry?,
        };
        let path = path_clean::clean(src.join(entry.path().strip_prefix(&folder)?));
        if !entry.file_type().is_file() || !may_be_chapter(&path) || named.contains(&path) {
            continue;
        }
        let text = read_text(entry.path()).unwrap_or_default();
        if let Some(line) = first_lost_line(&path, &text, shown.get(&*path)) {
            faults.push(
                Diagnostic::new(format!("{SUMMARY} does not name {}", path.display()))
                    .label(Label::in_file(Location::new(path, line), &text))
                    .help(format!("add it to {SUMMARY}, or its examples never run")),
            );
        }
    }
    Ok(faults)
}

/// A file that is included loses only the examples that every include leaves out. One with no
/// suffix, such as a licence, is taken for a chapter only if it holds a fenced example.
fn first_lost_line(path: &Path, text: &str, shown: Option<&BTreeSet<u32>>) -> Option<u32> {
    match path.extension() {
        Some(_) if shown.is_none() => return Some(1),
        None if !text.contains("```") && !text.contains("~~~") => return None,
        _ => {}
    }
    let mut examples = stray::example_lines(text).into_iter();
    examples.find(|line| shown.is_none_or(|shown| !shown.contains(line)))
}

/// Editors and macOS leave hidden files beside a chapter, with its suffix.
fn may_be_chapter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end().to_lowercase();
    let is_markdown = SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    !name.starts_with('.') && (is_markdown || !name.contains('.'))
}
