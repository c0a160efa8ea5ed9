//! The crate and the examples' runtime, compiled once for each target.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

use super::toolchain::{self, Toolchain};
use super::{Cache, Sealed, entry, ptx};
use crate::example::Arch;
use crate::files;
use crate::implementation::Implementation;

const RUNTIME: &[(&str, &str)] = &[
    ("lib.rs", include_str!("runtime/lib.rs")),
    ("assertions.rs", include_str!("runtime/assertions.rs")),
    ("failure.rs", include_str!("runtime/failure.rs")),
    ("memory.rs", include_str!("runtime/memory.rs")),
    ("reporter.rs", include_str!("runtime/reporter.rs")),
];

/// One way to build the libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant {
    pub arch: Arch,
    pub checked: bool,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.arch,
            if self.checked { "-checked" } else { "" }
        )
    }
}

/// Work that is done at most once in a run, even if it fails.
type Once<T> = OnceLock<Result<T, String>>;

fn once<T>(cell: &Once<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let result = cell.get_or_init(|| make().map_err(|error| format!("{error:#}")));
    result.as_ref().map_err(|message| anyhow!("{message}"))
}

pub struct Libraries {
    cache: Cache,
    sources: BTreeMap<PathBuf, String>,
    digest: String,
    toolchain: Once<Toolchain>,
    folders: BTreeMap<Variant, Once<Sealed>>,
}

impl Libraries {
    pub fn new(cache: &Cache, implementation: &Implementation) -> Self {
        let of_crate = implementation
            .files
            .iter()
            .map(|(path, text)| (Path::new("kernels/src").join(path), text.clone()));
        let of_runtime = RUNTIME
            .iter()
            .map(|&(name, text)| (Path::new("runtime").join(name), text.to_owned()));
        let sources: BTreeMap<_, _> = of_crate.chain(of_runtime).collect();

        let recipe = [
            &[toolchain::version(), ptx::TIDY_REVISION],
            toolchain::FLAGS,
            toolchain::UNSPLIT_FLAGS,
            entry::FLAGS,
        ]
        .concat();
        let texts = sources
            .iter()
            .flat_map(|(path, text)| [path.as_os_str().as_encoded_bytes(), text.as_bytes()]);
        let digest = files::digest(recipe.into_iter().map(str::as_bytes).chain(texts));

        let variants = Arch::ALL
            .into_iter()
            .flat_map(|arch| [false, true].map(|checked| Variant { arch, checked }));
        let folders = variants.map(|variant| (variant, Once::new())).collect();
        Self {
            cache: cache.clone(),
            sources,
            digest,
            toolchain: Once::new(),
            folders,
        }
    }

    /// Covers everything but the example that decides an example's PTX.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn toolchain(&self) -> Result<&Toolchain> {
        once(&self.toolchain, || Toolchain::prepare(&self.cache))
    }

    /// rustc, told where the libraries are. They are built if the cache lacks them.
    pub fn rustc_for_example(&self, variant: Variant) -> Result<Command> {
        let folder = self.folder(variant)?.path();
        let mut rustc = self.toolchain()?.command("rustc", variant.arch);
        rustc
            .arg("-L")
            .arg(folder)
            .args(["--extern=txbarrier", "--extern=txbarrier_runtime"]);
        Ok(rustc)
    }

    /// Fails if the libraries or `core` are no longer as this run found them.
    pub fn ensure_unchanged(&self, variant: Variant) -> Result<()> {
        for folder in [self.folder(variant)?, self.toolchain()?.sysroot()] {
            ensure!(
                folder.is_unchanged(),
                "{} was changed during this run: run again",
                folder.path().display()
            );
        }
        Ok(())
    }

    fn folder(&self, variant: Variant) -> Result<&Sealed> {
        once(&self.folders[&variant], || {
            // A library links only with the very `core` that it was built against.
            let core = self.toolchain()?.sysroot().digest();
            let key = format!("{}-{variant}", files::digest([&self.digest, core]));
            let build = |folder: &Path| self.build(variant, folder);
            self.cache.get_or_fill("libraries", &key, build)
        })
    }

    fn build(&self, variant: Variant, folder: &Path) -> Result<()> {
        let toolchain = self.toolchain()?;
        let staging = tempfile::tempdir()?;
        for (path, text) in &self.sources {
            files::write_atomically(&staging.path().join(path), text)?;
        }
        let rustc = |name: &str, root: &str| {
            let mut rustc = toolchain.command("rustc", variant.arch);
            rustc
                .current_dir(&staging)
                .args(["--crate-type=rlib", "--crate-name", name, root]);
            rustc.arg("--out-dir").arg(folder).arg("-L").arg(folder);
            rustc.arg("-Zremap-cwd-prefix=");
            rustc
        };
        let features = variant.checked.then_some(r#"--cfg=feature="checked""#);
        toolchain::run(rustc("txbarrier", "kernels/src/lib.rs").args(features))
            .with_context(|| format!("the txbarrier crate does not compile for {variant}"))?;
        toolchain::run(rustc("txbarrier_runtime", "runtime/lib.rs").arg("--extern=txbarrier"))
            .context("the examples' runtime does not compile")?;
        Ok(())
    }
}
