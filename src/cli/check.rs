//! `txbarrier check`.

mod launch_file;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use txbarrier_machine::{Exploration, Module, Options};

use super::long_runs::LongRuns;
use super::options::{BaselineFlags, CrateFolder, Deadline, Findings, MachineFlags, read_example};
use crate::compile::{Build, Compiled, KERNEL};
use crate::console::outln;
use crate::diagnostic::{Diagnostic, Label, Location};
use crate::example::{Arch, ArgumentSpec, Example, Expectation, Shape};
use crate::files::{ensure_distinct, read_text, write_atomically};
use crate::ptx_file;
use crate::report::{CheckReport, Exit, Launched, Verdict};
use crate::run::explain::Subject;
use crate::run::gpu::{Gpu, Job};
use crate::run::machine;
use crate::site::timeline::Standalone;

/// A larger file is refused before it is read.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The same for a launch file, which holds memory too.
const MAX_LAUNCH_FILE_BYTES: u64 = 4 << 30;

/// Look for hangs, races and undefined behaviour in one kernel
#[derive(clap::Args)]
pub struct Check {
    /// A .rs example, a .launch file, or a .ptx file from any compiler or from `cuobjdump -ptx`
    file: PathBuf,
    /// A unique part of the kernel's name; not needed if there is one kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Which module of the file, from 1, if several hold the kernel
    #[arg(long, value_name = "N")]
    module: Option<usize>,
    #[command(flatten)]
    shape: Shape,
    /// One for each parameter, in order: a number such as u32:V, i8:V or f64:V, bytes:HEX,
    /// buffer:BYTES, file:PATH or tensormap:ELEMENT_BYTES:DIMS:BOX[:SWIZZLE]
    #[arg(long = "arg", value_name = "ARG")]
    arguments: Vec<ArgumentSpec>,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    long_runs: LongRuns,
    /// Explore every schedule, or give no verdict
    #[arg(long, conflicts_with = "replay")]
    exhaustive: bool,
    /// Run only this schedule, which a finding printed
    #[arg(long, value_name = "SCHEDULE")]
    replay: Option<String>,
    /// Show these findings as warnings, which change no verdict
    #[arg(long, value_enum, value_name = "FINDINGS")]
    warn: Option<Findings>,
    #[command(flatten)]
    baseline: BaselineFlags,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a timeline of the first fault's schedule, or of any one, as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// For a launch file: write what its buffers hold after the launch, as JSON
    #[arg(long, value_name = "FILE")]
    memory_out: Option<PathBuf>,
    /// Where to run it
    #[arg(long, value_enum, default_value_t)]
    on: Where,
    /// For an example: only this target. For a launch file: the card
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    crate_folder: CrateFolder,
    #[command(flatten)]
    deadline: Deadline,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Where {
    #[default]
    Machine,
    Gpu,
}

impl Check {
    pub fn run(&self) -> Result<Exit> {
        let machine_only = self.exhaustive || self.replay.is_some() || self.html.is_some();
        ensure!(
            self.on == Where::Machine || !machine_only,
            "only the machine chooses schedules"
        );
        ensure!(
            self.on == Where::Machine || self.machine.sms.is_none(),
            "`--sms` is for the machine: a GPU has the multiprocessors that it has"
        );
        ensure!(
            self.on == Where::Machine || !self.baseline.is_given(),
            "a baseline is for the machine: a run on a GPU names no rule and no site"
        );
        ensure!(
            self.on == Where::Machine || !self.long_runs.is_given(),
            "`--only-blocks` and `--time` are for the machine: a run on a GPU has `--deadline`"
        );
        let file = self.file.display();
        let extension = self
            .file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let most = match extension == "launch" {
            true => MAX_LAUNCH_FILE_BYTES,
            false => MAX_FILE_BYTES,
        };
        let size = fs_err::metadata(&self.file)?.len();
        ensure!(size <= most, "{file} is larger than {} MiB", most >> 20);
        ensure!(
            extension == "launch" || self.memory_out.is_none(),
            "`--memory-out` is for a .launch file"
        );
        let outputs = [&self.html, &self.baseline.write_baseline, &self.memory_out];
        for path in outputs.into_iter().flatten() {
            ensure_distinct(&self.file, path)?;
        }
        let mut baseline = self.baseline.open()?;
        let mut page = Standalone::default();
        let (mut report, must_be_exhaustive) = match extension.to_str() {
            Some("rs") => (self.check_example(&mut page)?, self.exhaustive),
            Some("cu") if read_text(&self.file)?.contains("//@") => {
                (self.check_example(&mut page)?, self.exhaustive)
            }
            Some("ptx") => (self.check_ptx(&mut page)?, self.exhaustive),
            Some("launch") => self.check_launch_file(&mut page)?,
            _ => bail!(
                "{file} is neither a .rs nor a .ptx file, nor a .launch file; `nvcc -ptx -lineinfo` makes PTX"
            ),
        };
        report.accept(&mut baseline);
        if let Some(Findings::Contested) = self.warn {
            report.warn_of_contested();
        }
        report.emit_diagnostics();
        // Nothing ran, and an empty list would replace a good one.
        if report.verdict() != Verdict::CompileFail {
            baseline.save()?;
        }
        if let Some(path) = &self.html {
            write_atomically(path, page.html(&self.file, &report.terms()))?;
        }
        let exit = report.exit(must_be_exhaustive);
        if exit == Exit::NoVerdict && report.verdict() == Verdict::Ok {
            Diagnostic::new("no verdict: there are too many schedules to explore them all")
                .help("make the shape smaller, or leave out `--exhaustive`")
                .emit();
        }
        if self.json {
            outln!("{}", report.json());
        } else {
            report.print_summary();
        }
        Ok(exit)
    }

    fn check_ptx(&self, page: &mut Standalone) -> Result<CheckReport> {
        let text = ptx_file::module(&read_text(&self.file)?, self.module, self.kernel.as_deref())
            .with_context(|| self.file.display().to_string())?;
        let module = parse_ptx(&self.file, &text)?;
        let kernel = module.kernel(self.kernel.as_deref())?;
        let shape = self.shape.or(Shape {
            block: kernel.required_block(),
            cluster: kernel.required_cluster(),
            ..Shape::default()
        });
        let parameters = self.arguments.iter().zip(kernel.parameter_kinds());
        (parameters.enumerate())
            .filter_map(|(index, (argument, kind))| argument.mismatch(index, kind))
            .for_each(|warning| warning.warn());
        let arguments = self
            .arguments
            .iter()
            .map(|argument| argument.value.clone())
            .collect();
        let launch = shape.launch(Some(kernel.symbol()), arguments);

        let subject = Subject::Ptx {
            path: &self.file,
            text: &text,
        };
        let mut report = CheckReport::new(Launched::new(kernel.name(), shape, &self.arguments));
        if let Some(gpu) = self.gpu()? {
            let job = Job {
                ptx: text.clone(),
                launch,
                parameter_sizes: kernel.parameter_sizes().collect(),
                host: None,
                read_back: false,
            };
            report.add_gpu_run(&gpu, &subject, &gpu.run(&job)?);
        } else {
            let options = self.options(self.replay.as_deref())?;
            let explored = txbarrier_machine::check(&module, &launch, &options)?;
            report.add_exploration(&subject, &explored);
            page.add(&subject, &explored);
        }
        Ok(report)
    }

    fn check_example(&self, page: &mut Standalone) -> Result<CheckReport> {
        let (example, schedule) = self.example()?;
        let gpu = self.gpu()?;
        let compiled = self.crate_folder.compiler()?.compile(&example)?;
        if let Some(errors) = compile_errors(&compiled) {
            return Ok(CheckReport::of_compile_errors(errors));
        }
        let directives = &example.directives;
        let shape = match self.on {
            Where::Machine => directives.machine_shape(),
            Where::Gpu => directives.launch,
        };
        let mut report = CheckReport::new(Launched::new(KERNEL, shape, &directives.arguments));
        let mut targets = compiled.ptx().peekable();
        let refusal = |gpu: &Gpu, arch: Arch| arch.refusal(&gpu.card().name, gpu.card().capability);
        if let (Some(gpu), Some(&(oldest, _))) = (&gpu, targets.peek())
            && let Some(refusal) = refusal(gpu, oldest)
        {
            bail!(refusal);
        }
        for (arch, ptx) in targets {
            let subject = Subject::Example {
                example: &example,
                arch,
                ptx,
            };
            match &gpu {
                Some(gpu) if refusal(gpu, arch).is_some() => {}
                Some(gpu) => {
                    report.add_gpu_run(gpu, &subject, &gpu.run(&Job::for_example(&example, ptx))?)
                }
                None => {
                    let explored = machine::explore(&example, ptx, self.options(schedule)?)?;
                    report.add_exploration(&subject, &explored);
                    page.add(&subject, &explored);
                }
            }
        }
        Ok(report)
    }

    /// The example with the flags in place of its directives, and the schedule to replay.
    fn example(&self) -> Result<(Example, Option<&str>)> {
        let named = self.kernel.as_deref().unwrap_or(KERNEL);
        ensure!(
            KERNEL.contains(named),
            "there is no kernel `{named}`: an example has only `{KERNEL}`"
        );
        ensure!(self.module.is_none(), "`--module` is for a .ptx file");
        let mut example = read_example(&self.file)?;
        let directives = &mut example.directives;
        if let (Where::Gpu, Expectation::Fault(kind, _)) = (self.on, &directives.expect) {
            bail!("a program whose verdict is `{kind}` runs on the machine only");
        }
        directives.launch = self.shape.or(directives.launch);
        directives.explore = self.shape.or(directives.explore);
        if !self.arguments.is_empty() {
            directives.arguments.clone_from(&self.arguments);
        }
        let (mut arch, mut schedule) = (self.arch, None);
        if let Some(replay) = &self.replay {
            let parts = replay
                .split_once(':')
                .and_then(|(a, rest)| Some((a.parse().ok()?, rest)));
            (arch, schedule) = Some(parts.with_context(|| {
                format!("`{replay}` is not an example's schedule, which starts with its target")
            })?)
            .unzip();
        }
        if let Some(arch) = arch {
            directives.archs = [arch].into();
        }
        Ok((example, schedule))
    }

    fn gpu(&self) -> Result<Option<Gpu>> {
        (self.on == Where::Gpu)
            .then(|| Gpu::open(self.deadline.gpu_options()?))
            .transpose()
    }

    fn options(&self, schedule: Option<&str>) -> Result<Options> {
        let mut options = self.machine.options();
        self.long_runs.apply(&mut options);
        options.timeline = self.html.is_some();
        options.exploration = match schedule {
            Some(schedule) => Exploration::Replay(schedule.parse()?),
            None if self.exhaustive => Exploration::Exhaustive,
            None => Exploration::Auto,
        };
        Ok(options)
    }
}

fn parse_ptx(path: &Path, text: &str) -> Result<Module> {
    Module::parse(text).map_err(|error| {
        let label = Label::in_file(Location::new(path, error.line), text);
        Diagnostic::new(&error.message).label(label).emit();
        anyhow!("{}:{error}", path.display())
    })
}

fn compile_errors(compiled: &Compiled) -> Option<Vec<Diagnostic>> {
    compiled.builds.iter().find_map(|(arch, build)| {
        let Build::Errors(errors) = build else {
            return None;
        };
        let diagnostics = errors
            .iter()
            .map(|error| error.diagnostic(&compiled.example.source));
        Some(
            diagnostics
                .map(|error| error.note(format!("compiled for {arch}")))
                .collect(),
        )
    })
}
