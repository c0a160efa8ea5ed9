//! The clock that a thread reads.

/// Nanoseconds, as one thread sees them. They pass only when it looks or sleeps.
///
/// While a thread does nothing but look, each look adds a 32nd of the time that it has spent so.
/// A timeout of any length then expires within a thousand looks, and only a little late.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Time {
    pub now: u64,
    /// When the thread last made progress.
    since: u64,
    /// How often it has ever looked.
    looks: u64,
    is_hurried: bool,
}

impl Time {
    const TICK: u64 = 16;
    /// Progress rounds the time up to this, so that a few more or fewer polls leave no trace.
    const GRAIN: u64 = 1 << 13;
    /// As on a GPU.
    const MAX_SLEEP: u64 = 1_000_000;
    /// A more patient wait has a watchdog, which a fair schedule never trips.
    pub const LONG_WAIT: u64 = 100_000_000;
    /// Longer than any timeout.
    pub const HOUR: u64 = 3_600_000_000_000;

    pub const START: Self = Self {
        now: Self::GRAIN,
        since: Self::GRAIN,
        looks: 0,
        is_hurried: false,
    };

    pub fn read(&mut self) -> u64 {
        let spent = self.now - self.since;
        let step = if self.is_hurried { spent } else { spent / 32 };
        self.looks += 1;
        self.now = self
            .now
            .saturating_add(step.clamp(Self::TICK, Self::HOUR / 8));
        self.now
    }

    pub fn sleep(&mut self, nanoseconds: u64) {
        self.now = self.now.saturating_add(nanoseconds.min(Self::MAX_SLEEP));
    }

    /// Whether it has waited for longer than any timeout that may expire while others can move.
    pub fn has_waited_long(self) -> bool {
        self.now - self.since >= Self::LONG_WAIT
    }

    pub fn looks(self) -> u64 {
        self.looks
    }

    /// Makes each look double the time spent, to learn quickly whether a loop has a timeout.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// A new polling loop starts with short steps, however long the last one's had grown.
    pub fn begin_loop(&mut self) {
        self.since = self.now;
    }

    pub fn note_progress(&mut self) {
        self.now = self
            .now
            .checked_next_multiple_of(Self::GRAIN)
            .unwrap_or(u64::MAX);
        self.since = self.now;
    }
}
