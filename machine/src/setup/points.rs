//! Instructions, with the calls that led to them.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::frames::{self, Calls};
use crate::ptx::demangle;
use crate::ptx::ir::{Pc, SourceId};
use crate::{Module, Place, SourceLine};

/// One instruction under one chain of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Point {
    pub pc: Pc,
    /// Zero in a kernel; otherwise what [`Points::enter`] gave for the call.
    pub context: u32,
}

/// What the instructions of one source line share, under one chain of inlinings and calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Line {
    Source(SourceId, u32),
    /// The PTX has no line for it.
    Instruction(Point),
}

impl Point {
    pub fn line(self, module: &Module) -> Line {
        match module.code[self.pc as usize].source {
            Some(source) => Line::Source(source, self.context),
            None => Line::Instruction(self),
        }
    }
}

/// Numbers the chains of calls, so that an access can remember its whole stack in four bytes.
#[derive(Default)]
pub(crate) struct Points {
    contexts: RefCell<FxHashMap<Point, u32>>,
    calls: RefCell<Vec<Point>>,
    inlined: OnceCell<Calls>,
}

impl Points {
    /// The context of the function that `call` calls.
    pub fn enter(&self, call: Point) -> u32 {
        *self.contexts.borrow_mut().entry(call).or_insert_with(|| {
            let mut calls = self.calls.borrow_mut();
            calls.push(call);
            calls.len() as u32
        })
    }

    /// A point, then each call that led to it, outwards.
    pub fn stack(&self, point: Point) -> impl Iterator<Item = Point> {
        std::iter::successors(Some(point), |inner| {
            let index = inner.context.checked_sub(1)?;
            Some(self.calls.borrow()[index as usize])
        })
    }

    fn frames(&self, module: &Module, point: Point) -> Vec<SourceLine> {
        Vec::from_iter(self.stack(point).flat_map(|it| module.source_lines(it.pc)))
    }

    /// Which of an instruction's frames a reader is shown.
    fn helpful(&self, module: &Module, point: Point, frames: &[SourceLine]) -> usize {
        match frames.len() {
            0 | 1 => 0,
            _ => {
                let calls = self.inlined.get_or_init(|| Calls::of(module));
                frames::helpful(frames, calls.wrappers(module, point.pc))
            }
        }
    }

    /// The file and the line that a reader is shown, or else the line of the PTX.
    pub fn position(&self, module: &Module, point: Point) -> (Option<String>, u32) {
        let frames = self.frames(module, point);
        match frames.get(self.helpful(module, point, &frames)) {
            Some(source) => (Some(source.file.clone()), source.line),
            None => (None, module.code[point.pc as usize].line),
        }
    }

    /// What two pairs of instructions share if a reader cannot tell them apart.
    pub fn sources(&self, module: &Module, points: [Point; 2]) -> impl Eq + Hash + use<> {
        let mut sources = points.map(|point| {
            let frames = self.frames(module, point).into_iter();
            let lines = Vec::from_iter(frames.map(|it| (it.file, it.line)));
            let ptx_line = module.code[point.pc as usize].line;
            (lines.is_empty().then_some(ptx_line), lines)
        });
        sources.sort();
        sources
    }

    pub fn place(&self, module: &Module, point: Point) -> Place {
        let sources = self.frames(module, point);
        let helpful = |frames: &[SourceLine]| self.helpful(module, point, frames);
        let frame = helpful(&sources);
        let mut rivals = Vec::new();
        for &rival in module.rivals(point.pc) {
            let outer = Vec::from_iter(module.chain(Some(rival)));
            let inner = sources.iter().take_while(|it| **it != outer[0]).cloned();
            let frames = Vec::from_iter(inner.chain(outer.iter().cloned()));
            let line = &frames[helpful(&frames)];
            if Some(line) != sources.get(frame) && !rivals.contains(line) {
                rivals.push(line.clone());
            }
        }
        Place {
            ptx_line: module.code[point.pc as usize].line,
            function: demangle(&module.function_at(point.pc).symbol),
            frame,
            sources,
            rivals,
        }
    }
}
