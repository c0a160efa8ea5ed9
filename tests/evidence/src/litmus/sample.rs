//! Seeded programs, each with what the axioms allow it.

use rayon::prelude::*;

use super::allowed::Allowed;
use super::generate::{self, Mix};
use super::program::Program;

pub struct Case {
    pub seed: u64,
    pub program: Program,
    pub allowed: Allowed,
}

impl Case {
    pub fn new(seed: u64, program: Program) -> Self {
        Self {
            seed,
            allowed: Allowed::of(&program),
            program,
        }
    }
}

pub struct Sample {
    pub seed: u64,
    pub cases: Vec<Case>,
}

impl Sample {
    /// The programs from `seed` on, until enough of them are race-free.
    pub fn draw(seed: u64, race_free: usize, mix: Mix) -> Self {
        let cases = Vec::new();
        let mut sample = Self { seed, cases };
        loop {
            let missing = race_free - sample.race_free().count();
            if missing == 0 {
                return sample;
            }
            let next = seed + sample.cases.len() as u64;
            let seeds = (next..next + missing as u64).into_par_iter();
            let cases = seeds.map(|seed| Case::new(seed, generate::program(seed, mix)));
            sample.cases.par_extend(cases);
        }
    }

    pub fn race_free(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|it| it.allowed.race.is_none())
    }
}
