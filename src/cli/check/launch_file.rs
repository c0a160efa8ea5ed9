//! `txbarrier check` of a launch file.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use txbarrier_machine::{Exploration, LaunchFile, Options};

use super::{Check, Where, parse_ptx};
use crate::example::Shape;
use crate::files::{read_text, write_atomically};
use crate::report::{CheckReport, Launched};
use crate::run::explain::Subject;
use crate::site::timeline::Standalone;

impl Check {
    /// Says too whether the search had to be exhaustive.
    pub(super) fn check_launch_file(&self, page: &mut Standalone) -> Result<(CheckReport, bool)> {
        ensure!(
            self.on == Where::Machine,
            "a launch file runs on the machine only: its addresses and tensor maps are not a GPU's"
        );
        ensure!(
            self.arguments.is_empty() && self.kernel.is_none() && self.module.is_none(),
            "a launch file has its own kernel and parameters: leave out `--kernel`, `--module` and `--arg`"
        );
        let unreadable = || format!("cannot read the launch file {}", self.file.display());
        let file = LaunchFile::from_json(&read_text(&self.file)?).with_context(unreadable)?;
        // Lines are counted in the PTX, and not in the file.
        let path = PathBuf::from(format!("{}#ptx", self.file.display()));
        let module = std::sync::Arc::new(parse_ptx(&path, file.ptx())?);
        let mut loaded = file.load(module.clone()).with_context(unreadable)?;

        let launch = &mut loaded.launch;
        let shape = self.shape.or(Shape::of(launch));
        shape.apply_to(launch);
        let kernel = module.kernel(launch.kernel.as_deref())?;
        let mut report = CheckReport::new(Launched::new(kernel.name(), shape, &[]));
        let options = self.options_over(file.options())?;
        let explored = loaded.run(&options)?;
        let is_exhaustive = matches!(options.exploration, Exploration::Exhaustive);
        // That ends the line of progress.
        drop(options);
        let subject = Subject::Ptx {
            path: &path,
            text: file.ptx(),
        };
        report.add_exploration(&subject, &explored);
        page.add(&subject, &explored);
        if let Some(path) = &self.memory_out {
            write_atomically(path, loaded.memory_json())?;
        }
        Ok((report, is_exhaustive))
    }

    /// The flags, with what they leave open taken from a file's options.
    fn options_over(&self, file: Options) -> Result<Options> {
        let mut options = self.options(self.replay.as_deref())?;
        if matches!(options.exploration, Exploration::Auto) {
            options.exploration = file.exploration;
        }
        let more = file.allow.iter().filter(|it| !options.allow.contains(it));
        options.allow.extend(more.copied().collect::<Vec<_>>());
        options.only_blocks = options.only_blocks.or(file.only_blocks);
        options.sms = options.sms.or(file.sms);
        options.card = match self.arch {
            Some(arch) => arch.to_string().parse()?,
            None => file.card,
        };
        Ok(options)
    }
}
