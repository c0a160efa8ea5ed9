//! Which registers still matter at an instruction.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Reach, Table};
use crate::Module;
use crate::ptx::ir::{Function, FunctionId, Op, Pc, Reg};

/// Answers on demand, since most of a module never runs.
pub(crate) struct Liveness<'m> {
    module: &'m Module,
    functions: Vec<OnceCell<Blocks>>,
    instructions: Table<OnceCell<Box<[Reg]>>>,
}

/// The basic blocks of a function, and the registers that are live on entry to each.
struct Blocks {
    ranges: Vec<Range<Pc>>,
    live_in: Vec<FxHashSet<Reg>>,
}

impl<'m> Liveness<'m> {
    pub fn new(module: &'m Module, reach: &Reach) -> Self {
        Self {
            module,
            functions: module.functions.iter().map(|_| OnceCell::new()).collect(),
            instructions: reach.table(|_| OnceCell::new()),
        }
    }

    /// The registers that some path from `pc` reads before it sets them.
    pub fn live_at(&self, pc: Pc) -> &[Reg] {
        self.instructions[pc].get_or_init(|| {
            let mut functions = self.module.functions.iter().zip(&self.functions);
            let (function, blocks) = functions
                .find(|(function, _)| function.code.contains(&pc))
                .expect("every instruction is in a function");
            let blocks = blocks.get_or_init(|| self.analyze(function));
            let end = blocks.ranges[blocks.index_of(pc)].end;
            let mut live = Vec::from_iter(self.live_before(function, blocks, pc..end));
            live.sort_unstable();
            live.into()
        })
    }

    /// Shows `visit` the first and the last instruction of each basic block, with each register
    /// that is live before the one or after the other.
    pub(super) fn at_block_edges(&self, id: FunctionId, mut visit: impl FnMut(Reg, Pc)) {
        let function = self.module.function(id);
        let blocks = self.functions[id.0 as usize].get_or_init(|| self.analyze(function));
        for (range, live_in) in blocks.ranges.iter().zip(&blocks.live_in) {
            live_in.iter().for_each(|&it| visit(it, range.start));
            for next in self.module.successors(range.end - 1) {
                let live_out = &blocks.live_in[blocks.index_of(next)];
                live_out.iter().for_each(|&it| visit(it, range.end - 1));
            }
        }
    }

    fn analyze(&self, function: &Function) -> Blocks {
        let mut bounds = BTreeSet::from([function.code.start, function.code.end]);
        for pc in function.code.clone() {
            let next = self.module.successors(pc);
            if next.as_slice() != [pc + 1] {
                bounds.extend(next.into_iter().chain([pc + 1]));
            }
        }
        let pairs = bounds.iter().zip(bounds.iter().skip(1));
        let ranges: Vec<_> = pairs.map(|(&start, &end)| start..end).collect();
        let mut blocks = Blocks {
            live_in: vec![FxHashSet::default(); ranges.len()],
            ranges,
        };
        let mut predecessors = vec![Vec::new(); blocks.ranges.len()];
        for (index, range) in blocks.ranges.iter().enumerate() {
            for next in self.module.successors(range.end - 1) {
                predecessors[blocks.index_of(next)].push(index);
            }
        }
        let mut stale: BTreeSet<usize> = (0..blocks.ranges.len()).collect();
        while let Some(index) = stale.pop_last() {
            let live = self.live_before(function, &blocks, blocks.ranges[index].clone());
            if live.len() > blocks.live_in[index].len() {
                blocks.live_in[index] = live;
                stale.extend(&predecessors[index]);
            }
        }
        blocks
    }

    /// What is live before `tail`, which is the rest of one basic block.
    fn live_before(&self, function: &Function, blocks: &Blocks, tail: Range<Pc>) -> FxHashSet<Reg> {
        let next = self.module.successors(tail.end - 1).into_iter();
        let live_out = next.flat_map(|pc| &blocks.live_in[blocks.index_of(pc)]);
        let mut live: FxHashSet<Reg> = live_out.copied().collect();
        for pc in tail.rev() {
            let instruction = &self.module.code[pc as usize];
            let effects = instruction.op.effects();
            if let Some(guard) = instruction.guard {
                live.insert(guard.predicate);
            } else {
                for register in &effects.writes {
                    live.remove(register);
                }
            }
            live.extend(effects.reads.iter().map(|it| it.0));
            if matches!(instruction.op, Op::Return) {
                live.extend(&function.results);
            }
        }
        live
    }
}

impl Blocks {
    fn index_of(&self, pc: Pc) -> usize {
        self.ranges.partition_point(|range| range.start <= pc) - 1
    }
}
