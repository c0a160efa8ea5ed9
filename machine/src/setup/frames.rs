//! Which of an instruction's inlined frames a reader should be shown.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ptx::ir::{Object, Op, Quorum, Source, SourceId};
use crate::{Module, SourceLine};

/// Parts of the paths of libraries whose functions are the steps of a kernel, and not its logic.
const PRIMITIVES: &[&str] = &[
    "/cute/",
    "/cutlass/arch/",
    "/cutlass/pipeline/",
    "/cutlass/barrier.h",
    "/include/cccl/",
    "/include/cuda/",
    "/include/cub/",
    "/include/crt/",
    "/include/cuda_",
    "/include/sm_",
    "/include/device_",
    "/include/cooperative_groups",
    "/triton/language/",
    "/triton/experimental/",
];

/// What each inlined call holds.
pub(super) struct Calls {
    /// By call and function: the line that has all that it does to other threads, if one has.
    only_line: FxHashMap<(SourceId, u32), Option<SourceId>>,
    /// Those with a branch of their own, as a loop around a test has.
    branching: FxHashSet<SourceId>,
}

impl Calls {
    pub fn of(module: &Module) -> Self {
        let mut calls = FxHashMap::default();
        let is_noticed = |op: &Op| {
            let effects = op.effects();
            !matches!(effects.object, Object::None) || effects.quorum != Quorum::Alone
        };
        for instruction in module.code.iter().filter(|it| is_noticed(&it.op)) {
            let mut inner = instruction.source;
            while let Some(source) = inner.map(|it| module.sources[it.0 as usize])
                && let Some(call) = source.inlined_at
            {
                let only = calls.entry((call, source.function)).or_insert(inner);
                if *only != inner {
                    *only = None;
                }
                inner = Some(call);
            }
        }
        let branches = module
            .code
            .iter()
            .filter(|it| matches!(it.op, Op::Branch(_)));
        let branching = branches.filter_map(|it| module.sources[it.source?.0 as usize].inlined_at);
        Self {
            only_line: calls,
            branching: branching.collect(),
        }
    }

    /// How many of an instruction's innermost frames only wrap it: as one `asm` statement, or as a
    /// loop around one call.
    pub fn wrappers(&self, module: &Module, pc: u32) -> usize {
        let instruction = &module.code[pc as usize];
        let is_plain = match instruction.op.effects().object {
            Object::Load(load) => load.semantics.is_none(),
            Object::Store(store) => store.semantics.is_none(),
            _ => matches!(instruction.op, Op::Call(_) | Op::Trap),
        };
        if is_plain {
            return 0;
        }
        let source = |id: SourceId| module.sources[id.0 as usize];
        let frames = std::iter::successors(instruction.source, |&it| source(it).inlined_at);
        let kernel_file = frames.clone().last().map(|it| source(it).file);
        let wraps = |frame: &SourceId| {
            let Source {
                file,
                inlined_at,
                function,
                ..
            } = source(*frame);
            // However many lines a library's primitive has, it is one step.
            let is_step = Some(file) != kernel_file && is_primitive(&module.files[file as usize]);
            // A function of another file that only passes the call on may be a library's logic.
            let is_helper = |call: SourceId| {
                Some(*frame) == instruction.source
                    || self.branching.contains(&call)
                    || source(call).file == file
            };
            is_step
                || inlined_at.is_some_and(|call| {
                    self.only_line.get(&(call, function)) != Some(&None) && is_helper(call)
                })
        };
        frames.take_while(wraps).count()
    }
}

/// The innermost frame that is neither a library's nor a wrapper's. There is at least one frame.
pub(super) fn helpful(frames: &[SourceLine], wrappers: usize) -> usize {
    let outermost = frames.len() - 1;
    let kernel_file = &frames[outermost].file;
    let helps = |(index, frame): &(usize, &SourceLine)| {
        let is_own = frame.file == *kernel_file;
        // A Rust kernel's libraries have no common paths.
        if kernel_file.ends_with(".rs") {
            return is_own;
        }
        let is_wrapper = *index < wrappers && !frame.file.ends_with(".py");
        !is_wrapper && (is_own || !is_primitive(&frame.file))
    };
    let found = frames.iter().enumerate().find(helps);
    found.map_or(outermost, |it| it.0)
}

fn is_primitive(file: &str) -> bool {
    let path = format!("/{}", file.replace('\\', "/"));
    PRIMITIVES.iter().any(|it| path.contains(it))
}
