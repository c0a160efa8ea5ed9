//! Runs seeded, well-defined programs on a GPU and on the machine. Whatever the GPU leaves in a
//! program's buffer, some schedule of the machine must leave too.

mod families;
mod program;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use txbarrier_spec::workbench::Gpu;

use self::families::{FAMILIES, Family};
use self::program::{Batch, Program};
use crate::results;

/// Programs in one kernel. The driver takes longer to load a module than to run one.
const BATCH: usize = 25;
/// Each has a few worker processes, which overlap the driver's compilations.
const GPU_HANDLES: usize = 2;
const DEADLINE: Duration = Duration::from_secs(20);

/// Run random programs on a GPU and on the machine, and compare what they leave in memory
#[derive(clap::Parser)]
pub struct Agree {
    /// The seed of each family's first program
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// About how many programs to run
    #[arg(long, default_value_t = 19_500)]
    programs: usize,
    /// Write the counts to this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Agreement {
    pub card: String,
    pub driver: String,
    pub seed: u64,
    pub families: Vec<Tally>,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub family: String,
    pub programs: usize,
    /// Programs for which the machine allows more than one outcome.
    pub nondeterministic: usize,
    pub disagreements: usize,
}

struct Comparison {
    allowed_outcomes: usize,
    agrees: bool,
}

impl Agree {
    /// Tells whether all agree.
    pub fn run(&self) -> Result<bool> {
        let open = |_| Gpu::open(std::env::current_exe()?, DEADLINE);
        let gpus: Vec<Gpu> = (0..GPU_HANDLES).map(open).collect::<Result<_>>()?;
        let tallies = FAMILIES.iter().map(|family| self.tally(family, &gpus));
        let families: Vec<Tally> = tallies.collect();

        let all_agree = families.iter().all(|tally| tally.disagreements == 0);
        if let Some(path) = &self.record {
            let (card, driver) = gpus[0].card();
            let agreement = Agreement {
                card: card.to_owned(),
                driver: driver.to_owned(),
                seed: self.seed,
                families,
            };
            results::write(path, &agreement)?;
        }
        Ok(all_agree)
    }

    fn tally(&self, family: &Family, gpus: &[Gpu]) -> Tally {
        let shares: usize = FAMILIES.iter().map(|family| family.share).sum();
        let programs = (self.programs * family.share).div_ceil(shares);
        let seeds: Vec<u64> = (self.seed..).take(programs).collect();
        let batches = seeds.par_chunks(BATCH).with_max_len(1).enumerate();
        let comparisons: Vec<Comparison> = batches
            .flat_map_iter(|(index, seeds)| compare(family, seeds, &gpus[index % gpus.len()]))
            .collect();

        let count = |is: fn(&&Comparison) -> bool| comparisons.iter().filter(is).count();
        let disagreements = count(|comparison| !comparison.agrees);
        println!(
            "{}: {programs} programs, {disagreements} disagree",
            family.name
        );
        Tally {
            family: family.name.to_owned(),
            programs,
            nondeterministic: count(|comparison| comparison.allowed_outcomes > 1),
            disagreements,
        }
    }
}

/// A program that fails in either place disagrees too.
fn compare(family: &Family, seeds: &[u64], gpu: &Gpu) -> Vec<Comparison> {
    let programs: Vec<Program> = seeds.iter().map(|&seed| family.program(seed)).collect();
    let batch = Batch(&programs);
    let on_gpu = gpu.run(batch.ptx(), batch.launch());
    let compare_one = |(index, (seed, program)): (usize, (&u64, &Program))| {
        let allowed = program.outcomes(family.exploration(*seed));
        let faults = match (&on_gpu, &allowed) {
            (Ok(buffers), Ok(allowed)) => {
                differences(program, batch.part(&buffers[0], index), allowed)
            }
            (Err(error), _) | (_, Err(error)) => vec![format!("{error:#}")],
        };
        for fault in &faults {
            println!("{}, seed {seed}: {fault}", family.name);
        }
        Comparison {
            allowed_outcomes: allowed.map_or(0, |allowed| allowed.len()),
            agrees: faults.is_empty(),
        }
    };
    seeds
        .iter()
        .zip(&programs)
        .enumerate()
        .map(compare_one)
        .collect()
}

/// Each word in which `seen` differs from the nearest allowed outcome.
fn differences(program: &Program, seen: &[u8], allowed: &BTreeSet<Vec<u8>>) -> Vec<String> {
    let from = |outcome: &Vec<u8>| -> Vec<String> {
        let pairs = seen.as_chunks().0.iter().zip(outcome.as_chunks().0);
        let differing = pairs.enumerate().filter(|&(word, (&gpu, &machine))| {
            !program.agree(word * size_of::<u64>(), [gpu, machine])
        });
        let describe = |(word, (&gpu, &machine))| {
            let [gpu, machine] = [gpu, machine].map(u64::from_le_bytes);
            let offset = word * size_of::<u64>();
            let line = program.line_for(offset);
            format!("at byte {offset} the GPU has {gpu:#x} and the machine {machine:#x}: {line}")
        };
        differing.map(describe).collect()
    };
    let nearest = allowed.iter().map(from).min_by_key(Vec::len);
    nearest.unwrap_or_else(|| vec!["no schedule of the machine ends".to_owned()])
}
