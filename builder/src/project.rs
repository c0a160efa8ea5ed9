//! The cargo project around a kernel's file.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use txbarrier::sources::SOURCES;

use crate::Arch;
use crate::lines::OWN_FOLDER;

const MANIFEST: &str = r#"
[package]
name = "kernel"
edition = "2024"

[lib]
path = "root.rs"
crate-type = ["staticlib"]

[dependencies]
txbarrier.path = "txbarrier"

# Fat LTO stands in for a linker. The user's settings of `release` reach this profile unless it has its own.
[profile.kernel]
inherits = "release"
opt-level = 3
lto = "fat"
codegen-units = 1
panic = "abort"
debug = "line-tables-only"
split-debuginfo = "off"
strip = false
debug-assertions = false
overflow-checks = false

[workspace]
"#;

const LIBRARY_MANIFEST: &str = r#"
[package]
name = "txbarrier"
edition = "2024"

[features]
checked = []

[lints.rust]
warnings = "allow"
"#;

/// Writes the project into `project`, builds it, and returns the PTX as rustc emits it.
pub fn build(project: &Path, kernel: &Path, folder: &Path, arch: Arch) -> Result<String> {
    let library = project.join("txbarrier");
    fs_err::create_dir_all(library.join("src"))?;
    SOURCES.extract(library.join("src"))?;
    fs_err::write(library.join("Cargo.toml"), LIBRARY_MANIFEST)?;
    fs_err::write(project.join("Cargo.toml"), MANIFEST)?;
    let module = format!("#[path = {kernel:?}]\nmod kernel;\n");
    fs_err::write(
        project.join("root.rs"),
        include_str!("root.rs").to_owned() + &module,
    )?;

    // A build that emits nothing must not pass for the one before it.
    let emitted = project.join("kernel.s");
    fs_err::write(&emitted, "")?;

    let output = cargo(project, folder, arch)?
        .output()
        .context("cannot run cargo")?;
    // The warning about `+ptx86` is not the user's to mend.
    let messages = String::from_utf8_lossy(&output.stderr);
    let messages =
        (messages.split_inclusive("\n\n")).filter(|text| !text.contains("`-Ctarget-feature`"));
    let messages = String::from_iter(messages);
    ensure!(
        output.status.success(),
        "the kernel does not compile:\n{messages}"
    );
    for line in messages.lines() {
        println!("cargo::warning={line}");
    }
    let built = |folder: &str| project.join(folder).join("nvptx64-nvidia-cuda/kernel");
    let rules = fs_err::read_to_string(built("target").join("libkernel.d"))?;
    for file in prerequisites(&rules).filter(|file| !Path::new(file).starts_with(project)) {
        println!("cargo::rerun-if-changed={file}");
    }
    // Only rustc's own rules name the variables that `env!` has read.
    for entry in fs_err::read_dir(built("build").join("deps"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "d") {
            for variable in variables(&fs_err::read_to_string(path)?) {
                println!("cargo::rerun-if-env-changed={variable}");
            }
        }
    }
    let ptx = fs_err::read_to_string(emitted)?;
    ensure!(!ptx.is_empty(), "rustc has written no PTX for the kernel");
    Ok(ptx)
}

fn cargo(project: &Path, folder: &Path, arch: Arch) -> Result<Command> {
    let (cpu, version) = match arch {
        Arch::Sm75 => ("sm_75", 86),
        Arch::Sm80 => ("sm_80", 86),
        Arch::Sm90 => ("sm_90", 86),
        Arch::Sm90a => ("sm_90a", 86),
        Arch::Sm100a => ("sm_100a", 86),
        Arch::Sm120 => ("sm_120", 87),
    };
    let mut flags = format!("-Ctarget-cpu={cpu} -Ctarget-feature=+ptx{version}");
    // Every `tcgen05` instruction of a warp is `.aligned`, so the compiler must not copy it into branches.
    if arch == Arch::Sm100a {
        flags += " -Zmir-enable-passes=-JumpThreading -Cllvm-args=-jump-threading-threshold=0 \
                  -Cllvm-args=-simplifycfg-max-small-block-size=0";
    }
    let mut cargo = Command::new(env::var_os("CARGO").context("this is not a build script")?);
    cargo
        .current_dir(project)
        // Kernels and inline PTX are unstable features.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.replace(' ', "\x1f"))
        // The outer cargo holds the lock on a build directory that the user has set.
        .env("CARGO_BUILD_BUILD_DIR", project.join("build"))
        .env("CARGO_INCREMENTAL", "0")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .args([
            "rustc",
            "--quiet",
            "--profile=kernel",
            "--target-dir=target",
        ])
        .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core"])
        .args(cfg!(feature = "checked").then_some("--features=txbarrier/checked"))
        // The comments of verbose assembly say where each instruction was inlined.
        .args([
            "--",
            "--emit=asm=kernel.s",
            "-Zverbose-asm",
            "--remap-path-scope=debuginfo",
        ])
        .arg(format!(
            "--remap-path-prefix={}={OWN_FOLDER}",
            folder.display()
        ));
    Ok(cargo)
}

/// The files after the colon of a rule for make.
fn prerequisites(rule: &str) -> impl Iterator<Item = String> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files);
    let files = files.trim_end().replace("\\ ", "\0");
    Vec::from_iter(files.split(' ').map(|file| file.replace('\0', " "))).into_iter()
}

/// The environment variables in rustc's rules for make.
fn variables(rules: &str) -> impl Iterator<Item = &str> {
    let lines = rules.lines().filter_map(|it| it.strip_prefix("# env-dep:"));
    lines.map(|it| it.split_once('=').map_or(it, |(name, _)| name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_may_be_unset() {
        let names = super::variables("a.rs:\n\n# env-dep:TILE=a=b\n# env-dep:DEPTH\n");
        assert_eq!(Vec::from_iter(names), ["TILE", "DEPTH"]);
    }

    #[test]
    fn a_prerequisite_may_have_spaces() {
        let files = super::prerequisites("/t/libkernel.a: /my\\ project/a.rs /b.rs\n");
        assert_eq!(Vec::from_iter(files), ["/my project/a.rs", "/b.rs"]);
    }
}
