//! The `//@ name: value` comments of an example.

use std::collections::BTreeSet;

use regex::Regex;
use txbarrier_machine::{Argument, Rule};

use super::expectation::machine_rule;
use super::{Arch, ArgumentSpec, Expectation, Language, Litmus, Scope, Shape, Source};
use crate::diagnostic::Diagnostic;
use crate::host_script::HostScript;

const NAMES: &[&str] = &[
    "rule",
    "launch",
    "explore",
    "arch",
    "maxnreg",
    "expect",
    "allow",
    "feature",
    "arg",
    "host",
    "after",
    "litmus",
    "outcomes",
    "ptx-has",
    "ptx-lacks",
];
const ONCE_ONLY: &[&str] = &[
    "launch", "explore", "arch", "maxnreg", "expect", "host", "after", "litmus",
];
const RUST_ONLY: &[&str] = &["feature", "host", "after", "litmus"];
/// A litmus test decides its own launch, and must run to its end.
const NOT_FOR_LITMUS: &[&str] = &[
    "launch", "explore", "expect", "allow", "arg", "host", "after",
];

/// Everything that an example says about itself.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub rules: Vec<String>,
    pub launch: Shape,
    /// Only what the directive gave; see [`Self::machine_shape`].
    pub explore: Shape,
    pub archs: BTreeSet<Arch>,
    /// The kernel's `.maxnreg`, for which Rust has no attribute.
    pub max_registers: Option<u8>,
    pub expect: Expectation,
    pub allow: Vec<Rule>,
    /// Whether the crate is built with its `checked` feature.
    pub checked: bool,
    pub arguments: Vec<ArgumentSpec>,
    pub host: Option<HostScript>,
    /// The function that is launched first, and of which `main` is the programmatic dependent.
    pub after: Option<String>,
    /// With it, `launch` and `arguments` are those of one instance at its widest scope.
    pub litmus: Option<Litmus>,
    pub ptx_checks: Vec<PtxCheck>,
}

/// A pattern that the emitted PTX must hold, or must not.
#[derive(Clone, Debug)]
pub struct PtxCheck {
    /// The directive's line in the example.
    pub line: u32,
    /// The targets that it applies to; all of the example's, if absent.
    pub archs: Option<BTreeSet<Arch>>,
    pub pattern: Regex,
    pub present: bool,
}

/// One directive, split up but not yet understood.
struct Line<'a> {
    number: u32,
    archs: Option<&'a str>,
    name: &'a str,
    value: Option<&'a str>,
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    (1..).zip(text.lines()).filter_map(|(number, line)| {
        let comment = line.trim().strip_prefix("//")?;
        let rest = comment.strip_prefix('@')?.trim_start();
        let scoped = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (archs, rest) = scoped.map_or((None, rest), |(archs, rest)| (Some(archs), rest));
        let (name, value) = rest
            .split_once(':')
            .map_or((rest, None), |(n, v)| (n, Some(v.trim())));
        Some(Line {
            number,
            archs,
            name: name.trim(),
            value,
        })
    })
}

/// The line of the first directive with this name.
pub fn line_with(text: &str, name: &str) -> Option<u32> {
    lines(text)
        .find(|line| line.name == name)
        .map(|line| line.number)
}

impl Directives {
    pub fn parse(source: &Source) -> Result<Self, Vec<Diagnostic>> {
        let mut directives = Self {
            archs: source.language.default_archs().iter().copied().collect(),
            ..Self::default()
        };
        let mut seen = BTreeSet::new();
        let mut faults: Vec<_> = disguised(source).collect();
        for line in lines(&source.text) {
            let result = if ONCE_ONLY.contains(&line.name) && !seen.insert(line.name) {
                Err(Diagnostic::new(format!(
                    "the directive `{}` is given twice",
                    line.name
                )))
            } else if RUST_ONLY.contains(&line.name) && source.language != Language::Rust {
                Err(Diagnostic::new(format!(
                    "the directive `{}` is for Rust alone",
                    line.name
                )))
            } else {
                directives.apply(&line)
            };
            faults.extend(
                result
                    .err()
                    .map(|fault| fault.label(source.label(line.number))),
            );
        }
        if faults.is_empty() {
            faults.extend(directives.complete_litmus(source));
        }
        for check in &directives.ptx_checks {
            if check
                .archs
                .as_ref()
                .is_some_and(|archs| !archs.is_subset(&directives.archs))
            {
                let fault = Diagnostic::new("this check names a target that is not compiled");
                faults.push(fault.label(source.label(check.line)));
            }
        }
        if let (Some(script), Some(line)) = (&directives.host, line_with(&source.text, "host"))
            && let Err(why) = script.buffer(&directives.argument_values())
        {
            faults.push(Diagnostic::new(why).label(source.label(line)));
        }
        if let Some(line) = line_with(&source.text, "after")
            && (directives.host.is_some() || directives.archs.first() < Some(&Arch::Sm90))
        {
            let fault =
                Diagnostic::new("a dependent launch needs targets from sm_90, and no `host`");
            faults.push(fault.label(source.label(line)));
        }
        if faults.is_empty() {
            Ok(directives)
        } else {
            Err(faults)
        }
    }

    fn apply(&mut self, line: &Line) -> Result<(), Diagnostic> {
        let name = line.name;
        if !NAMES.contains(&name) {
            let word = name.split_whitespace().next().unwrap_or(name);
            return Err(Diagnostic::new(format!("`{name}` is not a directive"))
                .note(format!(
                    "write `//@ NAME: VALUE`, with one of {}",
                    NAMES.join(", ")
                ))
                .suggest(word, NAMES.iter().copied()));
        }
        let Some(value) = line.value.filter(|value| !value.is_empty()) else {
            return Err(Diagnostic::new(format!(
                "the directive `{name}` needs a value"
            )));
        };
        if line.archs.is_some() && !name.starts_with("ptx-") {
            return Err(Diagnostic::new(
                "only `ptx-has` and `ptx-lacks` take a list of targets",
            ));
        }
        match name {
            "rule" => self.rules.extend(list(value).map(str::to_owned)),
            "launch" => self.launch = Shape::parse(value)?,
            "explore" => self.explore = Shape::parse(value)?,
            "arch" => self.archs = archs(value)?,
            "maxnreg" => self.max_registers = Some(registers(value)?),
            "expect" => self.expect = Expectation::parse(value)?,
            "allow" => self.allow.extend(
                list(value)
                    .map(machine_rule)
                    .collect::<Result<Vec<_>, _>>()?,
            ),
            "feature" if value == "checked" => self.checked = true,
            "feature" => return Err(Diagnostic::new("the only feature is `checked`")),
            "arg" if value.starts_with("file:") => {
                return Err(Diagnostic::new(
                    "an example is whole, so it cannot read a file",
                ));
            }
            "arg" => self.arguments.push(value.parse().map_err(Diagnostic::new)?),
            "host" => self.host = Some(value.parse().map_err(Diagnostic::new)?),
            "after" if value.chars().all(|it| it.is_alphanumeric() || it == '_') => {
                self.after = Some(value.to_owned());
            }
            "after" => {
                return Err(Diagnostic::new(format!(
                    "`{value}` is not a function's name"
                )));
            }
            "litmus" => self.litmus = Some(Litmus::parse(value)?),
            "outcomes" => {
                let orphan = || Diagnostic::new("`outcomes` must follow a valid `litmus`");
                let litmus = self.litmus.as_mut().ok_or_else(orphan)?;
                litmus.allow(value).map_err(Diagnostic::new)?;
            }
            _ => self.ptx_checks.push(PtxCheck {
                line: line.number,
                archs: line.archs.map(archs).transpose()?,
                pattern: Regex::new(value).map_err(|error| Diagnostic::new(error.to_string()))?,
                present: name == "ptx-has",
            }),
        }
        Ok(())
    }

    /// Fills in what follows from `litmus`, and gives the directives that contradict it.
    fn complete_litmus(&mut self, source: &Source) -> Vec<Diagnostic> {
        let Some(litmus) = &self.litmus else {
            return Vec::new();
        };
        let fault = |name, message: &str| {
            let line = line_with(&source.text, name)?;
            Some(Diagnostic::new(message).label(source.label(line)))
        };
        let surplus = |name| fault(name, &format!("a litmus test takes no `{name}`"));
        let mut faults = Vec::from_iter(NOT_FOR_LITMUS.iter().copied().filter_map(surplus));
        if litmus.allowed.is_empty() {
            faults.extend(fault("litmus", "this litmus test lists no `outcomes`"));
        }
        if line_with(&source.text, "arch").is_none() {
            self.archs = [Arch::Sm90].into();
        }
        if litmus.scopes.contains(&Scope::Cluster) && self.archs.first() < Some(&Arch::Sm90) {
            let fault = fault("arch", "the scope `Cluster` needs sm_90");
            faults.extend(fault.map(|it| it.help("list the others, as in `scopes=Block,Device`")));
        }
        self.launch_litmus_at(*litmus.scopes.last().expect("it has a scope"));
        faults
    }

    pub(super) fn launch_litmus_at(&mut self, scope: Scope) {
        if let Some(litmus) = &self.litmus {
            self.launch = litmus.shape(scope, 1);
            self.arguments = litmus.arguments(scope, 1);
        }
    }

    /// The shape that the machine explores.
    pub fn machine_shape(&self) -> Shape {
        self.explore.or(self.launch)
    }

    pub fn argument_values(&self) -> Vec<Argument> {
        self.arguments
            .iter()
            .map(|argument| argument.value.clone())
            .collect()
    }
}

/// Comments such as `// @expect: race`, which would otherwise be ignored in silence.
fn disguised(source: &Source) -> impl Iterator<Item = Diagnostic> {
    (1..).zip(source.text.lines()).filter_map(|(number, line)| {
        let (opening, rest) = line.trim().split_once('@')?;
        let name = rest.split_once(':')?.0.trim();
        let is_comment = opening.starts_with('/') && opening.trim_matches(['/', ' ']).is_empty();
        (is_comment && opening != "//" && NAMES.contains(&name)).then(|| {
            Diagnostic::new("this comment looks like a directive, but is none")
                .label(source.label(number))
                .help(format!("did you mean `//@ {name}`?"))
        })
    })
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ', '\t']).filter(|word| !word.is_empty())
}

fn archs(text: &str) -> Result<BTreeSet<Arch>, Diagnostic> {
    let archs: BTreeSet<Arch> = list(text)
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(Diagnostic::new)?;
    if archs.is_empty() {
        Err(Diagnostic::new("the list of targets is empty"))
    } else {
        Ok(archs)
    }
}

fn registers(text: &str) -> Result<u8, Diagnostic> {
    let count = text.parse().ok().filter(|&count| count >= 24);
    count.ok_or_else(|| Diagnostic::new(format!("`{text}` is not a register count from 24 to 255")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::diagnostic::Location;

    /// Lines that are near enough to directives to reach every parser of a value.
    fn near_directive() -> impl Strategy<Value = String> {
        let word = "(grid|block|shared|threads|values|barrier)=[0-9,-]{0,12}|sm_[0-9]{2}|(u32|f32|bytes|tensormap):[0-9a-fx:]{0,14}\
                    |ok|race|trap|race\\.scope|checked|meet|write|repeat|[0-9]{1,11};?|\\PC{0,4}";
        let words = prop::collection::vec(prop::string::string_regex(word).unwrap(), 0..4);
        let start = "\\PC{0,1}//@(\\[[sm_0-9,]{0,8}\\]?)? ?";
        (start, prop::sample::select(NAMES), words)
            .prop_map(|(start, name, words)| format!("{start}{name}: {}", words.join(" ")))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_fault_renders_at_one_of_the_examples_lines(
            lines in prop::collection::vec(near_directive(), 1..5),
        ) {
            let source = Source::rust(Location::new("a.md", 10), lines.join("\n"));
            for fault in Directives::parse(&source).err().unwrap_or_default() {
                let line = fault.location().unwrap().line;
                prop_assert!((11..=10 + source.line_count()).contains(&line));
                let place = format!("a.md:{line}");
                prop_assert!(fault.to_string().contains(&place));
            }
        }
    }
}
