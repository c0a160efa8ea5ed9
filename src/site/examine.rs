//! Compiles and explores a book's examples. Only those that have changed are run again.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::hardware::{Hardware, Ledger};
use super::timeline::{self, Timeline};
use crate::compile::{Cache, Compiled, Compiler};
use crate::example::Expectation;
use crate::read::Book;
use crate::report::Exit;
use crate::run::{Extent, Run, Runner, Status, record};
use crate::{files, progress};

/// What is known of every example, in the book's order.
pub struct Examination {
    pub examples: Vec<Examined>,
    /// How many of them the cache knew nothing about.
    pub fresh: usize,
}

pub struct Examined {
    pub compiled: Compiled,
    pub verdict: Verdict,
    pub facts: Facts,
    pub hardware: Hardware,
}

/// Whether an example does on the machine what it expects.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub extent: Option<Extent>,
    /// Why it failed or got no verdict, as the terminal would show it.
    pub faults: Vec<String>,
    /// Where the example stood when `faults` was written.
    place: String,
}

#[derive(Serialize, Deserialize)]
pub struct Facts {
    /// Its name in the hardware record.
    pub digest: String,
    pub timeline: Option<Timeline>,
}

impl Examination {
    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.examples.iter().flat_map(|e| &e.verdict.faults)
    }

    pub fn exit(&self) -> Exit {
        let compiled = || self.examples.iter().filter(|e| !e.compiled.is_skipped());
        let any = |status| compiled().any(|e| e.verdict.status == status);
        match (any(Status::Failed), any(Status::NotRun)) {
            (true, _) => Exit::Fault,
            (false, true) => Exit::NoVerdict,
            (false, false) => Exit::Holds,
        }
    }
}

impl Examined {
    /// The rules that it says it tests, and the one that it expects to break.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        let directives = &self.compiled.example.directives;
        let named = directives.rules.iter().map(String::as_str);
        let broken = match directives.expect {
            Expectation::Fault(_, Some(rule)) => Some(rule.id()),
            _ => None,
        };
        named.chain(broken.filter(|id| !directives.rules.iter().any(|named| named == id)))
    }
}

impl Verdict {
    fn new(compiled: &Compiled, run: &Run) -> Self {
        Self {
            status: run.status,
            extent: run.extent,
            faults: run.diagnostics.iter().map(ToString::to_string).collect(),
            place: compiled.example.location().to_string(),
        }
    }
}

pub fn examine(book: &Book) -> Result<Examination> {
    let compiled = Compiler::for_book(book)?.compile_all(book.examples().collect())?;
    let memory = Memory::open()?;
    let bar = progress::bar("Exploring", compiled.len());
    let results = compiled.par_iter().with_max_len(1).map(|compiled| {
        let key = memory.key(compiled);
        let result = (
            memory.verdict(&key, compiled)?,
            memory.facts(&key, compiled)?,
        );
        bar.inc(1);
        Ok(result)
    });
    let results: Vec<_> = results.collect::<Result<_>>()?;
    bar.finish_and_clear();

    let digests = results.iter().map(|(_, facts)| facts.digest.clone());
    let ledger = Ledger::open(book, digests.collect())?;
    let examples = compiled.into_iter().zip(results);
    let examples = examples.map(|(compiled, (verdict, facts))| Examined {
        hardware: ledger.look_up(&compiled.example, &facts.digest),
        compiled,
        verdict,
        facts,
    });
    Ok(Examination {
        examples: examples.collect(),
        fresh: memory.fresh.into_inner(),
    })
}

/// Keeps runs on the machine that were made elsewhere, so that the site need not repeat them.
pub fn remember<'a>(runs: impl IntoIterator<Item = (&'a Compiled, &'a Run)>) -> Result<()> {
    let memory = Memory::open()?;
    for (compiled, run) in runs {
        let verdict = || Ok(Verdict::new(compiled, run));
        let key = memory.key(compiled);
        memory.cache.get_or_insert("verdicts", &key, verdict)?;
    }
    Ok(())
}

/// The machine's results from earlier runs of this same executable.
struct Memory {
    cache: Cache,
    tool: String,
    fresh: AtomicUsize,
}

impl Memory {
    fn open() -> Result<Self> {
        let tool = fs_err::metadata(std::env::current_exe()?)?;
        Ok(Self {
            cache: Cache::open()?,
            tool: format!("{} {:?}", tool.len(), tool.modified()?),
            fresh: AtomicUsize::new(0),
        })
    }

    fn key(&self, compiled: &Compiled) -> String {
        let builds = serde_json::to_string(&compiled.builds).expect("builds are plain data");
        files::digest([&self.tool, &compiled.example.source.text, &builds])
    }

    fn verdict(&self, key: &str, compiled: &Compiled) -> Result<Verdict> {
        let judge = || {
            self.fresh.fetch_add(1, Ordering::Relaxed);
            let outcome = Runner::machine_only().run(compiled);
            Ok(Verdict::new(compiled, &outcome.machine))
        };
        let verdict = self.cache.get_or_insert("verdicts", key, judge)?;
        let place = compiled.example.location().to_string();
        if verdict.faults.is_empty() || verdict.place == place {
            return Ok(verdict);
        }
        // Faults name lines of the chapter, and the example has moved.
        let key = files::digest([key, &place]);
        self.cache.get_or_insert("verdicts", &key, judge)
    }

    fn facts(&self, key: &str, compiled: &Compiled) -> Result<Facts> {
        self.cache.get_or_insert("timelines", key, || {
            Ok(Facts {
                digest: record::digest(compiled),
                timeline: timeline::of_example(compiled),
            })
        })
    }
}
