//! A warpgroup moves matrices between shared memory and its registers, and multiplies some.
//!
//! What `ldmatrix`, `stmatrix` and `movmatrix` move is compared lane by lane. The products here
//! take those words as integers, and `products` has all the other types.

use fastrand::Rng;

use crate::agreement::program::{Program, emit};
use crate::agreement::values::pick;

const ROUNDS: usize = 3;
const ROW_BYTES: u32 = 16;
const WORDS: &str = "{%word0, %word1, %word2, %word3}";
const SYNC: &str = "barrier.sync 0;";

pub fn generate(program: &mut Program, rng: &mut Rng) {
    program.target = "sm_90a";
    // The tile has one row for each thread, at `%c`.
    emit!(
        program,
        "mov.u32 %c, arena; mad.lo.u32 %c, %me, {ROW_BYTES}, %c;"
    );
    for index in 0..4 {
        let word = program.word_each(|_| rng.u32(..));
        emit!(program, "ld.global.b32 %word{index}, {word};");
    }
    emit!(program, "st.shared.v4.b32 [%c], {WORDS}; {SYNC}");
    for _ in 0..ROUNDS {
        pick(rng, &[load, load, store, store, transpose, mma, wgmma])(program, rng);
        emit!(program, "{SYNC}");
    }
    emit!(program, "ld.shared.v4.b32 {WORDS}, [%c];");
    observe_words(program, 4);
}

fn observe_words(program: &mut Program, count: usize) {
    (0..count).for_each(|index| program.observe(&format!("%word{index}")));
}

fn list(register: &str, count: usize) -> String {
    let registers: Vec<_> = (0..count).map(|it| format!("%{register}{it}")).collect();
    format!("{{{}}}", registers.join(", "))
}

/// Gives each thread a different row in `%a`. Returns the qualifiers, and the number of matrices.
fn choose_rows(program: &mut Program, rng: &mut Rng) -> (String, usize) {
    let mut rows: Vec<u32> = (0..program.shape.threads()).collect();
    rng.shuffle(&mut rows);
    let offset = program.word_each(|thread| rows[thread as usize] * ROW_BYTES);
    emit!(
        program,
        "ld.global.b32 %a, {offset}; mov.u32 %b, arena; add.u32 %a, %a, %b;"
    );
    let (count, layout) = (pick(rng, &[1, 2, 4]), pick(rng, &["", ".trans"]));
    (
        format!("sync.aligned.m8n8.x{count}{layout}.shared.b16"),
        count,
    )
}

fn load(program: &mut Program, rng: &mut Rng) {
    let (qualifiers, count) = choose_rows(program, rng);
    emit!(
        program,
        "ldmatrix.{qualifiers} {}, [%a];",
        list("word", count)
    );
    observe_words(program, count);
}

fn store(program: &mut Program, rng: &mut Rng) {
    let (qualifiers, count) = choose_rows(program, rng);
    emit!(
        program,
        "stmatrix.{qualifiers} [%a], {};",
        list("word", count)
    );
}

fn transpose(program: &mut Program, _: &mut Rng) {
    emit!(
        program,
        "movmatrix.sync.aligned.m8n8.trans.b16 %word0, %word1;"
    );
    observe_words(program, 1);
}

fn clear_sums(program: &mut Program, count: usize) -> String {
    (0..count).for_each(|index| emit!(program, "mov.b32 %sum{index}, 0;"));
    list("sum", count)
}

fn mma(program: &mut Program, rng: &mut Rng) {
    let (sums, ty) = (clear_sums(program, 4), pick(rng, &["s8", "u8"]));
    emit!(
        program,
        "mma.sync.aligned.m16n8k32.row.col.s32.{ty}.{ty}.s32 {sums}, {WORDS}, {{%word2, %word1}}, {sums};"
    );
    program.observe("%sum0");
}

/// The tile is A, and its start is B as well. The threads overwrite it once they have all waited.
fn wgmma(program: &mut Program, rng: &mut Rng) {
    /// Core matrices are 128 bytes apart along K and 256 along M or N, in units of 16.
    const STRIDES: u64 = 8 << 16 | 16 << 32;
    let (columns, ty) = (pick(rng, &[8, 16]), pick(rng, &["s8", "u8"]));
    let a = pick(rng, &["%wide", WORDS]);
    emit!(
        program,
        "mov.u32 %a, arena; bfe.u32 %a, %a, 4, 14; cvt.u64.u32 %wide, %a;"
    );
    emit!(
        program,
        "or.b64 %wide, %wide, {STRIDES}; setp.eq.u32 %p, 0, 0;"
    );
    let sums = clear_sums(program, columns / 2);
    emit!(
        program,
        "fence.proxy.async; {SYNC} wgmma.fence.sync.aligned;"
    );
    for remaining in (0..rng.u8(1..=3)).rev() {
        emit!(
            program,
            "wgmma.mma_async.sync.aligned.m64n{columns}k32.s32.{ty}.{ty} {sums}, {a}, %wide, %p;"
        );
        if remaining == 0 || rng.bool() {
            emit!(program, "wgmma.commit_group.sync.aligned;");
        }
    }
    if rng.bool() {
        emit!(program, "wgmma.wait_group.sync.aligned 1;");
    }
    emit!(program, "wgmma.wait_group.sync.aligned 0;");
    program.observe("%sum0");
    emit!(program, "{SYNC} st.shared.b32 [%c], %me;");
}
