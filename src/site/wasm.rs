//! The machine as WebAssembly, and the launches that the pages give it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use txbarrier_report::example::ExampleLaunch;

use super::Files;
use super::index::Exhibit;
use crate::compile::{Cache, toolchain};
use crate::progress;
use crate::read::Book;
use crate::run::machine;

pub const MODULE: &str = "machine/wasm.js";

const TARGET: &str = "wasm32-unknown-unknown";

/// Where cargo keeps its work, in the book's folder.
const WORK: &str = "target/wasm";

/// Nothing, unless the book names the crate that is to be built.
pub fn files(book: &Book, exhibits: &[Exhibit]) -> Result<Files> {
    let Some(folder) = &book.settings.wasm else {
        return Ok(Files::new());
    };
    let module = build(book, folder)?;
    let mut files = Files::from([(MODULE.into(), script(&BASE64_STANDARD.encode(module))?)]);
    for exhibit in exhibits {
        if let Some(launch) = launch(exhibit) {
            files.insert(launch_path(exhibit), script(&launch)?);
        }
    }
    Ok(files)
}

pub fn launch_path(exhibit: &Exhibit) -> PathBuf {
    format!("machine/{}.js", exhibit.id()).into()
}

/// For the target that its timeline shows, if it has one.
fn launch(exhibit: &Exhibit) -> Option<ExampleLaunch> {
    let compiled = &exhibit.examined.compiled;
    exhibit.examined.facts.timeline.as_ref()?;
    let (arch, ptx) = compiled.ptx().next_back()?;
    let (example, directives) = (&compiled.example, &compiled.example.directives);
    // A reader schedules one kernel, so none can have run before it.
    let launch = Some(machine::launch(example)).filter(|it| it.after.is_none())?;
    Some(ExampleLaunch {
        source: example.source.clone(),
        arch,
        ptx: ptx.to_owned(),
        kernel: launch.kernel,
        host_kernel: launch.host_kernel,
        shape: directives.machine_shape(),
        arguments: Vec::from_iter(directives.arguments.iter().map(|it| it.text.clone())),
        allow: directives.allow.clone(),
    })
}

/// A script that hands a value to `assets/machine.js`.
fn script(value: &impl Serialize) -> Result<Vec<u8>> {
    let detail = serde_json::to_string(value)?;
    let event = format!(r#"new CustomEvent("value", {{ detail: {detail} }})"#);
    Ok(format!("document.currentScript.dispatchEvent({event});\n").into())
}

/// A first build that runs beside other work, since much of either can use only one core.
/// [`files`] waits for it at cargo's lock, and reports its errors.
pub struct HeadStart(Child);

impl HeadStart {
    pub fn of(book: &Book) -> Option<Self> {
        let folder = book.settings.wasm.as_ref()?;
        if module(book).exists() {
            return None;
        }
        let mut cargo = cargo(book, folder).ok()?;
        cargo.stdout(Stdio::null()).stderr(Stdio::null());
        cargo.spawn().ok().map(Self)
    }
}

impl Drop for HeadStart {
    fn drop(&mut self) {
        // The next build takes up what this one has finished.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn build(book: &Book, folder: &Path) -> Result<Vec<u8>> {
    let mut cargo = cargo(book, folder)?;
    match module(book).exists() {
        true => progress::status("Updating", "the machine for the browser"),
        false => progress::status(
            "Building",
            "the machine for the browser; this takes a minute or two",
        ),
    }
    toolchain::run(&mut cargo).context("cannot build the machine as WebAssembly")?;
    Ok(fs_err::read(module(book))?)
}

fn module(book: &Book) -> PathBuf {
    (book.root.join(WORK).join(TARGET)).join("page/txbarrier_page.wasm")
}

/// rustup cannot add the target on every host, so `std` is built too.
fn cargo(book: &Book, folder: &Path) -> Result<Command> {
    let mut cargo = toolchain::cargo_with_std_source(&Cache::open()?)?;
    cargo
        .args(["rustc", "--locked", "--profile=page", "--crate-type=cdylib"])
        .args(["-Zbuild-std=std,panic_abort", "-Zbuild-std-features="])
        .args(["--target", TARGET, "--manifest-path"])
        .arg(book.root.join(folder).join("Cargo.toml"))
        .arg("--target-dir")
        .arg(book.root.join(WORK))
        // Flags for the host, such as its linker's, do not fit. The stack is a main thread's.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .args(["--", "-Clink-arg=-zstack-size=8388608"]);
    Ok(cargo)
}
