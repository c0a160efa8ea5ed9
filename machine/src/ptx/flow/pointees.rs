//! Where an address points, as far as the code shows without running.

use crate::Module;
use crate::ptx::alu::{IntOp, Operation};
use crate::ptx::ir::{Address, Op, Operand, Pc, Reg, VariableId};

/// The most instructions that an address is followed back through.
const DEEPEST: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pointee {
    pub variable: VariableId,
    pub offset: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offset {
    Exact(u32),
    /// An index is added to this.
    Indexed(u32),
    Unknown,
}

impl Offset {
    fn plus(self, addend: Operand) -> Self {
        match (self, addend) {
            (Self::Exact(at), Operand::Imm(more)) => Self::Exact(at.wrapping_add(more as u32)),
            (Self::Indexed(at), Operand::Imm(more)) => Self::Indexed(at.wrapping_add(more as u32)),
            (Self::Exact(at) | Self::Indexed(at), Operand::Reg(_)) => Self::Indexed(at),
            (Self::Unknown, _) => self,
        }
    }
}

impl Module {
    /// That of an address in the instruction at `pc`.
    pub(crate) fn pointee(&self, pc: Pc, address: &Address) -> Option<Pointee> {
        let Pointee { variable, offset } = self.trace(pc, address.base, DEEPEST)?;
        let offset = offset.plus(Operand::Imm(address.offset as u64));
        Some(Pointee { variable, offset })
    }

    /// What gives a register its value at `pc`: a part of the same statement, or its only writer.
    fn writer(&self, pc: Pc, register: Reg) -> Option<Pc> {
        let instruction = |pc: Pc| &self.code[pc as usize];
        let writes = |it: &Pc| instruction(*it).op.effects().writes.contains(&register);
        let code = self.function_at(pc).code.clone();
        let is_of_statement = |it: &Pc| instruction(*it).line == instruction(pc).line;
        let mut parts = (code.start..pc).rev().take_while(is_of_statement);
        let mut writers = code.filter(writes);
        (parts.find(writes)).or_else(|| writers.next().filter(|_| writers.next().is_none()))
    }

    fn trace(&self, pc: Pc, operand: Operand, depth: u32) -> Option<Pointee> {
        let (register, depth) = (operand.register()?, depth.checked_sub(1)?);
        let pc = self.writer(pc, register)?;
        let (operation, sources) = match self.code[pc as usize].op {
            Op::VariableAddress { variable, .. } => {
                let offset = Offset::Exact(0);
                return Some(Pointee { variable, offset });
            }
            Op::Translate { address, .. } => return self.trace(pc, address, depth),
            Op::Compute {
                operation, sources, ..
            } => (operation, sources),
            _ => return None,
        };
        let traced = |index: usize| Some((index, self.trace(pc, sources[index], depth)?));
        let (base, Pointee { variable, offset }) = (0..3).find_map(traced)?;
        let others = (0..3).filter(|&it| it != base).map(|it| sources[it]);
        let offset = match (operation, base) {
            (Operation::Move, _) => offset,
            (Operation::Int(IntOp::Add, _), _) => others.fold(offset, Offset::plus),
            (Operation::Int(IntOp::MulLow | IntOp::MulWide, _), 2) => {
                offset.plus(Operand::Reg(register))
            }
            _ => Offset::Unknown,
        };
        Some(Pointee { variable, offset })
    }
}
