//! What a block has allocated of its tensor memory, and what a thread has issued on it.

use std::ops::Range;

use smallvec::SmallVec;

use super::TensorOp;
use crate::order::{Digest, Fingerprint, Record, View};
use crate::ptx::ir::ProductKind;
use crate::setup::{Cell, Point};

#[derive(Clone, Debug, Default)]
pub(crate) struct TensorMemory {
    pub allocations: Vec<TensorAllocation>,
    /// The warps that wait for columns or for their peers, oldest first.
    pub requests: Vec<(Record, Request)>,
    /// The latest request of all.
    pub latest: Option<Record>,
    /// The size of the latest allocation, and who asked for it.
    pub last_size: Option<(u32, Record)>,
    /// Who gave up the permit to allocate.
    pub relinquished: Option<Record>,
    /// The latest product on each part of the memory.
    pub accumulators: Vec<Accumulator>,
    /// The latest product, copy or shift that writes each column.
    pub writers: Vec<Writer>,
}

#[derive(Clone, Debug)]
pub(crate) struct Writer {
    pub op: TensorOp,
    pub lanes: u128,
    pub columns: Range<u32>,
    pub record: Record,
    /// The number of its thread's operation from which on all are queued one behind the other.
    pub first: u32,
    /// The operations of other threads that it is queued behind.
    pub followed: View,
}

#[derive(Clone, Debug)]
pub(crate) struct TensorAllocation {
    pub columns: Range<u32>,
    pub exclusive: bool,
    /// The block's own `tcgen05.alloc`, and then its peer's.
    pub makers: SmallVec<[Record; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Allocate {
        columns: u32,
        exclusive: bool,
        /// The physical address that receives the allocation's.
        dst: u64,
    },
    Deallocate {
        first: u32,
        columns: u32,
    },
    Relinquish,
}

/// What two products must share to be pipelined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Accumulator {
    pub corner: Cell,
    /// One bit for each lane that it has.
    pub lanes: u128,
    pub columns: u32,
    /// M and N.
    pub shape: (u32, u32),
    pub kind: ProductKind,
}

impl Fingerprint for TensorMemory {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            allocations,
            requests,
            latest,
            last_size,
            relinquished,
            accumulators,
            writers,
        } = self;
        for Writer {
            op,
            lanes,
            columns,
            record,
            first,
            followed,
        } in writers
        {
            into.put((op, lanes, columns, first));
            record.digest(into);
            into.view(followed, None);
        }
        for allocation in allocations {
            let TensorAllocation {
                columns,
                exclusive,
                makers,
            } = allocation;
            into.put((columns, exclusive));
            makers.iter().for_each(|it| it.digest(into));
        }
        for (record, request) in requests {
            into.put((record.thread, request));
        }
        latest.iter().for_each(|it| it.digest(into));
        into.put((
            last_size.map(|it| it.0),
            relinquished.is_some(),
            accumulators,
        ));
    }
}

/// A thread's `tcgen05` operations. It numbers each kind from 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct TensorQueues {
    /// Its products, copies and shifts.
    pub issued: u32,
    /// Its warp's loads.
    pub loads: TensorMoves,
    pub stores: TensorMoves,
    /// Where its latest loads were issued, from the first whose registers it has not used.
    pub unused: Vec<Point>,
    /// What its own waits and fences have ordered before its later operations, and no other thread's.
    pub fenced: View,
    /// The operations of other threads that its own are queued behind.
    pub followed: View,
    /// Those of its latest operation that are not among them yet, since their thread has earlier ones.
    pub ahead: Vec<Writer>,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct TensorMoves {
    pub issued: u32,
    pub awaited: u32,
}

impl TensorQueues {
    pub fn moves(&mut self, loads: bool) -> &mut TensorMoves {
        if loads {
            &mut self.loads
        } else {
            &mut self.stores
        }
    }
}

impl Fingerprint for TensorQueues {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            issued,
            loads,
            stores,
            unused,
            fenced,
            followed,
            // The next operation starts it afresh.
            ahead: _,
        } = self;
        into.put((issued, loads, stores, unused));
        into.view(fenced, None);
        into.view(followed, None);
    }
}
