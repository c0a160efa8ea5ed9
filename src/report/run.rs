//! The result of `txbarrier run`. It goes to standard error, since standard output is the program's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitStatus;

use anyhow::Result;
use serde_json::{Value, json};
use txbarrier_report::check::Found;

use super::{Baseline, CheckReport, Exit, Verdict, counted};
use crate::console::errln;
use crate::diagnostic::{Diagnostic, Emit, diagnostic_json};
use crate::run::Extent;
use crate::run::explain::add_new;

const IN_ORDER: &str = "each launch and copy runs alone, in the order of the host's calls, \
                        whatever its stream";

/// What was found in one program, over all of its launches.
pub struct RunReport {
    baseline: Baseline,
    denies_contested: bool,
    started: usize,
    /// By number, from 1.
    launches: BTreeMap<usize, Explored>,
    shown: Vec<Found>,
    remarks: Vec<String>,
    /// Why a process was stopped, if not for a launch's own findings.
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    was_stopped: bool,
}

struct Explored {
    verdict: Verdict,
    extent: Option<Extent>,
    json: Value,
}

impl RunReport {
    pub fn new(baseline: Baseline, denies_contested: bool) -> Self {
        Self {
            baseline,
            denies_contested,
            started: 0,
            launches: BTreeMap::new(),
            shown: Vec::new(),
            remarks: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
            was_stopped: false,
        }
    }

    /// Numbers the next launch.
    pub fn start_launch(&mut self) -> usize {
        self.started += 1;
        self.started
    }

    /// Shows at once the findings that no earlier launch had.
    pub fn add_launch(&mut self, number: usize, mut report: CheckReport, file: Option<&Path>) {
        report.accept(|finding| self.baseline.accepts(finding));
        if !self.denies_contested {
            report.warn_of_contested();
        }
        let explored = Explored {
            verdict: report.verdict(),
            extent: report.extent(),
            json: report.json(),
        };
        self.launches.insert(number, explored);
        add_new(&mut self.remarks, report.remarks());

        report.forget(&self.shown);
        if let Some(launched) = report.faulty_launch() {
            errln!("\x1b[1mlaunch {number}:\x1b[0m {}", launched.brief());
            report.diagnostics().iter().for_each(Diagnostic::emit);
            let help = match file {
                Some(file) => format!(
                    "`txbarrier check {}` repeats launch {number}",
                    file.display()
                ),
                None => "`--save DIR` keeps each launch, for `txbarrier check` and its `--replay`"
                    .to_owned(),
            };
            add_new(&mut self.remarks, vec![format!("help: {help}")]);
        }
        self.shown.extend(report.into_findings());
    }

    /// Notes that a launch left no results for its program to go on with.
    pub fn stop_at(&mut self, number: usize) {
        self.was_stopped = true;
        let remark = format!(
            "note: the program was stopped, since no schedule that was run took launch {number} to its end"
        );
        self.remarks.push(remark);
    }

    pub fn give_up(&mut self, mut why: Diagnostic) {
        self.was_stopped = true;
        why.message.insert_str(0, "no verdict: ");
        if !self.errors.contains(&why) {
            why.emit();
            self.errors.push(why);
        }
    }

    /// Shows a warning, unless one with its message has been shown.
    pub fn warn(&mut self, warning: Diagnostic) {
        let warning = warning.warning();
        if self.warnings.iter().all(|it| it.message != warning.message) {
            warning.emit();
            self.warnings.push(warning);
        }
    }

    fn verdict(&self) -> Verdict {
        let verdicts = || self.launches.values().map(|it| it.verdict);
        let faults = verdicts().filter_map(|verdict| match verdict {
            Verdict::Fault(kind) => Some(kind),
            _ => None,
        });
        match faults.min() {
            Some(kind) => Verdict::Fault(kind),
            None if self.was_stopped || verdicts().any(|it| it != Verdict::Ok) => {
                Verdict::Unsupported
            }
            None => Verdict::Ok,
        }
    }

    /// Ends the report, once the program has ended, and prints its summary.
    pub fn finish(&mut self, status: ExitStatus) -> Result<Exit> {
        if !self.launches.is_empty() {
            std::mem::take(&mut self.baseline).save()?;
            errln!("assumes: {IN_ORDER}");
        } else if !self.was_stopped {
            self.give_up(
                Diagnostic::new("the program launched no kernel")
                    .help("see that it gets as far as a launch, and that a script passes `LD_PRELOAD` on to it"),
            );
        }
        self.remarks.sort_by_key(|it| !it.starts_with("assumes"));
        self.remarks.iter().for_each(|line| errln!("{line}"));
        if !status.success() && !self.was_stopped {
            errln!("note: the program ended with {status}");
        }
        if !self.launches.is_empty() {
            errln!("{}", self.coverage());
        }
        errln!("verdict: \x1b[1m{}\x1b[0m", self.verdict());
        Ok(match self.verdict() {
            Verdict::Ok => Exit::Program(shell_status(status)),
            Verdict::Fault(_) => Exit::Fault,
            _ => Exit::NoVerdict,
        })
    }

    /// As in "3 launches: 2 explored exhaustively, 1 bounded".
    fn coverage(&self) -> String {
        let extents = || self.launches.values().filter_map(|it| it.extent);
        let parts = BTreeSet::from_iter(extents())
            .into_iter()
            .rev()
            .map(|extent| {
                let words = match extent {
                    Extent::Exhaustive => "explored exhaustively",
                    Extent::Allowed => "explored with findings allowed",
                    Extent::Bounded => "bounded",
                    Extent::CutShort => "cut short",
                };
                format!("{} {words}", extents().filter(|&it| it == extent).count())
            });
        let launches = counted(self.launches.len(), "launch");
        format!("{launches}: {}", Vec::from_iter(parts).join(", "))
    }

    pub fn json(&self, status: ExitStatus) -> Value {
        json!({
            "verdict": self.verdict().to_string(),
            "launches": self.launches.values().map(|it| it.json.clone()).collect::<Value>(),
            "assumptions": [IN_ORDER],
            "errors": self.errors.iter().map(diagnostic_json).collect::<Value>(),
            "warnings": self.warnings.iter().map(diagnostic_json).collect::<Value>(),
            "status": (!self.was_stopped).then(|| shell_status(status)),
        })
    }
}

/// As a shell reports it: 128 more than the signal, if one ended the program.
fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(u8::MAX, |code| code as u8)
}
