//! Resolves names and types instructions. This file does so at module scope.

mod arithmetic;
mod bits;
mod compare;
mod control;
mod convert;
mod copy;
mod fence;
mod float;
mod function;
mod inlining;
mod launch_control;
mod matrix;
mod memory;
mod modifiers;
mod operands;
mod scope;
mod simd;
mod sources;
mod sync;
mod tensor_core;
mod tensor_map;
mod variables;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::function::Builder;
use self::sources::Sources;
use super::ir::{Function, FunctionId, Parameter, Reg, VariableId};
use super::syntax::{self, Declaration, ParseError, Position, Storage, Type};
use super::{Kernel, Module, ParameterKind};

/// The most bytes of parameters that a kernel or a function may have. GPUs allow a kernel 32,764.
const MAX_PARAMETER_BYTES: u64 = 32 << 10;

/// Why an instruction has no typed form.
enum Problem {
    /// It is not PTX.
    Malformed(String),
    /// It may be PTX, but the machine does not model it, for this reason if there is more to say.
    Unsupported(Option<String>),
}

type Lowered<T = ()> = Result<T, Problem>;

fn malformed<T>(message: impl Into<String>) -> Lowered<T> {
    Err(Problem::Malformed(message.into()))
}

fn unsupported<T>(reason: impl Into<String>) -> Lowered<T> {
    Err(Problem::Unsupported(Some(reason.into())))
}

/// What a name at module scope stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Variable(VariableId),
    Function(FunctionId),
    /// A variable of some other module.
    External,
}

/// A module under construction.
struct Linker<'a> {
    module: Module,
    symbols: FxHashMap<&'a str, Symbol>,
    sources: Sources<'a>,
    /// Each function or variable, with each symbol that its code or its initialiser names.
    references: BTreeSet<(Symbol, Symbol)>,
    initialized_bytes: u64,
}

pub(super) fn module<'a>(syntax: &'a syntax::Module<'a>) -> Result<Module, ParseError> {
    let mut linker = Linker {
        module: Module {
            target: syntax.target.to_owned(),
            ..Module::default()
        },
        symbols: FxHashMap::default(),
        sources: Sources::new(&syntax.files),
        references: BTreeSet::new(),
        initialized_bytes: 0,
    };
    let functions = syntax
        .functions
        .iter()
        .map(|function| linker.declare_function(function));
    let functions = functions.collect::<Result<Vec<_>, _>>()?;
    for alias in &syntax.aliases {
        let function = linker.symbol(alias.position, alias.function)?;
        linker.symbols.insert(alias.name, function);
    }
    linker.define_variables(&syntax.variables)?;
    for (function, id) in syntax.functions.iter().zip(functions) {
        linker.define_function(id, function)?;
    }
    Ok(linker.finish())
}

impl<'a> Linker<'a> {
    fn symbol(&self, position: Position, name: &str) -> Result<Symbol, ParseError> {
        let symbol = self.symbols.get(name).copied();
        symbol.ok_or_else(|| position.error(format!("`{name}` is not declared")))
    }

    fn declare_function(
        &mut self,
        function: &syntax::Function<'a>,
    ) -> Result<FunctionId, ParseError> {
        let fresh = FunctionId(self.module.functions.len() as u32);
        let id = match self.symbols.get(function.name) {
            Some(&Symbol::Function(id)) if function.body.is_none() => return Ok(id),
            Some(&Symbol::Function(id)) => id,
            _ => {
                self.module.functions.push(Function::default());
                self.symbols.insert(function.name, Symbol::Function(fresh));
                fresh
            }
        };
        let declarations = function.parameters.iter().chain(&function.results);
        if let Some(large) = declarations
            .scan(0, |end, next| {
                *end = u64::next_multiple_of(*end, next.align.into()) + next.bytes;
                Some((*end, next))
            })
            .find_map(|(end, next)| (end > MAX_PARAMETER_BYTES).then_some(next))
        {
            let message =
                format!("the parameters are larger than the limit of {MAX_PARAMETER_BYTES} bytes");
            return Err(large.position.error(message));
        }
        // `Builder` gives the first registers to the parameters, and the next to the results.
        let count = |declarations: &[Declaration]| declarations.iter().map(words).sum::<u32>();
        let parameters = if function.is_kernel {
            0
        } else {
            count(&function.parameters)
        };
        self.module.functions[id.0 as usize] = Function {
            symbol: function.name.to_owned(),
            parameters: (0..parameters).map(Reg).collect(),
            results: (parameters..parameters + count(&function.results))
                .map(Reg)
                .collect(),
            ..Function::default()
        };
        Ok(id)
    }

    fn define_function(
        &mut self,
        id: FunctionId,
        function: &'a syntax::Function<'a>,
    ) -> Result<(), ParseError> {
        let Some(body) = &function.body else {
            return Ok(());
        };
        if !self.module.function(id).code.is_empty() {
            return Err(function
                .position
                .error(format!("`{}` is defined twice", function.name)));
        }
        let parameters = if function.is_kernel {
            lay_out(&function.parameters)
        } else {
            Vec::new()
        };
        Builder::new(self, id, function.is_kernel).build(function, &parameters, body)?;
        if function.is_kernel {
            self.module.kernels.push(Kernel {
                symbol: function.name.to_owned(),
                function: id,
                parameters,
                parameter_kinds: function.parameters.iter().map(kind).collect(),
                variables: Vec::new(),
                required_block: function.demands.block,
                max_threads: function.demands.max_block.map(|extent| extent.count()),
                required_cluster: function.demands.cluster,
                explicit_cluster: function.demands.explicit_cluster,
                max_cluster_blocks: function.demands.max_cluster_blocks,
                max_registers: function.demands.max_registers,
                min_blocks_per_sm: function.demands.min_blocks_per_sm,
            });
        }
        Ok(())
    }

    fn finish(mut self) -> Module {
        for kernel in &mut self.module.kernels {
            kernel.variables = reachable_variables(&self.references, kernel.function);
        }
        (self.module.files, self.module.sources) = self.sources.finish();
        self.module
    }
}

/// How many registers hold a register or a device function's parameter.
fn words(declaration: &Declaration) -> u32 {
    match declaration.storage {
        Storage::Register => declaration.lanes * u32::from(declaration.element.bytes().div_ceil(8)),
        _ => declaration.bytes.div_ceil(8).try_into().unwrap_or(u32::MAX),
    }
}

fn kind(parameter: &Declaration) -> ParameterKind {
    let is_scalar = parameter.bytes == u64::from(parameter.element.bytes());
    match parameter.element {
        Type::Int(_) if is_scalar && !parameter.is_untyped => ParameterKind::Integer,
        Type::Float(_) if is_scalar => ParameterKind::Float,
        _ => ParameterKind::Untyped,
    }
}

fn lay_out(parameters: &[Declaration]) -> Vec<Parameter> {
    let mut end = 0u32;
    let place = |declaration: &Declaration| {
        let (offset, bytes) = (
            end.next_multiple_of(declaration.align),
            declaration.bytes as u32,
        );
        end = offset + bytes;
        Parameter { offset, bytes }
    };
    parameters.iter().map(place).collect()
}

fn reachable_variables(
    references: &BTreeSet<(Symbol, Symbol)>,
    root: FunctionId,
) -> Vec<VariableId> {
    let mut reached = BTreeSet::new();
    let mut frontier = vec![Symbol::Function(root)];
    while let Some(from) = frontier.pop() {
        let named =
            references.range((from, Symbol::Variable(VariableId(0)))..=(from, Symbol::External));
        frontier.extend(named.map(|&(_, to)| to).filter(|&to| reached.insert(to)));
    }
    let variables = reached.into_iter().filter_map(|symbol| match symbol {
        Symbol::Variable(id) => Some(id),
        _ => None,
    });
    variables.collect()
}
