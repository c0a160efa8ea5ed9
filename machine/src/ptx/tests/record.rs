//! Results that `record_arithmetic.py` took from a GPU.

use std::collections::HashMap;

use super::arithmetic::run;
use super::kernel;
use crate::ptx::alu::Float;
use crate::ptx::ir::Op;
use crate::ptx::syntax::Type;

/// The lines of the record that start with `label`, as their subjects and their numbers.
fn recorded(label: &str) -> impl Iterator<Item = (&'static str, Vec<u64>)> {
    let lines = include_str!("arithmetic.record").lines();
    lines.filter_map(move |line| {
        let (subject, numbers) = line.strip_prefix(label)?.split_once(" = ")?;
        let numbers = numbers
            .split(' ')
            .map(|hex| u64::from_str_radix(hex, 16).unwrap());
        Some((subject, numbers.collect()))
    })
}

/// The statement as a function of its placeholders.
fn lower(statement: &str) -> impl Fn(&[u64]) -> Option<u64> {
    let mut inputs = ".reg .b64 sink, in<4>; .shared .b32 cell;".to_owned();
    let mut body = String::new();
    for (index, part) in statement.split(['<', '>']).enumerate() {
        if index % 2 == 0 {
            body += part;
        } else {
            inputs += &format!("mov.b64 in{}, 0;", index / 2);
            body += &format!("in{}", index / 2);
        }
    }
    let module = kernel(&(inputs + &body)).unwrap();
    let reduction = module.code.iter().find_map(|it| match &it.op {
        Op::Atomic(atomic) => Some(atomic.reduction),
        _ => None,
    });
    move |inputs| match reduction {
        Some(reduction) => reduction.apply(inputs[0], inputs[1]),
        None => run(&module, inputs),
    }
}

/// The error that the manual allows a function, as the powers of two of a relative and an absolute
/// bound, of which the larger holds. The least absolute bounds are for subnormal results.
fn stated_error(opcode: &str, format: Float, flushes: bool) -> (f64, f64) {
    const NONE: f64 = f64::NEG_INFINITY;
    match (opcode, format) {
        ("rcp" | "sqrt", Float::F32) => (-23.0, -149.0),
        ("rsqrt", Float::F32) => (-22.9, NONE),
        ("div" | "ex2", Float::F32) => (-22.0, -148.0),
        ("lg2", Float::F32) => (-22.0, -22.0),
        ("sin" | "cos", Float::F32) => (NONE, -20.5),
        ("tanh", Float::F32) => (-11.0, NONE),
        ("tanh", Float::F16) => (NONE, -10.987),
        ("tanh", Float::Bf16) => (NONE, -8.0),
        ("ex2", Float::F16) => (-9.9, -24.0),
        ("ex2", Float::Bf16) => (-7.0, NONE),
        // The manual states none for these. This is the last bit that they give.
        ("rcp" | "rsqrt", Float::F64) if flushes => (-20.0, NONE),
        ("rsqrt", Float::F64) => (-52.0, NONE),
        _ => panic!("{opcode} of {format:?}"),
    }
}

/// The format of an instruction's result, if a GPU may keep a source's payload in a NaN there.
fn format_of_open_nan(words: &[&str]) -> Option<Float> {
    match (words[0], &words[words.len().saturating_sub(2)..]) {
        ("cvt", &[to, from])
            if [to, from].contains(&"f64") || to == from || (to, from) == ("f32", "bf16") =>
        {
            match Type::named(to)? {
                Type::Float(format) => Some(format),
                _ => None,
            }
        }
        ("abs" | "neg" | "copysign", _) => None,
        (_, [_, "f64"]) => Some(Float::F64),
        _ => None,
    }
}

fn agree(statement: &str, computed: u64, on_gpu: u64) -> bool {
    let words: Vec<&str> = statement.split(' ').next().unwrap().split('.').collect();
    let are_nans = |format: Float| {
        [computed, on_gpu]
            .iter()
            .all(|&it| format.decode(it).is_nan())
    };
    if computed == on_gpu || format_of_open_nan(&words).is_some_and(are_nans) {
        return true;
    }
    if !statement.contains(".approx") && !statement.contains(".full") {
        return false;
    }
    let ty = Type::named(words[words.len() - 1]).unwrap();
    let (Type::Float(format) | Type::FloatPair(format)) = ty else {
        panic!("{statement}");
    };
    let (relative, absolute) = stated_error(words[0], format, words.contains(&"ftz"));
    (0..ty.bits()).step_by(format.bits().into()).all(|lane| {
        let [x, y] = [computed, on_gpu].map(|bits| format.decode(bits >> lane));
        // The bounds are on the distance from the true value, which the machine has rounded.
        let rounding = (x - format.decode(computed >> lane ^ 1)).abs() / 2.0;
        let bound = (x.abs() * relative.exp2()).max(absolute.exp2()) + rounding;
        x.to_bits() == y.to_bits() || x.is_finite() && (x - y).abs() <= bound
    })
}

#[test]
fn every_known_result_is_what_a_gpu_gave() {
    let pools: HashMap<_, _> = recorded("inputs ").collect();
    let (mut statements, mut differences) = (0, Vec::new());
    for (statement, results) in recorded("results ") {
        let (compute, mut known) = (lower(statement), 0);
        for (case, &on_gpu) in results.iter().enumerate() {
            let kinds = statement.split(['<', '>']).skip(1).step_by(2).enumerate();
            let inputs: Vec<u64> = kinds
                .map(|(index, kind)| pools[kind][index * results.len() + case])
                .collect();
            let Some(computed) = compute(&inputs) else {
                continue;
            };
            known += 1;
            if !agree(statement, computed, on_gpu) {
                differences.push(format!(
                    "{statement} of {inputs:x?} gives {computed:#x}, not {on_gpu:#x}"
                ));
            }
        }
        if known <= results.len() / 3 {
            differences.push(format!("{statement} is mostly unknown"));
        }
        statements += 1;
    }
    assert!(statements > 0);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn only_an_approximate_result_may_be_a_little_off() {
    let one = 0x3f80_0000;
    assert!(agree("ex2.approx.f32 r0, <f32>;", one, one + 2));
    assert!(!agree("ex2.approx.f32 r0, <f32>;", one, one + 3));
    assert!(!agree(
        "tanh.approx.f16x2 r0, <f16x2>;",
        0x3c00_3c00,
        0x3bfd_3c00
    ));
    assert!(!agree("rcp.rn.f32 r0, <f32>;", one, one + 1));
    assert!(!agree("rcp.rn.f32 r0, <f32>;", 0x7fff_ffff, 0x7fc0_0000));
    assert!(!agree("rcp.rn.f64 d0, <f64>;", u64::MAX, 0x7ff0 << 48));
}
