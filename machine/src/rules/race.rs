//! Judges each access against the earlier accesses to its bytes (`model.morally-strong`, PTX 8.7).
//!
//! Two conflicting accesses race unless they are morally strong, or related in causality order.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Access, Rules, dependent, idioms, tensor_core};
use crate::Rule;
use crate::observe::{Fault, Outcome, Party, Race, Violation};
use crate::order::{Extent, Knowledge, Origin, Record, Stamp};
use crate::ptx::ir::{Proxy, Scope};
use crate::setup::{BlockId, Cell, Counter, Point, Setup, ThreadId, WARP, WARPGROUP, owner};
use crate::state::{
    Block, Class, Effect, MbarrierState, Memory, Performer, TensorOp, Thread, Window, World,
};
use crate::tensor_map::MAP_ALIGN;

/// The parts of a world that an access is judged against and recorded in.
pub(super) struct Judge<'a> {
    setup: &'a Setup<'a>,
    memory: &'a mut Memory,
    blocks: &'a mut Window<Rc<Block>>,
    mbarriers: &'a mut BTreeMap<u64, Rc<MbarrierState>>,
    faults: Vec<Fault>,
    heeds_observers: &'a mut bool,
}

/// Lends `judge` a judge and the threads, and reports what it finds.
#[inline]
pub(super) fn with_judge<T>(
    rules: &mut Rules,
    judge: impl FnOnce(&mut Judge, &Window<Rc<Thread>>) -> T,
) -> T {
    let World {
        threads,
        blocks,
        memory,
        mbarriers,
        ..
    } = rules.world;
    let mut it = Judge {
        setup: rules.setup,
        memory,
        blocks,
        mbarriers,
        faults: Vec::new(),
        heeds_observers: &mut rules.findings.heeds_observers,
    };
    let result = judge(&mut it, threads);
    let faults = it.faults;
    if !faults.is_empty() {
        faults.into_iter().for_each(|fault| rules.report(fault));
    }
    result
}

/// Judges and records a thread's own access.
#[inline]
pub(super) fn judge_thread(rules: &mut Rules, access: &Access) -> Outcome<()> {
    if rules.setup.features.products && !access.class.writes() && owner(access.start()).is_some() {
        rules.world.thread_mut(access.by.start).has_read_shared = true;
    }
    with_judge(rules, |judge, threads| {
        let origin = threads[access.by.start as usize].origin(&judge.setup.shape);
        judge.access(&[origin], access)
    })
}

impl Judge<'_> {
    pub fn access(&mut self, origins: &[Origin], access: &Access) -> Outcome<()> {
        let (setup, class, owner) = (self.setup, access.class, owner(access.start()));
        let mut inits = Vec::new();
        if let Some(owner) = owner {
            // A pair frees its tensor memory together, and either block may exit at once.
            if class.performer != Performer::TensorCore(TensorOp::Deallocation) {
                (origins.iter()).for_each(|it| self.visit(it, owner, class.proxy == Proxy::Async));
            }
            if !self.mbarriers.is_empty() {
                inits = self.avoid_barriers(&origins[0], access)?;
            }
        }
        if let Some(trail) = setup.prerequisite {
            self.faults
                .extend(dependent::race(setup, trail, &origins[0], access));
        }
        let records = origins.iter().map(|it| it.record);
        let mut races: Vec<(Race, &Origin, Record)> = Vec::new();
        let (ranges, thread) = (&access.ranges, origins[0].record.thread);
        self.memory
            .record(ranges, class, records, |address, earlier| {
                let strength_with =
                    |block| Strengths::of(setup, (earlier.class, block), (access, thread));
                if strength_with(earlier.class.strong.and_then(|it| it.block)) == Strengths::Atomic
                {
                    return;
                }
                for (origin, record) in (origins.iter())
                    .flat_map(|it| earlier.records().map(move |record| (it, record)))
                {
                    let strength = match earlier.class.strong {
                        Some(_) => strength_with(Some(setup.shape.block_of(record.thread))),
                        None => Strengths::Weak,
                    };
                    if strength == Strengths::Atomic {
                        continue;
                    }
                    let pair = Pair {
                        origin,
                        address,
                        owner,
                        later: class,
                        earlier: earlier.class,
                        record,
                        knowledge: origin.knowledge_in(owner, record.stamp),
                    };
                    let Some(rule) = pair.broken_rule(setup, strength) else {
                        continue;
                    };
                    if rule == Rule::MissingProxyFence && inits.contains(&record.point) {
                        continue;
                    }
                    let rule = idioms::narrowed(setup, rule, &pair);
                    let could_be_observed = earlier.class.writes() && pair.knowledge > Knowledge::Concurrent;
                    let is_known = |(race, _, other): &(Race, _, Record)| {
                        (race.rule, other.point) == (rule, record.point)
                            // Each strong store may yet turn out to have been observed.
                            && earlier.class.strong.is_none_or(|it| {
                                race.address == address
                                    && (it.is_atomic || !could_be_observed || other.thread == record.thread)
                            })
                    };
                    if !races.iter().any(is_known) {
                        let race = Race {
                            rule,
                            address,
                            later: (origin.record.thread, class),
                            earlier: (record.thread, earlier.class),
                            knowledge: pair.knowledge,
                            splits_update: strength == Strengths::SplitUpdate,
                        };
                        races.push((race, origin, record));
                    }
                    // The others wrote the same value too, and a whole grid may have.
                    if matches!(rule, Rule::SameValue | Rule::SameCopy) {
                        break;
                    }
                }
            });
        for (race, origin, record) in races {
            if !self.follows_a_read_of(&record, &race, origin) {
                let parties = [(*origin).into(), Party::of(&record, &setup.shape)];
                self.faults.push(Fault::new(Violation::Race(race), parties));
            }
        }
        Ok(())
    }

    /// Whether the later access follows a strong read that has observed the earlier, a strong
    /// write. That too is causality order (PTX 8.9.5).
    fn follows_a_read_of(&mut self, write: &Record, race: &Race, origin: &Origin) -> bool {
        let (earlier, later) = (race.earlier.1, race.later.1);
        let is_observer =
            |read| origin.knowledge_in(owner(race.address), read) == Knowledge::Ordered;
        let could = race.knowledge > Knowledge::Concurrent
            && earlier.strong.is_some()
            && earlier.writes()
            && (earlier.proxy, later.proxy) == (Proxy::Generic, Proxy::Generic);
        *self.heeds_observers |= could;
        let bytes = earlier.strong.map_or(1, |it| it.scalar_bytes);
        let scalar = (race.address & !(u64::from(bytes) - 1), bytes);
        could
            && (self.memory.observations(scalar))
                .is_some_and(|it| it.observers(write).any(is_observer))
    }

    /// Notes a use of `owner`'s shared memory, which that block must have started for and must
    /// outlive, unless it is by one of its own threads (PTX 5.1.7).
    #[inline]
    pub fn visit(&mut self, origin: &Origin, owner: BlockId, is_bulk: bool) {
        if !is_bulk
            && self
                .setup
                .shape
                .threads_of(owner)
                .contains(&origin.record.thread)
        {
            return;
        }
        let block = Rc::make_mut(&mut self.blocks[owner as usize]);
        block.outside_uses.insert(origin.record);
        if block.started.is_some_and(|it| !origin.follows(it)) {
            let violation = Violation::UnstartedBlock(owner);
            self.faults.push(Fault::new(violation, [(*origin).into()]));
        }
    }

    /// Checks that an access leaves live barriers alone. If a copy overwrites some that nothing has
    /// used, they end there, and their inits are given: one finding says all about those.
    fn avoid_barriers(&mut self, origin: &Origin, access: &Access) -> Outcome<Vec<Point>> {
        let (writes, mut inits) = (access.class.writes(), Vec::new());
        // A tile has hundreds of ranges, and seldom a barrier between its first byte and its last.
        if let ranges @ [first, _, ..] = &access.ranges[..] {
            let span = (ranges.iter()).fold(first.clone(), |all, it| {
                all.start.min(it.start)..all.end.max(it.end)
            });
            if self
                .mbarriers
                .range(span.start & !7..span.end)
                .next()
                .is_none()
            {
                return Ok(inits);
            }
        }
        for range in &access.ranges {
            let overlapping = self.mbarriers.range_mut(range.start & !7..range.end);
            for (&barrier, state) in overlapping.filter(|(_, it)| it.live) {
                if !(writes && access.class.is_asynchronous() && state.uses.is_empty()) {
                    return Err(Violation::LiveAccess { barrier, writes }.into());
                }
                let state = Rc::make_mut(state);
                (state.live, state.is_overwritten) = (false, true);
                inits.push(state.init.point);
                let parties = [(*origin).into(), Party::of(&state.init, &self.setup.shape)];
                (self.faults).push(Fault::new(Violation::UnusedBarrier(barrier), parties));
            }
        }
        Ok(inits)
    }
}

/// How near two accesses come to being morally strong.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strengths {
    /// One is weak, or they go by different proxies.
    Weak,
    TooNarrow,
    /// The host's memory would let one come in the middle of the other (PTX 8.1.1).
    SplitUpdate,
    MixedSizes,
    /// A read of a byte or two, and a read-modify-write of their word.
    Subword,
    Atomic,
}

impl Strengths {
    /// The earlier one is by a thread of `block`, or else of the farthest block of the grid.
    #[inline]
    fn of(
        setup: &Setup,
        (earlier, block): (Class, Option<BlockId>),
        (access, thread): (&Access, ThreadId),
    ) -> Self {
        let later = access.class;
        let Some((a, b)) = earlier.strong.zip(later.strong) else {
            return Self::Weak;
        };
        let here = b.block.unwrap_or_else(|| setup.shape.block_of(thread));
        let distance = match block {
            Some(there) => setup.shape.distance(there, here),
            None if setup.shape.is_host(here) => Scope::System,
            None => Scope::Device,
        };
        let has_update = earlier.effect != Effect::Write || later.effect != Effect::Write;
        if earlier.proxy != later.proxy {
            Self::Weak
        } else if distance > a.scope.min(b.scope) {
            Self::TooNarrow
        } else if access.mapped
            && distance == Scope::System
            && (earlier.writes() && later.writes() && has_update)
        {
            Self::SplitUpdate
        // Two read-modify-writes stay whole even if they overlap only in part (PTX 8.7.2).
        } else if a.scalar_bytes != b.scalar_bytes && !(a.is_atomic && b.is_atomic) {
            let (narrow, wide) = if a.is_atomic { (b, a) } else { (a, b) };
            let narrow_reads = !(earlier.writes() && later.writes());
            match (narrow.scalar_bytes, wide.scalar_bytes) {
                (..4, 4) if wide.is_atomic && narrow_reads => Self::Subword,
                _ => Self::MixedSizes,
            }
        } else {
            Self::Atomic
        }
    }
}

/// Two conflicting accesses that are not morally strong.
pub(super) struct Pair<'a> {
    pub origin: &'a Origin<'a>,
    pub address: u64,
    /// The block whose shared memory they are in.
    pub owner: Option<BlockId>,
    pub later: Class,
    pub earlier: Class,
    pub record: Record,
    pub knowledge: Knowledge,
}

impl Pair<'_> {
    #[inline]
    fn broken_rule(&self, setup: &Setup, strength: Strengths) -> Option<Rule> {
        let (earlier, later, view) = (self.earlier, self.later, self.origin.view);
        if let Performer::TensorCore(op) = earlier.performer
            && Cell::at(self.address).is_some()
        {
            return tensor_core::broken_rule(self, op);
        }
        if later.proxy == Proxy::Async
            && matches!(earlier.proxy, Proxy::Generic | Proxy::Async)
            && (view.is_fenced_for_async(self.owner, self.record.stamp)
                || self.owner.is_some()
                    && !earlier.writes()
                    && view.covers(Extent::AsyncReads, self.record.stamp))
        {
            return None;
        }
        if self.knowledge == Knowledge::Ordered {
            return self.missing_proxy_fence(setup);
        }
        // A buffer's last use was to be filled by a copy, and to be read.
        let is_refill = later.is_asynchronous()
            && later.writes()
            && (!earlier.writes() || earlier.is_asynchronous());
        Some(
            match (self.knowledge.max(self.best_known_share(setup)), strength) {
                (Knowledge::Ordered, _) => Rule::WgmmaShare,
                (Knowledge::Misscoped, _) if is_refill => Rule::ScopeReuse,
                (Knowledge::Misscoped, _) | (_, Strengths::TooNarrow | Strengths::SplitUpdate) => {
                    Rule::NarrowScope
                }
                (_, Strengths::MixedSizes) => Rule::MixedSizes,
                (_, Strengths::Subword) => Rule::Subword,
                _ if earlier.is_asynchronous() || later.is_asynchronous() => Rule::CopyInFlight,
                _ => Rule::Unordered,
            },
        )
    }

    /// The rule that accesses break although base causality order relates them (PTX 8.9.5).
    #[inline]
    fn missing_proxy_fence(&self, setup: &Setup) -> Option<Rule> {
        let (earlier, later) = (self.earlier, self.later);
        match (earlier.proxy, later.proxy) {
            (_, Proxy::NonCoherent) => Some(Rule::NonCoherent),
            (Proxy::NonCoherent, _) => Some(Rule::NonCoherentThenWrite),
            (_, Proxy::TensorMap) => {
                let block = setup.shape.block_of(self.origin.record.thread);
                // The byte is in the first half of its map, or in the second.
                let half = self.address & !(MAP_ALIGN - 1);
                let mut maps = [half, half - MAP_ALIGN]
                    .map(|it| Extent::TensorMap(block, it))
                    .into_iter();
                let is_fenced = maps.any(|it| self.origin.view.covers(it, self.record.stamp));
                (!is_fenced).then_some(Rule::MissingProxyFence)
            }
            (Proxy::Generic, Proxy::Async) if earlier.is_asynchronous() && !later.writes() => {
                Some(Rule::CopyThenBulk)
            }
            (Proxy::Generic, Proxy::Async) if earlier.writes() => Some(Rule::MissingProxyFence),
            (Proxy::Generic, Proxy::Async) => Some(Rule::ReadThenBulk),
            // The completion of an asynchronous operation includes a fence (PTX 9.7.9.25.2).
            (_, Proxy::Generic) | (Proxy::Async | Proxy::TensorMap, Proxy::Async) => None,
        }
    }

    /// If the earlier access is one warp's share of a `wgmma`, the most that the later one knows of
    /// any warp's share.
    fn best_known_share(&self, setup: &Setup) -> Knowledge {
        if self.earlier.performer != Performer::Product {
            return Knowledge::Concurrent;
        }
        let warps = (setup.shape.group_of(self.record.thread, WARPGROUP)).step_by(WARP as usize);
        let share = |warp| Stamp {
            slot: setup.slots.of(Counter::Wgmma(warp)),
            ..self.record.stamp
        };
        let known = warps.map(|warp| self.origin.knowledge_in(self.owner, share(warp)));
        known.fold(Knowledge::Concurrent, Knowledge::max)
    }
}
