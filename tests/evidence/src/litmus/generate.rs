//! Seeded programs. Each starts as a classic shape, since few random ones have a weak outcome.

use fastrand::Rng;

use super::program::{Instruction, Location, MBARRIER, Operation, Order, Program, Scope, Thread};

/// The reads and writes of each thread, and how often the shape is drawn.
const SHAPES: [(&str, usize); 19] = [
    ("Wx Wy | Ry Rx", 4),           // MP
    ("Wx Ry | Wy Rx", 3),           // SB
    ("Rx Wy | Ry Wx", 1),           // LB
    ("Wx Wy | Ry Wx", 2),           // S
    ("Wx Wy | Wy Rx", 2),           // R
    ("Wx Wy | Wy Wx", 2),           // 2+2W
    ("Wx | Rx Rx", 1),              // CoRR
    ("Wx | Wx | Rx Rx | Rx Rx", 1), // CoRR2
    ("Wx | Rx Wy | Ry Rx", 2),      // WRC
    ("Wx | Rx Wy | Ry Wx", 1),      // WWC
    ("Wx | Rx Ry | Wy Rx", 2),      // RWC
    ("Wx | Rx Wy | Wy Rx", 1),      // WRW+WR
    ("Wx Wy | Ry Wz | Rz Rx", 2),   // ISA2
    ("Wx Wy | Ry Rz | Wz Rx", 1),   // W+RWC
    ("Wx Ry | Wy Rz | Wz Rx", 1),   // 3.SB
    ("Wx | Wy | Rx Ry | Ry Rx", 2), // IRIW
    ("Wx Wy | Wy | Ry Rx", 2),      // MP past another thread's write
    ("Wx Wy Wy | Ry Rx", 1),        // MP by a release pattern of two writes
    ("Wx Wy | Ry Ry Rx", 1),        // MP by an acquire pattern of two reads
];
const MOST_INSTRUCTIONS: usize = 12;
/// The checker tries every write for every read.
const MOST_CANDIDATES: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Mix {
    /// Every kind of access
    #[default]
    Any,
    /// Most writes are reductions, and many are read back
    Reductions,
}

pub fn program(seed: u64, mix: Mix) -> Program {
    let mut rng = Rng::with_seed(seed);
    loop {
        let mut draft = Draft::new(rng.fork());
        draft.add_accesses();
        if mix == Mix::Reductions {
            draft.read_back();
        }
        draft.choose_operations(mix);
        draft.use_mbarrier();
        draft.choose_orders_and_scopes();
        draft.add_guards();
        draft.add_fences();
        draft.add_barrier();
        if draft.program.validate().is_ok() && is_small(&draft.program) {
            return draft.program;
        }
    }
}

fn is_small(program: &Program) -> bool {
    let reads = program
        .instructions()
        .filter(|(_, it)| it.operation.reads());
    let sources = reads.map(|(_, read)| {
        let is_source = |it: &Instruction| it.operation.may_write() && it.location == read.location;
        program.threads_that(is_source).len() + 1
    });
    program.instructions().count() <= MOST_INSTRUCTIONS
        && sources.product::<usize>() <= MOST_CANDIDATES
}

fn access(writes: bool, location: Location) -> Instruction {
    let operation = [Operation::Load, Operation::Store(0)][usize::from(writes)];
    Instruction {
        location: Some(location),
        ..Instruction::new(operation, Order::Relaxed, Scope::Gpu)
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn chance(rng: &mut Rng, percent: u8) -> bool {
    rng.u8(..100) < percent
}

fn scope_from(rng: &mut Rng, least: Scope) -> Scope {
    pick(rng, &Scope::ALL[least as usize..])
}

fn instructions(program: &mut Program) -> impl Iterator<Item = &mut Instruction> {
    program.threads.iter_mut().flat_map(|it| &mut it.code)
}

struct Draft {
    rng: Rng,
    program: Program,
    /// Whether `x` is ordinary data, which only guards and synchronisation keep from a race.
    has_payload: bool,
    /// In percent, how often an access is ordered, and how often a fence stands between two.
    ordering: u8,
    fencing: u8,
}

impl Draft {
    fn new(mut rng: Rng) -> Self {
        let weighted = SHAPES.map(|(shape, weight)| vec![shape; weight]).concat();
        let (shape, blocks) = (
            pick(&mut rng, &weighted),
            pick(&mut rng, &[1, 2, 2, 3, 4, 4]),
        );
        let parse = |word: &str| access(word.starts_with('W'), char::from(word.as_bytes()[1]));
        let threads = shape.split('|').map(|code| Thread {
            block: rng.usize(..blocks),
            code: code.split_whitespace().map(parse).collect(),
        });
        let mut threads: Vec<_> = threads.collect();
        // The machine tries the first thread first, which must not be the writer every time.
        rng.shuffle(&mut threads);
        let has_payload = chance(&mut rng, 25);
        let styles: &[_] = match has_payload {
            true => &[(95, 10), (10, 95), (70, 70)],
            false => &[(0, 0), (30, 30), (90, 0), (0, 90), (0, 100), (50, 60)],
        };
        let (ordering, fencing) = pick(&mut rng, styles);
        Self {
            program: Program {
                blocks_in_cluster: rng.usize(1..=2),
                threads,
            },
            rng,
            has_payload,
            ordering,
            fencing,
        }
    }

    fn add_accesses(&mut self) {
        let (rng, program) = (&mut self.rng, &mut self.program);
        for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 2, 3]) {
            let extra = access(rng.bool(), pick(rng, &program.words()));
            let thread = rng.usize(..program.threads.len());
            let code = &mut program.threads[thread].code;
            code.insert(rng.usize(..=code.len()), extra);
        }
    }

    fn read_back(&mut self) {
        for Thread { code, .. } in &mut self.program.threads {
            let written = code.iter().filter(|it| it.operation.may_write());
            let words = Vec::from_iter(written.filter_map(|it| it.location));
            let words = words.into_iter().filter(|_| chance(&mut self.rng, 50));
            code.extend(words.map(|it| access(false, it)));
        }
    }

    /// Each write gets a bit of its own, so that a value tells which writes made it.
    fn choose_operations(&mut self, mix: Mix) {
        let rng = &mut self.rng;
        let atomics = pick(rng, &[0, 0, 25, 60]);
        let mut writes = std::collections::BTreeMap::new();
        for (register, it) in (0..).zip(instructions(&mut self.program)) {
            let is_payload = self.has_payload && it.location == Some('x');
            let is_atomic = !is_payload && chance(rng, atomics);
            let (count, expected) = (writes.entry(it.location).or_insert(0), rng.u32(..3));
            let value = 1 << *count;
            let updates = [
                Operation::Exchange(value),
                Operation::Add(value),
                Operation::Reduce(value),
                Operation::CompareAndSwap(expected, value),
            ];
            it.operation = match (it.operation, is_atomic) {
                (Operation::Store(_), _)
                    if mix == Mix::Reductions && !is_payload && chance(rng, 85) =>
                {
                    Operation::Reduce(value)
                }
                (_, true) => pick(rng, &updates),
                (Operation::Load, false) => Operation::Load,
                (_, false) => Operation::Store(value),
            };
            *count += u32::from(it.operation.may_write());
            it.result = it.operation.has_result().then_some(register);
        }
    }

    /// Makes `y` the mbarrier, and moves its users to where they can reach it.
    fn use_mbarrier(&mut self) {
        if !chance(&mut self.rng, 15) {
            return;
        }
        let blocks = self.program.blocks_in_cluster;
        for Thread { block, code } in &mut self.program.threads {
            for it in code.iter_mut().filter(|it| it.location == Some('y')) {
                it.location = Some(MBARRIER);
                if it.operation.may_write() {
                    (it.operation, it.result) = (Operation::Arrive, None);
                    *block %= blocks;
                } else {
                    (it.operation, *block) = (Operation::Test, 0);
                }
            }
        }
    }

    fn choose_orders_and_scopes(&mut self) {
        let (rng, before) = (&mut self.rng, self.program.clone());
        let is_careless = chance(rng, 15);
        for it in instructions(&mut self.program) {
            let users = before.threads_that(|other| other.location == it.location);
            it.scope = scope_from(rng, before.scope_of(&users));
            let orders = it.operation.orders();
            if chance(rng, self.ordering) {
                let strongest = orders[orders.len() - 1];
                it.order = match it.operation.has_result() && it.operation.may_write() {
                    true => pick(rng, &[Order::Acquire, Order::Release, strongest, strongest]),
                    false => strongest,
                };
            }
            if it.location == Some(MBARRIER) {
                it.scope = it.scope.min(Scope::Cluster);
            } else if self.has_payload && it.location == Some('x') && chance(rng, 75) {
                it.order = Order::Weak;
            } else if is_careless && chance(rng, 30) {
                (it.order, it.scope) = (pick(rng, orders), scope_from(rng, Scope::Cta));
            }
        }
    }

    fn add_guards(&mut self) {
        let rng = &mut self.rng;
        let percent = if self.has_payload { 90 } else { 10 };
        for thread in &mut self.program.threads {
            let mut latest = None;
            for it in &mut thread.code {
                if let Some((register, values)) = latest.filter(|_| chance(rng, percent)) {
                    it.guard = Some((register, pick(rng, values)));
                }
                let values: &[u32] = match it.operation {
                    Operation::Test => &[1, 1, 1, 0],
                    _ => &[1, 1, 1, 1, 1, 2, 2, 3, 0],
                };
                latest = it.result.map(|register| (register, values)).or(latest);
            }
        }
    }

    fn add_fences(&mut self) {
        use Order::*;
        let rng = &mut self.rng;
        let everyone: Vec<_> = (0..self.program.threads.len()).collect();
        let least = pick(rng, &[self.program.scope_of(&everyone), Scope::Cta]);
        let mixed = [Sc, Sc, AcqRel, AcqRel, Acquire, Release];
        let orders = pick(rng, &[&mixed[..], &[Sc], &[Sc, AcqRel]]);
        for Thread { code, .. } in &mut self.program.threads {
            for gap in (0..=code.len()).rev() {
                let is_inner = (1..code.len()).contains(&gap);
                if chance(rng, if is_inner { self.fencing } else { 3 }) {
                    let (order, scope) = (pick(rng, orders), scope_from(rng, least));
                    let mut fence = Instruction::new(Operation::Fence, order, scope);
                    fence.guard = code.get(gap).and_then(|it| it.guard).filter(|_| rng.bool());
                    code.insert(gap, fence);
                }
            }
        }
    }

    fn add_barrier(&mut self) {
        let (rng, threads) = (&mut self.rng, &mut self.program.threads);
        let block = threads[rng.usize(..threads.len())].block;
        if threads.iter().filter(|it| it.block == block).count() < 2 || !chance(rng, 25) {
            return;
        }
        for Thread { code, .. } in threads.iter_mut().filter(|it| it.block == block) {
            let sync = Instruction::new(Operation::Sync, Order::Weak, Scope::Cta);
            code.insert(rng.usize(..=code.len()), sync);
        }
    }
}
