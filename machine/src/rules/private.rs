//! Instructions that no other thread can notice. This is the interpreter's inner loop.

use super::{access, matrix};
use crate::Dim3;
use crate::observe::{BadOperands, Fault, Obstacle, Outcome, Party, Sink, Violation};
use crate::ptx::alu::Operation;
use crate::ptx::ir::{
    Address, Atomic, Axis, Call, Callee, Decision, FunctionId, Guard, Instruction, Load, Op,
    Operand, Reg, Special, Stack, Store, Translation, Watch,
};
use crate::setup::{BadAddress, Layout, Point, Region, Setup, WARP};
use crate::state::{Context, Token};
use crate::value::{Byte, Value};

/// Counts instructions, marks those that ran, and collects the faults that a thread goes on past.
pub(crate) struct Meter<'a> {
    executed: &'a mut [bool],
    fuel: u64,
    left: u64,
    faults: Vec<Fault>,
    /// Where the thread took a side, for want of a value.
    pub(super) unknown_branches: Vec<Point>,
}

impl<'a> Meter<'a> {
    pub fn new(executed: &'a mut [bool], fuel: u64) -> Self {
        Self {
            executed,
            fuel,
            left: fuel,
            faults: Vec::new(),
            unknown_branches: Vec::new(),
        }
    }

    /// How many instructions ran, and the faults.
    pub fn finish(self) -> (u64, Vec<Fault>) {
        (self.fuel - self.left, self.faults)
    }

    #[cold]
    pub(super) fn note(&mut self, fault: Fault) {
        if !self.faults.iter().any(|it| it.key() == fault.key()) {
            self.faults.push(fault);
        }
    }

    #[cold]
    fn assume(&mut self, context: &mut Context, guard: Guard) {
        context.set(guard.predicate, Value::known(guard.assumed.into()));
        if !self.unknown_branches.contains(&context.point) {
            self.unknown_branches.push(context.point);
        }
    }

    /// A value that decides something.
    #[inline]
    fn decide(
        &mut self,
        context: &Context,
        setup: &Setup,
        operand: Operand,
        decision: Decision,
    ) -> Outcome<u64> {
        let value = context.get(operand);
        value.plain().map_or_else(
            || {
                let bits = computed(value, decision)?;
                self.note(unwritten(setup, context, Sink::Decision(decision)));
                Ok(bits)
            },
            Ok,
        )
    }

    #[inline(always)]
    fn region(&mut self, context: &Context, setup: &Setup, address: &Address) -> Outcome<Region> {
        let base = self.decide(context, setup, address.base, Decision::Address)?;
        Ok(Region::of(address.space, address.offset_from(base)))
    }
}

pub(super) fn computed(value: Value, decision: Decision) -> Outcome<u64> {
    (value.computed()).ok_or_else(|| Obstacle::Uncomputed(decision).into())
}

pub(super) fn party(setup: &Setup, context: &Context) -> Party {
    Party {
        agent: setup.shape.agent(context.id),
        point: context.point,
    }
}

/// The fault of a thread whose instruction makes unwritten memory matter.
#[cold]
pub(super) fn unwritten(setup: &Setup, context: &Context, sink: Sink) -> Fault {
    let (here, read) = (party(setup, context), context.unwritten_read);
    let violation = Violation::Unwritten {
        sink,
        read: read.and_then(|it| it.1),
    };
    let mut fault = Fault::new(violation, [here]);
    fault
        .parties
        .extend(read.map(|(point, _)| Party { point, ..here }));
    fault
}

/// Runs a thread until it stands at an instruction that involves others, and gives that
/// instruction. Gives none if the fuel runs out first.
pub(crate) fn run<'m>(
    context: &mut Context,
    setup: &Setup<'m>,
    meter: &mut Meter,
) -> Outcome<Option<&'m Op>> {
    let code = &setup.module.code;
    while meter.left > 0 {
        meter.left -= 1;
        let pc = context.point.pc;
        let instruction = &code[pc as usize];
        // Most instructions are such, and a test is cheaper than the jump through a table below.
        if let &Op::Compute {
            operation,
            dst,
            ref sources,
        } = &instruction.op
            && instruction.guard.is_none()
            && instruction.watch == Watch::default()
        {
            meter.executed[pc as usize] = true;
            compute(context, operation, dst, sources);
            context.point.pc += 1;
            continue;
        }
        let is_skipped = match instruction.guard {
            Some(guard) => {
                let predicate = Operand::Reg(guard.predicate);
                if context.get(predicate) == Value::UNCOMPUTED {
                    meter.assume(context, guard);
                }
                (meter.decide(context, setup, predicate, Decision::Branch)? == 0) != guard.negated
            }
            None => false,
        };
        if instruction.watch != Watch::default() {
            watch(context, setup, meter, instruction, is_skipped);
        }
        if is_skipped {
            context.point.pc += 1;
            continue;
        }
        meter.executed[pc as usize] = true;
        match &instruction.op {
            &Op::Compute {
                operation,
                dst,
                ref sources,
            } => compute(context, operation, dst, sources),
            Op::Branch(target) => {
                context.point.pc = *target;
                continue;
            }
            Op::BranchIndexed { index, targets } => {
                let index = meter.decide(context, setup, *index, Decision::Branch)?;
                let targets = (targets.get(index as usize)).ok_or(Violation::NoSuchBranch {
                    index,
                    targets: targets.len(),
                });
                context.point.pc = *targets?;
                continue;
            }
            op @ Op::Call(call) => {
                if let Callee::Indirect(pointer) = call.callee {
                    meter.decide(context, setup, pointer, Decision::Branch)?;
                }
                let function = callee(context, setup, call)?;
                match setup.builtin(function) {
                    Some(_) => return Ok(Some(op)),
                    None if context.enter(setup, function, call) => continue,
                    None => return Err(Obstacle::StackLimit.into()),
                }
            }
            Op::Return if !context.is_in_kernel() => {
                context.leave(setup);
                continue;
            }
            op => {
                if !run_in_line(context, setup, meter, op)? {
                    for (register, decision) in setup.effects(pc).decisions() {
                        meter.decide(context, setup, Operand::Reg(register), decision)?;
                    }
                    return Ok(Some(op));
                }
            }
        }
        context.point.pc += 1;
    }
    Ok(None)
}

#[inline(always)]
fn compute(context: &mut Context, operation: Operation, dst: Reg, [a, b, c]: &[Operand; 3]) {
    let sources = [context.get(*a), context.get(*b), context.get(*c)];
    context.set(dst, Value::apply(operation, sources));
}

#[inline(never)]
fn watch(
    context: &mut Context,
    setup: &Setup,
    meter: &mut Meter,
    instruction: &Instruction,
    is_skipped: bool,
) {
    let pc = context.point.pc;
    if instruction.watch.fragments
        && !is_skipped
        && let Some(violation) = matrix::touch_fragments(setup, context)
    {
        meter.note(Fault::new(violation, [party(setup, context)]));
    }
    if instruction.watch.latch {
        let next = match instruction.op {
            Op::Branch(target) if !is_skipped => target,
            _ => pc + 1,
        };
        if next == setup.module.loops[&pc].header {
            context.rounds.end_round(setup.module, pc);
        }
    }
}

/// Runs an instruction that does not jump, unless it involves other threads.
fn run_in_line(context: &mut Context, setup: &Setup, meter: &mut Meter, op: &Op) -> Outcome<bool> {
    match op {
        Op::Select {
            dst,
            condition,
            if_true,
            if_false,
        } => {
            let [condition, a, b] = [condition, if_true, if_false].map(|it| context.get(*it));
            context.set(*dst, Value::select(condition, a, b));
        }
        Op::Uncomputed { dsts, .. } => {
            (dsts.iter()).for_each(|&dst| context.set(dst, Value::UNCOMPUTED));
        }
        Op::Unsupported(message) => return Err(Obstacle::Unsupported(message.clone()).into()),
        Op::Hint => {}
        Op::RangeHint {
            address,
            bytes,
            unit,
        } => check_hint(context, address, *bytes, *unit)?,
        Op::Special { dst, register } => {
            let value = special(context, setup, *register);
            context.set(*dst, Value::known(value));
        }
        Op::VariableAddress { dst, variable } => {
            context.set(
                *dst,
                Value::known(setup.variable_address(context.block, *variable)),
            );
        }
        Op::FrameAddress { dst, offset } => {
            context.set(
                *dst,
                Value::known(context.frame as u64 + u64::from(*offset)),
            );
        }
        Op::Translate {
            translation,
            dst,
            address,
        } => {
            let rank = match translation {
                Translation::MapToRank { rank, .. } => context.get(*rank),
                _ => Value::ZERO,
            };
            let translated = Value::mix([context.get(*address), rank], |[address, rank]| {
                Some(setup.translate(context.block, *translation, address, rank))
            });
            context.set(*dst, translated);
        }
        Op::Stack(it) => stack(context, setup, meter, *it)?,
        Op::Trap => return Err(Violation::Trap.into()),
        Op::Sleep { nanoseconds } => {
            (context.time).sleep(context.get(*nanoseconds).computed().unwrap_or(0));
        }
        Op::PendingCount { dst, token } => {
            let token = Token(meter.decide(context, setup, *token, Decision::Operand)?);
            let count = token.pending_count().ok_or(Violation::PendingCountToken)?;
            context.set(*dst, Value::known(count));
        }
        Op::Load(it) => return load(context, setup, meter, it),
        Op::Store(it) => return store(context, setup, meter, it),
        Op::Atomic(it) => return atomic(context, setup, meter, it),
        _ => return Ok(false),
    }
    Ok(true)
}

/// PTX 9.7.9.16 and 9.7.9.25.4.3. Neither instruction is an access, so its bytes need not exist.
fn check_hint(context: &Context, address: &Address, bytes: Operand, unit: u8) -> Outcome<()> {
    let align = u64::from(unit);
    let size = context.get(bytes).plain().map(|it| it as u32);
    if let Some(size) = size.filter(|it| !it.is_multiple_of(unit.into())) {
        return Err(BadOperands::Size(size).into());
    }
    match context
        .get(address.base)
        .plain()
        .map(|it| address.offset_from(it))
    {
        Some(address) if !address.is_multiple_of(align) => {
            Err(BadAddress::Misaligned { address, align }.into())
        }
        _ => Ok(()),
    }
}

/// `alloca`, `stacksave` and `stackrestore` (PTX 9.7.17).
fn stack(context: &mut Context, setup: &Setup, meter: &mut Meter, op: Stack) -> Outcome<()> {
    match op {
        Stack::Save { dst } => context.set(dst, Value::known(context.stack_top())),
        Stack::Restore { top } => {
            let top = meter.decide(context, setup, top, Decision::Address)?;
            context.restore_stack(setup, top)?;
        }
        Stack::Allocate { dst, bytes, align } => {
            let bytes = meter.decide(context, setup, bytes, Decision::Address)?;
            let start = context.grow_stack(setup, bytes, align);
            context.set(dst, Value::known(start.ok_or(Obstacle::StackLimit)?));
        }
    }
    Ok(())
}

pub(super) fn callee(context: &Context, setup: &Setup, call: &Call) -> Outcome<FunctionId> {
    let module = setup.module;
    let id = match call.callee {
        Callee::Direct(id) => id,
        Callee::Indirect(pointer) => {
            let address = context.bits(pointer);
            FunctionId::from_address(address)
                .filter(|it| (it.0 as usize) < module.functions.len())
                .ok_or(Violation::NotAFunction(address))?
        }
    };
    if module.function(id).code.is_empty() && setup.builtin(id).is_none() {
        return Err(Obstacle::UndefinedFunction(id).into());
    }
    Ok(id)
}

fn special(context: &mut Context, setup: &Setup, register: Special) -> u64 {
    let (shape, layout) = (&setup.shape, &setup.layout);
    let along = |dim: Dim3, axis| {
        u64::from(match axis {
            Axis::X => dim.x,
            Axis::Y => dim.y,
            Axis::Z => dim.z,
        })
    };
    let thread = shape.index_of(context.id);
    let block = || shape.grid.unflatten(shape.index_in_grid(context.block));
    match register {
        Special::Tid(axis) => along(shape.block.unflatten(thread), axis),
        Special::Ntid(axis) => along(shape.block, axis),
        Special::Ctaid(axis) => along(block(), axis),
        Special::Nctaid(axis) => along(shape.grid, axis),
        Special::ClusterId(axis) => along(block(), axis) / along(shape.cluster, axis),
        Special::NclusterId(axis) => along(shape.grid, axis) / along(shape.cluster, axis),
        Special::ClusterCtaid(axis) => along(block(), axis) % along(shape.cluster, axis),
        Special::ClusterNctaid(axis) => along(shape.cluster, axis),
        Special::ClusterCtaRank => shape.rank_of(context.block).into(),
        Special::ClusterNctaRank => shape.cluster.count(),
        Special::IsExplicitCluster => shape.explicit_cluster.into(),
        Special::LaneId => (thread % WARP).into(),
        Special::WarpId => (thread / WARP).into(),
        Special::Clock | Special::GlobalTimer => context.time.read(),
        Special::DynamicSmemSize => layout.dynamic_shared_bytes,
        Special::TotalSmemSize => layout.total_shared_bytes,
        Special::Env(1) => layout.grid_workspace >> 32,
        Special::Env(2) => layout.grid_workspace & 0xffff_ffff,
        Special::Env(_) => 0,
        Special::ReservedSmemOffset(_) => Layout::RESERVED_SHARED,
    }
}

fn load(context: &mut Context, setup: &Setup, meter: &mut Meter, load: &Load) -> Outcome<bool> {
    let (size, bytes) = (load.element_bytes, u64::from(load.bytes()));
    match meter.region(context, setup, &load.address)? {
        // A strong read of the stack may be a poll, which a scheduler has to see.
        Region::Local(offset) if load.semantics.is_none() => {
            let start = context.locate_local(offset, bytes)?;
            access::receive(context, &load.dsts, None, |context, index| {
                context.read_local(start + index * usize::from(size), size)
            });
        }
        region @ Region::Constant(_) => {
            let address = setup.locate(context.block, region, bytes, bytes)?.address;
            access::receive(context, &load.dsts, None, |_, index| {
                let element = &mut [Byte::ZERO; 8][..size.into()];
                (setup.layout).initial(address + index as u64 * u64::from(size), element);
                Value::from_bytes(element.iter().copied())
            });
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn store(context: &mut Context, setup: &Setup, meter: &mut Meter, store: &Store) -> Outcome<bool> {
    let size = store.element_bytes;
    match meter.region(context, setup, &store.address)? {
        Region::Local(offset) => {
            let start = context.locate_local(offset, store.bytes().into())?;
            for (at, &value) in (start..).step_by(size.into()).zip(&store.values) {
                context.write_local(at, size, context.get(value));
            }
            Ok(true)
        }
        Region::Constant(address) => Err(BadAddress::Constant(address).into()),
        Region::Global(_) | Region::Shared { .. } => Ok(false),
    }
}

/// libcu++ keeps thread-scope barriers on the stack, and uses atomics on them.
fn atomic(
    context: &mut Context,
    setup: &Setup,
    meter: &mut Meter,
    atomic: &Atomic,
) -> Outcome<bool> {
    let offset = match meter.region(context, setup, &atomic.address)? {
        Region::Local(offset) => offset,
        Region::Constant(address) => return Err(BadAddress::Constant(address).into()),
        Region::Global(_) | Region::Shared { .. } => return Ok(false),
    };
    let (start, size) = (
        context.locate_local(offset, atomic.bytes().into())?,
        atomic.reduction.bytes(),
    );
    let places = || (start..).step_by(size.into()).take(atomic.values.len());
    let old: access::Words = places().map(|at| context.read_local(at, size)).collect();
    for (at, new) in places().zip(access::updated(context, atomic, &old)?.unwrap_or_default()) {
        context.write_local(at, size, new);
    }
    access::receive(context, &atomic.dsts, None, |_, index| old[index]);
    Ok(true)
}
