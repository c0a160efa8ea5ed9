//! How often a GPU gave each outcome of a litmus test.

use std::collections::BTreeSet;

use crate::example::{Litmus, Values};
use crate::site::examine::Examined;
use crate::site::hardware::{Hardware, Witness};
use crate::site::html::{Text, joined};

/// A table for each card that has run this very code.
pub fn html(examined: &Examined) -> String {
    match (
        &examined.compiled.example.directives.litmus,
        &examined.hardware,
    ) {
        (Some(litmus), Hardware::Ran(witnesses)) => {
            let counted = witnesses.iter().filter(|it| !it.entry.counts.is_empty());
            joined(counted.map(|it| table(litmus, it)), "")
        }
        _ => String::new(),
    }
}

fn table(litmus: &Litmus, witness: &Witness) -> String {
    let columns = &witness.entry.counts;
    let seen = columns.values().flat_map(|counts| counts.keys());
    let outcomes = BTreeSet::from_iter(litmus.allowed.iter().chain(seen));
    let row = |outcome: &Values| {
        let cells = columns.values().map(|counts| match counts.get(outcome) {
            Some(&count) => format!("<td>{}</td>", grouped(count)),
            None => r#"<td class="unseen">0</td>"#.to_owned(),
        });
        let (class, remark) = match litmus.allowed.contains(outcome) {
            true => ("", ""),
            false => (r#" class="forbidden""#, ", forbidden"),
        };
        let (name, cells) = (Text(litmus.describe(outcome)), joined(cells, ""));
        format!(r#"<tr{class}><th scope="row">{name}{remark}</th>{cells}</tr>"#)
    };
    let scopes = columns
        .keys()
        .map(|it| format!(r#"<th scope="col">{it}</th>"#));
    format!(
        r#"<div class="counts" tabindex="0"><table><thead><tr><th scope="col">Runs on {}</th>{}</tr></thead><tbody>{}</tbody></table></div>"#,
        Text(&witness.card),
        joined(scopes, ""),
        joined(outcomes.into_iter().map(row), ""),
    )
}

/// As in 4,194,304.
fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
