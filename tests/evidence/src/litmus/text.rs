//! Programs as text, one line for each thread:
//!
//! ```text
//! cluster 2
//! block 0: st.weak x 1; fence.release.cluster; st.relaxed.cluster y 1
//! block 1: r0 = ld.acquire.cluster y; if r0 == 1 r1 = ld.weak x
//! ```

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

use super::program::{
    Instruction, Operation, Order, Outcome, Program, Register, SKIPPED, Scope, Thread,
};

const ORDERS: [&str; 6] = ["weak", "relaxed", "acquire", "release", "acq_rel", "sc"];
const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];

impl Instruction {
    /// Its order and its scope, as PTX spells them.
    pub fn qualifiers(&self) -> String {
        match self.order {
            Order::Weak => ".weak".to_owned(),
            order => format!(
                ".{}.{}",
                ORDERS[order as usize], SCOPES[self.scope as usize]
            ),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((register, value)) = self.guard {
            write!(f, "if r{register} == {value} ")?;
        }
        if let Some(register) = self.result {
            write!(f, "r{register} = ")?;
        }
        let (name, operands) = match self.operation {
            Operation::Sync => return write!(f, "bar"),
            Operation::Load => ("ld", String::new()),
            Operation::Store(value) => ("st", format!(" {value}")),
            Operation::StoreRegister(register) => ("st", format!(" r{register}")),
            Operation::Exchange(value) => ("exch", format!(" {value}")),
            Operation::Add(value) => ("add", format!(" {value}")),
            Operation::CompareAndSwap(old, new) => ("cas", format!(" {old} {new}")),
            Operation::Reduce(value) => ("red", format!(" {value}")),
            Operation::Fence => ("fence", String::new()),
            Operation::Arrive => ("arrive", String::new()),
            Operation::Test => ("test", String::new()),
        };
        let location = self.location.map_or(String::new(), |it| format!(" {it}"));
        write!(f, "{name}{}{location}{operands}", self.qualifiers())
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.blocks_in_cluster > 1 {
            writeln!(f, "cluster {}", self.blocks_in_cluster)?;
        }
        self.threads.iter().try_for_each(|Thread { block, code }| {
            let code: Vec<_> = code.iter().map(Instruction::to_string).collect();
            writeln!(f, "block {block}: {}", code.join("; "))
        })
    }
}

impl Program {
    /// As in `r0=1 x=2`. It leaves out the registers of skipped instructions.
    pub fn describe(&self, outcome: &Outcome) -> String {
        let registers = self.registers().into_iter().map(|it| format!("r{it}"));
        let names = registers.chain(self.words().into_iter().map(String::from));
        let set = names.zip(outcome).filter(|(_, value)| **value != SKIPPED);
        let pairs: Vec<_> = set.map(|(name, value)| format!("{name}={value}")).collect();
        pairs.join(" ")
    }
}

fn register(word: &str) -> Result<Register> {
    let number = word.strip_prefix('r').and_then(|it| it.parse().ok());
    number.with_context(|| format!("`{word}` is no register"))
}

fn operation(name: &str, operands: &[&str]) -> Result<Operation> {
    Ok(match (name, operands) {
        ("ld", []) => Operation::Load,
        ("st", [value]) if value.starts_with('r') => Operation::StoreRegister(register(value)?),
        ("st", [value]) => Operation::Store(value.parse()?),
        ("exch", [value]) => Operation::Exchange(value.parse()?),
        ("add", [value]) => Operation::Add(value.parse()?),
        ("cas", [old, new]) => Operation::CompareAndSwap(old.parse()?, new.parse()?),
        ("red", [value]) => Operation::Reduce(value.parse()?),
        ("fence", []) => Operation::Fence,
        ("bar", []) => Operation::Sync,
        ("arrive", []) => Operation::Arrive,
        ("test", []) => Operation::Test,
        _ => bail!("there is no `{name}` with these operands"),
    })
}

fn qualifiers(words: &[&str]) -> Option<(Order, Scope)> {
    use Order::*;
    let index = |names: &[&str], word| names.iter().position(|&name| name == word);
    match *words {
        [] | ["weak"] => Some((Weak, Scope::Cta)),
        [order, scope] => Some((
            [Relaxed, Acquire, Release, AcqRel, Sc][index(&ORDERS[1..], order)?],
            Scope::ALL[index(&SCOPES, scope)?],
        )),
        _ => None,
    }
}

fn instruction(words: &[&str]) -> Result<Instruction> {
    Ok(match words {
        ["if", tested, "==", value, rest @ ..] => Instruction {
            guard: Some((register(tested)?, value.parse()?)),
            ..instruction(rest)?
        },
        [result, "=", rest @ ..] => Instruction {
            result: Some(register(result)?),
            ..instruction(rest)?
        },
        [opcode, rest @ ..] => {
            let parts: Vec<_> = opcode.split('.').collect();
            let (order, scope) = qualifiers(&parts[1..]).context("write `.ORDER.SCOPE`")?;
            let operation = operation(parts[0], rest.get(1..).unwrap_or_default())?;
            Instruction {
                location: rest.first().map(|it| it.parse()).transpose()?,
                ..Instruction::new(operation, order, scope)
            }
        }
        [] => bail!("an instruction is missing"),
    })
}

fn thread(line: &str) -> Result<Thread> {
    let parts = line
        .strip_prefix("block ")
        .and_then(|it| it.split_once(':'));
    let (block, code) = parts.context("write `block N: INSTRUCTION; ...`")?;
    let code = code.split(';').map(|text| {
        let words: Vec<_> = text.split_whitespace().collect();
        instruction(&words).with_context(|| format!("at `{}`", text.trim()))
    });
    Ok(Thread {
        block: block.parse()?,
        code: code.collect::<Result<_>>()?,
    })
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut blocks_in_cluster, mut threads) = (1, Vec::new());
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let place = || format!("line {number}");
            if let Some(size) = line.strip_prefix("cluster ") {
                blocks_in_cluster = size.parse().with_context(place)?;
            } else if !line.is_empty() {
                threads.push(thread(line).with_context(place)?);
            }
        }
        let program = Self {
            blocks_in_cluster,
            threads,
        };
        program.validate()?;
        Ok(program)
    }
}
