//! Every function of the crate is executed by some example.
//!
//! The line information of the PTX that the machine ran shows most of them. A function that the
//! optimiser folds away leaves no instruction there, so the likeliest examples are compiled again
//! against a traced crate, until each such function has been seen or no example is left. A
//! `const fn` also counts if the compiler evaluates it in such a build.

mod functions;
mod traced;

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use txbarrier_machine::Options;

use self::functions::{Function, identifiers};
use crate::compile::{Build, Compiler, ptx};
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::{Arch, Example};
use crate::implementation::Implementation;
use crate::read::Book;
use crate::run::{Outcome, machine};

/// How many traced builds are made side by side.
const BATCH: usize = 2;

/// One example on one target.
struct Candidate<'a> {
    example: &'a Example,
    arch: Arch,
    /// By function: how well the example names it, if it is missing.
    promise: Vec<usize>,
}

/// What a build against the traced crate showed.
enum Trace {
    /// The lines of the crate that the machine executed.
    Ran(BTreeSet<Location>),
    /// The compiler's errors.
    Stopped(String),
}

/// The functions that no example executes. `outcomes` are the whole book's, from the machine.
pub fn unexecuted(book: &Book, outcomes: &[Outcome]) -> Result<Vec<Diagnostic>> {
    let Some(folder) = &book.settings.crate_folder else {
        return Ok(Vec::new());
    };
    let implementation = Implementation::load(book.crate_folder().as_deref())?;
    let functions = functions::find(&implementation)?;

    let runs = outcomes.par_iter().flat_map_iter(|outcome| {
        let by_target = outcome.machine.crate_lines.iter();
        by_target.map(|(&arch, lines)| (&outcome.example, arch, ran(&functions, lines)))
    });
    let runs: Vec<_> = runs.collect();
    let is_missing = |&index: &usize| !runs.iter().any(|(.., ran)| ran[index]);
    let mut missing: Vec<usize> = (0..functions.len()).filter(is_missing).collect();
    let candidates = runs.par_iter().map(|(example, arch, ran)| Candidate {
        example,
        arch: *arch,
        promise: promise(example, &functions, ran, &missing),
    });
    let mut candidates: Vec<_> = candidates.collect();
    while !missing.is_empty() && !candidates.is_empty() {
        let watched = Vec::from_iter(missing.iter().map(|&it| &functions[it]));
        let compiler = Compiler::new(&traced::copy(&implementation, &functions, &watched))?;
        search(&compiler, &functions, &mut candidates, &mut missing)?;
    }

    let faults = missing.into_iter().map(|index| {
        let function = &functions[index];
        let location = Location::new(
            folder.join("src").join(&function.file),
            *function.lines.start(),
        );
        Diagnostic::new(format!("no example executes `{}`", function.name))
            .label(Label::in_file(
                location,
                &implementation.files[&function.file],
            ))
            .help("add an example that does, or remove the function")
    });
    Ok(faults.collect())
}

/// Tries candidates until the compiler has evaluated a missing function. That stops a build, so
/// its candidate is kept for a crate that lets the function pass.
fn search(
    compiler: &Compiler,
    functions: &[Function],
    candidates: &mut Vec<Candidate>,
    missing: &mut Vec<usize>,
) -> Result<()> {
    let watched = missing.clone();
    let mut stopped = Vec::new();
    while stopped.is_empty() && !missing.is_empty() && !candidates.is_empty() {
        candidates.sort_by_cached_key(|it| {
            missing
                .iter()
                .map(|&index| it.promise[index])
                .sum::<usize>()
        });
        let batch = candidates.split_off(candidates.len().saturating_sub(BATCH));
        let traces = batch.par_iter().map(|candidate| trace(compiler, candidate));
        let traces = traces.collect::<Result<Vec<_>>>()?;
        for (candidate, trace) in batch.into_iter().zip(traces) {
            match trace {
                Trace::Ran(lines) => {
                    let ran = ran(functions, &lines);
                    missing.retain(|&index| !ran[index]);
                }
                Trace::Stopped(errors) => {
                    let evaluated =
                        |&index: &usize| traced::was_evaluated(&functions[index], &errors);
                    ensure!(
                        watched.iter().any(evaluated),
                        "cannot trace the example at {}: {errors}",
                        candidate.example.location()
                    );
                    missing.retain(|index| !evaluated(index));
                    stopped.push(candidate);
                }
            }
        }
    }
    candidates.extend(stopped);
    Ok(())
}

/// By function: whether one of its lines is among these.
fn ran(functions: &[Function], lines: &BTreeSet<Location>) -> Vec<bool> {
    let mut ran = Vec::with_capacity(functions.len());
    for functions in functions.chunk_by(|a, b| a.file == b.file) {
        let at = |line| Location::new(&functions[0].file, line);
        let lines = Vec::from_iter(lines.range(at(0)..=at(u32::MAX)).map(|it| it.line));
        ran.extend(functions.iter().map(|function| {
            let next = lines.partition_point(|line| line < function.lines.start());
            lines
                .get(next)
                .is_some_and(|line| function.lines.contains(line))
        }));
    }
    ran
}

/// How well an example, or what it ran, names each missing function. Many are called `new`, so
/// their types count.
fn promise(
    example: &Example,
    functions: &[Function],
    ran: &[bool],
    missing: &[usize],
) -> Vec<usize> {
    let own = Vec::from_iter(identifiers(&example.source.text));
    let executed = functions.iter().zip(ran).filter(|it| *it.1);
    let mentions: HashSet<_> = (executed.flat_map(|it| &it.0.mentions).chain(&own)).collect();
    let is_mentioned = |name: &String| mentions.contains(name);
    let mut promise = vec![0; functions.len()];
    for &index in missing
        .iter()
        .filter(|&&it| is_mentioned(&functions[it].name))
    {
        promise[index] = 1 + functions[index]
            .owner
            .iter()
            .filter(|it| is_mentioned(it))
            .count();
    }
    promise
}

fn trace(compiler: &Compiler, candidate: &Candidate) -> Result<Trace> {
    Ok(match compiler.build(candidate.example, candidate.arch) {
        Ok(Build::Ptx(text)) => {
            let report = machine::explore(candidate.example, &text, Options::default())?;
            Trace::Ran(ptx::crate_lines(&text, &report.executed_lines))
        }
        Ok(Build::Errors(errors)) => {
            Trace::Stopped(errors.into_iter().map(|e| e.message + "\n").collect())
        }
        // The crate's own constants are evaluated as it is compiled.
        Err(error) => Trace::Stopped(format!("{error:#}")),
    })
}
