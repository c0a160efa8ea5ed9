//! The launch that `txbarrier check` ran, with its defaults filled in.

use std::fmt;

use serde_json::{Value, json};
use txbarrier_machine::{Dim3, Launch, abbreviate};

use crate::example::{ArgumentSpec, Shape};

#[derive(Clone)]
pub struct Launched {
    kernel: String,
    launch: Launch,
    /// As they were written.
    arguments: Vec<String>,
    /// Whether a block has one thread only because nothing gave its size.
    pub has_default_block: bool,
}

impl Launched {
    pub fn new(kernel: impl Into<String>, shape: Shape, arguments: &[ArgumentSpec]) -> Self {
        Self {
            kernel: kernel.into(),
            launch: shape.launch(None, Vec::new()),
            arguments: arguments.iter().map(|it| it.text.clone()).collect(),
            has_default_block: shape.block.is_none(),
        }
    }

    /// As the programmatic dependent of a kernel.
    pub fn after(mut self, kernel: Option<String>) -> Self {
        self.launch.after = kernel;
        self
    }

    /// One that a program made.
    pub fn of(kernel: String, launch: &Launch) -> Self {
        let mut launch = launch.clone();
        launch.arguments.clear();
        Self {
            kernel,
            launch,
            arguments: Vec::new(),
            has_default_block: false,
        }
    }

    /// As it is displayed, but with a name that fits on a line.
    pub fn brief(&self) -> String {
        (self.to_string()).replacen(&self.kernel, &abbreviated(&self.kernel), 1)
    }

    pub fn json(&self) -> Value {
        let axes = |Dim3 { x, y, z }| [x, y, z];
        json!({
            "kernel": self.kernel,
            "grid": axes(self.launch.grid),
            "block": axes(self.launch.block),
            "cluster": axes(self.launch.cluster.unwrap_or_default()),
            "shared_bytes": self.launch.shared_bytes,
            "cooperative": self.launch.cooperative,
            "arguments": self.arguments,
        })
    }
}

/// The kernel, and the flags that ask for this launch.
impl fmt::Display for Launched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kernel, launch) = (abbreviate(&self.kernel), &self.launch);
        write!(
            f,
            "{kernel} --grid {} --block {}",
            launch.grid, launch.block
        )?;
        if let Some(cluster) = launch.cluster {
            write!(f, " --cluster {cluster}")?;
        }
        if launch.shared_bytes > 0 {
            write!(f, " --shared {}", launch.shared_bytes)?;
        }
        if launch.cooperative {
            f.write_str(" --cooperative")?;
        }
        if let Some(kernel) = &launch.after {
            write!(f, " --after {kernel}")?;
        }
        (self.arguments.iter()).try_for_each(|argument| write!(f, " --arg {argument}"))
    }
}

/// A kernel's name without its template arguments, if with them it is long, as CUTLASS's are.
pub fn abbreviated(name: &str) -> String {
    const LONG: usize = 80;
    match name.split_once('<') {
        Some((template, _)) if name.len() > LONG => format!("{template}<...>"),
        _ => name.to_owned(),
    }
}
