//! Which side a thread takes where an unknown value decides a branch.
//!
//! It takes the shortest way to the end of its function, so it leaves a loop on such a value, and
//! passes an assertion of one. All threads take the same side, so a warp stays together.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ptx::Module;
use crate::ptx::ir::{Callee, Op, Pc};

/// Sets what each guard of one function assumes.
pub(super) fn assume(module: &mut Module, code: Range<Pc>) {
    let distances = distances_to_end(module, code.clone());
    let distance = |pc: Pc| distances[(pc - code.start) as usize];
    // An assumption lasts, so an instruction follows the next jump on its predicate.
    let mut jumps = FxHashMap::default();
    for pc in code.clone().rev() {
        let is_failure = fails(module, pc);
        let instruction = &mut module.code[pc as usize];
        let Some(guard) = &mut instruction.guard else {
            continue;
        };
        let runs = match instruction.op {
            Op::Branch(target) => Some(distance(target) < distance(pc + 1)),
            Op::Return | Op::Exit => Some(true),
            _ => is_failure.then_some(false),
        };
        jumps.extend(runs.map(|runs| (guard.predicate, runs != guard.negated)));
        guard.assumed = *jumps.entry(guard.predicate).or_insert(guard.negated);
    }
}

/// How many instructions lie between each and a return, on a way where nothing fails.
fn distances_to_end(module: &Module, code: Range<Pc>) -> Vec<u32> {
    let index = |pc: Pc| (pc - code.start) as usize;
    let mut predecessors = vec![Vec::new(); code.len()];
    let (mut distances, mut open) = (vec![u32::MAX; code.len()], VecDeque::new());
    for pc in code.clone() {
        let instruction = &module.code[pc as usize];
        if matches!(instruction.op, Op::Return | Op::Exit) {
            distances[index(pc)] = 0;
            open.push_back(index(pc));
        } else if instruction.guard.is_some() || !fails(module, pc) {
            for next in module.successors(pc) {
                predecessors[index(next)].push(index(pc));
            }
        }
    }
    while let Some(next) = open.pop_front() {
        for &earlier in &predecessors[next] {
            if distances[earlier] == u32::MAX {
                distances[earlier] = distances[next] + 1;
                open.push_back(earlier);
            }
        }
    }
    distances
}

fn fails(module: &Module, pc: Pc) -> bool {
    match &module.code[pc as usize].op {
        Op::Trap => true,
        Op::Call(call) => matches!(
            call.callee,
            Callee::Direct(id) if matches!(&*module.function(id).symbol, "__assertfail" | "txbarrier_fail")
        ),
        _ => false,
    }
}
