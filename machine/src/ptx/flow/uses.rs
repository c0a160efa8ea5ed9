//! Where a thread has yet to use what a `tcgen05.ld` has loaded.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Module;
use crate::ptx::alu::{IntOp, Operation};
use crate::ptx::ir::{Op, Pc};

/// Answers on demand, for each load.
#[derive(Default)]
pub(crate) struct FirstUses(RefCell<FxHashMap<Pc, FxHashSet<Pc>>>);

impl FirstUses {
    /// Whether every path from a load to an instruction uses one of its registers, there or before.
    pub fn precede(&self, module: &Module, load: Pc, pc: Pc) -> bool {
        let mut regions = self.0.borrow_mut();
        let unused = regions.entry(load).or_insert_with(|| unused(module, load));
        !unused.contains(&pc)
    }
}

/// The instructions that some path from a load passes before it uses the result.
fn unused(module: &Module, load: Pc) -> FxHashSet<Pc> {
    let instruction = |pc: Pc| &module.code[pc as usize];
    let mut holders = FxHashSet::from_iter(instruction(load).op.effects().writes);
    let (mut region, mut open) = (FxHashSet::default(), vec![load + 1]);
    while let Some(pc) = open.pop() {
        let (op, effects) = (&instruction(pc).op, instruction(pc).op.effects());
        if effects.reads.iter().any(|it| holders.contains(&it.0)) {
            // An assembler makes nothing of a move, or of one that pairs two registers.
            let is_move = matches!(op, Op::Compute { operation, .. }
                if matches!(operation, Operation::Move | Operation::Int(IntOp::Insert, _)));
            if !is_move && instruction(pc).guard.is_none() {
                continue;
            }
            holders.extend(effects.writes);
        }
        if region.insert(pc) {
            open.extend(module.successors(pc));
        }
    }
    region
}
