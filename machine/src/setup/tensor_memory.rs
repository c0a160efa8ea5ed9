//! Addresses in tensor memory (PTX 9.7.16.1).
//!
//! Physically, a block's tensor memory lies far above its shared memory, column by column. So it has
//! an owner, starts unwritten and keeps a history as that does, and the lanes of a warp are one page.

use std::ops::Range;

use super::BlockId;
use super::address::{shared_address, split_shared};

const BASE: u64 = 1 << 22;

/// One word of a block's tensor memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub lane: u32,
    pub column: u32,
}

impl Cell {
    pub const LANES: u32 = 128;
    pub const COLUMNS: u32 = 512;
    pub const BYTES: u64 = 4;
    const COLUMN_BYTES: u64 = Self::LANES as u64 * Self::BYTES;

    /// The one that an instruction names. It may lie outside tensor memory.
    pub fn named(address: u32) -> Self {
        Self {
            lane: address >> 16,
            column: address & 0xffff,
        }
    }

    /// The one that holds a physical address, if that is in tensor memory.
    #[inline]
    pub fn at(address: u64) -> Option<Self> {
        let offset = split_shared(address)?.1.checked_sub(BASE)?;
        Some(Self {
            lane: (offset % Self::COLUMN_BYTES / Self::BYTES) as u32,
            column: (offset / Self::COLUMN_BYTES) as u32,
        })
    }

    pub fn physical(self, block: BlockId) -> u64 {
        let offset = u64::from(self.column) * Self::COLUMN_BYTES;
        shared_address(block, BASE + offset + u64::from(self.lane) * Self::BYTES)
    }

    /// The physical addresses of whole columns.
    pub fn columns(block: BlockId, columns: &Range<u32>) -> Range<u64> {
        let top = |column| Self { lane: 0, column }.physical(block);
        top(columns.start)..top(columns.end)
    }
}
