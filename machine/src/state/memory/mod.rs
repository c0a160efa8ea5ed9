//! Shared and global memory: the bytes, and the history of each word.

mod coherence;
mod histories;
mod history;
mod overlay;
mod pages;
mod runs;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

pub(crate) use coherence::{Coherence, Recall, Scalar, Unheeded, Write};
pub(crate) use histories::TouchedWords;
pub(crate) use history::Accesses;
pub(crate) use overlay::Overlay;

use self::histories::Histories;
use super::{Class, Effect, Observations};
use crate::order::{Digest, Fingerprint, Record, Releases};
use crate::setup::{Layout, Setup, ThreadId};
use crate::value::{Byte, Value};

/// A scalar whose newest write is strong.
#[derive(Clone, Debug)]
pub(crate) struct StrongLocation {
    pub bytes: u8,
    /// What that write offers, with the writes that precede it in observation order (PTX 8.9.2).
    pub releases: Releases,
    pub observations: Observations,
}

#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub overlay: Overlay,
    histories: Histories,
    pub strong: BTreeMap<u64, Rc<StrongLocation>>,
    /// By address and size: the scalars that were read, and then overwritten weakly or at another size.
    pub replaced: BTreeMap<(u64, u8), Rc<StrongLocation>>,
    pub recall: Recall,
    /// For the scalars of `strong` that are recalled.
    pub coherence: BTreeMap<u64, Rc<Coherence>>,
    /// Each thread with those of them that it has updated by an `atom`, whose read a fence can acquire.
    pub updated: BTreeSet<(ThreadId, u64)>,
}

impl Memory {
    pub fn touched_bytes(&self) -> u64 {
        self.histories.touched_bytes()
    }

    pub fn touched_words(&self) -> Vec<TouchedWords> {
        self.histories.touched_words()
    }

    pub fn global_accesses(&self) -> impl Iterator<Item = (Range<u64>, Accesses<'_>)> {
        self.histories.global_accesses()
    }

    /// Reads an aligned value of up to eight bytes.
    #[inline]
    pub fn read(&self, layout: &Layout, address: u64, bytes: u8) -> Value {
        self.overlay.read(layout, address, bytes)
    }

    pub fn read_bytes(&self, layout: &Layout, address: u64, bytes: u64) -> Vec<Byte> {
        let mut read = vec![Byte::ZERO; bytes as usize];
        self.overlay.read_into(layout, address, &mut read);
        read
    }

    /// Says whether any byte has changed.
    #[inline]
    pub fn write_bytes(&mut self, layout: &Layout, address: u64, bytes: &[Byte]) -> bool {
        self.overlay.write(layout, address, bytes)
    }

    /// The earlier accesses to some bytes that conflict with one of `class`, each with its word.
    pub fn conflicts(
        &self,
        range: Range<u64>,
        class: Class,
    ) -> impl Iterator<Item = (u64, Accesses<'_>)> {
        self.histories.conflicts(range, class)
    }

    /// Adds one access to the history of each address range, after showing `judge` the earlier
    /// accesses that conflict with it, and where.
    #[inline]
    pub fn record(
        &mut self,
        ranges: &[Range<u64>],
        class: Class,
        records: impl Iterator<Item = Record> + Clone,
        judge: impl FnMut(u64, Accesses),
    ) {
        self.histories.record(ranges, class, records, judge);
    }

    /// Drops all that is known of a block's shared memory, or of whole allocations of its tensor memory.
    pub fn forget(&mut self, range: Range<u64>) {
        self.overlay.forget(range.clone());
        self.histories.forget(range.clone());
        let scalars = (range.start, 0)..(range.end, 0);
        self.replaced
            .extract_if(scalars, |_, _| true)
            .for_each(drop);
        (self.coherence.extract_if(range.clone(), |_, _| true)).for_each(drop);
        self.strong.extract_if(range, |_, _| true).for_each(drop);
    }

    /// The scalar with a strong write that holds a byte.
    pub fn strong_at(&self, address: u64) -> Option<&StrongLocation> {
        let (start, location) = self.strong.range(..=address).next_back()?;
        (address - start < location.bytes.into()).then_some(location)
    }

    /// Who has read which strong write of the scalar with this address and size.
    pub fn observations(&self, scalar: (u64, u8)) -> Option<&Observations> {
        let present = self.strong.get(&scalar.0).filter(|it| it.bytes == scalar.1);
        Some(&present.or(self.replaced.get(&scalar))?.observations)
    }

    /// The addresses of the scalars with a strong write that overlap some bytes.
    pub fn strong_within(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        /// The size and the alignment of the widest scalar.
        const WIDEST: u64 = 16;
        let near = self.strong.range(range.start & !(WIDEST - 1)..range.end);
        near.filter(move |(start, it)| **start + u64::from(it.bytes) > range.start)
            .map(|it| *it.0)
    }

    /// Whether the thread has made an access of the same scope and size as `class` to this word
    /// since its last weak write.
    pub fn was_used_by(&self, id: ThreadId, address: u64, class: Class) -> bool {
        let strength = |it: Class| it.strong.map(|it| (it.scope, it.scalar_bytes));
        let mut accesses = (self.histories).conflicts_at(address & !3, Class::plain(Effect::Write));
        accesses.any(|it| strength(it.class) == strength(class) && it.has(id))
    }

    pub(super) fn digest(&self, setup: &Setup, heeds_observers: bool, into: &mut impl Digest) {
        let Self {
            overlay,
            histories,
            strong,
            replaced,
            // It is the same for a whole pass.
            recall: _,
            coherence,
            // It only finds writes there.
            updated: _,
        } = self;
        into.set(coherence, |into, (address, coherence)| {
            into.put(address);
            coherence.digest(into);
        });
        into.plain(|into| overlay.digest(into));
        histories.digest(setup.features.cached_reads, into);
        if heeds_observers {
            into.set(replaced, |into, (scalar, location)| {
                into.put(scalar);
                location.observations.digest(into);
            });
        }
        into.set(strong, |into, (address, location)| {
            let StrongLocation {
                bytes,
                releases,
                observations,
            } = &**location;
            into.put((address, bytes));
            releases.digest(into);
            if heeds_observers {
                observations.digest(into);
            }
        });
    }
}
