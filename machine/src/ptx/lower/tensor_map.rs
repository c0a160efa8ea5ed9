//! `tensormap.replace` (PTX 9.7.9.28) and `tensormap.cp_fenceproxy` (PTX 9.7.13.16), as the plain
//! loads, stores and fences that they amount to.

use smallvec::smallvec;

use super::function::Builder;
use super::modifiers::needed;
use super::operands::unsigned;
use super::{Lowered, malformed, unsupported};
use crate::ptx::alu::IntOp;
use crate::ptx::ir::{
    Address, Fence, Load, Mma, MmaKind, Op, Operand, Space, Special, Store, Warp, WarpAction,
};
use crate::tensor_map::bytes::{self, Field, MAX_RANK, TENSOR_MAP_BYTES};
use crate::{Swizzle, TensorElement, TensorMapError};

/// The fields that have a number for each dimension.
const AXES: [(&str, Field); 4] = [
    ("global_dim", bytes::DIMS),
    ("global_stride", bytes::STRIDES),
    ("box_dim", bytes::BOX_DIMS),
    ("element_stride", bytes::ELEMENT_STRIDES),
];

const SINGLES: [(&str, Field); 7] = [
    ("global_address", bytes::ADDRESS),
    ("rank", bytes::RANK),
    ("elemtype", bytes::ELEMENT),
    ("interleave_layout", bytes::INTERLEAVE),
    ("swizzle_mode", bytes::SWIZZLE),
    ("swizzle_atomicity", bytes::ATOMICITY),
    ("fill_mode", bytes::FILL),
];

impl Builder<'_, '_> {
    pub(super) fn tensor_map(&mut self) -> Lowered {
        if self.modifiers.take("cp_fenceproxy") {
            return self.publish_map();
        }
        self.modifiers.require(&["replace", "tile", "b1024"])?;
        let (space, ty) = (self.modifiers.space(), self.modifiers.ty()?);
        let (map, field, new) = if let Some(field) = self.modifiers.pick(&AXES) {
            let [map, axis, new] = self.operands()?;
            let axis = Self::immediate(axis)? as usize;
            // The innermost dimension has no stride.
            if axis >= MAX_RANK - usize::from(field == bytes::STRIDES) {
                return unsupported(format!("a map has no such field for dimension {axis}"));
            }
            (map, field.nth(axis), new)
        } else {
            let field = needed(self.modifiers.pick(&SINGLES))?;
            self.operands().map(|[map, new]| (map, field, new))?
        };
        let map = self.address(map, space)?;
        let value = match field {
            bytes::ELEMENT => {
                self.store_field(map, bytes::IS_TYPED, Operand::Imm(1));
                Operand::Imm(modelled(element(Self::immediate(new)?))? as u64)
            }
            bytes::SWIZZLE | bytes::ATOMICITY => {
                let number = Self::immediate(new)? as u32;
                modelled(match field {
                    bytes::SWIZZLE => Swizzle::of_fields(number, 0),
                    _ => Swizzle::of_fields(3, number),
                })?;
                Operand::Imm(number.into())
            }
            _ => {
                let mut value = self.value(new, ty)?;
                if field == bytes::RANK {
                    value = self.compute(unsigned(IntOp::Add, 32), &[value, Operand::Imm(1)]);
                }
                // A number that is too large for its field must stay invalid.
                let most = u64::MAX >> (64 - 8 * field.size);
                self.compute(unsigned(IntOp::Min, 64), &[value, Operand::Imm(most)])
            }
        };
        self.store_field(map, field, value);
        // A map may be built up from zeros. This also makes any two replacements conflict.
        self.store_field(map, bytes::TAG, Operand::Imm(bytes::MAGIC));
        Ok(())
    }

    fn store_field(&mut self, map: Address, field: Field, value: Operand) {
        let offset = map.offset.wrapping_add(field.offset as i64);
        self.store_weakly(Address { offset, ..map }, field.size as u8, value);
    }

    fn store_weakly(&mut self, address: Address, bytes: u8, value: Operand) {
        self.emit(Op::Store(Box::new(Store {
            address,
            semantics: None,
            element_bytes: bytes,
            scalar_bytes: bytes,
            values: smallvec![value],
        })));
    }

    /// Each lane copies one word, and then releases the whole map.
    fn publish_map(&mut self) -> Lowered {
        let spaces = ["global", "shared::cta", "tensormap::generic"];
        self.modifiers.require(&spaces)?;
        self.modifiers.require(&["release", "sync", "aligned"])?;
        let scope = needed(self.modifiers.scope())?;
        let [to, from, size] = self.operands()?;
        if Self::immediate(size)? != TENSOR_MAP_BYTES {
            return malformed(format!("the size must be {TENSOR_MAP_BYTES}"));
        }
        let map = self.address(to, Space::Global)?;
        let register = Special::LaneId;
        let lane = self.hoist(|dst| Op::Special { dst, register });
        let mut own_word = |term, space| -> Lowered<Address> {
            let map = self.address(term, space)?;
            let sources = [lane, Operand::Imm(4), map.base];
            let base = self.compute(unsigned(IntOp::MulWide, 32), &sources);
            Ok(Address { base, ..map })
        };
        let (to, from) = (own_word(to, Space::Global)?, own_word(from, Space::Shared)?);
        let word = self.scratch();

        self.emit(Op::Mma(Box::new(Mma {
            dsts: [].into(),
            sources: [].into(),
            kind: MmaKind::Meeting,
        })));
        self.sync_warp();
        self.emit(Op::Load(Box::new(Load {
            address: from,
            semantics: None,
            element_bytes: 4,
            scalar_bytes: 4,
            dsts: smallvec![word],
            noncoherent: false,
        })));
        self.store_weakly(to, 4, Operand::Reg(word));
        self.sync_warp();
        self.emit(Op::Fence(Fence::ReleaseTensorMaps(scope, Some(map))));
        Ok(())
    }

    fn sync_warp(&mut self) {
        self.emit(Op::Warp(Box::new(Warp {
            action: WarpAction::Sync,
            mask: Operand::Imm(u32::MAX.into()),
            value: Operand::Imm(0),
            selectors: [Operand::Imm(0); 2],
            dst: None,
            predicate_dst: None,
        })));
    }
}

/// PTX numbers three of the types otherwise than the driver does.
fn element(number: u64) -> Result<TensorElement, TensorMapError> {
    match number {
        8 => Ok(TensorElement::F32Ftz),
        9 => Ok(TensorElement::F64),
        10 => Ok(TensorElement::Bf16),
        _ => TensorElement::try_from(number as u32),
    }
}

fn modelled<T>(result: Result<T, TensorMapError>) -> Lowered<T> {
    result.or_else(|error| unsupported(format!("it makes {error}")))
}
