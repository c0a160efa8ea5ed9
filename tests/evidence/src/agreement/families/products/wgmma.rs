//! One or two `wgmma` on one accumulator, with tiles of every layout.
//!
//! The shared memory around a tile is as random as the tile, so a result is right only if the
//! machine reads the very bytes that the GPU does.

use fastrand::Rng;

use super::{Fragment, Scalar, Types, share};
use crate::agreement::program::{Program, emit};
use crate::agreement::values::pick;

const FACTORS: &[&[&str]] = &[
    &["f16"],
    &["f16"],
    &["bf16"],
    &["tf32"],
    &["e4m3", "e5m2"],
    &["s8", "u8"],
    &["b1"],
];
/// The bytes of shared memory that A and B may take.
const ROOM: [usize; 2] = [10 << 10, 34 << 10];

pub fn generate(program: &mut Program, rng: &mut Rng) {
    program.target = "sm_90a";
    let factors = pick(rng, FACTORS);
    let types = Types::draw(rng, factors);
    let (is_float, k) = (types.sums.0 != "s32", 256 / types.a.bits());
    let most = pick(rng, &[3, 8, 8, 32]);
    let mut n = 8 * rng.usize(1..=most);
    if !is_float && n > 32 {
        n = n.next_multiple_of(16);
    }
    let d = types.fragment(program, rng, Fragment::of("result", types.sums, 16 * n));

    let can_transpose = types.a.bits() == 16;
    let mut flags = String::new();
    if is_float {
        flags += &format!(", {}, {}", pick(rng, &[1, -1]), pick(rng, &[1, -1]));
    }
    let a_in_registers = rng.bool().then(|| {
        types
            .fragment(program, rng, Fragment::of("left", types.a, 16 * k))
            .to_string()
    });
    let mut describe = |index: usize, scalar: Scalar, rows: usize| {
        let transposed = can_transpose && rng.bool();
        if can_transpose {
            flags += &format!(", {}", u8::from(transposed));
        }
        let fitting = std::iter::repeat_with(|| layout(rng, rows, transposed));
        let (descriptor, len) = { fitting }
            .find(|it| it.1 <= ROOM[index])
            .expect("it is endless");
        let at = index * ROOM[0];
        share(program, at, &types.elements(rng, scalar, len));
        let (register, descriptor) = (format!("%token{index}"), descriptor + at as u64 / 16);
        emit!(program, "mov.u32 %a, tiles; bfe.u32 %a, %a, 4, 14;");
        emit!(
            program,
            "cvt.u64.u32 {register}, %a; add.u64 {register}, {register}, {descriptor:#x};"
        );
        register
    };
    let a = a_in_registers.unwrap_or_else(|| describe(0, types.a, 64));
    let b = describe(1, types.b, n);

    let mode = types.mode(rng).replace("xor", "and");
    let form = format!("m64n{n}k{k}.{}.{}.{}{mode}", types.sums, types.a, types.b);
    emit!(program, "setp.lt.u32 %p, %rank, {};", rng.u8(..2));
    emit!(
        program,
        "fence.proxy.async; barrier.sync 0; wgmma.fence.sync.aligned;"
    );
    let scales = &[pick(rng, &["0", "1", "%p"]), "1"][..rng.usize(1..=2)];
    for scale in scales {
        emit!(
            program,
            "wgmma.mma_async.sync.aligned.{form} {d}, {a}, {b}, {scale}{flags};"
        );
    }
    emit!(
        program,
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    );
    types.observe(program, d, scales.len() * k);
}

/// A descriptor that counts from a multiple of 1,024 bytes, and how many bytes surely hold its tile.
fn layout(rng: &mut Rng, rows: usize, transposed: bool) -> (u64, usize) {
    let mode = rng.usize(..4);
    let width = [16, 128, 64, 32][mode];
    let (mut start, mut base_offset) = (16 * rng.usize(..16), 0);
    let (unit, mut atoms) = (8 * width, [rows / 8, 32_usize.div_ceil(width)]);
    if transposed {
        atoms = [(2 * rows).div_ceil(width), 2];
    }
    if mode != 0 {
        base_offset = pick(rng, &[0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7]);
        start = 128 * base_offset + unit * rng.usize(..2);
        // A main loop steps along K within the swizzle's line.
        start += usize::from(!transposed) * 32 * rng.usize(..width / 32);
    }
    let [along_rows, along_k] = atoms.map(|count| unit * pick(rng, &[1, 2, 3, count]));
    let [leading, stride] = match transposed && mode != 0 {
        true => [along_rows, along_k],
        false => [along_k, along_rows],
    };
    let len = start + (atoms[0] - 1) * along_rows + (atoms[1] - 1) * along_k + unit + 128;
    let offsets = (start / 16) | (leading / 16) << 16 | (stride / 16) << 32;
    let descriptor = offsets | base_offset << 49 | mode << 62;
    (descriptor as u64, len.next_multiple_of(2048))
}
