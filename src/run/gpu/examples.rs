//! Examples on a GPU.

use anyhow::Result;

use super::{Census, Ending, Gpu, Job};
use crate::compile::{Compiled, EARLIER_KERNEL, KERNEL};
use crate::diagnostic::Diagnostic;
use crate::example::{Example, Expectation, Litmus, Values};
use crate::run::explain::Subject;
use crate::run::{Counts, Run, litmus};

/// How often a litmus test runs at each scope.
const LITMUS_RUNS: u32 = 1 << 22;
/// The instances in one launch, which keep every multiprocessor busy.
const INSTANCES: u32 = 1 << 16;
/// The same for a cooperative launch, which must fit a small card at once.
const RESIDENT_INSTANCES: u32 = 1 << 12;

impl Job {
    pub fn for_example(example: &Example, ptx: &str) -> Self {
        let directives = &example.directives;
        let mut launch = (directives.launch).launch(Some(KERNEL), directives.argument_values());
        launch.after = directives.after.as_ref().map(|_| EARLIER_KERNEL.to_owned());
        Self {
            ptx: ptx.to_owned(),
            launch,
            parameter_sizes: directives
                .arguments
                .iter()
                .map(|a| a.parameter_size())
                .collect(),
            host: directives.host.clone(),
            read_back: false,
        }
    }
}

/// Runs the example for each target that the card can run.
pub fn test(gpu: &Gpu, compiled: &Compiled) -> Run {
    let example = &compiled.example;
    if let Expectation::Fault(kind, _) = example.directives.expect {
        return Run::not_run(format!(
            "a program whose verdict is `{kind}` runs on the machine only"
        ));
    }
    let card = gpu.card();
    let mut run = Run::passed(Vec::new());
    for (arch, ptx) in compiled.ptx() {
        if let Some(refusal) = arch.refusal(&card.name, card.capability) {
            run.reason.get_or_insert(refusal);
            continue;
        }
        run.targets.push(arch);
        let subject = example.subject(arch, ptx);
        let fault = match &example.directives.litmus {
            Some(litmus) => count(gpu, example, litmus, &subject, ptx, &mut run.counts),
            None => (gpu.run(&Job::for_example(example, ptx)))
                .map(|ending| unmet_expectation(gpu, example, &subject, &ending)),
        };
        let fault = fault.unwrap_or_else(|error| Some(Diagnostic::new(format!("{error:#}"))));
        if let Some(mut fault) = fault {
            if fault.labels.is_empty() {
                fault = fault.label(example.source.label(1));
            }
            let fault = fault.note(format!("on {}, compiled for {arch}", card.name));
            return Run {
                targets: run.targets,
                counts: run.counts,
                ..Run::failed(vec![fault])
            };
        }
    }
    if run.targets.is_empty() {
        Run::not_run(run.reason.unwrap_or_default())
    } else {
        run
    }
}

/// Adds a litmus test's outcomes to `counts`, up to the first scope that has a fault.
fn count(
    gpu: &Gpu,
    example: &Example,
    litmus: &Litmus,
    subject: &Subject,
    ptx: &str,
    counts: &mut Counts,
) -> Result<Option<Diagnostic>> {
    for &scope in &litmus.scopes {
        let instances = match litmus.is_cooperative(scope) {
            true => RESIDENT_INSTANCES,
            false => INSTANCES,
        };
        let arguments = litmus.arguments(scope, instances).into_iter();
        let arguments = arguments.map(|it| it.value).collect();
        let census = Census {
            ptx: ptx.to_owned(),
            launch: litmus
                .shape(scope, instances)
                .launch(Some(KERNEL), arguments),
            launches: LITMUS_RUNS / instances,
            outcome_bytes: litmus.outcome_bytes(),
        };
        let fault = match gpu.count(census)? {
            Ending::Counted(outcomes) => {
                let counts = counts.entry(scope).or_default();
                for (bytes, count) in outcomes {
                    *counts.entry(Values::from_bytes(&bytes)).or_default() += count;
                }
                litmus::forbidden_on_gpu(example, litmus, counts)
            }
            ending => failure(gpu, subject, &ending),
        };
        if let Some(fault) = fault {
            return Ok(Some(fault.note(format!("at the scope `{scope}`"))));
        }
    }
    Ok(None)
}

fn unmet_expectation(
    gpu: &Gpu,
    example: &Example,
    subject: &Subject,
    ending: &Ending,
) -> Option<Diagnostic> {
    let expect = &example.directives.expect;
    match ending {
        Ending::AssertionFailed(assertion) if expect.accepts_trap(&assertion.message) => None,
        Ending::HostCheckFailed(complaint) => (!expect.accepts_trap(complaint))
            .then(|| Diagnostic::new(complaint).label(example.directive_label("host"))),
        Ending::Trapped if expect.accepts_trap("") => None,
        Ending::Finished(_) if *expect != Expectation::Ok => {
            let fault = Diagnostic::new(format!(
                "expected `{expect}`, but the kernel ran to its end"
            ));
            Some(fault.label(example.directive_label("expect")))
        }
        _ => failure(gpu, subject, ending),
    }
}

/// What went wrong, unless the kernel ran to its end.
pub fn failure(gpu: &Gpu, subject: &Subject, ending: &Ending) -> Option<Diagnostic> {
    Some(match ending {
        Ending::Finished(_) | Ending::Timed { .. } | Ending::Counted(_) => return None,
        Ending::AssertionFailed(assertion) => subject.assertion(assertion),
        Ending::Trapped => Diagnostic::new("the kernel trapped"),
        Ending::Faulted(error) => Diagnostic::new(format!("the kernel faulted: {error}")),
        Ending::Refused(error) | Ending::HostCheckFailed(error) => Diagnostic::new(error),
        Ending::Hung => Diagnostic::new(format!(
            "the kernel was still running after {:?}",
            gpu.deadline()
        ))
        .help("`--on machine` says who waits for what, and `--deadline` allows more time"),
    })
}
