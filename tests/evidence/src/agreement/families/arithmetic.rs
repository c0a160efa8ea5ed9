//! One thread computes with operands that it loads, so that the assembler folds nothing.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::{Captures, Regex};

use crate::agreement::program::{Program, Tolerance, emit};
use crate::agreement::values;

const STEPS: usize = 16;

/// Each pattern of arithmetic.forms, with its choices and types filled in.
pub static FORMS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let (mut forms, mut t_types, mut u_types) = (Vec::new(), "", "");
    for line in include_str!("arithmetic.forms").lines() {
        match line.split_once(" = ") {
            Some(("T", types)) => t_types = types,
            Some((_, types)) => u_types = types,
            None if line.is_empty() || line.starts_with("//") => {}
            None => {
                let typed = substitute(line, 'T', t_types).into_iter();
                let typed = typed.flat_map(|form| substitute(&form, 'U', u_types));
                forms.extend(typed.flat_map(choices));
            }
        }
    }
    forms
});

fn substitute(pattern: &str, letter: char, types: &str) -> Vec<String> {
    if !pattern.contains(letter) {
        return vec![pattern.to_owned()];
    }
    types
        .split(' ')
        .map(|ty| pattern.replace(letter, ty))
        .collect()
}

fn choices(pattern: String) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('(') else {
        return vec![pattern];
    };
    let (group, tail) = rest.split_once(')').expect("every group is closed");
    let chosen = group
        .split('|')
        .map(|choice| format!("{head}{choice}{tail}"));
    chosen.flat_map(choices).collect()
}

pub fn generate(program: &mut Program, rng: &mut Rng) {
    for _ in 0..STEPS {
        let form = &FORMS[rng.usize(..FORMS.len())];
        // PTX leaves some results open, such as a division by zero. The machine knows which.
        let is_defined = |operands: &Rng| {
            let mut trial = Program::new(program.shape);
            step(&mut trial, form, &mut operands.clone());
            trial.leaves_only_known_bytes()
        };
        let mut operands = (0..1000)
            .map(|_| rng.fork())
            .find(is_defined)
            .unwrap_or_else(|| panic!("the machine does not compute `{form}`"));
        step(program, form, &mut operands);
    }
}

/// Adds one line, which loads the form's sources, executes it and stores its results.
pub fn step(program: &mut Program, form: &str, rng: &mut Rng) {
    static HOLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)([$>&#~])(\w*)").expect("it is valid"));
    let (mut before, mut after, mut sources) = (String::new(), String::new(), Vec::new());
    let (pattern, bounds) = form.split_once(" within ").unwrap_or((form, ""));
    let instructions = HOLE.replace_all(pattern, |hole: &Captures| {
        let (_, [role, ty]) = hole.extract();
        if role == "#" {
            return rng.u8(..).to_string();
        }
        let place = match (role, infinity_if_nan_is_open(form, ty)) {
            (">", Some(infinity)) => program.word_for_any_nan(0, infinity),
            ("&", Some(infinity)) => {
                program.word_for_any_nan(operand(rng, ty, &mut sources), infinity)
            }
            (">", None) => program.word(0),
            ("~", _) => program.approximate_word(tolerance(bounds)),
            _ => program.word(operand(rng, ty, &mut sources)),
        };
        if role == "&" {
            return place;
        }
        let register = format!("%x{}", hole.get_match().start());
        let class = register_class(ty);
        before += &format!(".reg .{class} {register}; ");
        match (role, class) {
            ("$", "pred") => {
                before += &format!("ld.global.b32 %a, {place}; setp.ne.b32 {register}, %a, 0; ")
            }
            ("$", _) => before += &format!("ld.global.{class} {register}, {place}; "),
            (_, "pred") => {
                after += &format!("selp.b32 %a, 1, 0, {register}; st.global.b32 {place}, %a; ")
            }
            _ => after += &format!("st.global.{class} {place}, {register}; "),
        }
        register
    });
    let sources: Vec<u64> = sources.into_iter().map(|(_, value)| value).collect();
    emit!(
        program,
        "{{ {before}{instructions} {after}}} /* {form} of {sources:x?} */"
    );
}

/// The infinity of a result's type, if a GPU may keep a source's payload in a NaN there.
fn infinity_if_nan_is_open(form: &str, ty: &str) -> Option<u64> {
    let converts = |from: &str| form.starts_with("cvt") && form.ends_with(&format!("${from};"));
    let is_open = ty == "f64" || converts("f64") || converts(ty) || ty == "f32" && converts("bf16");
    match ty {
        _ if !is_open => None,
        "f64" => Some(f64::INFINITY.to_bits()),
        "f32" => Some(f32::INFINITY.to_bits().into()),
        "f16" => Some(0x7c00),
        "bf16" => Some(0x7f80),
        _ => None,
    }
}

fn tolerance(bounds: &str) -> Tolerance {
    let (relative, absolute) = bounds.split_once(' ').expect("there are two bounds");
    let [relative, absolute] =
        [relative, absolute].map(|power| power.parse::<f64>().expect("a bound is a number").exp2());
    Tolerance { relative, absolute }
}

fn register_class(ty: &str) -> &'static str {
    match (ty, &ty[1..]) {
        ("pred", _) => "pred",
        ("bf16", _) | (_, "8" | "16") => "b16",
        (_, "64") => "b64",
        _ => "b32",
    }
}

/// A new source. Some repeat an earlier one of their type, since equal operands are an edge too.
fn operand(rng: &mut Rng, ty: &str, earlier: &mut Vec<(String, u64)>) -> u64 {
    let twin = earlier.iter().find(|(other, _)| other == ty);
    let value = match (twin, ty) {
        (Some(&(_, value)), _) if rng.u8(..8) == 0 => value,
        (_, "pred") => rng.bool().into(),
        (_, "byte") if rng.bool() => rng.u64(..=65),
        (_, "byte") => values::integer(rng, 8),
        (_, "angle") => ((rng.f32() * 2.0 - 1.0) * TAU).to_bits().into(),
        (_, "f16") => values::float(rng, 16, 10),
        (_, "bf16") => values::float(rng, 16, 7),
        (_, "f32") => values::float(rng, 32, 23),
        (_, "f64") => values::float(rng, 64, 52),
        (_, "f16x2" | "bf16x2") => {
            let mut half = || operand(rng, &ty[..ty.len() - 2], &mut Vec::new());
            half() << 16 | half()
        }
        _ => values::integer(rng, ty[1..].parse().expect("a type ends in its width")),
    };
    earlier.push((ty.to_owned(), value));
    value
}
