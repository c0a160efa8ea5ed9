//! Notices that a book's sources have changed. It polls, which works on every file system and
//! with every editor's way of saving.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::read::Book;

const INTERVAL: Duration = Duration::from_millis(150);

/// Each file's time of change and size.
type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

#[derive(Default)]
pub struct Watcher {
    roots: BTreeSet<PathBuf>,
    /// From before the last build read anything, so that a save during a build is not missed.
    seen: Stamps,
}

impl Watcher {
    pub fn new(book: &Book) -> Self {
        let mut watcher = Self::default();
        watcher.follow(book);
        watcher
    }

    /// Adds the files and folders that this state of the book depends on.
    pub fn follow(&mut self, book: &Book) {
        let settings = &book.settings;
        let includes = book.chapters.iter().flat_map(|chapter| &chapter.includes);
        let sources = [PathBuf::from("book.toml"), book.src.clone()]
            .into_iter()
            .chain(
                settings
                    .crate_folder
                    .iter()
                    .map(|folder| folder.join("src")),
            )
            .chain(settings.record.clone())
            .chain(settings.released_rules.clone())
            .chain(settings.sources.clone())
            .chain(includes.map(|include| include.file.clone()));
        for root in sources.map(|source| book.root.join(source)) {
            if !self.roots.iter().any(|known| root.starts_with(known)) {
                self.seen.extend(stamps(&root));
                self.roots.insert(root);
            }
        }
    }

    /// Returns once something has changed, and has then stayed as it is for a moment.
    pub fn wait(&mut self) {
        let mut previous = self.seen.clone();
        loop {
            std::thread::sleep(INTERVAL);
            let now: Stamps = self.roots.iter().flat_map(stamps).collect();
            if now == previous && now != self.seen {
                self.seen = now;
                return;
            }
            previous = now;
        }
    }
}

/// A file that vanishes meanwhile is left out, as are editors' hidden and backup files.
fn stamps(root: &PathBuf) -> Stamps {
    let entries = WalkDir::new(root).into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with(['.', '#']) || name.ends_with('~'))
    });
    let stamps = entries.filter_map(|entry| {
        let path = entry.ok()?.into_path();
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((path, (metadata.modified().ok()?, metadata.len())))
    });
    stamps.collect()
}
