//! A file of PTX or a launch file, with the flags that complete its launch.

mod flags;
mod format;
mod names;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use txbarrier_machine::{Exploration, Launch, LaunchFile, LoadedLaunch, Module, Options};

pub use flags::{Allowed, KernelFlags};
pub use format::{Format, ensure_fits};

use crate::check::{CheckReport, Launched};
use crate::diagnostic::{BadLine, Diagnostic, Label, Location};
use crate::example::Shape;
use crate::explain::Subject;
use crate::files::read_text;
use crate::ptx_file;
use crate::timeline::Figures;

pub struct Input {
    /// The name under which the lines of its PTX are cited.
    path: PathBuf,
    pub ptx: String,
    pub module: Arc<Module>,
    launched: Launched,
    pub memory: Memory,
    /// A launch file names its own buffers.
    argument_names: Vec<Option<String>>,
    /// About the arguments.
    pub warnings: Vec<Diagnostic>,
}

/// Where a launch's memory comes from.
pub enum Memory {
    Arguments(Launch),
    /// With the file's own options.
    File(Box<LoadedLaunch>, Options),
}

impl Input {
    pub fn read(path: &Path, flags: &KernelFlags) -> Result<Self> {
        match Format::of(path)? {
            Format::Ptx => Self::read_ptx(path, flags),
            Format::Launch => Self::read_launch_file(path, flags),
        }
    }

    fn read_ptx(path: &Path, flags: &KernelFlags) -> Result<Self> {
        let ptx = ptx_file::module(&read_text(path)?, flags.module, flags.kernel.as_deref())
            .with_context(|| path.display().to_string())?;
        let module = parse(path, &ptx)?;
        let kernel = module.kernel(flags.kernel.as_deref())?;
        let shape = flags.shape.or(Shape {
            block: kernel.required_block(),
            cluster: kernel.required_cluster(),
            ..Shape::default()
        });
        let parameters = flags.arguments.iter().zip(kernel.parameter_kinds());
        let warnings = (parameters.enumerate())
            .filter_map(|(index, (argument, kind))| argument.mismatch(index, kind))
            .collect();
        let arguments = flags.arguments.iter().map(|it| it.value.clone()).collect();
        let mut launch = shape.launch(Some(kernel.symbol()), arguments);
        let after = flags.after.as_deref().map(|it| module.kernel(Some(it)));
        launch.after = after.transpose()?.map(|it| it.symbol().to_owned());
        Ok(Self {
            path: path.to_owned(),
            argument_names: names::of_parameters(&ptx, kernel),
            ptx,
            launched: Launched::new(kernel.name(), shape, &flags.arguments)
                .after(flags.after.clone()),
            memory: Memory::Arguments(launch),
            module,
            warnings,
        })
    }

    fn read_launch_file(path: &Path, flags: &KernelFlags) -> Result<Self> {
        ensure!(
            flags.arguments.is_empty()
                && flags.kernel.is_none()
                && flags.after.is_none()
                && flags.module.is_none(),
            "a launch file has its own kernel and parameters: leave out `--kernel`, `--after`, `--module` and `--arg`"
        );
        let unreadable = || format!("cannot read the launch file {}", path.display());
        let file = LaunchFile::from_json(&read_text(path)?).with_context(unreadable)?;
        // Lines are counted in the PTX, and not in the file.
        let path = PathBuf::from(format!("{}#ptx", path.display()));
        let module = parse(&path, file.ptx())?;
        let mut loaded = file.load(module.clone()).with_context(unreadable)?;
        let shape = flags.shape.or(Shape::of(&loaded.launch));
        shape.apply_to(&mut loaded.launch);
        let kernel = module.kernel(loaded.launch.kernel.as_deref())?;
        Ok(Self {
            path,
            ptx: file.ptx().to_owned(),
            launched: Launched::new(kernel.name(), shape, &[]),
            memory: Memory::File(Box::new(loaded), file.options()),
            argument_names: Vec::new(),
            module,
            warnings: Vec::new(),
        })
    }

    /// The flags' options, with what they leave open taken from a launch file's.
    pub fn complete(&self, mut options: Options) -> Options {
        let Memory::File(_, file) = &self.memory else {
            options.argument_names.clone_from(&self.argument_names);
            return options;
        };
        if matches!(options.exploration, Exploration::Auto) {
            options.exploration = file.exploration.clone();
        }
        let more = file.allow.iter().filter(|it| !options.allow.contains(it));
        options.allow.extend(more.copied().collect::<Vec<_>>());
        options.only_blocks = options.only_blocks.or(file.only_blocks.clone());
        options.sms = options.sms.or(file.sms);
        options.card = file.card;
        options
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject::Ptx {
            path: &self.path,
            text: &self.ptx,
        }
    }

    /// A report to which no run has been added.
    pub fn empty_report(&self) -> CheckReport {
        CheckReport::new(self.launched.clone())
    }

    pub fn explore(&mut self, options: &Options, figures: &mut Figures) -> Result<CheckReport> {
        let explored = match &mut self.memory {
            Memory::Arguments(launch) => txbarrier_machine::check(&self.module, launch, options)?,
            Memory::File(loaded, _) => loaded.run(options)?,
        };
        let mut report = self.empty_report();
        report.add_exploration(&self.subject(), &explored);
        figures.add(&self.subject(), &explored);
        Ok(report)
    }
}

fn parse(path: &Path, text: &str) -> Result<Arc<Module>> {
    match Module::parse(text) {
        Ok(module) => Ok(Arc::new(module)),
        Err(error) => Err(anyhow::Error::new(BadLine {
            message: format!("{}:{error}", path.display()),
            diagnostic: Diagnostic::new(&error.message)
                .label(Label::in_file(Location::new(path, error.line), text)),
        })),
    }
}
