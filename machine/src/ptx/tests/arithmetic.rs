//! Results worked out from the PTX manual.

use super::kernel;
use crate::ptx::Module;
use crate::ptx::ir::{Op, Operand};

/// Runs straight-line code, and gives the last value that it writes, if that is known. The first
/// instructions give `inputs` in place of their own results.
pub(super) fn run(module: &Module, inputs: &[u64]) -> Option<u64> {
    let mut registers = vec![0; module.functions[0].registers as usize];
    let mut last = None;
    for (index, instruction) in module.code.iter().enumerate() {
        if instruction
            .guard
            .is_some_and(|guard| (registers[guard.predicate.0 as usize] == 0) != guard.negated)
        {
            continue;
        }
        let read = |operand| match operand {
            Operand::Reg(register) => registers[register.0 as usize],
            Operand::Imm(value) => value,
        };
        let (dst, value) = match instruction.op {
            Op::Compute {
                operation,
                dst,
                sources: [a, b, c],
            } => (dst, operation.apply(read(a), read(b), read(c))?),
            Op::Select {
                dst,
                condition,
                if_true,
                if_false,
            } => (
                dst,
                read(if read(condition) == 0 {
                    if_false
                } else {
                    if_true
                }),
            ),
            Op::Uncomputed { .. } => return None,
            Op::Return => break,
            ref other => panic!("{other:?}"),
        };
        let value = inputs.get(index).copied().unwrap_or(value);
        registers[dst.0 as usize] = value;
        last = Some(value);
    }
    last
}

fn last_result(body: &str) -> Option<u64> {
    run(&kernel(body).unwrap(), &[])
}

fn check(cases: &[(&str, u64)]) {
    for &(body, expected) in cases {
        assert_eq!(last_result(body), Some(expected), "{body}");
    }
}

#[test]
fn integers_wrap_at_their_width() {
    check(&[
        ("add.s16 h0, -1, 2;", 1),
        ("add.sat.s32 r0, 0x7fffffff, 1;", 0x7fff_ffff),
        ("mul.hi.s32 r0, -2, 3;", 0xffff_ffff),
        ("mul.hi.u64 d0, -1, -1;", u64::MAX - 1),
        ("mad.wide.s32 d0, -2, 3, 0x100000000;", 0xffff_fffa),
        ("div.s32 r0, -7, 2;", 0xffff_fffd),
        ("rem.u32 r0, -1, 10;", 5),
        ("min.s32 r0, -1, 1;", 0xffff_ffff),
        ("add.cc.u32 r0, -1, 1; addc.u32 r1, 5, 0;", 6),
        ("sub.cc.u64 d0, 0, 1; subc.u64 d1, 5, 0;", 4),
        ("sub.cc.u32 r0, 5, 3; addc.u32 r1, 0, 0;", 1),
        ("sub.cc.u32 r0, 3, 5; addc.u32 r1, 0, 0;", 0),
        ("add.cc.u32 r0, 5, 3; subc.u32 r1, 10, 0;", 9),
        ("add.cc.u32 r0, 5, -1; subc.u32 r1, 10, 0;", 10),
        ("dp4a.s32.u32 r0, 0xff01, 0x0203, 10;", 11),
        ("mov.b32 r0, (1 << 4) + 2 * 3 | 0100;", 86),
    ]);
}

#[test]
fn bit_fields_clamp_at_the_top() {
    check(&[
        ("shl.b32 r0, 1, 32;", 0),
        ("shr.s32 r0, -8, 99;", 0xffff_ffff),
        ("shf.l.wrap.b32 r0, 0x80000000, 1, 33;", 3),
        ("bfe.s32 r0, 0x80000000, 28, 8;", 0xffff_fff8),
        ("bfi.b32 r0, 0xff, 1, 28, 8;", 0xf000_0001),
        ("bfind.s32 r0, -2;", 0),
        ("fns.b32 r0, 0xaa, 3, -2;", 1),
        ("lop3.b32 r0, 0xf0, 0xcc, 0xaa, 0x1b;", 0xffff_ff1b),
        ("prmt.b32 r0, 0x80, 0x11, 0x1480;", 0x0011_ff80),
        ("prmt.b32.b4e r0, 0x03020100, 0x07060504, 1;", 0x0607_0001),
        ("mov.b64 d0, {1, 2}; mov.b64 {_, r1}, d0;", 2),
    ]);
}

#[test]
fn predicates_are_read_before_they_are_written() {
    check(&[
        ("setp.lo.u32 p0, -1, 1;", 0),
        ("setp.ltu.f32 p0, 0f7FC00000, 1.0;", 1),
        ("set.eq.and.f32.s32 r0, 1, 1, !p0;", 0x3f80_0000),
        (
            "mov.pred p0, -1; @p0 setp.eq.s32 p0|p1, 1, 2; selp.b32 r0, 7, 8, p1;",
            7,
        ),
        ("slct.b32.s32 r0, 7, 8, -1;", 8),
    ]);
}

#[test]
fn conversions_round_and_saturate() {
    check(&[
        ("cvt.s8.s32 h0, 0x180;", 0xff80),
        ("cvt.sat.u8.s32 r0, -5;", 0),
        ("cvt.rni.s32.f32 r0, 2.5;", 2),
        ("cvt.rzi.u32.f32 r0, 1.0e20;", 0xffff_ffff),
        ("cvt.rz.f32.u32 r0, -1;", 0x4f7f_ffff),
        ("cvt.rp.f32.f64 r0, 0d3FF0000000000001;", 0x3f80_0001),
    ]);
}

#[test]
fn floats_have_one_nan_and_two_zeros() {
    check(&[
        ("sub.f32 r0, 0f7F800000, 0f7F800000;", 0x7fff_ffff),
        ("abs.f32 r0, 0fFFC00001;", 0x7fff_ffff),
        ("mov.b16 h1, 0x7e00; neg.f16 h0, h1;", 0x7fff),
        ("neg.f64 d0, 0d7FF7FFFFFFFFFFFF;", 0x7fff_ffff_ffff_ffff),
        ("min.f32 r0, 0.0, -0.0;", 0x8000_0000),
        ("add.ftz.f32 r0, 0f00000001, 0f00000001;", 0),
        (
            "fma.rn.f32 r0, 0f3F800001, 0f3F800001, 0fBF800002;",
            0x2880_0000,
        ),
    ]);
}

#[test]
fn a_result_is_rounded_once() {
    check(&[
        // Each is just past a tie, by less than the next wider format holds.
        ("cvt.rn.f16.f64 h0, 0d3FF0020000000001;", 0x3c01),
        ("cvt.rn.bf16.u64 h0, 0x8080000000000001;", 0x5f01),
        (
            "mov.b16 h1, 0x3fc0; mov.b16 h2, 0x3f83; mov.b16 h3, 1; fma.rn.bf16 h0, h1, h2, h3;",
            0x3fc5,
        ),
        ("add.rp.f32 r0, 1.0, 0f00000001;", 0x3f80_0001),
        ("sub.rm.f32 r0, 1.0, 1.0;", 0x8000_0000),
    ]);
}

/// No Hopper GPU has these, so the record has none.
#[test]
fn blackwell_has_narrower_formats_and_more_sources() {
    check(&[
        ("cvt.rn.satfinite.e2m1x2.f32 h0, 2.5, -100.0;", 0x4f),
        ("cvt.rn.satfinite.e2m1x2.f32 h0, 0f7FC00000, 0.26;", 0x71),
        ("cvt.rn.satfinite.relu.e2m3x2.f32 h0, 7.4, -1.0;", 0x1f00),
        ("cvt.rn.satfinite.e3m2x2.f32 h0, -0.0625, 26.0;", 0x211e),
        ("mov.b16 h1, 0xf1; cvt.rn.f16x2.e2m1x2 r0, h1;", 0xc600_3800),
        (
            "mov.b16 h1, 0x1f21; cvt.rn.f16x2.e2m3x2 r0, h1;",
            0x4780_b000,
        ),
        (
            "mov.b16 h1, 0x1f21; cvt.rn.f16x2.e3m2x2 r0, h1;",
            0x4f00_ac00,
        ),
        ("cvt.rp.ue8m0x2.f32 h0, 1.5, 4.0;", 0x8081),
        ("cvt.rz.satfinite.ue8m0x2.f32 h0, 0f7F800000, 1.5;", 0xfe7f),
        (
            "mov.b16 h1, 0x7f00; cvt.rn.bf16x2.ue8m0x2 r0, h1;",
            0x3f80_0040,
        ),
        (
            "mov.b64 d1, 0x3f80000040000000; add.f32x2 d0, d1, d1;",
            0x4000_0000_4080_0000,
        ),
        ("max.abs.f32 r0, 1.0, 0f7FC00000, -2.0;", 0x4000_0000),
        ("min.NaN.f32 r0, 1.0, 2.0, 0f7FC00000;", 0x7fff_ffff),
        (
            "mov.b16 h1, 0x4000; fma.rn.f32.f16 r0, h1, h1, 1.0;",
            0x40a0_0000,
        ),
        ("mov.b16 h1, 0x4000; sub.f32.bf16 r0, h1, 3.0;", 0xbf80_0000),
    ]);
}

#[test]
fn a_nan_of_double_precision_is_known_to_be_one() {
    let nan = "sqrt.rn.f64 d0, -1.0;";
    check(&[
        (
            &format!("{nan} setp.nan.f64 p0, d0, d0; selp.b32 r0, 1, 0, p0;"),
            1,
        ),
        (&format!("{nan} max.f64 d0, d0, 2.0;"), 2f64.to_bits()),
        (&format!("{nan} cvt.rn.f16.f64 h0, d0;"), 0x7fff),
    ]);
}

#[test]
fn what_is_not_exact_is_unknown() {
    for body in [
        "div.u32 r0, 1, 0;",
        "fns.b32 r0, 0x7f, 7, 0x80000000;",
        "cvt.rs.f16x2.f32 r0, 1.0, 1.0, r1;",
        "cvt.rs.satfinite.e4m3x4.f32 r0, {r1, r1, r1, r1}, r2;",
        "mov.b16 h1, 0x7ff7; fma.rn.oob.f16 h0, h1, h2, h2;",
        "mul.ftz.f32 r0, 0f00800000, 0f3F7FFFFF;",
        "mov.u32 r0, %smid;",
    ] {
        assert_eq!(last_result(body), None, "{body}");
    }
}

#[test]
fn a_parameter_in_registers_keeps_its_fields() {
    let fill = ".param .align 4 .b8 a[12]; st.param.v2.b16 [a+4], {1, -2}; st.param.b32 [a+8], 9;";
    check(&[
        (&format!("{fill} ld.param.u32 r0, [a+4];"), 0xfffe_0001),
        (&format!("{fill} ld.param.s16 r0, [a+6];"), 0xffff_fffe),
        (&format!("{fill} ld.param.u8 r0, [a+8];"), 9),
    ]);
}
