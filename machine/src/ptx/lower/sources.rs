//! Source lines, from `.file` and `.loc`.

use rustc_hash::FxHashMap;

use crate::ptx::ir::{Source, SourceId};
use crate::ptx::syntax::Point;

pub(super) struct Sources<'a> {
    files: Vec<String>,
    by_number: FxHashMap<u32, u32>,
    by_name: FxHashMap<&'a str, u32>,
    functions: FxHashMap<&'a str, u32>,
    sources: Vec<Source>,
    ids: FxHashMap<Source, SourceId>,
}

impl<'a> Sources<'a> {
    pub fn new(files: &'a [(u32, String)]) -> Self {
        // LLVM's comments shorten a path to some tail of it.
        let tails = |path: &'a str| {
            let starts = path.match_indices(['/', '\\']).map(|(slash, _)| slash + 1);
            starts
                .rev()
                .take(16)
                .chain([0])
                .map(move |start| &path[start..])
        };
        let mut by_name = FxHashMap::default();
        for ((_, path), index) in files.iter().zip(0..) {
            for tail in tails(path) {
                by_name.entry(tail).or_insert(index);
            }
        }
        Self {
            files: files.iter().map(|(_, path)| path.clone()).collect(),
            by_number: files.iter().map(|&(number, _)| number).zip(0..).collect(),
            by_name,
            functions: FxHashMap::default(),
            sources: Vec::new(),
            ids: FxHashMap::default(),
        }
    }

    /// LLVM writes no `inlined_at`, but a comment: `// a.rs:4:37 @[ b.rs:5:25 @[ c.rs:9:57 ] ]`.
    pub fn callers_in_comment(&mut self, comment: &'a str) -> Option<SourceId> {
        let (_, callers) = comment.split_once(" @[ ")?;
        callers.rsplit(" @[ ").fold(None, |outer, caller| {
            let Some((name, line)) = file_and_line(caller) else {
                return outer;
            };
            let file = *self.by_name.entry(name).or_insert_with(|| {
                self.files.push(name.to_owned());
                self.files.len() as u32 - 1
            });
            self.intern(file, line, "", outer)
        })
    }

    pub fn at_point(
        &mut self,
        [number, line, _]: Point,
        function: &'a str,
        inlined_at: Option<SourceId>,
    ) -> Option<SourceId> {
        match self.by_number.get(&number) {
            Some(&file) => self.intern(file, line, function, inlined_at),
            None => inlined_at,
        }
    }

    /// Whether a source is another, or lies in a call that is inlined there.
    pub fn lies_in(&self, inner: Option<SourceId>, outer: Option<SourceId>) -> bool {
        std::iter::successors(inner, |it| self.sources[it.0 as usize].inlined_at)
            .any(|it| Some(it) == outer)
    }

    /// The lines of a call, outermost first, if it comes after a source. None of them if it holds
    /// that source. So the least is the call that comes next.
    pub fn way_from(&self, from: Option<SourceId>, call: Option<SourceId>) -> Option<Vec<u32>> {
        let lines = |innermost: Option<SourceId>| {
            let frames =
                std::iter::successors(innermost, |it| self.sources[it.0 as usize].inlined_at);
            let mut lines = Vec::from_iter(frames.map(|it| self.sources[it.0 as usize].line));
            lines.reverse();
            lines
        };
        match self.lies_in(from, call) {
            true => Some(Vec::new()),
            false => Some(lines(call)).filter(|it| *it >= lines(from)),
        }
    }

    fn intern(
        &mut self,
        file: u32,
        line: u32,
        function: &'a str,
        inlined_at: Option<SourceId>,
    ) -> Option<SourceId> {
        // Line 0 marks code that belongs to no one line.
        if line == 0 {
            return inlined_at;
        }
        let fresh = self.functions.len() as u32;
        let source = Source {
            file,
            line,
            inlined_at,
            function: *self.functions.entry(function).or_insert(fresh),
        };
        Some(*self.ids.entry(source).or_insert_with(|| {
            self.sources.push(source);
            SourceId(self.sources.len() as u32 - 1)
        }))
    }

    pub fn finish(self) -> (Vec<String>, Vec<Source>) {
        (self.files, self.sources)
    }
}

/// Reads `name:line` or `name:line:column`, before any closing brackets.
fn file_and_line(text: &str) -> Option<(&str, u32)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (before, number) = text.rsplit_once(':')?;
        Some((before, number.parse().ok()?))
    }
    let last = split_number(text.trim_end_matches([' ', ']', '\r']))?;
    split_number(last.0).or(Some(last))
}
