//! Faults of a book that stock mdBook or skeptic would let pass.

use crate::support::{Scratch, example};

const RULE: &str = "# A\n\nr[a.rule]\nIt holds.\n\n";
const SOURCE: &str = "// ANCHOR: whole\nfn f() {}\n// ANCHOR_END: whole\n// ANCHOR: open\n";

/// A book whose one chapter has `text` from line 6.
fn book_with(text: &str) -> Scratch {
    let book = Scratch::book(&[("a.md", &format!("{RULE}{text}"))]);
    book.write("src/code.rs", SOURCE);
    book
}

#[track_caller]
fn rejects(text: &str, line: u32, words: &str) {
    book_with(text)
        .run(&["lint"])
        .exits(1)
        .says(&format!("src/a.md:{line}:"))
        .says(words);
}

fn listing(argument: &str) -> String {
    format!("```rust,ignore\n{{{{#include {argument}}}}}\n```\n")
}

#[test]
fn a_sound_book_has_no_faults() {
    let text = format!(
        "{}{}See [a.rule], [intro.races], [this](a.md#r-a.rule), [that](#a) and a[0].\n\n\
         \\{{{{#include gone.rs}}}}\n\n```rst\nx\n```\n\n```text\nr[not.a-rule]\n```\n",
        listing("code.rs:whole"),
        example("a.rule", "assert!(true);")
    );
    book_with(&text)
        .run(&["lint"])
        .exits(0)
        .says("1 rule and 1 example");
}

#[test]
fn bad_includes() {
    rejects(&listing("gone.rs"), 7, "cannot include");
    rejects(&listing("code.rs:whale"), 7, "did you mean `whole`?");
    rejects(&listing("code.rs:open"), 7, "has no end");
    rejects(&listing("code.rs:2:9"), 7, "the file's 4 lines");
    rejects("{{#rustdoc_include code.rs}}\n", 6, "use `include`");
}

#[test]
fn an_include_may_not_close_its_fence() {
    let book = book_with(&listing("ticks.rs"));
    book.write("src/ticks.rs", "const S: &str = \"\n```\n\";\n");
    book.run(&["lint"])
        .exits(1)
        .says("src/a.md:7:")
        .says("would close the fence");
    book.write("src/a.md", listing("ticks.rs").replace("```", "````"));
    book.run(&["lint"]).exits(0);
}

#[test]
fn the_summary_and_the_files_must_agree() {
    let book = book_with("");
    book.write(
        "src/SUMMARY.md",
        "# Summary\n\n- [A](a.md)\n- [Gone](gone.md)\n- [Draft]()\n",
    );
    book.write("src/extra.md", "# Extra\n");
    for command in [&["lint"][..], &["test"], &["site", "-o", "out"]] {
        book.run(command)
            .exits(1)
            .says("src/SUMMARY.md:4:")
            .says("does not name src/extra.md");
    }
    assert!(!book.path("src/gone.md").exists());
}

#[test]
fn fences_that_would_never_run() {
    for language in ["rs", "Rust", "rsut", "rust,no_run", "{.rust}"] {
        rejects(
            &format!("```{language}\nfn main() {{}}\n```\n"),
            6,
            &format!("`{language}`"),
        );
    }
    rejects(
        "```\n//@ rule: a.rule\nfn main() {}\n```\n",
        6,
        "no language",
    );
    rejects("```rust,ignore\nfn main() {}\n```\n", 6, "not a listing");
    rejects(
        "```rust\n//@ rule: a.rule\n// fn main() {}\n```\n",
        7,
        "no `fn main`",
    );
    rejects(
        "```rust\n//@ rule: a.rule\n#[test]\nfn t() {}\n```\n",
        8,
        "`#[test]`",
    );
    rejects(
        "```rust\n{{#include code.rs}}\n```\n",
        6,
        "cannot hold an include",
    );
    rejects(
        &example("a.rule", "assert!(r####\"\"####.is_empty());"),
        6,
        "skeptic cannot",
    );
}

#[test]
fn a_fence_in_raw_html_and_a_hidden_line() {
    rejects(
        "<details>\n```rust\nfn main() {}\n```\n</details>\n",
        7,
        "inside raw HTML",
    );
    rejects(&example("a", "# assert!(true);"), 9, "cannot hide a line");
}

#[test]
fn an_example_names_a_rule_and_checks_something() {
    rejects(
        "```rust\nfn main() { assert!(true) }\n```\n",
        7,
        "names no rule",
    );
    rejects(
        &example("a.rale", "assert!(true);"),
        7,
        "did you mean `a.rule`?",
    );
    rejects(&example("a.rule", "// assert!(true);"), 7, "checks nothing");
}

#[test]
fn mistyped_directives_get_the_nearest_right_one() {
    for (directive, words) in [
        ("//@ expcet: race", "did you mean `expect`?"),
        ("//@ expect race", "did you mean `expect`?"),
        ("// @expect: race", "did you mean `//@ expect`?"),
        ("//@ expect: deadlok", "did you mean `deadlock`?"),
        ("//@ expect: race race.scop", "did you mean `race.scope`?"),
        (
            "//@ expect: race deadlock.bytes",
            "write `deadlock deadlock.bytes`",
        ),
        ("//@ launch: blocks=3", "did you mean `block`?"),
        ("//@ launch: block=0", "at least 1"),
        ("//@ arch: sm_70", "not a target"),
        ("//@ arg: u32:-1", "unsigned 32-bit"),
        ("//@ ptx-has: (", "unclosed group"),
    ] {
        rejects(&example("a.rule", directive), 9, words);
    }
    rejects(
        &example("a.rule", "//@ arch: sm_90\n//@ arch: sm_80"),
        10,
        "given twice",
    );
}

#[test]
fn rule_ids_are_well_formed_and_unique() {
    rejects("r[a.rule]\nAgain.\n", 6, "defined twice");
    rejects("r[Bad Id]\nText.\n", 6, "not a rule id");
    rejects("r[a.empty]\n", 6, "has no text");
}

#[test]
fn a_released_id_needs_a_redirect() {
    let book = book_with("");
    let settings = "[preprocessor.txbarrier]\nreleased-rules = \"released.txt\"\n";
    book.write("released.txt", "a.rule\na.old\n")
        .write("book.toml", settings);
    book.run(&["lint"])
        .exits(1)
        .says("released.txt:2:")
        .says("`a.old` has vanished");
    book.write(
        "book.toml",
        format!("{settings}redirects = {{ \"a.old\" = \"a.new\" }}\n"),
    );
    book.run(&["lint"])
        .exits(1)
        .says("book.toml:3:")
        .says("no rule `a.new`");
    book.write(
        "book.toml",
        format!("{settings}redirects = {{ \"a.old\" = \"a.rule\" }}\n"),
    );
    book.run(&["lint"]).exits(0);
}

#[test]
fn broken_links() {
    rejects("[x](gone.md)\n", 6, "not part of the book");
    rejects("![x](gone.png)\n", 6, "not part of the book");
    rejects("[x](a.md#nowhere)\n", 6, "no such heading");
    rejects("[x][undefined]\n", 6, "is not defined");
    rejects("See [a.rules].\n", 6, "did you mean `a.rule`?");
}

#[test]
fn amendments_show_their_change() {
    rejects("amends[intro.races/1]\n> Plain.\n", 6, "has no bold");
    rejects(
        "adds[intro.races/1]\n> **Half** plain.\n",
        6,
        "bold throughout",
    );
    rejects(
        "amends[intro.races/1]\n\nNo quote.\n",
        6,
        "block quote must follow",
    );
    rejects(
        "amends[intro.races]\n> **Bold.**\n",
        6,
        "a section and a paragraph",
    );
}

#[test]
fn every_fault_is_reported_in_one_run() {
    let text = format!("[x](gone.md)\n\n{}\n```rs\nx\n```\n", listing("gone.rs"));
    let book = book_with(&text);
    book.run(&["lint"]).exits(1).says("3 faults");
    let result = book.run(&["test", "--json"]).exits(1).json();
    let lines: Vec<_> = result["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| &f["line"])
        .collect();
    assert_eq!(lines, [6, 9, 12]);
}

#[test]
fn a_bad_book_toml_is_named() {
    let book = book_with("");
    book.write("book.toml", "[preprocessor.txbarrier]\ncoverge = true\n");
    book.run(&["lint"])
        .exits(2)
        .says("book.toml")
        .says("coverge");
    Scratch::new().run(&["lint"]).exits(2).says("is not a book");
}

/// A book with one source, whose rule has this line under its id.
pub fn book_with_sources(marker: &str) -> Scratch {
    let book = Scratch::book(&[("a.md", &format!("# A\n\nr[a.rule]\n{marker}\nIt holds.\n"))]);
    book.write(
        "book.toml",
        "[preprocessor.txbarrier]\nsources = 's.toml'\n",
    );
    book.write(
        "s.toml",
        "[PTX]\nversion = 'ISA 9.1'\nurl = 'https://a.example/#'\nsections.'8.5' = 'scope'\n",
    );
    book
}

#[test]
fn with_sources_each_rule_says_for_whom_it_holds() {
    for sound in [
        "holds[here]",
        "holds[PTX 8.5, 8.5/2]",
        "holds[here; cf PTX 8.5]",
    ] {
        book_with_sources(sound).run(&["lint"]).exits(0);
    }
    for (marker, words) in [
        ("", "does not say for whom it holds"),
        ("holds[]", "name a document and its section"),
        ("holds[PTX]", "name a document and its section"),
        ("holds[cf PTX 8.5]", "say for whom the rule holds"),
        ("holds[here; PTX 8.5]", "write `cf PTX`"),
        ("holds[ptx 8.5]", "no source `ptx`"),
        ("holds[PTX 8.5, 8.6]", "no section `8.6` of PTX"),
        ("holds[here; cf PTX 8.5/x]", "no section `8.5/x` of PTX"),
        ("holds[here]\nholds[here]", "twice"),
    ] {
        let book = book_with_sources(marker);
        book.run(&["lint"]).exits(1).says("src/a.md:").says(words);
    }
    rejects("r[b.rule]\nholds[PTX 8.5]\nSo.\n", 6, "no source `PTX`");
}

#[test]
fn an_example_in_a_file_with_no_suffix() {
    let book = book_with("");
    book.write("src/LICENCE", "Free.\n");
    book.run(&["lint"]).exits(0);
    book.write("src/notes", example("a.rule", "assert!(false);"));
    book.run(&["lint"]).exits(1).says("does not name src/notes");
}

#[test]
fn an_example_that_shadows_an_assertion() {
    for shadow in [
        "macro_rules! assert_eq { ($($any:tt)*) => {} }",
        "use core::stringify as assert_eq;",
    ] {
        let body = format!("{shadow}\nassert_eq!(1, 2);");
        rejects(&example("a.rule", &body), 9, "shadows `assert_eq!`");
    }
}
