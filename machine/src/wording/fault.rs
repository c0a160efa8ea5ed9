//! Faults, apart from races and deadlocks.

use super::{Account, Words, counted, decided};
use crate::EventKind as Kind;
use crate::observe::{BadOperands, Fault, Sink, Violation};
use crate::ptx::ir::Op;
use crate::ptx::ir::{MbarrierAction, Space};
use crate::setup::{BadAddress, Cell, WARP, owner};
use crate::state::MbarrierState;

impl Words<'_> {
    pub(super) fn account(self, fault: &Fault) -> Account {
        use Violation::*;
        let agent = fault.parties[0].agent;
        let other = fault.parties.get(1).map_or(agent, |it| it.agent);
        // Most faults are one thing that one agent does.
        let alone = |does: String| Account::new(format!("{agent} {does}")).role(Kind::Other, does);
        match fault.violation {
            Race(ref race) => self.race(race, agent),
            Deadlock(ref deadlock) => self.deadlock(deadlock),
            Trap if self.0.features.grid_workspace && self.0.layout.grid_workspace == 0 => alone("executes `trap`".into())
                .note("`grid.sync()` traps unless the launch is cooperative, and this one is not: `check` takes `--cooperative`"),
            Trap => alone("executes `trap`".into()),
            Assertion(ref it) => Account::new(it.message.clone()).role(Kind::Other, "fails here"),
            Address(address) => alone(self.bad_address(address)),
            NoSuchBranch { index, targets } => alone(format!("takes branch {index} of a list of {targets}")),
            DoubleFree(it) => alone(format!("frees {}, which has been freed", self.name(it))),
            NotFromMalloc(it) => alone(format!("frees {}, an address which `malloc` did not give", self.name(it))),
            NotAFunction(address) => alone(format!("calls {address:#x}, which is not a function")),
            Unwritten { sink, .. } if fault.parties.get(1).is_some_and(|it| matches!(self.0.op(it.point.pc), Op::Warp(_))) => {
                alone(match sink {
                    Sink::Decision(decision) => format!("lets a value from a lane that took no part in a shuffle decide {}", decided(decision)),
                    Sink::GlobalMemory => "stores to global memory what came from a lane that took no part in a shuffle".into(),
                })
                .role(Kind::Other, "last got such a value here")
                .note("a lane that has exited, or is not in the mask, gives an undefined value")
            }
            Unwritten { sink, read } => {
                let source = read.map_or("its stack".to_owned(), |it| self.name(it));
                let does = match sink {
                    Sink::Decision(decision) => format!("lets memory that nothing wrote decide {}", decided(decision)),
                    Sink::GlobalMemory if fault.parties.len() == 1 && read.is_some() => {
                        format!("copies {source} to global memory, though that is unwritten or was computed from unwritten memory")
                    }
                    Sink::GlobalMemory => "stores to global memory what came from memory that nothing wrote".into(),
                };
                alone(does)
                    .role(Kind::Read, format!("last read such memory here, from {source}"))
                    .note(match read.is_some_and(|it| owner(it).is_none()) {
                        true => "allocated memory starts with whatever was there before, and not with zeros",
                        false if read.is_some_and(|it| Cell::at(it).is_some()) => "tensor memory starts with whatever was there before: let the first product leave out the old sums",
                        false => "shared and local memory start with whatever was there before, and not with zeros",
                    })
            }

            NotABarrierAddress => alone("uses an mbarrier that is not in shared memory".into()),
            BarrierOffset => {
                let (instruction, space) = match self.0.op(fault.parties[0].point.pc) {
                    Op::Tcgen05(_) => ("tcgen05.commit", "shared::cluster"),
                    _ => ("cp.async.mbarrier.arrive", "shared"),
                };
                alone(format!("gives `{instruction}` an offset in shared memory, where it takes a generic address"))
                    .note(format!("add `.{space}` to the instruction"))
            }
            NeverInitialized(it) => alone(format!("uses {} as an mbarrier, which nobody has initialised yet", self.name(it))),
            Invalidated(it) => alone(format!("uses {}, which has been invalidated", self.name(it))),
            InitNotOrdered { barrier, is_remote, is_earlier } => {
                Account::new(format!("{agent} uses {}, but its init does not happen before that", self.name(barrier)))
                    .role(Kind::Other, "uses the barrier")
                    .role(Kind::Init, "initialises it")
                    .note(match is_remote {
                        true if !is_earlier => "put a cluster barrier between the two: an arrival after the init, and a wait before the first use",
                        true => "publish the init with a releasing cluster arrival, or with `fence.mbarrier_init` before a relaxed one",
                        false => "synchronise the block between the init and the first use",
                    })
            }
            LateCommit(it) => alone(format!("commits to {}, which can be invalidated before the commit arrives", self.name(it)))
                .note("wait for the phase that the commit ends, before `mbarrier.inval`"),
            CommitAfterExit(block) => Account::new(format!("{} can exit before a commit of {agent} has arrived there", self.block(block)))
                .role(Kind::Other, "commits")
                .role(Kind::Exit, "exits")
                .note("wait for the phase that the commit ends, before the block exits"),
            InvalidatedInUse { barrier, by_operation } => {
                Account::new(format!("{agent} invalidates {} while it may still be in use", self.name(barrier)))
                    .role(Kind::Invalidate, "invalidates the barrier")
                    .role(Kind::Other, if by_operation { "issues an operation that signals it" } else { "uses it" })
                    .note("every use of a barrier, waits included, must happen before it is invalidated")
            }
            Reinitialized(it) => alone(format!("initialises {}, which is already an mbarrier", self.name(it))),
            RepeatedInit(it) => Account::new(format!("{agent} initialises {} again, with the same count and before any use", self.name(it)))
                .role(Kind::Init, "initialises it again")
                .role(Kind::Init, "initialised it here")
                .note("leave out one of the two, or put `mbarrier.inval` between them"),
            LiveAccess { barrier, writes } => alone(format!(
                "{} {}, which is an mbarrier that has not been invalidated",
                if writes { "writes" } else { "reads" },
                self.name(barrier)
            )),
            UnusedBarrier(it) => Account::new(format!("{agent} overwrites {}, an mbarrier that nothing has used or invalidated", self.name(it)))
                .role(Kind::Other, "overwrites the barrier")
                .role(Kind::Init, "initialised it here")
                .note("leave out the init, or put `mbarrier.inval` and a proxy fence before the copy"),
            Overwritten(it) => alone(format!("uses {}, an mbarrier that a copy has overwritten", self.name(it))),
            ExpectedRange { count, max } => alone(format!("initialises an mbarrier with a count of {count}, which is not from 1 to {max}")),
            ArrivalRange { barrier, count, pending } => alone(format!("arrives on {} by {count} while the pending count is {pending}", self.name(barrier))),
            IncrementRange { max } => alone(format!("raises the pending count above {max}")),
            TxRange { bytes, from, to, .. } => alone(format!(
                "{} {bytes} bytes, which takes the transaction count from {from} to {to}; the limit is {}",
                if to > from.into() { "expects" } else { "completes" },
                MbarrierState::MAX_BYTES
            )),
            DropToZero { count, expected, .. } => alone(format!("drops {count} of the {expected} expected arrivals, which leaves none")),
            NoComplete { phase, .. } => alone(format!("ends phase {phase} with a no-complete arrival")),
            UnobservedPhase { barrier, phase } => Account::new(format!(
                "{agent} arrives in phase {phase} of {}, but no wait need have seen phase {} end by then",
                self.name(barrier),
                phase - 1
            ))
            .role(Kind::Arrive, format!("arrives in phase {phase}"))
            .note("some thread must wait for each phase, and the arrivals of the next must come after that wait"),
            PeerPhase { barrier, phase } => Account::new(format!(
                "{agent} arrives in phase {phase} of {}, but only the barrier in another block need have been seen to end phase {}",
                self.name(barrier),
                phase - 1
            ))
            .role(Kind::Arrive, format!("arrives in phase {phase}"))
            .note("a block that multicasts a whole tile does not wait for its peer's producer: let each block send a part"),
            StrayBytes { barrier, phase, bytes, announces } => {
                let (kind, verb) = if announces { (Kind::Expect, "expects") } else { (Kind::Complete, "completes") };
                let (does, before) = (format!("{verb} {} in phase {phase}", counted(bytes, "byte")), phase - 1);
                Account::new(format!("{agent} {does} of {}, but no wait need have seen phase {before} end by then", self.name(barrier)))
                    .role(kind, does)
                    .note(format!("if the bytes are for phase {before}, announce all of them before an arrival that it still needs"))
                    .note(format!("if they are for phase {phase}, wait for phase {before} first"))
            }
            Lapped { awaited, open, .. } => alone(format!("waits for phase {awaited}, but the barrier is already in phase {open}")),
            CanBeLapped { barrier, awaited } => Account::new(format!(
                "{agent} waits for phase {awaited} of {}, but phase {} can end before it looks",
                self.name(barrier),
                awaited + 1
            ))
            .role(Kind::Wait, format!("waits for phase {awaited}"))
            .role(Kind::Arrive, format!("ends phase {} without it", awaited + 1))
            .note("a thread may wait only if the next phase needs its arrival, or otherwise comes after the wait"),
            LappedLane(it) => alone(format!("is a phase too late for a wait on {} that other lanes of its warp have passed", self.name(it)))
                .note("if a lane falls that far behind its warp, it waits for the wrong phase")
                .note("put `__syncwarp()` after the wait, or let only the lane that goes on wait"),
            ForeignToken => alone("waits with a token that this barrier has not given since its init".into()),
            PendingCountToken => alone("reads a pending count from a value that no no-complete arrival returned".into()),
            RemoteOperation { barrier, action } => alone(format!("{} {}, which is in another block", remote_verb(action), self.name(barrier))),

            UnstartedBlock(block) => Account::new(format!("{agent} uses the shared memory of {}, which may not have started", self.block(block)))
                .role(Kind::Other, format!("reaches into {}", self.block(block)))
                .note("pass the cluster barrier before the first remote access"),
            ExitedBlock { block, by_operation } => {
                let (by, does, advice) = match by_operation {
                    true => ("an asynchronous operation of ", "has issued the operation", "wait for the operation's barrier phase or group before the block exits"),
                    false => ("", "reaches into the block", "pass the cluster barrier between the last remote access and the exit"),
                };
                Account::new(format!("{} can exit before {by}{agent} is done with its shared memory", self.block(block)))
                    .role(Kind::Other, does)
                    .role(Kind::Exit, "exits")
                    .note(advice)
            }
            CopyOperands(operands) => alone(self.bad_operands(operands)),
            ArrivesTwice => alone("arrives at the cluster barrier twice, with no wait between".into()),
            WaitsWithoutArrival => alone("waits at the cluster barrier without having arrived".into()),

            NamedId(id) => alone(format!("uses named barrier {id}, but the ids run from 0 to 15")),
            NamedCount { id, threads } => alone(format!("gives named barrier {id} a count of {threads} threads, which is not a positive multiple of {WARP}")),
            NamedCounts { id, other: None, .. } => alone(format!("gives named barrier {id} another thread count than a lane of its warp does")),
            NamedCounts { id, threads, other: Some((warp, theirs)) } => alone(format!("gives named barrier {id} a count of {threads} threads, but warp {warp} gave it {theirs}")),
            NamedMixed { id, other_warp } => alone(format!(
                "and {} mix a reduction with another operation on named barrier {id}",
                other_warp.map_or("a lane of its warp".to_owned(), |it| format!("warp {it}"))
            )),
            Rearrival { id } => alone(format!("comes to named barrier {id} again, before it has reset since its warp's last arrival")),
            ArriveThenSync { id, warp } => Account::new(format!("warp {warp} arrives at named barrier {id} and then waits there, so one phase counts it twice"))
                .role(Kind::Sync, "waits here")
                .role(Kind::Arrive, "arrived here without waiting")
                .note("let this warp only wait, and take 32 threads off the count for it"),
            CanRearrive { id, warp } => Account::new(format!("warp {warp} can come to named barrier {id} again before it has reset"))
                .role(Kind::Sync, "comes again")
                .role(Kind::Arrive, "arrived here without waiting")
                .note("between two arrivals, wait on something that the other warps do after this barrier, or use a second id"),
            SplitBarrier => Account::new(format!("{agent} and {other} reach an aligned barrier at different instructions"))
                .role(Kind::Sync, "is at this aligned barrier")
                .role(Kind::Sync, "is at this other instruction")
                .note("if the source has one barrier here, the compiler has copied it into the arms of a branch")
                .note("`barrier.sync` without `.aligned` pairs threads by id alone"),
            UnevenRounds { .. } => Account::new(format!("{agent} and {other} reach an aligned barrier in different rounds of a loop"))
                .role(Kind::Sync, "is at this aligned barrier")
                .role(Kind::Sync, "is here too, but in another round")
                .note("give the loop the same bounds in every thread, and put the condition around the work"),
            AbandonedBarrier(block) => Account::new(format!("an aligned barrier gathers all of {}, but {other} has branched past it", self.block(block)))
                .role(Kind::Sync, "is at this aligned barrier")
                .role(Kind::Wait, "is here, and can never get there")
                .note("for some of a block's warps, use a named barrier with an id and a thread count of its own"),
            WarpMask { mask, lane } => alone(format!("runs a warp operation with mask {mask:#010x}, which leaves out its own lane {lane}")),

            PartialGroup { threads, needed } => alone(format!("runs an instruction that needs {needed} threads, and the block has only {threads} for it"))
                .note(format!("launch a multiple of {needed} threads in each block")),
            SplitCollective { has_exited, is_warpgroup } => {
                let group = if is_warpgroup { "warpgroup" } else { "warp" };
                let does = if has_exited { "exits without it" } else { "goes another way" };
                Account::new(format!("{agent} runs an instruction that needs its whole {group}, but {other} {does}"))
                    .role(Kind::Sync, format!("needs its whole {group} here"))
                    .role(Kind::Other, does)
                    .note(format!("put it only under conditions that are the same throughout the {group}"))
            }
            SplitOperands => alone("gives a `wmma` another address or stride than the rest of its warp does".into()),
            SplitDescriptors => alone("gives a `wgmma` other descriptors than the rest of its warpgroup does".into()),
            MissingWgmmaFence { is_first: true } => alone("issues its first `wgmma` with no `wgmma.fence` before it".into()),
            MissingWgmmaFence { .. } => alone("issues a `wgmma` on registers that it has used since its last `wgmma.fence`".into())
                .note("a compiler may move arithmetic past the fence: pin each register before it, with `asm volatile(\"\" : \"+f\"(d) :: \"memory\")`"),
            FragmentInFlight { writes } => alone(format!("{} a register of a `wgmma` that may still be in flight", if writes { "writes" } else { "reads" }))
                .note("commit the `wgmma`, and cover its group with `wgmma.wait_group` first"),
            UnevenRegisters([own, theirs]) => alone(format!("sets its register count to {own}, and another warp of its warpgroup to {theirs}"))
                .role(Kind::Other, format!("sets it to {theirs}")),
            RepeatedRegisters(count) => alone(format!("sets its register count to {count} again, and its warpgroup has not synchronised in between"))
                .note("leave out the second `setmaxnreg`, or synchronise the warpgroup before it"),
            RegisterDirection { from, to } => alone(format!(
                "takes its warp from {from} registers to {to} with `setmaxnreg.{}`",
                if to > from { "dec" } else { "inc" }
            )),
            TensorMemory(fault) => self.bad_tensor_use(fault, agent),
            CancelsAfterFailure => alone("asks to cancel a cluster, when its block can have seen such a request fail".into())
                .role(Kind::Other, "made the request that failed")
                .note("wait for each reply before the next request, and leave the loop at the first that is not `is_canceled`"),
            EarlyAccess { address, later, ref earlier } => self.early_access(address, later, earlier),
            RegistersUnsynchronized => alone("changes its warp's register count again, though its warpgroup has not synchronised since the last change".into()),
        }
    }

    fn bad_address(self, address: BadAddress) -> String {
        let space_name = |space| match space {
            Space::Shared => "shared",
            Space::Const => "constant",
            _ => "global",
        };
        match address {
            BadAddress::Local => "uses a local address where the instruction takes none".into(),
            BadAddress::NotShared => "uses a pointer into another space as a shared address".into(),
            BadAddress::NotGlobal => {
                "uses a pointer into shared or local memory where only global memory will do".into()
            }
            BadAddress::NoSuchRank { rank, blocks } => {
                format!("addresses the block of rank {rank} in a cluster of {blocks}")
            }
            BadAddress::Remote(it) => format!(
                "uses a `.shared::cta` instruction on {}, which is in another block",
                self.name(it)
            ),
            BadAddress::DeviceOnly(it) => format!(
                "accesses {}, which only the device can reach",
                self.name(it)
            ),
            BadAddress::Constant(it) => format!("writes {}, which is constant", self.name(it)),
            BadAddress::Freed(it) => format!("accesses {}, which has been freed", self.name(it)),
            BadAddress::NoStackTop(top) => format!(
                "restores its stack to {top:#x}, which is not within what the function has got from `alloca`"
            ),
            BadAddress::PastObject {
                start,
                len,
                offset,
                bytes,
                space,
            } => format!(
                "accesses {bytes} bytes at offset {offset} of {}, which has {len} bytes of {} memory",
                self.0.layout.name(start),
                space_name(space)
            ),
            BadAddress::NoObject {
                address,
                bytes,
                space,
            } => format!(
                "accesses {bytes} bytes at {} address {address:#x}, where there is no object",
                space_name(space)
            ),
            BadAddress::PastStack { offset, bytes, len } => format!(
                "accesses {bytes} bytes at local address {offset:#x}, beyond its stack of {len} bytes"
            ),
            BadAddress::Misaligned { address, align } => format!(
                "accesses {}, which is not aligned to {align} bytes",
                self.name(address)
            ),
            BadAddress::MisalignedLocal { offset, align } => {
                format!("accesses local address {offset:#x}, which is not aligned to {align} bytes")
            }
        }
    }

    fn bad_operands(self, operands: BadOperands) -> String {
        match operands {
            BadOperands::MapElsewhere => "gives a copy a tensor map in shared or local memory, and not in global or constant memory or a `__grid_constant__` parameter".into(),
            BadOperands::NotIn(space) => format!(
                "gives an asynchronous operation an address that is not in {} memory",
                if space == Space::Global { "global" } else { "shared" }
            ),
            BadOperands::NotOwnBlock(it) => format!("gives an asynchronous operation {}, where it takes only its own block's memory", self.name(it)),
            BadOperands::ReadsTooMuch { read, bytes } => format!("asks `cp.async` to read {read} bytes for a copy of {bytes}"),
            BadOperands::IgnoresTooMuch(bytes) => format!("asks a bulk copy to ignore {bytes} bytes at one end, where 15 is the most"),
            BadOperands::Size(bytes) => format!("issues a bulk copy or prefetch of {bytes} bytes, which is not a multiple of 16"),
            BadOperands::WithinOwnBlock => "issues a bulk copy within its own shared memory, where the destination must be in another block".into(),
            BadOperands::NoCluster => "issues an asynchronous store in a cluster of one block".into(),
            BadOperands::ReducesOwnBlock => "issues `red.async` on its own block's memory".into(),
            BadOperands::BarrierElsewhere(it) => format!("signals {}, which is not in the block that receives the data", self.name(it)),
            BadOperands::Mask { mask, blocks } => format!("multicasts with mask {mask:#b} in a cluster of {}", counted(blocks as u64, "block")),
            BadOperands::Rank { given, dimensions } => format!("gives {given} coordinates for a tensor of {dimensions} dimensions"),
            BadOperands::CornerAlignment(bytes) => format!("puts a box's corner {bytes} bytes into its row, which is no multiple of 16"),
            BadOperands::ReducedType(element) => format!("reduces a tensor of {}, a type that this operation does not take", format!("{element:?}").to_lowercase()),
            BadOperands::NegativeCorner => "stores a box whose corner is negative".into(),
        }
    }
}

fn remote_verb(action: MbarrierAction) -> &'static str {
    match action {
        MbarrierAction::Init { .. } => "initialises",
        MbarrierAction::Invalidate => "invalidates",
        MbarrierAction::CheckLayout { .. } => "asks for the layout of",
        MbarrierAction::Test { .. } => "waits on",
        MbarrierAction::TrackCpAsync { .. } => "ties its `cp.async` operations to",
        MbarrierAction::Arrive {
            no_complete: true, ..
        } => "makes a no-complete arrival on",
        MbarrierAction::Arrive { token: Some(_), .. } => "takes a token from",
        _ => "uses a `.shared::cta` instruction on",
    }
}
