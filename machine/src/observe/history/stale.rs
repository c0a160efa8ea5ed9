//! The stale values that lead to a fault.

use super::{History, synchronizes};
use crate::observe::{Action, Party};

impl History<'_> {
    /// The most stale values that one finding tells of.
    const STALE_VALUES: usize = 3;

    /// The last accesses that missed a write, each with the write that it got and the one that it missed.
    pub(super) fn tell_stale_values(&mut self) {
        let stale = self.steps().filter_map(|(index, step)| match step.action {
            Action::Stale(stale) => Some((index, step, stale)),
            _ => None,
        });
        for (index, step, stale) in stale.rev().take(Self::STALE_VALUES) {
            let own = Party {
                agent: step.crowd.first,
                point: step.point,
            };
            self.causes.insert(index);
            for party in [own, stale.missed].into_iter().chain(stale.source) {
                let Some(found) = self.access_of(party, stale.address, index) else {
                    continue;
                };
                self.causes.insert(found);
                // What the writer did next was meant to publish it.
                let later = self.steps().take(index).skip(found + 1);
                let later = later.filter(|it| it.1.crowd.holds(party.agent) && synchronizes(it.1));
                self.causes.extend(later.take(2).map(|it| it.0));
            }
        }
    }

    /// The last test that missed the end of a phase, with that end.
    pub(super) fn tell_stale_test(&mut self) {
        let mut steps = self.steps().rev();
        if let Some((index, test)) =
            steps.find(|it| matches!(it.1.action, Action::StaleTest { .. }))
        {
            let end = steps.find(|it| it.1.ends_phase() && it.1.barrier_id() == test.barrier_id());
            self.causes
                .extend(end.map(|it| it.0).into_iter().chain([index]));
        }
    }

    /// A party's last access to an address before some index.
    fn access_of(&self, party: Party, address: u64, end: usize) -> Option<usize> {
        let line = party.point.line(self.setup.module);
        self.log.steps[..end].iter().rposition(|it| {
            it.line == line && it.crowd.holds(party.agent) && it.distance_to(address) == Some(0)
        })
    }
}
