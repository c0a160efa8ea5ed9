//! `txbarrier check`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use txbarrier_machine::{Exploration, Kind, Options};
use txbarrier_report::check::Symptom;
use txbarrier_report::input::{Format, Input, KernelFlags, Memory, ensure_fits};
use txbarrier_report::timeline::Figures;

use super::long_runs::LongRuns;
use super::options::{BaselineFlags, CrateFolder, Deadline, Findings, MachineFlags, read_example};
use crate::compile::{Build, Compiled, KERNEL};
use crate::console::outln;
use crate::diagnostic::{Diagnostic, Emit};
use crate::example::{Arch, Example, Expectation};
use crate::files::{ensure_distinct, read_text, write_atomically};
use crate::report::{CheckReport, Exit, Launched, Verdict};
use crate::run::explain::Subject;
use crate::run::gpu::{self, Ending, Gpu, Job};
use crate::run::machine;
use crate::site::timeline::standalone;

/// Look for hangs, races and undefined behaviour in one kernel
#[derive(clap::Args)]
pub struct Check {
    /// A .rs example, a .launch file, or a .ptx file from any compiler or from `cuobjdump -ptx`
    file: PathBuf,
    #[command(flatten)]
    flags: KernelFlags,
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
    arch: Option<String>,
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
        ensure_fits(&self.file, fs_err::metadata(&self.file)?.len())?;
        ensure!(
            self.is_launch_file() || self.memory_out.is_none(),
            "`--memory-out` is for a .launch file"
        );
        let outputs = [&self.html, &self.baseline.write_baseline, &self.memory_out];
        for path in outputs.into_iter().flatten() {
            ensure_distinct(&self.file, path)?;
        }
        let mut baseline = self.baseline.open()?;
        let mut figures = Figures::default();
        let (mut report, must_be_exhaustive) = match self.is_example()? {
            true => (self.check_example(&mut figures)?, self.exhaustive),
            false => self.check_compiled(&mut figures)?,
        };
        report.accept(|finding| baseline.accepts(finding));
        if let Some(Findings::Contested) = self.warn {
            report.warn_of_contested();
        }
        report.diagnostics().iter().for_each(Diagnostic::emit);
        // Nothing ran, and an empty list would replace a good one.
        if report.verdict() != Verdict::CompileFail {
            baseline.save()?;
        }
        if let Some(path) = &self.html {
            write_atomically(path, standalone(&figures, &self.file, &report))?;
        }
        if let Some(shortfall) = report.shortfall(must_be_exhaustive) {
            shortfall.emit();
        }
        if self.json {
            outln!("{}", report.json());
        } else {
            let (summary, verdict) = (report.summary(), report.verdict());
            outln!("{summary}verdict: \x1b[1m{verdict}\x1b[0m");
        }
        Ok(report.exit(must_be_exhaustive))
    }

    fn is_launch_file(&self) -> bool {
        matches!(Format::of(&self.file), Ok(Format::Launch))
    }

    fn is_example(&self) -> Result<bool> {
        let suffix = self
            .file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        Ok(suffix == "rs" || suffix == "cu" && read_text(&self.file)?.contains("//@"))
    }

    /// Says too whether the search had to be exhaustive.
    fn check_compiled(&self, figures: &mut Figures) -> Result<(CheckReport, bool)> {
        ensure!(
            self.on == Where::Machine || !self.is_launch_file(),
            "a launch file runs on the machine only: its addresses and tensor maps are not a GPU's"
        );
        let mut input = Input::read(&self.file, &self.flags)?;
        input.warnings.iter().for_each(Diagnostic::emit);
        if let (Some(gpu), Memory::Arguments(launch)) = (self.gpu()?, &input.memory) {
            let kernel = input.module.kernel(launch.kernel.as_deref())?;
            let job = Job {
                ptx: input.ptx.clone(),
                launch: launch.clone(),
                parameter_sizes: kernel.parameter_sizes().collect(),
                host: None,
                read_back: false,
            };
            let mut report = input.empty_report();
            run_on_gpu(&gpu, &job, &input.subject(), &mut report)?;
            return Ok((report, false));
        }
        let mut options = input.complete(self.options(self.replay.as_deref())?);
        match &self.arch {
            Some(card) if self.is_launch_file() => options.card = card.parse()?,
            _ => _ = self.target()?,
        }
        let report = input.explore(&options, figures)?;
        if let (Some(path), Memory::File(loaded, _)) = (&self.memory_out, &input.memory) {
            write_atomically(path, loaded.memory_json())?;
        }
        Ok((
            report,
            matches!(options.exploration, Exploration::Exhaustive),
        ))
    }

    fn check_example(&self, figures: &mut Figures) -> Result<CheckReport> {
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
            let subject = example.subject(arch, ptx);
            match &gpu {
                Some(gpu) if refusal(gpu, arch).is_some() => {}
                Some(gpu) => {
                    run_on_gpu(gpu, &Job::for_example(&example, ptx), &subject, &mut report)?
                }
                None => {
                    let explored = machine::explore(&example, ptx, self.options(schedule)?)?;
                    report.add_exploration(&subject, &explored);
                    figures.add(&subject, &explored);
                }
            }
        }
        Ok(report)
    }

    /// The example with the flags in place of its directives, and the schedule to replay.
    fn example(&self) -> Result<(Example, Option<&str>)> {
        let named = self.flags.kernel.as_deref().unwrap_or(KERNEL);
        ensure!(
            KERNEL.contains(named),
            "there is no kernel `{named}`: an example has only `{KERNEL}`"
        );
        ensure!(self.flags.module.is_none(), "`--module` is for a .ptx file");
        ensure!(
            self.flags.after.is_none(),
            "`--after` is for a .ptx file: write `//@ after: FUNCTION`"
        );
        let mut example = read_example(&self.file)?;
        let directives = &mut example.directives;
        if let (Where::Gpu, Expectation::Fault(kind, _)) = (self.on, &directives.expect) {
            bail!("a program whose verdict is `{kind}` runs on the machine only");
        }
        directives.launch = self.flags.shape.or(directives.launch);
        directives.explore = self.flags.shape.or(directives.explore);
        if !self.flags.arguments.is_empty() {
            directives.arguments.clone_from(&self.flags.arguments);
        }
        let (mut arch, mut schedule) = (self.target()?, None);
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

    fn target(&self) -> Result<Option<Arch>> {
        let target = self.arch.as_deref().map(str::parse).transpose();
        target.map_err(|why: String| anyhow!("`--arch`: {why}"))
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

fn run_on_gpu(gpu: &Gpu, job: &Job, subject: &Subject, report: &mut CheckReport) -> Result<()> {
    let ending = gpu.run(job)?;
    let symptom = gpu::failure(gpu, subject, &ending).map(|diagnostic| match ending {
        Ending::Refused(_) => Symptom::Refusal(diagnostic),
        Ending::Hung => Symptom::Fault(Kind::Deadlock, diagnostic),
        Ending::Faulted(_) => Symptom::Fault(Kind::Undefined, diagnostic),
        _ => Symptom::Fault(Kind::Trap, diagnostic),
    });
    report.add_gpu_run(subject, &gpu.card().name, symptom);
    Ok(())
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
