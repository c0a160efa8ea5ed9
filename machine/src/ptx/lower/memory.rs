//! Loads, stores, atomics, and conversions of addresses.

use smallvec::SmallVec;

use super::function::Builder;
use super::modifiers::needed;
use super::{Lowered, malformed};
use crate::ptx::alu::{Combine, Int, IntOp, Operation};
use crate::ptx::ir::{
    Address, Atomic, Load, Op, Operand, Order, Scope, Semantics, Space, Store, Translation,
};
use crate::ptx::syntax::{Term, Type};

/// What the modifiers of a load or a store say.
struct Access {
    space: Space,
    semantics: Option<Semantics>,
    ty: Type,
    element_bytes: u8,
    elements: usize,
}

pub(super) fn expect_elements(wanted: usize, found: usize) -> Lowered {
    if wanted == found {
        Ok(())
    } else {
        malformed(format!("expected a vector of {wanted}, found {found}"))
    }
}

/// Some forms take a generic address only if it points to global memory.
fn global_if(is_such: bool, space: Space) -> Space {
    match space {
        Space::Generic if is_such => Space::Global,
        _ => space,
    }
}

impl<'a> Builder<'a, '_> {
    fn access(&mut self, ordering: Order) -> Lowered<Access> {
        self.skip_cache_hints()?;
        let of_kernel = self.modifiers.take("param::entry");
        let space = match self.modifiers.space() {
            _ if of_kernel => Space::Param,
            // A device function has the address of a parameter only once that is in its frame.
            Space::Param if !self.is_kernel => Space::Local,
            space => space,
        };
        let is_mmio = self.modifiers.one_of(&["weak", "mmio"]) == Some("mmio");
        let semantics = match self.modifiers.order(&[Order::Relaxed, ordering]) {
            Some(order) => Some(Semantics {
                order,
                scope: needed(self.modifiers.scope())?,
            }),
            None => self.modifiers.take("volatile").then_some(Semantics {
                order: Order::Relaxed,
                scope: Scope::System,
            }),
        };
        let (lanes, ty) = (self.modifiers.lanes(), self.modifiers.ty()?);
        let elements = lanes * usize::from(ty.bytes().div_ceil(8));
        Ok(Access {
            space: global_if(is_mmio || lanes * usize::from(ty.bytes()) > 16, space),
            semantics,
            ty,
            element_bytes: ty.bytes().min(8),
            elements,
        })
    }

    pub(super) fn load(&mut self, is_uniform: bool) -> Lowered {
        let noncoherent = self.modifiers.take("nc") || is_uniform;
        let Access {
            space,
            semantics,
            ty,
            element_bytes,
            elements,
        } = self.access(Order::Acquire)?;
        let [destination, source] = self.operands()?;
        let sized = self.dsts(destination)?;
        expect_elements(elements, sized.len())?;
        let dsts: SmallVec<_> = sized.iter().map(|&(dst, _)| dst).collect();
        match self.field(source)? {
            Some(field) => self.read_field(field, element_bytes, &dsts)?,
            None => {
                let address = self.address(source, space)?;
                self.emit(Op::Load(Box::new(Load {
                    address,
                    semantics,
                    element_bytes,
                    scalar_bytes: ty.bytes(),
                    dsts,
                    noncoherent,
                })));
            }
        }
        if let Type::Int(int @ Int { signed: true, .. }) = ty {
            for (dst, register_bits) in sized.into_iter().filter(|&(_, bits)| bits > int.bits) {
                let extend = IntOp::Convert {
                    to: int,
                    saturate: false,
                    register_bits,
                };
                self.assign(dst, Operation::Int(extend, int), &[Operand::Reg(dst)]);
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self) -> Lowered {
        let Access {
            space,
            semantics,
            ty,
            element_bytes,
            elements,
        } = self.access(Order::Release)?;
        let [destination, source] = self.operands()?;
        let values = self.values(source, ty)?;
        expect_elements(elements, values.len())?;
        if let Some(field) = self.field(destination)? {
            return self.write_field(field, element_bytes, &values);
        }
        let address = self.address(destination, space)?;
        self.emit(Op::Store(Box::new(Store {
            address,
            semantics,
            element_bytes,
            scalar_bytes: ty.bytes(),
            values,
        })));
        Ok(())
    }

    pub(super) fn atomic(&mut self, fetches: bool) -> Lowered {
        self.skip_cache_hints()?;
        let orders = [
            Order::Relaxed,
            Order::Release,
            Order::Acquire,
            Order::AcqRel,
        ];
        let semantics = self
            .modifiers
            .semantics(&orders[..if fetches { 4 } else { 2 }], Scope::Device);
        let (space, lanes) = (self.modifiers.space(), self.modifiers.lanes());
        let exchange = if fetches {
            self.modifiers.one_of(&["exch", "cas"])
        } else {
            None
        };
        let combine = needed(
            exchange
                .map(|_| Combine::Replace)
                .or_else(|| self.modifiers.combine()),
        )?;
        let is_packed = self.modifiers.has(&["f16x2", "bf16x2"]);
        let ty = self.modifiers.ty()?;
        let (word, words) = match ty {
            Type::B128 if exchange.is_some() => (Type::U64, 2),
            _ => (ty, 1),
        };
        let reduction = self.modifiers.reduction(combine, word)?;
        let (destination, target, compare, operand) = match (fetches, exchange) {
            (true, Some("cas")) => self
                .operands()
                .map(|[d, a, b, c]| (Some(d), a, Some(b), c))?,
            (true, _) => self.operands().map(|[d, a, b]| (Some(d), a, None, b))?,
            (false, _) => self.operands().map(|[a, b]| (None, a, None, b))?,
        };
        let address = self.address(target, global_if(lanes > 1, space))?;
        let compare = compare.map(|term| self.values(term, word)).transpose()?;
        expect_elements(words, compare.as_ref().map_or(words, |it| it.len()))?;
        let values = self.values(operand, word)?;
        expect_elements(lanes * words, values.len())?;
        let dsts = destination.map(|term| self.dsts(term)).transpose()?;
        expect_elements(
            values.len(),
            dsts.as_ref().map_or(values.len(), |it| it.len()),
        )?;
        for (lane, values) in values.chunks(words).enumerate() {
            let offset = address
                .offset
                .wrapping_add(lane as i64 * i64::from(ty.bytes()));
            let dsts = dsts.iter().flat_map(|it| &it[lane * words..][..words]);
            self.emit(Op::Atomic(Box::new(Atomic {
                address: Address { offset, ..address },
                alignment: ty.bytes() * if lane == 0 { lanes as u8 } else { 1 },
                semantics,
                reduction,
                scalar_bytes: ty.bytes() >> u8::from(is_packed),
                dsts: dsts.map(|it| it.0).collect(),
                values: values.into(),
                compare: compare.clone().unwrap_or_default(),
            })));
        }
        Ok(())
    }

    pub(super) fn translate(&mut self, opcode: &str) -> Lowered {
        let from_generic = opcode == "cvta" && self.modifiers.take("to");
        let space = self.modifiers.space();
        let ty = if opcode == "isspacep" {
            Type::U64
        } else {
            self.modifiers.ty()?
        };
        let translation = match opcode {
            "mapa" => Translation::MapToRank {
                space,
                rank: self.last_operand(Type::U32)?,
            },
            "getctarank" => Translation::RankOf(space),
            _ if space == Space::Generic => {
                return self
                    .modifiers
                    .finish()
                    .and_then(|()| malformed("the state space is missing"));
            }
            "isspacep" => Translation::IsIn(space),
            _ if from_generic => Translation::FromGeneric(space),
            _ => Translation::ToGeneric(space),
        };
        let [destination, source]: &[Term; 2] = self.operands()?;
        let (dst, address) = (self.dst(destination)?, self.value(source, ty)?);
        self.emit(Op::Translate {
            translation,
            dst,
            address,
        });
        Ok(())
    }
}
