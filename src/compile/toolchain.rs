//! A supported rustc, and `core` built for nvptx.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_build_sysroot::{SysrootBuilder, SysrootConfig};

use super::{Cache, Sealed};
use crate::example::Arch;
use crate::progress;

/// The default. rust-toolchain.toml names the same, and the hardware record is of its code.
const PINNED: &str = "1.95.0";

/// nvptx needs unstable features, so only the releases that CI tests will do.
const SUPPORTED: [&str; 2] = ["1.95", "1.96"];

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

/// An installation of Rust.
struct Rust {
    /// The folder that holds `bin/rustc`.
    home: PathBuf,
    version: String,
}

impl Rust {
    /// The one that this run uses, or why there is none.
    fn get(purpose: &str) -> Result<&'static Self> {
        static FOUND: LazyLock<Result<Rust, String>> =
            LazyLock::new(|| Rust::find().map_err(|error| format!("{error:#}")));
        let found = FOUND.as_ref().map_err(|why| anyhow!("{why}"));
        found.with_context(|| {
            let releases = SUPPORTED.join(" or ");
            format!("{purpose} needs Rust {releases}: `rustup toolchain install {PINNED}`")
        })
    }

    /// rust-toolchain.toml holds only in a checkout, so the toolchain is named here. Without rustup
    /// the name has no effect, and the rustc on the path answers.
    fn find() -> Result<Self> {
        let home = run(Command::new("rustc")
            .env("RUSTUP_TOOLCHAIN", toolchain_name())
            .arg("--print=sysroot"))?;
        let home = PathBuf::from(home.trim());
        let banner = run(Command::new(home.join("bin/rustc")).arg("--version"))?;
        let version = supported_version(&banner)?;
        Ok(Self { home, version })
    }
}

/// The toolchain to ask rustup for.
fn toolchain_name() -> String {
    let chosen = env::var("TXBARRIER_RUST").ok();
    (chosen.filter(|name| !name.is_empty())).unwrap_or_else(|| PINNED.to_owned())
}

/// The number in what `rustc --version` prints.
fn supported_version(banner: &str) -> Result<String> {
    let version = banner.split(' ').nth(1).unwrap_or_default();
    let (release, patch) = version.rsplit_once('.').unwrap_or_default();
    ensure!(
        SUPPORTED.contains(&release) && patch.parse::<u32>().is_ok(),
        "found {}",
        banner.trim()
    );
    Ok(version.to_owned())
}

/// The version that compiles for a GPU. Where there is none, what the pinned one left in the cache
/// still serves, unless another was asked for.
pub fn version() -> &'static str {
    match Rust::get("compiling") {
        Ok(rust) => &rust.version,
        Err(_) if toolchain_name() == PINNED => PINNED,
        Err(_) => "none",
    }
}

/// Every `tcgen05` instruction of a warp is `.aligned`, so the compiler must not copy it into branches.
pub const UNSPLIT_FLAGS: &[&str] = &[
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-jump-threading-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
];

/// A rustc that can compile for a GPU.
pub struct Toolchain {
    rust: &'static Rust,
    sysroot: Sealed,
}

impl Toolchain {
    /// Finds rustc, and builds `core` if the cache lacks it.
    pub fn prepare(cache: &Cache) -> Result<Self> {
        let rust = Rust::get("compiling Rust for a GPU")?;
        let build = |sysroot: &Path| build_core(rust, cache, sysroot);
        let sysroot = cache.get_or_fill("sysroots", &rust.version, build)?;
        Ok(Self { rust, sysroot })
    }

    pub fn sysroot(&self) -> &Sealed {
        &self.sysroot
    }

    /// One of the toolchain's programs, such as `rustc` or `rustdoc`, set up for a target.
    pub fn command(&self, program: &str, arch: Arch) -> Command {
        let mut command = unstable(&self.rust.home, program);
        command
            .arg("--sysroot")
            .arg(self.sysroot.path())
            .args(["--target", TARGET]);
        command.arg(format!("-Ctarget-cpu={arch}")).args(FLAGS);
        command.args(match arch {
            Arch::Sm100a if program == "rustc" => UNSPLIT_FLAGS,
            // The older version serves every other target, and so more drivers.
            Arch::Sm120 => &["-Ctarget-feature=+ptx87"],
            _ => &[],
        });
        command
    }
}

/// The same toolchain's cargo, ready for `-Zbuild-std`.
pub fn cargo_with_std_source(cache: &Cache) -> Result<Command> {
    let rust = Rust::get("building WebAssembly")?;
    let mut cargo = cargo(&rust.home);
    // cargo has no other way to be told of a source that rustup did not install.
    cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source(rust, cache)?);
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

fn build_core(rust: &Rust, cache: &Cache, sysroot: &Path) -> Result<()> {
    let library = library_source(rust, cache)?;
    progress::status(
        "Building",
        "`core` for nvptx, once; this takes about half a minute",
    );
    SysrootBuilder::new(sysroot, TARGET)
        .cargo(cargo(&rust.home))
        .sysroot_config(SysrootConfig::NoStd)
        // Code for the oldest target links into kernels for the newer ones.
        .rustflag(format!("-Ctarget-cpu={}", Arch::Sm75))
        .rustflag(format!("--remap-path-prefix={}=library", library.display()))
        .build_from_source(&library)
        .context("cannot build `core` for nvptx")?;
    Ok(())
}

/// The source of `core`: rustup's, or conda-forge's where rustup cannot download.
fn library_source(Rust { home, version }: &Rust, cache: &Cache) -> Result<PathBuf> {
    let prefix = cache.folder(&format!("rust-src-{version}"));
    let name = toolchain_name();
    let mut rustup = Command::new("rustup");
    rustup.args(["component", "add", "rust-src", "--toolchain", &name]);
    let mut micromamba = Command::new("micromamba");
    micromamba.args([
        "create",
        "-qy",
        "-c",
        "conda-forge",
        &format!("rust-src={version}"),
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
    bail!("the source of `core` is missing: `rustup component add rust-src --toolchain {name}`")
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

#[cfg(test)]
mod tests {
    use super::supported_version;

    #[test]
    fn any_patch_of_a_tested_release_will_do_and_nothing_else() {
        let version = |number| supported_version(&format!("rustc {number} (59807616e 2026-04-14)"));
        assert_eq!(version(super::PINNED).unwrap(), super::PINNED);
        assert_eq!(version("1.96.1").unwrap(), "1.96.1");
        for other in [
            "1.94.0",
            "1.97.0",
            "1.96.0-beta.2",
            "1.96.0-nightly",
            "1.960.0",
            "",
        ] {
            let error = version(other).unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("found rustc {other}")),
                "{error}"
            );
        }
    }
}
