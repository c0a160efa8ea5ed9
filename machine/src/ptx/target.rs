//! What ptxas allows for each target.

/// An architecture, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    number: u32,
    /// Whether it has the suffix `a` or `f`, and so features that later cards may lack.
    is_specific: bool,
}

/// An instruction that the module's target does not have.
#[derive(Clone, Debug)]
pub(crate) struct Unavailable {
    pub line: u32,
    pub spelling: String,
    /// The oldest target that has it.
    pub needs: &'static str,
}

impl Target {
    pub fn named(name: &str) -> Option<Self> {
        let suffixed = name.strip_prefix("sm_")?;
        let digits = suffixed.trim_end_matches(['a', 'f']);
        Some(Self {
            number: digits.parse().ok()?,
            is_specific: digits != suffixed,
        })
    }

    /// The most bytes that a kernel's `.shared` variables may take.
    pub fn static_shared_bytes(self) -> u64 {
        match self.number {
            _ if !self.is_specific => 48 << 10,
            120.. => 99 << 10,
            _ => 227 << 10,
        }
    }

    /// The oldest target with a synchronising or matrix instruction, if this one does not have it.
    pub fn lacks(self, opcode: &str, modifiers: &[&str]) -> Option<&'static str> {
        let is_from_hopper = |modifier: &&str| match *modifier {
            "cluster" | "shared::cluster" | "bulk" | "try_wait" | "expect_tx" | "complete_tx" => {
                true
            }
            "async" => opcode != "cp",
            "b128" => opcode == "atom",
            _ => false,
        };
        let (has_it, needs) = match opcode {
            "wgmma" => (self.is_specific && self.number == 90, "sm_90a"),
            "ldmatrix" | "stmatrix" if modifiers.contains(&"b8") => {
                (self.is_specific && self.number >= 100, "sm_100a")
            }
            "mma" | "wmma" | "ldmatrix" | "movmatrix" => {
                let (number, needs) = oldest_for_matrices(opcode, modifiers);
                (self.number >= number, needs)
            }
            "tcgen05" => (
                self.is_specific && (100..120).contains(&self.number),
                "sm_100a",
            ),
            "cp" if modifiers.iter().any(|it| it.starts_with("cta_group")) => (
                self.is_specific && (100..120).contains(&self.number),
                "sm_100a",
            ),
            "clusterlaunchcontrol" if modifiers.contains(&"multicast::cluster::all") => {
                (self.is_specific && self.number >= 100, "sm_100a")
            }
            "clusterlaunchcontrol" => (self.number >= 100, "sm_100"),
            "setmaxnreg" => (self.is_specific, "sm_90a"),
            "tensormap" if modifiers.contains(&"replace") => (self.is_specific, "sm_90a"),
            "tensormap" | "elect" | "mapa" | "getctarank" | "stmatrix" | "griddepcontrol" => {
                (self.number >= 90, "sm_90")
            }
            _ if modifiers.iter().any(is_from_hopper) => (self.number >= 90, "sm_90"),
            "mbarrier" | "cp" | "redux" => (self.number >= 80, "sm_80"),
            _ => return None,
        };
        (!has_it).then_some(needs)
    }
}

/// The oldest target with a warp's matrix instruction (PTX 9.7.14.4 to 9.7.14.6).
fn oldest_for_matrices(opcode: &str, modifiers: &[&str]) -> (u32, &'static str) {
    let has = |names: &[&str]| modifiers.iter().any(|it| names.contains(it));
    let begins = |start: &str| modifiers.iter().any(|it| it.starts_with(start));
    let is_tall = opcode == "mma" && begins("m16");
    if begins("kind::") {
        (120, "sm_120a")
    } else if is_tall && has(&["f64"]) {
        (90, "sm_90")
    } else if has(&["e4m3", "e5m2"]) {
        (89, "sm_89")
    } else if has(&["f64", "bf16", "tf32", "and"]) || is_tall && !has(&["m16n8k8"]) {
        (80, "sm_80")
    } else if is_tall || has(&["b16", "s4", "u4", "b1", "m8n8k16"]) {
        (75, "sm_75")
    } else if has(&["s8", "u8", "s32"]) {
        (72, "sm_72")
    } else {
        (70, "sm_70")
    }
}
