//! Holds the machine and a GPU to the axioms of the PTX memory model, on seeded litmus programs. The axioms
//! share no code with the machine, and judge whole executions where it takes steps.

mod allowed;
mod axioms;
mod candidates;
mod compare;
mod generate;
mod hardware;
mod interleave;
mod kernel;
mod program;
mod relation;
mod sample;
mod shrink;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::allowed::Allowed;
use self::compare::{Fault, Reached, disagreement};
use self::generate::Mix;
pub use self::hardware::OnGpu;
use self::kernel::Kernel;
use self::program::Program;
use self::sample::{Case, Sample};
use crate::results;

/// Compare the machine, or a GPU, with the axioms of the PTX memory model
#[derive(clap::Parser)]
pub struct Litmus {
    /// How many race-free programs to compare. The machine also gets the racy ones that are drawn meanwhile
    #[arg(long, default_value_t = 10_000)]
    programs: usize,
    /// The seed of the first program
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Which accesses they have
    #[arg(long, value_enum, default_value_t)]
    mix: Mix,
    /// Run them on a GPU, and not on the machine
    #[arg(long)]
    gpu: bool,
    /// Write the counts to this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// How many disagreements of each kind to shrink and print
    #[arg(long, default_value_t = 10)]
    show: usize,
    /// Where their text and their PTX go
    #[arg(long, value_name = "DIR", default_value = "target/litmus")]
    save: PathBuf,
    /// List the outcomes of this one program instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["gpu", "record"])]
    file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct OnMachine {
    pub seed: u64,
    pub race_free: Tally,
    pub racy: Tally,
    /// Race-free programs with an allowed outcome that no interleaving gives.
    pub weak: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub agree: usize,
    /// By the limit of the machine that explains the difference.
    pub excepted: BTreeMap<String, usize>,
    pub disagree: usize,
}

fn fault_of(program: &Program) -> Option<(Fault, String)> {
    disagreement(program, &Allowed::of(program))
}

/// With the seeds of each fault that is not excepted.
fn compare(sample: &Sample) -> (OnMachine, BTreeMap<Fault, Vec<u64>>) {
    let fault = |it: &Case| disagreement(&it.program, &it.allowed).map(|(fault, _)| fault);
    let faults: Vec<_> = sample.cases.par_iter().map(fault).collect();
    let (mut tallies, mut seeds) = (<[Tally; 2]>::default(), BTreeMap::<_, Vec<_>>::new());
    for (case, fault) in sample.cases.iter().zip(faults) {
        let tally = &mut tallies[usize::from(case.allowed.race.is_some())];
        match fault {
            None => tally.agree += 1,
            Some(it) if it.is_excepted() => *tally.excepted.entry(it.to_string()).or_default() += 1,
            Some(fault) => {
                tally.disagree += 1;
                seeds.entry(fault).or_default().push(case.seed);
            }
        }
    }
    let is_weak = |it: &&Case| it.allowed.outcomes.keys().any(|o| it.allowed.is_weak(o));
    let [race_free, racy] = tallies;
    let counts = OnMachine {
        seed: sample.seed,
        race_free,
        racy,
        weak: sample.race_free().filter(is_weak).count(),
    };
    (counts, seeds)
}

impl Litmus {
    /// Tells whether all agree.
    pub fn run(&self) -> Result<bool> {
        if let Some(file) = &self.file {
            return self.list(file);
        }
        let sample = Sample::draw(self.seed, self.programs, self.mix);
        if self.gpu {
            let counts = hardware::compare(&sample)?;
            self.publish(&counts)?;
            return Ok(counts.disagreements == 0);
        }
        let (counts, seeds) = compare(&sample);
        for (&fault, seeds) in &seeds {
            println!("In {} programs, the machine {fault}.\n", seeds.len());
            self.print_shrunk(fault, &seeds[..self.show.min(seeds.len())])?;
        }
        self.publish(&counts)?;
        Ok(seeds.is_empty())
    }

    fn publish(&self, counts: &impl Serialize) -> Result<()> {
        println!("{}", serde_json::to_string_pretty(counts)?);
        let record = self.record.as_ref();
        record.map_or(Ok(()), |path| results::write(path, counts))
    }

    fn print_shrunk(&self, fault: Fault, seeds: &[u64]) -> Result<()> {
        let fails = |it: &Program| fault_of(it).is_some_and(|(own, _)| own == fault);
        let shrink = |&seed| shrink::shrink(generate::program(seed, self.mix), fails);
        let programs: Vec<Program> = seeds.par_iter().map(shrink).collect();
        let mut printed = BTreeSet::new();
        for (seed, program) in seeds.iter().zip(programs) {
            if printed.insert(program.to_string()) {
                let (_, details) = fault_of(&program).context("the fault does not repeat")?;
                let command = self.save(&seed.to_string(), &program)?;
                println!("seed {seed}: the machine {fault}: {details}\n{program}{command}\n");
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
            "txbarrier check {}.ptx --grid {} --block {} --cluster {cluster} --arg buffer:1024 --arg buffer:128 --arg u32:0",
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
