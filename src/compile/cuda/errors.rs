//! nvcc's errors, with lines counted from the example's start.

use std::process::Output;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use crate::compile::CompileError;

/// An error, with the indented lines under it.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\S.*?\(\d+\): error[^:]*: (.*)(?:\n .*|\n$)*").expect("it is valid")
});

/// The error's own place, or that of the call from which a header's template was instantiated.
static EXAMPLE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^example\.cu\((\d+)\)|at line (\d+) of example\.cu").expect("it is valid")
});

/// Reads the errors of a failed run. A failure with no place in an example, such as a missing host
/// compiler, must not be cached or satisfy `compile-fail`.
pub fn parse(output: &Output) -> Result<Vec<CompileError>> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let errors = Vec::from_iter(ERROR.captures_iter(&stderr).filter_map(|error| {
        let (_, [line]) = EXAMPLE_LINE.captures(&error[0])?.extract();
        Some(at(line.parse().ok()?, &error[1]))
    }));
    let (status, said) = (output.status, stderr.trim_end());
    ensure!(!errors.is_empty(), "nvcc failed ({status}): {said}");
    Ok(errors)
}

pub fn no_kernel() -> CompileError {
    at(1, "an example needs a `__global__ void kernel`")
}

fn at(line: u32, message: &str) -> CompileError {
    CompileError {
        code: None,
        message: message.to_owned(),
        remarks: vec![(line, String::new())],
        notes: Vec::new(),
        helps: Vec::new(),
    }
}
