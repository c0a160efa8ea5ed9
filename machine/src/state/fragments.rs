//! What a thread has done with the registers of its `wgmma` operations.

use std::cell::OnceCell;
use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::rc::Rc;
use std::sync::Arc;

use crate::order::Hasher;
use crate::ptx::alu::Matrix;
use crate::ptx::ir::{Pc, Reg};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fragments {
    /// Those of the running function.
    pub registers: FragmentTable,
    /// How many `wgmma.fence` instructions the thread has run.
    pub fences: u32,
    /// Whether it has run one since its last commit.
    pub is_fenced: bool,
    /// The number of the last `wgmma` that it has waited for.
    pub awaited: u32,
}

/// The state of one register. A `mov` hands it on, since ptxas makes one register of the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fragment {
    /// The number of the last `wgmma` that used it.
    pub operation: u32,
    /// That operation's shape, if the register was its accumulator.
    pub accumulates: Option<(u16, u16)>,
    /// How many fences had come before that operation.
    pub issued_under: u32,
    /// The number of the fence that must come before the next `wgmma` on it.
    pub needs_fence: u32,
}

/// The state of each register. An accumulator that only passes from one `wgmma` to the next has
/// one state for all its registers, of which there may be 128.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FragmentTable {
    /// By register, as far as any has been used.
    entries: Vec<Entry>,
    singles: Vec<Fragment>,
    accumulators: Vec<Option<Accumulator>>,
}

/// A register's places in the table, from 1. While it is in an accumulator, that has its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Entry {
    single: u32,
    accumulator: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Accumulator {
    registers: Arc<[Reg]>,
    state: Fragment,
    /// If present, these stand for the values of the registers.
    pub sums: Option<Rc<HeldSums>>,
}

impl FragmentTable {
    #[inline]
    pub fn of(&mut self, register: Reg) -> &mut Fragment {
        if let Some(slot) = self.entry(register).accumulator.checked_sub(1) {
            self.split_accumulator(slot as usize);
        }
        let entry = &mut self.entries[register.0 as usize];
        if entry.single == 0 {
            self.singles.push(Fragment::default());
            entry.single = self.singles.len() as u32;
        }
        &mut self.singles[entry.single as usize - 1]
    }

    /// The accumulator that a register is in.
    #[inline]
    pub fn accumulator(&mut self, register: Reg) -> Option<&mut Accumulator> {
        let slot = self.entries.get(register.0 as usize)?.accumulator;
        self.accumulators[slot.checked_sub(1)? as usize].as_mut()
    }

    /// The accumulator of just these registers. Equal lists in a function are one allocation.
    pub fn whole(&mut self, registers: &Arc<[Reg]>) -> Option<&mut Accumulator> {
        let mut accumulators = self.accumulators.iter_mut().flatten();
        accumulators.find(|it| Arc::ptr_eq(&it.registers, registers))
    }

    /// Gives all registers of an accumulator one state, and shows `judge` each that they had.
    pub fn replace_accumulator(
        &mut self,
        registers: &Arc<[Reg]>,
        state: Fragment,
        mut judge: impl FnMut(Fragment),
    ) {
        if let Some(accumulator) = self.whole(registers) {
            return judge(std::mem::replace(&mut accumulator.state, state));
        }
        registers.iter().for_each(|&it| judge(*self.of(it)));
        let free = self.accumulators.iter().position(Option::is_none);
        let slot = free.unwrap_or_else(|| {
            self.accumulators.push(None);
            self.accumulators.len() - 1
        });
        (registers.iter()).for_each(|&it| self.entry(it).accumulator = slot as u32 + 1);
        self.accumulators[slot] = Some(Accumulator {
            registers: registers.clone(),
            state,
            sums: None,
        });
    }

    #[inline]
    fn entry(&mut self, register: Reg) -> &mut Entry {
        let index = register.0 as usize;
        if self.entries.len() <= index {
            self.entries.resize(index + 1, Entry::default());
        }
        &mut self.entries[index]
    }

    #[cold]
    fn split_accumulator(&mut self, slot: usize) {
        let accumulator = self.accumulators[slot].take().expect("an entry names it");
        assert!(accumulator.sums.is_none(), "its registers are out of date");
        for &register in accumulator.registers.iter() {
            self.entry(register).accumulator = 0;
            *self.of(register) = accumulator.state;
        }
    }
}

/// The result of one warp's share of a `wgmma`.
#[derive(Clone, Debug)]
pub(crate) struct HeldSums {
    pub pc: Pc,
    pub matrix: Matrix<f32>,
    /// The hash of both, which 32 lanes ask for.
    hash: OnceCell<u64>,
}

impl HeldSums {
    pub fn new(pc: Pc, matrix: Matrix<f32>) -> Self {
        let hash = OnceCell::new();
        Self { pc, matrix, hash }
    }

    fn fingerprint(&self) -> u64 {
        let Self { pc, matrix, hash } = self;
        *hash.get_or_init(|| BuildHasherDefault::<Hasher>::new().hash_one((pc, matrix)))
    }
}

impl Hash for HeldSums {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

impl PartialEq for HeldSums {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.fingerprint() == other.fingerprint()
    }
}

impl Eq for HeldSums {}
