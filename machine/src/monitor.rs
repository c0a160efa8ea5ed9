//! How a caller follows a long check, and stops it.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

/// How far a check has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The schedules that have been run.
    pub schedules: u64,
    /// The blocks that have ended in the present one.
    pub ended_blocks: u64,
    /// The blocks that it runs.
    pub blocks: u64,
    /// The thread-instructions that have been executed, over all schedules.
    pub instructions: u64,
    /// The distinct faults so far.
    pub findings: usize,
}

/// Is told of the [`Progress`] some dozens of times a second. If it breaks, the check ends with
/// what it has found so far, and with an obstacle that gives its reason.
#[derive(Clone)]
pub struct Monitor(Arc<dyn Fn(Progress) -> ControlFlow<String> + Send + Sync>);

impl Monitor {
    /// A monitor that calls `watch`, perhaps from several threads. A reason to stop completes
    /// "the check was stopped", as in "after 10 s".
    pub fn new(watch: impl Fn(Progress) -> ControlFlow<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(watch))
    }

    pub(crate) fn tell(&self, progress: Progress) -> ControlFlow<String> {
        (self.0)(progress)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor")
    }
}
