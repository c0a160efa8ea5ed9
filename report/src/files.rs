//! Reading what people saved: from the disk, or from the files that a page was given.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};

static GIVEN: OnceLock<BTreeMap<PathBuf, Vec<u8>>> = OnceLock::new();

/// From now on these are the only files. A browser hides their folders, so each is known by its name.
///
/// # Panics
///
/// If it has been called before.
pub fn replace_disk(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) {
    let is_first = GIVEN.set(files.into_iter().collect()).is_ok();
    assert!(is_first, "the disk has already been replaced");
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let Some(given) = GIVEN.get() else {
        return fs_err::read(path);
    };
    let contents = given.get(Path::new(file_name(&path.to_string_lossy())));
    let missing = || format!("{} is not among the files that were given", path.display());
    (contents.cloned()).ok_or_else(|| io::Error::new(ErrorKind::NotFound, missing()))
}

/// Whether it is no plain file. Reading a pipe or a device might never end.
pub fn is_special(path: &Path) -> bool {
    GIVEN.get().is_none() && !path.is_file()
}

/// Reads UTF-8 text, without a byte-order mark and with LF line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let (bytes, name) = (read(path)?, path.display());
    let line_after = |start: &[u8]| start.split(|&byte| byte == b'\n').count();
    let text = match str::from_utf8(&bytes) {
        Ok(text) => text.trim_start_matches('\u{feff}').trim_end_matches('\0'),
        Err(error) => {
            let line = line_after(&bytes[..error.valid_up_to()]);
            bail!("{name}:{line} is not UTF-8: save the file as UTF-8")
        }
    };
    // ASCII that was saved as UTF-16 is valid UTF-8, and would read as text with nothing in it.
    if let Some((start, _)) = text.split_once('\0') {
        let line = line_after(start.as_bytes());
        bail!("{name}:{line} has a zero byte, as UTF-16 does: save the file as UTF-8");
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A path's last part, whichever system compiled the kernel.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
