//! The parts of an example that its report needs. Flags spell shapes and arguments as its directives do.

mod argument;
mod inlining;
mod language;
mod launch;
mod shape;
mod source;
mod target;

pub use argument::ArgumentSpec;
pub use inlining::{FIELD_MARK, field_names, frames, inlined_at};
pub use language::Language;
pub use launch::ExampleLaunch;
pub use shape::Shape;
pub use source::Source;
pub use target::Arch;
