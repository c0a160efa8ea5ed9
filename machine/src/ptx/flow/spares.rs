//! Which threads load a value only for stores that they never make.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ptx::Module;
use crate::ptx::alu::{IntOp, Operation};
use crate::ptx::ir::{Axis, Function, Guard, Instruction, Op, Operand, Pc, Reg, Special};

const TIDS: Range<u32> = 0..1024;

/// A set of values of `%tid.x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tids([u128; 8]);

impl Tids {
    const ALL: Self = Self([u128::MAX; 8]);

    fn such_that(holds: impl Fn(u32) -> bool) -> Self {
        let mut set = Self::default();
        for tid in TIDS.filter(|&it| holds(it)) {
            set.0[tid as usize / 128] |= 1 << (tid % 128);
        }
        set
    }

    pub fn has(&self, tid: u32) -> bool {
        self.0[tid as usize / 128] >> (tid % 128) & 1 == 1
    }

    /// Says whether the set grew.
    fn absorb(&mut self, other: Self) -> bool {
        let before = *self;
        self.0 = std::array::from_fn(|index| before.0[index] | other.0[index]);
        *self != before
    }
}

/// The loads of one function whose values some threads use and others do not, each with its users.
pub(super) fn users(module: &Module, function: &Function) -> Vec<(Pc, Tids)> {
    let code = &module.code[function.code.start as usize..function.code.end as usize];
    let constants = Constants::behind_stores(function, code);
    if constants.0.is_empty() {
        return Vec::new();
    }
    let users = users_of_registers(function, code, &constants);
    let of_load = |(pc, instruction): (Pc, &Instruction)| {
        let Op::Load(load) = &instruction.op else {
            return None;
        };
        let mut tids = Tids::default();
        for &more in load.dsts.iter().filter_map(|it| users.get(it)) {
            tids.absorb(more);
        }
        (tids != Tids::default() && tids != Tids::ALL).then_some((pc, tids))
    };
    Vec::from_iter(function.code.clone().zip(code).filter_map(of_load))
}

/// For each register, the threads in which anything but arithmetic may come of any value of it.
fn users_of_registers(
    function: &Function,
    code: &[Instruction],
    constants: &Constants,
) -> FxHashMap<Reg, Tids> {
    let mut inputs: FxHashMap<Reg, Vec<Reg>> = FxHashMap::default();
    let mut uses = Vec::from_iter(function.results.iter().map(|&it| (it, Tids::ALL)));
    for instruction in code {
        let effects = instruction.op.effects();
        let reads = effects.reads.iter().map(|it| it.0);
        let reads = reads.chain(instruction.guard.map(|it| it.predicate));
        if let Op::Compute { dst, .. } | Op::Select { dst, .. } = instruction.op {
            inputs.entry(dst).or_default().extend(reads);
        } else {
            let tids = guard_of_store(instruction).map_or(Tids::ALL, |it| constants.passing(it));
            uses.extend(reads.map(|it| (it, tids)));
        }
    }
    let mut users: FxHashMap<Reg, Tids> = FxHashMap::default();
    while let Some((register, tids)) = uses.pop() {
        if users.entry(register).or_default().absorb(tids) {
            let inputs = inputs.get(&register).into_iter().flatten();
            uses.extend(inputs.map(|&it| (it, tids)));
        }
    }
    users
}

fn guard_of_store(instruction: &Instruction) -> Option<Guard> {
    (instruction.guard).filter(|_| matches!(instruction.op, Op::Store(_) | Op::Atomic(_)))
}

/// What registers hold in each thread, where `%tid.x` alone decides that.
struct Constants(FxHashMap<Reg, Vec<Option<u64>>>);

impl Constants {
    /// Those from which the guards of stores are computed.
    fn behind_stores(function: &Function, code: &[Instruction]) -> Self {
        let mut constants = Self(FxHashMap::default());
        let mut wanted = FxHashSet::from_iter(
            (code.iter().filter_map(guard_of_store)).map(|guard| guard.predicate),
        );
        if wanted.is_empty() {
            return constants;
        }
        let mut writes = FxHashMap::from_iter(function.parameters.iter().map(|&it| (it, 1)));
        for instruction in code.iter().rev() {
            for register in instruction.op.effects().writes {
                *writes.entry(register).or_default() += 1;
            }
            if let Op::Compute { dst, sources, .. } = instruction.op
                && wanted.contains(&dst)
            {
                wanted.extend(sources.iter().filter_map(|it| it.register()));
            }
        }
        for instruction in code.iter().filter(|it| it.guard.is_none()) {
            if let Op::Compute { dst, .. } | Op::Special { dst, .. } = instruction.op
                && wanted.contains(&dst)
                && writes[&dst] == 1
            {
                let values = Vec::from_iter(TIDS.map(|it| constants.result(&instruction.op, it)));
                if values.iter().any(Option::is_some) {
                    constants.0.insert(dst, values);
                }
            }
        }
        constants
    }

    fn result(&self, op: &Op, tid: u32) -> Option<u64> {
        match *op {
            Op::Special {
                register: Special::Tid(Axis::X),
                ..
            } => Some(tid.into()),
            Op::Compute {
                operation, sources, ..
            } => match (operation, sources.map(|it| self.value(it, tid))) {
                (Operation::Int(IntOp::And, _), [Some(0), ..] | [_, Some(0), _]) => Some(0),
                (_, [a, b, c]) => operation.apply(a?, b?, c?),
            },
            _ => None,
        }
    }

    fn value(&self, operand: Operand, tid: u32) -> Option<u64> {
        match operand {
            Operand::Imm(value) => Some(value),
            Operand::Reg(register) => self.0.get(&register)?[tid as usize],
        }
    }

    /// The threads that a guard may let through.
    fn passing(&self, guard: Guard) -> Tids {
        let predicate = |tid| self.value(guard.predicate.into(), tid);
        Tids::such_that(|tid| predicate(tid).is_none_or(|it| (it != 0) != guard.negated))
    }
}
