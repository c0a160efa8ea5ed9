//! Finds the objects on which the order of steps can matter.
//!
//! The reduced search assumes that steps commute, and takes each as it comes. Here that assumption
//! is held against every footprint: a step must follow, in every schedule, each earlier step that
//! it does not commute with. An object on which one does not becomes *contended*.
//!
//! Weak accesses need no such check, since two that do not commute are a race.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::execution::Execution;
use super::misses::Misses;
use super::{Gate, Search};
use crate::observe::{Pending, Update};
use crate::order::{Digest, Fingerprint, Origin, Records, Stamp};
use crate::rules::{Access, BarrierOperation, Footprint, Taken, Touch};
use crate::setup::{BlockId, Setup, ThreadId, owner, shared_address};
use crate::state::{Accesses, Actor, Awaited, Effect, MbarrierState, Recall, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    /// The aligned four bytes at a physical address.
    Word(u64),
    Mbarrier(u64),
    NamedBarrier(BlockId, u32),
    RegisterPool(BlockId),
    TensorColumns(BlockId),
    FenceScOrder,
}

impl Object {
    /// That of a touch, unless it has none or is an access.
    fn of(touch: &Touch) -> Option<Self> {
        match *touch {
            Touch::Mbarrier(address, _) => Some(Self::Mbarrier(address)),
            Touch::NamedBarrier(block, id) => Some(Self::NamedBarrier(block, id)),
            Touch::RegisterPool { block, .. } => Some(Self::RegisterPool(block)),
            Touch::TensorColumns(block) => Some(Self::TensorColumns(block)),
            Touch::ScFence => Some(Self::FenceScOrder),
            // These two are choices wherever they have several outcomes.
            Touch::ActiveLanes | Touch::Unstarted => None,
            Touch::Memory(_) | Touch::Stack(_) | Touch::Issue => None,
        }
    }
}

/// Whether a touch could be on a contended object.
pub(super) fn synchronizes(touch: &Touch) -> bool {
    match touch {
        Touch::Memory(access) => access.class.strong.is_some(),
        // The order of these matters only to stale values, which is checked where one is ruled out.
        Touch::ScFence => false,
        _ => Object::of(touch).is_some(),
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Contention {
    /// Those on which the order of steps is a choice, sorted.
    objects: Vec<Object>,
    /// The words and mbarriers among them on which it is a choice too which writes are missed.
    recalled: Rc<BTreeSet<u64>>,
    /// Whether an update there may pass one of its kind that could have run later.
    pub(super) swaps: bool,
}

impl Contention {
    pub(super) fn recall(&self) -> Recall {
        match self.recalled.is_empty() {
            true => Recall::Nothing,
            false => Recall::Words(self.recalled.clone()),
        }
    }

    /// The contended words whose reads give the newest write.
    pub(super) fn unrecalled_words(&self) -> impl Iterator<Item = u64> {
        self.objects.iter().filter_map(|it| match *it {
            Object::Word(word) if !self.recalled.contains(&word) => Some(word),
            _ => None,
        })
    }

    /// Whether clusters can tell in which order they ran.
    pub(super) fn spans_clusters(&self) -> bool {
        self.objects.iter().any(|it| match *it {
            Object::Word(address) => owner(address).is_none(),
            Object::FenceScOrder => true,
            _ => false,
        })
    }

    /// Whether something may keep an access from coming first.
    fn can_keep_back(&self, search: &Search) -> bool {
        self.objects.len() > 1 || has_unclocked_waits(search)
    }

    /// Whether something may keep an update from running before one of its kind. A cycle can be broken
    /// at any access that may miss a write, so it takes a second step that cannot.
    fn needs_swaps(&self, search: &Search, misses: &Misses) -> bool {
        let has_barriers = self.objects.iter().any(|it| !matches!(it, Object::Word(_)));
        let has_others = has_barriers || misses.has_held || has_unclocked_waits(search);
        misses.swapped.len() + usize::from(has_others) > 1
    }

    /// The words on which a pass has shown that stale values can matter, and has tried none.
    pub(super) fn overlooked(&self, search: &Search, misses: &Misses) -> impl Iterator<Item = u64> {
        let words = misses.words(self.can_keep_back(search), self.needs_swaps(search, misses));
        words.filter(|it| !self.recalled.contains(it))
    }

    /// Takes those in, and says whether there is more to try.
    pub(super) fn recall_more(&mut self, search: &Search, misses: &Misses) -> bool {
        let words = Vec::from_iter(self.overlooked(search, misses));
        let begins_swaps = !self.swaps && self.needs_swaps(search, misses);
        self.swaps |= begins_swaps;
        self.add(
            words
                .iter()
                .map(|&address| match misses.is_mbarrier(address) {
                    true => Object::Mbarrier(address),
                    false => Object::Word(address),
                }),
        );
        Rc::make_mut(&mut self.recalled).extend(&words);
        begins_swaps || !words.is_empty()
    }

    fn add(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.objects.extend(objects);
        self.objects.sort_unstable();
        self.objects.dedup();
    }

    fn has(&self, object: Object) -> bool {
        self.objects.binary_search(&object).is_ok()
    }

    #[inline]
    pub(super) fn includes(&self, touch: &Touch) -> bool {
        match touch {
            _ if self.objects.is_empty() => false,
            Touch::Memory(access) if access.class.strong.is_none() => false,
            Touch::Memory(access) => access.ranges.iter().any(|range| {
                let first =
                    (self.objects).partition_point(|&it| it < Object::Word(range.start & !3));
                matches!(self.objects.get(first), Some(&Object::Word(it)) if it < range.end)
            }),
            _ => Object::of(touch).is_some_and(|it| self.has(it)),
        }
    }
}

/// Whether threads may wait for room on the card, or for an exit. No clock holds that order.
fn has_unclocked_waits(search: &Search) -> bool {
    search.setup.shape.clusters() > search.setup.occupancy.clusters
        || search.findings.has_awaited_exit
}

/// What a pass of the reduced search has found out.
#[derive(Default)]
pub(super) struct Learnt {
    /// Whether anything is being checked. A schedule that is only run again is not.
    pub is_checking: bool,
    discovered: BTreeSet<Object>,
    pub misses: Misses,
    /// Each contended word with each thread that has used it strongly, in any pass.
    pub users: BTreeSet<(u64, ThreadId)>,
    /// Whether this pass may have forgotten writes that a new user could have read.
    has_new_user: bool,
    /// The scalars on which a write has ended a release sequence, in any pass.
    pub overwritten: BTreeSet<u64>,
}

impl Learnt {
    pub fn must_restart(&self) -> bool {
        !self.discovered.is_empty() || self.has_new_user
    }

    pub fn note_user(&mut self, word: u64, id: ThreadId, is_recalled: bool) {
        self.has_new_user |= self.users.insert((word, id)) && is_recalled;
    }

    /// Moves the objects that have turned out to be contended into `contention`.
    pub fn hand_over(&mut self, contention: &mut Contention) {
        contention.add(std::mem::take(&mut self.discovered));
        self.has_new_user = false;
    }
}

/// The steps on uncontended objects that a later step may fail to commute with. For memory, the
/// world's own history of accesses serves.
#[derive(Clone, Default)]
pub(super) struct Audit {
    phases: BTreeMap<u64, Rc<PhaseAudit>>,
    pools: BTreeMap<BlockId, Rc<PoolAudit>>,
}

/// Updates of an mbarrier commute as long as each can fall in one phase only.
#[derive(Clone, Default)]
struct PhaseAudit {
    /// Those that belong to the open phase only if one of its arrivals follows them, and that none
    /// has followed yet: expects, increments and no-complete arrivals.
    holds: Records,
    /// Tests whose answer changes when the phase ends.
    tests: Records,
}

/// Requests for registers commute if all succeed, unless one's warp later feeds another.
#[derive(Clone, Default)]
struct PoolAudit {
    requests: Records,
    /// Those that a warp has followed which then gave up registers.
    repaid: Records,
}

impl Audit {
    /// Drops what it holds of the blocks before `first`.
    pub fn forget_before(&mut self, first: BlockId) {
        self.phases = self.phases.split_off(&shared_address(first, 0));
        self.pools = self.pools.split_off(&first);
    }
}

impl Fingerprint for Audit {
    fn digest(&self, into: &mut impl Digest) {
        let Self { phases, pools } = self;
        let phases = phases.iter().map(|(&address, audit)| {
            let PhaseAudit { holds, tests } = &**audit;
            (address, [holds, tests])
        });
        let pools = pools.iter().map(|(&block, audit)| {
            let PoolAudit { requests, repaid } = &**audit;
            (block.into(), [requests, repaid])
        });
        into.set(phases.chain(pools), |into, (key, lists)| {
            into.put(key);
            lists.iter().for_each(|it| it.digest(into));
        });
    }
}

fn contend(search: &mut Search, object: Object) {
    if !matches!(&search.gate, Gate::Contended(it) if it.has(object)) {
        search.learnt.discovered.insert(object);
    }
}

pub(super) fn contend_fences(search: &mut Search) {
    contend(search, Object::FenceScOrder);
}

/// Whether a touch is taken as it comes, on the assumption that it commutes.
fn is_assumed(search: &Search, touch: &Touch) -> bool {
    let is_contended = matches!(&search.gate, Gate::Contended(it) if it.includes(touch));
    // Only some of the words of a wide access may be.
    let is_wide = |it: &Access| !matches!(&it.ranges[..], [it] if it.end <= (it.start & !3) + 4);
    synchronizes(touch) && (!is_contended || matches!(touch, Touch::Memory(it) if is_wide(it)))
}

/// Checks a step that is about to be taken. If it `is_blocking`, it is a test of an mbarrier that
/// its thread would repeat until it succeeds. Gives the epochs of the mbarriers that it updates.
#[inline]
pub(super) fn before(
    search: &mut Search,
    run: &mut Execution,
    actor: Actor,
    step: &Footprint,
    is_blocking: bool,
) -> Epochs {
    let mut epochs = Epochs::new();
    if !search.learnt.is_checking {
        return epochs;
    }
    let (setup, Execution { world, audit, .. }) = (search.setup, run);
    for touch in &step.touches {
        if let Touch::Memory(access) = touch
            && !world.memory.strong.is_empty()
            && access.class.writes()
        {
            note_overwritten(&mut search.learnt, world, access);
        }
        if !is_assumed(search, touch) {
            continue;
        }
        let origin = match actor {
            Actor::Thread(_) => world.thread(step.lanes[0]).origin(&setup.shape),
            Actor::Async(id) => {
                Footprint::origins(setup, world, id, &world.in_flight[&id], true)[0]
            }
        };
        let follows = |stamp| origin.follows(stamp) || any_lane_follows(setup, world, step, stamp);
        let commutes = match *touch {
            Touch::Memory(ref access) => {
                check_access(search, world, &origin, access);
                true
            }
            Touch::Mbarrier(address, operation) => {
                world.live_mbarrier(address).is_none_or(|barrier| {
                    let audit = &mut audit.phases;
                    let commutes = match operation {
                        BarrierOperation::Test(awaited) => {
                            Rc::make_mut(audit.entry(address).or_default())
                                .tests
                                .insert(origin.record);
                            test_commutes(barrier, &origin, awaited, address, is_blocking)
                        }
                        BarrierOperation::Update {
                            update,
                            reads_pending,
                        } => {
                            epochs.push((address, barrier.epoch));
                            note_holds(audit, address, &origin, update);
                            !reads_pending && update_commutes(barrier, &origin, update)
                        }
                        // The rules ask that these follow every use, and that every use follows an init.
                        BarrierOperation::Init(..) | BarrierOperation::Invalidate => {
                            audit.remove(&address);
                            true
                        }
                        BarrierOperation::Use => true,
                    };
                    if !commutes {
                        search.suspects.insert(origin.record.thread);
                    }
                    commutes
                })
            }
            // Arrivals commute within a phase, so it is enough that the phase is certain.
            Touch::NamedBarrier(block, id) => (world.blocks[block as usize].named.get(&id))
                .is_none_or(|it| it.previous.iter().all(|it| follows(it.1.stamp))),
            Touch::RegisterPool { block, grows } => {
                let audit = Rc::make_mut(audit.pools.entry(block).or_default());
                let follows_all = |records: &Records| records.iter().all(|it| follows(it.stamp));
                if grows {
                    audit.requests.insert(origin.record);
                    follows_all(&audit.repaid)
                } else if follows_all(&audit.requests) {
                    audit
                        .requests
                        .iter()
                        .for_each(|&it| audit.repaid.insert(it));
                    true
                } else {
                    !audit.requests.iter().any(|it| follows(it.stamp))
                }
            }
            Touch::TensorColumns(block) => (world.blocks[block as usize].tensor_memory.iter())
                .all(|it| it.latest.is_none_or(|it| follows(it.stamp))),
            Touch::Stack(_)
            | Touch::ActiveLanes
            | Touch::Unstarted
            | Touch::ScFence
            | Touch::Issue => true,
        };
        if let Some(object) = Object::of(touch).filter(|_| !commutes) {
            contend(search, object);
        }
    }
    epochs
}

pub(super) type Epochs = smallvec::SmallVec<[(u64, u32); 1]>;

fn any_lane_follows(setup: &Setup, world: &World, step: &Footprint, stamp: Stamp) -> bool {
    (step.lanes.iter()).any(|&lane| world.thread(lane).origin(&setup.shape).follows(stamp))
}

fn note_overwritten(learnt: &mut Learnt, world: &World, access: &Access) {
    let size = access.class.strong.map(|it| it.scalar_bytes);
    let continues = access.class.effect != Effect::Write && !access.class.is_asynchronous();
    let scalars = (access.ranges.iter()).flat_map(|it| world.memory.strong_within(it.clone()));
    let is_ended = |it: &u64| !continues || size != Some(world.memory.strong[it].bytes);
    learnt.overwritten.extend(scalars.filter(is_ended));
}

/// Two strong accesses commute if both read, or if both accumulate in the same way.
fn check_access(search: &mut Search, world: &World, origin: &Origin, access: &Access) {
    let (class, mut last) = (access.class, None::<Accesses>);
    for range in &access.ranges {
        let is_open =
            |word| !matches!(&search.gate, Gate::Contended(it) if it.has(Object::Word(word)));
        let conflicts = world.memory.conflicts(range.clone(), class);
        let dependent: Vec<_> = (conflicts
            .filter(|it| it.1.class.strong.is_some() && is_open(it.0)))
        .filter(|(_, earlier)| {
            !(matches!(class.effect, Effect::Accumulate(_)) && class.effect == earlier.class.effect)
        })
        // Words that share a history need one look, and one of them makes both steps choices.
        .filter(|(_, earlier)| !last.replace(*earlier).is_some_and(|it| it.is_same(earlier)))
        .filter(|(_, earlier)| !earlier.records().all(|it| origin.follows(it.stamp)))
        .map(|(word, _)| Object::Word(word))
        .collect();
        search.learnt.discovered.extend(dependent);
    }
}

/// Whether a test would give the same answer if it came a phase earlier, or could not come then.
fn test_commutes(
    barrier: &MbarrierState,
    origin: &Origin,
    awaited: Awaited,
    address: u64,
    is_blocking: bool,
) -> bool {
    let knows_end = |back| barrier.past_end(back).is_none_or(|end| origin.follows(end));
    let by_token = matches!(awaited, Awaited::Token(_));
    match barrier.test(address, awaited) {
        _ if awaited == Awaited::PassedByWarp => false,
        // A phase earlier it would only have waited. Two earlier, its parity would have passed.
        Ok(true) if is_blocking => by_token || knows_end(2),
        Ok(true) => knows_end(1),
        Ok(false) => by_token || knows_end(1),
        Err(_) => false,
    }
}

/// Whether an update is certain to fall in the open phase, and to leave its counts in range.
fn update_commutes(barrier: &MbarrierState, origin: &Origin, update: Update) -> bool {
    let sum = |earlier, bytes: Option<u32>| earlier + u64::from(bytes.unwrap_or(0));
    // Either sum of bytes may come first.
    let most = sum(barrier.announced, update.expect).max(sum(barrier.completed(), update.complete));
    // The phase does not need an operation on no bytes, so that could fall in the next.
    barrier.has_begun_for(origin)
        && most <= MbarrierState::MAX_BYTES.into()
        && update.complete != Some(0)
}

fn note_holds(
    audits: &mut BTreeMap<u64, Rc<PhaseAudit>>,
    address: u64,
    origin: &Origin,
    update: Update,
) {
    let holds = match update.pending {
        Some(Pending::Arrive { no_complete, .. }) => {
            if let Some(audit) = audits.get_mut(&address).filter(|it| !it.holds.is_empty()) {
                Rc::make_mut(audit)
                    .holds
                    .retain(|it| !origin.follows(it.stamp));
            }
            no_complete
        }
        Some(Pending::Increment) => true,
        Some(Pending::Decrement) | None => update.expect.is_some(),
    };
    if holds {
        Rc::make_mut(audits.entry(address).or_default())
            .holds
            .insert(origin.record);
    }
}

/// Checks a failing test of an mbarrier, at which its thread goes to sleep.
pub(super) fn before_vain_test(search: &mut Search, run: &Execution, step: &Footprint) {
    if let [Touch::Mbarrier(address, BarrierOperation::Test(awaited))] = step.touches[..]
        && search.learnt.is_checking
        && let Some(barrier) = run.world.live_mbarrier(address)
    {
        let origin = run.world.thread(step.lanes[0]).origin(&search.setup.shape);
        if !test_commutes(barrier, &origin, awaited, address, false) {
            contend(search, Object::Mbarrier(address));
        }
    }
}

/// Checks a step that has just been taken, given what [`before`] gave.
#[inline]
pub(super) fn after(
    search: &mut Search,
    run: &mut Execution,
    step: &Footprint,
    epochs: Epochs,
    taken: Taken,
) {
    if taken == Taken::Halts {
        // Other orders of the operations on a barrier that is misused may hold other faults.
        (step.touches.iter().filter_map(Object::of)).for_each(|it| contend(search, it));
    }
    for (address, epoch) in epochs {
        let (barrier, audits) = (&run.world.mbarriers[&address], &mut run.audit.phases);
        let has_ended = barrier.epoch != epoch;
        let has_holds = audits.get(&address).is_some_and(|it| !it.holds.is_empty());
        let could_end_early =
            (has_ended || barrier.pending == 0) && (barrier.tx_count < 0 || has_holds);
        if could_end_early {
            contend(search, Object::Mbarrier(address));
        }
        // A test that none of the phase's updates follows could as well come after its end.
        let ended = has_ended.then(|| audits.remove(&address)).flatten();
        for late in ended.iter().flat_map(|it| it.tests.iter()) {
            if !barrier.open.follows(late.stamp) {
                search.suspects.insert(late.thread);
                contend(search, Object::Mbarrier(address));
            }
        }
    }
}
