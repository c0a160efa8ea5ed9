//! Produces the figures of the book's page of evidence.

mod agreement;
mod litmus;
mod mutation;
mod page;
mod results;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

/// Exit status: 0 all holds, 1 a fault was found, 2 no verdict.
#[derive(Parser)]
enum Command {
    Mutate(mutation::Mutate),
    Agree(agreement::Agree),
    Litmus(litmus::Litmus),
    /// Put the committed results into book/evidence.md
    Page,
    /// The tool starts this executable again to own the GPU.
    #[command(hide = true)]
    GpuWorker,
}

/// A path from the root of the checkout.
fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn main() -> ExitCode {
    let holds = match Command::parse() {
        Command::Mutate(command) => command.run(),
        Command::Agree(command) => command.run(),
        Command::Litmus(command) => command.run(),
        Command::Page => page::update().map(|()| true),
        Command::GpuWorker => return txbarrier_spec::main(),
    };
    match holds {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
