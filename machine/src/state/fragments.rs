//! What a thread has done with the registers of its `wgmma` operations.

use std::sync::Arc;

use crate::ptx::ir::Reg;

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
/// one entry for all its registers, of which there may be 128.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FragmentTable {
    accumulators: Vec<(Arc<[Reg]>, Fragment)>,
    /// Where a register has its state, as far as any has been used.
    entries: Vec<Entry>,
    singles: Vec<Fragment>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Entry {
    /// From 1, its place among the singles, once it has one.
    single: u32,
    is_in_accumulator: bool,
}

impl FragmentTable {
    #[inline]
    pub fn of(&mut self, register: Reg) -> &mut Fragment {
        if self.entry(register).is_in_accumulator {
            self.split_accumulator(register);
        }
        let entry = &mut self.entries[register.0 as usize];
        if entry.single == 0 {
            self.singles.push(Fragment::default());
            entry.single = self.singles.len() as u32;
        }
        &mut self.singles[entry.single as usize - 1]
    }

    /// Gives all registers of an accumulator one state, and shows `judge` each that they had.
    pub fn replace_accumulator(
        &mut self,
        registers: &Arc<[Reg]>,
        state: Fragment,
        mut judge: impl FnMut(Fragment),
    ) {
        if let Some((_, old)) = self.accumulators.iter_mut().find(|it| it.0 == *registers) {
            return judge(std::mem::replace(old, state));
        }
        registers.iter().for_each(|&it| judge(*self.of(it)));
        (registers.iter()).for_each(|&it| self.entry(it).is_in_accumulator = true);
        self.accumulators.push((registers.clone(), state));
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
    fn split_accumulator(&mut self, member: Reg) {
        let index = (self.accumulators.iter()).position(|it| it.0.contains(&member));
        let (registers, state) = (self.accumulators).remove(index.expect("its entry says so"));
        for &register in registers.iter() {
            self.entry(register).is_in_accumulator = false;
            *self.of(register) = state;
        }
    }
}
