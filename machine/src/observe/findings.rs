//! The faults of all schedules so far.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::{Fault, FaultKey, Obstacle, Violation};
use crate::setup::Point;
use crate::{Rule, limits};

#[derive(Default)]
pub(crate) struct Findings {
    allow: Vec<Rule>,
    seen: FxHashSet<FaultKey>,
    /// How many distinct faults each rule has had, allowed or not.
    pub counts: BTreeMap<Rule, usize>,
    /// In the order of their discovery.
    pub faults: Vec<Fault>,
    pub obstacle: Option<(Obstacle, Option<Point>)>,
    /// Whether some judgement has depended on who has read a strong write.
    pub heeds_observers: bool,
    /// Whether lanes have met without some that had to exit first. No clock holds that order.
    pub has_awaited_exit: bool,
    /// The faults of `ub.unwritten` whose bytes no access had touched but to read them.
    pub never_written: FxHashSet<FaultKey>,
    /// The rules that operations have broken by outliving something, when a race had told of that.
    pub unawaited: BTreeSet<Rule>,
    /// Whether some thread has called `malloc`.
    pub has_allocated: bool,
    /// Whether the limits have kept some read from a stale value.
    pub has_cut_lags: bool,
    /// Whether the order in which the `fence.sc` ran has done so.
    pub depends_on_fences: bool,
    /// The stores to global memory whose unwritten bytes were taken for padding.
    pub padded_stores: BTreeSet<Point>,
    /// The branches that an unknown value decided, where a side was taken.
    pub unknown_branches: BTreeSet<Point>,
    /// The polls whose loops were not followed through every number of tries.
    pub counted_polls: BTreeSet<Point>,
}

impl Findings {
    pub fn new(allow: &[Rule]) -> Self {
        Self {
            allow: allow.to_vec(),
            ..Self::default()
        }
    }

    /// Whether there is no fault, allowed or not, and no obstacle.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty() && self.obstacle.is_none()
    }

    pub fn allows(&self, rule: Rule) -> bool {
        self.allow.iter().any(|it| it.covers(rule))
    }

    pub fn allowed(&self) -> &[Rule] {
        &self.allow
    }

    /// Those of all faults, allowed or not.
    pub fn keys(&self) -> impl Iterator<Item = FaultKey> {
        self.seen.iter().copied()
    }

    pub fn add(&mut self, fault: Fault) {
        let (rule, is_allowed) = (fault.rule(), self.allows(fault.rule()));
        if !self.seen.insert(fault.key()) {
            return;
        }
        let count = self.counts.entry(rule).or_default();
        *count += 1;
        if !is_allowed && *count <= limits::FINDINGS_PER_RULE {
            self.faults.push(fault);
        }
    }

    /// A read that comes too early finds memory unwritten, and the race is then the fault. A value
    /// that some thread has passed on may have come from any race.
    pub fn follows_from_a_race(&self, fault: &Fault) -> bool {
        let Violation::Unwritten { read, .. } = fault.violation else {
            return false;
        };
        let reader = fault.parties.last().map(|it| it.point);
        let mut races = self.faults.iter().filter(|it| it.rule().is_data_race());
        races.any(|race| {
            !self.never_written.contains(&fault.key())
                || race.parties.iter().any(|it| Some(it.point) == reader)
                || matches!(race.violation, Violation::Race(it) if Some(it.address) == read)
        })
    }

    pub fn obstruct(&mut self, obstacle: Obstacle, point: Option<Point>) {
        self.obstacle.get_or_insert((obstacle, point));
    }
}
