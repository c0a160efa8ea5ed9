//! Misuses of tensor memory, and steps on it.

use super::{Account, Words, counted};
use crate::observe::{BadDescriptor, BadTensorUse, Step};
use crate::setup::Cell;
use crate::state::TensorOp;
use crate::{Agent, EventKind as Kind};

pub(super) fn instruction(op: TensorOp) -> &'static str {
    match op {
        TensorOp::Product | TensorOp::Accumulation => "`tcgen05.mma`",
        TensorOp::Copy | TensorOp::NarrowCopy => "`tcgen05.cp`",
        TensorOp::Shift => "`tcgen05.shift`",
        TensorOp::Load => "`tcgen05.ld`",
        TensorOp::Store => "`tcgen05.st`",
        TensorOp::Deallocation => "`tcgen05.dealloc`",
    }
}

impl Words<'_> {
    pub(super) fn bad_tensor_use(self, fault: BadTensorUse, agent: Agent) -> Account {
        use BadTensorUse::*;
        let alone = |does: String| Account::new(format!("{agent} {does}")).role(Kind::Other, does);
        match fault {
            Columns(columns) => alone(format!("allocates {} of tensor memory, which is not a power of two from 32 to 512", counted(columns, "column"))),
            Grows { before, columns } => alone(format!("allocates {columns} columns of tensor memory, after its block has allocated {before}"))
                .role(Kind::Other, format!("allocated {before} here"))
                .note("make the larger allocation first"),
            NoPermit => alone("allocates tensor memory, though its block has given up the permit".into())
                .role(Kind::Other, "gave it up here")
                .note("put `tcgen05.relinquish_alloc_permit` after the last allocation"),
            NoSuchAllocation { address, columns } => alone(format!("frees {} at address {address:#x} of tensor memory, where its block has no such allocation", counted(columns, "column")))
                .note("free each allocation once, with the address and the size that it was made with"),
            Leak { block, columns } => Account::new(format!("{} exits with {columns} columns of tensor memory still allocated", self.block(block)))
                .role(Kind::Other, "allocated them here")
                .role(Kind::Exit, "is the last to exit")
                .note("let one warp run `tcgen05.dealloc` on every path to the exit"),
            Unallocated { block, column } => alone(format!("uses column {column} of the tensor memory of {}, which is not allocated", self.block(block))),
            AllocationNotOrdered => alone("uses tensor memory that need not have been allocated by then".into())
                .role(Kind::Other, "allocates it")
                .note("synchronise with the warp that allocates, before the first use"),
            ForeignLanes { lanes: (low, high), first } | FirstQuarter { lanes: (low, high), first } => {
                alone(format!("names lanes {low}-{high} of tensor memory, but its warp reaches only {first}-{}", first + 31))
                    .note("the address of a warp's lanes is that of the allocation, plus `(warp % 4 * 32) << 16`")
            }
            FirstLane(lane) => alone(format!("gives an operation a matrix that starts in lane {lane} of tensor memory, where its layout cannot")),
            OtherLane { lane, sums } => alone(format!("gives a product an operand that starts in lane {lane} of tensor memory, and sums that start in lane {sums}")),
            SplitOperands => alone("gives a `tcgen05` instruction other operands than the rest of its warp does".into()),
            Descriptor(descriptor) => alone(match descriptor {
                BadDescriptor::Version(bits) => format!("gives a tile's descriptor {bits} in bits 46-48, where `tcgen05` needs 1"),
                BadDescriptor::Swizzle(mode) => format!("gives a tile swizzle mode {mode}, which its type and direction do not have"),
                BadDescriptor::Types => "gives a `tcgen05.mma` types that its kind does not have".into(),
                BadDescriptor::Sparsity => "gives a `tcgen05.mma` a descriptor whose bit for sparsity disagrees with `.sp`".into(),
                BadDescriptor::Shape { m, n } => format!("gives a `tcgen05.mma` M = {m} and N = {n}, which that form does not have"),
            }),
            NoPeer => alone("runs an instruction for a pair of blocks, but its block has no peer".into())
                .note("launch clusters of an even number of blocks"),
            UnstartedPeer(block) => alone(format!("allocates tensor memory together with {}, which may not have started", self.block(block)))
                .note("pass the cluster barrier before a pair's first allocation"),
            FreesBeforePeer => alone("frees its pair's tensor memory, though the peer need not have finished allocating it".into())
                .role(Kind::Other, "allocates it here")
                .note("synchronise the two blocks between their last use and `tcgen05.dealloc`"),
        }
    }

    /// `s` is the ending of the verb.
    pub(super) fn tensor_issue(self, step: &Step, op: TensorOp, s: &str) -> String {
        // Each warp of the step has lanes of its own.
        let name = |address| match Cell::at(address) {
            Some(cell) => format!("column {} of tensor memory", cell.column),
            None => self.name(address),
        };
        let [a, b, cells] = (step.spans.each_ref()).map(|it| Some(name(it.as_ref()?.start)));
        let sources = Vec::from_iter(a.into_iter().chain(b)).join(" and ");
        let (verb, count) = match op {
            TensorOp::Load => ("from", step.events / step.crowd.count()),
            TensorOp::Shift => ("at", step.events),
            _ => ("to", step.events / step.crowd.count()),
        };
        let what = match count {
            0 | 1 => format!("a {}", instruction(op)),
            _ => format!("{count} times {}, starting", instruction(op)),
        };
        let from = (!sources.is_empty()).then(|| format!(" from {sources}"));
        let cells = cells.map(|it| format!(" {verb} {it}"));
        format!(
            "issue{s} {what}{}{}",
            from.unwrap_or_default(),
            cells.unwrap_or_default()
        )
    }
}
