//! What a verdict rests on, and what else a reader should know of it.

use rustc_hash::FxHashSet;

use super::{Words, counted};
use crate::observe::Findings;
use crate::ptx::ir::{Axis, Fence, Object, Op, Special, WarpAction};
use crate::{Remark, RemarkKind as Kind, Rule, Schedule, limits};

/// Why a replay did more, or less, than its word says.
#[derive(Clone, Copy)]
pub(crate) enum Replayed {
    EarlierRelease,
    FoundAgain,
    Gone,
}

fn remark(kind: Kind, message: impl Into<String>) -> Remark {
    Remark {
        kind,
        message: message.into(),
        place: None,
        schedules: Vec::new(),
    }
}

impl Words<'_> {
    /// `executed` tells, by `Pc`, which instructions some thread ran.
    pub fn assumptions(self, findings: &Findings, executed: &[bool]) -> Vec<Remark> {
        let (setup, mut all) = (self.0, Vec::new());
        let executed: Vec<_> = setup.reach.marked(executed).collect();
        let ran =
            |is_wanted: &dyn Fn(&Op) -> bool| executed.iter().any(|&pc| is_wanted(setup.op(pc)));
        for &rule in findings.allowed() {
            let covered = findings.keys().filter(|it| rule.covers(it.0));
            let distinct = covered.map(|(rule, it)| (rule, setup.points.sources(setup.module, it)));
            let count = FxHashSet::from_iter(distinct).len() as u64;
            let verb = if count == 1 { "was" } else { "were" };
            let message = format!(
                "`{rule}` is allowed, and {} of it {verb} left out",
                counted(count, "finding")
            );
            all.push(remark(Kind::Allowed, message));
        }
        let (shape, has_company) = (&setup.shape, setup.shape.threads() > 1);
        let is_index = |op: &Op| {
            matches!(
                op,
                Op::Special {
                    register: Special::Tid(Axis::X | Axis::Y | Axis::Z)
                        | Special::LaneId
                        | Special::WarpId,
                    ..
                }
            )
        };
        if shape.block.count() == 1 && ran(&is_index) {
            let message = "the kernel reads its thread's index, but each block has one thread";
            all.push(remark(Kind::LoneThread, message));
        }
        if shape.chosen_blocks < shape.grid.count() {
            let message = format!(
                "only {} of the {} blocks ran, so the others' faults, and races with them, are not seen",
                shape.chosen_blocks,
                shape.grid.count()
            );
            all.push(remark(Kind::BlocksLeftOut, message));
        }
        let (blocks, resident) = (
            shape.chosen_blocks,
            u64::from(setup.occupancy.clusters) * shape.cluster.count(),
        );
        let card = format!(
            "a card of {} whose registers are no limit",
            counted(setup.occupancy.sms, "multiprocessor")
        );
        if resident < blocks {
            let message = format!("blocks start in order, {resident} at a time, as on {card}");
            all.push(remark(Kind::Residency, message));
        } else if blocks > shape.cluster.count() {
            all.push(remark(
                Kind::Residency,
                format!("all {blocks} blocks run at once, as on {card}"),
            ));
        }
        if has_company {
            let message = "forward progress: every thread that has started keeps getting its turn, and a livelock that can end does";
            all.push(remark(Kind::ForwardProgress, message));
        }
        for &point in &findings.counted_polls {
            let message = "a loop that polls, and counts its rounds or reads a clock, does the same in whichever round it sees a change; one that would wait for over 64 rounds or 100 ms does not run out while other threads can move";
            let place = Some(self.place(point));
            all.push(Remark {
                place,
                ..remark(Kind::CountedLoop, message)
            });
        }
        let reads_clock = |op: &Op| {
            matches!(
                op,
                Op::Special {
                    register: Special::Clock | Special::GlobalTimer,
                    ..
                }
            )
        };
        if ran(&reads_clock) {
            let message = "a clock gives each thread one fixed series of times; what other times would lead to is not explored";
            all.push(remark(Kind::Clock, message));
        }
        for &point in &findings.padded_stores {
            let message = "the unwritten bytes that a store takes to global memory, after written ones, are padding";
            all.push(Remark {
                place: Some(self.place(point)),
                ..remark(Kind::Padding, message)
            });
        }
        for &point in &findings.unknown_branches {
            let message = "a branch on a value that the machine does not compute takes the shorter way to its function's end, and the other side is not checked";
            all.push(Remark {
                place: Some(self.place(point)),
                ..remark(Kind::UnknownBranch, message)
            });
        }
        if has_company {
            let objects = executed.iter().map(|&pc| setup.effects(pc).object);
            all.extend(memory_model(findings, objects));
        }
        if shape.block.count() > 1 && ran(&|op| matches!(op, Op::ActiveMask { .. })) {
            let message = "`activemask` gives the lone lane, or all lanes that stand at it";
            all.push(remark(Kind::ActiveMask, message));
        }
        let elects = |op: &Op| matches!(op, Op::Warp(it) if it.action == WarpAction::Elect);
        if shape.block.count() > 1 && ran(&elects) {
            all.push(remark(
                Kind::Elect,
                "`elect` picks the lowest lane, which PTX does not promise",
            ));
        }
        if findings.has_allocated {
            let message =
                "the heap never runs out, though a GPU's has 8 MiB unless the host asks for more";
            all.push(remark(Kind::Heap, message));
        }
        if ran(&|op| matches!(op, Op::Tcgen05(_))) {
            let message = "a block has its multiprocessor's tensor memory to itself, so it gets the lowest free columns and waits for no other block's";
            all.push(remark(Kind::TensorMemory, message));
        }
        if ran(&|op| matches!(op, Op::TryCancel(_))) {
            let message =
                "a request to cancel a cluster takes the first that has not started, or fails";
            all.push(remark(Kind::LaunchControl, message));
        }
        if let Some(trail) = setup.prerequisite {
            let message = "the kernel before makes the accesses of its first schedule, and its atomic words hold their last values";
            all.push(remark(Kind::Prerequisite, message));
            if ran(&|op| matches!(op, Op::Fence(Fence::AcquireTensorMap(..)))) {
                let message = "a tensor map that the kernel before has written needs no acquire after the wait";
                all.push(remark(Kind::Prerequisite, message));
            }
            if !trail.flags.is_empty() {
                let message = "to acquire any word that the kernel before has released is to acquire all of them";
                all.push(remark(Kind::Prerequisite, message));
            }
        } else if ran(&|op| matches!(op, Op::GridDependency { waits: true })) {
            let message = "no earlier kernel overlaps this one, so `griddepcontrol.wait` has nothing to wait for";
            all.push(remark(Kind::LoneKernel, message));
        }
        if setup.occupancy.registers.is_none()
            && ran(&|op| matches!(op, Op::SetMaxRegisters { .. }))
        {
            let message = "`setmaxnreg` does nothing, as ptxas drops it where neither `.maxnreg` nor `.minnctapersm` bounds the registers";
            all.push(remark(Kind::UnboundedRegisters, message));
        }
        all
    }

    /// A note for each rule with findings that are not kept.
    pub fn omissions(self, findings: &Findings) -> Vec<Remark> {
        let counts = findings.counts.iter().filter(|it| !findings.allows(*it.0));
        let omitted = counts.filter_map(|(rule, count)| {
            Some((rule, count.checked_sub(limits::FINDINGS_PER_RULE + 1)? + 1))
        });
        let note = |(rule, count)| {
            format!(
                "`{rule}` is broken at {} too",
                counted(count as u64, "more place")
            )
        };
        let unawaited = findings
            .unawaited
            .iter()
            .filter(|it| !findings.allows(**it));
        let unawaited = unawaited.map(|rule| {
            format!("`{rule}` is broken too, which is left out: nobody waits for an operation, and one races")
        });
        let notes = omitted.map(note).chain(unawaited);
        notes.map(|it| remark(Kind::Omitted, it)).collect()
    }

    /// The note for findings of unwritten memory that a race accounts for.
    pub fn too_early(self, count: usize) -> Remark {
        let message = format!(
            "`{}` is broken at {} too, which is left out: an access that races can find memory unwritten",
            Rule::Unwritten,
            counted(count as u64, "place")
        );
        remark(Kind::Omitted, message)
    }

    pub fn different_results(
        self,
        address: u64,
        [(a, first), (b, second)]: [(u64, Schedule); 2],
    ) -> Remark {
        let message = format!(
            "the result depends on the schedule: the word at {} ends as {a} in one, and as {b} in another",
            self.name(address)
        );
        Remark {
            schedules: vec![first, second],
            ..remark(Kind::ResultsDiffer, message)
        }
    }

    pub fn replayed(self, replayed: Replayed) -> Remark {
        remark(
            Kind::SearchedAgain,
            match replayed {
                Replayed::EarlierRelease => {
                    "the schedule is from an earlier release, whose moves may no longer mean the same, so the launch was searched again"
                }
                Replayed::FoundAgain => {
                    "the schedule's moves no longer lead to its finding, so the launch was searched again"
                }
                Replayed::Gone => {
                    "the schedule no longer leads to its finding, and the launch was searched again without finding it"
                }
            },
        )
    }
}

/// Where the machine is stronger than PTX (`model.limits`), if the kernel could tell.
fn memory_model<'a>(findings: &Findings, ran: impl Iterator<Item = Object<'a>>) -> Vec<Remark> {
    let (mut reads, mut writes, mut is_relaxed, mut reads_vector) = (false, false, false, false);
    for object in ran {
        let (read, write) = match object {
            Object::Load(it) => {
                reads_vector |= it.semantics.is_some() && it.bytes() > it.scalar_bytes;
                (it.semantics, None)
            }
            Object::Store(it) => (None, it.semantics),
            Object::Atomic(it) => (
                (!it.dsts.is_empty()).then_some(it.semantics),
                Some(it.semantics),
            ),
            _ => continue,
        };
        (reads, writes) = (reads || read.is_some(), writes || write.is_some());
        is_relaxed |= read.is_some_and(|it| !it.order.acquires())
            || write.is_some_and(|it| !it.order.releases());
    }
    let mut all = Vec::new();
    if reads && writes && is_relaxed {
        let message = "no write takes effect before an earlier read of its thread; PTX allows that among relaxed accesses (load buffering)";
        all.push(remark(Kind::LoadBuffering, message));
    }
    if findings.depends_on_fences {
        let message = "sequentially consistent fences take effect in an order in which they can run; PTX allows others where only relaxed flags or shuffles keep one behind another";
        all.push(remark(Kind::FenceOrder, message));
    }
    if findings.has_cut_lags {
        let message = format!(
            "an access misses at most {} writes, or fewer if it is a vector, and a thread misses one write at most {} times",
            limits::LAG,
            limits::MISSES
        );
        all.push(remark(Kind::StaleLimit, message));
    }
    if reads_vector {
        let message = "a vector that is stored atomically or as volatile is seen whole or not at all, which PTX does not promise";
        all.push(remark(Kind::WholeVector, message));
    }
    all
}
