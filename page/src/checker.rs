//! "Check your kernel": `txbarrier check`, with a form for its flags.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use txbarrier_machine::{Exploration, Monitor, Options};
use txbarrier_report::example::Shape;
use txbarrier_report::explain::source_line;
use txbarrier_report::input::{Allowed, Input, KernelFlags, ensure_fits};
use txbarrier_report::timeline::Figures;
use txbarrier_report::{describe_progress, files};

use crate::worker;

#[derive(Deserialize)]
pub struct Request {
    /// The kernel's file, and then those that it or the arguments name.
    files: Vec<PathBuf>,
    form: Form,
}

/// The flags, as they were typed. An empty one is left out.
#[derive(Deserialize)]
struct Form {
    kernel: String,
    module: String,
    grid: String,
    block: String,
    cluster: String,
    shared: String,
    cooperative: bool,
    arg: Vec<String>,
    allow: Vec<String>,
    #[serde(rename = "only-blocks")]
    only_blocks: String,
    exhaustive: bool,
    #[serde(rename = "warn")]
    warns_of_contested: bool,
}

impl Request {
    pub fn answer(self) -> Result<Value> {
        let Some(path) = self.files.first() else {
            bail!("there is no file to check");
        };
        ensure_fits(path, worker::file_len(0) as u64)?;
        ensure!(
            path.extension().is_none_or(|it| it != "rs"),
            "a browser cannot compile {0}; `txbarrier build {0} -o kernel.ptx` makes PTX",
            path.display()
        );
        files::replace_disk(self.files.iter().cloned().zip((0..).map(worker::file)));
        let (flags, options) = (self.form.kernel_flags()?, self.form.options()?);
        let mut input = Input::read(path, &flags)?;
        let options = input.complete(options);
        let must_be_exhaustive = matches!(options.exploration, Exploration::Exhaustive);
        let mut figures = Figures::default();
        let mut report = input.explore(&options, &mut figures)?;
        if self.form.warns_of_contested {
            report.warn_of_contested();
        }
        let diagnostics = (input.warnings.iter().cloned())
            .chain(report.diagnostics())
            .chain(report.shortfall(must_be_exhaustive));
        Ok(json!({
            "diagnostics": Value::from_iter(diagnostics.map(|it| it.to_string())),
            "exit": report.exit(must_be_exhaustive).status(),
            "figures": figures.html(&report),
            "report": report.json(),
        }))
    }
}

impl Form {
    fn kernel_flags(&self) -> Result<KernelFlags> {
        let arguments = self.arg.iter().map(|it| parse(it, "--arg <ARG>"));
        Ok(KernelFlags {
            after: None,
            kernel: optional(&self.kernel, "--kernel <NAME>")?,
            module: optional(&self.module, "--module <N>")?,
            shape: Shape {
                grid: optional(&self.grid, "--grid <N>")?,
                block: optional(&self.block, "--block <N>")?,
                cluster: optional(&self.cluster, "--cluster <N>")?,
                shared: optional(&self.shared, "--shared <BYTES>")?,
                cooperative: self.cooperative,
            },
            arguments: arguments.collect::<Result<_>>()?,
        })
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        for word in &self.allow {
            let Allowed(rules) = parse(word, "--allow <RULE>")?;
            options.allow.extend(rules);
        }
        options.only_blocks = optional(&self.only_blocks, "--only-blocks <LIST>")?;
        if self.exhaustive {
            options.exploration = Exploration::Exhaustive;
        }
        options.timeline = true;
        options.source_reader = Some(source_line);
        options.monitor = Some(Monitor::new(|progress| {
            worker::send(&json!({ "progress": describe_progress(progress) }));
            match worker::is_stopped() {
                true => ControlFlow::Break("by the Stop button".to_owned()),
                false => ControlFlow::Continue(()),
            }
        }));
        Ok(options)
    }
}

fn optional<T: FromStr<Err: Display>>(text: &str, flag: &str) -> Result<Option<T>> {
    (!text.is_empty()).then(|| parse(text, flag)).transpose()
}

fn parse<T: FromStr<Err: Display>>(text: &str, flag: &str) -> Result<T> {
    (text.parse()).map_err(|why| anyhow!("invalid value '{text}' for '{flag}': {why}"))
}
