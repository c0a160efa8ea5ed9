//! Reading what people saved, and writing what must never be seen half done.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use serde::Deserialize;
use sha2::{Digest, Sha256};
pub use txbarrier_report::files::read_text;

/// Refuses an output that would replace its own input.
pub fn ensure_distinct(input: &Path, output: &Path) -> Result<()> {
    let is_same = input.is_file() && output.is_file() && same_file::is_same_file(input, output)?;
    ensure!(!is_same, "the output would replace {}", input.display());
    Ok(())
}

/// Replaces a file in one step, so that a kill or a full disk leaves the old one whole. A link is
/// followed. A device, a pipe or one of this process's streams is written to, and stays.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let contents = contents.as_ref();
    let write = || -> Result<()> {
        let old = match std::fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(std::fs::write(path, contents)?);
        }
        if let Some(mut stream) = own_stream(path) {
            return Ok(stream.as_file_mut().write_all(contents)?);
        }
        let path = behind_links(path)?;
        let folder = path.parent().context("it has no folder")?;
        fs_err::create_dir_all(folder)?;
        // `File::create_new` gives the usual permissions; a temporary file's are private.
        let create = |name: &Path| std::fs::File::create_new(name);
        let mut file = tempfile::Builder::new().make_in(folder, create)?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Standard output or error, if it was redirected to this file.
fn own_stream(path: &Path) -> Option<Handle> {
    let file = Handle::from_path(path).ok()?;
    let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
    streams.find(|stream| *stream == file)
}

/// The absolute path that a chain of links leads to, where there may be no file yet.
pub fn behind_links(path: &Path) -> Result<PathBuf> {
    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        match std::fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(path),
        }
    }
    bail!("{} is a loop of links", path.display())
}

/// Keeps other processes and threads out of a folder's critical section until it is dropped.
pub fn lock(path: &Path) -> Result<std::fs::File> {
    let file = fs_err::File::open(path)?.into_file();
    file.lock()
        .with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

/// Parses a stored JSON object, after checking that its `format` field is the one known.
pub fn parse_versioned<'a, T: Deserialize<'a>>(text: &'a str, known: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let Header { format } = serde_json::from_str(text).context("it is damaged")?;
    ensure!(
        format == known,
        "it has format {format}, and this txbarrier reads format {known}: use the txbarrier that \
         wrote it, or a newer one"
    );
    serde_json::from_str(text).context("it is damaged")
}

/// A digest of a sequence of byte strings, as 32 hexadecimal digits.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    format!("{:x}", hasher.finalize())[..32].to_owned()
}
