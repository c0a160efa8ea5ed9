//! Accesses that miss a write.

use std::collections::BTreeSet;

use super::Words;
use super::event::number;
use crate::Site;
use crate::observe::{Action, Entry, Excerpt, Stale, Step};
use crate::state::Effect;

impl Words<'_> {
    /// What such an access has done, after its subject.
    pub(super) fn stale(self, stale: &Stale) -> String {
        let (name, missed) = (self.name(stale.address), stale.missed.agent);
        if stale.effect == Effect::Write {
            return format!(
                "has its write to {name} take effect before that of {missed}, which ran earlier"
            );
        }
        let source = stale.source.map(|it| it.agent);
        match stale
            .value
            .zip(stale.missed_value)
            .filter(|it| it.0 != it.1)
        {
            Some((older, newer)) => format!(
                "gets a stale {name}: the {} {}, and not the {} that {missed} has written",
                number(older),
                source.map_or("from before".to_owned(), |it| format!("that {it} wrote")),
                number(newer),
            ),
            None => format!(
                "gets a stale {name}: {}, and not a later write of {missed}",
                source.map_or("what it held before".to_owned(), |it| format!(
                    "a write of {it}"
                )),
            ),
        }
    }

    /// The positions of the steps that a later one misses.
    pub(super) fn missed_writes(self, excerpt: &Excerpt) -> BTreeSet<usize> {
        let steps =
            (excerpt.entries.iter().enumerate()).filter_map(|(index, it)| match &it.entry {
                Entry::Step(step) | Entry::Part(step, _) => Some((index, step)),
                Entry::Fault(..) => None,
            });
        let misses = |later: &Step, write: &Step| match later.action {
            Action::Stale(Stale {
                missed, address, ..
            }) => {
                write.line == missed.point.line(self.0.module)
                    && write.crowd.holds(missed.agent)
                    && write.distance_to(address) == Some(0)
            }
            Action::StaleTest { .. } => {
                write.ends_phase() && write.barrier_id() == later.barrier_id()
            }
            _ => false,
        };
        let missed = steps.clone().filter_map(|(index, later)| {
            (steps.clone()).rfind(|it| it.0 < index && misses(later, it.1))
        });
        missed.map(|it| it.0).collect()
    }

    /// The access, the write that it missed and the one that it read, for the last such access of a trace.
    pub(super) fn stale_clues(self, trace: &[Entry]) -> Vec<Site> {
        let last = trace.iter().rev().find_map(|entry| match entry {
            Entry::Step(step) => match step.action {
                Action::Stale(stale) => Some((step, stale)),
                _ => None,
            },
            _ => None,
        });
        let Some((step, stale)) = last else {
            return Vec::new();
        };
        let (agent, reads) = (step.crowd.first, stale.effect != Effect::Write);
        let site = |point, label| Site {
            place: self.place(point),
            label,
        };
        let access = if reads { "read" } else { "write" };
        let missed = format!(
            "nothing orders this write of {} before that {access}",
            stale.missed.agent
        );
        let source = stale
            .source
            .filter(|it| reads && it.point != stale.missed.point);
        let source = source.map(|it| site(it.point, format!("{} wrote the stale value", it.agent)));
        let own = site(step.point, format!("{agent} {}", self.stale(&stale)));
        [own, site(stale.missed.point, missed)]
            .into_iter()
            .chain(source)
            .collect()
    }
}
