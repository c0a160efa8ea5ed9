//! Compiles a Rust kernel that uses `txbarrier` to PTX. Call [`compile`] from a build script:
//!
//! ```no_run
//! txbarrier_build::compile("kernel/stencil.rs", txbarrier_build::Arch::Sm90);
//! ```

mod lines;
mod project;
mod shared;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

/// The oldest GPU that a kernel is to run on. It chooses each barrier's implementation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arch {
    /// Turing.
    Sm75,
    /// Ampere, with the mbarrier and `cp.async`.
    Sm80,
    /// Hopper, with transaction counts, bulk copies and clusters.
    Sm90,
    /// Hopper alone, with `wgmma` and tensor maps that a kernel writes.
    Sm90a,
    /// The B200 alone, with tensor memory.
    Sm100a,
    /// The RTX 50 series, with cluster launch control.
    Sm120,
}

/// Compiles the module in the file `kernel`, which may use `core` and `txbarrier`.
///
/// For `NAME.rs` it writes two files in `OUT_DIR`. `NAME.ptx` is the code. `NAME.rs` is for the host
/// to `include!`: it has that code as `PTX`, and for each `extern static X` of `shared!` the dynamic
/// shared memory that a launch must give, as `X_BYTES`.
///
/// Errors and warnings go to cargo, and an error fails the build.
pub fn compile(kernel: impl AsRef<Path>, arch: Arch) {
    if let Err(error) = try_compile(kernel.as_ref(), arch) {
        for line in format!("{error:#}").lines() {
            println!("cargo::error={line}");
        }
    }
}

fn try_compile(given: &Path, arch: Arch) -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("this is not a build script")?);
    // A link has its own name, and may be pointed elsewhere.
    println!("cargo::rerun-if-changed={}", given.display());
    let kernel = fs_err::canonicalize(given)?;
    let (Some(folder), Some(name)) = (kernel.parent(), given.file_stem()) else {
        anyhow::bail!("{} is not a file", given.display());
    };
    let name = name.display();
    claim(name.to_string())?;

    let project = out.join(format!("{name}-kernel"));
    let emitted = project::build(&project, &kernel, folder, arch)?;
    shared::check_names(&emitted)?;
    let ptx = lines::in_own_files(&emitted, folder);
    let mut constants = format!(
        "/// The kernel's code.\npub const PTX: &str = include_str!({:?});\n",
        format!("{name}.ptx")
    );
    for (variable, bytes) in shared::dynamic_variables(&ptx)? {
        constants += &format!(
            "/// The dynamic shared memory of a launch that uses `{variable}`.\n\
             pub const {variable}_BYTES: u32 = {bytes};\n"
        );
    }
    fs_err::write(out.join(format!("{name}.ptx")), ptx)?;
    Ok(fs_err::write(out.join(format!("{name}.rs")), constants)?)
}

/// Refuses a second kernel of one name, whose files would replace the first one's.
fn claim(name: String) -> Result<()> {
    static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().expect("nothing panics while it is held");
    ensure!(
        names.insert(name.clone()),
        "this build script has already compiled a `{name}.rs`: give each kernel's file a name of its own"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_claimed_once() {
        let claims = ["a", "b", "a"].map(|name| super::claim(name.into()).is_ok());
        assert_eq!(claims, [true, true, false]);
    }
}
