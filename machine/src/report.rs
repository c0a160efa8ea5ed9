//! What the machine found.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Dim3, Kind, Rule, Schedule, Timeline};

/// The result of exploring one launch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each distinct fault, gravest first.
    pub findings: Vec<Finding>,
    /// Why some schedule could not be judged, if one could not.
    pub obstacle: Option<Obstacle>,
    /// Whether every schedule of every block was covered, and no finding was left out as allowed. A report with
    /// no findings is then a proof, under its assumptions.
    pub exhaustive: bool,
    /// Whether the search ran to its end. Past an allowed race, it has still seen only one order.
    pub searched_all: bool,
    /// What the verdict rests on, beyond the PTX and the launch.
    pub assumptions: Vec<Remark>,
    /// What else a reader should know.
    pub notes: Vec<Remark>,
    /// How many schedules were run.
    pub schedules: u64,
    /// How many thread-instructions were executed, over all schedules.
    pub instructions: u64,
    /// The executed opcodes whose results were left unknown, sorted.
    pub uncomputed: Vec<String>,
    /// The PTX lines of the instructions that some thread executed, under a true guard.
    pub executed_lines: BTreeSet<u32>,
    /// The start of one schedule: the first finding's, if there is one.
    pub timeline: Vec<Event>,
    /// The same for a reader, if there is no finding.
    pub overview: Option<Timeline>,
    /// The distinct final contents of the buffer arguments, over the schedules that ran to the end.
    pub outcomes: BTreeSet<Vec<Vec<u8>>>,
    /// Whether some schedule ran to the end, with or without findings on its way.
    pub completed: bool,
    /// What `printf` printed in the first such schedule, or else in the first of all.
    pub output: String,
}

impl Report {
    /// The findings that seem to come of each mistake, with the one that is nearest to it first.
    pub fn by_cause(&self) -> Vec<Vec<&Finding>> {
        let (mut families, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
        for (index, finding) in self.findings.iter().enumerate() {
            let cause = finding.cause.unwrap_or(index);
            let position = *positions.entry(cause).or_insert_with(|| {
                families.push(vec![&self.findings[cause]]);
                families.len() - 1
            });
            families[position].extend(finding.cause.map(|_| finding));
        }
        families
    }
}

/// An assumption or a note.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// What it is about.
    pub kind: RemarkKind,
    /// One sentence.
    pub message: String,
    /// The instruction that it is about, if it is about one.
    pub place: Option<Place>,
    /// The schedules that it speaks of.
    pub schedules: Vec<Schedule>,
}

/// What a [`Remark`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RemarkKind {
    /// A rule whose findings are left out.
    Allowed,
    /// A block has one thread, though the kernel reads its index.
    LoneThread,
    /// Which blocks run at once.
    Residency,
    /// Some blocks did not run.
    BlocksLeftOut,
    /// The scheduler is fair.
    ForwardProgress,
    /// A polling loop that can tell how long it has waited.
    CountedLoop,
    /// Which times a clock gives.
    Clock,
    /// Unwritten bytes that a store took to global memory are padding.
    Padding,
    /// A branch depends on a value that is not computed, and only one side of it ran.
    UnknownBranch,
    /// No write takes effect before an earlier read of its thread.
    LoadBuffering,
    /// Fence-SC order is one in which the fences can run.
    FenceOrder,
    /// How stale a value may be.
    StaleLimit,
    /// A strong vector is read and written at once.
    WholeVector,
    /// Which lanes `activemask` gives.
    ActiveMask,
    /// Which lane `elect` picks.
    Elect,
    /// No other kernel runs meanwhile.
    LoneKernel,
    /// `setmaxnreg` has no effect.
    UnboundedRegisters,
    /// Findings beyond the most that are kept, or that another accounts for.
    Omitted,
    /// Two schedules leave different values in global memory.
    ResultsDiffer,
    /// A schedule could not be replayed as it stands.
    SearchedAgain,
    /// `malloc` succeeds.
    Heap,
    /// No other block shares a block's tensor memory.
    TensorMemory,
    /// Which cluster a request cancels.
    LaunchControl,
    /// What a dependent launch sees of the kernel before it.
    Prerequisite,
}

/// One fault.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule of the book that was broken.
    pub rule: Rule,
    /// What happened, in one sentence.
    pub message: String,
    /// The places involved, the main one first: both accesses of a race, each kind of waiter.
    pub sites: Vec<Site>,
    /// Where the numbers show the mistake, as in "`empty` expects 2 arrivals in each phase, and
    /// 256 threads arrive".
    pub clues: Vec<Site>,
    /// The index of the finding that this one seems to follow from.
    pub cause: Option<usize>,
    /// The state that matters, such as a barrier's missing arrivals and bytes.
    pub notes: Vec<String>,
    /// The assertion that failed, if that is the fault.
    pub assertion: Option<Assertion>,
    /// The history of what is at fault: a barrier's init and its last phases, and what each party
    /// did around its part. The fault comes last.
    pub trace: Vec<Event>,
    /// The trace among the steps around it. The first findings have one, and the first of each rule.
    pub timeline: Option<Timeline>,
    /// Repeats the run that found it.
    pub schedule: Schedule,
}

impl Finding {
    /// The kind of fault.
    pub fn kind(&self) -> Kind {
        self.rule.kind()
    }
}

/// A place, and what was done there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// Where.
    pub place: Place,
    /// Who did what, as in "threads 1-31 of block 0 wait here".
    pub label: String,
}

/// The place of one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The line in the PTX, from 1.
    pub ptx_line: u32,
    /// The demangled name of the function that holds it.
    pub function: String,
    /// Its source line, then each call or inlining that led there, outwards to the kernel.
    /// Empty if the PTX has no line information.
    pub sources: Vec<SourceLine>,
    /// The index of [`source`](Self::source) among those.
    pub frame: usize,
    /// The other lines that [`source`](Self::source) may be, where the PTX does not tell inlined
    /// calls apart.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<SourceLine>,
}

impl Place {
    /// The line to show a reader: the innermost that is not in a library's primitives, nor in a
    /// function that only wraps one such primitive or `asm` statement.
    pub fn source(&self) -> Option<&SourceLine> {
        self.sources.get(self.frame)
    }
}

/// A line of a source file, as the PTX names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// A failed assertion or a panic, from CUDA's `__assertfail` or the tool's `txbarrier_fail`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assertion {
    /// Where it stands.
    pub source: SourceLine,
    /// What it says.
    pub message: String,
    /// The two values that it compared, if it is an `assert_eq!` or an `assert_ne!`.
    pub values: Option<[String; 2]>,
    /// The index of the block in which it failed.
    pub block: Dim3,
    /// The index of the thread in that block.
    pub thread: Dim3,
}

impl Assertion {
    /// Spells one operand of `txbarrier_fail`, whose `format` says how to read the `bits`.
    /// Format 0 means that there are no operands.
    pub fn spell_value(format: u32, bits: u64) -> Option<String> {
        match format {
            1 => Some(bits.to_string()),
            2 => Some(bits.cast_signed().to_string()),
            3 => Some((bits != 0).to_string()),
            4 => Some(format!("{:?}", f64::from_bits(bits))),
            _ => None,
        }
    }
}

/// Why there is no verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Obstacle {
    /// The instruction that is not modelled, the unknown value that mattered, or the limit reached.
    pub message: String,
    /// Where the machine stopped.
    pub place: Option<Place>,
}

/// One step of a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Who took it.
    pub agent: Agent,
    /// The threads that it stands for, as in "threads 1-31 of block 2". The action's verb agrees.
    pub subject: Option<String>,
    /// Its instruction. For a copy, the instruction that issued it.
    pub place: Place,
    /// What kind of step it is.
    pub kind: EventKind,
    /// What it did, in a few words, as in "arrives, expecting 16 bytes".
    pub action: String,
    /// The barrier that it touched, as the step left it.
    pub barrier: Option<BarrierState>,
    /// The rule that it broke or, for a wait, that it never ends by.
    pub fault: Option<Rule>,
}

/// What kind of step an [`Event`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A load.
    Read,
    /// A store.
    Write,
    /// A read-modify-write.
    Atomic,
    /// A fence of any kind.
    Fence,
    /// The initialisation of an mbarrier.
    Init,
    /// Its invalidation.
    Invalidate,
    /// An arrival that does not wait.
    Arrive,
    /// An announcement of bytes, with or without an arrival.
    Expect,
    /// The completion of bytes.
    Complete,
    /// An arrival that waits.
    Sync,
    /// The start of a wait.
    Wait,
    /// A test that fails.
    Test,
    /// The end of a wait, or a test that succeeds.
    Pass,
    /// The start of an asynchronous operation.
    Issue,
    /// The end of one that signals no barrier.
    Land,
    /// The end of a thread.
    Exit,
    /// Anything else, such as most faults.
    Other,
    /// The access just before has missed a write, or a test the end of a phase.
    Stale,
}

/// Something that takes steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Agent {
    /// A thread of the grid.
    Thread {
        /// The block's linear index in the grid.
        block: u32,
        /// The thread's linear index in the block.
        thread: u32,
    },
    /// The host thread.
    Host,
    /// An asynchronous operation, numbered in order of issue.
    Copy(u32),
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread { block, thread } => write!(f, "thread {thread} of block {block}"),
            Self::Host => f.write_str("the host"),
            Self::Copy(number) => write!(f, "copy {number}"),
        }
    }
}

/// The counts of one barrier at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BarrierState {
    /// Its variable and offset, or its id, with its block if there are several.
    pub name: String,
    /// Whether it is an object in memory, and not a named barrier or the cluster barrier.
    pub is_mbarrier: bool,
    /// Whether it is a named barrier, at which a warp counts as 32 threads, however many it has.
    pub counts_warps: bool,
    /// The number of the open phase, from 0.
    pub phase: u64,
    /// The arrivals that the phase still needs.
    pub pending: u32,
    /// The bytes that the phase still needs.
    pub tx_count: i32,
}
