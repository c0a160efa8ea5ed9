//! An example in CUDA C++ has a kernel, checks something, and hides nothing in the preprocessor.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::diagnostic::Diagnostic;
use crate::example::{Example, Expectation};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

static COMMENT_OR_STRING: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\\n])*""#));
static KERNEL: LazyLock<Regex> = LazyLock::new(|| regex(r"__global__\b[^{;]*\bkernel\s*\("));
static ANY_KERNEL: LazyLock<Regex> = LazyLock::new(|| regex(r"__global__\b[^{;]*"));
/// The name and the body of a function, if that has at most two more levels of braces.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    let body = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}";
    regex(&format!(
        r"__device__[^;{{=]*?\b([a-zA-Z]\w*)\s*\([^;{{]*({body})"
    ))
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(assert|__trap)\s*\("));
/// Anything else could switch an assertion off, or reach into the examples compiled beside it.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^#(include <.*>|pragma (unroll|nv_diag_suppress)\b)"));

pub fn check(example: &Example) -> Vec<Diagnostic> {
    let fault = |line, message| Diagnostic::new(message).label(example.source.label(line));
    let line_ends = |found: &Captures| "\n".repeat(found[0].matches('\n').count());
    let code = COMMENT_OR_STRING.replace_all(&example.source.text, line_ends);
    let lines = (1..).zip(code.lines().map(str::trim));
    let hiding = lines.filter(|(_, text)| text.starts_with('#') && !HARMLESS.is_match(text));
    let mut faults = Vec::from_iter(hiding.map(|(line, _)| {
        fault(
            line,
            "an example is whole, so it cannot use the preprocessor",
        )
        .help("it may have `#include <..>`, `#pragma unroll` and `#pragma nv_diag_suppress`")
    }));
    let line_at = |offset| code[..offset].matches('\n').count() as u32 + 1;
    for other in ANY_KERNEL
        .find_iter(&code)
        .filter(|it| !KERNEL.is_match(it.as_str()))
    {
        faults.push(fault(
            line_at(other.start()),
            "only `kernel` is launched, so this one would never run",
        ));
    }
    for function in FUNCTION.captures_iter(&code) {
        let (_, [name, body]) = function.extract();
        let is_used = regex(&format!(r"\b{name}\b")).find_iter(&code).count() > 1;
        if !is_used && name != "operator" && ASSERTION.is_match(body) {
            let message = "nothing calls this function, so its assertions would never run";
            faults.push(fault(line_at(function.get_match().start()), message));
        }
    }
    let directives = &example.directives;
    if !KERNEL.is_match(&code) {
        faults.push(fault(
            1,
            "this example has no `__global__ void kernel`, so it would never run",
        ));
    } else if directives.expect == Expectation::Ok
        && !ASSERTION.is_match(&code)
        && directives.ptx_checks.is_empty()
    {
        faults.push(fault(1, "this example checks nothing").help("assert what the rule promises"));
    }
    faults
}
