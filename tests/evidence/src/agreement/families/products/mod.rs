//! Matrix products of every dense shape and type.
//!
//! Integers and doubles must agree bit for bit. So must other floats when they are small whole
//! numbers, with a rare infinity or NaN. When they are fractions, PTX leaves the rounding open.

pub mod mma;
pub mod wgmma;
pub mod wmma;

use fastrand::Rng;

use crate::agreement::program::{Program, Tolerance, emit};
use crate::agreement::values::{integer, pick};

/// The type of a matrix's elements, by its name in PTX.
#[derive(Clone, Copy, PartialEq)]
struct Scalar(&'static str);

impl Scalar {
    fn bits(self) -> usize {
        match self.0 {
            "b1" => 1,
            "s4" | "u4" => 4,
            "s8" | "u8" | "e4m3" | "e5m2" => 8,
            "f16" | "bf16" => 16,
            "f64" => 64,
            _ => 32,
        }
    }

    /// None for an integer.
    fn fraction_bits(self) -> Option<usize> {
        Some(match self.0 {
            "e5m2" => 2,
            "e4m3" => 3,
            "bf16" => 7,
            "f16" => 10,
            "f32" | "tf32" => 23,
            "f64" => 52,
            _ => return None,
        })
    }

    fn register_bits(self) -> usize {
        self.bits().max(32)
    }

    /// How many registers each lane needs for a warp to hold this many elements.
    fn registers(self, elements: usize) -> usize {
        elements * self.bits() / self.register_bits() / 32
    }
}

/// The types of one product, and what its operands are like.
#[derive(Clone, Copy)]
struct Types {
    a: Scalar,
    b: Scalar,
    sums: Scalar,
    has_fractions: bool,
}

impl Types {
    /// The factors' types are any two of `factors`.
    fn draw(rng: &mut Rng, factors: &[&'static str]) -> Self {
        let [a, b] = [(); 2].map(|()| Scalar(pick(rng, factors)));
        let sums = Scalar(match a.0 {
            "f16" | "e4m3" | "e5m2" => pick(rng, &["f16", "f32"]),
            "bf16" | "tf32" => "f32",
            "f64" => "f64",
            _ => "s32",
        });
        let has_fractions = a.0 == "f64" || a.fraction_bits().is_some() && rng.bool();
        Self {
            a,
            b,
            sums,
            has_fractions,
        }
    }

    /// The modifier, if any, that says how to sum.
    fn mode(self, rng: &mut Rng) -> &'static str {
        match (self.a.0, self.sums.0) {
            ("b1", _) => pick(rng, &[".and.popc", ".xor.popc"]),
            (_, "s32") => pick(rng, &["", ".satfinite"]),
            (_, "f64") => pick(rng, &["", ".rn", ".rz", ".rm", ".rp"]),
            _ => "",
        }
    }

    /// A fraction is at least 1/8 and below 2 in magnitude. A whole float is at most 3.
    fn element(self, rng: &mut Rng, scalar: Scalar) -> u64 {
        let bits = scalar.bits();
        let Some(fraction) = scalar.fraction_bits() else {
            return integer(rng, bits.max(8) as u32) >> 8_usize.saturating_sub(bits);
        };
        let one = ((1 << (bits - fraction - 2)) - 1) << fraction;
        let (double, ignored) = (1 << fraction, if scalar.0 == "tf32" { 13 } else { 0 });
        let magnitude = if self.has_fractions {
            one - 3 * double + rng.u64(..4 * double)
        } else if rng.u16(..2048) == 0 {
            pick(rng, &[2 * one + double, u64::MAX >> (65 - bits)])
        } else {
            let whole = pick(rng, &[0, one, one + double, one + double + double / 2]);
            whole | rng.u64(..1 << ignored)
        };
        // The 8-bit format without an infinity has 256 there, whose products a half cannot sum.
        let magnitude = if scalar.0 == "e4m3" && magnitude == 0x78 {
            0
        } else {
            magnitude
        };
        magnitude | u64::from(rng.bool()) << (bits - 1)
    }

    fn elements(self, rng: &mut Rng, scalar: Scalar, len: usize) -> Vec<u8> {
        if scalar.bits() < 8 {
            return (0..len).map(|_| rng.u8(..)).collect();
        }
        let size = scalar.bits() / 8;
        let element = |_| {
            self.element(rng, scalar)
                .to_le_bytes()
                .into_iter()
                .take(size)
        };
        (0..len / size).flat_map(element).collect()
    }

    /// Declares the registers of a fragment, and fills them.
    fn fragment(self, program: &mut Program, rng: &mut Rng, fragment: Fragment) -> Fragment {
        let (name, bits) = (fragment.name, fragment.scalar.register_bits());
        fragment.declare(program);
        for index in 0..fragment.len {
            let len = program.shape.threads() as usize * bits / 8;
            let offset = program.allocate(&self.elements(rng, fragment.scalar, len));
            let own = own_element(program, bits);
            emit!(
                program,
                "ld.global.b{bits} %{name}{index}, [{own}+{offset}];"
            );
        }
        fragment
    }

    /// Makes the sums of `terms` products each a part of the outcome.
    fn observe(self, program: &mut Program, sums: Fragment, terms: usize) {
        let precision = match (sums.scalar.0, self.a.bits()) {
            _ if !self.has_fractions || self.a.0 == "f64" => return sums.observe(program),
            ("f16", _) => 11,
            (_, 8) => 13,
            _ => 21,
        };
        let largest_sum = (4 * terms + 2) as f64;
        let tolerance = Tolerance {
            relative: 0.0,
            absolute: largest_sum * 0.5_f64.powi(precision),
        };
        let keep = |program: &mut Program, conversion: String| {
            let offset = program.approximate_words(program.shape.threads(), tolerance);
            let own = own_element(program, 64);
            emit!(
                program,
                "{{ .reg .b16 %low, %high; .reg .f64 %double; {conversion}"
            );
            emit!(program, "st.global.f64 [{own}+{offset}], %double; }}");
        };
        for register in sums.registers() {
            if sums.scalar.0 == "f32" {
                keep(program, format!("cvt.f64.f32 %double, {register};"));
                continue;
            }
            for half in ["%low", "%high"] {
                let split = format!("mov.b32 {{%low, %high}}, {register};");
                keep(program, format!("{split} cvt.f64.f16 %double, {half};"));
            }
        }
    }
}

/// The address of the running thread's element of an array at the start of the buffer.
fn own_element(program: &mut Program, bits: usize) -> &'static str {
    if bits == 32 {
        return "%mine";
    }
    emit!(program, "mad.wide.u32 %wide, %me, 8, %data;");
    "%wide"
}

#[derive(Clone, Copy)]
struct Fragment {
    name: &'static str,
    scalar: Scalar,
    len: usize,
}

impl Fragment {
    /// That of a matrix which a warp holds.
    fn of(name: &'static str, scalar: Scalar, elements: usize) -> Self {
        let len = scalar.registers(elements);
        Self { name, scalar, len }
    }

    fn registers(self) -> impl Iterator<Item = String> {
        (0..self.len).map(move |index| format!("%{}{index}", self.name))
    }

    fn declare(self, program: &mut Program) -> Self {
        let Self { name, scalar, len } = self;
        emit!(program, ".reg .b{} %{name}<{len}>;", scalar.register_bits());
        self
    }

    fn observe(self, program: &mut Program) {
        let bits = self.scalar.register_bits();
        for register in self.registers() {
            let offset = program.allocate(&vec![0; program.shape.threads() as usize * bits / 8]);
            let own = own_element(program, bits);
            emit!(program, "st.global.b{bits} [{own}+{offset}], {register};");
        }
    }
}

impl std::fmt::Display for Fragment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{{{}}}",
            Vec::from_iter(self.registers()).join(", ")
        )
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.0)
    }
}

/// The bytes that each thread copies at once.
const VECTOR: usize = 16;

/// Copies bytes to an offset in `tiles`. They fill a whole number of vectors for each thread.
fn share(program: &mut Program, at: usize, bytes: &[u8]) {
    const WORDS: &str = "{%word0, %word1, %word2, %word3}";
    let offset = program.allocate(bytes);
    emit!(program, "mad.wide.u32 %wide, %me, {VECTOR}, %data;");
    emit!(
        program,
        "mov.u32 %a, tiles; mad.lo.u32 %a, %me, {VECTOR}, %a;"
    );
    for part in (0..bytes.len()).step_by(VECTOR * program.shape.threads() as usize) {
        let (from, to) = (offset + part, at + part);
        emit!(program, "ld.global.v4.b32 {WORDS}, [%wide+{from}];");
        emit!(program, "st.shared.v4.b32 [%a+{to}], {WORDS};");
    }
}
