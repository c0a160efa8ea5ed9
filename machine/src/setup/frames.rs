//! Which of an instruction's inlined frames a reader should be shown.

use rustc_hash::FxHashMap;

use crate::ptx::ir::{Object, Op, Quorum, SourceId};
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

/// For each inlined call, whether all that it does to other threads stands on one line.
pub(super) struct Calls(FxHashMap<SourceId, Option<SourceId>>);

impl Calls {
    pub fn of(module: &Module) -> Self {
        let mut calls = FxHashMap::default();
        let is_noticed = |op: &Op| {
            let effects = op.effects();
            !matches!(effects.object, Object::None) || effects.quorum != Quorum::Alone
        };
        for instruction in module.code.iter().filter(|it| is_noticed(&it.op)) {
            let mut inner = instruction.source;
            while let Some(call) = inner.and_then(|it| module.sources[it.0 as usize].inlined_at) {
                let only = calls.entry(call).or_insert(inner);
                if *only != inner {
                    *only = None;
                }
                inner = Some(call);
            }
        }
        Self(calls)
    }

    /// Whether an instruction is the one `asm` statement of a function that wraps it.
    pub fn is_wrapped(&self, module: &Module, pc: u32) -> bool {
        let instruction = &module.code[pc as usize];
        let is_plain = match instruction.op.effects().object {
            Object::Load(load) => load.semantics.is_none(),
            Object::Store(store) => store.semantics.is_none(),
            _ => matches!(instruction.op, Op::Call(_) | Op::Trap),
        };
        let call = (instruction.source).and_then(|it| module.sources[it.0 as usize].inlined_at);
        !is_plain && call.is_some_and(|call| self.0.get(&call) != Some(&None))
    }
}

/// The innermost frame that is neither a library's nor a wrapper's. There is at least one frame.
pub(super) fn helpful(frames: &[SourceLine], is_wrapped: bool) -> usize {
    let outermost = frames.len() - 1;
    let kernel_file = &frames[outermost].file;
    let helps = |(index, frame): &(usize, &SourceLine)| {
        let is_own = frame.file == *kernel_file;
        // A Rust kernel's libraries have no common paths.
        if kernel_file.ends_with(".rs") {
            return is_own;
        }
        let path = format!("/{}", frame.file.replace('\\', "/"));
        let is_wrapper = *index == 0 && is_wrapped && !path.ends_with(".py");
        !is_wrapper && (is_own || !PRIMITIVES.iter().any(|it| path.contains(it)))
    };
    let found = frames.iter().enumerate().find(helps);
    found.map_or(outermost, |it| it.0)
}
