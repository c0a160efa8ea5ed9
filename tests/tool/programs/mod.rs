//! `txbarrier run`, on the programs in `tests/programs`.

mod by_hand;
mod nvcc;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Scratch, repository};

fn source(name: &str) -> PathBuf {
    repository().join("tests/programs").join(name)
}

fn report(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.read("report.json")).unwrap()
}
