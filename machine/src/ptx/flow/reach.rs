//! The code that a launch can reach. A module may hold hundreds of kernels, and a launch pays only
//! for its own.

use std::collections::BTreeSet;
use std::ops::{Index, Range};

use crate::ptx::ir::{Callee, Op, Pc};
use crate::{Kernel, Module};

/// The instructions of each function, in rising order.
pub(crate) struct Reach(Vec<Range<Pc>>);

impl Reach {
    pub fn of<'k>(module: &Module, kernels: impl IntoIterator<Item = &'k Kernel>) -> Self {
        let mut open: Vec<u32> = kernels.into_iter().map(|it| it.function.0).collect();
        let mut seen = BTreeSet::new();
        let code = |function: u32| module.functions[function as usize].code.clone();
        while let Some(function) = open.pop() {
            if !seen.insert(function) {
                continue;
            }
            for pc in code(function) {
                if let Op::Call(call) = &module.code[pc as usize].op {
                    match call.callee {
                        Callee::Direct(id) => open.push(id.0),
                        Callee::Indirect(_) => return Self(vec![0..module.code.len() as Pc; 1]),
                    }
                }
            }
        }
        let mut ranges: Vec<_> = seen.into_iter().map(code).collect();
        ranges.sort_unstable_by_key(|it| it.start);
        Self(ranges)
    }

    pub fn instructions(&self) -> impl Iterator<Item = Pc> + Clone {
        self.0.iter().cloned().flatten()
    }

    /// Those whose flag is set, in a table by `Pc`.
    pub fn marked(&self, flags: &[bool]) -> impl Iterator<Item = Pc> + Clone {
        self.instructions().filter(|&pc| flags[pc as usize])
    }

    /// Works out a fact about each instruction.
    pub fn table<T>(&self, fact: impl Fn(Pc) -> T) -> Table<T> {
        let end = self.0.iter().map(|it| it.end).max().unwrap_or(0);
        let mut chunks: Vec<Box<[T]>> = Vec::new();
        for range in &self.0 {
            let first = (range.start / CHUNK).max(chunks.len() as Pc);
            chunks.resize_with(first as usize, Box::default);
            let starts = (first * CHUNK..range.end).step_by(CHUNK as usize);
            chunks.extend(starts.map(|it| (it..end.min(it + CHUNK)).map(&fact).collect()));
        }
        Table(chunks)
    }

    pub fn clear(&self, flags: &mut [bool]) {
        for range in &self.0 {
            flags[range.start as usize..range.end as usize].fill(false);
        }
    }
}

const CHUNK: Pc = 256;

/// A fact about each reachable instruction. A chunk with none of those is empty.
pub(crate) struct Table<T>(Vec<Box<[T]>>);

impl<T> Index<Pc> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, pc: Pc) -> &T {
        &self.0[(pc / CHUNK) as usize][(pc % CHUNK) as usize]
    }
}
