//! The languages that examples are written in.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Arch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Rust,
    Cuda,
}

impl Language {
    pub fn of_file(path: &Path) -> Self {
        match path.extension() {
            Some(suffix) if suffix.eq_ignore_ascii_case("cu") => Self::Cuda,
            _ => Self::Rust,
        }
    }

    /// The tag of an example's fence.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Cuda => "cuda",
        }
    }

    pub fn compiler(self) -> &'static str {
        match self {
            Self::Rust => "rustc",
            Self::Cuda => "nvcc",
        }
    }

    /// The name under which every example is compiled, so that its PTX holds no path.
    pub const fn example_file(self) -> &'static str {
        match self {
            Self::Rust => "example.rs",
            Self::Cuda => "example.cu",
        }
    }

    /// The targets of an example that names none.
    pub fn default_archs(self) -> &'static [Arch] {
        match self {
            Self::Rust => &Arch::DEFAULT,
            Self::Cuda => &[Arch::Sm90],
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rust => "Rust",
            Self::Cuda => "CUDA C++",
        })
    }
}
