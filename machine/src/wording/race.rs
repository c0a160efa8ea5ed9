//! Data races.

use super::tensor_core::instruction;
use super::{Account, Words, abbreviate, scope_name};
use crate::observe::Race;
use crate::order::Knowledge;
use crate::ptx::ir::{Proxy, Scope};
use crate::setup::ThreadId;
use crate::state::{Class, Effect, Performer, TensorOp};
use crate::trail::Unfinished;
use crate::{Agent, EventKind, Rule};

impl Words<'_> {
    /// `agent` makes the later access.
    pub(super) fn race(self, race: &Race, agent: Agent) -> Account {
        let (shape, name) = (&self.0.shape, self.name(race.address));
        let clause = |(thread, class): (_, Class), object: &str| {
            let by = operation(class)
                .map(|it| format!("{it} of "))
                .unwrap_or_default();
            format!("{by}{} {} {object}", shape.agent(thread), verb(class))
        };
        let role = |account: Account, class: Class, is_operation_itself: bool| {
            if let Some(operation) = operation(class).filter(|_| !is_operation_itself) {
                let does = format!("has issued {operation} that {} {name}", verb(class));
                return account.role(EventKind::Issue, does);
            }
            let kind = match class.effect {
                Effect::Read => EventKind::Read,
                Effect::Write => EventKind::Write,
                Effect::Update | Effect::Accumulate(_) => EventKind::Atomic,
            };
            account.role(kind, format!("{} {name}", verb(class)))
        };
        let (reason, advice) = self.diagnosis(race);
        let message = format!(
            "{}, {}, {reason}",
            clause(race.earlier, &name),
            clause(race.later, "it")
        );
        let account = role(
            Account::new(message),
            race.later.1,
            matches!(agent, Agent::Copy(_)),
        );
        role(account, race.earlier.1, false).note(advice)
    }

    /// A thread makes an access before it has waited for the kernel that makes an earlier one.
    pub(super) fn early_access(
        self,
        address: u64,
        (thread, later): (ThreadId, Class),
        earlier: &Unfinished,
    ) -> Account {
        let by = operation(later)
            .map(|it| format!("{it} of "))
            .unwrap_or_default();
        let (issuer, does) = (
            self.0.shape.agent(thread),
            format!("{} {}", verb(later), self.name(address)),
        );
        let (theirs, doing) = if earlier.writes {
            ("writes", "writing")
        } else {
            ("reads", "reading")
        };
        let kind = match later.writes() {
            true => EventKind::Write,
            false => EventKind::Read,
        };
        Account::new(format!("{by}{issuer} {does}, which the kernel before may still be {doing}"))
            .role(kind, does)
            .note(format!("`{}` {theirs} it at {}", abbreviate(&earlier.function), earlier.line))
            .note("pass `griddepcontrol.wait` first, which is `cudaGridDependencySynchronize()`, in this thread or in one that it waits for")
    }

    /// Why two accesses race, and what to do.
    fn diagnosis(self, race: &Race) -> (&'static str, String) {
        const NO_FENCE: &str = "with no proxy fence between them";
        let (shape, (later, earlier)) = (&self.0.shape, (race.later.1, race.earlier.1));
        let (reason, advice) = match race.rule {
            Rule::MissingProxyFence if later.proxy == Proxy::TensorMap => (
                NO_FENCE,
                "put `fence.proxy.tensormap::generic.release` after the write, at a scope that includes the copy, and the acquiring form for this map in the copy's block",
            ),
            Rule::MissingProxyFence | Rule::ReadThenBulk | Rule::BorrowedWord => (
                NO_FENCE,
                "put `fence.proxy.async` after the ordinary access, or before the asynchronous one",
            ),
            Rule::CopyThenBulk => (
                NO_FENCE,
                "put `fence.proxy.async` after the wait for the first copy",
            ),
            Rule::NarrowScope if race.splits_update => (
                "and a read-modify-write on mapped memory is not atomic between host and device",
                "let each side write only its own words, or use managed memory",
            ),
            Rule::NarrowScope | Rule::ScopeReuse | Rule::ScopeRewrite => {
                let distance =
                    shape.distance(shape.block_of(race.later.0), shape.block_of(race.earlier.0));
                let scope = scope_name(distance.max(Scope::Cluster));
                let advice =
                    format!("both the release and the acquire need {scope} scope or wider");
                return ("and the scope that should order them is too narrow", advice);
            }
            Rule::MixedSizes => (
                "and they are atomic at different sizes",
                "make both accesses at the same address and size, or order them",
            ),
            Rule::Subword => (
                "and the read takes only part of the word that is updated",
                "libcu++ does this for atomics of one or two bytes: a 32-bit atomic keeps to the manual",
            ),
            Rule::NonCoherent | Rule::NonCoherentThenWrite => (
                "and the read goes through a cache that does not see the kernel's writes",
                "use an ordinary load: `ld.global.nc` comes from `__ldg`, or from a `const __restrict__` pointer",
            ),
            Rule::WgmmaShare => (
                "and only other warps of that warpgroup have waited for their shares",
                "synchronise the four warps after `wgmma.wait_group`, or let each of them free the tile",
            ),
            Rule::SameValue => (
                "and nothing orders them, though both store the same value",
                "let one thread make the store, or make it a relaxed atomic store",
            ),
            Rule::SameCopy => (
                "and either can come first, though both copy the same bytes",
                "let one thread issue the bulk store: `elect.sync` picks one lane of a warp",
            ),
            Rule::LaneRelease => (
                "and only a `wgmma.wait_group` orders the read before the lane that frees the buffer",
                "put `__syncwarp()` between the reads and the arrival",
            ),
            Rule::CasSeed => (
                "and nothing orders them, though the read only starts a compare-and-swap loop",
                "read the first guess with a relaxed atomic load",
            ),
            Rule::SpareLoad => (
                "and nothing orders them, though the reader makes no use of the value",
                "let only the threads that store make the load, or put a barrier between the two: in Triton, `tl.debug_barrier()`",
            ),
            Rule::TileScratch => (
                "and only a shuffle or a vote comes between them",
                "cooperative groups do this for tiles wider than a warp: tiles of 32 threads or fewer keep to the manual",
            ),
            Rule::TmemFence => (
                "and no `tcgen05.fence` stands on one side of what orders them",
                "put `tcgen05.fence::before_thread_sync` before the arrival, unless that is a commit, and `tcgen05.fence::after_thread_sync` after the wait",
            ),
            Rule::TmemOrder => (
                "and only their order of issue keeps them apart",
                "the manual pipelines few pairs, such as products with one accumulator and shape: for others, commit the first and wait",
            ),
            Rule::TmemWait if earlier.writes() => (
                "and nothing waits for the store",
                "put `tcgen05.wait::st` between the store and the arrival",
            ),
            Rule::TmemWait => (
                "and only the use of the load's registers shows that it is over",
                "put `tcgen05.wait::ld` after the load",
            ),
            Rule::TmemRace => (
                "and either can come first",
                match earlier.performer {
                    Performer::TensorCore(TensorOp::Load) => {
                        "put `tcgen05.wait::ld` after the load, and then let the other operation wait for that warp"
                    }
                    Performer::TensorCore(TensorOp::Store) => {
                        "put `tcgen05.wait::st` after the store, and then let the other operation wait for that warp"
                    }
                    _ => {
                        "let one operation wait for the other: for the phase of a product's or a copy's `tcgen05.commit`, or for a warp that has passed `tcgen05.wait`"
                    }
                },
            ),
            Rule::CopyInFlight if earlier.strong.is_some() && later.strong.is_some() => (
                "and either can come first",
                "a bulk reduction goes through the async proxy, so it is atomic only with other bulk reductions: wait for it first",
            ),
            Rule::CopyInFlight => (
                "and either can come first",
                "wait for the operation's barrier phase or group first, or hold it back until the other access is over",
            ),
            _ if race.knowledge == Knowledge::Caused => (
                "and nothing orders them",
                "the threads do communicate in between, but by operations that do not release and acquire this memory",
            ),
            _ => (
                "and nothing orders them",
                "put a barrier, or a release and an acquire, between the two",
            ),
        };
        (reason, advice.to_owned())
    }
}

fn operation(class: Class) -> Option<String> {
    match class.performer {
        Performer::Thread => None,
        Performer::Copy => Some("a copy".into()),
        Performer::Product => Some("a `wgmma`".into()),
        Performer::TensorCore(op) => Some(format!("a {}", instruction(op))),
    }
}

fn verb(class: Class) -> &'static str {
    match (class.effect, class.strong) {
        _ if class.performer == Performer::TensorCore(TensorOp::Deallocation) => "frees",
        (Effect::Read, None) => "reads",
        (Effect::Read, Some(_)) => "atomically reads",
        (Effect::Write, None) => "writes",
        (Effect::Write, Some(_)) => "atomically writes",
        (Effect::Update | Effect::Accumulate(_), _) => "atomically updates",
    }
}
