//! The shape of a launch.

use serde::{Deserialize, Serialize};
use txbarrier_machine::{Argument, Dim3, Launch};

use crate::diagnostic::Diagnostic;

const KEYS: [&str; 5] = ["grid", "block", "cluster", "shared", "cooperative"];

/// A launch's shape, as far as it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Shape {
    /// Blocks in the grid: N or X,Y,Z
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub grid: Option<Dim3>,
    /// Threads in a block: N or X,Y,Z
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub block: Option<Dim3>,
    /// Blocks in a cluster: N or X,Y,Z
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub cluster: Option<Dim3>,
    /// Dynamic shared memory in each block
    #[cfg_attr(feature = "clap", arg(long, value_name = "BYTES"))]
    pub shared: Option<u32>,
    /// Launch cooperatively: all blocks run at once, or the launch is refused
    #[cfg_attr(feature = "clap", arg(long))]
    pub cooperative: bool,
}

impl Shape {
    /// Parses words such as `grid=2 block=8,8 cooperative`.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut shape = Self::default();
        for word in text.split_whitespace() {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let size = || {
                value
                    .parse::<Dim3>()
                    .map_err(|error| Diagnostic::new(error.to_string()))
            };
            let bytes = || {
                let complain = |_| Diagnostic::new(format!("`{value}` is not a number of bytes"));
                value.parse().map_err(complain)
            };
            let repeated = match key {
                "grid" => shape.grid.replace(size()?).is_some(),
                "block" => shape.block.replace(size()?).is_some(),
                "cluster" => shape.cluster.replace(size()?).is_some(),
                "shared" => shape.shared.replace(bytes()?).is_some(),
                _ if word == "cooperative" => std::mem::replace(&mut shape.cooperative, true),
                _ => {
                    let message = format!("`{word}` is not part of a shape");
                    return Err(Diagnostic::new(message).suggest(key, KEYS));
                }
            };
            if repeated {
                return Err(Diagnostic::new(format!("`{key}` is given twice")));
            }
        }
        Ok(shape)
    }

    /// This shape, with what it leaves out taken from `base`.
    pub fn or(self, base: Self) -> Self {
        Self {
            grid: self.grid.or(base.grid),
            block: self.block.or(base.block),
            cluster: self.cluster.or(base.cluster),
            shared: self.shared.or(base.shared),
            cooperative: self.cooperative || base.cooperative,
        }
    }

    /// A launch of this shape. The grid is one cluster unless it is given, and a block one thread.
    pub fn launch(self, kernel: Option<&str>, arguments: Vec<Argument>) -> Launch {
        let mut launch = Launch::default();
        launch.kernel = kernel.map(str::to_owned);
        self.apply_to(&mut launch);
        launch.arguments = arguments;
        launch
    }

    pub fn apply_to(self, launch: &mut Launch) {
        launch.grid = self.grid.or(self.cluster).unwrap_or_default();
        launch.block = self.block.unwrap_or_default();
        launch.cluster = self.cluster;
        launch.shared_bytes = self.shared.unwrap_or(0);
        launch.cooperative = self.cooperative;
    }

    pub fn of(launch: &Launch) -> Self {
        Self {
            grid: Some(launch.grid),
            block: Some(launch.block),
            cluster: launch.cluster,
            shared: Some(launch.shared_bytes),
            cooperative: launch.cooperative,
        }
    }
}
