//! A choice of a grid's blocks.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Some blocks of a grid, by their linear index, as in `0-3,8`. The index in x varies fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocks(Vec<RangeInclusive<u32>>);

impl Blocks {
    /// Those among the first `count`, in no order and perhaps more than once.
    pub(crate) fn below(&self, count: u32) -> impl Iterator<Item = u32> {
        (self.0.iter()).flat_map(move |it| it.clone().take_while(move |&block| block < count))
    }
}

/// Text that is not a list of blocks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is neither a block's index nor a rising range of them: write a list such as 0-3,8")]
pub struct ParseBlocksError(String);

impl FromStr for Blocks {
    type Err = ParseBlocksError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!range.is_empty()).then_some(range)
        };
        let ranges = text.split(',');
        let ranges = ranges.map(|it| range(it).ok_or_else(|| ParseBlocksError(it.to_owned())));
        ranges.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |it: &RangeInclusive<u32>| match (it.start(), it.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}
