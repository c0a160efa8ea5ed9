//! Tells which findings come of one mistake, and which of them is nearest to it.
//!
//! That cannot be known for sure. It decides only the order in which findings are shown.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use crate::observe::{
    Action, BarrierId, Clue, Entry, Fault, FaultKey, Omission, Says, Skip, Story, Violation,
};
use crate::setup::Setup;
use crate::wording::Names;
use crate::{Finding, Kind, Rule, SourceLine};

/// What two findings can have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Tie {
    /// An array of mbarriers, in every block.
    Array(usize),
    /// Any other barrier, with its id if it is a named one.
    Barrier(Discriminant<BarrierId>, u64),
    /// A line that is a site of both.
    Source(SourceLine),
    Instruction(u32),
    /// A fault that has come before.
    After(FaultKey),
    /// Threads wait for ever. One cause of that leaves others waiting anywhere.
    Stuck,
    /// A barrier has no init. One loop usually makes them all.
    Uninitialized,
}

/// What a finding has to show of the mistake, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// More threads arrive than a barrier expects, which no other mistake brings about.
    Count,
    Clue,
    /// A thread has come round too soon, as many mistakes make it.
    Symptom,
    None,
}

pub(super) struct Suspect<'a> {
    pub fault: &'a Fault,
    pub finding: &'a Finding,
    pub story: Option<&'a Story>,
    pub clues: Vec<Clue>,
    pub skip: Option<Skip>,
}

/// For each finding, the one that it follows from.
pub(super) fn causes(setup: &Setup, suspects: &[Suspect], names: &Names) -> Vec<Option<usize>> {
    let tie = |id: &BarrierId| match *id {
        BarrierId::Mbarrier(address) => match names.array_of(address) {
            Some(array) => Tie::Array(array),
            None => Tie::Barrier(discriminant(id), address),
        },
        BarrierId::Named(_, number) => Tie::Barrier(discriminant(id), number.into()),
        BarrierId::Cluster(_) => Tie::Barrier(discriminant(id), 0),
    };
    // A finding is tied to what it has wrong. To what it merely touches, only if another has that wrong.
    let mut families = Families((0..suspects.len()).collect());
    let mut holders = FxHashMap::default();
    let is_contested = |it: &Suspect| it.finding.rule.is_contested();
    for (index, suspect) in suspects.iter().enumerate() {
        let barriers = suspect.fault.barriers(&setup.shape);
        let odd = (suspect.clues.iter()).map(|it| tie(&BarrierId::Mbarrier(it.barrier)));
        let barriers = barriers.iter().map(tie).chain(odd);
        for tie in barriers.chain(suspect.own_ties()) {
            let holder = holders.entry((tie, is_contested(suspect))).or_insert(index);
            families.join(*holder, index);
        }
    }
    for (index, suspect) in suspects.iter().enumerate() {
        let touched = suspect.touched().map(|it| tie(&it));
        // Whatever went wrong before an assertion may have given it its values.
        let earlier = suspect
            .earlier()
            .filter(|_| suspect.finding.kind() == Kind::Trap);
        for tie in touched.chain(earlier.take(1).map(Tie::After)) {
            if let Some(&holder) = holders.get(&(tie, is_contested(suspect))) {
                families.join(holder, index);
            }
        }
    }

    // A barrier that never lets its threads go may be the one that was to order a race.
    let of_kind = |kind| {
        (suspects.iter().enumerate())
            .filter(move |it| it.1.finding.kind() == kind && !is_contested(it.1))
    };
    for (hang, waiters) in of_kind(Kind::Deadlock) {
        for (race, _) in of_kind(Kind::Race)
            .filter(|it| it.1.surrounds(waiters) && it.1.races_with_waiter_of(waiters))
        {
            families.join(hang, race);
        }
    }

    let family = Vec::from_iter((0..suspects.len()).map(|it| families.root(it)));
    let family_of = |key| holders.get(&(Tie::After(key), false)).map(|&it| family[it]);
    let mut leads = FxHashMap::default();
    for (index, suspect) in suspects.iter().enumerate() {
        let is_late = suspect
            .earlier()
            .any(|key| family_of(key) == Some(family[index]));
        // A clue is nearer to the mistake than any fault. But what a deadlock lacks may be only
        // what an earlier fault has held up, unless those threads have never once arrived.
        let is_held_up = is_late && suspect.finding.kind() == Kind::Deadlock;
        // A race may have kept away the threads that are absent.
        let has_race = of_kind(Kind::Race).any(|it| family[it.0] == family[index]);
        let force = |it: &Clue| match it.says {
            Says::Arrivers { expected, threads } if threads > expected => Evidence::Count,
            Says::Arrivers { .. } => Evidence::Clue,
            Says::ArrivesTwice { .. } if !is_late => Evidence::Symptom,
            Says::ArrivesTwice { .. } => Evidence::None,
            Says::Absent { .. } if has_race => Evidence::None,
            _ if is_held_up => Evidence::None,
            _ => Evidence::Clue,
        };
        let skip = suspect
            .skip
            .filter(|it| !matches!(it.omission, Omission::Arrival));
        let evidence = (suspect.clues.iter().map(force)).chain(skip.map(|_| Evidence::Clue));
        let rank = (evidence.min().unwrap_or(Evidence::None), is_late, index);
        let lead = leads.entry(family[index]).or_insert(rank);
        *lead = rank.min(*lead);
    }
    // Arrivals that are missing for no known reason may be those of the threads that hang there.
    for (root, (evidence, _, lead)) in &mut leads {
        let mut members = (0..suspects.len()).filter(|&it| family[it] == *root);
        if *evidence == Evidence::None
            && suspects[*lead].finding.rule == Rule::MissingArrivals
            && let Some(hopeless) = members.find(|&it| suspects[it].is_hopeless())
        {
            *lead = hopeless;
        }
    }
    let lead = |(index, family)| Some(leads[family].2).filter(|&it| it != index);
    family.iter().enumerate().map(lead).collect()
}

impl Suspect<'_> {
    /// Whether it is of a barrier that would lack threads even if every other wait ended.
    fn is_hopeless(&self) -> bool {
        match &self.fault.violation {
            Violation::AbandonedBarrier(_) => true,
            Violation::Deadlock(it) => it.waiters[0].is_forsaken,
            _ => false,
        }
    }

    fn earlier(&self) -> impl Iterator<Item = FaultKey> {
        self.story.iter().flat_map(|it| it.earlier.iter().copied())
    }

    /// Whether the first site of another lies between two of its own in the source.
    fn surrounds(&self, other: &Self) -> bool {
        let Some(middle) = other.finding.sites.first().and_then(|it| it.place.source()) else {
            return false;
        };
        let sources = (self.finding.sites.iter()).filter_map(|it| it.place.source());
        let mut near = sources.filter(|it| it.file == middle.file);
        near.clone().any(|it| it.line < middle.line) && near.any(|it| it.line > middle.line)
    }

    fn races_with_waiter_of(&self, other: &Self) -> bool {
        let (Violation::Race(race), Violation::Deadlock(deadlock)) =
            (&self.fault.violation, &other.fault.violation)
        else {
            return false;
        };
        let waiters = &deadlock.waiters[0].threads;
        waiters.contains(&race.earlier.0) || waiters.contains(&race.later.0)
    }

    /// The barriers in its history, but for that of `__syncthreads`, which most histories have.
    fn touched(&self) -> impl Iterator<Item = BarrierId> {
        let steps = self.story.iter().flat_map(|it| &it.trace);
        let asides = self.story.map_or(&[][..], |it| &it.asides);
        let in_steps = steps.filter_map(move |entry| match entry {
            Entry::Step(step) if asides.contains(&step.serial) => None,
            Entry::Step(step) if !matches!(step.action, Action::Init { .. }) => step.barrier_id(),
            _ => None,
        });
        let told = self.story.iter().flat_map(|it| it.barriers.iter().copied());
        told.chain(in_steps.filter(|it| !matches!(it, BarrierId::Named(_, 0))))
    }

    fn own_ties(&self) -> Vec<Tie> {
        let mut ties = vec![Tie::After(self.fault.key())];
        if let Violation::NeverInitialized(_) = self.fault.violation {
            ties.push(Tie::Uninitialized);
        }
        match self.finding.kind() {
            Kind::Deadlock => ties.push(Tie::Stuck),
            Kind::Trap => {}
            _ => ties.extend(
                self.finding
                    .sites
                    .iter()
                    .map(|site| match site.place.source() {
                        Some(source) => Tie::Source(source.clone()),
                        None => Tie::Instruction(site.place.ptx_line),
                    }),
            ),
        }
        ties
    }
}

/// Disjoint sets of findings.
struct Families(Vec<usize>);

impl Families {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[b] = a;
    }
}
