//! The mbarrier object: its counts, its phases and its tokens (`model.state`).

use std::collections::BTreeMap;

use super::witnesses::Witnesses;
use crate::order::{Digest, Fingerprint, Origin, Record, Records, Releases, Stamp};
use crate::ptx::ir::{MbarrierLayout, Pc, Scope};
use crate::setup::{BlockId, Slot, ThreadId};

const MAX: u32 = MbarrierState::MAX_BYTES;

#[derive(Clone, Debug)]
pub(crate) struct MbarrierState {
    pub live: bool,
    /// Whether a copy has ended its life, in place of an invalidation.
    pub is_overwritten: bool,
    pub layout: MbarrierLayout,
    pub init: Record,
    /// The stamp under which `fence.mbarrier_init` releases the init.
    pub init_alone: Stamp,
    slot: Slot,
    /// Rises by one as each phase ends.
    pub epoch: u32,
    /// The epoch at the init.
    first_epoch: u32,
    pub expected: u32,
    pub pending: u32,
    pub tx_count: i32,
    /// The bytes that have been expected in the open phase.
    pub announced: u64,
    /// What the operations on it have released so far.
    pub open: Releases,
    /// What `open` was when the last phase ended.
    pub closed: Releases,
    /// The operations that an invalidation must follow.
    pub uses: Records,
    /// Waits on a token of the previous phase, which are undefined once the open one ends.
    pub token_waits: Records,
    pub early: EarlyArrivals,
    /// They are kept only if the barrier is recalled.
    pub witnesses: Witnesses,
    /// By the first thread of a warp, and the instruction.
    pub partly_passed: BTreeMap<(ThreadId, Pc), PartlyPassed>,
    /// For each lane that has lagged, the phase that its last wait would have found open with its warp.
    pub lagging: BTreeMap<ThreadId, u32>,
}

/// A wait on a parity that only some lanes of a warp have passed so far.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct PartlyPassed {
    /// The phase that was open then.
    pub phase: u32,
    pub lanes: u32,
}

/// Which phases have counted an arrival from a block whose own barrier was already a phase further.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct EarlyArrivals {
    pub in_open: bool,
    pub in_previous: bool,
}

/// A token that names no phase which a wait may name.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BadToken {
    Foreign,
    /// It names this phase, which is older than the previous one.
    Lapped(u32),
}

/// The phase that a wait names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    Token(Token),
    Parity(u32),
    /// A parity that has come round again since other lanes of the warp passed this wait.
    PassedByWarp,
}

/// The state that an arrival returns. It holds nothing that depends on the order of arrivals,
/// unless the program asks for a pending count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token(pub u64);

impl Token {
    const EPOCH_SHIFT: u32 = 21;
    const BARRIER_SHIFT: u32 = 41;

    /// Mixes a barrier's offset and block into 22 bits, under a bit that no small number has.
    fn barrier_tag(address: u64) -> u64 {
        1 << 22 | (address >> 24 & 0x7f) << 15 | address >> 3 & 0x7fff
    }

    /// The pending count before a no-complete arrival, if that is what gave the token.
    pub fn pending_count(self) -> Option<u64> {
        (self.0 >> 63 == 1 && self.0 & 1 == 1).then_some(self.0 >> 1 & u64::from(MAX))
    }
}

impl MbarrierState {
    /// The bound on the transaction count.
    pub const MAX_BYTES: u32 = (1 << 20) - 1;

    /// The bound on the expected and the pending count.
    pub fn max_arrivals(layout: MbarrierLayout) -> u32 {
        match layout {
            MbarrierLayout::V0 => MAX,
            MbarrierLayout::V1 => (1 << 9) - 1,
        }
    }

    /// `earlier` is the last epoch of a barrier that had the same address.
    pub fn new(
        count: u32,
        layout: MbarrierLayout,
        slot: Slot,
        earlier: Option<u32>,
        init: Record,
        init_alone: Stamp,
    ) -> Self {
        let epoch = earlier.map_or(0, |epoch| epoch + 1);
        Self {
            live: true,
            is_overwritten: false,
            layout,
            init,
            init_alone,
            slot,
            epoch,
            first_epoch: epoch,
            expected: count,
            pending: count,
            tx_count: 0,
            announced: 0,
            open: Releases::default(),
            closed: Releases::default(),
            uses: Records::default(),
            token_waits: Records::default(),
            early: EarlyArrivals::default(),
            witnesses: Witnesses::default(),
            partly_passed: BTreeMap::new(),
            lagging: BTreeMap::new(),
        }
    }

    /// The bytes that have been completed in the open phase.
    pub fn completed(&self) -> u64 {
        self.announced.wrapping_sub_signed(self.tx_count.into())
    }

    /// The number of the open phase.
    pub fn phase(&self) -> u32 {
        self.epoch - self.first_epoch
    }

    /// The end of the open phase.
    pub fn next_end(&self) -> Stamp {
        self.end_of(self.phase())
    }

    pub fn end_of(&self, phase: u32) -> Stamp {
        Stamp {
            slot: self.slot,
            epoch: self.first_epoch + phase + 1,
        }
    }

    /// The end of the phase `back` phases before the open one, if there was such a phase.
    pub fn past_end(&self, back: u32) -> Option<Stamp> {
        (self.phase() >= back).then(|| self.end_of(self.phase() - back))
    }

    /// Whether an operation follows the end of the previous phase in every schedule.
    pub fn has_begun_for(&self, origin: &Origin) -> bool {
        self.past_end(1).is_none_or(|end| origin.follows(end))
    }

    pub fn token(&self, address: u64, pending_count: Option<u32>) -> Token {
        let count = pending_count.map_or(0, |count| u64::from(count) << 1 | 1);
        Token(
            Token::barrier_tag(address) << Token::BARRIER_SHIFT
                | u64::from(self.epoch & MAX) << Token::EPOCH_SHIFT
                | count,
        )
    }

    /// Whether the awaited phase has ended.
    pub fn test(&self, address: u64, awaited: Awaited) -> Result<bool, BadToken> {
        let token = match awaited {
            Awaited::Parity(parity) => return Ok(parity & 1 != self.phase() & 1),
            Awaited::PassedByWarp => return Ok(true),
            Awaited::Token(Token(token)) => token,
        };
        let age = self
            .epoch
            .wrapping_sub((token >> Token::EPOCH_SHIFT) as u32)
            & MAX;
        if token >> Token::BARRIER_SHIFT != Token::barrier_tag(address) || age > self.phase() {
            return Err(BadToken::Foreign);
        }
        if age > 1 {
            return Err(BadToken::Lapped(self.phase() - age));
        }
        Ok(age == 1)
    }

    pub fn is_complete(&self) -> bool {
        self.pending == 0 && self.tx_count == 0
    }

    /// Begins the next phase.
    pub fn advance(&mut self, owner: BlockId) {
        let end = self.next_end();
        self.epoch += 1;
        (self.pending, self.announced) = (self.expected, 0);
        self.early.in_previous = std::mem::take(&mut self.early.in_open);
        self.witnesses = Witnesses::default();
        self.closed.clone_from(&self.open);
        // Every acquiring wait sees the copies that landed, whichever block issued them.
        self.closed.at(Scope::Block, owner).raise(end);
    }
}

impl Fingerprint for MbarrierState {
    fn digest(&self, into: &mut impl Digest) {
        let Self {
            live,
            is_overwritten,
            layout,
            init,
            init_alone,
            // It follows from the address.
            slot: _,
            epoch,
            first_epoch,
            expected,
            pending,
            tx_count,
            announced,
            open,
            closed,
            uses,
            token_waits,
            early,
            witnesses,
            partly_passed,
            lagging,
        } = self;
        into.put((live, is_overwritten, epoch));
        if !live {
            return;
        }
        into.put((layout, first_epoch, expected, pending, tx_count, announced));
        into.put((early, partly_passed, lagging));
        open.digest(into);
        closed.digest(into);
        init.digest(into);
        uses.digest(into);
        token_waits.digest(into);
        witnesses.digest(into);
        let stamps = [Some(*init_alone), self.past_end(1), self.past_end(2)];
        stamps.into_iter().flatten().for_each(|it| into.stamp(it));
    }
}
