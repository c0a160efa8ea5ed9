//! Signs of life during long steps.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::console::errln;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar on standard error, drawn only if that is a terminal.
pub fn bar(verb: &'static str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>12.cyan.bold} [{bar:30}] {pos}/{len}")
        .expect("the template is valid")
        .progress_chars("=> ");
    BARS.add(
        ProgressBar::new(steps as u64)
            .with_style(style)
            .with_prefix(verb),
    )
}

/// A line on standard error about a step whose length is not known. It appears after a second on a
/// terminal, and is printed every half minute elsewhere.
pub struct Ticker {
    verb: &'static str,
    start: Instant,
    bar: OnceLock<ProgressBar>,
    printed: AtomicU64,
}

impl Ticker {
    const PRINTING_SECONDS: u64 = 30;

    pub fn new(verb: &'static str) -> Self {
        Self {
            verb,
            start: Instant::now(),
            bar: OnceLock::new(),
            printed: AtomicU64::new(0),
        }
    }

    pub fn show(&self, message: impl FnOnce() -> String) {
        let seconds = self.start.elapsed().as_secs();
        let due = seconds / Self::PRINTING_SECONDS;
        if !BARS.is_hidden() && seconds > 0 {
            let bar = self.bar.get_or_init(|| {
                let style = ProgressStyle::with_template("{prefix:>12.cyan.bold} {wide_msg}");
                let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
                let bar = bar.with_style(style.expect("the template is valid"));
                BARS.add(bar.with_prefix(self.verb))
            });
            bar.set_message(message());
        } else if self.printed.fetch_max(due, Ordering::Relaxed) < due {
            status(self.verb, message());
        }
    }
}

/// Prints above the bars.
pub fn suspend(print: impl FnOnce()) {
    BARS.suspend(print);
}

/// Says, as cargo would, what is being done.
pub fn status(verb: &str, what: impl std::fmt::Display) {
    suspend(|| errln!("\x1b[1;32m{verb:>12}\x1b[0m {what}"));
}
