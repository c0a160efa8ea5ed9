//! One `mma`, on random fragments.

use fastrand::Rng;

use super::{Fragment, Scalar, Types};
use crate::agreement::program::{Program, emit};
use crate::agreement::values::pick;

/// The types that can be mixed, and their M and K.
const FORMS: &[(&[&str], &[[usize; 2]])] = &[
    (&["f16"], &[[8, 4], [16, 8], [16, 16]]),
    (&["bf16"], &[[16, 8], [16, 16]]),
    (&["tf32"], &[[16, 4], [16, 8]]),
    (&["f64"], &[[8, 4], [16, 4], [16, 8], [16, 16]]),
    (&["e4m3", "e5m2"], &[[16, 16], [16, 32]]),
    (&["s8", "u8"], &[[8, 16], [16, 16], [16, 32]]),
    (&["s4", "u4"], &[[8, 32], [16, 32], [16, 64]]),
    (&["b1"], &[[8, 128], [16, 128], [16, 256]]),
];

pub fn generate(program: &mut Program, rng: &mut Rng) {
    let (factors, shapes) = pick(rng, FORMS);
    let (types, [m, k]) = (Types::draw(rng, factors), pick(rng, shapes));
    let (mut products, mut majors, mut result) = (1, ["row", "col"], types.sums);
    if (types.a.0, m) == ("f16", 8) {
        products = 4;
        majors = [(); 2].map(|()| pick(rng, &majors));
        result = pick(rng, &[types.sums, Scalar("f32")]);
    }
    let [a, b, c] = [
        ("left", types.a, m * k),
        ("right", types.b, 8 * k),
        ("addend", types.sums, m * 8),
    ]
    .map(|(name, scalar, len)| {
        types.fragment(program, rng, Fragment::of(name, scalar, products * len))
    });
    let d = Fragment::of("result", result, products * m * 8).declare(program);
    let (majors, mode) = (majors.join("."), types.mode(rng));
    let scalars = [d, a, b, c].map(|it| it.scalar.0).join(".");
    emit!(
        program,
        "mma.sync.aligned.m{m}n8k{k}.{majors}.{scalars}{mode} {d}, {a}, {b}, {c};"
    );
    types.observe(program, d, k);
}
