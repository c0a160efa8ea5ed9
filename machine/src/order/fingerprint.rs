//! Hashes that are equal for states with the same future.
//!
//! Two schedules seldom give the same bits, so a hash leaves out what cannot matter: past
//! operations that every agent already follows, and the values of epochs. Of a clock it keeps only
//! which of the remaining operations it covers. So a state is walked twice: by [`Stamps`], to find
//! those operations, and by a [`Hasher`].
//!
//! Each type's [`Fingerprint`] stands beside it and takes it apart without `..`, so that a new
//! field does not compile until it is hashed or left out by name.

use std::hash::Hash;

use super::clock::{Clock, bits_of_slot};
use super::{Stamp, View};
use crate::setup::Slot;

pub(crate) trait Fingerprint {
    fn digest(&self, into: &mut impl Digest);
}

pub(crate) trait Digest: Sized {
    fn put(&mut self, value: impl Hash);

    /// A part that holds no stamp.
    fn plain(&mut self, part: impl FnOnce(&mut Self)) {
        part(self);
    }

    /// A past operation that a later check can ask about.
    fn stamp(&mut self, stamp: Stamp);

    /// A view, in which the slot of its own thread says nothing.
    fn view(&mut self, view: &View, own: Option<Slot>);

    /// Makes the present item of a [`set`](Self::set) count.
    fn matters(&mut self);

    /// Ends an item of a [`set`](Self::set), unless nothing in the item matters.
    fn label(&mut self, value: impl Hash);

    /// Items whose order means nothing. One counts as absent unless it [`matters`](Self::matters),
    /// or holds a stamp or a view that does.
    fn set<T>(&mut self, items: impl IntoIterator<Item = T>, each: impl Fn(&mut Self, T));
}

/// Collects the stamps of a state.
pub(crate) struct Stamps(pub Vec<Stamp>);

impl Digest for Stamps {
    fn put(&mut self, _: impl Hash) {}

    fn plain(&mut self, _: impl FnOnce(&mut Self)) {}

    fn stamp(&mut self, stamp: Stamp) {
        self.0.push(stamp);
    }

    fn view(&mut self, _: &View, _: Option<Slot>) {}

    fn matters(&mut self) {}

    fn label(&mut self, _: impl Hash) {}

    fn set<T>(&mut self, items: impl IntoIterator<Item = T>, each: impl Fn(&mut Self, T)) {
        items.into_iter().for_each(|item| each(self, item));
    }
}

/// A folded-multiply hasher. A collision would hide a state, so a table's hash is too weak.
#[derive(Default)]
pub(crate) struct Hasher<'a> {
    /// The operations that matter, sorted.
    stamps: &'a [Stamp],
    state: u64,
    has_matter: bool,
    /// The work done.
    pub words: u64,
}

impl<'a> Hasher<'a> {
    pub fn new(stamps: &'a [Stamp]) -> Self {
        Self {
            stamps,
            ..Self::default()
        }
    }

    /// Hashes two bits for each operation, which `bits` gives for 64 at a time.
    #[inline]
    fn put_bits(&mut self, bits: impl Fn(&[Stamp]) -> [u64; 2]) {
        for (index, stamps) in self.stamps.chunks(64).enumerate() {
            let [high, low] = bits(stamps);
            if high | low != 0 {
                self.has_matter = true;
                self.put((index + 1, high, low));
            }
        }
        self.put(0u64);
    }
}

impl std::hash::Hasher for Hasher<'_> {
    fn finish(&self) -> u64 {
        self.state
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u8(&mut self, word: u8) {
        self.write_u64(word.into());
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        // The digits of pi and of the golden ratio.
        let product = u128::from(self.state ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.state = (product >> 64) as u64 ^ product as u64;
        self.words += 1;
    }
}

impl Digest for Hasher<'_> {
    #[inline]
    fn put(&mut self, value: impl Hash) {
        value.hash(self);
    }

    fn stamp(&mut self, stamp: Stamp) {
        let rank = self.stamps.binary_search(&stamp).ok();
        self.has_matter |= rank.is_some();
        self.put(rank.map_or(0, |rank| (rank as u64) << 32 | u64::from(stamp.slot + 1)));
    }

    #[inline]
    fn view(&mut self, view: &View, own: Option<Slot>) {
        self.words += self.stamps.len() as u64;
        if view.is_empty() {
            return self.put((0u64, 0u64));
        }
        self.put_bits(|stamps| {
            let others = !own.map_or(0, |it| bits_of_slot(stamps, it, u32::MAX));
            let ordered = view.ordered.coverage(stamps);
            let misscoped = view.misscoped.coverage(stamps) & !ordered;
            let caused = view.caused.coverage(stamps) & !misscoped;
            // The two bits of each operation's `Knowledge`.
            [(ordered | misscoped) & others, (ordered | caused) & others]
        });
        self.set(view.extents.iter(), |this, (extent, clock): &(_, Clock)| {
            this.put(extent);
            this.words += this.stamps.len() as u64;
            this.put_bits(|stamps| [0, clock.coverage(stamps)]);
        });
    }

    fn matters(&mut self) {
        self.has_matter = true;
    }

    #[inline]
    fn label(&mut self, value: impl Hash) {
        if self.has_matter {
            self.put(value);
        }
    }

    #[inline]
    fn set<T>(&mut self, items: impl IntoIterator<Item = T>, each: impl Fn(&mut Self, T)) {
        let (state, mut has_matter, mut sum) = (self.state, self.has_matter, 0u64);
        for item in items {
            (self.state, self.has_matter) = (0, false);
            each(self, item);
            if self.has_matter {
                (sum, has_matter) = (sum.wrapping_add(self.state), true);
            }
        }
        (self.state, self.has_matter) = (state, has_matter);
        self.put(sum);
    }
}
