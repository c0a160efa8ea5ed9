//! The kinds of random program.

mod addressing;
pub mod arithmetic;
mod atomics;
mod copies;
mod matrices;
mod messages;
mod named;
mod phases;
mod products;
mod reductions;
mod registers;
mod sequences;
mod votes;
mod warps;
mod wide;

use fastrand::Rng;
use txbarrier_machine::Exploration;

use super::program::{Program, Shape};

pub struct Family {
    pub name: &'static str,
    /// Its weight in a run.
    pub share: usize,
    shape: Shape,
    generate: fn(&mut Program, &mut Rng),
}

const fn family(
    name: &'static str,
    share: usize,
    [blocks, block]: [u32; 2],
    generate: fn(&mut Program, &mut Rng),
) -> Family {
    Family {
        name,
        share,
        shape: Shape { blocks, block },
        generate,
    }
}

pub const FAMILIES: &[Family] = &[
    family("arithmetic", 8, [1, 1], arithmetic::generate),
    family("mbarrier sequences", 6, [1, 1], sequences::generate),
    family("mbarrier phases", 2, [1, 3], phases::generate),
    family("atomics", 2, [3, 1], atomics::generate),
    family("warp operations", 2, [1, 32], warps::generate),
    family("named barriers", 2, [1, 96], named::generate),
    family("copies", 2, [2, 2], copies::generate),
    family("addressing", 1, [1, 1], addressing::generate),
    family("wide atomics", 2, [3, 1], wide::generate),
    family(
        "release and acquire patterns",
        2,
        [3, 1],
        messages::generate,
    ),
    family("bulk reductions", 1, [3, 1], reductions::generate),
    family("polling by vote", 1, [1, 64], votes::generate),
    family("matrix instructions", 1, [1, 128], matrices::generate),
    family("`mma` products", 2, [1, 32], products::mma::generate),
    family("`wmma` products", 2, [1, 32], products::wmma::generate),
    family("`wgmma` products", 2, [1, 128], products::wgmma::generate),
    family("register counts", 1, [1, 256], registers::generate),
];

impl Family {
    pub fn program(&self, seed: u64) -> Program {
        let mut program = Program::new(self.shape);
        (self.generate)(&mut program, &mut Rng::with_seed(seed));
        program
    }

    /// The larger shapes are meant to have one outcome, so a sample allows all that is right.
    pub fn exploration(&self, seed: u64) -> Exploration {
        match self.shape.threads() {
            ..=3 => Exploration::Exhaustive,
            _ => Exploration::Sample { seed, schedules: 4 },
        }
    }
}
