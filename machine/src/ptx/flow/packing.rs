//! Gives one place to registers that are never live together.
//!
//! A compiler names thousands of registers, of which a few hundred are live at once. Packed, those
//! of a whole block fit in the host's caches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use super::Liveness;
use crate::Module;
use crate::ptx::ir::{FunctionId, Op, Pc, Reg};

pub(crate) struct Packing {
    /// By register.
    pub places: Rc<[u32]>,
    pub len: usize,
}

impl Packing {
    /// A linear scan. The registers of one instruction never share a place, so that it may read
    /// and write them in any order.
    pub fn new(module: &Module, id: FunctionId, liveness: &Liveness) -> Self {
        let function = module.function(id);
        let mut lives: Vec<Option<(Pc, Pc)>> = vec![None; function.registers as usize];
        let mut touch = |register: Reg, pc: Pc| {
            let (first, last) = lives[register.0 as usize].get_or_insert((pc, pc));
            (*first, *last) = (pc.min(*first), pc.max(*last));
        };
        // The sums of a `wgmma` can come to its accumulators late, when some of those are dead.
        let accumulators =
            function
                .code
                .clone()
                .filter_map(|pc| match &module.code[pc as usize].op {
                    Op::Wgmma(wgmma) => Some(&*wgmma.accumulators),
                    _ => None,
                });
        let lasting = [&function.parameters[..], &function.results].into_iter();
        for &register in lasting.chain(accumulators).flatten() {
            touch(register, function.code.start);
            touch(register, function.code.end);
        }
        for pc in function.code.clone() {
            let instruction = &module.code[pc as usize];
            let effects = instruction.op.effects();
            let read = effects.reads.iter().map(|it| it.0);
            let named = read.chain(instruction.guard.map(|it| it.predicate));
            named
                .chain(effects.writes.iter().copied())
                .for_each(|it| touch(it, pc));
        }
        liveness.at_block_edges(id, touch);

        let lives = (0..)
            .zip(lives)
            .filter_map(|(register, life)| Some((life?, register)));
        let mut lives: Vec<((Pc, Pc), usize)> = lives.collect();
        lives.sort_unstable();
        let mut places = vec![0; function.registers as usize];
        let (mut held, mut free, mut len) = (BinaryHeap::new(), Vec::new(), 0);
        for ((first, last), register) in lives {
            while let Some(&Reverse((end, place))) = held.peek()
                && end < first
            {
                held.pop();
                free.push(place);
            }
            places[register] = free.pop().unwrap_or(len);
            len = len.max(places[register] + 1);
            held.push(Reverse((last, places[register])));
        }
        Self {
            places: places.into(),
            len: len as usize,
        }
    }
}
