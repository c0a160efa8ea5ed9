//! A parsed module, and the questions that it answers.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::flow::{Loop, Tids};
use super::ir::{
    Function, FunctionId, Instruction, Parameter, Pc, Source, SourceId, Variable, VariableId,
};
use super::target::Unavailable;
use crate::{Dim3, SourceLine, limits};

/// A parsed PTX module.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub(crate) target: String,
    /// The instructions of all functions, end to end.
    pub(crate) code: Vec<Instruction>,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) files: Vec<String>,
    pub(crate) sources: Vec<Source>,
    /// Stretches of code, in order, each with the other inlined calls that it may lie in.
    pub(crate) rivals: Vec<(Range<Pc>, Arc<[SourceId]>)>,
    /// The loops around aligned barriers, by the instruction that ends a round.
    pub(crate) loops: FxHashMap<Pc, Loop>,
    /// The loads whose values only some threads use, and those threads.
    pub(crate) spare_loads: FxHashMap<Pc, Tids>,
    /// The first instruction for which ptxas would refuse the module.
    pub(crate) unavailable: Option<Unavailable>,
}

/// An entry point of a module.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) symbol: String,
    pub(crate) function: FunctionId,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) parameter_kinds: Vec<ParameterKind>,
    /// The variables that it can reach, through calls and initialisers too, in declared order.
    pub(crate) variables: Vec<VariableId>,
    /// `.reqntid`.
    pub(crate) required_block: Option<Dim3>,
    /// The product of `.maxntid`.
    pub(crate) max_threads: Option<u64>,
    /// `.reqnctapercluster`.
    pub(crate) required_cluster: Option<Dim3>,
    /// `.explicitcluster`.
    pub(crate) explicit_cluster: bool,
    /// `.maxclusterrank`.
    pub(crate) max_cluster_blocks: Option<u32>,
    /// `.maxnreg`.
    pub(crate) max_registers: Option<u32>,
    /// `.minnctapersm`.
    pub(crate) min_blocks_per_sm: Option<u32>,
}

/// What the PTX declares a kernel's parameter to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// An integer or a pointer.
    Integer,
    /// A floating-point number.
    Float,
    /// Plain bits, as a struct is, and as some compilers declare every parameter.
    Untyped,
}

/// A name that picks no kernel, or more than one. The message lists the candidates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownKernel(String);

impl Module {
    /// The architecture that `.target` names, such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// Its entry points, in the order of the PTX.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel whose mangled or demangled name is `name`, or else the only one whose name
    /// contains it. With no name, the only kernel.
    pub fn kernel(&self, name: Option<&str>) -> Result<&Kernel, UnknownKernel> {
        if let Some(kernel) = self.kernels.iter().find(|it| Some(&*it.symbol) == name) {
            return Ok(kernel);
        }
        let part = name.unwrap_or_default();
        let names: Vec<_> = self
            .kernels
            .iter()
            .map(|kernel| (kernel, kernel.name()))
            .collect();
        let matching = |accepts: &dyn Fn(&str) -> bool| -> Vec<&Kernel> {
            let found = names
                .iter()
                .filter(|(kernel, name)| accepts(&kernel.symbol) || accepts(name));
            found.map(|&(kernel, _)| kernel).collect()
        };
        let exact = matching(&|name| name == part);
        let found = if exact.is_empty() {
            matching(&|name| name.contains(part))
        } else {
            exact
        };
        let (problem, candidates) = match (found.as_slice(), name) {
            (&[kernel], _) => return Ok(kernel),
            _ if self.kernels.is_empty() => {
                return Err(UnknownKernel("the module has no kernel".to_owned()));
            }
            ([], _) => (
                format!("no kernel's name contains `{part}`; the module has"),
                self.kernels.iter().collect(),
            ),
            (_, Some(_)) => (format!("`{part}` fits several kernels"), found),
            (_, None) => ("name one of the module's kernels".to_owned(), found),
        };
        let lines = candidates.iter().map(|kernel| match kernel.name() {
            name if name == kernel.symbol => format!("\n  {name}"),
            name => format!("\n  {name} ({})", kernel.symbol),
        });
        Err(UnknownKernel(format!(
            "{problem}:{}",
            lines.collect::<String>()
        )))
    }

    pub(crate) fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub(crate) fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    /// The function that holds an instruction.
    pub(crate) fn function_at(&self, pc: Pc) -> &Function {
        let holder = self
            .functions
            .iter()
            .find(|function| function.code.contains(&pc));
        holder.expect("every instruction is in a function")
    }

    /// An instruction's source line, then each place at which it was inlined, outwards.
    pub(crate) fn source_lines(&self, pc: Pc) -> impl Iterator<Item = SourceLine> {
        self.chain(self.code[pc as usize].source)
    }

    /// The other inlined calls that an instruction may lie in.
    pub(crate) fn rivals(&self, pc: Pc) -> &[SourceId] {
        let next = self
            .rivals
            .get(self.rivals.partition_point(|it| it.0.end <= pc));
        next.filter(|it| it.0.contains(&pc)).map_or(&[], |it| &it.1)
    }

    /// A source line, then each place at which it was inlined, outwards.
    pub(crate) fn chain(&self, innermost: Option<SourceId>) -> impl Iterator<Item = SourceLine> {
        let source = |id: SourceId| self.sources[id.0 as usize];
        let innermost = innermost.map(source);
        std::iter::successors(innermost, move |inner| inner.inlined_at.map(source)).map(|source| {
            SourceLine {
                file: self.files[source.file as usize].clone(),
                line: source.line,
            }
        })
    }
}

impl Kernel {
    /// The name in the PTX, which a driver looks up.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The demangled name, without parameters.
    pub fn name(&self) -> String {
        demangle(&self.symbol)
    }

    /// The size of each parameter in bytes.
    pub fn parameter_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.parameters
            .iter()
            .map(|parameter| parameter.bytes as usize)
    }

    /// The kind of each parameter.
    pub fn parameter_kinds(&self) -> impl ExactSizeIterator<Item = ParameterKind> {
        self.parameter_kinds.iter().copied()
    }

    /// The most threads that a block of it may have.
    pub fn max_threads(&self) -> u64 {
        (self.max_threads.unwrap_or(u64::MAX)).min(limits::BLOCK_THREADS)
    }

    /// The shape of block that the kernel demands, if it does.
    pub fn required_block(&self) -> Option<Dim3> {
        self.required_block
    }

    /// The shape of cluster that the kernel demands, if it does.
    pub fn required_cluster(&self) -> Option<Dim3> {
        self.required_cluster
    }
}

/// A Rust or C++ symbol as its author would write it, without parameters.
pub(crate) fn demangle(symbol: &str) -> String {
    if !symbol.starts_with('_') {
        return symbol.to_owned();
    }
    // LLVM marks its private copies with a suffix, in which PTX spells a dot as `_$_`.
    let stem = symbol.split("_$_").next().unwrap_or(symbol);
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new()
            .no_params()
            .no_return_type();
        let parsed = cpp_demangle::Symbol::new(stem)
            .ok()
            .filter(|_| stem.starts_with("_Z"))?;
        parsed.demangle(&options).ok()
    };
    match rustc_demangle::try_demangle(stem) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => cpp().unwrap_or_else(|| symbol.to_owned()),
    }
}
