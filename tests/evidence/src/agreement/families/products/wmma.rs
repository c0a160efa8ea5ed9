//! `wmma` from its loads to its store. The fragments are compared too, though PTX leaves them open.

use fastrand::Rng;

use super::{Fragment, Scalar, Types, share};
use crate::agreement::program::{Program, emit};
use crate::agreement::values::pick;

const WIDE: &[[usize; 3]] = &[[16, 16, 16], [32, 8, 16], [8, 32, 16]];
const FORMS: &[(&str, &[[usize; 3]])] = &[
    ("f16", WIDE),
    ("f16", WIDE),
    ("bf16", WIDE),
    ("s8", WIDE),
    ("u8", WIDE),
    ("tf32", &[[16, 16, 8]]),
    ("f64", &[[8, 8, 4]]),
    ("s4", &[[8, 8, 32]]),
    ("u4", &[[8, 8, 32]]),
    ("b1", &[[8, 8, 128]]),
];
/// Each matrix starts at a multiple of this in shared memory.
const ROOM: usize = 8192;

pub fn generate(program: &mut Program, rng: &mut Rng) {
    let (factor, shapes) = pick(rng, FORMS);
    let (types, [m, n, k]) = (Types::draw(rng, &[factor]), pick(rng, shapes));
    let shape = format!("m{m}n{n}k{k}");
    let mut majors = [(); 4].map(|()| pick(rng, &["row", "col"]));
    if types.a.bits() < 8 {
        majors[..2].copy_from_slice(&["row", "col"]);
    }
    let operands = [
        (0, "a", "left", types.a, [m, k]),
        (1, "b", "right", types.b, [k, n]),
        (2, "c", "addend", types.sums, [m, n]),
    ];
    let [a, b, c] = operands.map(|(index, role, name, scalar, size @ [rows, columns])| {
        let mut fragment = Fragment::of(name, scalar, rows * columns);
        if role != "c" && factor == "f16" {
            fragment.len = 8;
        }
        let (major, fragment) = (majors[index], fragment.declare(program));
        let (len, stride) = storage(rng, scalar, size, major);
        let bytes = types.elements(rng, scalar, len);
        let (space, address) = if rng.bool() {
            share(program, index * ROOM, &bytes);
            emit!(program, "barrier.sync 0;");
            (".shared", format!("tiles+{}", index * ROOM))
        } else {
            let offset = program.allocate(&bytes);
            (pick(rng, &["", ".global"]), format!("%data+{offset}"))
        };
        emit!(
            program,
            "wmma.load.{role}.sync.aligned.{major}.{shape}{space}.{scalar} {fragment}, [{address}]{stride};"
        );
        fragment.observe(program);
        fragment
    });

    let (result, scalars) = match factor {
        "f16" => {
            let result = Scalar(pick(rng, &["f16", "f32"]));
            (result, format!("{result}.{}", types.sums))
        }
        _ => (types.sums, format!("{0}.{factor}.{factor}.{0}", types.sums)),
    };
    let d = Fragment::of("result", result, m * n).declare(program);
    let (mode, [a_major, b_major, _, d_major]) = (types.mode(rng), majors);
    emit!(
        program,
        "wmma.mma.sync.aligned.{a_major}.{b_major}.{shape}.{scalars}{mode} {d}, {a}, {b}, {c};"
    );
    types.observe(program, d, k);
    if !types.has_fractions || factor == "f64" {
        let (len, stride) = storage(rng, result, [m, n], d_major);
        let offset = program.allocate(&vec![0; len]);
        emit!(
            program,
            "wmma.store.d.sync.aligned.{d_major}.{shape}.global.{result} [%data+{offset}], {d}{stride};"
        );
    }
}

/// The bytes to set aside for a matrix, and the operand for its stride.
fn storage(rng: &mut Rng, scalar: Scalar, size: [usize; 2], major: &str) -> (usize, String) {
    let [lines, len] = if major == "row" {
        size
    } else {
        [size[1], size[0]]
    };
    let (mut bytes, mut operand) = (len * scalar.bits() / 8, String::new());
    if rng.bool() {
        bytes = bytes.next_multiple_of(32) + pick(rng, &[0, 32, 64]);
        operand = format!(", {}", 8 * bytes / scalar.bits());
    }
    ((lines * bytes).next_multiple_of(512), operand)
}
