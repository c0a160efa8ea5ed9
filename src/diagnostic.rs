//! Diagnostics, and printing them.

pub use txbarrier_report::diagnostic::*;

use crate::console::errln;

pub trait Emit {
    /// Prints it on standard error, in colour if that is a terminal.
    fn emit(&self);
}

impl Emit for Diagnostic {
    fn emit(&self) {
        errln!("{}\n", self.in_colour());
    }
}
