//! `txbarrier build`.

use std::path::PathBuf;

use anyhow::Result;

use super::options::{CrateFolder, read_example};
use crate::compile;
use crate::diagnostic::Emit;
use crate::example::Arch;
use crate::files::{ensure_distinct, write_atomically};
use crate::report::Exit;

/// Compile an example to PTX
#[derive(clap::Args)]
pub struct Build {
    /// A Rust file with a `fn main`
    file: PathBuf,
    /// Where to write the PTX
    #[arg(short, long, value_name = "PTX")]
    output: PathBuf,
    /// sm_75, sm_80, sm_90, sm_90a, sm_100a or sm_120 [default: the example's newest]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    crate_folder: CrateFolder,
}

impl Build {
    pub fn run(&self) -> Result<Exit> {
        ensure_distinct(&self.file, &self.output)?;
        let example = read_example(&self.file)?;
        let arch = self
            .arch
            .or(example.directives.archs.last().copied())
            .unwrap_or(Arch::Sm90);
        match self.crate_folder.compiler()?.build(&example, arch)? {
            compile::Build::Ptx(ptx) => {
                let name = self.file.to_string_lossy();
                write_atomically(&self.output, compile::ptx::with_file_name(&ptx, &name))?;
                Ok(Exit::Holds)
            }
            compile::Build::Errors(errors) => {
                errors
                    .iter()
                    .for_each(|error| error.diagnostic(&example.source).emit());
                Ok(Exit::Fault)
            }
        }
    }
}
