//! An example in a book must run, name its rules and check something.

use super::assertions::Scan;
use crate::diagnostic::Diagnostic;
use crate::example::{Example, Expectation, Language};
use crate::read::Chapter;

pub fn check(example: &Example) -> Vec<Diagnostic> {
    let mut faults = super::directives::check(example);
    if example.directives.rules.is_empty() {
        let fault = Diagnostic::new("this example names no rule").help("add `//@ rule: ID`");
        faults.push(fault.label(example.source.label(1)));
    }
    faults.extend(match example.language() {
        Language::Rust => check_rust(example),
        Language::Cuda => super::cuda::check(example),
    });
    faults
}

/// Translations with another verdict than their originals, which the prose around both would belie.
pub fn unfaithful(chapter: &Chapter) -> impl Iterator<Item = Diagnostic> {
    let pairs = chapter.specimens.array_windows();
    pairs.filter_map(|[original, next]| {
        let [wanted, given] = [original, next].map(|it| it.example.directives.expect.word());
        (next.is_translation && given != wanted).then(|| {
            Diagnostic::new(format!(
                "this example expects `{given}`, and the one that it translates `{wanted}`"
            ))
            .label(next.example.directive_label("expect"))
            .help("if it is no translation, put a sentence between the two")
        })
    })
}

fn check_rust(example: &Example) -> Vec<Diagnostic> {
    let directives = &example.directives;
    let fault = |line, message| Diagnostic::new(message).label(example.source.label(line));
    let mut faults = Vec::new();
    let is_hidden = |(_, text): &(u32, &str)| text.split_whitespace().next() == Some("#");
    if let Some((line, _)) = (1..).zip(example.source.text.lines()).find(is_hidden) {
        faults.push(
            fault(line, "an example is shown whole, so it cannot hide a line")
                .help("remove the `#`"),
        );
    }
    // rustc explains text that is not even tokens better than a lint could.
    let Ok(tokens) = example.source.text.parse() else {
        return faults;
    };
    let scan = Scan::of(tokens);
    if !matches!(directives.expect, Expectation::CompileFail(_)) {
        let dead_code = scan.dead_code.into_iter();
        faults.extend(dead_code.map(|(line, dead)| dead.label(example.source.label(line))));
    }
    if !scan.has_main {
        faults.push(fault(
            1,
            "this example has no `fn main`, so it would never run",
        ));
    } else if directives.expect == Expectation::Ok
        && !scan.checks
        && directives.ptx_checks.is_empty()
        && directives.litmus.is_none()
    {
        faults.push(fault(1, "this example checks nothing").help("assert what the rule promises"));
    }
    faults
}
