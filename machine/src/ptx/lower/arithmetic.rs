//! The dispatch of arithmetic, and its integer forms. What is not computed is left unknown.

use super::compare::comparison;
use super::function::Builder;
use super::modifiers::{Modifiers, needed};
use super::{Lowered, Problem, malformed};
use crate::ptx::alu::{Int, IntOp, Operation};
use crate::ptx::ir::{Op, Operand};
use crate::ptx::syntax::{Instruction, Type};

/// The modifiers of arithmetic, beside types and comparisons.
const NUMERIC_MODIFIERS: &[&str] = &[
    "rn",
    "rz",
    "rm",
    "rp",
    "rna",
    "rs",
    "rni",
    "rzi",
    "rmi",
    "rpi",
    "approx",
    "full",
    "ftz",
    "sat",
    "satfinite",
    "relu",
    "oob",
    "NaN",
    "xorsign",
    "abs",
    "hi",
    "and",
    "or",
    "xor",
];

impl<'a> Builder<'a, '_> {
    pub(super) fn arithmetic(&mut self, instruction: &'a Instruction<'a>) -> Lowered {
        let opcode = instruction.opcode;
        let exact = match opcode {
            "createpolicy" => return self.uncomputed(instruction, |_| true),
            _ if opcode.starts_with('v') => return self.video(opcode),
            "cvt" if self.modifiers.take("pack") => return self.convert_pack(),
            "cvt" => self.convert(),
            "setp" | "set" => self.compare(opcode == "setp"),
            "selp" | "slct" => self.select(opcode == "slct"),
            "add" | "sub" | "addc" | "subc" | "mul" | "mad" | "madc" | "fma" | "mul24"
            | "mad24" | "sad" | "div" | "rem" | "rcp" | "sqrt" | "abs" | "neg" | "min" | "max"
            | "copysign" | "testp" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => {
                match self.modifiers.ty()? {
                    Type::Int(int) => self.integer(opcode, int),
                    Type::IntPair(int) => self.integer_pair(opcode, int),
                    ty => self.float(opcode, ty),
                }
            }
            _ => return self.bitwise(opcode),
        };
        let is_numeric = |name: &str| {
            NUMERIC_MODIFIERS.contains(&name)
                || Type::named(name)
                    .or(comparison(name).map(|_| Type::PRED))
                    .is_some()
        };
        match exact {
            Err(Problem::Unsupported(_)) => self.uncomputed(instruction, is_numeric),
            exact => exact,
        }
    }

    fn uncomputed(
        &mut self,
        instruction: &'a Instruction<'a>,
        is_known: impl Fn(&str) -> bool,
    ) -> Lowered {
        self.modifiers = Modifiers::of(instruction);
        self.modifiers.discard(is_known);
        self.modifiers.finish()?;
        let Some((result, sources)) = instruction.operands.split_first() else {
            return malformed("the operands are missing");
        };
        let mut values = Vec::new();
        if instruction.opcode != "createpolicy" {
            for source in sources {
                values.extend(self.values(source, Type::U64)?);
            }
        }
        let dsts = self.dsts(result)?.into_iter().map(|(dst, _)| dst).collect();
        self.emit(Op::Uncomputed {
            opcode: instruction.spelling().into(),
            dsts,
            sources: values.into(),
        });
        Ok(())
    }

    /// `d, a, b, c` with as many sources as there are types.
    pub(super) fn simple(&mut self, operation: Operation, types: &[Type]) -> Lowered {
        let sources = self.sources(types)?;
        self.finish_with(operation, &sources[..types.len()])
    }

    /// Ends an instruction whose sources have been taken.
    pub(super) fn finish_with(&mut self, operation: Operation, sources: &[Operand]) -> Lowered {
        let [result] = self.operands()?;
        let dst = self.dst(result)?;
        self.assign(dst, operation, sources);
        Ok(())
    }

    /// Takes every operand but the destination.
    pub(super) fn sources(&mut self, types: &[Type]) -> Lowered<[Operand; 4]> {
        self.modifiers.finish()?;
        if self.terms.len() != types.len() + 1 {
            return malformed(format!(
                "expected {} operands, found {}",
                types.len() + 1,
                self.terms.len()
            ));
        }
        let mut sources = [Operand::Imm(0); 4];
        for (source, &ty) in sources.iter_mut().zip(types).rev() {
            *source = self.last_operand(ty)?;
        }
        Ok(sources)
    }

    fn integer(&mut self, opcode: &str, int: Int) -> Lowered {
        let sets_carry = matches!(opcode, "add" | "sub" | "mad" | "addc" | "subc" | "madc")
            && self.modifiers.take("cc");
        if sets_carry || matches!(opcode, "addc" | "subc" | "madc") {
            return self.with_carry(opcode, int, sets_carry);
        }
        let (op, arity) = match opcode {
            "add" if self.modifiers.take("sat") => (IntOp::AddSaturating, 2),
            "sub" if self.modifiers.take("sat") => (IntOp::SubSaturating, 2),
            "add" => (IntOp::Add, 2),
            "sub" => (IntOp::Sub, 2),
            "mul" | "mad" => (self.product(int)?, if opcode == "mul" { 2 } else { 3 }),
            "mul24" | "mad24" => {
                let half = self
                    .modifiers
                    .pick(&[("lo", IntOp::Mul24Low), ("hi", IntOp::Mul24High)]);
                (needed(half)?, if opcode == "mul24" { 2 } else { 3 })
            }
            "sad" => (IntOp::AbsoluteDifference, 3),
            "div" => (IntOp::Div, 2),
            "rem" => (IntOp::Rem, 2),
            "min" => (IntOp::Min, 2),
            "max" => (IntOp::Max, 2),
            "abs" => (IntOp::Abs, 1),
            "neg" => (IntOp::Neg, 1),
            _ => return malformed("the type must be a floating-point one"),
        };
        let ty = Type::Int(int);
        let addend = if op == IntOp::MulWide {
            Type::unsigned(int.bits * 2)
        } else {
            ty
        };
        // These act on the result of the rest.
        let last = match op {
            IntOp::Min | IntOp::Max if self.modifiers.take("relu") => IntOp::Max,
            IntOp::MulHigh | IntOp::Mul24High if self.modifiers.take("sat") => IntOp::AddSaturating,
            _ => return self.simple(Operation::Int(op, int), &[ty, ty, addend][..arity]),
        };
        let [a, b, c, _] = self.sources(&[ty; 3][..arity])?;
        let first = self.compute(Operation::Int(op, int), &[a, b]);
        self.finish_with(Operation::Int(last, int), &[first, c])
    }

    fn product(&mut self, int: Int) -> Lowered<IntOp> {
        match self.modifiers.pick(&[
            ("lo", IntOp::MulLow),
            ("hi", IntOp::MulHigh),
            ("wide", IntOp::MulWide),
        ]) {
            Some(IntOp::MulWide) if int.bits > 32 => {
                malformed("`.wide` needs a type of 16 or 32 bits")
            }
            Some(op) => Ok(op),
            None => self
                .modifiers
                .finish()
                .and_then(|()| malformed("`.lo`, `.hi` or `.wide` is missing")),
        }
    }

    fn with_carry(&mut self, opcode: &str, int: Int, sets_carry: bool) -> Lowered {
        let ty = Type::Int(int);
        let (a, b) = if opcode.starts_with("mad") {
            let product = Operation::Int(self.product(int)?, int);
            let [a, b, c, _] = self.sources(&[ty; 3])?;
            (self.compute(product, &[a, b]), c)
        } else {
            self.sources(&[ty; 2]).map(|[a, b, ..]| (a, b))?
        };
        let [result] = self.operands()?;
        let dst = self.dst(result)?;
        let flag = *self.carry.get_or_insert_with(|| self.scopes.allocate(1));
        // A GPU subtracts by adding the complement and one, so its flag is set if nothing is
        // borrowed. The manual says the reverse, and nvcc's 128-bit division follows the GPU.
        let subtracts = opcode.starts_with("sub");
        let complement = Operation::Int(IntOp::Xor, int);
        let b = match subtracts {
            true => self.compute(complement, &[b, Operand::Imm(u64::MAX)]),
            false => b,
        };
        let carried = match opcode.ends_with('c') {
            true => Operand::Reg(flag),
            false => Operand::Imm(subtracts.into()),
        };
        let sources = [a, b, carried];
        let carry = sets_carry.then(|| self.compute(Operation::Int(IntOp::Carry, int), &sources));
        self.assign(dst, Operation::Int(IntOp::Add, int), &sources);
        if let Some(carry) = carry {
            self.assign(flag, Operation::Move, &[carry]);
        }
        Ok(())
    }
}
