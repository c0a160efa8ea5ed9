//! Finds the faults of a book that need no compiler.

mod amendments;
mod assertions;
mod conditions;
mod cuda;
mod directives;
mod examples;
mod links;
mod listings;
mod rules;
mod sources;

use anyhow::Result;

pub use examples::check as example;
pub use links::is_standard_section;

use crate::diagnostic::Diagnostic;
use crate::read::Book;

/// Every fault, in order of place.
pub fn all(book: &Book) -> Result<Vec<Diagnostic>> {
    let mut faults = consistency(book)?;
    if book.settings.coverage {
        faults.extend(rules::untested(book));
        faults.extend(listings::not_shown_once(book)?);
    }
    Ok(in_order(faults))
}

/// The faults other than gaps in coverage, which say nothing about a part of the book.
pub fn consistency(book: &Book) -> Result<Vec<Diagnostic>> {
    let mut faults = book.faults.clone();
    faults.extend(rules::check(book)?);
    faults.extend(sources::check(book));
    faults.extend(links::check(book));
    faults.extend(book.chapters.iter().flat_map(amendments::check));
    faults.extend(book.chapters.iter().flat_map(examples::unfaithful));
    faults.extend(book.examples().flat_map(examples::check));
    Ok(in_order(faults))
}

fn in_order(mut faults: Vec<Diagnostic>) -> Vec<Diagnostic> {
    faults.sort_by(|a, b| a.location().cmp(&b.location()));
    faults
}
