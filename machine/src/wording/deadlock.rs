//! Deadlocks.

use super::{Account, Role, Words, counted};
use crate::EventKind;
use crate::observe::{BarrierId, Cause, Deadlock, Waiters};
use crate::setup::WARP;

impl Words<'_> {
    pub(super) fn deadlock(self, deadlock: &Deadlock) -> Account {
        let verb = |it: &Waiters| {
            if it.threads.len() == 1 {
                "waits"
            } else {
                "wait"
            }
        };
        let main = &deadlock.waiters[0];
        let subject = self.subject(&main.threads);
        let mut account = Account::new(format!(
            "{subject} {} for ever {}",
            verb(main),
            self.awaited(main)
        ));
        let (listed, rest) = deadlock
            .waiters
            .split_at(deadlock.waiters.len().min(Deadlock::LISTED));
        for (index, waiters) in listed.iter().enumerate() {
            account.roles.push(Role {
                subject: Some(self.subject(&waiters.threads)),
                does: format!("{} {}", verb(waiters), self.awaited(waiters)),
                kind: EventKind::Wait,
            });
            if listed[..index].iter().any(|it| it.point == waiters.point) {
                continue;
            }
            for note in self.circumstances(waiters) {
                if !account.notes.contains(&note) {
                    account.notes.push(note);
                }
            }
        }
        if !rest.is_empty() {
            let others = rest.iter().map(|it| it.threads.len() as u64).sum::<u64>();
            account.notes.push(format!(
                "elsewhere, {} cannot go on",
                counted(others, "more thread")
            ));
        }
        if !deadlock.exited.is_empty() {
            let have = if deadlock.exited.len() == 1 {
                "has"
            } else {
                "have"
            };
            account
                .notes
                .push(format!("{} {have} exited", self.subject(&deadlock.exited)));
        }
        if deadlock.unadmitted > 0 {
            account.notes.push(format!(
                "{} cannot start until others exit, on a card of {}: wait only for blocks that are resident, as a cooperative launch makes sure",
                counted(deadlock.unadmitted, "block"),
                counted(self.0.occupancy.sms, "multiprocessor")
            ));
        }
        account
    }

    fn awaited(self, waiters: &Waiters) -> String {
        match (waiters.cause, waiters.barrier) {
            (Cause::Bytes(address) | Cause::Arrivals(address), Some(barrier)) => {
                let arrivals = counted(barrier.pending, "arrival");
                let bytes = counted(barrier.tx_count.unsigned_abs(), "byte");
                let state = match (barrier.pending, barrier.tx_count) {
                    (0, 1..) => format!("lacks {bytes}"),
                    (0, _) => format!("got {bytes} more than it expects"),
                    (_, 0) => format!("lacks {arrivals}"),
                    (_, 1..) => format!("lacks {arrivals} and {bytes}"),
                    _ => format!("lacks {arrivals} and got {bytes} more than it expects"),
                };
                format!(
                    "on phase {} of {}, which {state}",
                    barrier.phase,
                    self.name(address)
                )
            }
            (Cause::Bytes(address) | Cause::Arrivals(address) | Cause::Value(address), _) => {
                format!("for {} to change", self.name(address))
            }
            (Cause::OwnStack, _) => {
                "for a local variable to change, which no other thread can reach".into()
            }
            (Cause::Loop, _) => "in a loop that gets nowhere".into(),
            (Cause::Registers { wanted, pool }, _) => {
                format!("for {wanted} more registers a lane, and the block's pool has {pool}")
            }
            (Cause::Columns { wanted, taken }, _) => {
                format!(
                    "for {wanted} columns of tensor memory, and the block has taken {taken} of the 512"
                )
            }
            (Cause::Peer(block), _) => {
                format!(
                    "for a warp of {} to allocate or free the same tensor memory",
                    self.block(block)
                )
            }
            (Cause::Lanes, _) => "at a warp operation".into(),
            (Cause::Shares, _) => {
                "for a `wgmma` that other warps of the warpgroup have not issued".into()
            }
            (Cause::Named(..), Some(barrier)) => format!(
                "at {}, which lacks {}",
                self.barrier(barrier.id),
                counted(barrier.pending / WARP, "warp")
            ),
            (Cause::Named(block, id), None) => {
                format!("at {}", self.barrier(BarrierId::Named(block, id)))
            }
            (Cause::Cluster(cluster), barrier) => format!(
                "at {}, which lacks {}",
                self.barrier(BarrierId::Cluster(cluster)),
                counted(barrier.map_or(0, |it| it.pending), "arrival")
            ),
        }
    }

    fn circumstances(self, waiters: &Waiters) -> Vec<String> {
        let (first, mut notes) = (self.0.shape.agent(waiters.threads[0]), Vec::new());
        if let Some((barrier, (expected, announced, completed))) =
            waiters.barrier.zip(waiters.traffic)
        {
            let (name, phase) = (self.barrier(barrier.id), barrier.phase);
            let arrived = expected.saturating_sub(barrier.pending);
            let mut note = format!(
                "phase {phase} of {name} has had {arrived} of its {}",
                counted(expected, "arrival")
            );
            if announced + completed > 0 {
                note += &format!(
                    "; {} were announced, and {completed} landed",
                    counted(announced, "byte")
                );
            }
            notes.push(note);
            if waiters.is_behind {
                notes.push(format!(
                    "{first} did not see phase {} of {name} end: the parity is wrong, or the barrier has lapped it",
                    phase - 1
                ));
            }
        }
        match (waiters.cause, waiters.value.and_then(|it| it.computed())) {
            (Cause::Value(address), Some(value)) => notes.push(format!(
                "{} holds {value:#x}, and no thread that could change it can move",
                self.name(address)
            )),
            (Cause::Registers { .. }, _) => notes.push(format!(
                "every thread starts with {} registers, and the pool has only what `setmaxnreg.dec` gives up",
                self.0.occupancy.registers.unwrap_or(0)
            )),
            _ => {}
        }
        if !waiters.absent.is_empty() {
            let absent = self.subject(&waiters.absent);
            notes.push(format!(
                "the operation of {first} also needs {absent}, in the same warp"
            ));
        }
        notes
    }
}
