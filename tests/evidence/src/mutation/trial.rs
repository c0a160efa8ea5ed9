//! Runs the examples against one mutant, likeliest first, until one fails.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use txbarrier_spec::workbench::{Case, Crate};

use super::mutant::{Change, Mutant};
use super::ordering::{self, Weakening};
use crate::in_checkout;

/// How many of the likeliest builds try a mutant of the Rust first. After them each example that runs
/// some line of its file tries it, for one target only. Those left out could only catch more.
const LIKELIEST: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The machine fails this example.
    Caught(String),
    /// This example's `ptx-has` or `ptx-lacks` fails.
    CaughtInPtx(String),
    Survived,
    DoesNotCompile,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caught(example) => write!(f, "caught by {example}"),
            Self::CaughtInPtx(example) => write!(f, "caught in the PTX of {example}"),
            Self::Survived => f.write_str("survives"),
            Self::DoesNotCompile => f.write_str("does not compile"),
        }
    }
}

/// A case, and what is known of it before any mutation.
struct Witness {
    case: Case,
    name: String,
    /// The text of its chapter.
    chapter: String,
    /// The lines that it executes in each file of the crate.
    executed: BTreeMap<PathBuf, BTreeSet<usize>>,
    weakenings: BTreeSet<Weakening>,
    passes: OnceLock<bool>,
}

impl Witness {
    fn new(book: &str, case: Case, ordinal: usize) -> Result<Self> {
        let mut executed = BTreeMap::<_, BTreeSet<_>>::new();
        let ptx_lines = case.executed_lines()?;
        for instruction in ordering::instructions(&case.ptx) {
            if ptx_lines.contains(&instruction.line) {
                for (file, line) in instruction.frames {
                    executed.entry(file.to_owned()).or_default().insert(line);
                }
            }
        }
        let chapter = Path::new(book).join(case.chapter());
        Ok(Self {
            name: format!(
                "{}, example {ordinal}, sm_{}",
                chapter.display(),
                case.capability()
            ),
            chapter: fs_err::read_to_string(in_checkout("").join(chapter))?,
            executed,
            weakenings: Weakening::all_in(&case.ptx, case.capability()),
            passes: OnceLock::new(),
            case,
        })
    }

    /// Greater is likelier to catch it. The optimiser folds many lines away, so those that an
    /// example is seen to execute are not the only sign.
    fn promise(&self, mutant: &Mutant) -> u32 {
        let place = &mutant.place;
        let executed = self.executed.get(&place.file);
        let checks = mutant.name.contains("require!");
        let asserts = checks || mutant.name.contains("assert!");
        let signs = [
            (32, checks == self.case.is_checked()),
            (
                8,
                executed.is_some_and(|lines| lines.contains(&mutant.line)),
            ),
            (
                4,
                executed.is_some_and(|lines| lines.range(place.lines.clone()).next().is_some()),
            ),
            (
                if asserts { 24 } else { 3 },
                asserts != self.case.expects_ok(),
            ),
            (2, self.case.text().contains(&place.function)),
            (2, executed.is_some()),
            (
                2,
                self.chapter
                    .contains(&format!("src/{}", place.file.display())),
            ),
            (
                16,
                checks
                    && self
                        .case
                        .rules()
                        .iter()
                        .any(|rule| mutant.name.contains(rule)),
            ),
        ];
        signs
            .into_iter()
            .map(|(weight, holds)| weight * u32::from(holds))
            .sum()
    }

    /// How the example fails with this PTX, if it does.
    fn catches(&self, ptx: &str) -> Result<Option<Verdict>> {
        let case = &self.case;
        let verdict = match () {
            () if case.has_code(ptx) => return Ok(None),
            () if case.fails_on_machine(ptx) => Verdict::Caught(self.name.clone()),
            () if case.fails_ptx_checks(ptx) => Verdict::CaughtInPtx(self.name.clone()),
            () => return Ok(None),
        };
        let passes = || !case.fails_on_machine(&case.ptx) && !case.fails_ptx_checks(&case.ptx);
        ensure!(
            *self.passes.get_or_init(passes),
            "{} fails with no mutation",
            self.name
        );
        Ok(Some(verdict))
    }
}

pub struct Suite {
    files: BTreeMap<PathBuf, String>,
    witnesses: Vec<Witness>,
}

impl Suite {
    pub fn new(books: &[&str], files: BTreeMap<PathBuf, String>) -> Result<Self> {
        let mut witnesses = Vec::new();
        for book in books {
            let cases = Case::all_of(&in_checkout(book))?.into_par_iter();
            let of_book = cases.map(|(ordinal, case)| Witness::new(book, case, ordinal));
            witnesses.extend(of_book.collect::<Result<Vec<_>>>()?);
        }
        Ok(Self { files, witnesses })
    }

    /// Every way to weaken an instruction of some example.
    pub fn sites(&self) -> BTreeSet<Weakening> {
        self.witnesses
            .iter()
            .flat_map(|witness| witness.weakenings.clone())
            .collect()
    }

    /// The example that caught it in an `earlier` run is tried first.
    pub fn judge(&self, mutant: &Mutant, earlier: Option<&Verdict>) -> Result<Verdict> {
        let mut witnesses: Vec<&Witness> = self.witnesses.iter().collect();
        witnesses.sort_by_cached_key(|witness| {
            let caught_it = matches!(earlier, Some(Verdict::Caught(name) | Verdict::CaughtInPtx(name)) if *name == witness.name);
            // The newest target has the most code, and each target costs a build of the crate.
            (Reverse((caught_it, witness.promise(mutant), witness.case.capability())), witness.case.ptx.len())
        });
        match &mutant.change {
            Change::Source(text) => {
                let mut files = self.files.clone();
                files.insert(mutant.place.file.clone(), text.clone());
                let mutated = Crate::new(files)?;
                let (likeliest, rest) = witnesses.split_at(LIKELIEST);
                let mut tried = BTreeSet::new();
                let rest = rest
                    .iter()
                    .filter(|witness| witness.executed.contains_key(&mutant.place.file))
                    .filter(|witness| tried.insert(witness.case.text()));
                first_catch(likeliest.iter().chain(rest).copied(), |case| {
                    mutated.build(case)
                })
            }
            Change::Ordering(weakening) => {
                witnesses.retain(|witness| witness.weakenings.contains(weakening));
                let weaken = |case: &Case| Ok(Some(weakening.apply(&case.ptx, case.capability())));
                first_catch(witnesses.into_iter(), weaken)
            }
        }
    }
}

fn first_catch<'a>(
    witnesses: impl Iterator<Item = &'a Witness>,
    mutated_ptx: impl Fn(&Case) -> Result<Option<String>>,
) -> Result<Verdict> {
    for witness in witnesses {
        let Some(ptx) = mutated_ptx(&witness.case)? else {
            return Ok(Verdict::DoesNotCompile);
        };
        if let Some(verdict) = witness.catches(&ptx)? {
            return Ok(verdict);
        }
    }
    Ok(Verdict::Survived)
}
