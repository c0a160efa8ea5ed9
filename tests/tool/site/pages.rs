//! What the pages say.

use serde_json::json;

use super::{EXAMPLE, RULE, assert_holds, main_of, page, small_book};
use crate::support::Scratch;

const HANG: &str = "\
```rust
//@ rule: sum.small
//@ launch: block=2
//@ arch: sm_90
//@ expect: deadlock deadlock.arrivals
use txbarrier::{Barrier, BlockBarrier, shared};

shared!(static BARRIER: BlockBarrier;);

fn main() {
    unsafe { Barrier::setup(&BARRIER, 3).arrive_and_wait() };
}
```
";

#[test]
fn the_bare_command_tests_then_builds_and_says_where() {
    let book = small_book("");
    book.run(&[]).exits(0).says("target/site/index.html");
    assert_holds(&book.read("target/site/index.html"), &["One and one"]);
}

#[test]
fn rules_and_examples_link_to_each_other_across_folders() {
    let prose =
        "See [sum.small], [the *rule*][sum.small], [intro.races] and [all](../rule-matrix.md).";
    let book = Scratch::book(&[
        ("README.md", &format!("# Rules\n\n{RULE}")),
        (
            "deep/é b.md",
            &format!("# Examples\n\n{prose}\n\n{EXAMPLE}"),
        ),
    ]);
    assert_holds(
        &page(&book, "index.html"),
        &[
            r#"id="r-sum.small""#,
            r#"href="deep/%C3%A9%20b.html#example-1""#,
        ],
    );
    assert_holds(
        &book.read("out/deep/é b.html"),
        &[
            r#"id="example-1""#,
            r#"href="../index.html#r-sum.small">sum.small</a>"#,
            r#"href="../index.html#r-sum.small">the <em>rule</em></a>"#,
            r#"/papers/2026/n5054.pdf#intro.races">[intro.races]</a>"#,
            r#"href="../txbarrier.css""#,
            r#"href="../ptx/example-1.sm_90.ptx.txt""#,
        ],
    );
    assert_holds(
        &book.read("out/ptx/example-1.sm_90.ptx.txt"),
        &[".entry main"],
    );
}

#[test]
fn a_demand_that_nothing_checks_says_so_here_and_in_the_matrix() {
    let book = small_book("r[sum.all]\nunchecked[No run sees `n`.]\nEvery sum must exist.\n");
    for html in [page(&book, "a.html"), book.read("out/rule-matrix.html")] {
        assert_holds(&html, &["Not checked", "No run sees <code>n</code>."]);
    }
}

#[test]
fn a_rule_that_cannot_be_tested_says_why_here_and_in_the_matrix() {
    let book = small_book("r[sum.all]\nuntestable[There are too many.]\nEvery sum exists.\n");
    assert_holds(
        &page(&book, "a.html"),
        &["Not testable", "There are too many."],
    );
    assert_holds(
        &book.read("out/rule-matrix.html"),
        &[
            "2 rules and 1 example",
            "Not testable. There are too many.",
            "exhaustive",
        ],
    );
}

#[test]
fn a_listing_is_dedented_and_captioned_and_hides_its_documentation() {
    let book = small_book("```rust,ignore\n{{#include ../code.rs:body}}\n```\n");
    let code = "mod m {\n    // ANCHOR: body\n    /// Secret.\n    #[doc(alias = \"h\")]\n    fn f() {\n\n        g();\n    }\n    // ANCHOR_END: body\n}\n";
    book.write("code.rs", code);
    assert_holds(
        &page(&book, "a.html"),
        &[
            "<figcaption>code.rs</figcaption>",
            ">fn f() {\n\n    g();\n}</code>",
        ],
    );
}

#[test]
fn examples_and_rules_may_stand_in_quotes_and_lists() {
    let nested = |margin: &str| EXAMPLE.replace('\n', &format!("\n{margin}"));
    let text = format!(
        "> r[sum.quoted]\n> Inside.\n\n> Before.\n>\n> {}After.\n\n1. First.\n\n   {}Still first.\n",
        nested("> "),
        nested("   "),
    );
    let html = page(&small_book(&text), "a.html").replace('\n', "");
    assert_holds(
        &html,
        &[
            "<p>Inside.</p></div></blockquote>",
            "</figure><p>After.</p></blockquote>",
            "</figure><p>Still first.</p></li>",
        ],
    );
}

#[test]
fn a_chapter_as_editors_save_it_gives_the_same_page() {
    let clean = small_book("");
    let messy = small_book("");
    for name in ["book.toml", "src/SUMMARY.md", "src/a.md"] {
        let text = clean.read(name).replace("```", "~~~");
        messy.write(
            name,
            format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
        );
    }
    assert_eq!(page(&messy, "a.html"), page(&clean, "a.html"));
}

#[test]
fn code_and_messages_stay_text() {
    let trap = "```rust\n//@ rule: sum.small\n//@ arch: sm_90\n//@ expect: trap <img src=x>\n\
                fn main() {\n    panic!(\"</pre><img src=x> & more\");\n}\n```\n";
    let html = page(&small_book(trap), "a.html");
    assert!(!html.contains("<img"), "{html}");
    assert_holds(&html, &["&lt;/pre&gt;&lt;img src=x&gt; &amp; more"]);
}

#[test]
fn a_faulty_twin_shows_the_machines_finding_and_where_it_happens() {
    assert_holds(
        &page(&small_book(HANG), "a.html"),
        &[
            "Never run on a GPU",
            r#"<p class="finding"><b>deadlock.arrivals</b>"#,
            "<th>thread 1</th>",
            "pending 1, tx-count 0",
            r#"<li class="fault" data-line="10" "#,
        ],
    );
}

#[test]
fn a_timeline_names_the_fields_of_the_crates_barriers() {
    let book = small_book(&HANG.replace("unsafe { Barrier::setup(&BARRIER, 3).arrive_and_wait() };", "unsafe {\nlet barrier = Barrier::setup(&BARRIER, 3);\nbarrier.arrive_and_drop();\nbarrier.wait_parity(0);\n}"));
    let page = page(&book, "index.html");
    assert_holds(
        &page,
        &["atomically writes <code>BARRIER.expected</code> = 2"],
    );
    assert!(!page.contains("<code>BARRIER</code>+"));
}

#[test]
fn check_writes_the_same_timeline_for_an_example_and_for_ptx() {
    let scratch = Scratch::new();
    scratch.write(
        "hang.rs",
        HANG.trim_start_matches("```rust\n")
            .trim_end_matches("```\n"),
    );
    scratch
        .run(&["build", "hang.rs", "-o", "hang.ptx"])
        .exits(0);
    for file in ["hang.rs", "hang.ptx"] {
        scratch
            .run(&["check", file, "--block", "2", "--html", "hang.html"])
            .exits(1);
        assert_holds(
            &scratch.read("hang.html"),
            &[
                file,
                "deadlock.arrivals",
                r#"<li class="fault" data-line="10" "#,
                "Barrier::setup",
            ],
        );
    }
}

#[test]
fn a_failing_example_is_shown_as_failed_at_its_present_line() {
    let wrong = EXAMPLE.replace(", 2)", ", 3)");
    for (prose, place) in [("", "a.md:8"), ("More.\n\n", "a.md:10")] {
        let book = Scratch::book(&[("a.md", &format!("{RULE}{prose}{wrong}"))]);
        book.run(&["site", "-o", "out"]).exits(1).says(place);
        let html = main_of(&book.read("out/a.html"));
        assert_holds(&html, &["Failed on the machine", place]);
        assert!(!html.contains("Explored"));
        assert_holds(&html, &[r#""chip fails">failed: expects ok"#, "#1 failed"]);
        assert!(!html.contains("keeps"), "{html}");
    }
}

#[test]
fn only_this_very_code_counts_as_run_on_a_card() {
    let book = small_book("");
    book.write(
        "book.toml",
        "[preprocessor.txbarrier]\nrecord = \"record.json\"\n",
    );
    assert_holds(&page(&book, "a.html"), &["Not run on a GPU"]);

    let tested = book.run(&["test", "--json"]).json();
    let record = |outcome: &str| {
        let entry = json!({ "rules": ["sum.small"], "targets": ["sm_90"], "outcome": outcome });
        let examples = json!({ tested["examples"][0]["digest"].as_str().unwrap(): entry });
        let run = json!({ "card": "Test Card", "driver": "1.0", "examples": examples });
        book.write(
            "record.json",
            json!({ "format": 1, "runs": [run] }).to_string(),
        );
    };
    record("failed");
    assert_holds(
        &page(&book, "a.html"),
        &["Failed on Test Card", "chip fails"],
    );
    record("passed");
    book.write("src/a.md", format!("New prose.\n\n{RULE}{EXAMPLE}"));
    assert_holds(&page(&book, "a.html"), &["Ran on Test Card (driver 1.0)"]);
    let changed = EXAMPLE.replace("block_size() + 1", "index() + 2");
    book.write("src/a.md", format!("{RULE}{changed}"));
    assert_holds(
        &page(&book, "a.html"),
        &["Stale: changed since it ran on Test Card"],
    );
}

#[test]
fn the_api_documentation_links_to_the_rules_that_it_cites() {
    let book = Scratch::book(&[("a.md", RULE)]);
    book.write("book.toml", "[preprocessor.txbarrier]\ncrate = \"k\"\n");
    let source = "#![no_std]\n/// See `sum.small` and `sum.other`.\n\
                  #[cfg(target_arch = \"nvptx64\")]\npub fn add() {}\n";
    book.write("k/src/lib.rs", source);
    assert_holds(&page(&book, "a.html"), &["sum.small"]);
    assert_holds(
        &book.read("out/api/txbarrier/fn.add.html"),
        &[r#"<a href="../../a.html#r-sum.small"><code>sum.small</code></a> and <code>sum.other"#],
    );
}

#[test]
fn each_page_names_the_edition_and_the_commit() {
    let book = Scratch::book(&[("a.md", RULE)]);
    let settings = "[book]\ntitle = \"Sums\"\n[preprocessor.txbarrier]\nedition = \"2\"\n";
    book.write("book.toml", settings);
    let git = |arguments: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
        let output = git.args(arguments.split(' ')).current_dir(book.path(""));
        let output = output.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let shows = |edition: &str| {
        book.run(&["site", "-o", "out"]).exits(0);
        for name in ["out/a.html", "out/rule-matrix.html", "out/print.html"] {
            assert_holds(&book.read(name), &[&format!("<p>{edition}</p>")]);
        }
    };
    for arguments in ["init", "add .", "commit -m First", "tag -a v1 -m One"] {
        git(arguments);
    }
    let edition = format!("Sums, edition 2, commit {}", git("rev-parse --short HEAD"));
    shows(&edition);
    book.write("src/a.md", "Other words.");
    shows(&format!("{edition} with local changes"));
}

#[test]
fn a_rule_links_to_its_sources() {
    let book = crate::lint::book_with_sources("holds[PTX 8.5]");
    book.run(&["site", "-o", "out"]).exits(0);
    let link = r#"Holds for <b>PTX</b> (ISA 9.1: <a href="https://a.example/#scope">8.5</a>)."#;
    assert!(book.read("out/a.html").contains(link));
    let matrix = book.read("out/rule-matrix.html");
    assert!(matrix.contains(r#"<span class="holds">PTX</span>"#));
}
