//! From PTX text to the typed form that the machine runs: `parse` gives a `syntax` tree, and
//! `lower` turns that into `ir`.

pub(crate) mod alu;
pub(crate) mod flow;
pub(crate) mod ir;
mod lower;
mod module;
mod parse;
mod syntax;
mod target;
#[cfg(test)]
mod tests;

pub(crate) use module::demangle;
pub use module::{Kernel, Module, ParameterKind, UnknownKernel};
pub use syntax::ParseError;
pub(crate) use target::Target;

impl Module {
    /// The most text that [`parse`](Self::parse) accepts.
    pub const MAX_TEXT_BYTES: usize = 64 << 20;

    /// Parses PTX. An instruction outside the machine's model is no error here: it matters only
    /// if a thread executes it.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text.len() > Self::MAX_TEXT_BYTES {
            let limit = Self::MAX_TEXT_BYTES >> 20;
            let message = format!("the PTX is larger than the limit of {limit} MiB");
            return Err(syntax::Position::START.error(message));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut module = lower::module(&parse::module(text)?)?;
        module.watch();
        Ok(module)
    }
}
