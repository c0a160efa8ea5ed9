//! The GPU architectures that examples are compiled for.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A compilation target, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Arch {
    #[serde(rename = "sm_75")]
    Sm75,
    #[serde(rename = "sm_80")]
    Sm80,
    #[serde(rename = "sm_90")]
    Sm90,
    /// sm_90 with `wgmma` and `setmaxnreg`. No later card runs it.
    #[serde(rename = "sm_90a")]
    Sm90a,
}

impl Arch {
    pub const ALL: [Self; 4] = [Self::Sm75, Self::Sm80, Self::Sm90, Self::Sm90a];
    /// The targets of a Rust example that names none.
    pub const DEFAULT: [Self; 3] = [Self::Sm75, Self::Sm80, Self::Sm90];

    /// The least compute capability that runs it, as ten times the major version plus the minor.
    pub fn capability(self) -> u32 {
        match self {
            Self::Sm75 => 75,
            Self::Sm80 => 80,
            Self::Sm90 | Self::Sm90a => 90,
        }
    }

    /// Why a card of this name and compute capability cannot run it, if it cannot.
    pub fn refusal(self, card: &str, capability: u32) -> Option<String> {
        let age = match capability.cmp(&self.capability()) {
            Ordering::Less => "old",
            Ordering::Greater if self == Self::Sm90a => "new",
            _ => return None,
        };
        Some(format!("{card} is too {age} for {self}"))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if *self == Self::Sm90a { "a" } else { "" };
        write!(f, "sm_{}{suffix}", self.capability())
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|arch| arch.to_string() == text);
        found
            .ok_or_else(|| format!("`{text}` is not a target: write sm_75, sm_80, sm_90 or sm_90a"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_card_runs_every_target_but_sm_90a() {
        let refusals = |capability| {
            let each = Arch::ALL.map(|arch| arch.refusal("it", capability));
            Vec::from_iter(each.into_iter().flatten())
        };
        assert_eq!(
            refusals(89),
            ["it is too old for sm_90", "it is too old for sm_90a"]
        );
        assert_eq!(refusals(90), [""; 0]);
        assert_eq!(refusals(100), ["it is too new for sm_90a"]);
    }
}
