//! The agents of a step.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::Agent;

/// Some threads of one block, some asynchronous operations, or the host.
#[derive(Clone, Debug)]
pub(crate) struct Crowd {
    /// The one that came first.
    pub first: Agent,
    /// Their indices, rising and apart.
    runs: SmallVec<[Range<u32>; 1]>,
}

fn index(agent: Agent) -> u32 {
    match agent {
        Agent::Thread { thread, .. } => thread,
        Agent::Copy(label) => label,
        Agent::Host => 0,
    }
}

impl Crowd {
    pub fn of(first: Agent) -> Self {
        let runs = smallvec![index(first)..index(first) + 1];
        Self { first, runs }
    }

    /// The aligned group of `size` threads that holds an agent.
    pub fn group_of(first: Agent, size: u32) -> Self {
        let start = index(first) / size * size;
        let runs = smallvec![start..start + size];
        Self { first, runs }
    }

    pub fn runs(&self) -> &[Range<u32>] {
        &self.runs
    }

    /// Rising agents, as one crowd for each block.
    pub fn by_block(agents: impl Iterator<Item = Agent>) -> Vec<Self> {
        let mut crowds = Vec::<Self>::new();
        for agent in agents {
            match crowds.last_mut().filter(|it| it.could_hold(agent)) {
                Some(crowd) => crowd.join(&Self::of(agent)),
                None => crowds.push(Self::of(agent)),
            }
        }
        crowds
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().cloned().flatten()
    }

    pub fn agents(&self) -> impl Iterator<Item = Agent> {
        self.indices().map(|index| match self.first {
            Agent::Thread { block, .. } => Agent::Thread {
                block,
                thread: index,
            },
            Agent::Copy(_) => Agent::Copy(index),
            Agent::Host => Agent::Host,
        })
    }

    pub fn count(&self) -> u32 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    pub fn could_hold(&self, agent: Agent) -> bool {
        match (self.first, agent) {
            (Agent::Thread { block, .. }, Agent::Thread { block: other, .. }) => block == other,
            (Agent::Copy(_), Agent::Copy(_)) | (Agent::Host, Agent::Host) => true,
            _ => false,
        }
    }

    pub fn holds(&self, agent: Agent) -> bool {
        self.could_hold(agent) && self.runs.iter().any(|run| run.contains(&index(agent)))
    }

    /// Whether it holds all of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let is_held = |it: &Range<u32>| {
            (self.runs.iter()).any(|run| run.start <= it.start && it.end <= run.end)
        };
        self.could_hold(other.first) && other.runs.iter().all(is_held)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let is_met = |it: &Range<u32>| {
            (self.runs.iter()).any(|run| run.start < it.end && it.start < run.end)
        };
        self.could_hold(other.first) && other.runs.iter().any(is_met)
    }

    /// Adds a crowd that it could hold.
    pub fn join(&mut self, other: &Self) {
        self.runs.extend(other.runs.iter().cloned());
        self.runs.sort_unstable_by_key(|run| run.start);
        self.runs.dedup_by(|next, run| {
            let touches = next.start <= run.end;
            if touches {
                run.end = run.end.max(next.end);
            }
            touches
        });
    }
}
