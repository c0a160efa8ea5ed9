//! The flags for launches of real sizes, and the signs of life of a long check.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::SIGINT;
use signal_hook::flag;
use txbarrier_machine::{Blocks, Monitor, Options};
use txbarrier_report::describe_progress;

use crate::progress::Ticker;

/// The first Ctrl-C sets it, and the second ends the process.
static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_interrupted = Arc::<AtomicBool>::default();
    flag::register_conditional_default(SIGINT, is_interrupted.clone())
        .and_then(|_| flag::register(SIGINT, is_interrupted.clone()))
        .expect("SIGINT can be handled");
    is_interrupted
});

#[derive(Clone, clap::Args)]
pub struct LongRuns {
    /// Run only these blocks, each with its cluster: linear indices, as in 0-3,8
    #[arg(long, value_name = "LIST")]
    only_blocks: Option<Blocks>,
    /// Stop after this long, as Ctrl-C does, and print what has been found
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    #[arg(skip = Instant::now())]
    start: Instant,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl LongRuns {
    pub fn is_given(&self) -> bool {
        self.only_blocks.is_some() || self.time.is_some()
    }

    pub fn catch_interrupts() {
        LazyLock::force(&IS_INTERRUPTED);
    }

    pub fn time_that_ran_out(&self) -> Option<Duration> {
        self.time.filter(|&it| self.start.elapsed() >= it)
    }

    /// Why no more should be checked, as in "by Ctrl-C".
    pub fn reason_to_stop(&self) -> Option<String> {
        if IS_INTERRUPTED.load(Ordering::Relaxed) {
            return Some("by Ctrl-C".to_owned());
        }
        let time = self.time_that_ran_out()?;
        Some(format!("after {} s, by `--time`", time.as_secs_f64()))
    }

    /// Has a check use all cores and show its progress, for as long as the options live.
    pub fn apply(&self, options: &mut Options) {
        Self::catch_interrupts();
        let (flags, ticker) = (self.clone(), Ticker::new("Checking"));
        options.only_blocks.clone_from(&self.only_blocks);
        let cores = std::thread::available_parallelism().ok();
        options.cores = cores.and_then(|it| it.try_into().ok());
        options.monitor = Some(Monitor::new(move |progress| {
            ticker.show(|| describe_progress(progress));
            (flags.reason_to_stop()).map_or(ControlFlow::Continue(()), ControlFlow::Break)
        }));
    }
}
