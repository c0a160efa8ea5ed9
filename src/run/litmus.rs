//! Holds the outcomes of a litmus test against its list.

use std::collections::{BTreeMap, BTreeSet};

use txbarrier_machine::Report;

use super::Run;
use crate::diagnostic::Diagnostic;
use crate::example::{Example, Litmus, Values};

/// On the machine, the outcomes must be exactly those listed.
pub fn unmet_on_machine(example: &Example, litmus: &Litmus, report: &Report) -> Option<Run> {
    let outcomes = report.outcomes.iter().filter_map(|buffers| buffers.last());
    let reached = BTreeSet::from_iter(outcomes.map(|bytes| Values::from_bytes(bytes)));
    let fault = |message| Diagnostic::new(message).label(example.directive_label("outcomes"));
    let unlisted = reached.difference(&litmus.allowed).map(|it| {
        let outcome = litmus.describe(it);
        fault(format!(
            "the machine reaches `{outcome}`, which is not listed"
        ))
    });
    let mut faults = Vec::from_iter(unlisted);
    for outcome in litmus.allowed.difference(&reached) {
        let outcome = litmus.describe(outcome);
        if report.exhaustive {
            faults.push(fault(format!(
                "`{outcome}` is listed, but the machine never reaches it"
            )));
        } else if faults.is_empty() {
            let message = format!("the machine had to stop before it reached `{outcome}`");
            return Some(Run::no_verdict(fault(message)));
        }
    }
    (!faults.is_empty()).then(|| Run::failed(faults))
}

/// A GPU need not show every outcome that is listed, but must show no other.
pub fn forbidden_on_gpu(
    example: &Example,
    litmus: &Litmus,
    counts: &BTreeMap<Values, u64>,
) -> Option<Diagnostic> {
    let (outcome, count) = counts.iter().find(|it| !litmus.allowed.contains(it.0))?;
    let (outcome, runs) = (litmus.describe(outcome), counts.values().sum::<u64>());
    let message =
        format!("the GPU gave `{outcome}`, which is not listed, in {count} of {runs} runs");
    Some(Diagnostic::new(message).label(example.directive_label("outcomes")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Location;
    use crate::example::Source;

    #[test]
    fn a_gpu_may_omit_an_outcome_but_not_add_one() {
        let text = "//@ litmus: threads=2 values=a,b\n//@ outcomes: 0 0, 1 1\n".to_owned();
        let example = Example::parse(Source::rust(Location::new("a.md", 1), text)).unwrap();
        let litmus = example.directives.litmus.as_ref().unwrap();
        let mut counts = BTreeMap::from([(Values(vec![1, 1]), 99)]);
        assert!(forbidden_on_gpu(&example, litmus, &counts).is_none());
        counts.insert(Values(vec![1, 0]), 1);
        assert_eq!(
            forbidden_on_gpu(&example, litmus, &counts).unwrap().message,
            "the GPU gave `a=1 b=0`, which is not listed, in 1 of 100 runs"
        );
    }
}
