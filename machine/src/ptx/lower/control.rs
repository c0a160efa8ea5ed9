//! Branches, calls, and the `.param` variables that calls pass in registers.

use super::function::Builder;
use super::modifiers::needed;
use super::operands::unsigned;
use super::scope::Binding;
use super::{Lowered, Symbol, malformed, unsupported};
use crate::ptx::alu::{IntOp, Operation};
use crate::ptx::ir::{Address, Call, Callee, Op, Operand, Reg, Space, Stack, Store};
use crate::ptx::syntax::{Term, Type};

/// A place within a `.param` variable that registers hold.
#[derive(Clone, Copy)]
pub(super) struct Field {
    first: Reg,
    variable_bytes: u32,
    offset: i64,
}

impl Field {
    /// The register that holds an element of a vector here, and the element's first bit in it.
    fn element(self, index: usize, bytes: u8) -> Lowered<(Reg, u64)> {
        let bytes = i64::from(bytes);
        let offset = self.offset.saturating_add(index as i64 * bytes);
        if offset < 0 || offset > i64::from(self.variable_bytes) - bytes || offset % bytes != 0 {
            return unsupported("the access is misaligned, or outside the parameter");
        }
        Ok((Reg(self.first.0 + offset as u32 / 8), offset as u64 % 8 * 8))
    }
}

impl<'a> Builder<'a, '_> {
    /// An instruction without operands.
    pub(super) fn plain(&mut self, op: Op) -> Lowered {
        if matches!(op, Op::Return) {
            self.modifiers.take("uni");
        }
        let [] = self.operands()?;
        self.emit(op);
        Ok(())
    }

    /// An instruction that affects only speed, in any of its forms.
    pub(super) fn hint(&mut self) -> Lowered {
        self.modifiers.discard(|_| true);
        self.emit(Op::Hint);
        Ok(())
    }

    pub(super) fn stack(&mut self, opcode: &str) -> Lowered {
        /// The alignment of what `alloca` gives, unless it asks for more.
        const ALIGN: u64 = 8;
        let ty = needed((self.modifiers).pick(&[("u32", Type::U32), ("u64", Type::U64)]))?;
        let op = if opcode == "alloca" {
            let ([start, size], align) = self.operands_and(1)?;
            let align = align.first().map_or(Ok(ALIGN), Self::immediate)?;
            if !align.is_power_of_two() || align > 1 << 23 {
                return malformed("the alignment is a power of two, up to 2^23");
            }
            Stack::Allocate {
                dst: self.dst(start)?,
                bytes: self.value(size, ty)?,
                align: align.max(ALIGN) as u32,
            }
        } else {
            let [top] = self.operands()?;
            match opcode {
                "stacksave" => Stack::Save {
                    dst: self.dst(top)?,
                },
                _ => Stack::Restore {
                    top: self.value(top, ty)?,
                },
            }
        };
        self.emit(Op::Stack(op));
        Ok(())
    }

    pub(super) fn sleep(&mut self) -> Lowered {
        self.modifiers.require(&["u32"])?;
        let [duration] = self.operands()?;
        let nanoseconds = self.word(duration)?;
        self.emit(Op::Sleep { nanoseconds });
        Ok(())
    }

    fn label(&mut self, name: &'a str) -> Lowered<u32> {
        match self.resolve(name)? {
            Binding::Label(label) => Ok(label),
            _ => malformed(format!("`{name}` is not a label")),
        }
    }

    pub(super) fn branch(&mut self) -> Lowered {
        self.modifiers.take("uni");
        let &[Term::Name(name)] = self.operands()? else {
            return malformed("expected a label");
        };
        let label = self.label(name)?;
        self.emit(Op::Branch(label));
        Ok(())
    }

    pub(super) fn branch_indexed(&mut self) -> Lowered {
        self.modifiers.require(&["idx"])?;
        self.modifiers.take("uni");
        let [index, list] = self.operands()?;
        let Some(Binding::BranchTargets(names)) = self.binding(list) else {
            return malformed("expected the label of a `.branchtargets`");
        };
        let index = self.word(index)?;
        let targets = names
            .iter()
            .map(|name| self.label(name))
            .collect::<Lowered<_>>()?;
        self.emit(Op::BranchIndexed { index, targets });
        Ok(())
    }

    fn binding(&mut self, term: &'a Term<'a>) -> Option<Binding<'a>> {
        match *term {
            Term::Name(name) => self.resolve(name).ok(),
            _ => None,
        }
    }

    pub(super) fn call(&mut self) -> Lowered {
        self.modifiers.take("uni");
        self.modifiers.finish()?;
        let (result_terms, target, rest) = match self.terms {
            [Term::List(results), target, rest @ ..] => (results.as_slice(), target, rest),
            [target, rest @ ..] => (&[][..], target, rest),
            [] => return malformed("expected a function"),
        };
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        if let Some(Term::List(terms)) = rest.first() {
            for term in terms {
                match self.parameter_words(term) {
                    Some(words) => arguments.extend(words.map(Operand::Reg)),
                    None => arguments.extend(self.values(term, Type::U64)?),
                }
            }
        }
        for term in result_terms {
            match self.parameter_words(term) {
                Some(words) => results.extend(words),
                None => results.extend(self.dsts(term)?.iter().map(|&(register, _)| register)),
            }
        }
        let callee = match self.binding(target) {
            Some(Binding::Symbol(Symbol::Function(id))) => {
                let function = self.linker.module.function(id);
                if (function.parameters.len(), function.results.len())
                    != (arguments.len(), results.len())
                {
                    return unsupported(format!(
                        "the call does not fit the declaration of `{}`",
                        function.symbol
                    ));
                }
                Callee::Direct(id)
            }
            _ => Callee::Indirect(self.value(target, Type::U64)?),
        };
        self.emit(Op::Call(Box::new(Call {
            callee,
            arguments: arguments.into(),
            results: results.into(),
        })));
        Ok(())
    }

    fn parameter_words(&mut self, term: &'a Term<'a>) -> Option<impl Iterator<Item = Reg> + use<>> {
        match self.binding(term)? {
            Binding::Words { first, bytes, .. } => {
                Some((first.0..first.0 + bytes.div_ceil(8)).map(Reg))
            }
            _ => None,
        }
    }

    /// The place that an address names, if registers hold it.
    pub(super) fn field(&mut self, address: &'a Term<'a>) -> Lowered<Option<Field>> {
        if let Term::Element(..) = address {
            return Ok(None);
        }
        let (name, offset) = Self::address_parts(address)?;
        Ok(match name.and_then(|name| self.scopes.resolve(name)) {
            Some(Binding::Words { first, bytes, .. }) => Some(Field {
                first,
                variable_bytes: bytes,
                offset,
            }),
            _ => None,
        })
    }

    pub(super) fn read_field(&mut self, field: Field, bytes: u8, dsts: &[Reg]) -> Lowered {
        for (index, &dst) in dsts.iter().enumerate() {
            let (word, bit) = field.element(index, bytes)?;
            let sources = [
                Operand::Reg(word),
                Operand::Imm(bit),
                Operand::Imm(u64::from(bytes) * 8),
            ];
            self.assign(dst, unsigned(IntOp::Extract, 64), &sources);
        }
        Ok(())
    }

    pub(super) fn write_field(&mut self, field: Field, bytes: u8, values: &[Operand]) -> Lowered {
        for (index, &value) in values.iter().enumerate() {
            let (word, bit) = field.element(index, bytes)?;
            if bytes == 8 || u32::from(bytes) == field.variable_bytes {
                self.assign(word, Operation::Move, &[value]);
            } else {
                let place = Operand::Imm(IntOp::place(bit, u64::from(bytes) * 8));
                self.assign(
                    word,
                    unsigned(IntOp::Insert, 64),
                    &[value, Operand::Reg(word), place],
                );
            }
        }
        Ok(())
    }

    /// Copies a parameter whose address is taken into the frame, as PTX has it, and gives the
    /// copy's local address.
    pub(super) fn spill(&mut self, first: Reg, bytes: u32) -> Lowered<Operand> {
        let words = bytes.div_ceil(8);
        let offset = needed(self.reserve_local(u64::from(words) * 8, 16))?;
        let base = self.hoist(|dst| Op::FrameAddress { dst, offset });
        for word in 0..words {
            self.emit(Op::Store(Box::new(Store {
                address: Address {
                    space: Space::Local,
                    base,
                    offset: i64::from(word) * 8,
                    narrow: false,
                },
                semantics: None,
                element_bytes: 8,
                scalar_bytes: 8,
                values: [Operand::Reg(Reg(first.0 + word))].into_iter().collect(),
            })));
        }
        Ok(base)
    }
}
