//! The smallest program that still shows a fault.

use super::program::{Instruction, Operation, Order, Program, Scope};

/// Takes any one step towards a simpler program, for as long as one still `fails`.
pub fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    let is_kept = |it: &Program| it.validate().is_ok() && fails(it);
    while let Some(smaller) = simpler(&program).into_iter().find(is_kept) {
        program = smaller;
    }
    program
}

fn simpler(program: &Program) -> Vec<Program> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Program)| {
        let mut changed = program.clone();
        change(&mut changed);
        changed.threads.retain(|it| !it.code.is_empty());
        all.extend((changed != *program).then_some(changed));
    };
    add(&|it| {
        let threads = it.threads.iter_mut();
        threads.for_each(|it| it.code.retain(|it| it.operation != Operation::Sync));
    });
    for (index, thread) in program.threads.iter().enumerate() {
        add(&|it| it.threads[index].code.clear());
        (0..thread.code.len()).for_each(|at| add(&|it| _ = it.threads[index].code.remove(at)));
    }
    add(&|it| it.blocks_in_cluster = 1);
    for (index, thread) in program.threads.iter().enumerate() {
        (0..thread.block).for_each(|block| add(&|it| it.threads[index].block = block));
        for (at, &instruction) in thread.code.iter().enumerate() {
            for plainer in plainer(instruction) {
                add(&|it| it.threads[index].code[at] = plainer);
            }
        }
    }
    all
}

fn plainer(it: Instruction) -> Vec<Instruction> {
    let mut all = vec![Instruction { guard: None, ..it }];
    let orders: &[_] = match it.order {
        Order::Sc => &[Order::AcqRel],
        Order::AcqRel => &[Order::Acquire, Order::Release],
        _ => &[Order::Relaxed],
    };
    all.extend(orders.iter().map(|&order| Instruction { order, ..it }));
    let scope = Scope::Gpu;
    all.push(Instruction { scope, ..it });
    use Operation::{Add, CompareAndSwap, Exchange, Load, Reduce, Store};
    if let Exchange(value) | Add(value) | Reduce(value) | CompareAndSwap(_, value) = it.operation {
        let plain = [(Load, it.result), (Store(value), None)];
        all.extend(plain.map(|(operation, result)| Instruction {
            operation,
            result,
            ..it
        }));
    }
    all
}
