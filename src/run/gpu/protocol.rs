//! What the tool and its workers say to each other, as one JSON value on each line.

use serde::{Deserialize, Serialize};
use txbarrier_machine::{Assertion, Launch};

use crate::host_script::HostScript;

/// A worker's first line: its card, or why it has none.
pub type Greeting = Result<Card, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    pub driver: String,
    /// Ten times the major version of its compute capability, plus the minor.
    pub capability: u32,
}

/// The driver has compiled a request's PTX, or refused it.
#[derive(Serialize, Deserialize)]
pub struct Loaded;

/// What a worker is asked to do. It answers with [`Loaded`], and then with an [`Answer`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Run(Job),
    Time(Trial),
    Count(Census),
}

/// Many launches of one kernel, each on zeroed buffers. The last argument becomes the number of the
/// launch, and the last buffer is a row of outcomes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Census {
    pub ptx: String,
    pub launch: Launch,
    pub launches: u32,
    /// The size of one outcome, which is not zero.
    pub outcome_bytes: usize,
}

/// Steps to run back to back on the same buffers, and to time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// PTX.
    pub modules: Vec<String>,
    /// The size of each buffer. They start zeroed.
    pub buffers: Vec<usize>,
    pub steps: Vec<Step>,
    /// Whether to send the first buffer back.
    pub read_back: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// A kernel whose parameters are the `count`, and then a pointer to each buffer.
    Launch {
        module: usize,
        launch: Launch,
        count: u32,
    },
    /// The driver's own copy of the first buffer to the second.
    Copy,
}

/// One launch. Its `kernel` is the exact symbol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub ptx: String,
    pub launch: Launch,
    /// The size of each parameter, which tells how a tensor map is passed.
    pub parameter_sizes: Vec<usize>,
    /// What a thread of the worker does while the kernel runs.
    pub host: Option<HostScript>,
    /// Whether to send the buffers back.
    pub read_back: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub ending: Ending,
    /// Whether the worker can take another request. A trap poisons its context for good.
    pub is_reusable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// With the final contents of each buffer argument, if the job asked for them.
    Finished(Vec<Vec<u8>>),
    /// A trial ran to its end.
    Timed {
        /// How long each step took on the device.
        nanos: Vec<f64>,
        /// Empty unless the trial asked for it.
        first_buffer: Vec<u8>,
    },
    /// A census ran to its end, and found each of these outcomes so often.
    Counted(Vec<(Vec<u8>, u64)>),
    AssertionFailed(Assertion),
    /// The kernel ended, but a check of the host script failed, with these words.
    HostCheckFailed(String),
    /// A `trap` instruction was reached.
    Trapped,
    /// It faulted in another way, with this error of the driver's.
    Faulted(String),
    /// The driver would not load or launch it.
    Refused(String),
    /// It was still running at the deadline.
    Hung,
}
