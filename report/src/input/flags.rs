//! The flags that choose a kernel and its launch.

use txbarrier_machine::Rule;

use crate::example::{ArgumentSpec, Shape};

#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct KernelFlags {
    /// A unique part of the kernel's name; not needed if there is one kernel
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub kernel: Option<String>,
    /// A kernel that runs first, with as many of the arguments as it takes; the checked one is its programmatic dependent
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub after: Option<String>,
    /// Which module of the file, from 1, if several hold the kernel
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub module: Option<usize>,
    #[cfg_attr(feature = "clap", command(flatten))]
    pub shape: Shape,
    /// One for each parameter, in order: a number such as u32:V, i8:V or f64:V, bytes:HEX,
    /// buffer:BYTES, file:PATH or tensormap:ELEMENT_BYTES:DIMS:BOX[:SWIZZLE]
    #[cfg_attr(feature = "clap", arg(long = "arg", value_name = "ARG"))]
    pub arguments: Vec<ArgumentSpec>,
}

/// The rules that one `--allow` names.
#[derive(Clone, Debug)]
pub struct Allowed(pub Vec<Rule>);

impl std::str::FromStr for Allowed {
    type Err = txbarrier_machine::UnknownRule;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        Rule::named(id).map(Self)
    }
}
