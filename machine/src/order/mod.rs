//! Causality order (`model.causality`, PTX 8.9.5), as vector clocks.
//!
//! Each operation has a [`Stamp`]. A thread's stamps count its releases. An asynchronous operation
//! needs no clock of its own: it takes the stamp of whatever tells of its completion, such as a
//! barrier's phase or a place in a thread's groups, and is ordered before those who learn that.

mod clock;
mod extents;
mod fence_sc;
mod fences;
mod fingerprint;
mod records;
mod releases;
mod sparse;
mod view;

pub(crate) use clock::Stamp;
pub(crate) use extents::Extent;
pub(crate) use fence_sc::ScFences;
pub(crate) use fingerprint::{Digest, Fingerprint, Hasher, Stamps};
pub(crate) use records::{Record, Records, position_of};
pub(crate) use releases::Releases;
pub(crate) use view::{Knowledge, Origin, View};
