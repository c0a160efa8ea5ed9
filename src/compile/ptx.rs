//! Text operations on the PTX that rustc emits, and on tidied PTX of any example.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use txbarrier_report::example::{FIELD_MARK, frames};

use super::fields::Fields;
use super::{EXAMPLE_FILE, KERNEL};
use crate::diagnostic::Location;

/// Part of every cache key: change it when [`tidy`] changes.
pub(super) const TIDY_REVISION: &str = "2";

/// Removes what ptxas rejects and readers do not need, and makes each `.loc` name the example's
/// own line. A comment on the `.loc` keeps the lines of the crate that were inlined there, and
/// the field that they work on. `own_line` places the generated code that follows the example.
pub(super) fn tidy(emitted: &str, fields: &Fields, own_line: impl Fn(u32) -> u32) -> String {
    let mut tidied = String::new();
    let mut example_line = 0;
    let mut last_loc = String::new();
    let mut pending_loc = None;
    for line in emitted
        .lines()
        .take_while(|line| !line.trim_start().starts_with(".section"))
    {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let word = code.split_whitespace().next().unwrap_or_default();
        if word == ".loc" {
            let own = frames(comment).find(|&(file, line)| file == EXAMPLE_FILE && line > 0);
            // Code that was merged from several lines has none, and counts to the one before it.
            example_line = own.map_or(example_line, |(_, line)| own_line(line));
            pending_loc = Some(loc(example_line, comment, fields));
        } else if word.starts_with("$L__func_") {
            example_line = 0;
            last_loc.clear();
        } else if !word.is_empty() && word != ".file" && !word.starts_with("$L__tmp") {
            if let Some(loc) = pending_loc.take().filter(|loc| *loc != last_loc) {
                tidied += &loc;
                last_loc = loc;
            }
            tidied += code.trim_end().trim_end_matches(", debug");
            tidied += if code.starts_with('}') { "\n\n" } else { "\n" };
        }
    }
    // The runtime exports `memcmp`, so the optimiser keeps it even if nothing calls it.
    if !tidied.contains(" memcmp, (") {
        tidied = without_function(&tidied, "memcmp");
    }
    tidied + &format!(".file 1 \"{EXAMPLE_FILE}\"\n")
}

fn loc(example_line: u32, comment: &str, fields: &Fields) -> String {
    let mut loc = format!("\t.loc 1 {example_line} 0");
    let of_crate = frames(comment).filter(|(file, _)| file.starts_with("kernels/"));
    for (index, (file, line)) in of_crate.enumerate() {
        let opening = if index == 0 { " //" } else { "" };
        write!(loc, "{opening} {file}:{line}").expect("a string takes any text");
    }
    let field = fields.path(comment).map(|it| format!("{FIELD_MARK}{it}"));
    loc + &field.unwrap_or_default() + "\n"
}

/// Tidied PTX whose kernel starts with at most this many registers in each thread.
pub(super) fn with_max_registers(ptx: &str, count: u8) -> String {
    let entry = ptx.find(&format!(".entry {KERNEL}("));
    let body = entry.and_then(|at| Some(at + ptx[at..].find("\n{")?));
    let (head, body) = ptx.split_at(body.expect("every example has that kernel"));
    format!("{head}\n.maxnreg {count}{body}")
}

/// Tidied PTX without its line information.
pub fn without_lines(ptx: &str) -> String {
    let is_code = |line: &&str| !line.starts_with("\t.loc ") && !line.starts_with(".file ");
    ptx.split_inclusive('\n').filter(is_code).collect()
}

/// The example's code: no line information, and no failure reporter, whose atomics and fences are
/// not the example's.
pub fn own_code(ptx: &str) -> String {
    without_function(&without_lines(ptx), "txbarrier_fail")
}

/// Removes a function's definition, which runs from the line of its name to an unindented brace.
fn without_function(ptx: &str, name: &str) -> String {
    let definition = ptx.find(&format!(" {name}(")).and_then(|at| {
        let start = ptx[..at].rfind('\n')?;
        Some((start, at + ptx[at..].find("\n}\n")? + "\n}\n".len()))
    });
    definition.map_or_else(
        || ptx.to_owned(),
        |(start, end)| [&ptx[..start], &ptx[end..]].concat(),
    )
}

/// The lines of the crate, under its `src/`, from which these lines of tidied PTX stem.
pub fn crate_lines(ptx: &str, ptx_lines: &BTreeSet<u32>) -> BTreeSet<Location> {
    let mut comments = BTreeSet::new();
    let mut comment = "";
    for (number, line) in (1..).zip(ptx.lines()) {
        if line.starts_with("\t.loc ") {
            comment = line.split_once("//").map_or("", |(_, comment)| comment);
        } else if ptx_lines.contains(&number) {
            comments.insert(comment);
        }
    }
    let frames = comments.into_iter().flat_map(frames);
    frames
        .filter_map(|(file, line)| Some(Location::new(file.strip_prefix("kernels/src/")?, line)))
        .collect()
}

/// The same code gives the same text here wherever it was compiled: generated symbols, which hold
/// hashes of the build, are numbered in order of appearance.
pub fn canonical(ptx: &str) -> String {
    static SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b(?:_R|_ZN|anon_|alloc_|vtable_)[\w$]+").expect("it is valid")
    });
    let mut numbers = HashMap::new();
    let number = |symbol: &Captures| {
        let next = numbers.len();
        format!(
            "symbol{}",
            numbers.entry(symbol[0].to_owned()).or_insert(next)
        )
    };
    SYMBOL.replace_all(&without_lines(ptx), number).into_owned()
}

/// Tidied PTX whose line information names the file that the example came from.
pub fn with_file_name(ptx: &str, name: &str) -> String {
    // ptxas takes only printable ASCII, even in a string.
    let name = name.replace(|c: char| c == '"' || !(' '..='~').contains(&c), "?");
    let code = ptx.rfind(".file 1 ").map_or(ptx, |at| &ptx[..at]);
    format!("{code}.file 1 \"{name}\"\n")
}
