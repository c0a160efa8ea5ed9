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
    /// With tensor memory. No other card runs it.
    #[serde(rename = "sm_100a")]
    Sm100a,
    #[serde(rename = "sm_120")]
    Sm120,
}

impl Arch {
    pub const ALL: [Self; 6] = [
        Self::Sm75,
        Self::Sm80,
        Self::Sm90,
        Self::Sm90a,
        Self::Sm100a,
        Self::Sm120,
    ];
    /// The targets of a Rust example that names none.
    pub const DEFAULT: [Self; 3] = [Self::Sm75, Self::Sm80, Self::Sm90];

    /// The least compute capability that runs it, as ten times the major version plus the minor.
    pub fn capability(self) -> u32 {
        match self {
            Self::Sm75 => 75,
            Self::Sm80 => 80,
            Self::Sm90 | Self::Sm90a => 90,
            Self::Sm100a => 100,
            Self::Sm120 => 120,
        }
    }

    fn is_for_one_card(self) -> bool {
        matches!(self, Self::Sm90a | Self::Sm100a)
    }

    pub fn is_blackwell(self) -> bool {
        self >= Self::Sm100a
    }

    /// Why a card of this name and compute capability cannot run it, if it cannot.
    pub fn refusal(self, card: &str, capability: u32) -> Option<String> {
        let age = match capability.cmp(&self.capability()) {
            Ordering::Less => "old",
            Ordering::Greater if self.is_for_one_card() => "new",
            _ => return None,
        };
        Some(format!("{card} is too {age} for {self}"))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.is_for_one_card() { "a" } else { "" };
        write!(f, "sm_{}{suffix}", self.capability())
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|arch| arch.to_string() == text);
        found.ok_or_else(|| {
            format!(
                "`{text}` is not a target: write sm_75, sm_80, sm_90, sm_90a, sm_100a or sm_120"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_card_runs_every_target_that_has_no_suffix() {
        use Arch::*;
        let runs = |capability| {
            let all = Arch::ALL.into_iter();
            Vec::from_iter(all.filter(|arch| arch.refusal("it", capability).is_none()))
        };
        assert_eq!(runs(89), [Sm75, Sm80]);
        assert_eq!(runs(90), [Sm75, Sm80, Sm90, Sm90a]);
        assert_eq!(runs(100), [Sm75, Sm80, Sm90, Sm100a]);
        assert_eq!(runs(121), [Sm75, Sm80, Sm90, Sm120]);
        assert_eq!(Sm90.refusal("it", 89).unwrap(), "it is too old for sm_90");
        assert_eq!(
            Sm90a.refusal("it", 100).unwrap(),
            "it is too new for sm_90a"
        );
    }
}
