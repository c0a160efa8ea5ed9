//! The timeline that an example shows, and the page of a kernel's timelines.

use std::path::Path;

use txbarrier_machine::{Exploration, Options};
use txbarrier_report::check::CheckReport;
use txbarrier_report::timeline::{Figures, with_code};
pub use txbarrier_report::timeline::{Timeline, finding_html, html};

use super::assets::{TIMELINE_SCRIPT, standalone_style};
use super::html::{Text, joined};
use crate::compile::Compiled;
use crate::example::Expectation;
use crate::run::machine;

/// For an example's newest target: the schedule that shows its expected fault, or else any one.
pub fn of_example(compiled: &Compiled) -> Option<Timeline> {
    let example = &compiled.example;
    let (arch, ptx) = compiled.ptx().next_back()?;
    let expect = &example.directives.expect;
    let mut options = Options::default();
    options.timeline = true;
    if *expect == Expectation::Ok {
        options.exploration = Exploration::Sample {
            seed: 0,
            schedules: 1,
        };
    }
    // An example that the machine cannot run has that in its verdict.
    let report = machine::explore(example, ptx, options).ok()?;
    let findings = report.by_cause().concat();
    let expected = findings.iter().find(|it| machine::is_expected(expect, it));
    let subject = example.subject(arch, ptx);
    Some(match expected.or(findings.first()) {
        Some(finding) => Timeline::of_finding(&subject, finding),
        None => Timeline::new(&subject, &report.overview?, None),
    })
}

/// One file that shows the figures, for `txbarrier check --html`.
pub fn standalone(figures: &Figures, file: &Path, report: &CheckReport) -> String {
    let items = |lines: &[String]| {
        joined(
            lines
                .iter()
                .map(|line| format!("<li>{}</li>", with_code(line))),
            "",
        )
    };
    let terms = report.terms();
    let (launch, terms) = terms.split_at(terms.len().min(1));
    let figures = match figures.html(report) {
        html if html.is_empty() => "<p>It does not compile, so nothing ran.</p>".to_owned(),
        html => html,
    };
    format!(
        include_str!("assets/standalone.html"),
        title = Text(file.display()),
        style = standalone_style(),
        script = TIMELINE_SCRIPT,
        launch = items(launch),
        terms = items(terms),
        figures = figures,
    )
}
