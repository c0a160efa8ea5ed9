//! Holds the machine to the axioms of the PTX memory model, on seeded litmus programs. The axioms
//! share no code with the machine, and judge whole executions where it takes steps.

mod allowed;
mod axioms;
mod candidates;
mod compare;
mod generate;
mod kernel;
mod program;
mod relation;
mod shrink;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::allowed::Allowed;
use self::compare::{Fault, Reached, disagreement};
use self::kernel::Kernel;
use self::program::Program;

/// Compare the machine with the axioms of the PTX memory model
#[derive(clap::Parser)]
pub struct Litmus {
    /// How many race-free programs to compare. The racy ones among them are compared too
    #[arg(long, default_value_t = 10_000)]
    programs: usize,
    /// The seed of the first program
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many disagreements of each kind to shrink and print
    #[arg(long, default_value_t = 10)]
    show: usize,
    /// Where their text and their PTX go
    #[arg(long, value_name = "DIR", default_value = "target/litmus")]
    save: PathBuf,
    /// List the outcomes of this one program instead
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

struct Comparison {
    seed: u64,
    is_racy: bool,
    fault: Option<Fault>,
}

fn fault_of(program: &Program) -> Option<(Fault, String)> {
    disagreement(program, &Allowed::of(program))
}

/// Those of the seeds from `first` on, until enough were race-free.
fn compare_seeds(first: u64, race_free: usize) -> Vec<Comparison> {
    let compare = |seed| {
        let program = generate::program(seed);
        let allowed = Allowed::of(&program);
        Comparison {
            seed,
            is_racy: allowed.race.is_some(),
            fault: disagreement(&program, &allowed).map(|(fault, _)| fault),
        }
    };
    let mut all: Vec<Comparison> = Vec::new();
    loop {
        let missing = race_free - all.iter().filter(|it| !it.is_racy).count();
        if missing == 0 {
            return all;
        }
        let next = first + all.len() as u64;
        all.par_extend((next..next + missing as u64).into_par_iter().map(compare));
    }
}

impl Litmus {
    /// Tells whether all agree.
    pub fn run(&self) -> Result<bool> {
        if let Some(file) = &self.file {
            return self.list(file);
        }
        let comparisons = compare_seeds(self.seed, self.programs);
        let mut seeds = BTreeMap::<Fault, Vec<u64>>::new();
        for it in &comparisons {
            if let Some(fault) = it.fault {
                seeds.entry(fault).or_default().push(it.seed);
            }
        }
        for (&fault, seeds) in seeds.iter().filter(|(fault, _)| !fault.is_excepted()) {
            self.print_shrunk(fault, &seeds[..self.show.min(seeds.len())])?;
        }
        let racy = comparisons.len() - self.programs;
        println!("{} race-free programs, and {racy} racy", self.programs);
        for (fault, seeds) in &seeds {
            let remark = if fault.is_excepted() {
                " (excepted)"
            } else {
                ""
            };
            println!("{:6}: {fault}{remark}", seeds.len());
        }
        Ok(seeds.keys().all(|fault| fault.is_excepted()))
    }

    fn print_shrunk(&self, fault: Fault, seeds: &[u64]) -> Result<()> {
        let fails = |it: &Program| fault_of(it).is_some_and(|(own, _)| own == fault);
        let shrink = |&seed| shrink::shrink(generate::program(seed), fails);
        let programs: Vec<Program> = seeds.par_iter().map(shrink).collect();
        let mut printed = BTreeSet::new();
        for (seed, program) in seeds.iter().zip(programs) {
            if printed.insert(program.to_string()) {
                let (_, details) = fault_of(&program).context("the fault does not repeat")?;
                let command = self.save(&seed.to_string(), &program)?;
                println!("seed {seed}: {fault}: {details}\n{program}{command}\n");
            }
        }
        Ok(())
    }

    /// Gives the command that checks the saved PTX.
    fn save(&self, name: &str, program: &Program) -> Result<String> {
        let (kernel, path) = (Kernel::single(program), self.save.join(name));
        fs_err::create_dir_all(&self.save)?;
        fs_err::write(path.with_extension("litmus"), program.to_string())?;
        fs_err::write(path.with_extension("ptx"), kernel.ptx())?;
        let (launch, cluster) = (kernel.launch(), program.blocks_in_cluster);
        Ok(format!(
            "txbarrier check {}.ptx --grid {} --block {} --cluster {cluster}",
            path.display(),
            launch.grid,
            launch.block
        ))
    }

    fn list(&self, file: &Path) -> Result<bool> {
        let program = fs_err::read_to_string(file)?.parse::<Program>();
        let program = program.with_context(|| format!("cannot read {}", file.display()))?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        println!("{}", self.save(&name, &program)?);
        let allowed = Allowed::of(&program);
        for (outcome, needs) in &allowed.outcomes {
            println!("allowed{}: {}", needs.clause(), program.describe(outcome));
        }
        if let Some(needs) = allowed.race {
            println!("the axioms find a race{}", needs.clause());
        }
        let reached = Reached::of(&program).context("the machine has no verdict")?;
        for outcome in &reached.outcomes {
            println!("reached: {}", program.describe(outcome));
        }
        if let Some(race) = reached.race {
            println!("the machine finds {race}");
        }
        let fault = disagreement(&program, &allowed);
        Ok(fault.is_none_or(|(fault, _)| fault.is_excepted()))
    }
}
