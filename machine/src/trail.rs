//! What a kernel leaves for one that is launched as its programmatic dependent (PTX 9.7.13.13).

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The bytes that one [`Mark`] is about.
const PAGE: u64 = u128::BITS as u64;

/// The accesses to global memory that a launch may not have finished when its dependent starts.
///
/// [`Device::launch_in_stream`](crate::Device::launch_in_stream) gives one, and takes one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Trail {
    /// By page.
    marks: BTreeMap<u64, SmallVec<[Mark; 1]>>,
    /// The scalars that it has released at device scope.
    pub(crate) flags: BTreeSet<u64>,
}

#[derive(Clone, Debug)]
struct Mark {
    /// One bit for each byte of the page.
    bytes: u128,
    access: Arc<Unfinished>,
}

/// Some accesses of one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    pub writes: bool,
    /// Whether they are atomic, at a scope that includes the dependent.
    pub is_atomic: bool,
    /// Whether they precede the release of a flag.
    pub is_released: bool,
    /// In words, since the dependent may be of another module.
    pub function: String,
    pub line: String,
}

/// Each page that holds some of the bytes, with a bit for each of those.
fn pages(bytes: Range<u64>) -> impl Iterator<Item = (u64, u128)> {
    let pages = (bytes.start / PAGE * PAGE..bytes.end).step_by(PAGE as usize);
    pages.map(move |page| {
        let (start, end) = (
            bytes.start.max(page),
            bytes.end.min(page.saturating_add(PAGE)),
        );
        (
            page,
            u128::MAX.unbounded_shr((PAGE - (end - start)) as u32) << (start - page),
        )
    })
}

impl Trail {
    pub(crate) fn add(&mut self, bytes: Range<u64>, access: &Arc<Unfinished>) {
        pages(bytes).for_each(|(page, bytes)| self.mark(page, bytes, access));
    }

    fn mark(&mut self, page: u64, bytes: u128, access: &Arc<Unfinished>) {
        let marks = self.marks.entry(page).or_default();
        match marks.iter_mut().find(|it| it.access == *access) {
            Some(mark) => mark.bytes |= bytes,
            None => marks.push(Mark {
                bytes,
                access: access.clone(),
            }),
        }
    }

    pub(crate) fn join(&mut self, other: &Self) {
        self.flags.extend(&other.flags);
        for (&page, marks) in &other.marks {
            (marks.iter()).for_each(|it| self.mark(page, it.bytes, &it.access));
        }
    }

    /// The accesses to some bytes, each with the first that it shares.
    pub(crate) fn within(
        &self,
        bytes: Range<u64>,
    ) -> impl Iterator<Item = (u64, &Arc<Unfinished>)> {
        pages(bytes).flat_map(|(page, bytes)| {
            let marks = self.marks.get(&page).into_iter().flatten();
            (marks.filter(move |it| it.bytes & bytes != 0)).map(move |it| {
                (
                    page + u64::from((it.bytes & bytes).trailing_zeros()),
                    &it.access,
                )
            })
        })
    }
}

/// A trail in a launch file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    /// Each with the start and the length of its stretches of bytes.
    accesses: Vec<(Unfinished, Vec<(u64, u32)>)>,
    flags: BTreeSet<u64>,
}

impl From<Trail> for Stored {
    fn from(Trail { marks, flags }: Trail) -> Self {
        let mut accesses = Vec::<(Unfinished, Vec<(u64, u32)>)>::new();
        for (page, mark) in marks
            .iter()
            .flat_map(|(&page, it)| it.iter().map(move |it| (page, it)))
        {
            let stretches = match accesses.iter().position(|it| it.0 == *mark.access) {
                Some(index) => &mut accesses[index].1,
                None => &mut accesses.push_mut(((*mark.access).clone(), Vec::new())).1,
            };
            for address in (0..PAGE)
                .filter(|it| mark.bytes >> it & 1 == 1)
                .map(|it| page + it)
            {
                match stretches.last_mut() {
                    Some((start, len))
                        if *start + u64::from(*len) == address && *len < u32::MAX =>
                    {
                        *len += 1
                    }
                    _ => stretches.push((address, 1)),
                }
            }
        }
        Self { accesses, flags }
    }
}

impl From<Stored> for Trail {
    fn from(Stored { accesses, flags }: Stored) -> Self {
        let mut trail = Self {
            flags,
            ..Self::default()
        };
        for (access, stretches) in accesses {
            let access = Arc::new(access);
            for (start, len) in stretches {
                trail.add(start..start.saturating_add(len.into()), &access);
            }
        }
        trail
    }
}
