//! A litmus program: a few threads, each a short list of instructions, and no loop.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

/// A word of global memory, which starts at zero, or else [`MBARRIER`].
pub type Location = char;
pub type Register = u8;

/// The one mbarrier. Its first phase expects every arrival of the program.
pub const MBARRIER: Location = 'm';
/// What the register of a skipped instruction holds.
pub const SKIPPED: u32 = u32::MAX;
/// With the initial writes, an execution must fit a [`Relation`](super::relation::Relation).
const MOST_EVENTS: usize = 32;

/// The final value of each of [`Program::registers`], and then of each of [`Program::words`].
pub type Outcome = Vec<u32>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub blocks_in_cluster: usize,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub block: usize,
    pub code: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// It is skipped unless this register has this value.
    pub guard: Option<(Register, u32)>,
    pub result: Option<Register>,
    pub operation: Operation,
    pub order: Order,
    pub scope: Scope,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store(u32),
    StoreRegister(Register),
    Exchange(u32),
    Add(u32),
    CompareAndSwap(u32, u32),
    Reduce(u32),
    Fence,
    /// The block's barrier 0.
    Sync,
    Arrive,
    /// Gives 1 if the mbarrier's first phase is over.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Weak,
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    Sc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Cta,
    Cluster,
    Gpu,
    Sys,
}

impl Scope {
    pub const ALL: [Self; 4] = [Self::Cta, Self::Cluster, Self::Gpu, Self::Sys];
}

impl Order {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::Sc)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::Sc)
    }
}

impl Operation {
    pub fn reads(self) -> bool {
        self.has_result() || matches!(self, Self::Reduce(_) | Self::Arrive)
    }

    pub fn may_write(self) -> bool {
        !matches!(self, Self::Load | Self::Test | Self::Fence | Self::Sync)
    }

    pub fn has_result(self) -> bool {
        use Operation::*;
        matches!(
            self,
            Load | Exchange(_) | Add(_) | CompareAndSwap(..) | Test
        )
    }

    /// Those that PTX has for it.
    pub fn orders(self) -> &'static [Order] {
        use Order::*;
        match self {
            Self::Load => &[Weak, Relaxed, Acquire],
            Self::Store(_) | Self::StoreRegister(_) => &[Weak, Relaxed, Release],
            Self::Exchange(_) | Self::Add(_) | Self::CompareAndSwap(..) => {
                &[Relaxed, Acquire, Release, AcqRel]
            }
            Self::Reduce(_) | Self::Arrive => &[Relaxed, Release],
            Self::Test => &[Relaxed, Acquire],
            Self::Fence => &[Acquire, Release, AcqRel, Sc],
            Self::Sync => &[Weak],
        }
    }
}

impl Instruction {
    pub fn new(operation: Operation, order: Order, scope: Scope) -> Self {
        Self {
            guard: None,
            result: None,
            operation,
            order,
            scope,
            location: None,
        }
    }

    /// The registers that it depends on.
    pub fn inputs(&self) -> impl Iterator<Item = Register> + use<> {
        let stored = match self.operation {
            Operation::StoreRegister(register) => Some(register),
            _ => None,
        };
        self.guard.map(|guard| guard.0).into_iter().chain(stored)
    }

    fn is_well_formed(&self) -> bool {
        let operation = self.operation;
        let on_mbarrier = matches!(operation, Operation::Arrive | Operation::Test);
        operation.orders().contains(&self.order)
            && self.result.is_some() == operation.has_result()
            && self.location.is_some() == (operation.reads() || operation.may_write())
            && (self.location == Some(MBARRIER)) == on_mbarrier
            && !(operation == Operation::Sync && self.guard.is_some())
    }
}

impl Program {
    /// Each with the index of its thread.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, &Instruction)> {
        let threads = self.threads.iter().enumerate();
        threads.flat_map(|(index, thread)| thread.code.iter().map(move |it| (index, it)))
    }

    pub fn registers(&self) -> Vec<Register> {
        self.instructions()
            .filter_map(|(_, it)| it.result)
            .collect()
    }

    pub fn locations(&self) -> BTreeSet<Location> {
        let all = self.instructions();
        all.filter_map(|(_, it)| it.location).collect()
    }

    /// The locations in global memory.
    pub fn words(&self) -> Vec<Location> {
        let all = self.locations().into_iter();
        all.filter(|&location| location != MBARRIER).collect()
    }

    pub fn threads_that(&self, is: impl Fn(&Instruction) -> bool) -> Vec<usize> {
        let chosen = self.instructions().filter(|(_, it)| is(it));
        chosen.map(|(thread, _)| thread).collect()
    }

    pub fn arrivals(&self) -> u32 {
        let arrivers = self.threads_that(|it| it.operation == Operation::Arrive);
        arrivers.len() as u32
    }

    /// The block that tests the mbarrier, and so holds it.
    pub fn mbarrier_block(&self) -> Option<usize> {
        let testers = self.threads_that(|it| it.operation == Operation::Test);
        testers.first().map(|&thread| self.threads[thread].block)
    }

    /// The narrowest scope that includes all these threads (8.5).
    pub fn scope_of(&self, threads: &[usize]) -> Scope {
        let share = |blocks: usize| {
            let group = |thread: usize| self.threads[thread].block / blocks;
            threads.iter().all(|&it| group(it) == group(threads[0]))
        };
        if share(1) {
            Scope::Cta
        } else if share(self.blocks_in_cluster) {
            Scope::Cluster
        } else {
            Scope::Gpu
        }
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(self.blocks_in_cluster > 0, "a cluster needs a block");
        ensure!(!self.words().is_empty(), "no global memory is used");
        let events = self.instructions().count() + self.locations().len();
        ensure!(events <= MOST_EVENTS, "over {MOST_EVENTS} events");
        let (mut owners, mut syncs) = (BTreeMap::new(), BTreeMap::new());
        for (thread, it) in self.instructions() {
            let is_own = |register| owners.get(&register) == Some(&thread);
            ensure!(it.is_well_formed(), "PTX has nothing like `{it}`");
            ensure!(it.inputs().all(is_own), "`{it}` uses an unset register");
            let earlier = it.result.and_then(|result| owners.insert(result, thread));
            ensure!(earlier.is_none(), "`{it}` sets a register again");
        }
        for Thread { block, code } in &self.threads {
            let own = code.iter().filter(|it| it.operation == Operation::Sync);
            let own = own.count();
            let others = *syncs.entry(block).or_insert(own);
            ensure!(own == others, "block {block} has an unmatched `bar`");
        }
        self.validate_mbarrier()
    }

    fn validate_mbarrier(&self) -> Result<()> {
        let is_use = |it: &Instruction| it.location == Some(MBARRIER);
        let users = self.threads_that(is_use);
        let testers = self.threads_that(|it| it.operation == Operation::Test);
        let scopes = self.scope_of(&users)..=Scope::Cluster;
        let mut uses = self.instructions().filter(|(_, it)| is_use(it));
        ensure!(
            testers.is_empty() == (self.arrivals() == 0) && self.scope_of(&testers) == Scope::Cta,
            "the mbarrier needs an arrival, and tests from one block"
        );
        ensure!(
            uses.all(|(_, it)| scopes.contains(&it.scope)),
            "the mbarrier needs a block's or a cluster's scope that includes all its users"
        );
        Ok(())
    }
}
