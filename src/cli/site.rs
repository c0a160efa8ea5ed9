//! `txbarrier site`.

use std::path::PathBuf;

use anyhow::Result;

use super::lint::report_faults;
use super::options::BookFolder;
use crate::console::{errln, outln};
use crate::diagnostic::{Diagnostic, Emit};
use crate::report::{Exit, counted};
use crate::site::standard::Quotations;
use crate::site::{self, folder};

/// Build a book's site
#[derive(clap::Parser)]
pub struct Site {
    #[command(flatten)]
    book: BookFolder,
    /// The site's folder [default: target/site in the book's]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Quote the exact paragraphs from this checkout of cplusplus/draft
    #[arg(long, value_name = "DIR")]
    standard: Option<PathBuf>,
}

impl Site {
    pub fn run(&self) -> Result<Exit> {
        let book = self.book.load()?;
        let output = self.output.clone();
        let output = output.unwrap_or_else(|| book.root.join("target/site"));
        folder::check(&book, &output)?;
        let lint = report_faults(&book)?;
        let quotations = self
            .standard
            .as_ref()
            .map(|draft| Quotations::load(&book, draft));
        let quotations = match quotations.transpose()?.transpose() {
            Ok(quotations) if lint == Exit::Holds => quotations,
            Ok(_) => return Ok(Exit::Fault),
            Err(faults) => {
                faults.iter().for_each(Diagnostic::emit);
                errln!("{} to review", counted(faults.len(), "amendment"));
                return Ok(Exit::Fault);
            }
        };
        let _wasm = site::HeadStart::of(&book);
        let examination = site::examine(&book)?;
        // The site is still built, and shows each of these at its example.
        examination.faults().for_each(|fault| errln!("{fault}\n"));
        let files = site::build(&book, &examination, quotations.as_ref())?;
        folder::store(&files, &output)?;
        let front_page = path_clean::clean(std::path::absolute(output)?).join("index.html");
        outln!("The site is at {}", front_page.display());
        Ok(examination.exit())
    }
}
