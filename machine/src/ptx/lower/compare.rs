//! Comparisons, and choices between two values.

use super::function::Builder;
use super::modifiers::needed;
use super::operands::unsigned;
use super::{Lowered, Problem};
use crate::ptx::alu::{Comparison, FloatOp, IntOp, Mode, Operation, Round};
use crate::ptx::ir::{Guard, Op, Operand};
use crate::ptx::syntax::Type;

impl Builder<'_, '_> {
    /// Of a pair, this compares the lower numbers.
    fn comparing(&mut self, comparison: Comparison, ty: Type) -> Lowered<Operation> {
        match ty {
            Type::Int(int) => Ok(Operation::Int(IntOp::Compare(comparison), int)),
            Type::Float(format) | Type::FloatPair(format) => {
                let mode = Mode {
                    flush: self.modifiers.take("ftz"),
                    ..Mode::PLAIN
                };
                Ok(Operation::Float(FloatOp::Compare(comparison), format, mode))
            }
            _ => Err(Problem::Unsupported(None)),
        }
    }

    /// `setp`, or else `set`.
    pub(super) fn compare(&mut self, sets_predicate: bool) -> Lowered {
        let comparison = needed(self.modifiers.find(comparison))?;
        let result_type = if sets_predicate {
            Type::PRED
        } else {
            self.modifiers.ty()?
        };
        let ty = self.modifiers.ty()?;
        let is_pair = matches!(ty, Type::FloatPair(_));
        let truth = match result_type {
            Type::Int(int) if is_pair => int.mask() & 0xffff,
            Type::Int(int) => int.mask(),
            Type::Float(format) | Type::FloatPair(format) => format.encode(1.0, Round::TowardZero),
            _ => return Err(Problem::Unsupported(None)),
        };
        let operation = self.comparing(comparison, ty)?;
        let join =
            self.modifiers
                .pick(&[("and", IntOp::And), ("or", IntOp::Or), ("xor", IntOp::Xor)]);
        let [a, b, c, _] =
            self.sources(&[ty, ty, Type::PRED][..2 + usize::from(join.is_some())])?;
        let [result] = self.operands()?;
        let (dst, second_dst) = self.dst_pair(result)?;
        if let (Some(dst), None, None, true) = (dst, second_dst, join, sets_predicate) {
            self.assign(dst, operation, &[a, b]);
            return Ok(());
        }
        let first = self.compute(operation, &[a, b]);
        let second = if is_pair {
            let upper = [a, b]
                .map(|pair| self.compute(unsigned(IntOp::Shr, 32), &[pair, Operand::Imm(16)]));
            self.compute(operation, &upper)
        } else {
            self.compute(unsigned(IntOp::Not, 1), &[first])
        };
        let joined = [first, second].map(|outcome| {
            join.map_or(outcome, |join| {
                self.compute(unsigned(join, 1), &[outcome, c])
            })
        });
        let scale = unsigned(IntOp::MulLow, 32);
        if is_pair && !sets_predicate {
            let lower = self.compute(scale, &[joined[0], Operand::Imm(truth)]);
            return self.finish_with(scale, &[joined[1], Operand::Imm(truth << 16), lower]);
        }
        // The first result may overwrite the guard of the second.
        if let Some(guard) = self.guard
            && let Operand::Reg(predicate) =
                self.compute(Operation::Move, &[Operand::Reg(guard.predicate)])
        {
            self.guard = Some(Guard { predicate, ..guard });
        }
        for (dst, condition) in [dst, second_dst].into_iter().zip(joined) {
            if let Some(dst) = dst {
                self.emit(Op::Select {
                    dst,
                    condition,
                    if_true: Operand::Imm(truth),
                    if_false: Operand::Imm(0),
                });
            }
        }
        Ok(())
    }

    /// `slct`, which goes by the sign of a number, or else `selp`.
    pub(super) fn select(&mut self, by_sign: bool) -> Lowered {
        let ty = self.modifiers.ty()?;
        let chooser = if by_sign {
            self.modifiers.ty()?
        } else {
            Type::PRED
        };
        let sign_test = by_sign
            .then(|| self.comparing(Comparison::GREATER.or(Comparison::EQUAL), chooser))
            .transpose()?;
        let [if_true, if_false, c, _] = self.sources(&[ty, ty, chooser])?;
        let condition = sign_test.map_or(c, |test| self.compute(test, &[c]));
        let [result] = self.operands()?;
        let dst = self.dst(result)?;
        self.emit(Op::Select {
            dst,
            condition,
            if_true,
            if_false,
        });
        Ok(())
    }
}

pub(super) fn comparison(name: &str) -> Option<Comparison> {
    let (less, equal, greater) = (Comparison::LESS, Comparison::EQUAL, Comparison::GREATER);
    Some(match name {
        "eq" => equal,
        "ne" => less.or(greater),
        "lt" | "lo" => less,
        "le" | "ls" => less.or(equal),
        "gt" | "hi" => greater,
        "ge" | "hs" => greater.or(equal),
        "num" => less.or(equal).or(greater),
        "nan" => Comparison::UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => {
            comparison(&name[..2])?.or(Comparison::UNORDERED)
        }
        _ => return None,
    })
}
