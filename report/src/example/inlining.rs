//! The comments with which an example's PTX keeps the lines that were inlined at each `.loc`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostic::Location;

/// A file and a line.
pub type Frame<'a> = (&'a str, u32);

/// The frames in a comment such as `a.rs:4:37 @[ b.rs:9:57 ]`, innermost first.
pub fn frames(comment: &str) -> impl Iterator<Item = Frame<'_>> {
    comment.split_whitespace().filter_map(|word| {
        let mut parts = word.split(':');
        Some((parts.next()?, parts.next()?.parse().ok()?))
    })
}

/// The lines of the crate that were inlined at a line of tidied PTX, innermost first.
pub fn inlined_at(ptx: &str, ptx_line: u32) -> impl Iterator<Item = Location> {
    let lines = ptx.lines().take(ptx_line as usize);
    let loc = lines.filter(|line| line.starts_with("\t.loc ")).last();
    let comment = loc
        .and_then(|loc| loc.split_once("//"))
        .map_or("", |it| it.1);
    frames(comment).map(|(file, line)| Location::new(file, line))
}

/// What comes before the field that ends such a comment.
pub const FIELD_MARK: &str = " on .";

/// For `Options::field_names`. An access that the compiler has moved has no `.loc` of its own. So a
/// field goes to one access at most, and to a plain one only if an engine's own line makes it.
pub fn field_names(ptx: &str) -> BTreeMap<u32, String> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(ld|st)(\.shared|\.global)?(\.v\d)?\.[bus]\d").expect("it is valid")
    });
    static ACCESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(ld|st|atom|red|mbarrier)\.").expect("it is valid"));
    let (mut names, mut marked) = (BTreeMap::new(), None);
    for (number, line) in (1..).zip(ptx.lines()) {
        if line.starts_with("\t.loc ") {
            marked = line.split_once(FIELD_MARK);
        } else if let Some((loc, field)) = marked.take_if(|_| ACCESS.is_match(line))
            && (loc.contains("// kernels/src/engine/") || !PLAIN.is_match(line))
        {
            names.insert(number, field.to_owned());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_access_that_was_moved_gets_no_field() {
        let loc =
            "\t.loc 1 9 0 // kernels/src/ptx/atomic.rs:5 kernels/src/engine/software.rs:9 on .word";
        let (own, moved) = (
            "\tld.acquire.gpu.b64 %rd1, [%rd2];",
            "\tld.global.b32 %r1, [VALUE];",
        );
        let names = super::field_names(&[loc, own, own, loc, moved].join("\n"));
        assert_eq!(Vec::from_iter(names), [(2, "word".to_owned())]);
    }
}
