//! The cards that the machine can stand for. The figures are from CUDA's table of compute
//! capabilities, and the counts of multiprocessors are those of the A100, the H100, the B200 and
//! the RTX 5090.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The card that a launch must fit on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Card {
    /// Ampere.
    #[serde(rename = "sm_80")]
    Sm80,
    /// Hopper.
    #[default]
    #[serde(rename = "sm_90")]
    Sm90,
    /// Blackwell.
    #[serde(rename = "sm_100")]
    Sm100,
    /// Blackwell with no tensor memory.
    #[serde(rename = "sm_120")]
    Sm120,
}

impl Card {
    /// What the driver adds to each block's shared memory.
    pub(crate) const RESERVED_SHARED_BYTES: u64 = 1 << 10;

    /// Its compute capability, major and minor.
    pub const fn capability(self) -> (u32, u32) {
        match self {
            Self::Sm80 => (8, 0),
            Self::Sm90 => (9, 0),
            Self::Sm100 => (10, 0),
            Self::Sm120 => (12, 0),
        }
    }

    /// Its multiprocessors.
    pub const fn sms(self) -> u32 {
        match self {
            Self::Sm80 => 108,
            Self::Sm90 => 132,
            Self::Sm100 => 148,
            Self::Sm120 => 170,
        }
    }

    /// The most blocks on one multiprocessor.
    pub const fn blocks_per_sm(self) -> u64 {
        if matches!(self, Self::Sm120) { 24 } else { 32 }
    }

    /// The most warps on one multiprocessor.
    pub const fn warps_per_sm(self) -> u64 {
        if matches!(self, Self::Sm120) { 48 } else { 64 }
    }

    /// The shared memory of one multiprocessor.
    pub const fn shared_bytes_per_sm(self) -> u64 {
        match self {
            Self::Sm80 => 164 << 10,
            Self::Sm90 | Self::Sm100 => 228 << 10,
            Self::Sm120 => 100 << 10,
        }
    }

    /// The most shared memory that a block can ask for, static and dynamic together.
    pub const fn shared_bytes_per_block(self) -> u64 {
        self.shared_bytes_per_sm() - Self::RESERVED_SHARED_BYTES
    }

    /// The most blocks in a cluster, with non-portable sizes allowed.
    pub const fn cluster_blocks(self) -> u64 {
        match self {
            Self::Sm80 => 1,
            Self::Sm90 | Self::Sm100 => 16,
            Self::Sm120 => 8,
        }
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.capability();
        write!(f, "sm_{major}{minor}")
    }
}

/// Text that names no [`Card`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a card: write sm_80, sm_90, sm_100 or sm_120")]
pub struct UnknownCard(String);

impl FromStr for Card {
    type Err = UnknownCard;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut cards = [Self::Sm80, Self::Sm90, Self::Sm100, Self::Sm120].into_iter();
        (cards.find(|it| it.to_string() == text)).ok_or_else(|| UnknownCard(text.to_owned()))
    }
}
