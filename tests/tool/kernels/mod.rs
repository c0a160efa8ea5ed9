//! Kernels as people really write them, from `tests/kernels`, and their faulty twins.

mod blackwell;
mod libcudacxx;
mod maths;
mod mistakes;
mod products;
mod questions;
mod verdicts;
mod walk_through;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Scratch, repository};

fn source(name: &str) -> PathBuf {
    repository().join("tests/kernels").join(name)
}

fn nvcc(source: &Path, ptx: &Path, flags: &[&str]) {
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-std=c++17", "-ptx", "-lineinfo"]).args(flags);
    Ran::of(nvcc.arg(source).arg("-o").arg(ptx)).exits(0);
}

/// Lets `command` import the checkout's Python package, which then runs the tool under test.
fn use_python_package(command: &mut Command, scratch: &Scratch) {
    let inherited = std::env::var("PYTHONPATH").unwrap_or_default();
    let package = repository().join("python");
    command
        .env("PYTHONPATH", format!("{}:{inherited}", package.display()))
        .env("TXBARRIER_TOOL", env!("CARGO_BIN_EXE_txbarrier"))
        .env("TRITON_HOME", scratch.path("home"));
}

/// What follows `label` in a source's comments, with the number of its line.
fn marks(source: &Path, label: &str) -> Vec<(u64, String)> {
    let text = std::fs::read_to_string(source).unwrap();
    let mark = |(line, text): (u64, &str)| Some((line, text.split_once(label)?.1.to_owned()));
    (1..).zip(text.lines()).filter_map(mark).collect()
}

/// The line whose `twin:` comment names `fault`.
fn line_of(source: &Path, fault: &str) -> u64 {
    let mut marks = marks(source, " twin: ").into_iter();
    marks.find(|(_, faults)| faults.contains(fault)).unwrap().0
}

/// The result of `txbarrier check`, and the command for a failure to show.
struct Checked {
    command: String,
    result: Value,
}

impl Checked {
    fn run(scratch: &Scratch, arguments: &str) -> Self {
        let command = format!("check --json {arguments}");
        let result = scratch
            .run(&command.split_whitespace().collect::<Vec<_>>())
            .json();
        Self { command, result }
    }

    fn findings(&self) -> &[Value] {
        self.result["findings"]
            .as_array()
            .unwrap_or_else(|| panic!("{self}"))
    }

    #[track_caller]
    fn has_verdict(self, verdict: &str) -> Self {
        assert!(self.result["verdict"] == verdict, "not {verdict}: {self}");
        self
    }

    /// Asserts that the findings are of these rules, and of no other.
    #[track_caller]
    fn breaks(self, expected: &[&str]) -> Self {
        let rules = self
            .findings()
            .iter()
            .map(|it| it["rule"].as_str().unwrap());
        let rules = std::collections::BTreeSet::from_iter(rules);
        assert!(rules == expected.iter().copied().collect(), "{self}");
        self
    }

    #[track_caller]
    fn finds(self, rule: &str, source: &Path, line: u64) {
        let is_there =
            |site: &Value| site["file"] == source.to_str().unwrap() && site["line"] == line;
        let of_rule = self
            .findings()
            .iter()
            .filter(|finding| finding["rule"] == rule);
        let found = of_rule
            .flat_map(|finding| finding["sites"].as_array().unwrap())
            .any(is_there);
        assert!(found, "no {rule} at line {line}: {self}");
    }
}

impl std::fmt::Display for Checked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` gave {:#}", self.command, self.result)
    }
}
