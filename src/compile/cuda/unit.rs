//! One file for nvcc, out of several examples.

use crate::example::{Example, Language};

/// Stands between the headers and the examples.
pub const PRELUDE: &str = include_str!("prelude.cuh");

/// Whether a line acts on the whole file.
fn is_header(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("#include") || line.starts_with("#pragma nv_diag")
}

pub fn headers(example: &Example) -> Vec<&str> {
    let lines = example.source.text.lines();
    lines.filter(|line| is_header(line)).collect()
}

/// Where the example at this place in the unit stands.
pub fn namespace(index: usize) -> String {
    format!("example_{index}")
}

/// The examples must have the same headers. Each keeps its own line numbers.
pub fn text(examples: &[&Example]) -> String {
    let file = Language::Cuda.example_file();
    let mut text = format!("{}\n{PRELUDE}", headers(examples[0]).join("\n"));
    for (index, example) in examples.iter().enumerate() {
        let lines = example.source.text.lines();
        let lines = Vec::from_iter(lines.map(|line| if is_header(line) { "" } else { line }));
        let (name, body) = (namespace(index), lines.join("\n"));
        text += &format!("namespace {name} {{\n#line 1 \"{file}\"\n{body}\n}}\n");
    }
    text
}
