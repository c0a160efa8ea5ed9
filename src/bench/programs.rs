//! The suite with its programs compiled, which is also the benchmarks' part of a bundle.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::peers::Peers;
use super::suite::{Case, Form, Suite};
use super::{ARCH, OURS, PEERS, SUITE};
use crate::compile::{Build, Compiled, Compiler, toolchain};
use crate::diagnostic::{Emit, Location};
use crate::example::{Example, Source};
use crate::files::{parse_versioned, read_text, write_atomically};
use crate::read::Book;

const FORMAT: u32 = 1;
const BUNDLED: &str = "benches.json";

#[derive(Serialize, Deserialize)]
pub struct Programs {
    format: u32,
    suite: String,
    pub rustc: String,
    ours: Vec<Ours>,
    pub peers: Peers,
}

/// One of our programs, which is an example in a file of its own.
#[derive(Serialize, Deserialize)]
pub struct Ours {
    form: Form,
    source: Source,
    pub ptx: String,
}

impl Programs {
    /// Compiles our programs, and reads the peers' source.
    pub fn compile(book: &Book) -> Result<Self> {
        let text = read_text(&book.root.join(SUITE)).context("this book has no benchmarks")?;
        let suite = Suite::parse(&text)?;
        let forms: BTreeSet<_> = suite.cases.iter().flat_map(Case::forms).collect();
        let compiler = Compiler::for_book(book)?;
        let compile = |form| Ours::compile(&book.root, form, &compiler);
        Ok(Self {
            format: FORMAT,
            rustc: toolchain::version().to_owned(),
            ours: forms.into_par_iter().map(compile).collect::<Result<_>>()?,
            peers: Peers::read(&book.root.join(PEERS))?,
            suite: text,
        })
    }

    pub fn write_to_bundle(&self, folder: &Path) -> Result<()> {
        write_atomically(&folder.join(BUNDLED), serde_json::to_string(self)?)
    }

    pub fn from_bundle(folder: &Path) -> Result<Self> {
        let read = || parse_versioned(&read_text(&folder.join(BUNDLED))?, FORMAT);
        read().with_context(|| format!("cannot use the benchmarks in {}", folder.display()))
    }

    pub fn suite(&self) -> Result<Suite> {
        Suite::parse(&self.suite)
    }

    pub fn ours(&self, form: &Form) -> Result<&Ours> {
        let found = self.ours.iter().find(|ours| ours.form == *form);
        found.with_context(|| format!("{} was not compiled", form.file))
    }
}

impl Ours {
    /// Each form is a kernel of its own, as each peer is: what the assembler makes of one loop
    /// depends on the others in its kernel.
    fn compile(root: &Path, form: &Form, compiler: &Compiler) -> Result<Self> {
        let path = Path::new(OURS).join(&form.file);
        let mut text = read_text(&root.join(&path))?;
        if let Some(number) = form.number {
            let constant = Regex::new(r"const FORM: u32 = \d+;")?;
            ensure!(
                constant.is_match(&text),
                "{} has no `const FORM: u32`",
                path.display()
            );
            text = constant
                .replace(&text, format!("const FORM: u32 = {number};"))
                .into_owned();
        }
        let location = Location::new(path, 0);
        let (form, source) = (form.clone(), Source::rust(location, text));
        match compiler.build(&parse(&source)?, ARCH)? {
            Build::Ptx(ptx) => Ok(Self { form, source, ptx }),
            Build::Errors(errors) => {
                errors
                    .iter()
                    .for_each(|error| error.diagnostic(&source).emit());
                bail!("cannot compile {}", source.location.file.display())
            }
        }
    }

    pub fn compiled(&self) -> Result<Compiled> {
        Ok(Compiled {
            example: parse(&self.source)?,
            builds: [(ARCH, Build::Ptx(self.ptx.clone()))].into(),
        })
    }
}

fn parse(source: &Source) -> Result<Example> {
    Example::parse(source.clone()).map_err(|faults| anyhow!("{}", faults[0]))
}
