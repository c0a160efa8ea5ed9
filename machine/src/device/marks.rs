//! Which bytes that the host reads are no results.

use std::ops::Range;

use crate::value::Byte;

/// The bytes of a read that hold no result, as rising offsets from its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "some of the bytes may be unwritten or uncomputed"]
#[non_exhaustive]
pub struct Marks {
    /// Those that nothing wrote, or that were made from such bytes.
    pub unwritten: Vec<Range<u64>>,
    /// Those whose value the machine does not compute.
    pub uncomputed: Vec<Range<u64>>,
}

impl Marks {
    /// Whether every byte holds a result.
    pub fn is_empty(&self) -> bool {
        self.unwritten.is_empty() && self.uncomputed.is_empty()
    }

    /// Notes that the next offsets all hold `byte`.
    #[inline]
    pub(crate) fn add(&mut self, offsets: Range<u64>, byte: Byte) {
        let ranges = match byte {
            _ if byte.is_plain() || offsets.is_empty() => return,
            Byte::UNCOMPUTED => &mut self.uncomputed,
            _ => &mut self.unwritten,
        };
        match ranges.last_mut() {
            Some(last) if last.end == offsets.start => last.end = offsets.end,
            _ => ranges.push(offsets),
        }
    }
}
