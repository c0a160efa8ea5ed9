//! Builds a book's site.
//!
//! `examine` gathers what is known of each example, `page` writes that into the chapters, and
//! `render` has mdBook make the pages. The result is a set of files in memory, which `folder`
//! stores and `serve` serves.

mod api;
mod assets;
mod edition;
mod evidence;
mod examine;
pub mod folder;
mod hardware;
mod holds;
mod html;
mod index;
mod matrix;
mod names;
mod page;
mod print;
mod private;
mod render;
pub mod serve;
pub mod standard;
pub mod timeline;
mod volumes;
mod wasm;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use examine::{Examination, examine, remember};
pub use render::preprocess;
pub use wasm::HeadStart;

use self::index::Index;
use self::standard::Quotations;
use crate::read::{API, Book, MATRIX};

/// The page that holds every chapter.
const PRINT: &str = "print.html";

/// Contents by path, relative to the site's root.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Every file of the site. With `quotations`, amendments quote the standard's own words.
pub fn build(
    book: &Book,
    examination: &Examination,
    quotations: Option<&Quotations>,
) -> Result<Files> {
    let mut attachments = api::files(book)?;
    let with_api = !attachments.is_empty();
    let exhibits = index::exhibits(book, examination);
    attachments.extend(exhibits.iter().flat_map(page::ptx_files));
    attachments.extend(wasm::files(book, &exhibits)?);
    let index = Index::new(book, examination, quotations, &attachments);
    let mut files = render::render(&index, with_api)?;
    files.extend(attachments);
    Ok(files)
}

/// Where a file of the book's source folder stands in the site.
fn in_site<'a>(book: &Book, path: &'a Path) -> &'a Path {
    path.strip_prefix(&book.src).unwrap_or(path)
}
