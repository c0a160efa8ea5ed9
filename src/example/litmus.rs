//! A litmus test: a few threads, and the outcomes that they may have at each scope.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use txbarrier_machine::Dim3;

use super::{ArgumentSpec, Shape};
use crate::diagnostic::Diagnostic;

const KEYS: [&str; 4] = ["threads", "values", "scopes", "barrier"];
/// They must fit a cluster on any card.
const MOST_THREADS: u32 = 8;

/// The scopes that have more than one thread, under the crate's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    Block,
    Cluster,
    Device,
    System,
}

impl Scope {
    const ALL: [Self; 4] = [Self::Block, Self::Cluster, Self::Device, Self::System];

    fn parse(name: &str) -> Result<Self, Diagnostic> {
        let found = Self::ALL.into_iter().find(|it| it.to_string() == name);
        found.ok_or_else(|| {
            Diagnostic::new(format!("`{name}` is not a scope of a litmus test"))
                .note("the scopes are Block, Cluster, Device and System")
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What one run of the test saw: a number for each of [`Litmus::names`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Values(pub Vec<u32>);

impl Values {
    /// From the bytes that the kernel left for one instance.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let words = bytes.as_chunks().0.iter();
        Self(words.copied().map(u32::from_le_bytes).collect())
    }
}

impl From<Values> for String {
    fn from(values: Values) -> Self {
        Vec::from_iter(values.0.iter().map(u32::to_string)).join(" ")
    }
}

impl TryFrom<String> for Values {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let numbers = text.split_whitespace().map(number);
        numbers.collect::<Result<_, _>>().map(Self)
    }
}

fn number(word: &str) -> Result<u32, String> {
    word.parse()
        .map_err(|_| format!("`{word}` is not a number of 32 bits"))
}

/// The `litmus` directive, with the `outcomes` that follow it.
#[derive(Clone, Debug)]
pub struct Litmus {
    pub threads: u32,
    pub names: Vec<String>,
    /// Never empty.
    pub scopes: BTreeSet<Scope>,
    /// How many threads share a barrier, if the test has one.
    pub barrier: Option<u32>,
    pub allowed: BTreeSet<Values>,
}

impl Litmus {
    /// The words that an instance may share.
    pub const WORDS: u32 = 4;
    /// An instance has a cell for each word, one for its barrier, and one that announces that.
    const CELLS: u32 = Self::WORDS + 2;
    /// A sector of the GPU's caches, so that no two words travel together.
    pub const CELL_BYTES: u32 = 32;
    /// The threads of one block, where there are enough instances to fill it.
    const BLOCK: u32 = 256;

    /// Parses words such as `threads=2 values=a,b scopes=Block,Device`.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut litmus = Self {
            threads: 0,
            names: Vec::new(),
            scopes: Scope::ALL.into(),
            barrier: None,
            allowed: BTreeSet::new(),
        };
        let mut keys = BTreeSet::new();
        for word in text.split_whitespace() {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let items = value.split(',');
            match key {
                _ if !keys.insert(key) => {
                    return Err(Diagnostic::new(format!("`{key}` is given twice")));
                }
                "threads" => litmus.threads = number(value).map_err(Diagnostic::new)?,
                "values" => litmus.names = items.map(str::to_owned).collect(),
                "scopes" => litmus.scopes = items.map(Scope::parse).collect::<Result<_, _>>()?,
                "barrier" => litmus.barrier = Some(number(value).map_err(Diagnostic::new)?),
                _ => {
                    let message = format!("`{word}` is not part of a litmus test");
                    return Err(Diagnostic::new(message).suggest(key, KEYS));
                }
            }
        }
        litmus.validate().map_err(Diagnostic::new)?;
        Ok(litmus)
    }

    fn validate(&self) -> Result<(), String> {
        let (threads, distinct) = (self.threads, BTreeSet::from_iter(&self.names));
        if !(2..=MOST_THREADS).contains(&threads) {
            Err(format!("write `threads=N`, from 2 to {MOST_THREADS}"))
        } else if distinct.first().is_none_or(|it| it.is_empty())
            || distinct.len() < self.names.len()
        {
            Err("write `values=a,b`, with a name of its own for each value".to_owned())
        } else if self.barrier.is_some_and(|it| !(1..=threads).contains(&it)) {
            Err(format!("the barrier is for 1 to {threads} threads"))
        } else {
            Ok(())
        }
    }

    /// Adds a list such as `0 0, 0 1`.
    pub fn allow(&mut self, list: &str) -> Result<(), String> {
        for text in list.split(',').map(str::trim) {
            let values = Values::try_from(text.to_owned())?;
            if values.0.len() != self.names.len() {
                let names = self.names.join(", ");
                return Err(format!("`{text}` is not one number for each of {names}"));
            }
            if !self.allowed.insert(values) {
                return Err(format!("the outcome `{text}` is listed twice"));
            }
        }
        Ok(())
    }

    /// As in `a=1 b=0`.
    pub fn describe(&self, values: &Values) -> String {
        let pairs = self.names.iter().zip(&values.0);
        Vec::from_iter(pairs.map(|(name, value)| format!("{name}={value}"))).join(" ")
    }

    /// The bytes that one instance leaves.
    pub fn outcome_bytes(&self) -> usize {
        size_of::<u32>() * self.names.len()
    }

    /// Whether blocks of different clusters wait for each other.
    pub fn is_cooperative(&self, scope: Scope) -> bool {
        self.barrier.is_some() && scope >= Scope::Device
    }

    /// A launch of `instances`, a power of two, whose threads are as far apart as `scope` allows.
    pub fn shape(&self, scope: Scope, instances: u32) -> Shape {
        let threads = self.threads;
        let in_block = if scope == Scope::Block { threads } else { 1 };
        let lanes = instances.min(Self::BLOCK / in_block.next_power_of_two());
        Shape {
            grid: Some(Dim3::linear(instances / lanes * threads / in_block)),
            block: Some(Dim3::linear(lanes * in_block)),
            cluster: (scope == Scope::Cluster).then_some(Dim3::linear(threads)),
            shared: None,
            cooperative: self.is_cooperative(scope),
        }
    }

    /// Those of the kernel: the scope, the cells, the outcomes, and the number of the launch.
    pub fn arguments(&self, scope: Scope, instances: u32) -> Vec<ArgumentSpec> {
        let texts = [
            format!("u32:{}", scope as u32),
            format!("buffer:{}", instances * Self::CELLS * Self::CELL_BYTES),
            format!("buffer:{}", instances as usize * self.outcome_bytes()),
            "u32:0".to_owned(),
        ];
        Vec::from(texts.map(|text| text.parse().expect("it is well formed")))
    }
}
