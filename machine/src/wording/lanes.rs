//! Who gets a lane of a timeline: each thread and copy where they are few, and otherwise the warps
//! of each role.

use std::collections::BTreeSet;

use super::{Words, ranges};
use crate::observe::{Crowd, Entry, Excerpt, Log, Quoted, Roles, Violation};
use crate::setup::WARP;
use crate::{Agent, Timeline, TimelineStep};

/// More copies than this share a lane.
const COPY_LANES: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    /// With the index of their block.
    Warps(u32, Vec<u32>),
    One(Agent),
    Copies,
}

impl Words<'_> {
    pub fn timeline(self, excerpt: &Excerpt, roles: &Roles) -> Timeline {
        let crowds = Vec::from_iter(excerpt.entries.iter().map(|it| self.actors(&it.entry)));
        let copies = crowds
            .iter()
            .flatten()
            .filter(|it| matches!(it.first, Agent::Copy(_)));
        let copies = BTreeSet::from_iter(copies.flat_map(Crowd::indices).take(64));
        let lanes_of = |crowd: &Crowd| -> BTreeSet<Lane> {
            match crowd.first {
                Agent::Thread { block, .. } if self.0.shape.threads() > Log::FEW_THREADS => {
                    let warps = BTreeSet::from_iter(crowd.indices().map(|it| it / WARP));
                    (warps
                        .into_iter()
                        .map(|warp| self.role_of(block, warp, roles)))
                    .collect()
                }
                Agent::Copy(_) if copies.len() > COPY_LANES => [Lane::Copies].into(),
                _ => crowd.agents().map(Lane::One).collect(),
            }
        };
        let taken = crowds
            .iter()
            .map(|it| BTreeSet::from_iter(it.iter().flat_map(lanes_of)));
        let taken = Vec::from_iter(taken);
        let lanes = BTreeSet::from_iter(taken.iter().flatten());
        let missed = self.missed_writes(excerpt);
        let steps = excerpt
            .entries
            .iter()
            .zip(&taken)
            .enumerate()
            .map(|(index, (quoted, own))| TimelineStep {
                event: self.event(&quoted.entry),
                lanes: own
                    .iter()
                    .map(|it| lanes.range::<&Lane, _>(..it).count())
                    .collect(),
                is_cause: quoted.is_cause,
                is_missed: missed.contains(&index),
                omitted_before: quoted.omitted,
            });
        Timeline {
            lanes: lanes.iter().map(|lane| self.lane(lane)).collect(),
            steps: steps.collect(),
            opening: opening(&excerpt.entries),
            omitted_after: excerpt.omitted_after,
        }
    }

    /// Those who take a step, block by block.
    pub(super) fn actors(self, entry: &Entry) -> Vec<Crowd> {
        let (fault, party) = match entry {
            Entry::Step(step) | Entry::Part(step, _) => return vec![step.crowd.clone()],
            Entry::Fault(fault, party) => (fault, *party),
        };
        match &fault.violation {
            Violation::Deadlock(deadlock) => {
                let threads = deadlock.waiters[party].threads.iter();
                Crowd::by_block(threads.map(|&it| self.0.shape.agent(it)))
            }
            _ => vec![Crowd::of(fault.parties[party].agent)],
        }
    }

    fn warps_in_block(self) -> u32 {
        (self.0.shape.block.count() as u32).div_ceil(WARP)
    }

    fn role_of(self, block: u32, warp: u32, roles: &Roles) -> Lane {
        let warps = 0..self.warps_in_block();
        let alike = warps.filter(|&it| roles.get(&(block, it)) == roles.get(&(block, warp)));
        Lane::Warps(block, alike.collect())
    }

    fn lane(self, lane: &Lane) -> String {
        match lane {
            Lane::One(agent) => self.crowd(&Crowd::of(*agent)),
            Lane::Copies => "copies".to_owned(),
            Lane::Warps(block, warps) => {
                let is_whole = warps.len() as u32 == self.warps_in_block();
                if is_whole && self.0.shape.grid.count() > 1 {
                    return format!("block {block}");
                }
                let runs = warps.chunk_by(|a, b| a + 1 == *b);
                let runs = Vec::from_iter(runs.map(|it| it[0]..it[0] + it.len() as u32));
                let noun = if warps.len() == 1 { "warp" } else { "warps" };
                format!("{noun} {}{}", ranges(&runs), self.of_block(*block))
            }
        }
    }
}

/// The step of the first party, or else the last of any.
fn opening(entries: &[Quoted]) -> usize {
    let first = entries
        .iter()
        .position(|it| matches!(it.entry, Entry::Fault(_, 0)));
    let any = || (entries.iter()).rposition(|it| !matches!(it.entry, Entry::Step(_)));
    first.or_else(any).unwrap_or(0)
}
