//! Runs compiled examples on the machine and on a GPU, and judges what they do.

pub mod bundle;
pub mod gpu;
mod litmus;
pub mod machine;
mod outcome;
pub mod record;
mod selection;
pub mod static_checks;

use anyhow::Result;

pub use outcome::{Counts, Outcome, Run, Status};
pub use selection::Selection;
pub use txbarrier_report::{Extent, explain};

use self::gpu::Gpu;
use crate::compile::{Compiled, NO_NVCC};
use crate::example::Expectation;

/// Where examples run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum On {
    /// The machine, and a GPU too if there is one
    #[default]
    Auto,
    /// The abstract machine alone
    Machine,
    /// A GPU alone; without one there is no verdict
    Gpu,
}

/// Runs examples wherever it was asked to and can.
pub struct Runner {
    machine: bool,
    /// The GPU, or why none is used.
    gpu: Result<Gpu, String>,
}

impl Runner {
    pub fn new(on: On, options: gpu::Options) -> Result<Self> {
        let gpu = match on {
            On::Machine => return Ok(Self::machine_only()),
            On::Auto => Gpu::open(options).map_err(|error| format!("{error:#}")),
            On::Gpu => Ok(Gpu::open(options)?),
        };
        Ok(Self {
            machine: on != On::Gpu,
            gpu,
        })
    }

    pub fn machine_only() -> Self {
        Self {
            machine: true,
            gpu: Err("only the machine was asked for".to_owned()),
        }
    }

    pub fn gpu(&self) -> Result<&Gpu, &str> {
        self.gpu.as_ref().map_err(String::as_str)
    }

    pub fn run(&self, compiled: &Compiled) -> Outcome {
        let faults = static_checks::faults(compiled);
        let not_asked = || Run::not_run("only a GPU was asked for");
        let (machine, gpu) = if compiled.is_skipped() {
            (Run::not_run(NO_NVCC), Run::not_run(NO_NVCC))
        } else if !faults.is_empty() {
            // The fault counts against the first place that would have run the example.
            let (failed, skipped) = (Run::failed(faults), Run::not_run("its build is at fault"));
            if self.machine {
                (failed, skipped)
            } else {
                (not_asked(), failed)
            }
        } else if matches!(
            compiled.example.directives.expect,
            Expectation::CompileFail(_)
        ) {
            let machine = if self.machine {
                Run::passed(Vec::new())
            } else {
                not_asked()
            };
            (
                machine,
                Run::not_run("it is rejected by the compiler, as expected"),
            )
        } else {
            let machine = if self.machine {
                machine::test(compiled)
            } else {
                not_asked()
            };
            let gpu = match &self.gpu {
                Err(why) => Run::not_run(why),
                Ok(_) if machine.unsafe_for_gpu => Run::not_run("the machine found it faulty"),
                Ok(gpu) => gpu::test(gpu, compiled),
            };
            (machine, gpu)
        };
        Outcome::new(compiled, machine, gpu)
    }
}
