//! Where every rule and example stands, so that any page can link to it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::evidence::{self, Mark};
use super::examine::{Examination, Examined};
use super::html::{Text, href, joined};
use super::standard::Quotations;
use super::{Files, in_site};
use crate::example::{Expectation, Language};
use crate::read::{Book, Chapter};

/// Everything that a page may show.
pub struct Index<'a> {
    pub book: &'a Book,
    pub quotations: Option<&'a Quotations>,
    pub exhibits: Vec<Exhibit<'a>>,
    rule_pages: BTreeMap<&'a str, PathBuf>,
    by_rule: BTreeMap<&'a str, Vec<usize>>,
    by_page: BTreeMap<PathBuf, Range<usize>>,
    attachments: &'a Files,
}

/// An example, numbered through the whole book.
pub struct Exhibit<'a> {
    /// A translation has that of its original.
    pub number: usize,
    pub is_translation: bool,
    pub page: PathBuf,
    pub examined: &'a Examined,
}

/// The page that mdBook makes of a chapter.
pub fn page_of(book: &Book, chapter: &Chapter) -> PathBuf {
    let path = in_site(book, &chapter.path);
    let is_readme = path
        .file_stem()
        .is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
    if is_readme {
        path.with_file_name("index.html")
    } else {
        path.with_extension("html")
    }
}

/// The page that defines each rule.
pub fn rule_pages(book: &Book) -> BTreeMap<&str, PathBuf> {
    book.rules()
        .map(|(chapter, rule)| (rule.id.as_str(), page_of(book, chapter)))
        .collect()
}

pub fn exhibits<'a>(book: &Book, examination: &'a Examination) -> Vec<Exhibit<'a>> {
    let chapters = book.chapters.iter();
    let specimens = chapters.flat_map(|c| c.specimens.iter().map(move |it| (c, it)));
    let (mut exhibits, mut number) = (Vec::new(), 0);
    for ((chapter, specimen), examined) in specimens.zip(&examination.examples) {
        number += usize::from(!specimen.is_translation);
        exhibits.push(Exhibit {
            number,
            is_translation: specimen.is_translation,
            page: page_of(book, chapter),
            examined,
        });
    }
    exhibits
}

impl<'a> Index<'a> {
    /// `attachments` are the files that will stand beside the pages.
    pub fn new(
        book: &'a Book,
        examination: &'a Examination,
        quotations: Option<&'a Quotations>,
        attachments: &'a Files,
    ) -> Self {
        let exhibits = exhibits(book, examination);
        let mut by_rule = BTreeMap::<_, Vec<_>>::new();
        let mut by_page = BTreeMap::new();
        for (position, exhibit) in exhibits.iter().enumerate() {
            for id in exhibit.examined.rules() {
                by_rule.entry(id).or_default().push(position);
            }
            by_page
                .entry(exhibit.page.clone())
                .or_insert(position..position)
                .end += 1;
        }
        Self {
            book,
            quotations,
            exhibits,
            rule_pages: rule_pages(book),
            by_rule,
            by_page,
            attachments,
        }
    }

    /// The examples of one page.
    pub fn exhibits_on(&self, page: &Path) -> &[Exhibit<'a>] {
        let positions = self.by_page.get(page).cloned();
        &self.exhibits[positions.unwrap_or_default()]
    }

    pub fn has_rule(&self, id: &str) -> bool {
        self.rule_pages.contains_key(id)
    }

    pub fn rule_href(&self, from: &Path, id: &str) -> Option<String> {
        Some(format!("{}#r-{id}", href(from, self.rule_pages.get(id)?)))
    }

    /// A rule's id, which is a link if this book defines it.
    pub fn rule_link(&self, from: &Path, id: &str) -> String {
        match self.rule_href(from, id) {
            Some(href) => format!(r#"<a class="rule-link" href="{href}">{id}</a>"#),
            None => format!(r#"<span class="rule-link">{}</span>"#, Text(id)),
        }
    }

    /// The ids that this rule has taken the place of.
    pub fn retired_ids(&self, id: &str) -> impl Iterator<Item = &str> {
        let redirects = self.book.settings.redirects.iter();
        redirects.filter_map(move |(old, new)| (new == id).then_some(old.as_str()))
    }

    pub fn examples_of(&self, id: &str) -> impl Iterator<Item = &Exhibit<'a>> {
        let positions = self.by_rule.get(id).into_iter().flatten();
        positions.map(|&position| &self.exhibits[position])
    }

    pub fn example_links(&self, from: &Path, id: &str) -> String {
        let originals = self.examples_of(id).filter(|it| !it.is_translation);
        joined(originals.map(|exhibit| exhibit.link(from)), " ")
    }

    /// The address of a file beside the pages, if the site has it.
    pub fn attachment(&self, from: &Path, file: &Path) -> Option<String> {
        let is_there = self.attachments.contains_key(file);
        is_there.then(|| href(from, file))
    }
}

impl Exhibit<'_> {
    pub fn language(&self) -> Language {
        self.examined.compiled.example.language()
    }

    /// Its id on the page, and the stem of its files.
    pub fn id(&self) -> String {
        let suffix = if self.is_translation { "-cuda" } else { "" };
        format!("example-{}{suffix}", self.number)
    }

    pub fn expect(&self) -> &Expectation {
        &self.examined.compiled.example.directives.expect
    }

    /// Whether it did not do what it expects, in the compiler, on the machine or on a GPU.
    pub fn fails(&self) -> bool {
        let states = evidence::of(self.examined);
        states.iter().any(|state| state.mark == Mark::Failed)
    }

    /// The class that colours it: as a program that keeps the rules, that breaks one, that fails,
    /// or that was not run.
    pub fn temper(&self) -> &'static str {
        match self.expect() {
            _ if self.fails() => "fails",
            _ if self.examined.compiled.is_skipped() => "skipped",
            Expectation::Ok => "keeps",
            _ => "breaks",
        }
    }

    /// Its number and its verdict, as a link.
    pub fn link(&self, from: &Path) -> String {
        let (number, page) = (self.number, href(from, &self.page));
        let (id, temper) = (self.id(), self.temper());
        let word = match self.expect() {
            _ if self.fails() => "failed".to_owned(),
            _ if self.examined.compiled.is_skipped() => "not run".to_owned(),
            expect => expect.word(),
        };
        let language = match self.language() {
            Language::Rust => "",
            Language::Cuda => "C++ ",
        };
        format!(r##"<a class="chip {temper}" href="{page}#{id}">#{number} {language}{word}</a>"##)
    }
}
