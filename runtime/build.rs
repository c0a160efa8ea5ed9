//! Builds the shared libraries that stand in for CUDA's, so that the tool can carry them in its
//! own binary. It needs what Rust itself needs: rustc, and the linker.

use std::env::var;
use std::path::Path;
use std::process::Command;

/// The library that defines the functions.
const STAND_IN: &str = "libtxbarrier_cuda.so";
/// The libraries that programs ask for.
const ALIASES: [&str; 3] = ["libcudart.so.13", "libcudart.so.12", "libcuda.so.1"];

fn main() {
    println!("cargo::rerun-if-changed=library");
    println!("cargo::rerun-if-changed=src/protocol.rs");
    let target = var("TARGET").expect("cargo sets it");
    let folder = var("OUT_DIR").expect("cargo sets it");
    let folder = Path::new(&folder);

    let mut entries = String::new();
    if ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&&*target) {
        let linker = var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned());
        build_stand_in(&target, &linker, folder);
        for alias in ALIASES {
            link_alias(alias, &linker, folder);
        }
        for name in [STAND_IN].into_iter().chain(ALIASES) {
            entries += &format!("({name:?}, include_bytes!({:?})),", folder.join(name));
        }
    }
    std::fs::write(folder.join("libraries.rs"), format!("&[{entries}]")).expect("it is writable");
}

fn build_stand_in(target: &str, linker: &str, folder: &Path) {
    run(Command::new(var("RUSTC").expect("cargo sets it"))
        .args(["library/lib.rs", "--edition=2024", "--crate-type=cdylib"])
        .args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"])
        .arg(format!("--target={target}"))
        .arg(format!("-Clinker={linker}"))
        .arg(format!("-Clink-arg=-Wl,-soname,{STAND_IN}"))
        .arg("-o")
        .arg(folder.join(STAND_IN)));
}

/// An empty library with the name and the symbol version of one of CUDA's. Once it is loaded, the
/// loader looks for no other of that name, even on a program's RPATH.
fn link_alias(name: &str, linker: &str, folder: &Path) {
    std::fs::write(folder.join("versions"), format!("{name} {{}};")).expect("it is writable");
    run(Command::new(linker)
        .current_dir(folder)
        .args(["-shared", "-nostdlib", "-Wl,--version-script=versions"])
        .arg(format!("-Wl,-soname,{name}"))
        .args(["-Wl,--no-as-needed", STAND_IN, "-o", name]));
}

fn run(command: &mut Command) {
    let status = command.status();
    let succeeded = status.as_ref().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed: {status:?}");
}
