//! The pinned rustc, and `core` built for nvptx.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rustc_build_sysroot::{SysrootBuilder, SysrootConfig};

use super::{Cache, Sealed};
use crate::example::Arch;
use crate::progress;

/// nvptx needs unstable features, so no other version will do. rust-toolchain.toml names the same.
pub const VERSION: &str = "1.95.0";

const TARGET: &str = "nvptx64-nvidia-cuda";
const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// How all device code is compiled.
pub const FLAGS: &[&str] = &[
    "--edition=2024",
    "-Ctarget-feature=+ptx86",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cdebuginfo=line-tables-only",
];

/// A rustc that can compile for a GPU.
pub struct Toolchain {
    home: PathBuf,
    sysroot: Sealed,
}

impl Toolchain {
    /// Finds rustc, and builds `core` if the cache lacks it.
    pub fn prepare(cache: &Cache) -> Result<Self> {
        let home = find().with_context(|| {
            format!("compiling Rust for a GPU needs Rust {VERSION}: `rustup toolchain install {VERSION}`")
        })?;
        let build = |sysroot: &Path| build_core(&home, cache, sysroot);
        let sysroot = cache.get_or_fill("sysroots", VERSION, build)?;
        Ok(Self { home, sysroot })
    }

    pub fn sysroot(&self) -> &Sealed {
        &self.sysroot
    }

    /// One of the toolchain's programs, such as `rustc` or `rustdoc`, set up for a target.
    pub fn command(&self, program: &str, arch: Arch) -> Command {
        let mut command = unstable(&self.home, program);
        command
            .arg("--sysroot")
            .arg(self.sysroot.path())
            .args(["--target", TARGET]);
        command.arg(format!("-Ctarget-cpu={arch}")).args(FLAGS);
        // The older version serves every other target, and so more drivers.
        command.args((arch == Arch::Sm120).then_some("-Ctarget-feature=+ptx87"));
        command
    }
}

/// The pinned cargo, ready for `-Zbuild-std`.
pub fn cargo_with_std_source(cache: &Cache) -> Result<Command> {
    let home = find().with_context(|| {
        format!("building WebAssembly needs Rust {VERSION}: `rustup toolchain install {VERSION}`")
    })?;
    let mut cargo = cargo(&home);
    // cargo has no other way to be told of a source that rustup did not install.
    cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source(&home, cache)?);
    Ok(cargo)
}

fn cargo(home: &Path) -> Command {
    let mut cargo = unstable(home, "cargo");
    cargo.env("RUSTC", home.join("bin/rustc"));
    cargo
}

fn unstable(home: &Path, program: &str) -> Command {
    let mut command = Command::new(home.join("bin").join(program));
    command.env("RUSTC_BOOTSTRAP", "1");
    command
}

fn build_core(home: &Path, cache: &Cache, sysroot: &Path) -> Result<()> {
    let library = library_source(home, cache)?;
    progress::status(
        "Building",
        "`core` for nvptx, once; this takes about half a minute",
    );
    SysrootBuilder::new(sysroot, TARGET)
        .cargo(cargo(home))
        .sysroot_config(SysrootConfig::NoStd)
        // Code for the oldest target links into kernels for the newer ones.
        .rustflag(format!("-Ctarget-cpu={}", Arch::Sm75))
        .rustflag(format!("--remap-path-prefix={}=library", library.display()))
        .build_from_source(&library)
        .context("cannot build `core` for nvptx")?;
    Ok(())
}

/// The source of `core`: rustup's, or conda-forge's where rustup cannot download.
fn library_source(home: &Path, cache: &Cache) -> Result<PathBuf> {
    let prefix = cache.folder(&format!("rust-src-{VERSION}"));
    let mut rustup = Command::new("rustup");
    rustup.args(["component", "add", "rust-src", "--toolchain", VERSION]);
    let mut micromamba = Command::new("micromamba");
    micromamba.args([
        "create",
        "-qy",
        "-c",
        "conda-forge",
        &format!("rust-src={VERSION}"),
    ]);
    micromamba.arg("-p").arg(&prefix);

    for (home, mut installer) in [(home, rustup), (&prefix, micromamba)] {
        let library = home.join(LIBRARY);
        if !library.exists() {
            progress::status(
                "Fetching",
                format!("rust-src with {}", installer.get_program().display()),
            );
        }
        if library.exists() || run(&mut installer).is_ok() && library.exists() {
            return Ok(fs_err::canonicalize(library)?);
        }
    }
    bail!("the source of `core` is missing: `rustup component add rust-src --toolchain {VERSION}`")
}

/// The folder that holds `bin/rustc`. rust-toolchain.toml holds only in a checkout, so the
/// version is named here.
fn find() -> Result<PathBuf> {
    let home = run(Command::new("rustc")
        .env("RUSTUP_TOOLCHAIN", VERSION)
        .arg("--print=sysroot"))?;
    let home = Path::new(home.trim());
    let version = run(Command::new(home.join("bin/rustc")).arg("--version"))?;
    ensure!(
        version.split(' ').nth(1) == Some(VERSION),
        "found {}",
        version.trim()
    );
    Ok(home.to_owned())
}

/// Runs a program to its end and returns its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}
