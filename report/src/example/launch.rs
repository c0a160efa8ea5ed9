//! A compiled example, as the site hands it to the machine in its pages.

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};
use txbarrier_machine::{Launch, Rule};

use super::{Arch, ArgumentSpec, Shape, Source};

#[derive(Serialize, Deserialize)]
pub struct ExampleLaunch {
    pub source: Source,
    pub arch: Arch,
    pub ptx: String,
    pub kernel: Option<String>,
    pub host_kernel: Option<String>,
    pub shape: Shape,
    /// As they were written.
    pub arguments: Vec<String>,
    pub allow: Vec<Rule>,
}

impl ExampleLaunch {
    pub fn launch(&self) -> Result<Launch> {
        let value = |text: &String| Ok(text.parse::<ArgumentSpec>().map_err(Error::msg)?.value);
        let arguments = self.arguments.iter().map(value).collect::<Result<_>>()?;
        let mut launch = self.shape.launch(self.kernel.as_deref(), arguments);
        launch.host_kernel.clone_from(&self.host_kernel);
        Ok(launch)
    }
}
