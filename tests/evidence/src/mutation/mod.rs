//! Breaks the crate in many small ways, and runs the book against each.

mod functions;
mod mutant;
mod ordering;
mod source;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use txbarrier_spec::workbench::Crate;

pub use self::mutant::Kind;
use self::mutant::Mutant;
use self::trial::Suite;
pub use self::trial::Verdict;
use crate::{in_checkout, results};

/// The examples that may catch a mutant.
const BOOKS: [&str; 2] = ["", "tests/sweeps"];
pub const RESULTS: &str = "tests/evidence/results/mutation.json";
const EQUIVALENT: &str = "tests/evidence/equivalent.toml";

/// Run the book against mutants of the crate. Fails if one survives that is not listed as equivalent
#[derive(clap::Parser)]
pub struct Mutate {
    /// Only the mutants whose name holds one of these texts
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Only this many, chosen at random
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Decides the sample
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the verdicts to this file. Mutants that are not selected keep their committed verdicts
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

/// By the mutant's name.
#[derive(Serialize, Deserialize)]
pub struct Verdicts {
    pub mutants: BTreeMap<String, (Kind, Verdict)>,
}

/// Mutants that no program can tell from the crate, for one reason.
#[derive(Deserialize)]
pub struct Equivalence {
    pub reason: String,
    pub mutants: Vec<String>,
}

/// By a short title.
pub fn equivalences() -> Result<BTreeMap<String, Equivalence>> {
    Ok(toml::from_str(&fs_err::read_to_string(in_checkout(
        EQUIVALENT,
    ))?)?)
}

impl Mutate {
    /// Tells whether every mutant that survives is listed as equivalent, and no other.
    pub fn run(&self) -> Result<bool> {
        let files = Crate::read(&in_checkout("kernels"))?;
        let functions = functions::of_crate(&files)?;
        let suite = Suite::new(&BOOKS, files.clone())?;
        let mut mutants = source::mutants(&files, &functions);
        mutants.extend(ordering::mutants(suite.sites(), &functions));
        mutant::number_namesakes(&mut mutants);
        let names = BTreeSet::from_iter(mutants.iter().map(|it| it.name.clone()));
        let mutants = self.select(mutants)?;

        let equivalent: Vec<String> = equivalences()?
            .into_values()
            .flat_map(|group| group.mutants)
            .collect();
        let Verdicts { mutants: earlier } = results::read(&in_checkout(RESULTS))?;
        let judge = |mutant: &Mutant| {
            let verdict = suite.judge(
                mutant,
                earlier.get(&mutant.name).map(|(_, verdict)| verdict),
            )?;
            println!("{}: {verdict}", mutant.name);
            Ok((mutant.name.clone(), (mutant.kind, verdict)))
        };
        let verdicts = Verdicts {
            mutants: mutants
                .iter()
                .par_bridge()
                .map(judge)
                .collect::<Result<_>>()?,
        };
        if let Some(path) = &self.record {
            let kept = earlier.into_iter().filter(|it| names.contains(&it.0));
            let mutants = kept.chain(verdicts.mutants.clone()).collect();
            results::write(path, &Verdicts { mutants })?;
        }

        let is_wrong = |(name, (_, verdict)): &(&String, &(Kind, Verdict))| {
            (*verdict == Verdict::Survived) != equivalent.contains(name)
        };
        let wrong: Vec<_> = verdicts.mutants.iter().filter(is_wrong).collect();
        for (name, (_, verdict)) in &wrong {
            eprintln!("error: {name}: {verdict}, but {EQUIVALENT} says otherwise");
        }
        println!("{} mutants, {} unexplained", mutants.len(), wrong.len());
        Ok(wrong.is_empty())
    }

    fn select(&self, mut mutants: Vec<Mutant>) -> Result<Vec<Mutant>> {
        if !self.filter.is_empty() {
            mutants.retain(|mutant| self.filter.iter().any(|it| mutant.name.contains(it)));
        }
        if let Some(sample) = self.sample {
            fastrand::Rng::with_seed(self.seed).shuffle(&mut mutants);
            mutants.truncate(sample);
        }
        ensure!(!mutants.is_empty(), "no mutant is selected");
        Ok(mutants)
    }
}
