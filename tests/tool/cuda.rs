//! Examples in CUDA C++.

use serde_json::Value;

use crate::support::{Ran, Scratch, example};

/// A fenced example with one more directive, whose kernel has `body` on the fence's sixth line.
fn kernel(directive: &str, body: &str) -> String {
    format!(
        "```cuda\n//@ rule: a.rule\n//@ {directive}\n#include <cassert>\n\
         __global__ void kernel() {{\n{body}\n}}\n```\n\n"
    )
}

fn sound() -> String {
    kernel("launch: block=2", "assert(threadIdx.x < 2);")
}

/// A book whose one chapter has `text` from line 6.
fn book_with(text: &str) -> Scratch {
    Scratch::book(&[("a.md", &format!("# A\n\nr[a.rule]\nIt holds.\n\n{text}"))])
}

fn without_nvcc(book: &Scratch, arguments: &[&str]) -> Ran {
    Ran::of(book.command(arguments).env("PATH", ""))
}

fn with_own_cache(book: &Scratch, arguments: &[&str]) -> Ran {
    let mut command = book.command(arguments);
    Ran::of(command.env("TXBARRIER_CACHE", book.path("cache")))
}

fn each(result: &Value, field: &str) -> Vec<Value> {
    let examples = result["examples"].as_array().unwrap();
    examples.iter().map(|it| it[field].clone()).collect()
}

#[test]
fn without_nvcc_an_example_is_not_run_and_never_passed() {
    let book = book_with(&(sound() + &kernel("expect: compile-fail x", "x;")));
    without_nvcc(&book, &["bundle", "-o", "bundle"])
        .exits(0)
        .says("2 examples in C++: it needs nvcc");
    for command in [&["test"][..], &["test", "--bundle", "bundle"]] {
        without_nvcc(&book, command)
            .exits(0)
            .says("it needs nvcc")
            .says("0 passed, 0 failed, 2 not run");
    }
    without_nvcc(&book, &["site", "-o", "out"]).exits(0);
    let page = book.read("out/a.html");
    assert!(page.contains("not run: expects ok") && !page.contains("chip keeps"));

    book.write("a.cu", "//@ launch: block=2\n__global__ void kernel() {}\n");
    without_nvcc(&book, &["check", "a.cu"])
        .exits(2)
        .says("it needs nvcc");
}

#[test]
fn a_translation_shares_the_number_of_its_original() {
    let rust = example("a.rule", "assert!(true);");
    let book = book_with(&[&rust, &*sound(), &rust, "Apart:\n\n", &sound()].concat());
    book.run(&["site", "-o", "out"]).exits(0);
    let page = book.read("out/a.html");
    let ids = page.split(r#" id="example-"#).skip(1);
    let ids = Vec::from_iter(ids.map(|rest| rest.split('"').next().unwrap()));
    assert_eq!(ids, ["1", "1-cuda", "2", "3"]);
    assert_eq!(page.matches(r#"<div class="languages">"#).count(), 1);
}

#[test]
fn lint_refuses_an_example_that_could_not_fail() {
    let rust = example("a.rule", "assert!(true);");
    let with = |body| kernel("launch: block=2", body);
    for (text, words) in [
        (with("// assert(false);"), "checks nothing"),
        (with("static_assert(true);"), "checks nothing"),
        (with("#if 0\nassert(false);\n#endif"), "the preprocessor"),
        (with("#define assert(x)\nassert(0);"), "the preprocessor"),
        (sound().replace("kernel", "other"), "would never run"),
        (
            with("}\n__global__ void other() {\nassert(0);"),
            "only `kernel` is launched",
        ),
        (sound().replace("//@", "// @"), "looks like a directive"),
        (
            with("}\n__device__ void check() {\nassert(0);"),
            "nothing calls this function",
        ),
        (sound().replace("//@", "//"), "looks like a directive"),
        (sound().replace("```cuda", "```cpp"), "would never run"),
        (kernel("feature: checked", "assert(1);"), "for Rust alone"),
        (
            rust + &kernel("expect: race", ""),
            "that it translates `ok`",
        ),
    ] {
        book_with(&text).run(&["lint"]).exits(1).says(words);
    }
    let shown = "```cuda\n__global__ void kernel() {}\n```\n";
    book_with(shown).run(&["lint"]).exits(0).says("0 examples");
}

#[test]
#[ignore = "needs nvcc"]
fn each_fault_is_placed_in_its_own_example() {
    let race = "__shared__ int x; x = threadIdx.x; __syncthreads(); assert(x < 2);";
    let bodies = ["assert(threadIdx.x == 0);", "assert(missing);", race];
    let faulty = bodies.map(|body| kernel("launch: block=2", body));
    let book = book_with(&(faulty.concat() + &sound()));
    let result = with_own_cache(&book, &["test", "--json"]).exits(1).json();
    let statuses = each(&result, "status");
    assert_eq!(statuses, ["failed", "failed", "failed", "passed"]);
    let faults = each(&result, "faults");
    let expected = [(11, "threadIdx.x == 0"), (20, "missing"), (29, "race")];
    for (faults, (line, words)) in faults.iter().zip(expected) {
        assert_eq!(faults[0]["line"], line);
        assert!(faults[0]["message"].as_str().unwrap().contains(words));
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_build_is_cached_and_does_not_depend_on_the_examples_beside_it() {
    let other = kernel("launch: block=3", "assert(threadIdx.x < 3);");
    let test = |book| with_own_cache(book, &["test", "--json"]).exits(0).json();
    let (together, alone) = (book_with(&(other + &sound())), book_with(&sound()));
    let first = test(&together);
    assert_eq!(first["compilations"], 2);
    assert_eq!(test(&together)["compilations"], 0);
    assert_eq!(each(&first, "digest")[1], each(&test(&alone), "digest")[0]);

    with_own_cache(&together, &["bundle", "-o", "bundle"]).exits(0);
    without_nvcc(&together, &["test", "--bundle", "bundle"])
        .exits(0)
        .says("2 passed");
}
