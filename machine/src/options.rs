//! How to explore a launch.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use crate::{Blocks, Card, Monitor, Rule, Schedule, SourceLine};

/// Gives the text of a source line, if it can be read.
pub type SourceReader = fn(&SourceLine) -> Option<String>;

/// How [`check`](crate::check) explores, and what it records.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which schedules to run.
    pub exploration: Exploration,
    /// Rules whose findings are left out.
    pub allow: Vec<Rule>,
    /// Whether to fill [`Report::timeline`](crate::Report::timeline),
    /// [`Report::overview`](crate::Report::overview) and [`Finding::timeline`](crate::Finding::timeline).
    pub timeline: bool,
    /// Whether to fill [`Report::outcomes`](crate::Report::outcomes).
    pub outcomes: bool,
    /// With it, an mbarrier in dynamic shared memory gets the name that its init has in the source.
    pub source_reader: Option<SourceReader>,
    /// What findings call the buffers of the arguments, in order. One that has no name here is
    /// `argument0`, after its index.
    pub argument_names: Vec<Option<String>>,
    /// For lines of the PTX, the field of a variable that an access or an mbarrier's init there works
    /// on. Findings then say `state.turn` for that address, and not `state`+36.
    pub field_names: BTreeMap<u32, String>,
    /// The card that the launch must fit on.
    pub card: Card,
    /// The multiprocessors, which bound the blocks that run at once. If absent, the card's.
    pub sms: Option<NonZeroU32>,
    /// The blocks to run, each with the rest of its cluster. If absent, all.
    pub only_blocks: Option<Blocks>,
    /// Follows the check, and can stop it.
    pub monitor: Option<Monitor>,
    /// How many threads of the host it may use. If absent, only the caller's.
    pub cores: Option<NonZeroU32>,
    pub(crate) part: Option<Part>,
    /// Whether a dependent may follow, so that the launch must leave a trail.
    pub(crate) leaves_trail: bool,
}

/// One of some equal stretches of the clusters that run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub index: u32,
    pub count: u32,
}

/// Which schedules to run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Exploration {
    /// All of them if that takes little work, and otherwise a seeded sample.
    #[default]
    Auto,
    /// All of them, up to the machine's limits.
    Exhaustive,
    /// All of them with no reduction: every step in every order, and no merging of equal states.
    /// It is the reference for [`Exhaustive`](Self::Exhaustive), on tiny programs.
    Unreduced,
    /// A seeded sample, with adversarial schedules first.
    Sample {
        /// Decides the sample.
        seed: u64,
        /// How many schedules to run.
        schedules: u32,
    },
    /// This one alone.
    Replay(Schedule),
}
