//! What a fault is about.

use super::{BadTensorUse, BarrierId, Cause, Fault, Violation};
use crate::setup::{BlockId, Shape, owner};

impl Cause {
    /// The address that a loop reads.
    pub fn polled(self) -> Option<u64> {
        match self {
            Self::Value(address) => Some(address),
            _ => None,
        }
    }

    fn barrier(self) -> Option<BarrierId> {
        match self {
            Self::Bytes(address) | Self::Arrivals(address) => Some(BarrierId::Mbarrier(address)),
            Self::Named(block, id) => Some(BarrierId::Named(block, id)),
            Self::Cluster(cluster) => Some(BarrierId::Cluster(cluster)),
            _ => None,
        }
    }
}

impl Fault {
    /// The barriers that it misuses, or that its threads wait on in vain.
    pub fn barriers(&self, shape: &Shape) -> Vec<BarrierId> {
        use Violation::*;
        let block = shape.block_of_agent(self.parties[0].agent);
        let id = match self.violation {
            Deadlock(ref deadlock) => {
                // The same wait in other blocks has the same history.
                let mut waiters = Vec::from_iter(&deadlock.waiters);
                waiters.retain(|it| {
                    let first = deadlock
                        .waiters
                        .iter()
                        .find(|other| other.point == it.point);
                    first.is_some_and(|first| first.cause == it.cause)
                });
                let mut barriers =
                    Vec::from_iter(waiters.iter().filter_map(|it| it.cause.barrier()));
                barriers.dedup();
                return barriers;
            }
            NeverInitialized(barrier)
            | Invalidated(barrier)
            | Reinitialized(barrier)
            | RepeatedInit(barrier)
            | UnusedBarrier(barrier)
            | Overwritten(barrier)
            | PeerPhase { barrier, .. }
            | InitNotOrdered { barrier, .. }
            | LateCommit(barrier)
            | InvalidatedInUse { barrier, .. }
            | LiveAccess { barrier, .. }
            | ArrivalRange { barrier, .. }
            | TxRange { barrier, .. }
            | DropToZero { barrier, .. }
            | NoComplete { barrier, .. }
            | UnobservedPhase { barrier, .. }
            | StrayBytes { barrier, .. }
            | Lapped { barrier, .. }
            | CanBeLapped { barrier, .. } => Some(BarrierId::Mbarrier(barrier)),
            NamedCounts { id, .. }
            | NamedMixed { id, .. }
            | ArriveThenSync { id, .. }
            | Rearrival { id }
            | CanRearrive { id, .. } => block.map(|block| BarrierId::Named(block, id)),
            ArrivesTwice | WaitsWithoutArrival => {
                block.map(|block| BarrierId::Cluster(shape.cluster_of(block)))
            }
            _ => None,
        };
        Vec::from_iter(id)
    }

    /// Whether a party has done its part before the fault comes to light. Mostly the first has not.
    pub fn is_past(&self, party: usize) -> bool {
        match self.violation {
            Violation::CanBeLapped { .. } => party == 0,
            Violation::TensorMemory(BadTensorUse::Leak { .. }) => true,
            Violation::ExitedBlock { by_operation, .. } => party > 0 || !by_operation,
            _ => party > 0,
        }
    }

    /// The memory that is raced for, or polled.
    pub fn address(&self) -> Option<u64> {
        match &self.violation {
            Violation::Race(race) => Some(race.address),
            Violation::Deadlock(deadlock) => deadlock.waiters[0].cause.polled(),
            _ => None,
        }
    }

    /// The blocks of its parties, and those that hold its memory and its barriers.
    pub fn blocks(&self, shape: &Shape) -> Vec<BlockId> {
        let mbarriers = self.barriers(shape).into_iter().filter_map(|id| match id {
            BarrierId::Mbarrier(address) => Some(address),
            _ => None,
        });
        let parties = self
            .parties
            .iter()
            .filter_map(|it| shape.block_of_agent(it.agent));
        let owners = mbarriers.chain(self.address()).filter_map(owner);
        parties.chain(owners).collect()
    }
}
