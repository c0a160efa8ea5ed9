//! One function: its declarations, its labels, and the dispatch on each opcode.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::modifiers::Modifiers;
use super::scope::{Binding, Placed, Register, Scopes};
use super::{Linker, Lowered, MAX_PARAMETER_BYTES, Problem, Symbol, inlining, malformed, words};
use crate::ptx::alu::Operation;
use crate::ptx::ir::{FunctionId, Guard, Instruction, Op, Operand, Parameter, Pc, Reg, Watch};
use crate::ptx::syntax::{
    self, Block, Declaration, Loc, ParseError, Position, Statement, Storage, Term,
};
use crate::ptx::target::{Target, Unavailable};

const MAX_REGISTERS: u32 = 1 << 20;
/// A GPU's own limit on a thread's local memory.
const MAX_FRAME_BYTES: u64 = 512 << 10;

pub(super) struct Builder<'a, 'l> {
    pub linker: &'l mut Linker<'a>,
    pub id: FunctionId,
    pub is_kernel: bool,
    pub scopes: Scopes<'a>,
    /// Where each label stands. Until the function ends, branches hold indices into this.
    labels: Vec<Pc>,
    frame_bytes: u32,
    frame_align: u32,
    /// Registers for values that live within one PTX instruction, and how many it has taken.
    scratch: Vec<Reg>,
    scratch_taken: usize,
    /// The carry flag, once some instruction uses it.
    pub carry: Option<Reg>,
    /// The distinct register lists that `wgmma` instructions accumulate in.
    pub accumulators: FxHashSet<Arc<[Reg]>>,
    /// Each `.loc`, with the instruction that follows it.
    locs: Vec<(Pc, &'a Loc<'a>)>,
    line: u32,
    pub guard: Option<Guard>,
    /// Those of the current instruction that are not yet understood.
    pub modifiers: Modifiers<'a>,
    pub terms: &'a [Term<'a>],
}

impl<'a, 'l> Builder<'a, 'l> {
    pub fn new(linker: &'l mut Linker<'a>, id: FunctionId, is_kernel: bool) -> Self {
        Self {
            linker,
            id,
            is_kernel,
            scopes: Scopes::default(),
            labels: Vec::new(),
            frame_bytes: 0,
            frame_align: 1,
            scratch: Vec::new(),
            scratch_taken: 0,
            carry: None,
            accumulators: FxHashSet::default(),
            locs: Vec::new(),
            line: 0,
            guard: None,
            modifiers: Modifiers::default(),
            terms: &[],
        }
    }

    pub fn build(
        mut self,
        function: &syntax::Function<'a>,
        layout: &[Parameter],
        body: &'a Block<'a>,
    ) -> Result<(), ParseError> {
        let start = self.pc();
        self.scopes.enter();
        for (index, parameter) in function.parameters.iter().enumerate() {
            let binding = match layout.get(index) {
                Some(placed) => Binding::KernelParameter(Placed {
                    offset: placed.offset,
                    element_bytes: parameter.element_bytes(),
                }),
                None => self.allocate(parameter, true),
            };
            self.bind(parameter.position, parameter.name, binding)?;
        }
        for result in &function.results {
            let binding = self.allocate(result, false);
            self.bind(result.position, result.name, binding)?;
        }
        self.block(body)?;
        (self.line, self.guard) = (body.end.line, None);
        self.emit(Op::Return);
        self.resolve_labels(start);
        let code = start..self.pc();
        let Linker {
            module, sources, ..
        } = &mut *self.linker;
        inlining::attribute(module, sources, code.clone(), &self.locs);
        let function = &mut self.linker.module.functions[self.id.0 as usize];
        function.code = code;
        function.registers = self.scopes.registers;
        function.scratch = self.scratch.into();
        (function.frame_bytes, function.frame_align) = (self.frame_bytes, self.frame_align);
        Ok(())
    }

    fn pc(&self) -> Pc {
        self.linker.module.code.len() as Pc
    }

    fn resolve_labels(&mut self, start: Pc) {
        for instruction in &mut self.linker.module.code[start as usize..] {
            let targets = match &mut instruction.op {
                Op::Branch(target) => std::slice::from_mut(target),
                Op::BranchIndexed { targets, .. } => targets,
                _ => continue,
            };
            for target in targets {
                *target = self.labels[*target as usize];
            }
        }
    }

    fn block(&mut self, block: &'a Block<'a>) -> Result<(), ParseError> {
        self.scopes.enter();
        let mut next_label = self.labels.len();
        for statement in &block.statements {
            match statement {
                &Statement::Label(position, name) => {
                    self.bind(position, name, Binding::Label(self.labels.len() as u32))?;
                    self.labels.push(0);
                }
                Statement::BranchTargets(position, name, targets) => {
                    self.bind(*position, name, Binding::BranchTargets(targets))?
                }
                _ => {}
            }
        }
        for statement in &block.statements {
            match statement {
                Statement::Instruction(instruction) => self.instruction(instruction)?,
                Statement::Declaration(declaration) => self.declare(declaration)?,
                Statement::Label(..) => {
                    self.labels[next_label] = self.pc();
                    next_label += 1;
                }
                Statement::BranchTargets(..) => {}
                Statement::Loc(loc) => self.locs.push((self.pc(), loc)),
                Statement::Block(inner) => self.block(inner)?,
            }
        }
        self.scopes.leave();
        Ok(())
    }

    fn bind(
        &mut self,
        position: Position,
        name: &'a str,
        binding: Binding<'a>,
    ) -> Result<(), ParseError> {
        let was_free = self.scopes.bind(name, binding);
        self.check_declared(position, name, was_free)
    }

    fn check_declared(
        &self,
        position: Position,
        name: &str,
        was_free: bool,
    ) -> Result<(), ParseError> {
        if !was_free {
            return Err(position.error(format!("`{name}` is declared twice in one block")));
        }
        self.check_registers(position)
    }

    fn check_registers(&self, position: Position) -> Result<(), ParseError> {
        if self.scopes.registers > MAX_REGISTERS {
            return Err(position.error(format!(
                "the function uses more than the limit of {MAX_REGISTERS} registers"
            )));
        }
        Ok(())
    }

    fn declare(&mut self, declaration: &Declaration<'a>) -> Result<(), ParseError> {
        let &Declaration {
            position,
            name,
            bytes,
            ..
        } = declaration;
        let binding = match (declaration.storage, declaration.numbered) {
            (Storage::Register, Some(count)) => {
                let was_free = self.scopes.bind_family(
                    name,
                    count,
                    declaration.element.bits(),
                    words(declaration),
                );
                return self.check_declared(position, name, was_free);
            }
            (Storage::Parameter, _) if bytes > MAX_PARAMETER_BYTES => {
                return Err(position.error(format!(
                    "`{name}` is larger than the limit of {MAX_PARAMETER_BYTES} bytes"
                )));
            }
            (Storage::Register | Storage::Parameter, _) => self.allocate(declaration, false),
            (Storage::Local, _) => Binding::Local(Placed {
                element_bytes: declaration.element_bytes(),
                offset: self
                    .reserve_local(bytes, declaration.align)
                    .ok_or_else(|| {
                        position.error(format!(
                            "`{name}` takes local memory past the limit of {MAX_FRAME_BYTES} bytes"
                        ))
                    })?,
            }),
            (Storage::Shared | Storage::Global | Storage::Const, _) => {
                let symbol = self.linker.declare_variable(declaration);
                self.linker.initialize(symbol, declaration)?;
                Binding::Symbol(symbol)
            }
        };
        self.bind(position, name, binding)
    }

    fn allocate(&mut self, declaration: &Declaration, is_input: bool) -> Binding<'a> {
        let words = words(declaration);
        let first = self.scopes.allocate(words);
        match declaration.storage {
            Storage::Register => Binding::Register(Register {
                first,
                bits: declaration.element.bits(),
                words,
            }),
            _ => Binding::Words {
                first,
                bytes: declaration.bytes as u32,
                is_input,
            },
        }
    }

    /// Gives the offset of new room in the frame, if there is any.
    pub fn reserve_local(&mut self, bytes: u64, align: u32) -> Option<u32> {
        let offset = u64::from(self.frame_bytes).next_multiple_of(align.into());
        (offset + bytes.max(align.into()) <= MAX_FRAME_BYTES).then(|| {
            self.frame_bytes = (offset + bytes) as u32;
            self.frame_align = self.frame_align.max(align);
            offset as u32
        })
    }

    pub fn resolve(&mut self, name: &'a str) -> Lowered<Binding<'a>> {
        let global = || self.linker.symbols.get(name).copied().map(Binding::Symbol);
        let Some(binding) = self.scopes.resolve(name).or_else(global) else {
            return malformed(format!("`{name}` is not declared"));
        };
        if let Binding::Symbol(symbol) = binding {
            self.linker
                .references
                .insert((Symbol::Function(self.id), symbol));
        }
        Ok(binding)
    }

    fn instruction(&mut self, instruction: &'a syntax::Instruction<'a>) -> Result<(), ParseError> {
        let start = self.linker.module.code.len();
        (self.line, self.scratch_taken) = (instruction.position.line, 0);
        self.modifiers = Modifiers::of(instruction);
        self.terms = &instruction.operands;
        self.check_target(instruction);
        let lowered = self
            .set_guard(instruction.guard.as_ref())
            .and_then(|()| self.dispatch(instruction));
        match lowered.and_then(|()| self.modifiers.finish()) {
            Ok(()) => {}
            Err(Problem::Malformed(message)) => {
                return Err(instruction
                    .position
                    .error(format!("in `{}`: {message}", instruction.spelling())));
            }
            Err(Problem::Unsupported(reason)) => {
                let reason = reason
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                let message = format!(
                    "the machine does not model `{}`{reason}",
                    instruction.spelling()
                );
                self.linker.module.code.truncate(start);
                self.emit(Op::Unsupported(message.into()));
            }
        }
        self.check_registers(instruction.position)
    }

    fn check_target(&mut self, instruction: &syntax::Instruction) {
        let module = &mut self.linker.module;
        if module.unavailable.is_none()
            && let Some(target) = Target::named(&module.target)
            && let Some(needs) = target.lacks(instruction.opcode, &instruction.modifiers)
        {
            module.unavailable = Some(Unavailable {
                line: self.line,
                spelling: instruction.spelling(),
                needs,
            });
        }
    }

    fn set_guard(&mut self, term: Option<&'a Term<'a>>) -> Lowered {
        self.guard = match term {
            Some(&(Term::Name(name) | Term::Not(name))) => match self.resolve(name)? {
                Binding::Register(Register { first, bits: 1, .. }) => Some(Guard {
                    predicate: first,
                    negated: matches!(term, Some(Term::Not(_))),
                    assumed: false,
                }),
                _ => return malformed(format!("`{name}` is not a predicate")),
            },
            _ => None,
        };
        Ok(())
    }

    fn dispatch(&mut self, instruction: &'a syntax::Instruction<'a>) -> Lowered {
        match instruction.opcode {
            "mov" => self.mov(),
            "ld" | "ldu" => self.load(instruction.opcode == "ldu"),
            "st" | "red" if self.modifiers.take("async") => {
                self.async_store(instruction.opcode == "red")
            }
            "st" => self.store(),
            "atom" | "red" => self.atomic(instruction.opcode == "atom"),
            "cvta" | "isspacep" | "mapa" | "getctarank" => self.translate(instruction.opcode),
            "fence" | "membar" => self.fence(instruction.opcode == "membar"),
            "bra" => self.branch(),
            "brx" => self.branch_indexed(),
            "call" => self.call(),
            "ret" => self.plain(Op::Return),
            "exit" => self.plain(Op::Exit),
            "trap" | "brkpt" => self.plain(Op::Trap),
            "alloca" | "stacksave" | "stackrestore" => self.stack(instruction.opcode),
            "nanosleep" => self.sleep(),
            "mbarrier" => self.mbarrier(),
            "bar" | "barrier" => self.barrier(instruction.opcode == "bar"),
            "activemask" => self.active_mask(),
            "vote" | "match" | "shfl" | "redux" | "elect" => self.warp(instruction.opcode),
            "cp" => self.copy(),
            "tensormap" => self.tensor_map(),
            "ldmatrix" | "stmatrix" => self.move_matrix(instruction.opcode == "ldmatrix"),
            "movmatrix" => self.transpose_matrix(),
            "mma" => self.mma(instruction),
            "wmma" => self.wmma(),
            "wgmma" => self.wgmma(),
            "setmaxnreg" => self.set_max_registers(),
            "griddepcontrol" => self.grid_dependency(),
            "clusterlaunchcontrol" => self.launch_control(),
            "tcgen05" => self.tcgen05(),
            "prefetch" | "prefetchu" | "pmevent" => self.hint(),
            "applypriority" => self.range_hint(128),
            _ => self.arithmetic(instruction),
        }
    }

    /// Adds an operation, under the instruction's guard.
    pub fn emit(&mut self, op: Op) {
        let (guard, line) = (self.guard, self.line);
        self.linker.module.code.push(Instruction {
            op,
            guard,
            line,
            source: None,
            watch: Watch::default(),
        });
    }

    pub fn scratch(&mut self) -> Reg {
        if self.scratch_taken == self.scratch.len() {
            self.scratch.push(self.scopes.allocate(1));
        }
        self.scratch_taken += 1;
        self.scratch[self.scratch_taken - 1]
    }

    /// Adds an operation that only sets a scratch register. It runs whatever the guard, so that
    /// the register's old value is plainly dead.
    pub fn hoist(&mut self, op: impl FnOnce(Reg) -> Op) -> Operand {
        let (dst, guard) = (self.scratch(), self.guard.take());
        self.emit(op(dst));
        self.guard = guard;
        Operand::Reg(dst)
    }

    /// An intermediate result.
    pub fn compute(&mut self, operation: Operation, sources: &[Operand]) -> Operand {
        self.hoist(|dst| computation(operation, dst, sources))
    }

    /// A result of the instruction.
    pub fn assign(&mut self, dst: Reg, operation: Operation, sources: &[Operand]) {
        self.emit(computation(operation, dst, sources));
    }
}

fn computation(operation: Operation, dst: Reg, used: &[Operand]) -> Op {
    let mut sources = [Operand::Imm(0); 3];
    sources[..used.len()].copy_from_slice(used);
    Op::Compute {
        operation,
        dst,
        sources,
    }
}
