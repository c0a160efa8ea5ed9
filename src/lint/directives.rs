//! Directives that would be passed over, or that would keep an example from ever failing.

use std::sync::LazyLock;

use regex::Regex;
use txbarrier_machine::Kind;

use crate::diagnostic::Diagnostic;
use crate::example::{Example, Expectation, Source};

/// A comment of any style, with or without an `@`, that goes on as a directive does.
static NEAR_DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/[/*][/*!]*\s*(@*)\s*((?:\[[^\]]*\]\s*)?([a-z-]+)\s*:.*?)\s*(?:\*/)?$")
        .expect("it is valid")
});

pub fn check(example: &Example) -> Vec<Diagnostic> {
    let directives = &example.directives;
    let mut faults = Vec::from_iter(passed_over(&example.source));
    for check in &directives.ptx_checks {
        let message = if matches!(directives.expect, Expectation::CompileFail(_)) {
            "an example that does not compile has no PTX to check"
        } else if check.pattern.is_match("") {
            "this pattern matches any PTX"
        } else {
            continue;
        };
        faults.push(Diagnostic::new(message).label(example.source.label(check.line)));
    }
    let ends_the_run = |kind| matches!(kind, Kind::Trap | Kind::Deadlock);
    for rule in directives.allow.iter().filter(|r| ends_the_run(r.kind())) {
        let message = format!("with `{rule}` allowed, the example passes without reaching its end");
        faults.push(
            Diagnostic::new(message)
                .label(example.directive_label("allow"))
                .help(format!("write `//@ expect: {}`", rule.kind())),
        );
    }
    faults
}

/// Comments that would be directives if they were `//@` at the start of a line.
fn passed_over(source: &Source) -> impl Iterator<Item = Diagnostic> {
    (1..).zip(source.text.lines()).filter_map(|(number, line)| {
        let (_, [at, directive, name]) = NEAR_DIRECTIVE.captures(line)?.extract();
        let is_directive = line.trim_start().starts_with("//@");
        // Any words are a list of rules, or a trap's message, so these may well be prose.
        let words = Vec::from_iter(directive.split_whitespace());
        let is_free_text = name == "rule" || matches!(words[..], ["expect:", "trap", _, ..]);
        let may_be_prose = at.is_empty() && is_free_text;
        let parses_after = |earlier: &str| {
            let text = format!("{earlier}\n//@ {directive}");
            Example::parse(Source {
                text,
                ..source.clone()
            })
            .is_ok()
        };
        // A list of outcomes means something only under its test.
        let parses = || parses_after(if name == "outcomes" { &source.text } else { "" });
        (!is_directive && !may_be_prose && parses()).then(|| {
            Diagnostic::new("this comment looks like a directive, but is none")
                .label(source.label(number))
                .help(format!("write `//@ {directive}` on a line of its own"))
        })
    })
}
