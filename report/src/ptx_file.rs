//! A file of PTX: one module, or several among the headers that `cuobjdump -ptx` prints.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use txbarrier_machine::Module;

/// A line that starts a module, or one of cuobjdump's that ends it.
static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:[ \t]*(\.version)\s|Fatbin \w+ code:|member .*:$)").expect("it is valid")
});
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"\n]*"|//.*|/\*(?s:.*?)\*/"#).expect("it is valid"));
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.target\s+(\w+)").expect("it is valid"));
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.entry\s+([\w$]+)").expect("it is valid"));

/// One module of a file.
struct Part<'a> {
    /// From 1.
    number: usize,
    lines_before: usize,
    text: &'a str,
}

/// The module with this number, or else the only one that can hold the kernel. Blank lines stand
/// for what precedes it, so that its lines keep their numbers.
pub fn module(file: &str, number: Option<usize>, kernel: Option<&str>) -> Result<String> {
    let is_dump = file.lines().any(|line| line.starts_with("Fatbin "));
    let parts = split(file);
    if parts.is_empty() && is_dump {
        bail!(
            "cuobjdump found no PTX in this program: compile it with `-arch=sm_XX`, or add \
             `-gencode arch=compute_XX,code=compute_XX`"
        );
    }
    if parts.len() <= 1 && !is_dump && number.is_none_or(|number| number == 1) {
        return Ok(file.to_owned());
    }
    if let Some(number) = number {
        let part = parts.iter().find(|part| part.number == number);
        return part.map(Part::in_place).with_context(|| {
            format!("there is no module {number}; the file has:{}", list(&parts))
        });
    }
    let candidates = Vec::from_iter(parts.iter().filter(|part| part.may_hold(kernel)));
    match (&parts[..], &candidates[..], kernel) {
        ([part], ..) | (_, &[part], _) => Ok(part.in_place()),
        (_, [], Some(name)) => bail!("no module has a kernel `{name}`:{}", list(&parts)),
        (_, [], None) => bail!("none of the file's modules has a kernel"),
        (_, _, Some(name)) => bail!(
            "`{name}` is in several modules; choose one with `--module N`:{}",
            list(candidates)
        ),
        (_, _, None) => bail!(
            "the file has several modules; choose one with `--module N` or `--kernel NAME`:{}",
            list(candidates)
        ),
    }
}

fn split(file: &str) -> Vec<Part<'_>> {
    let comments = Vec::from_iter(COMMENT.find_iter(file).map(|comment| comment.range()));
    let in_comment = |offset| {
        let next = comments.partition_point(|comment| comment.end <= offset);
        comments.get(next).is_some_and(|next| next.start < offset)
    };
    let boundaries = BOUNDARY.captures_iter(file);
    let boundaries = boundaries.map(|line| {
        (
            line.get(0).map_or(0, |it| it.start()),
            line.get(1).is_some(),
        )
    });
    let boundaries = Vec::from_iter(boundaries.filter(|&(offset, _)| !in_comment(offset)));

    let mut parts = Vec::new();
    let (mut counted, mut lines_before) = (0, 0);
    for (index, &(start, starts_module)) in boundaries.iter().enumerate() {
        if starts_module {
            let end = boundaries.get(index + 1).map_or(file.len(), |next| next.0);
            lines_before += file[counted..start].matches('\n').count();
            counted = start;
            parts.push(Part {
                number: parts.len() + 1,
                lines_before,
                text: &file[start..end],
            });
        }
    }
    parts
}

impl Part<'_> {
    fn in_place(&self) -> String {
        "\n".repeat(self.lines_before) + self.text
    }

    fn symbols(&self) -> impl Iterator<Item = &str> {
        let entries = ENTRY.captures_iter(self.text);
        entries.map(|entry| entry.extract::<1>().1[0])
    }

    fn may_hold(&self, kernel: Option<&str>) -> bool {
        let name = kernel.unwrap_or_default();
        // Only the machine knows the demangled names.
        self.symbols().any(|symbol| symbol.contains(name))
            || Module::parse(self.text).is_ok_and(|module| module.kernel(kernel).is_ok())
    }
}

fn list<'a>(parts: impl IntoIterator<Item = &'a Part<'a>>) -> String {
    let describe = |part: &Part| {
        let target = TARGET.captures(part.text);
        let target = target.map_or("no target", |target| target.extract::<1>().1[0]);
        let symbols = Vec::from_iter(part.symbols());
        let kernels = match symbols[..] {
            [] => "no kernel".to_owned(),
            [first, second, ref rest @ ..] if rest.len() > 1 => {
                format!("{first}, {second} and {} more", rest.len())
            }
            _ => symbols.join(", "),
        };
        let (number, line) = (part.number, part.lines_before + 1);
        format!("\n  {number}: {target}, at line {line}: {kernels}")
    };
    parts.into_iter().map(describe).collect()
}
