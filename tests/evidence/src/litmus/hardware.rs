//! A GPU against the axioms: it may give only outcomes that they allow.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use txbarrier_spec::workbench::Gpu;

use super::allowed::Allowed;
use super::kernel::Kernel;
use super::program::Outcome;
use super::sample::{Case, Sample};

const INSTANCES: u32 = 1 << 16;
const LAUNCHES: u32 = 2;
/// Each has a few worker processes, which overlap the driver's compilations.
const GPU_HANDLES: usize = 2;
const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct OnGpu {
    pub card: String,
    pub driver: String,
    pub seed: u64,
    pub programs: usize,
    pub runs_of_each: u32,
    /// Programs that gave an outcome which no interleaving gives.
    pub weak: usize,
    /// Programs that gave a forbidden outcome, or did not finish.
    pub disagreements: usize,
}

#[derive(PartialEq)]
enum Seen {
    Interleavings,
    Weak,
    Fault,
}

/// Runs the race-free programs, and prints each that disagrees.
pub fn compare(sample: &Sample) -> Result<OnGpu> {
    let open = |_| Gpu::open(std::env::current_exe()?, DEADLINE);
    let gpus: Vec<Gpu> = (0..GPU_HANDLES).map(open).collect::<Result<_>>()?;
    let cases = Vec::from_iter(sample.race_free());
    let run = |(index, case): (usize, &&Case)| {
        let kernel = Kernel::many(&case.program, INSTANCES);
        let counts = gpus[index % gpus.len()].count(
            kernel.ptx(),
            kernel.launch(),
            LAUNCHES,
            kernel.values(),
        );
        counts
            .and_then(|counts| judge(case, &counts))
            .unwrap_or_else(|error| {
                println!("seed {}: {error:#}\n{}", case.seed, case.program);
                Seen::Fault
            })
    };
    let seen: Vec<Seen> = cases.par_iter().enumerate().map(run).collect();
    let count = |wanted| seen.iter().filter(|&it| *it == wanted).count();
    let (card, driver) = gpus[0].card();
    Ok(OnGpu {
        card: card.to_owned(),
        driver: driver.to_owned(),
        seed: sample.seed,
        programs: cases.len(),
        runs_of_each: INSTANCES * LAUNCHES,
        weak: count(Seen::Weak),
        disagreements: count(Seen::Fault),
    })
}

fn judge(case: &Case, counts: &BTreeMap<Outcome, u64>) -> Result<Seen> {
    let Allowed { outcomes, .. } = &case.allowed;
    if let Some((outcome, count)) = counts.iter().find(|it| !outcomes.contains_key(it.0)) {
        let outcome = case.program.describe(outcome);
        anyhow::bail!("the GPU gave the forbidden `{outcome}` in {count} runs");
    }
    Ok(match counts.keys().any(|it| case.allowed.is_weak(it)) {
        true => Seen::Weak,
        false => Seen::Interleavings,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_outcome_is_counted_and_a_forbidden_one_fails() {
        let seen = |writer: &str, outcome: [u32; 4]| {
            let text = format!(
                "block 0: st.relaxed.gpu x 1; st.{writer}.gpu y 1\n\
                 block 1: r0 = ld.acquire.gpu y; r1 = ld.relaxed.gpu x"
            );
            let counts = [(vec![0, 0, 1, 1], 9), (outcome.to_vec(), 1)];
            judge(&Case::new(0, text.parse().unwrap()), &counts.into()).ok()
        };
        assert!(seen("relaxed", [1, 1, 1, 1]) == Some(Seen::Interleavings));
        assert!(seen("relaxed", [1, 0, 1, 1]) == Some(Seen::Weak));
        assert!(seen("release", [1, 0, 1, 1]).is_none());
    }
}
