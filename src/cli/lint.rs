//! `txbarrier lint`.

use anyhow::Result;

use super::options::BookFolder;
use crate::console::{errln, outln};
use crate::diagnostic::{Diagnostic, Emit};
use crate::read::Book;
use crate::report::{Exit, counted};

/// Report the faults of a book that need no compiler
#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    book: BookFolder,
}

impl Lint {
    pub fn run(&self) -> Result<Exit> {
        let book = self.book.load()?;
        let exit = report_faults(&book)?;
        if exit == Exit::Holds {
            let (rules, examples) = (book.rules().count(), book.examples().count());
            outln!(
                "no faults in {} and {}",
                counted(rules, "rule"),
                counted(examples, "example")
            );
        }
        Ok(exit)
    }
}

/// Prints every fault of the book, for the commands that refuse a faulty one.
pub fn report_faults(book: &Book) -> Result<Exit> {
    let faults = crate::lint::all(book)?;
    if faults.is_empty() {
        return Ok(Exit::Holds);
    }
    faults.iter().for_each(Diagnostic::emit);
    errln!("the book has {}", counted(faults.len(), "fault"));
    Ok(Exit::Fault)
}
