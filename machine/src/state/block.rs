//! A block, with its named barriers and its warpgroups.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::{Rounds, TensorMemory};
use crate::order::{Digest, Fingerprint, Record, Records, Stamp, View};
use crate::ptx::ir::Tally;

#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// The threads that have not exited.
    pub running: u32,
    /// Whether its cluster has ended, and no rule needs it any more.
    pub is_retired: bool,
    /// What all of its threads know from their start, if it is in a cluster with other blocks.
    pub started: Option<Stamp>,
    /// The past of the threads that have exited.
    pub exits: View,
    /// The uses of its shared memory by bulk operations and by other blocks, which it must outlive.
    pub outside_uses: Records,
    pub named: BTreeMap<u32, NamedState>,
    /// By their index, once they have run an instruction as one.
    pub warpgroups: BTreeMap<u32, Warpgroup>,
    /// The registers that its warps have given up, for each lane.
    pub register_pool: u32,
    pub tensor_memory: Option<Rc<TensorMemory>>,
    /// Its requests to cancel a cluster.
    pub requests: Records,
    pub refusals: Vec<Refusal>,
}

/// A request to cancel a cluster that has failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    /// Under the stamp of the reply.
    pub request: Record,
    /// Whether a thread of the block has waited for that.
    pub is_seen: bool,
}

impl Block {
    pub fn new(threads: u32, started: Option<Stamp>) -> Self {
        Self {
            running: threads,
            is_retired: false,
            started,
            exits: View::default(),
            outside_uses: Records::default(),
            named: BTreeMap::new(),
            warpgroups: BTreeMap::new(),
            register_pool: 0,
            tensor_memory: None,
            requests: Records::default(),
            refusals: Vec::new(),
        }
    }

    pub fn tensor_memory(&mut self) -> &mut TensorMemory {
        Rc::make_mut(self.tensor_memory.get_or_insert_default())
    }
}

impl Fingerprint for Block {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            running,
            // It only frees memory.
            is_retired: _,
            started,
            exits,
            outside_uses,
            named,
            warpgroups,
            register_pool,
            tensor_memory,
            requests,
            refusals,
        } = self;
        started.iter().for_each(|&it| into.stamp(it));
        for (index, warpgroup) in warpgroups {
            into.put(index);
            warpgroup.digest(into);
        }
        if *running == 0 {
            return into.put(outside_uses.len());
        }
        into.put(register_pool);
        tensor_memory.iter().for_each(|it| it.digest(into));
        requests.digest(into);
        for Refusal { request, is_seen } in refusals {
            request.digest(into);
            into.put(is_seen);
        }
        into.view(exits, None);
        outside_uses.digest(into);
        for (id, barrier) in named {
            into.put(id);
            barrier.digest(into);
        }
    }
}

/// One warp's arrival at a named barrier.
#[derive(Clone, Debug)]
pub(crate) struct WarpArrival {
    /// The warp's index in its block.
    pub warp: u32,
    /// The operation of its first running lane.
    pub record: Record,
    /// The thread count, unless the barrier is for the whole block.
    pub threads: Option<u32>,
    pub aligned: bool,
    pub tally: Option<Tally>,
    /// How that lane came there.
    pub rounds: Rounds,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NamedState {
    pub phase: u64,
    pub arrivals: Vec<WarpArrival>,
    /// The past of those arrivals.
    pub view: View,
    /// The warp and the operation of each arrival in the phase before.
    pub previous: Vec<(u32, Record)>,
}

impl Fingerprint for NamedState {
    fn digest(&self, into: &mut impl Digest) {
        // No instruction can see the number of a phase.
        let Self {
            phase: _,
            arrivals,
            view,
            previous,
        } = self;
        into.view(view, None);
        into.set(arrivals, |into, arrival| {
            let WarpArrival {
                warp,
                record,
                threads,
                aligned,
                tally,
                rounds,
            } = arrival;
            into.put((warp, record.point, threads, aligned, tally, rounds));
            record.digest(into);
            into.matters();
        });
        into.set(previous, |into, (_, record)| record.digest(into));
    }
}

/// Four warps that must run the same `wgmma` and `setmaxnreg` instructions, each in its own time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warpgroup {
    /// Those that some of the warps have run, and others not yet.
    pub unmatched: VecDeque<Record>,
    /// How many of those each warp has run.
    pub matched: [usize; 4],
    /// Each warp's register count, once it has changed.
    pub registers: [Option<u32>; 4],
    /// How often each warp has changed it.
    pub changes: [u32; 4],
    /// Each warp's latest change with an even number, and with an odd one.
    pub latest_changes: [[Option<Record>; 2]; 4],
}

impl Fingerprint for Warpgroup {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            unmatched,
            matched,
            registers,
            changes,
            latest_changes,
        } = self;
        unmatched.iter().for_each(|it| into.put(it.point));
        into.put((matched, registers, changes));
        (latest_changes.iter().flatten().flatten()).for_each(|it| it.digest(into));
    }
}
