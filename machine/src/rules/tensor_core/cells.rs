//! Parts of tensor memory, and the judging of an operation's accesses.

use std::ops::Range;
use std::slice::from_ref;

use smallvec::SmallVec;

use super::order;
use crate::observe::{BadTensorUse, Fault, Outcome, Party};
use crate::order::{Origin, Record, Stamp, View};
use crate::ptx::ir::Proxy;
use crate::rules::{Access, Rules, access, race};
use crate::setup::{BlockId, Cell, ThreadId};
use crate::state::{Class, Effect, Performer, TensorOp};
use crate::value::Byte;

/// One bit for each of some lanes.
pub(super) fn mask(lanes: Range<u32>) -> u128 {
    u128::MAX.unbounded_shr(Cell::LANES - lanes.len() as u32) << lanes.start
}

/// Some lanes of consecutive columns, in one block.
#[derive(Clone)]
pub(super) struct Cells {
    pub block: BlockId,
    pub lanes: u128,
    pub columns: Range<u32>,
}

impl Cells {
    /// Physical addresses.
    pub fn ranges(&self) -> SmallVec<[Range<u64>; 1]> {
        if self.lanes == u128::MAX {
            return [Cell::columns(self.block, &self.columns)].into();
        }
        let mut ranges = SmallVec::new();
        for column in self.columns.clone() {
            let (at, mut left) = (
                |lane| Cell { lane, column }.physical(self.block),
                self.lanes,
            );
            while left != 0 {
                let first = left.trailing_zeros();
                let end = first + (left >> first).trailing_ones();
                left &= !mask(first..end);
                ranges.push(at(first)..at(end));
            }
        }
        ranges
    }

    /// Its first byte, if it has one.
    pub fn start(&self) -> Option<u64> {
        let (lane, column) = (self.lanes.trailing_zeros(), self.columns.start);
        (self.lanes != 0).then(|| Cell { lane, column }.physical(self.block))
    }

    pub fn leave_uncomputed(&self, rules: &mut Rules) {
        for range in self.ranges() {
            let bytes = vec![Byte::UNCOMPUTED; (range.end - range.start) as usize];
            access::write(rules, range.start, &bytes);
        }
    }

    /// What its columns hold, in all lanes.
    pub fn read(&self, rules: &Rules) -> Columns {
        let Range { start, end } = Cell::columns(self.block, &self.columns);
        let bytes = (rules.world.memory).read_bytes(&rules.setup.layout, start, end - start);
        Columns { start, bytes }
    }
}

/// A copy of whole columns.
pub(super) struct Columns {
    start: u64,
    bytes: Vec<Byte>,
}

impl Columns {
    /// The cell in a lane of one of them.
    #[inline]
    pub fn cell(&mut self, lane: u32, column: u32) -> &mut [Byte; 4] {
        &mut self.bytes.as_chunks_mut().0[(column * Cell::LANES + lane) as usize]
    }

    pub fn write_back(self, rules: &mut Rules) {
        access::write(rules, self.start, &self.bytes);
    }
}

/// An operation that is being issued.
pub(super) struct Operation {
    pub op: TensorOp,
    /// Under the stamp by which its completion is told.
    pub record: Record,
    /// The moment and the past of its issue.
    pub own: Stamp,
    pub view: View,
}

impl Operation {
    pub fn thread(&self) -> ThreadId {
        self.record.thread
    }

    fn origin<'a>(&'a self, rules: &Rules) -> Origin<'a> {
        Origin {
            agent: rules.setup.shape.agent(self.thread()),
            record: self.record,
            view: &self.view,
            own: self.own,
        }
    }

    /// Judges an access to tensor memory, which must be allocated.
    pub fn access(&self, rules: &mut Rules, cells: &Cells, effect: Effect) -> Outcome<()> {
        let (origin, Range { mut start, end }) = (self.origin(rules), cells.columns.clone());
        while start < end {
            let memory = rules.world.blocks[cells.block as usize]
                .tensor_memory
                .iter();
            let mut allocations = memory.flat_map(|it| &it.allocations);
            let Some(allocation) = allocations.find(|it| it.columns.contains(&start)) else {
                let (block, column) = (cells.block, start);
                return Err(BadTensorUse::Unallocated { block, column }.into());
            };
            start = allocation.columns.end;
            if !allocation.makers.iter().any(|it| origin.follows(it.stamp)) {
                let maker = Party::of(&allocation.makers[0], &rules.setup.shape);
                let violation = BadTensorUse::AllocationNotOrdered.into();
                rules.report(Fault::new(violation, [origin.into(), maker]));
            }
        }
        if self.op.is_queued() {
            order::follow_writers(rules, self, cells, effect);
        }
        judge(
            rules,
            from_ref(self),
            cells.ranges(),
            (effect, Proxy::Generic),
        )
    }

    /// Judges a read of shared memory.
    pub fn read_shared(&self, rules: &mut Rules, ranges: Vec<Range<u64>>) -> Outcome<()> {
        judge(
            rules,
            from_ref(self),
            ranges.into(),
            (Effect::Read, Proxy::Async),
        )
    }
}

/// Judges and records one access, which operations of one kind make together.
pub(super) fn judge(
    rules: &mut Rules,
    operations: &[Operation],
    ranges: SmallVec<[Range<u64>; 1]>,
    (effect, proxy): (Effect, Proxy),
) -> Outcome<()> {
    if ranges.is_empty() {
        return Ok(());
    }
    let class = Class {
        performer: Performer::TensorCore(operations[0].op),
        proxy,
        ..Class::plain(effect)
    };
    let access = Access {
        by: 0..operations.len() as u32,
        ranges,
        class,
        mapped: false,
        is_poll: false,
    };
    rules.observers.work += access.work();
    let origins: SmallVec<[_; 2]> = operations.iter().map(|it| it.origin(rules)).collect();
    race::with_judge(rules, |judge, _| judge.access(&origins, &access))
}
