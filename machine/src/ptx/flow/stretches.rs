//! A function's straight stretches of code, and which of them one thread can both pass.

use std::ops::Range;

use crate::ptx::Module;
use crate::ptx::ir::Pc;

pub(crate) struct Stretches {
    /// Where each starts, and then the function's end.
    starts: Vec<Pc>,
    /// For each, those that can follow it, and those that it can follow.
    edges: [Vec<Vec<usize>>; 2],
    /// The latest that was asked about, and which lie on a path through it.
    latest: Option<(usize, Vec<bool>)>,
}

impl Stretches {
    /// In a function with more than this, any two are taken to lie on one path.
    const MOST: usize = 4_096;

    pub fn of(module: &Module, code: Range<Pc>) -> Self {
        let mut starts = vec![code.start, code.end];
        for pc in code {
            let next = module.successors(pc);
            if next[..] != [pc + 1] {
                starts.extend(next.into_iter().chain([pc + 1]));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let mut edges = [(); 2].map(|()| vec![Vec::new(); starts.len()]);
        for (from, end) in starts[1..].iter().enumerate() {
            for pc in module.successors(end - 1) {
                let to = starts.partition_point(|&it| it < pc);
                edges[0][from].push(to);
                edges[1][to].push(from);
            }
        }
        Self {
            starts,
            edges,
            latest: None,
        }
    }

    fn index(&self, pc: Pc) -> usize {
        self.starts.partition_point(|&it| it <= pc) - 1
    }

    pub fn around(&self, pc: Pc) -> Range<Pc> {
        let index = self.index(pc);
        self.starts[index]..self.starts[index + 1]
    }

    /// Is quick when it is asked again with the same `pc`.
    pub fn are_on_one_path(&mut self, pc: Pc, other: Pc) -> bool {
        if self.starts.len() > Self::MOST {
            return true;
        }
        let (own, other) = (self.index(pc), self.index(other));
        self.latest.take_if(|it| it.0 != own);
        let walk = |edges: &Vec<Vec<usize>>| {
            let (mut seen, mut open) = (vec![false; edges.len()], vec![own]);
            while let Some(next) = open.pop() {
                if !std::mem::replace(&mut seen[next], true) {
                    open.extend(&edges[next]);
                }
            }
            seen
        };
        let (_, on_path) = self.latest.get_or_insert_with(|| {
            let [after, before] = self.edges.each_ref().map(walk);
            (
                own,
                after.iter().zip(before).map(|(a, b)| *a || b).collect(),
            )
        });
        on_path[other]
    }
}
