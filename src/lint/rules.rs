//! Rule ids are unique, known where they are used, permanent, and tested.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use txbarrier_machine::Rule as MachineRule;

use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::{Example, Expectation};
use crate::files::read_text;
use crate::read::Book;

pub fn check(book: &Book) -> Result<Vec<Diagnostic>> {
    let mut faults = Vec::new();
    let mut defined = BTreeMap::new();
    for (chapter, rule) in book.rules() {
        if let Some((first, line)) = defined.insert(rule.id.as_str(), (chapter, rule.line)) {
            let fault = chapter.fault(
                rule.line,
                format!("the rule `{}` is defined twice", rule.id),
            );
            faults.push(fault.label(first.label(line).remark("also defined here")));
        }
    }
    let ids: BTreeSet<&str> = defined.into_keys().collect();
    for example in book.examples() {
        for id in example
            .directives
            .rules
            .iter()
            .filter(|id| !ids.contains(id.as_str()))
        {
            faults.push(unknown(id, &ids).label(example.directive_label("rule")));
        }
    }
    faults.extend(bad_redirects(book, &ids)?);
    faults.extend(vanished(book, &ids)?);
    Ok(faults)
}

pub fn unknown(id: &str, ids: &BTreeSet<&str>) -> Diagnostic {
    Diagnostic::new(format!("the book has no rule `{id}`")).suggest(id, ids.iter().copied())
}

fn bad_redirects(book: &Book, ids: &BTreeSet<&str>) -> Result<Vec<Diagnostic>> {
    let settings = read_text(&book.root.join("book.toml"))?;
    let faults = book.settings.redirects.iter().filter_map(|(old, new)| {
        let fault = if ids.contains(old.as_str()) {
            Diagnostic::new(format!("`{old}` is redirected, but is still a rule"))
        } else if !ids.contains(new.as_str()) {
            unknown(new, ids)
        } else {
            return None;
        };
        let line = settings
            .lines()
            .position(|line| line.contains(old))
            .unwrap_or(0)
            + 1;
        Some(fault.label(Label::in_file(
            Location::new("book.toml", line as u32),
            &settings,
        )))
    });
    Ok(faults.collect())
}

fn vanished(book: &Book, ids: &BTreeSet<&str>) -> Result<Vec<Diagnostic>> {
    let Some(path) = &book.settings.released_rules else {
        return Ok(Vec::new());
    };
    let released = read_text(&book.root.join(path))?;
    let entries = (1..).zip(released.lines().map(str::trim));
    let gone = entries.filter(|&(_, id)| {
        let is_id = !id.is_empty() && !id.starts_with('#');
        is_id && !ids.contains(id) && !book.settings.redirects.contains_key(id)
    });
    let faults = gone.map(|(line, id)| {
        Diagnostic::new(format!("the released rule `{id}` has vanished"))
            .label(Label::in_file(Location::new(path, line), &released))
            .help(format!(
                "restore it, or add `\"{id}\" = \"NEW-ID\"` under \
                 [preprocessor.txbarrier.redirects] in book.toml"
            ))
    });
    Ok(faults.collect())
}

/// Rules with no example, and rules that demand something which no example is caught breaking.
pub fn untested(book: &Book) -> Vec<Diagnostic> {
    let directives = || book.rust_examples().map(|example| &example.directives);
    let tested: BTreeSet<&String> = directives().flat_map(|d| &d.rules).collect();
    let broken: BTreeSet<MachineRule> = directives().filter_map(|d| d.expect.rule()).collect();
    let twins = book.rust_examples().filter(|example| is_caught(example));
    let caught: BTreeSet<&String> = twins.flat_map(|twin| &twin.directives.rules).collect();
    let faults = book.rules().filter_map(|(chapter, rule)| {
        let is_excused = rule.untestable.is_some() || rule.unchecked.is_some();
        let id = &rule.id;
        let fault = |message| chapter.fault(rule.line, message);
        match id.parse::<MachineRule>() {
            Ok(enforced) if !broken.contains(&enforced) => Some(
                fault(format!("no example breaks the rule `{id}`")).help(format!(
                    "add one with `//@ expect: {} {id}`",
                    enforced.kind()
                )),
            ),
            Err(_) if !tested.contains(id) && rule.untestable.is_none() => Some(
                fault(format!("no example tests the rule `{id}`"))
                    .help("add one, or put `untestable[REASON]` on the next line"),
            ),
            Err(_) if rule.is_precondition && !caught.contains(id) && !is_excused => Some(
                fault(format!(
                    "`{id}` says \"must\", and no example is caught breaking it"
                ))
                .help(
                    "add one that the machine, `checked` or the compiler rejects, or put \
                     `unchecked[REASON]` on the next line",
                ),
            ),
            _ => None,
        }
    });
    faults.collect()
}

/// Whether something other than the example's own assertions rejects it.
fn is_caught(example: &Example) -> bool {
    let is_code = |line: &&str| !line.trim_start().starts_with("//");
    let mut code = example.source.text.lines().filter(is_code);
    match &example.directives.expect {
        Expectation::Ok => false,
        Expectation::Trap(None) => example.directives.checked,
        Expectation::Trap(Some(text)) => {
            text != MachineRule::Trap.id() && !code.any(|line| line.contains(text))
        }
        Expectation::Fault(..) | Expectation::CompileFail(_) => true,
    }
}
