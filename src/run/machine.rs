//! Examples on the abstract machine.

use anyhow::{Context, Result};
use txbarrier_machine::{Exploration, Finding, Kind, Launch, Module, Options, Report};

use super::explain::{Subject, add_new, folded};
use super::{Extent, Run, Status, litmus};
use crate::compile::{Compiled, EARLIER_KERNEL, HOST_KERNEL, KERNEL, ptx};
use crate::diagnostic::Diagnostic;
use crate::example::{Example, Expectation};

/// The launch that the machine explores for an example.
pub fn launch(example: &Example) -> Launch {
    let directives = &example.directives;
    let mut launch = directives
        .machine_shape()
        .launch(Some(KERNEL), directives.argument_values());
    launch.host_kernel = directives.host.as_ref().map(|_| HOST_KERNEL.to_owned());
    launch.after = directives.after.as_ref().map(|_| EARLIER_KERNEL.to_owned());
    launch
}

/// Explores an example's PTX for one target. What the example allows is added to `options`.
pub fn explore(example: &Example, ptx: &str, mut options: Options) -> Result<Report> {
    options.allow.extend(&example.directives.allow);
    options.argument_names = example.source.parameter_names();
    options.field_names = txbarrier_report::example::field_names(ptx);
    let module = Module::parse(ptx).context("the machine cannot read this example's PTX")?;
    Ok(txbarrier_machine::check(
        &module,
        &launch(example),
        &options,
    )?)
}

/// Holds the machine's findings on each target against what the example expects.
pub fn test(compiled: &Compiled) -> Run {
    if compiled.example.directives.litmus.is_none() {
        return test_as(&compiled.example, compiled, &Options::default());
    }
    let mut options = Options::default();
    options.exploration = Exploration::Exhaustive;
    options.outcomes = true;
    let mut all = Run::passed(Vec::new());
    for (scope, example) in compiled.example.at_each_scope() {
        let mut run = test_as(&example, compiled, &options);
        if run.status != Status::Passed {
            let note = |fault: Diagnostic| fault.note(format!("at the scope `{scope}`"));
            run.diagnostics = run.diagnostics.into_iter().map(note).collect();
            return run;
        }
        all.targets = run.targets;
        all.extent = all.extent.into_iter().chain(run.extent).min();
        add_new(&mut all.assumptions, run.assumptions);
        for (arch, lines) in run.crate_lines {
            all.crate_lines.entry(arch).or_default().extend(lines);
        }
    }
    all
}

/// Launches the compiled code as `example` says.
fn test_as(example: &Example, compiled: &Compiled, options: &Options) -> Run {
    let mut run = Run::passed(Vec::new());
    let mut last: Option<(&str, Report)> = None;
    for (arch, ptx) in compiled.ptx() {
        let subject = example.subject(arch, ptx);
        // A target decides only what is refused, and the older one refuses more.
        let report = match last.take().filter(|it| differs_in_target_alone(it.0, ptx)) {
            Some((_, report)) => Ok(report),
            None => explore(example, ptx, options.clone()),
        };
        let report = match report {
            Ok(report) => &last.insert((ptx, report)).1,
            Err(error) => {
                let fault = Diagnostic::new(format!("{error:#}"));
                return Run::failed(vec![fault.label(example.directive_label("launch"))]);
            }
        };
        run.targets.push(arch);
        run.crate_lines
            .insert(arch, ptx::crate_lines(ptx, &report.executed_lines));
        run.extent = run.extent.into_iter().chain([Extent::of(report)]).min();
        add_new(&mut run.assumptions, subject.assumptions(report));
        run.unsafe_for_gpu |= report
            .findings
            .iter()
            .any(|finding| finding.kind() != Kind::Trap);
        if let Some(unmet) = unmet_expectation(example, &subject, report) {
            let skips_targets = run.targets.len() < compiled.ptx().count();
            return Run {
                targets: run.targets,
                unsafe_for_gpu: run.unsafe_for_gpu,
                extent: skips_targets.then_some(Extent::CutShort).or(run.extent),
                assumptions: run.assumptions,
                ..unmet
            };
        }
    }
    run
}

fn differs_in_target_alone(a: &str, b: &str) -> bool {
    let is_code = |line: &&str| !line.starts_with(".target");
    a.len() == b.len() && a.lines().filter(is_code).eq(b.lines().filter(is_code))
}

fn unmet_expectation(example: &Example, subject: &Subject, report: &Report) -> Option<Run> {
    let expect = &example.directives.expect;
    if report
        .findings
        .iter()
        .any(|finding| is_expected(expect, finding))
    {
        return None;
    }
    let mut faults = folded(subject.families(report));
    if let Some(obstacle) = report.obstacle.as_ref().filter(|_| faults.is_empty()) {
        return Some(Run::no_verdict(subject.obstacle(obstacle)));
    }
    if *expect != Expectation::Ok {
        let found = if faults.is_empty() {
            "no fault"
        } else {
            "only the faults above"
        };
        let fault = Diagnostic::new(format!(
            "expected `{expect}`, but the machine found {found}"
        ));
        let fault = fault.label(example.directive_label("expect"));
        faults.push(fault.note(subject.coverage(report)));
    }
    if !faults.is_empty() {
        return Some(Run::failed(faults));
    }
    litmus::unmet_on_machine(example, example.directives.litmus.as_ref()?, report)
}

pub fn is_expected(expect: &Expectation, finding: &Finding) -> bool {
    match expect {
        Expectation::Fault(kind, rule) => {
            finding.kind() == *kind && rule.is_none_or(|rule| rule.covers(finding.rule))
        }
        _ => {
            let message = finding
                .assertion
                .as_ref()
                .map_or(&finding.message, |a| &a.message);
            finding.kind() == Kind::Trap && expect.accepts_trap(message)
        }
    }
}
