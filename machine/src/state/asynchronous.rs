//! Asynchronous operations that have been issued and have not landed (PTX 8.9.1.1).

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use smallvec::SmallVec;

use crate::order::{Digest, Fingerprint, Stamp, View};
use crate::ptx::alu::{Matrix, Reduction};
use crate::ptx::ir::{GroupKind, Proxy, Scope};
use crate::setup::{Point, ThreadId};
use crate::value::Byte;

/// Names an operation in the same way in every schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AsyncId {
    /// Who issued it. For a `wgmma`, the first thread of the warpgroup.
    pub thread: ThreadId,
    pub queue: Queue,
    /// From 1, in program order.
    pub number: u32,
}

impl AsyncId {
    /// It and the operations before it in its queue.
    pub fn and_earlier(self) -> RangeInclusive<Self> {
        Self { number: 0, ..self }..=self
    }
}

/// The operations of a thread that are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Queue {
    Group(GroupKind),
    /// Those that signal an mbarrier.
    Mbarrier,
}

/// A copy, a reduction, a product, or an arrival that trails copies.
#[derive(Clone, Debug)]
pub(crate) struct AsyncOp {
    /// Its number in reports.
    pub label: u32,
    pub point: Point,
    /// One, or one for each warp that has issued its share of a `wgmma`.
    pub issues: SmallVec<[Issue; 1]>,
    /// How many it must have before it can land.
    pub shares: usize,
    /// The last of the operations that must land first.
    pub predecessor: Option<AsyncId>,
    pub work: Work,
    pub completion: Completion,
}

/// The past of an operation.
#[derive(Clone, Debug)]
pub(crate) struct Issue {
    /// The moment of the thread that issued it.
    pub own: Stamp,
    pub view: View,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum Work {
    None,
    /// The arrival of a `tcgen05.commit`, whose past has the operations that it tracks.
    Commit {
        /// That of the barrier for which it is meant.
        init: Stamp,
    },
    Transfer(Transfer),
    /// Reads the tiles of a `wgmma`.
    Product {
        descriptors: [Option<u64>; 2],
        /// The rows of each warp.
        a: Vec<Vec<Range<u64>>>,
        b: Vec<Range<u64>>,
        /// B, as the first warp to issue found it. To change it before the landing is a race.
        factor: Option<Rc<Factor>>,
    },
}

/// An operand that a product has read from shared memory.
#[derive(Debug, Hash)]
pub(crate) struct Factor {
    pub matrix: Matrix<f32>,
    /// The address of its first byte that nothing wrote.
    pub unwritten: Option<u64>,
}

/// How an operation tells that it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Completion {
    /// It completes its bytes on the mbarrier at this physical address.
    Bytes(u64),
    /// It arrives there. If `incremented`, its issue raised the pending count to make room.
    Arrival { barrier: u64, incremented: bool },
    /// Its async-group is awaited.
    Group,
    /// The same, but it lands twice: `wait_group.read` needs only that its source has been read.
    ReadsThenGroup,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Transfer {
    pub pieces: SmallVec<[Piece; 1]>,
    pub proxy: Proxy,
    pub reduction: Option<Reduction>,
    /// That of a reduction.
    pub scope: Scope,
    /// The address of its tensor map, if that is in global memory.
    pub map: Option<u64>,
    /// In its place, the stamp of a read of the map that has been judged at the issue.
    pub map_read: Option<Stamp>,
}

impl Transfer {
    pub fn new(pieces: SmallVec<[Piece; 1]>, proxy: Proxy) -> Self {
        Self {
            pieces,
            proxy,
            reduction: None,
            // Unless it says otherwise, `red.async` has the cluster's and a bulk reduction the system's.
            scope: match proxy {
                Proxy::Async => Scope::System,
                _ => Scope::Cluster,
            },
            map: None,
            map_read: None,
        }
    }

    pub fn bytes(&self) -> u32 {
        self.pieces.iter().map(|piece| piece.bytes).sum()
    }
}

/// Consecutive bytes of a transfer. Addresses are physical.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Piece {
    pub source: Source,
    pub destination: u64,
    pub bytes: u32,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum Source {
    Memory(u64),
    /// Memory that a tensor copy changes on its way.
    Reshaped(u64, Reshape),
    Zeros,
    Bytes(Vec<Byte>),
}

impl Source {
    /// Where it starts, if it is in memory.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::Memory(address) | Self::Reshaped(address, _) => Some(address),
            Self::Zeros | Self::Bytes(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Reshape {
    /// Bytes whose offsets differ in these bits change places, 16 at a time.
    pub flip: u8,
    pub rounds_to_tf32: bool,
}

impl Fingerprint for AsyncOp {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            label: _,
            point,
            issues,
            shares,
            predecessor,
            work,
            completion,
        } = self;
        into.put((point, shares, predecessor, work, completion));
        for Issue { own, view } in issues {
            let mut past = view.clone();
            past.raise(*own);
            into.put(own.slot);
            into.view(&past, None);
        }
    }
}
