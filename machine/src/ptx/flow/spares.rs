//! Which threads load a value only for stores that they never make.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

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

/// A register, or one of a scratch register's values, counted from its first.
type Name = (Reg, u32);

/// An instruction, with the names of what it reads and writes.
struct Step<'a> {
    op: &'a Op,
    guard: Option<(Name, Guard)>,
    reads: SmallVec<[Name; 4]>,
    writes: SmallVec<[Name; 2]>,
}

fn steps<'a>(function: &Function, code: &'a [Instruction]) -> Vec<Step<'a>> {
    let mut counts = FxHashMap::from_iter(function.scratch.iter().map(|&it| (it, 0)));
    let step = |instruction: &'a Instruction| {
        let effects = instruction.op.effects();
        let read = |it: Reg| (it, counts.get(&it).copied().unwrap_or(0));
        let guard = instruction.guard.map(|it| (read(it.predicate), it));
        let reads = effects.reads.iter().map(|it| read(it.0)).collect();
        let write = |&it: &Reg| {
            let next = |count: &mut u32| {
                *count += 1;
                *count
            };
            (it, counts.get_mut(&it).map_or(0, next))
        };
        Step {
            op: &instruction.op,
            guard,
            reads,
            writes: effects.writes.iter().map(write).collect(),
        }
    };
    code.iter().map(step).collect()
}

fn stores(op: &Op) -> bool {
    matches!(op, Op::Store(_) | Op::Atomic(_))
}

impl Step<'_> {
    fn guard_of_store(&self) -> Option<(Name, Guard)> {
        self.guard.filter(|_| stores(self.op))
    }
}

/// The loads of one function whose values some threads use and others do not, each with its users.
pub(super) fn users(module: &Module, function: &Function) -> Vec<(Pc, Tids)> {
    let code = &module.code[function.code.start as usize..function.code.end as usize];
    if !code.iter().any(|it| it.guard.is_some() && stores(&it.op)) {
        return Vec::new();
    }
    let steps = steps(function, code);
    let users = users_of_names(function, &steps);
    let of_load = |(pc, step): (Pc, &Step)| {
        let mut tids = Tids::default();
        for &more in step.writes.iter().filter_map(|it| users.get(it)) {
            tids.absorb(more);
        }
        (tids != Tids::default() && tids != Tids::ALL).then_some((pc, tids))
    };
    let loads = (function.code.clone().zip(&steps)).filter(|it| matches!(it.1.op, Op::Load(_)));
    loads.filter_map(of_load).collect()
}

/// For each name, the threads in which anything but arithmetic may come of any value of it.
fn users_of_names(function: &Function, steps: &[Step]) -> FxHashMap<Name, Tids> {
    let constants = Constants::behind_stores(function, steps);
    let mut inputs: FxHashMap<Name, Vec<Name>> = FxHashMap::default();
    let mut uses = Vec::from_iter(function.results.iter().map(|&it| ((it, 0), Tids::ALL)));
    for step in steps {
        let reads = step.reads.iter().copied().chain(step.guard.map(|it| it.0));
        if let Op::Compute { .. } | Op::Select { .. } = step.op {
            inputs.entry(step.writes[0]).or_default().extend(reads);
        } else {
            let tids = (step.guard_of_store()).map_or(Tids::ALL, |it| constants.passing(it));
            uses.extend(reads.map(|it| (it, tids)));
        }
    }
    let mut users: FxHashMap<Name, Tids> = FxHashMap::default();
    while let Some((name, tids)) = uses.pop() {
        if users.entry(name).or_default().absorb(tids) {
            let inputs = inputs.get(&name).into_iter().flatten();
            uses.extend(inputs.map(|&it| (it, tids)));
        }
    }
    users
}

/// What names hold in each thread, where `%tid.x` alone decides that.
struct Constants(FxHashMap<Name, Vec<Option<u64>>>);

impl Constants {
    /// Those from which the guards of stores are computed.
    fn behind_stores(function: &Function, steps: &[Step]) -> Self {
        let guards = steps.iter().filter_map(Step::guard_of_store);
        let mut wanted = FxHashSet::from_iter(guards.map(|it| it.0));
        let mut writes = FxHashMap::from_iter(function.parameters.iter().map(|&it| ((it, 0), 1)));
        for step in steps.iter().rev() {
            for &name in &step.writes {
                *writes.entry(name).or_default() += 1;
            }
            if matches!(step.op, Op::Compute { .. }) && wanted.contains(&step.writes[0]) {
                wanted.extend(step.reads.iter().copied());
            }
        }
        let mut constants = Self(FxHashMap::default());
        for step in steps.iter().filter(|it| it.guard.is_none()) {
            if let [name] = step.writes[..]
                && wanted.contains(&name)
                && writes[&name] == 1
                && let Some(values) = constants.results(step)
                && values.iter().any(Option::is_some)
            {
                constants.0.insert(name, values);
            }
        }
        constants
    }

    fn results(&self, step: &Step) -> Option<Vec<Option<u64>>> {
        let (operation, sources) = match *step.op {
            Op::Special {
                register: Special::Tid(Axis::X),
                ..
            } => return Some(TIDS.map(|tid| Some(tid.into())).collect()),
            Op::Compute {
                operation, sources, ..
            } => (operation, sources),
            _ => return None,
        };
        let sources = sources.map(|source| {
            let name = step.reads.iter().find(|it| source == Operand::Reg(it.0));
            (source, name.and_then(|it| self.0.get(it)))
        });
        let result = |tid: u32| {
            let values = sources.map(|(source, values)| match source {
                Operand::Imm(value) => Some(value),
                Operand::Reg(_) => values?[tid as usize],
            });
            match (operation, values) {
                (Operation::Int(IntOp::And, _), [Some(0), ..] | [_, Some(0), _]) => Some(0),
                (_, [a, b, c]) => operation.apply(a?, b?, c?),
            }
        };
        Some(TIDS.map(result).collect())
    }

    /// The threads that a guard may let through.
    fn passing(&self, (name, guard): (Name, Guard)) -> Tids {
        self.0.get(&name).map_or(Tids::ALL, |values| {
            Tids::such_that(|tid| values[tid as usize].is_none_or(|it| (it != 0) != guard.negated))
        })
    }
}
