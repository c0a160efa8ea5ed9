//! `txbarrier run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use txbarrier_machine::{Card, Options};

use super::long_runs::LongRuns;
use super::options::{BaselineFlags, Findings, MachineFlags};
use crate::cuda::{Session, Watcher, stopped};
use crate::files::{ensure_distinct, write_atomically};
use crate::report::{Exit, RunReport};

/// Run a CUDA program with the machine as its GPU, and check each launch
#[derive(clap::Args)]
#[command(
    after_help = "Build the program with `nvcc -cudart shared -arch=sm_90 -lineinfo`.\n\
    Exit status: 1 a fault was found, 2 no verdict, and otherwise the program's."
)]
pub struct Run {
    /// The card that the program sees: sm_80, sm_90, sm_100 or sm_120
    #[arg(long, default_value_t)]
    arch: Card,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    long_runs: LongRuns,
    /// Make these findings count, which are otherwise warnings
    #[arg(long, value_enum, value_name = "FINDINGS")]
    deny: Option<Findings>,
    #[command(flatten)]
    baseline: BaselineFlags,
    /// Write the result as one JSON object
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write each launch into this folder, as a file that `txbarrier check` reads
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(&self) -> Result<Exit> {
        let (program, arguments) = self.command.split_first().expect("it is required");
        for output in self.report.iter().chain(&self.baseline.write_baseline) {
            ensure_distinct(program.as_ref(), output)?;
        }
        if let Some(folder) = &self.save {
            fs_err::create_dir_all(folder)?;
            ensure!(
                !folder.join("1.launch").exists(),
                "{} holds the launches of another run: name a new folder, or empty it",
                folder.display()
            );
        }
        let mut options = self.machine.options();
        options.card = self.arch;
        let session = Session {
            options,
            watcher: &self.long_runs,
            save: self.save.as_deref(),
            report: Mutex::new(RunReport::new(self.baseline.open()?, self.deny.is_some())),
        };

        LongRuns::catch_interrupts();
        let mut command = Command::new(program);
        let is_late = || self.long_runs.time_that_ran_out().is_some();
        let status =
            txbarrier_runtime::run(command.args(arguments), is_late, |it| session.serve(it))
                .with_context(|| format!("cannot run {}", program.display()))?;
        let mut report = session.report();
        // Ctrl-C and `--time` may end the program between two launches.
        if let (None, Some(reason)) = (status.code(), self.long_runs.reason_to_stop()) {
            report.give_up(stopped(&reason));
        }
        let exit = report.finish(status)?;
        if let Some(path) = &self.report {
            write_atomically(path, format!("{}\n", report.json(status)))?;
        }
        Ok(exit)
    }
}

impl Watcher for LongRuns {
    fn watch(&self, options: &mut Options) {
        self.apply(options);
    }

    fn reason_to_stop(&self) -> Option<String> {
        LongRuns::reason_to_stop(self)
    }
}
