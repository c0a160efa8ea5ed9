//! Hands the rewritten chapters to mdBook: as a library, or as its preprocessor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mdbook_driver::MDBook;
use mdbook_driver::book::{Book as Pages, BookItem, Chapter as Page};
use mdbook_driver::config::Config;

use super::edition::Edition;
use super::examine::Examination;
use super::html::to_root;
use super::index::{Index, page_of};
use super::page::{self, Inserts};
use super::{
    API, Files, MATRIX, PRINT, assets, in_site, matrix, names, print, private, volumes, wasm,
};
use crate::files::read_text;
use crate::read::Book;

const STYLE: &str = "txbarrier.css";
const SCRIPT: &str = "txbarrier.js";

/// The pages, with mdBook's own files.
pub fn render(index: &Index, with_api: bool) -> Result<Files> {
    let book = index.book;
    let summary = read_text(&book.root.join(&book.src).join("SUMMARY.md"))?;
    let summary = mdbook_summary::parse_summary(&summary)?;
    let config = config(book)?;
    let edition = Edition::of(book, &config);
    let mut mdbook = MDBook::load_with_config_and_summary(&book.root, config, summary)?;
    let inserts = rewrite(index, &mut mdbook.book)?;
    if with_api {
        // This gives the sidebar its entry. The documentation replaces the page.
        let title = "API documentation";
        let text = format!("# {title}\n\nIt is [published with the site](txbarrier/index.html).");
        let path = Path::new(API).join("index.md");
        mdbook
            .book
            .push_item(Page::new(title, text, path, Vec::new()));
    }
    let mut files = volumes::write(&mdbook).context("mdBook cannot build the site")?;
    private::withhold(book, &mut files)?;

    let chapters = book.chapters.iter().map(|chapter| page_of(book, chapter));
    let others =
        [MATRIX, "index", "print", "404", "toc"].map(|n| Path::new(n).with_extension("html"));
    let pages = std::collections::BTreeSet::from_iter(chapters.chain(others));
    for (path, contents) in files.iter_mut().filter(|(path, _)| pages.contains(*path)) {
        let html = str::from_utf8(contents)?;
        let html = match path == Path::new(PRINT) {
            true => print::with_contents(&inserts.fill(html, true), &mdbook.book, &edition),
            false => inserts.fill(html, false),
        };
        *contents = finish(path, &html, &edition).into();
    }
    files.insert(STYLE.into(), assets::style().into());
    files.insert(SCRIPT.into(), script(index, &edition).into());
    Ok(files)
}

/// Rewrites the chapters for a plain `mdbook build`. A preprocessor cannot add files, so each page
/// carries its own style and script, and there is no API documentation.
pub fn preprocess(book: &Book, examination: &Examination, pages: &mut Pages) -> Result<()> {
    let no_files = Files::new();
    let index = Index::new(book, examination, None, &no_files);
    let inserts = rewrite(&index, pages)?;
    let edition = Edition::of(book, &config(book)?);
    let (style, script, footer) = (assets::style(), script(&index, &edition), edition.footer());
    pages.for_each_chapter_mut(|page| {
        let text = inserts.fill(&page.content, false);
        page.content =
            format!("{text}\n\n{footer}\n\n<style>{style}</style>\n\n<script>{script}</script>\n");
    });
    Ok(())
}

/// The book's own configuration, for HTML alone and with what the site relies on.
fn config(book: &Book) -> Result<Config> {
    let mut table: toml::Table = read_text(&book.root.join("book.toml"))?.parse()?;
    if let Some(toml::Value::Table(preprocessors)) = table.get_mut("preprocessor") {
        preprocessors.remove("txbarrier");
    }
    if let Some(toml::Value::Table(outputs)) = table.get_mut("output") {
        outputs.retain(|name, _| name == "html");
    }
    let mut config: Config = table.to_string().parse()?;
    config.update_from_env()?;
    config.build.create_missing = false;
    config.set("output.html.playground.runnable", false)?;
    config.set("output.html.search.heading-split-level", 6)?;
    config.set("output.html.search.use-boolean-and", true)?;
    let matrix =
        toml::Table::from_iter([(MATRIX.to_owned(), toml::toml! { enable = false }.into())]);
    if !config.contains_key("output.html.search.chapter") {
        config.set("output.html.search.chapter", matrix)?;
    }
    Ok(config)
}

/// Replaces each chapter's Markdown, and adds the matrix.
fn rewrite(index: &Index, pages: &mut Pages) -> Result<Inserts> {
    let book = index.book;
    let chapters = book.chapters.iter();
    let chapters = BTreeMap::from_iter(chapters.map(|c| (in_site(book, &c.path).to_owned(), c)));
    ensure!(
        !chapters.contains_key(Path::new(MATRIX)),
        "the site has a page of its own named {MATRIX}: rename the chapter"
    );
    let mut inserts = Inserts::default();
    let mut titles = BTreeMap::<PathBuf, String>::new();
    pages.for_each_chapter_mut(|page| {
        let path = page.source_path.as_ref().map(path_clean::clean);
        if let Some(chapter) = path.and_then(|path| chapters.get(&path)) {
            page.content = page::markdown(index, chapter, &mut inserts);
            titles.insert(chapter.path.clone(), page.name.clone());
        }
    });
    let text = matrix::markdown(index, |c| titles.get(&c.path).cloned().unwrap_or_default());
    let mut matrix = Page::new(matrix::TITLE, text, MATRIX, Vec::new());
    matrix.source_path = None;
    pages.push_item(BookItem::Separator).push_item(matrix);
    Ok(inserts)
}

fn script(index: &Index, edition: &Edition) -> String {
    let names = names::rules_by_name(index);
    let has_machine = (index.attachment(Path::new(""), Path::new(wasm::MODULE))).is_some();
    assets::script(&serde_json::json!({
        "edition": edition.name,
        "hasMachine": has_machine,
        "names": names,
    }))
}

fn finish(path: &Path, html: &str, edition: &Edition) -> String {
    let root = to_root(path);
    let head = format!(
        r#"<link rel="stylesheet" href="{root}{STYLE}"><script src="{root}{SCRIPT}"></script></head>"#
    );
    html.replacen("</head>", &head, 1).replacen(
        "</main>",
        &format!("</main>{}", edition.footer()),
        1,
    )
}
