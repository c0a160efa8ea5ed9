//! The values of matrix instructions, the bytes that they touch, and the marks that they pass on.

use txbarrier_machine::Rule::*;
use txbarrier_machine::{Module, Options, check};

use crate::program::*;

const SUMS: &str = "{%d0, %d1, %d2, %d3}";
/// Two halves, each 1.
const ONES: u32 = 0x3c00_3c00;
/// Rows are 16 bytes apart, groups of eight 256, and the second half of K lies 128 on.
const PLAIN: u64 = 8 << 16 | 16 << 32;

fn program(threads: u32) -> Program {
    Program::new(threads).all(&[".reg .b32 %d<8>, %a<8>;"])
}

/// Thread 0 fills these chunks of 16 bytes of `s`, and publishes them.
fn filled(program: Program, word: u32, chunks: impl IntoIterator<Item = u32>) -> Program {
    let fill = |chunk| {
        let at = 16 * chunk;
        format!("st.shared.v4.u32 [s+{at}], {{{word}, {word}, {word}, {word}}};")
    };
    let fills: String = chunks.into_iter().map(fill).collect();
    program.thread(0, &[&fills, PROXY_FENCE]).all(&[SYNC])
}

/// Issues and commits a `wgmma`, with the descriptor of a tile at `s` in `%w`.
fn issue(layout: u64, form: &str, operands: &str) -> String {
    format!(
        "mov.u32 %x, s; shr.u32 %x, %x, 4; cvt.u64.u32 %w, %x; add.u64 %w, %w, {layout};
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.{form} {SUMS}, {operands};
        wgmma.commit_group.sync.aligned;"
    )
}

const WAIT: &str = "wgmma.wait_group.sync.aligned 0;";

fn expect_sum(register: u32, sum: f32) -> String {
    format!("mov.b32 %v, %d{register};") + &assert_value(sum.to_bits())
}

#[test]
fn wgmma_scales_negates_and_adds() {
    for (scales, sum) in [
        ("1, 1, 1", 21.0),
        ("0, 1, 1", 16.0),
        ("%q, 1, 1", 16.0),
        ("1, -1, 1", -11.0),
        ("1, -1, -1", 21.0),
    ] {
        let multiply = issue(
            PLAIN,
            "m64n8k16.f32.f16.f16",
            &format!("%w, %w, {scales}, 0, 0"),
        );
        filled(program(128), ONES, 0..128)
            .all(&["mov.f32 %d3, 5.0;", &multiply, WAIT, &expect_sum(3, sum)])
            .is_correct();
    }
}

#[test]
fn a_chain_of_products_sees_what_any_lane_does_between_them() {
    let multiply = issue(PLAIN, "m64n8k16.f32.f16.f16", "%w, %w, 1, 1, 1, 0, 0") + WAIT;
    let overlapping = multiply.replace(SUMS, "{%d4, %d5, %d6, %d0}");
    let restart = multiply.replace("%w, 1,", "%w, 0,");
    for (between, own, others) in [
        ("", 48.0, 48.0),
        (
            "setp.eq.u32 %p, %t, 37; @%p add.f32 %d0, %d0, 2.0;",
            50.0,
            48.0,
        ),
        ("setp.eq.u32 %p, %t, 37; @%p mov.f32 %d1, 0.0;", 48.0, 48.0),
        (&overlapping, 64.0, 64.0),
        (&restart, 32.0, 32.0),
    ] {
        filled(program(128), ONES, 0..128)
            .all(&[&multiply, &multiply, between, &multiply])
            .thread(37, &[&expect_sum(0, own)])
            .threads(0..37, &[&expect_sum(0, others)])
            .is_correct();
    }
}

#[test]
fn an_unwritten_element_marks_only_its_row_or_its_column() {
    let multiply = issue(PLAIN, "m64n8k16.f32.f16.f16", "%w, %w, 0, 1, 1, 0, 0");
    let with_gap = |gap: u32, threads, register| {
        filled(program(128), ONES, (0..128).filter(|&it| it != gap))
            .all(&[&multiply, WAIT])
            .threads(threads, &[&expect_sum(register, 16.0)])
    };
    // Chunk 49 is in row 25 of A, which threads 36 to 39 hold in their last two registers.
    with_gap(49, 0..128, 1).is_correct();
    with_gap(49, 0..36, 2).is_correct();
    with_gap(49, 40..128, 3).is_correct();
    let report = with_gap(49, 39..40, 2).breaks(&[Unwritten, Trap]);
    let sites = report.findings.iter().flat_map(|it| &it.sites);
    assert!(sites.into_iter().any(|it| it.label.contains("`s`+784")));
    // Chunk 3 is in column 3 of B too.
    with_gap(3, 33..34, 0).is_correct();
    with_gap(3, 33..34, 1).breaks(&[Unwritten, Trap]);
}

#[test]
fn an_accumulator_that_is_not_added_passes_on_no_mark() {
    let with_scale = |scale| {
        let operands = format!("%w, %w, {scale}, 1, 1, 0, 0");
        filled(program(128), ONES, 0..128).all(&[
            "ld.shared.u32 %d0, [t];",
            &issue(PLAIN, "m64n8k16.f32.f16.f16", &operands),
            WAIT,
            &expect_sum(0, 16.0),
        ])
    };
    with_scale(0).is_correct();
    with_scale(1).breaks(&[Unwritten]);
}

#[test]
fn mma_passes_marks_between_lanes_unless_an_integer_zero_absorbs_them() {
    let program = |form: &str, b: u32, storing| {
        let multiply = format!("mma.sync.aligned.{form} {SUMS}, {{%a0, %a1}}, {{{b}}}, {SUMS};");
        program(32)
            .thread(5, &["ld.shared.u32 %a0, [t];"])
            .all(&[&multiply])
            .thread(storing, &["st.global.u32 [%out], %d1;"])
    };
    let (floats, ints) = (
        "m16n8k8.row.col.f32.f16.f16.f32",
        "m16n8k16.row.col.s32.s8.s8.s32",
    );
    program(floats, 0, 8).is_correct();
    let report = program(floats, 0, 7).breaks(&[Unwritten]);
    assert!(report.findings[0].sites[1].label.contains("`t`"));
    program(ints, 1, 7).breaks(&[Unwritten]);
    program(ints, 0, 7).is_correct();
}

#[test]
fn an_uncomputed_element_leaves_its_row_uncomputed() {
    let guesses = |testing| {
        let multiply = format!(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {SUMS}, {{%a0, %a1}}, {{%a1}}, {SUMS};"
        );
        let report = (program(32).thread(5, &["mov.u32 %a0, %smid;"]))
            .all(&[&multiply])
            .thread(testing, &[&expect_sum(0, 0.0)])
            .is_correct();
        takes_a_side(&report)
    };
    assert_eq!([3, 4, 7, 8].map(guesses), [false, true, true, false]);
}

#[test]
fn an_integer_sum_wraps_or_saturates() {
    for (mode, sum) in [("", i32::MIN + 15), (".satfinite", i32::MAX)] {
        let multiply = format!(
            "mov.u32 %a0, 0x01010101; mov.u32 %v, 0x7fffffff;
            mma.sync.aligned.m8n8k16.row.col{mode}.s32.s8.u8.s32 {{%v, %d1}}, {{%a0}}, {{%a0}}, {{%v, %v}};"
        );
        (program(32).all(&[&multiply, &assert_value(sum.cast_unsigned())])).is_correct();
    }
}

#[test]
fn wgmma_reads_the_chunks_that_its_descriptor_names_and_no_others() {
    let read_chunks = |layout: u64, form: &str, rest: &str| {
        let multiply = issue(layout, form, &format!("{{%a0, %a1, %a2, %a3}}, %w, {rest}"));
        let is_read = |chunk: &u32| {
            let overwrite = write(&format!("s+{}", 16 * chunk), 0);
            let program = program(128).all(&[&multiply]).thread(0, &[&overwrite]);
            !program.all(&[WAIT]).check().findings.is_empty()
        };
        Vec::from_iter((0..24).filter(is_read))
    };
    let (dense, swizzled) = ("m64n8k16.f32.f16.f16", 64 << 32 | 1 << 62);
    assert_eq!(
        read_chunks(swizzled, dense, "1, 1, 1, 0"),
        [0, 1, 8, 9, 18, 19]
    );
    assert_eq!(
        read_chunks(swizzled + 2, dense, "1, 1, 1, 0"),
        [2, 3, 10, 11, 16, 17]
    );
    assert_eq!(read_chunks(swizzled, dense, "1, 1, 1, 1"), [0, 9, 18]);
    let offset = swizzled + 8 + (1 << 49);
    assert_eq!(read_chunks(offset, dense, "1, 1, 1, 1"), [8, 17]);
    assert_eq!(
        read_chunks(
            swizzled + 4,
            "sp.m64n8k32.f32.f16.f16",
            "%a4, 0, 1, 1, 1, 0"
        ),
        [4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23]
    );
}

#[test]
fn a_sparse_product_is_left_uncomputed() {
    let multiply = issue(
        PLAIN,
        "sp.m64n8k32.f32.f16.f16",
        "%w, %w, %a0, 0, 1, 1, 1, 0, 0",
    );
    let report = (program(128).all(&[&multiply, WAIT, &expect_sum(0, 1.0)])).is_correct();
    assert_eq!(report.uncomputed, ["wgmma.mma_async.sp"]);
    assert!(takes_a_side(&report));
}

#[test]
fn wmma_loads_multiplies_and_stores() {
    const A: &str = "{%a0, %a1, %a2, %a3, %a4, %a5, %a6, %a7}";
    const D: &str = "{%d0, %d1, %d2, %d3, %d4, %d5, %d6, %d7}";
    let program = |stride: &str, sync| {
        let multiply = format!(
            "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {A}, [s], {stride};
            wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {D}, {A}, {A}, {D};
            wmma.store.d.sync.aligned.col.m16n16k16.shared.f32 [s+2048], {D}, 32;"
        );
        filled(program(32), ONES, 0..64)
            .all(&[
                "and.b32 %y, %t, 1; mad.lo.u32 %y, %y, 16, 16;",
                &multiply,
                sync,
            ])
            .thread(0, &[&read_expecting("s+4028", 16_f32.to_bits())])
    };
    program("16", SYNC).is_correct();
    program("16", "").breaks(&[Unordered]);
    program("%y", SYNC).breaks(&[Collective]);
    program("4096", SYNC).breaks(&[OutOfBounds]);
}

#[test]
fn a_target_that_lacks_a_matrix_instruction_is_refused() {
    for (form, a, b, too_old, oldest) in [
        ("m16n8k8.row.col.f32.f16.f16.f32", 2, 1, "sm_70", "sm_75"),
        ("m16n8k16.row.col.f32.f16.f16.f32", 4, 2, "sm_75", "sm_80"),
        ("m16n8k8.row.col.f32.bf16.bf16.f32", 2, 1, "sm_75", "sm_80"),
        ("m16n8k32.row.col.f32.e4m3.e5m2.f32", 4, 2, "sm_86", "sm_89"),
        ("m16n8k4.row.col.f64.f64.f64.f64", 2, 1, "sm_89", "sm_90"),
    ] {
        let [a, b] = [a, b].map(|count| vec!["0"; count].join(", "));
        let multiply = format!("mma.sync.aligned.{form} {SUMS}, {{{a}}}, {{{b}}}, {SUMS};");
        let program = program(32).all(&[&multiply]);
        let on = |target| {
            let module = Module::parse(&program.ptx().replace("sm_90a", target)).unwrap();
            check(&module, &program.launch, &Options::default())
        };
        let refusal = on(too_old).unwrap_err().to_string();
        assert!(
            refusal.ends_with(&format!("compile for {oldest}")),
            "{refusal}"
        );
        assert!(on(oldest).unwrap().exhaustive);
    }
}
