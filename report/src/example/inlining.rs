//! The comments with which an example's PTX keeps the lines that were inlined at each `.loc`.

use std::collections::BTreeMap;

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

/// For `Options::field_names`.
pub fn field_names(ptx: &str) -> BTreeMap<u32, String> {
    let mut field = None;
    let fields = (1..).zip(ptx.lines()).filter_map(|(number, line)| {
        if line.starts_with("\t.loc ") {
            field = line.split_once(FIELD_MARK).map(|it| it.1);
        }
        Some((number, field?.to_owned()))
    });
    fields.collect()
}
