//! The specification itself. Its examples are also tests of their own, in tests/book.

use std::collections::BTreeSet;
use std::process::Command;

use regex::Regex;
use txbarrier_machine::Rule;

use crate::support::{Ran, Scratch, repository, txbarrier};

#[test]
fn the_book_passes_with_full_coverage_and_is_explored_exhaustively() {
    let result = Ran::of(txbarrier().args(["test", "--json"]).arg(repository()))
        .exits(0)
        .json();
    let has_nvcc = result["examples"]
        .as_array()
        .unwrap()
        .iter()
        .any(|example| {
            example["language"] == "cuda" && example["compiled"] != serde_json::json!([])
        });
    for example in result["examples"].as_array().unwrap() {
        if has_nvcc || example["language"] == "rust" {
            let is_proof = example["exhaustive"] == true || example["expect"] == "compile-fail";
            assert!(example["status"] == "passed" && is_proof, "{example:#}");
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn the_examples_in_cuda_are_run() {
    all_pass("", &["--filter", "phases.md"]);
}

/// Tests a book of this checkout on the machine.
fn all_pass(book: &str, flags: &[&str]) {
    let mut test = txbarrier();
    test.args(["test", "--on", "machine"]).args(flags);
    Ran::of(test.arg(repository().join(book)))
        .exits(0)
        .says("0 failed, 0 not run");
}

#[test]
fn the_sweeps_pass() {
    all_pass("tests/sweeps", &[]);
}

#[test]
fn the_stress_tests_that_need_no_host_pass_for_a_few_phases() {
    all_pass("tests/stress", &["--filter", "gpu.md"]);
}

#[test]
fn the_book_and_the_machine_have_the_same_rules_of_faults() {
    let enforced: BTreeSet<String> = Rule::ALL.iter().map(|rule| rule.id().to_owned()).collect();
    let topic = |id: &str| id.split('.').next().unwrap().to_owned();
    let topics: BTreeSet<_> = enforced.iter().map(|id| topic(id)).collect();
    let mut written = BTreeSet::new();
    for chapter in std::fs::read_dir(repository().join("book")).unwrap() {
        let text = std::fs::read_to_string(chapter.unwrap().path()).unwrap_or_default();
        let ids = text
            .lines()
            .filter_map(|line| line.strip_prefix("r[")?.strip_suffix(']'));
        written.extend(
            ids.filter(|id| topics.contains(&topic(id)))
                .map(str::to_owned),
        );
    }
    assert_eq!(written, enforced);
}

#[test]
#[ignore = "needs ptxas, and that of CUDA 13.3 in NEWEST_PTXAS"]
fn ptxas_assembles_every_example_for_every_target() {
    use rayon::prelude::*;

    let scratch = Scratch::new();
    let mut builds = BTreeSet::new();
    for book in ["", "tests/sweeps", "tests/stress"].map(|name| repository().join(name)) {
        scratch
            .run(&["bundle", book.to_str().unwrap(), "-o", "."])
            .exits(0);
        let bundle: serde_json::Value = serde_json::from_str(&scratch.read("bundle.json")).unwrap();
        for example in bundle["examples"].as_array().unwrap() {
            let place = example["source"]["location"].to_string();
            for (arch, build) in example["builds"].as_object().unwrap() {
                builds.extend(
                    build["ptx"]
                        .as_str()
                        .map(|ptx| (place.clone(), arch.clone(), ptx.to_owned())),
                );
            }
        }
    }
    assert!(!builds.is_empty());
    let builds: Vec<_> = builds.into_iter().enumerate().collect();
    let version = Regex::new(r"\.version \S+").unwrap();
    let failures = builds
        .par_iter()
        .filter_map(|(number, (place, arch, ptx))| {
            let name = format!("{number}.ptx");
            // A layout needs a later PTX than rustc can declare.
            let mut ptxas = if ptx.contains(".layout::") {
                scratch.write(&name, &*version.replace(ptx, ".version 9.3"));
                Command::new(std::env::var_os("NEWEST_PTXAS").unwrap())
            } else {
                scratch.write(&name, ptx);
                Command::new("ptxas")
            };
            ptxas.args(["-arch", arch, &name, "-o", &format!("{number}.cubin")]);
            let ran = Ran::of(ptxas.current_dir(scratch.path("")));
            (ran.code != 0).then(|| format!("{place} for {arch}: {}", ran.stderr))
        });
    assert_eq!(failures.collect::<String>(), "");
}
