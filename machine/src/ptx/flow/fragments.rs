//! The instructions that touch the registers of a `wgmma`.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ptx::Module;
use crate::ptx::ir::{Op, Pc, Reg};

/// Those of one function, apart from the `wgmma` instructions themselves. A register counts if a
/// chain of moves links it with an accumulator or a fragment of A.
pub(super) fn users(module: &Module, code: Range<Pc>) -> Vec<Pc> {
    let ops = code.map(|pc| (pc, &module.code[pc as usize].op));
    let mut open: Vec<Reg> = Vec::new();
    for (_, op) in ops.clone() {
        if let Op::Wgmma(wgmma) = op {
            open.extend(wgmma.accumulators.iter());
            open.extend(wgmma.a_fragments.iter().filter_map(|it| it.register()));
        }
    }
    if open.is_empty() {
        return Vec::new();
    }
    let mut moves: FxHashMap<Reg, Vec<Reg>> = FxHashMap::default();
    for (_, op) in ops.clone() {
        if let Some((dst, source)) = op.as_move()
            && let Some(source) = source.register()
        {
            moves.entry(dst).or_default().push(source);
            moves.entry(source).or_default().push(dst);
        }
    }
    let mut fragments = FxHashSet::default();
    while let Some(register) = open.pop() {
        if fragments.insert(register) {
            open.extend(moves.get(&register).into_iter().flatten());
        }
    }
    let is_user = |op: &Op| {
        let effects = op.effects();
        let read = effects.reads.iter().map(|it| &it.0);
        !matches!(op, Op::Wgmma(_)) && read.chain(&effects.writes).any(|it| fragments.contains(it))
    };
    ops.filter(|(_, op)| is_user(op)).map(|it| it.0).collect()
}
