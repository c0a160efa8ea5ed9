//! Makes many findings read as few: each cause in full, and what follows from it beneath.

use std::collections::BTreeMap;

use super::listed;
use crate::diagnostic::Diagnostic;

/// This many causes are shown in full, and after them the first of each rule.
const UNFOLDED: usize = 3;
/// The most findings that get a line each.
const LISTED: usize = 20;

/// The findings that seem to come of one mistake, the nearest to it first.
pub struct Family {
    pub findings: Vec<Diagnostic>,
    pub is_contested: bool,
}

/// Beside a fault that nobody contests, a contested finding gets only a line.
pub fn folded(families: impl IntoIterator<Item = Family>) -> Vec<Diagnostic> {
    let families = Vec::from_iter(families);
    let has_fault = families.iter().any(|it| !it.is_contested);
    let (mut shown, mut rest, mut contested) = (Vec::<Diagnostic>::new(), Vec::new(), Vec::new());
    for family in families {
        let code = &family.findings[0].code;
        if family.is_contested && has_fault {
            contested.extend(family.findings);
        } else if shown.len() < UNFOLDED || shown.iter().all(|it| it.code != *code) {
            shown.push(with_consequences(family.findings));
        } else {
            rest.extend(family.findings);
        }
    }
    let mut lists = Vec::new();
    if !rest.is_empty() {
        let line = |it: &Diagnostic| {
            let rule = it.code.as_deref().unwrap_or_default();
            format!("{}: [{rule}] {}", places([it]), it.message)
        };
        let mut list = Diagnostic::new(more(rest.len()));
        list.notes.extend(rest.iter().take(LISTED).map(line));
        list.notes
            .extend(by_rule(rest.get(LISTED..).unwrap_or_default()));
        lists.push(list);
    }
    if !contested.is_empty() {
        let mut list = Diagnostic::new(format!("{}, of contested rules", more(contested.len())));
        list.notes = by_rule(&contested);
        lists.push(list);
    }
    shown.extend(lists.into_iter().map(|it| it.help("JSON has each in full")));
    shown
}

fn with_consequences(mut family: Vec<Diagnostic>) -> Diagnostic {
    let cause = family.remove(0);
    if family.is_empty() {
        return cause;
    }
    let (count, lines) = (more(family.len()), by_rule(&family).join("\n  "));
    cause.note(format!(
        "{count} may come of the same mistake, so mend this one first:\n  {lines}"
    ))
}

/// A line for each rule.
fn by_rule(all: &[Diagnostic]) -> Vec<String> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for finding in all {
        let rule = finding.code.as_deref().unwrap_or_default();
        rules.entry(rule).or_default().push(finding);
    }
    let line =
        |(rule, those): (_, Vec<_>)| format!("{} [{rule}] at {}", those.len(), places(those));
    rules.into_iter().map(line).collect()
}

fn places<'a>(findings: impl IntoIterator<Item = &'a Diagnostic>) -> String {
    let labels = findings.into_iter().flat_map(|it| it.labels.iter().take(2));
    listed(labels.map(|label| super::short(&label.location)))
}

fn more(count: usize) -> String {
    format!("{count} more finding{}", if count == 1 { "" } else { "s" })
}
