//! The crate's API documentation, for nvptx, with links to the rules that it cites.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rayon::prelude::*;
use regex::bytes::{Captures, Regex};

use super::html::href;
use super::index::rule_pages;
use super::{API, Files, folder};
use crate::compile::toolchain::{self, Toolchain};
use crate::compile::{Cache, Sealed};
use crate::example::Arch;
use crate::implementation::Implementation;
use crate::read::{Book, resolve};
use crate::{files, progress};

const FLAGS: [&str; 4] = [
    "--crate-name=txbarrier",
    "--cap-lints=allow",
    "--out-dir=doc",
    "src/lib.rs",
];

const FRONT_PAGE: &str = r#"<!DOCTYPE html><meta charset="UTF-8"><title>API documentation</title>
<meta http-equiv="refresh" content="0; url=txbarrier/index.html">
<a href="txbarrier/index.html">API documentation</a>
"#;

/// The documentation, if the book shows the crate or links to it. Otherwise nothing.
pub fn files(book: &Book) -> Result<Files> {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("<code>([a-z0-9.-]+)</code>").expect("it is valid"));
    if book.settings.crate_folder.is_none() && !links_to_api(book) {
        return Ok(Files::new());
    }
    let rules = rule_pages(book);
    let documented = folder::read(&document(book)?.path().join("doc"))?;
    let linked = documented.into_par_iter().map(|(path, contents)| {
        let path = Path::new(API).join(path);
        let link = |code: &Captures| {
            let id = String::from_utf8_lossy(&code[1]);
            let Some(page) = rules.get(&*id) else {
                return code[0].to_vec();
            };
            let href = href(&path, page);
            format!(r#"<a href="{href}#r-{id}"><code>{id}</code></a>"#).into_bytes()
        };
        if path.extension().is_none_or(|extension| extension != "html") {
            return (path, contents);
        }
        let contents = CODE.replace_all(&contents, link).into_owned();
        (path, contents)
    });
    let mut files: Files = linked.collect();
    files.insert(Path::new(API).join("index.html"), FRONT_PAGE.into());
    Ok(files)
}

/// The page that shows one of the crate's files whole.
pub fn source_page(book: &Book, file: &Path) -> Option<PathBuf> {
    let src = path_clean::clean(book.settings.crate_folder.as_ref()?.join("src"));
    let page = file.strip_prefix(src).ok()?.with_extension("rs.html");
    Some(Path::new(API).join("src/txbarrier").join(page))
}

fn links_to_api(book: &Book) -> bool {
    book.chapters.iter().any(|chapter| {
        let mut targets = chapter
            .links
            .iter()
            .map(|l| resolve(&chapter.path, &l.target));
        targets.any(|target| target.starts_with(book.src.join(API)))
    })
}

/// The cache's folder with rustdoc's output, which is made if the crate has changed.
fn document(book: &Book) -> Result<Sealed> {
    let sources = Implementation::load(book.crate_folder().as_deref())?.files;
    let texts = sources
        .iter()
        .flat_map(|(path, text)| [path.as_os_str().as_encoded_bytes(), text.as_bytes()]);
    let recipe = FLAGS.into_iter().chain([toolchain::version()]);
    let digest = files::digest(recipe.map(str::as_bytes).chain(texts));
    let cache = Cache::open()?;
    cache.get_or_fill("documentation", &digest, |folder| {
        let toolchain = Toolchain::prepare(&cache)?;
        let mut rustdoc = toolchain.command("rustdoc", Arch::Sm100a);
        progress::status("Documenting", "the txbarrier crate");
        for (path, text) in &sources {
            files::write_atomically(&folder.join("src").join(path), text)?;
        }
        toolchain::run(rustdoc.current_dir(folder).args(FLAGS))
            .context("rustdoc cannot document the txbarrier crate")?;
        Ok(())
    })
}
