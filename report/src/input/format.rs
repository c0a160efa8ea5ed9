//! The kinds of file that hold a compiled kernel.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// A larger file is refused before it is read.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The same for a launch file, which holds memory too.
const MAX_LAUNCH_FILE_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Ptx,
    Launch,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase() {
            suffix if suffix == "ptx" => Some(Self::Ptx),
            suffix if suffix == "launch" => Some(Self::Launch),
            _ => None,
        };
        format.with_context(|| {
            format!(
                "{} is neither a .rs nor a .ptx file, nor a .launch file; `nvcc -ptx -lineinfo` makes PTX",
                path.display()
            )
        })
    }
}

/// Refuses a file of this size if it is too large to check.
pub fn ensure_fits(path: &Path, size: u64) -> Result<()> {
    let most = match Format::of(path) {
        Ok(Format::Launch) => MAX_LAUNCH_FILE_BYTES,
        _ => MAX_FILE_BYTES,
    };
    ensure!(
        size <= most,
        "{} is larger than {} MiB",
        path.display(),
        most >> 20
    );
    Ok(())
}
