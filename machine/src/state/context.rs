//! The state that is a thread's alone: its place, registers, stack and clock.

use std::hash::Hasher as _;

use super::fragments::{FragmentTable, Fragments};
use super::registers::Registers;
use super::{Rounds, Time};
use crate::limits;
use crate::order::{Digest, Hasher};
use crate::ptx::ir::{Call, FunctionId, Operand, Reg};
use crate::setup::{BadAddress, BlockId, Point, Setup, ThreadId};
use crate::value::{Byte, Bytes, Value};

/// A function that waits for a call to return.
#[derive(Clone, Debug, PartialEq)]
struct Caller {
    call: Point,
    registers: Registers,
    fragments: FragmentTable,
    function: FunctionId,
    frame: usize,
    stack_len: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Context {
    pub id: ThreadId,
    pub block: BlockId,
    pub point: Point,
    pub time: Time,
    /// Where the running function's frame starts in `stack`.
    pub frame: usize,
    pub rounds: Rounds,
    pub fragments: Fragments,
    /// Its latest read of memory that nothing wrote, with the address unless that is local.
    pub unwritten_read: Option<(Point, Option<u64>)>,
    function: FunctionId,
    registers: Registers,
    callers: Vec<Caller>,
    stack: Vec<Byte>,
}

impl Context {
    /// A thread that has not started, and so has no registers or stack.
    pub fn new(setup: &Setup, id: ThreadId) -> Self {
        let block = setup.shape.block_of(id);
        let kernel = setup.host_kernel.filter(|_| setup.shape.is_host(block));
        let kernel = kernel.unwrap_or(setup.kernel);
        let function = setup.module.function(kernel);
        Self {
            id,
            block,
            point: Point {
                pc: function.code.start,
                context: 0,
            },
            time: Time::START,
            frame: 0,
            rounds: Rounds::default(),
            fragments: Fragments::default(),
            unwritten_read: None,
            function: kernel,
            registers: Registers::default(),
            callers: Vec::new(),
            stack: Vec::new(),
        }
    }

    pub fn start(&mut self, setup: &Setup) {
        let function = setup.module.function(self.function);
        self.registers = Registers::of(setup, self.function);
        self.stack = vec![Byte::UNWRITTEN; function.frame_bytes as usize];
    }

    /// Whether so many threads can each have this many registers and bytes of stack.
    pub fn fits(threads: u64, registers: usize, stack_bytes: usize) -> bool {
        let bytes = registers as u64 * size_of::<Value>() as u64
            + stack_bytes as u64 * size_of::<Byte>() as u64;
        bytes <= limits::STACK_BYTES / threads
    }

    #[inline]
    pub fn get(&self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.registers[register],
            Operand::Imm(bits) => Value::known(bits),
        }
    }

    #[inline]
    pub fn set(&mut self, register: Reg, value: Value) {
        self.registers[register] = value;
    }

    /// Marks a register as if it came from unwritten memory, to see what it goes on to decide.
    pub fn taint(&mut self, register: Reg) {
        self.set(register, self.get(Operand::Reg(register)).tainted());
    }

    /// An operand that the instruction's effects name as deciding something.
    #[inline]
    pub fn bits(&self, operand: Operand) -> u64 {
        let bits = self.get(operand).computed();
        bits.expect("a thread stops before an instruction that an uncomputed value would decide")
    }

    /// The same, of 32 bits.
    #[inline]
    pub fn word(&self, operand: Operand) -> u32 {
        self.bits(operand) as u32
    }

    /// Checks an access to the stack, and gives its start.
    pub fn locate_local(&self, offset: u64, bytes: u64) -> Result<usize, BadAddress> {
        let len = self.stack.len();
        if offset + bytes > len as u64 {
            return Err(BadAddress::PastStack { offset, bytes, len });
        }
        if !offset.is_multiple_of(bytes) {
            let align = bytes;
            return Err(BadAddress::MisalignedLocal { offset, align });
        }
        Ok(offset as usize)
    }

    pub fn read_local(&self, offset: usize, bytes: u8) -> Value {
        Value::from_bytes(self.stack[offset..][..bytes.into()].iter().copied())
    }

    pub fn write_local(&mut self, offset: usize, bytes: u8, value: Value) {
        self.stack[offset..][..bytes.into()].copy_from_slice(&value.to_bytes()[..bytes.into()]);
    }

    pub fn stack_top(&self) -> u64 {
        self.stack.len() as u64
    }

    /// Adds unwritten bytes to the running function's frame, if there is room, and gives their start.
    pub fn grow_stack(&mut self, setup: &Setup, bytes: u64, align: u32) -> Option<u64> {
        let start = self.stack_top().next_multiple_of(align.into());
        let end = (start.checked_add(bytes)).filter(|&it| it <= limits::STACK_BYTES)? as usize;
        Self::fits(setup.shape.threads_at_choices(), self.registers.len(), end).then(|| {
            self.stack.resize(end, Byte::UNWRITTEN);
            start
        })
    }

    /// Gives some of those bytes back.
    pub fn restore_stack(&mut self, setup: &Setup, top: u64) -> Result<(), BadAddress> {
        let least = self.frame as u64 + u64::from(setup.module.function(self.function).frame_bytes);
        if !(least..=self.stack_top()).contains(&top) {
            return Err(BadAddress::NoStackTop(top));
        }
        self.stack.truncate(top as usize);
        Ok(())
    }

    pub fn is_in_kernel(&self) -> bool {
        self.callers.is_empty()
    }

    /// Calls a function, and says whether the machine had room for its frame.
    #[must_use]
    pub fn enter(&mut self, setup: &Setup, id: FunctionId, call: &Call) -> bool {
        let function = setup.module.function(id);
        let frame = self
            .stack
            .len()
            .next_multiple_of(function.frame_align.max(1) as usize);
        let stack_len = frame + function.frame_bytes as usize;
        let held: usize = self.callers.iter().map(|it| it.registers.len()).sum();
        let held = held + self.registers.len() + setup.register_places(id);
        if self.callers.len() == limits::CALL_DEPTH
            || !Self::fits(setup.shape.threads_at_choices(), held, stack_len)
        {
            return false;
        }
        let mut registers = Registers::of(setup, id);
        for (parameter, &argument) in function.parameters.iter().zip(&call.arguments) {
            registers[*parameter] = self.get(argument);
        }
        self.callers.push(Caller {
            call: self.point,
            registers: std::mem::replace(&mut self.registers, registers),
            fragments: std::mem::take(&mut self.fragments.registers),
            function: std::mem::replace(&mut self.function, id),
            frame: std::mem::replace(&mut self.frame, frame),
            stack_len: self.stack.len(),
        });
        self.stack.resize(stack_len, Byte::UNWRITTEN);
        self.point = Point {
            pc: function.code.start,
            context: setup.points.enter(self.point),
        };
        true
    }

    /// Returns to the instruction after the call.
    pub fn leave(&mut self, setup: &Setup) {
        let caller = self.callers.pop().expect("a kernel's return is an exit");
        let returned = std::mem::replace(&mut self.registers, caller.registers);
        let results = &setup.module.function(self.function).results;
        for (&dst, result) in setup.effects(caller.call.pc).writes.iter().zip(results) {
            self.set(dst, returned[*result]);
        }
        self.stack.truncate(caller.stack_len);
        self.fragments.registers = caller.fragments;
        self.frame = caller.frame;
        self.function = caller.function;
        self.point = Point {
            pc: caller.call.pc + 1,
            ..caller.call
        };
    }

    /// Frees the registers and the stack of a thread that has exited.
    pub fn discard(&mut self) {
        self.registers = Registers::default();
        self.fragments = Fragments::default();
        self.callers = Vec::new();
        self.stack = Vec::new();
    }

    /// The hash of what the thread will do if nobody else acts, its id and its clock aside.
    pub fn hash(&self, setup: &Setup) -> u64 {
        self.hash_of(setup, |_| true)
    }

    /// The same, as far as it depends on some of the running function's registers.
    pub fn hash_of(&self, setup: &Setup, matters: impl Fn(Reg) -> bool) -> u64 {
        let mut hasher = Hasher::default();
        self.digest(setup, &mut hasher, matters);
        hasher.finish()
    }

    pub(super) fn digest(
        &self,
        setup: &Setup,
        into: &mut impl Digest,
        matters: impl Fn(Reg) -> bool,
    ) {
        let Self {
            // A world has each thread in its place.
            id: _,
            block: _,
            point,
            // Any clock that goes forward is a possible one.
            time: _,
            rounds,
            fragments,
            // This only says where a finding is.
            unwritten_read: _,
            registers,
            callers,
            stack,
            // These follow from the calls.
            frame: _,
            function: _,
        } = self;
        let live = |pc| setup.liveness.live_at(pc).iter().copied();
        into.put(point.pc);
        for register in live(point.pc).filter(|&it| matters(it)) {
            into.put(registers[register]);
        }
        for caller in callers {
            into.put((caller.call.pc, &caller.fragments));
            live(caller.call.pc + 1).for_each(|it| into.put(caller.registers[it]));
        }
        into.put(Bytes(stack));
        if !setup.module.loops.is_empty() {
            into.put(rounds);
        }
        if setup.features.async_proxy {
            into.put(fragments);
        }
    }
}
