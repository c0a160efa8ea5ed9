//! Examples that list their outcomes.

use serde_json::json;

use crate::support::Scratch;

/// A book whose example has these directives from line 8. One thread may read what another writes.
fn book_with(directives: &str) -> Scratch {
    let chapter = format!(
        "# A\n\nr[a]\nIt holds.\n\n```rust\n//@ rule: a\n{directives}
use txbarrier::ptx::atomic::{{AtomicU32, Ordering::Relaxed}};
fn main<S: txbarrier::Scope>(me: u32, [x]: [&AtomicU32; 1], [a]: &mut [u32; 1]) {{
    unsafe {{
        if me == 0 {{ x.store::<S>(7, Relaxed) }} else {{ *a = x.load::<txbarrier::Cluster>(Relaxed) }}
    }}
}}\n```\n"
    );
    Scratch::book(&[("a.md", &chapter)])
}

fn listing(outcomes: &str) -> Scratch {
    book_with(&format!(
        "//@ litmus: threads=2 values=a scopes=Block,Cluster\n//@ outcomes: {outcomes}"
    ))
}

#[test]
fn the_machine_must_reach_the_listed_outcomes_and_no_others() {
    let result = listing("0, 7").run(&["test", "--json"]).exits(0).json();
    assert_eq!(result["examples"][0]["exhaustive"], true);
    listing("0, 8")
        .run(&["test"])
        .exits(1)
        .says("src/a.md:9:")
        .says("the machine reaches `a=7`, which is not listed")
        .says("`a=8` is listed, but the machine never reaches it");
}

#[test]
fn each_scope_puts_the_threads_as_far_apart_as_it_allows() {
    book_with("//@ litmus: threads=2 values=a\n//@ outcomes: 0, 7")
        .run(&["test"])
        .exits(1)
        .says("race.scope")
        .says("at the scope `Device`");
}

#[test]
fn a_faulty_directive_is_refused_at_its_line() {
    let rejects = |directives: &str, line: u32, words: &str| {
        let ran = book_with(directives).run(&["lint"]).exits(1);
        ran.says(&format!("src/a.md:{line}:")).says(words);
    };
    for (litmus, words) in [
        ("threads=2 values=a", "lists no `outcomes`"),
        ("threads=1 values=a", "from 2 to 8"),
        ("threads=2", "write `values=a,b`"),
        ("threads=2 values=a,a", "a name of its own"),
        ("threads=2 values=a scopes=Thread", "is not a scope"),
        ("threads=2 values=a barrier=3", "for 1 to 2 threads"),
        ("threads=2 value=a", "did you mean `values`?"),
        ("threads=2 threads=3", "given twice"),
    ] {
        rejects(&format!("//@ litmus: {litmus}"), 8, words);
    }
    for (next, words) in [
        ("//@ outcomes: 1 1", "not one number for each of a"),
        ("//@ outcomes: 0", "listed twice"),
        ("//@ outcomes: x", "`x` is not a number"),
        ("// outcomes: 1", "looks like a directive"),
        ("//@ launch: block=2", "takes no `launch`"),
        ("//@ expect: race", "takes no `expect`"),
        ("//@ arch: sm_80", "`Cluster` needs sm_90"),
    ] {
        let sound = "//@ litmus: threads=2 values=a\n//@ outcomes: 0";
        rejects(&format!("{sound}\n{next}"), 10, words);
    }
    rejects("//@ outcomes: 0", 8, "must follow a valid `litmus`");
}

#[test]
fn the_site_shows_the_recorded_counts_until_the_list_changes() {
    let digest =
        |book: &Scratch| book.run(&["test", "--json"]).json()["examples"][0]["digest"].take();
    let book = listing("0, 7");
    assert_ne!(digest(&book), digest(&listing("0, 7, 8")));
    let entry = json!({
        "rules": ["a"], "targets": ["sm_90"], "outcome": "failed",
        "counts": { "Block": { "7": 4_000_005 }, "Cluster": { "0": 12, "9": 1 } },
    });
    let examples = json!({ digest(&book).as_str().unwrap(): entry });
    let runs = json!([{ "card": "A card", "driver": "1", "examples": examples }]);
    book.write(
        "record.json",
        json!({ "format": 1, "runs": runs }).to_string(),
    );
    let settings = "[preprocessor.txbarrier]\nrecord = \"record.json\"\n";
    book.write("book.toml", book.read("book.toml") + settings);
    book.run(&["site", "-o", "site"]).exits(0);
    let page = book.read("site/a.html");
    for row in [
        r#"Runs on A card</th><th scope="col">Block</th><th scope="col">Cluster</th>"#,
        r#"a=0</th><td class="unseen">0</td><td>12</td>"#,
        r#"a=7</th><td>4,000,005</td><td class="unseen">0</td>"#,
        "a=9, forbidden</th>",
    ] {
        assert!(page.contains(row), "{row}");
    }
}
