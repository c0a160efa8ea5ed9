//! Reads a book: its settings, its chapters, and their rules, listings and examples.

mod chapter;
mod fence;
mod include;
mod markdown;
mod marker;
mod settings;
mod sources;
mod stray;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use chapter::{Chapter, Specimen};
pub use fence::Listing;
pub use include::Include;
pub use markdown::{Link, Reference};
pub use marker::{Amendment, Change, Rule};
pub use settings::Settings;
pub use sources::{Citation, Holds, Sources};

use self::summary::Summary;
use crate::diagnostic::Diagnostic;
use crate::example::{Example, Language};

/// The page of every rule and example, which the site adds beside the chapters.
pub const MATRIX: &str = "rule-matrix.md";

/// The folder, beside the chapters, where the site puts the crate's API documentation.
pub const API: &str = "api";

/// A book, as far as it could be read.
#[derive(Debug)]
pub struct Book {
    /// The folder of book.toml. Every other path here is relative to it.
    pub root: PathBuf,
    /// The folder of the chapters.
    pub src: PathBuf,
    pub settings: Settings,
    /// Present if every rule must say for whom it holds.
    pub sources: Option<Sources>,
    /// In the order of SUMMARY.md.
    pub chapters: Vec<Chapter>,
    /// What could not be read, and so is missing above.
    pub faults: Vec<Diagnostic>,
}

impl Book {
    /// Fails only if there is no book at all. Faults in one are collected in [`Self::faults`].
    pub fn load(root: &Path) -> Result<Self> {
        let mut faults = Vec::new();
        let (src, settings) = settings::load(root, &mut faults)?;
        let sources = settings.sources.as_ref();
        let sources = sources.map(|path| sources::load(&root.join(path)));
        let mut chapters = Vec::new();
        let summary = Summary::read(root, &src, &mut faults)?;
        for (path, text) in summary.chapters {
            chapters.push(Chapter::parse(root, path, text, &mut faults));
        }
        faults.extend(summary::unlisted(root, &src, &summary.named, &chapters)?);
        Ok(Self {
            root: root.to_owned(),
            src,
            settings,
            sources: sources.transpose()?,
            chapters,
            faults,
        })
    }

    pub fn examples(&self) -> impl Iterator<Item = &Example> {
        let specimens = self.chapters.iter().flat_map(|chapter| &chapter.specimens);
        specimens.map(|specimen| &specimen.example)
    }

    /// Those that use the crate, and that run wherever the tool does.
    pub fn rust_examples(&self) -> impl Iterator<Item = &Example> {
        self.examples().filter(|it| it.language() == Language::Rust)
    }

    pub fn rules(&self) -> impl Iterator<Item = (&Chapter, &Rule)> {
        self.chapters
            .iter()
            .flat_map(|chapter| chapter.rules.iter().map(move |rule| (chapter, rule)))
    }

    /// The files that it was read from, and those that its settings name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let includes = self.chapters.iter().flat_map(|chapter| &chapter.includes);
        [PathBuf::from("book.toml"), self.src.join(summary::SUMMARY)]
            .into_iter()
            .chain(self.chapters.iter().map(|chapter| chapter.path.clone()))
            .chain(includes.map(|include| include.file.clone()))
            .chain(self.settings.record.clone())
            .chain(self.settings.released_rules.clone())
            .chain(self.settings.sources.clone())
            .map(|path| self.root.join(path))
    }

    /// The folder of the crate that the examples use, if it is not the tool's own copy.
    pub fn crate_folder(&self) -> Option<PathBuf> {
        self.settings
            .crate_folder
            .as_ref()
            .map(|folder| self.root.join(folder))
    }
}

/// Resolves `relative` against the folder of `file`, without asking the file system.
pub fn resolve(file: &Path, relative: &str) -> PathBuf {
    path_clean::clean(file.with_file_name("").join(relative))
}
