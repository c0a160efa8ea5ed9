//! The source files that PTX names.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use txbarrier_machine::SourceLine;

use crate::diagnostic::line_of;
use crate::files::{is_special, read_text};

/// The text of a file, which is read once. It may be on another host, and then there is none.
pub fn source_text(file: &str) -> Option<Arc<str>> {
    static TEXTS: Mutex<BTreeMap<String, Option<Arc<str>>>> = Mutex::new(BTreeMap::new());
    let read = || {
        let path = Some(Path::new(file)).filter(|path| !is_special(path))?;
        read_text(path).ok().map(Arc::from)
    };
    let mut texts = TEXTS.lock().expect("reading a file does not panic");
    texts.entry(file.to_owned()).or_insert_with(read).clone()
}

/// For `Options::source_reader`.
pub fn source_line(at: &SourceLine) -> Option<String> {
    line_of(&source_text(&at.file)?, at.line)
}
