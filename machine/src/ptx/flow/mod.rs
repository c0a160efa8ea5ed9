//! Control flow, and what is worked out from it before anything runs.

mod fragments;
mod liveness;
mod loops;
mod packing;
mod pointees;
mod reach;
mod seeds;
mod sides;
mod spares;
mod stretches;
mod uses;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub(crate) use liveness::Liveness;
pub(crate) use loops::Loop;
pub(crate) use packing::Packing;
pub(crate) use pointees::{Offset, Pointee};
pub(crate) use reach::{Reach, Table};
pub(crate) use seeds::Seeds;
pub(crate) use spares::Tids;
pub(crate) use stretches::Stretches;
pub(crate) use uses::FirstUses;

use super::Module;
use super::ir::{Callee, Op, Pc};

impl Module {
    /// Marks the instructions that the interpreter must look at more closely.
    pub(super) fn watch(&mut self) {
        let calls_matter = loops::has_barrier_in_callee(self);
        for index in 0..self.functions.len() {
            let code = self.functions[index].code.clone();
            for pc in fragments::users(self, code.clone()) {
                self.code[pc as usize].watch.fragments = true;
            }
            sides::assume(self, code.clone());
            let users = spares::users(self, &self.functions[index]);
            self.spare_loads.extend(users);
            for (latch, found) in loops::around_barriers(self, code, calls_matter) {
                self.code[latch as usize].watch.latch = true;
                self.loops.insert(latch, found);
            }
        }
    }

    /// The instructions that can follow one, within its function.
    pub(crate) fn successors(&self, pc: Pc) -> SmallVec<[Pc; 2]> {
        let instruction = &self.code[pc as usize];
        let mut next = match &instruction.op {
            Op::Branch(target) => SmallVec::from_slice(&[*target]),
            Op::BranchIndexed { targets, .. } => SmallVec::from_slice(targets),
            Op::Return | Op::Exit | Op::Trap => SmallVec::new(),
            _ => return SmallVec::from_slice(&[pc + 1]),
        };
        next.extend(instruction.guard.map(|_| pc + 1));
        next
    }

    /// Whether a path leads from any of `starts` to `goal`, through calls too.
    pub(crate) fn reaches(&self, starts: impl Iterator<Item = Pc>, goal: Pc) -> bool {
        let mut seen = FxHashSet::default();
        let mut open: Vec<Pc> = starts.collect();
        while let Some(pc) = open.pop() {
            if pc == goal {
                return true;
            }
            if !seen.insert(pc) {
                continue;
            }
            open.extend(self.successors(pc));
            if let Op::Call(call) = &self.code[pc as usize].op {
                match call.callee {
                    Callee::Direct(id) => open.extend(self.function(id).code.clone().next()),
                    Callee::Indirect(_) => return true,
                }
            }
        }
        false
    }
}
