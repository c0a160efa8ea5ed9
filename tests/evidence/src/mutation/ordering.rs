//! Mutants of the ordering of each synchronising instruction.
//!
//! The compiler does not read inline PTX, so changing a compiled example gives what changing the
//! source would. The comment on each `.loc` tells which line of the crate an instruction came from.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::functions::Function;
use super::mutant::{Change, Kind, Mutant, Place};

const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];

/// One instruction of a compiled example.
pub struct Instruction<'a> {
    /// In the PTX, from 1.
    pub line: u32,
    /// Where its name stands in the PTX.
    bytes: Range<usize>,
    /// Its opcode and qualifiers.
    name: &'a str,
    /// The files under the crate's `src/` and the lines that were inlined here, innermost first.
    pub frames: Vec<(&'a Path, usize)>,
}

/// The instructions that came from the crate. One line of inline PTX may hold several.
pub fn instructions(ptx: &str) -> Vec<Instruction<'_>> {
    let (mut instructions, mut frames) = (Vec::new(), Vec::new());
    for (line, text) in (1..).zip(ptx.lines()) {
        if text.starts_with("\t.loc ") {
            frames = (text.split_whitespace())
                .filter_map(|word| word.strip_prefix("kernels/src/")?.split_once(':'))
                .filter_map(|(file, line)| Some((Path::new(file), line.parse().ok()?)))
                .collect();
        } else if !frames.is_empty() {
            let names = text
                .split(';')
                .filter_map(|statement| statement.split_whitespace().next());
            instructions.extend(names.map(|name| {
                let start = name.as_ptr().addr() - ptx.as_ptr().addr();
                Instruction {
                    line,
                    bytes: start..start + name.len(),
                    name,
                    frames: frames.clone(),
                }
            }));
        }
    }
    instructions
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Acquire,
    Release,
    /// The scope becomes the next narrower one.
    Scope,
    Fence,
}

/// One loss, for the instructions of one name that one line of the crate asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weakening {
    file: PathBuf,
    line: usize,
    /// Without its scope, which is often a parameter of that line.
    instruction: String,
    loss: Loss,
}

impl Instruction<'_> {
    /// Each way to weaken it on a target, with its new name.
    fn weakenings(&self, capability: u32) -> Vec<(Weakening, String)> {
        let caller = self
            .frames
            .iter()
            .find(|(file, _)| !file.starts_with("ptx"));
        let ((file, line), losses): (_, &[Loss]) = match caller {
            Some(&site) => (
                site,
                &[Loss::Acquire, Loss::Release, Loss::Scope, Loss::Fence],
            ),
            // An example that calls an instruction itself chooses all but a barrier's order.
            None if self.name.contains("barrier.") => {
                ((Path::new("ptx"), 0), &[Loss::Acquire, Loss::Release])
            }
            None => return Vec::new(),
        };
        let is_scope = |part: &&str| SCOPES.contains(part) && !self.name.starts_with("barrier");
        let weaken = |&loss| {
            let name = self.without(loss, capability)?;
            let unscoped: Vec<_> = self
                .name
                .split('.')
                .filter(|part| !is_scope(part))
                .collect();
            let (file, instruction) = (file.to_owned(), unscoped.join("."));
            Some((
                Weakening {
                    file,
                    line,
                    instruction,
                    loss,
                },
                name,
            ))
        };
        losses.iter().filter_map(weaken).collect()
    }

    /// Its name after the loss, if the target has such an instruction.
    fn without(&self, loss: Loss, capability: u32) -> Option<String> {
        let swap = |from: &str, to: &str| {
            let parts: Vec<_> = self
                .name
                .split('.')
                .map(|part| if part == from { to } else { part })
                .collect();
            Some(parts.join(".")).filter(|name| name != self.name)
        };
        let is_hopper = capability >= 90;
        match (self.name.split('.').next()?, loss) {
            ("fence", Loss::Fence) => Some("// fence".to_owned()),
            ("fence", Loss::Acquire | Loss::Release) | (_, Loss::Fence) => None,
            ("fence", _) if self.name.contains("mbarrier_init") => None,
            ("barrier", Loss::Acquire | Loss::Scope) => None,
            ("mbarrier", _) if !is_hopper => None,
            (_, Loss::Acquire) => swap("acquire", "relaxed").or_else(|| swap("acq_rel", "release")),
            (_, Loss::Release) => swap("release", "relaxed").or_else(|| swap("acq_rel", "acquire")),
            (_, Loss::Scope) => swap("sys", "gpu")
                .or_else(|| swap("gpu", if is_hopper { "cluster" } else { "cta" }))
                .or_else(|| swap("cluster", "cta")),
        }
    }
}

impl Weakening {
    /// All that apply to some instruction of this PTX.
    pub fn all_in(ptx: &str, capability: u32) -> BTreeSet<Self> {
        let all = instructions(ptx)
            .into_iter()
            .flat_map(|it| it.weakenings(capability));
        all.map(|(weakening, _)| weakening).collect()
    }

    pub fn apply(&self, ptx: &str, capability: u32) -> String {
        let mut weakened = ptx.to_owned();
        for instruction in instructions(ptx).into_iter().rev() {
            let mut candidates = instruction.weakenings(capability).into_iter();
            if let Some((_, name)) = candidates.find(|(weakening, _)| weakening == self) {
                weakened.replace_range(instruction.bytes, &name);
            }
        }
        weakened
    }
}

pub fn mutants(weakenings: BTreeSet<Weakening>, functions: &[Function]) -> Vec<Mutant> {
    let mutate = |weakening: Weakening| {
        let Weakening {
            file,
            line,
            instruction,
            loss,
        } = &weakening;
        let function = functions
            .iter()
            .find(|function| function.place.holds(file, *line));
        let place = function.map_or_else(|| Place::file(file), |function| function.place.clone());
        let (kind, what) = match loss {
            Loss::Acquire => (
                Kind::WeakerOrder,
                format!("take the acquire from `{instruction}`"),
            ),
            Loss::Release => (
                Kind::WeakerOrder,
                format!("take the release from `{instruction}`"),
            ),
            Loss::Scope => (Kind::NarrowerScope, format!("narrow `{instruction}`")),
            Loss::Fence => (Kind::RemovedFence, format!("remove `{instruction}`")),
        };
        Mutant::new(place, *line, kind, &what, Change::Ordering(weakening))
    };
    weakenings.into_iter().map(mutate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weakening_changes_only_what_its_line_asked_for() {
        let ptx = |crates: &str| {
            format!(
                "\t.loc 1 3 0 // kernels/src/ptx/atomic.rs:9 kernels/src/grid.rs:7\n\t{crates} %r1, [%rd1];\n\
                 \t.loc 1 4 0 // kernels/src/ptx/atomic.rs:9\n\tld.acquire.gpu.b32 %r2, [%rd2];\n"
            )
        };
        let original = ptx("ld.acquire.gpu.b32");
        let weakenings = Weakening::all_in(&original, 80);
        let weakened: Vec<_> = weakenings
            .iter()
            .map(|it| it.apply(&original, 80))
            .collect();
        assert_eq!(
            weakened,
            [ptx("ld.relaxed.gpu.b32"), ptx("ld.acquire.cta.b32")]
        );
    }
}
