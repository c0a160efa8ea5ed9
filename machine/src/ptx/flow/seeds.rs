//! Which loads only give a compare-and-swap loop its first guess.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Module;
use crate::ptx::ir::{Address, Atomic, Op, Operand, Pc, Reg, Translation};

/// The most steps for which a loaded value is followed.
const LONGEST: usize = 1 << 16;

/// Answers on demand, since only a load that races is asked about.
pub(crate) struct Seeds<'m> {
    module: &'m Module,
    loads: RefCell<FxHashMap<Pc, bool>>,
}

/// A place on a path from the load.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    pc: Pc,
    stage: Stage,
    /// The registers that hold the guess, or something computed from it.
    guesses: BTreeSet<Reg>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Untried,
    /// If the thread leaves the loop now, the guess was right, and it may use it.
    Tried,
    /// It has used it, so it must not try again.
    Used,
    Retried,
}

impl<'m> Seeds<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            loads: RefCell::default(),
        }
    }

    /// Whether every path from the load at `pc` puts its value to a `cas` on the same address before
    /// anything else comes of it, and forgets it if that `cas` is tried again.
    pub fn includes(&self, pc: Pc) -> bool {
        *(self.loads.borrow_mut().entry(pc)).or_insert_with(|| self.follow(pc))
    }

    fn follow(&self, start: Pc) -> bool {
        let Op::Load(load) = &self.module.code[start as usize].op else {
            return false;
        };
        let place = self.place(start, &load.address);
        let is_try =
            |pc, it: &Atomic| !it.compare.is_empty() && self.place(pc, &it.address) == place;
        let mut open = vec![Path {
            pc: start + 1,
            stage: Stage::Untried,
            guesses: load.dsts.iter().copied().collect(),
        }];
        let (mut seen, mut can_retry) = (FxHashSet::default(), false);
        while let Some(mut path) = open.pop() {
            let instruction = &self.module.code[path.pc as usize];
            // The load makes a new guess, and so does its copy in an unrolled loop.
            let guesses_anew = matches!(path.stage, Stage::Tried | Stage::Used)
                && matches!(&instruction.op, Op::Load(it) if self.place(path.pc, &it.address) == place);
            if path.pc == start || guesses_anew || !seen.insert(path.clone()) {
                continue;
            }
            let effects = instruction.op.effects();
            let is_guess = |it: Reg| path.guesses.contains(&it);
            let is_used = effects.reads.iter().any(|it| is_guess(it.0))
                || instruction.guard.is_some_and(|it| is_guess(it.predicate));
            let mut spreads = false;
            match &instruction.op {
                Op::Compute { .. } | Op::Select { .. } => spreads = is_used,
                Op::Atomic(it) if is_try(path.pc, it) => {
                    let mut compared = it.compare.iter().filter_map(|it| it.register());
                    path.stage = match path.stage {
                        Stage::Untried if compared.any(is_guess) => Stage::Tried,
                        Stage::Untried | Stage::Used => return false,
                        // A failure has shown the guess wrong, and all that came of it.
                        Stage::Tried | Stage::Retried if is_used => return false,
                        Stage::Tried | Stage::Retried => Stage::Retried,
                    };
                    can_retry |= path.stage == Stage::Retried;
                }
                Op::Branch(_) if path.stage == Stage::Untried => {}
                Op::Branch(_) if path.stage == Stage::Tried => {}
                _ if path.stage == Stage::Tried && is_used => path.stage = Stage::Used,
                _ if matches!(path.stage, Stage::Tried | Stage::Used) => {}
                _ if is_used => return false,
                _ if path.stage == Stage::Retried => {}
                // The guess may have chosen this path.
                Op::Store(_) | Op::Atomic(_) | Op::Call(_) | Op::Return | Op::Exit | Op::Trap => {
                    return false;
                }
                _ => {}
            }
            for register in effects.writes {
                if spreads {
                    path.guesses.insert(register);
                } else if instruction.guard.is_none() {
                    path.guesses.remove(&register);
                }
            }
            if seen.len() > LONGEST {
                return false;
            }
            if path.stage != Stage::Retried || !path.guesses.is_empty() {
                let next = self.module.successors(path.pc).into_iter();
                open.extend(next.map(|pc| Path { pc, ..path.clone() }));
            }
        }
        can_retry
    }

    /// The base and the offset of an address at `pc`, looking back through `mov` and `cvta`.
    fn place(&self, pc: Pc, address: &Address) -> (Operand, i64) {
        let mut functions = self.module.functions.iter();
        let function = functions.find(|it| it.code.contains(&pc));
        let code = function
            .expect("every instruction is in a function")
            .code
            .start..pc;
        let mut base = address.base;
        for op in code.rev().map(|pc| &self.module.code[pc as usize].op) {
            let copy = match *op {
                Op::Translate {
                    translation: Translation::ToGeneric(_) | Translation::FromGeneric(_),
                    dst,
                    address,
                } => Some((dst, address)),
                _ => op.as_move(),
            };
            if let Some((_, source)) = copy.filter(|it| Operand::Reg(it.0) == base) {
                base = source;
            }
        }
        (base, address.offset)
    }
}
