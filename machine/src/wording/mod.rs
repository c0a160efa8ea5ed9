//! Puts faults, events and assumptions into English. No other part of the machine has any, but for
//! the errors that refuse an input.

mod clue;
mod deadlock;
mod event;
mod fault;
mod lanes;
mod names;
mod race;
mod remark;
mod stale;
mod stance;
mod symbol;
mod tensor_core;

pub(crate) use names::Names;
pub(crate) use remark::Replayed;
pub use symbol::abbreviate;

use std::ops::Range;

use crate::observe::{self, BarrierId, Clue, Entry, Fault, Skip, Violation};
use crate::ptx::demangle;
use crate::ptx::ir::{Decision, Scope};
use crate::setup::{BlockId, Point, Setup, ThreadId, owner};
use crate::{Agent, EventKind, Finding, Obstacle, Place, Schedule, Site, limits};

#[derive(Clone, Copy)]
pub(crate) struct Words<'a>(pub &'a Setup<'a>, pub &'a Names);

/// A fault in words.
struct Account {
    message: String,
    /// What each party does.
    roles: Vec<Role>,
    notes: Vec<String>,
}

struct Role {
    /// Who, if it is more than the party's agent.
    subject: Option<String>,
    does: String,
    kind: EventKind,
}

impl Account {
    fn new(message: String) -> Self {
        Self {
            message,
            roles: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn role(mut self, kind: EventKind, does: impl Into<String>) -> Self {
        let (subject, does) = (None, does.into());
        self.roles.push(Role {
            subject,
            does,
            kind,
        });
        self
    }

    fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

impl<'a> Words<'a> {
    /// For what speaks of no mbarrier.
    pub fn of(setup: &'a Setup<'a>) -> Self {
        static NONE: Names = Names::NONE;
        Self(setup, &NONE)
    }

    pub fn finding(
        self,
        fault: &Fault,
        skip: Option<Skip>,
        clues: &[Clue],
        trace: &[Entry],
        schedule: Schedule,
    ) -> Finding {
        let account = self.account(fault);
        let site = |(party, role): (&observe::Party, Role)| Site {
            place: self.place(party.point),
            label: format!(
                "{} {}",
                role.subject.unwrap_or_else(|| party.agent.to_string()),
                role.does
            ),
        };
        let clues = (skip.map(|it| self.skip(it)).into_iter())
            .chain(clues.iter().map(|it| self.clue(it)))
            .chain(self.stale_clues(trace));
        let mut distinct = Vec::new();
        for clue in clues {
            if !distinct.contains(&clue) {
                distinct.push(clue);
            }
        }
        Finding {
            rule: fault.rule(),
            message: account.message,
            sites: fault.parties.iter().zip(account.roles).map(site).collect(),
            clues: distinct,
            cause: None,
            notes: account.notes,
            assertion: match &fault.violation {
                Violation::Assertion(assertion) => Some((**assertion).clone()),
                _ => None,
            },
            trace: self.events(trace),
            timeline: None,
            schedule,
        }
    }

    pub fn obstacle(self, obstacle: &observe::Obstacle, point: Option<Point>) -> Obstacle {
        use observe::Obstacle::*;
        let limit = |what: String| format!("{what}, which is the machine's limit");
        let message = match obstacle {
            Unsupported(message) => message.to_string(),
            Uncomputed(decision) => format!(
                "{} depends on a value that the machine does not compute",
                decided(*decision)
            ),
            UndefinedFunction(id) => format!(
                "`{}` is called, but the module does not define it",
                demangle(&self.0.module.function(*id).symbol)
            ),
            NoTensorMap(address) => format!(
                "a tensor copy takes its map from {}, which holds no valid one: check the fields that the kernel has written there and their alignments, pass a `tensormap:` argument, or run the program that encodes it",
                self.name(*address)
            ),
            Allowed(fault) => format!(
                "{}, and the machine cannot go on past `{}`",
                self.account(fault).message,
                fault.rule()
            ),
            BlocksLeftOut => {
                "a thread waits for a value that a block which was left out might write".to_owned()
            }
            Stopped(reason) => format!("the check was stopped {reason}"),
            StackLimit => format!(
                "the stack outgrew the machine's limits: {} calls deep, and {} MiB for all threads",
                limits::CALL_DEPTH,
                limits::STACK_BYTES >> 20
            ),
            StepLimit => limit(format!(
                "a schedule took more than {} million steps in which no thread exited and no new memory was touched",
                limits::STEPS / 1_000_000
            )),
            MemoryLimit => limit(format!(
                "a schedule touched more than {} MiB of memory",
                limits::TOUCHED_BYTES >> 20
            )),
            InFlightLimit => limit(format!(
                "more than {} copies were in flight",
                limits::IN_FLIGHT
            )),
        };
        let place = point.map(|it| self.place(it));
        Obstacle { message, place }
    }

    fn place(self, point: Point) -> Place {
        self.0.points.place(self.0.module, point)
    }

    /// A physical address as a reader would name it, with its block if there are several.
    fn name(self, address: u64) -> String {
        match (self.1.get(address), self.owner(address)) {
            (Some(name), Some(block)) => format!("{name}{}", self.of_block(block)),
            (Some(name), None) => name.to_owned(),
            (None, _) => self.address(address),
        }
    }

    /// The same, as an offset in its variable even if an mbarrier is there.
    fn address(self, address: u64) -> String {
        let block = self.owner(address).map(|it| self.of_block(it));
        self.0.layout.name(address) + &block.unwrap_or_default()
    }

    /// The index in the grid of the block whose shared memory an address is in.
    fn owner(self, address: u64) -> Option<u32> {
        owner(address).map(|it| self.0.shape.index_in_grid(it))
    }

    fn of_block(self, block: u32) -> String {
        match self.0.shape.grid.count() {
            1 => String::new(),
            _ => format!(" of block {block}"),
        }
    }

    fn block(self, block: BlockId) -> String {
        format!("block {}", self.0.shape.index_in_grid(block))
    }

    fn barrier(self, id: BarrierId) -> String {
        let shape = &self.0.shape;
        match id {
            BarrierId::Mbarrier(address) => self.name(address),
            BarrierId::Named(_, id) if shape.grid.count() == 1 => format!("named barrier {id}"),
            BarrierId::Named(block, id) => format!("named barrier {id} of {}", self.block(block)),
            BarrierId::Cluster(_) if shape.grid == shape.cluster => {
                "the cluster barrier".to_owned()
            }
            BarrierId::Cluster(cluster) => {
                format!("the barrier of cluster {}", shape.cluster_in_grid(cluster))
            }
        }
    }

    /// Names rising thread ids, as in "threads 0-3, 8 of block 1".
    fn subject(self, threads: &[ThreadId]) -> String {
        const NAMED: usize = 3;
        let shape = &self.0.shape;
        let blocks: Vec<_> = threads
            .chunk_by(|&a, &b| shape.block_of(a) == shape.block_of(b))
            .collect();
        let of_block = |threads: &&[ThreadId]| match shape.agent(threads[0]) {
            Agent::Thread { block, .. } if threads.len() > 1 => {
                let runs = threads.chunk_by(|a, b| a + 1 == *b);
                let runs = runs.map(|it| (shape.index_of(it[0]), it.len() as u32));
                let runs = Vec::from_iter(runs.map(|(first, len)| first..first + len));
                format!("threads {} of block {block}", ranges(&runs))
            }
            agent => agent.to_string(),
        };
        let mut parts: Vec<_> = blocks.iter().take(NAMED).map(of_block).collect();
        if blocks.len() > NAMED {
            parts.push(format!(
                "threads of {}",
                counted((blocks.len() - NAMED) as u64, "more block")
            ));
        }
        parts.join(" and ")
    }
}

/// A count with its noun, as in "1 arrival" and "2 arrivals".
fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// As in "0-3, 8".
fn ranges(runs: &[Range<u32>]) -> String {
    const NAMED: usize = 6;
    let run = |run: &Range<u32>| match run.len() {
        1 => run.start.to_string(),
        _ => format!("{}-{}", run.start, run.end - 1),
    };
    let named = Vec::from_iter(runs.iter().take(NAMED).map(run)).join(", ");
    match runs.iter().skip(NAMED).map(|it| it.len()).sum() {
        0_usize => named,
        more => format!("{named} and {more} more"),
    }
}

fn decided(decision: Decision) -> &'static str {
    match decision {
        Decision::Branch => "a branch",
        Decision::Address => "an address",
        Decision::Operand => "an operand of a barrier, a copy or a `cas`",
    }
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => "block",
        Scope::Cluster => "cluster",
        Scope::Device => "device",
        Scope::System => "system",
    }
}
