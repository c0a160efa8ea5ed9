//! The command line: one module for each command.

mod bench;
mod build;
mod bundle;
mod check;
mod lint;
mod long_runs;
mod merge;
mod options;
mod place;
mod preprocess;
mod run;
mod serve;
mod site;
mod test;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::console::{self, outln};
use crate::diagnostic::{Diagnostic, Emit};
use crate::read::Book;
use crate::report::Exit;
use crate::run::gpu::worker;
use crate::site::HeadStart;

/// Tests and publishes the specification of GPU barriers, and checks kernels against it.
///
/// With no command, tests the book in the current folder and builds its site.
#[derive(Parser)]
#[command(name = "txbarrier", version)]
#[command(after_help = "Exit status: 0 all holds, 1 a fault was found, 2 no verdict.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Test(test::Test),
    Run(Box<run::Run>),
    Check(Box<check::Check>),
    Lint(lint::Lint),
    Site(site::Site),
    Serve(serve::Serve),
    Place(place::Place),
    Build(build::Build),
    Bundle(bundle::Bundle),
    Merge(merge::Merge),
    Bench(bench::Bench),
    Preprocess(preprocess::Preprocess),
    #[command(hide = true)]
    GpuWorker,
}

impl Command {
    fn run(&self) -> Result<Exit> {
        match self {
            Self::Test(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Lint(command) => command.run(),
            Self::Site(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Place(command) => command.run(),
            Self::Build(command) => command.run(),
            Self::Bundle(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Preprocess(command) => command.run(),
            Self::GpuWorker => worker::serve().map(|()| Exit::Holds),
        }
    }
}

/// Runs the `txbarrier` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(usage) => {
            if usage.use_stderr() {
                let text = usage.to_string();
                let first = text.split("\n\n").next().unwrap_or_default();
                print_json_error(first.trim_start_matches("error: "));
            }
            usage.exit()
        }
    };
    let result = command
        .as_ref()
        .map_or_else(test_and_build_site, Command::run);
    let result = result.and_then(|exit| console::ensure_written().map(|()| exit));
    let exit = result.unwrap_or_else(|error| {
        Diagnostic::of_error(&error).for_each(|it| it.emit());
        print_json_error(&format!("{error:#}"));
        Exit::NoVerdict
    });
    exit.into()
}

/// Whoever asked for JSON gets an object, even if the rest of the command line cannot be parsed.
fn print_json_error(message: &str) {
    let mut flags = std::env::args_os().take_while(|word| word != "--");
    if flags.any(|word| word == "--json") {
        outln!("{}", serde_json::json!({ "error": message }));
    }
}

fn test_and_build_site() -> Result<Exit> {
    // `test` reports a book that cannot be read.
    let book = Book::load(Path::new(".")).ok();
    let _wasm = book.as_ref().and_then(HeadStart::of);
    match test::Test::parse_from(["test"]).run()? {
        Exit::Holds => site::Site::parse_from(["site"]).run(),
        exit => Ok(exit),
    }
}
