//! What `txbarrier check` shares with its page in a browser: reading a kernel's file and flags, and
//! presenting what the machine found as text, JSON and HTML.
//!
//! It prints and writes nothing, and reads only through [`files`]. It is no interface, and may
//! change in any release.

#![allow(missing_docs, reason = "it has no users outside the project")]

#[cfg(target_family = "wasm")]
extern crate regex_lite as regex;

pub mod check;
pub mod diagnostic;
pub mod example;
pub mod explain;
mod extent;
pub mod files;
pub mod html;
pub mod input;
mod ptx_file;
mod signature;
pub mod timeline;
mod words;

pub use extent::Extent;
pub use words::{counted, describe_progress};
