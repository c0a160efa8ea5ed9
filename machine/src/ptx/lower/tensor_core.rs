//! The `tcgen05` instructions (PTX 9.7.16).

use super::function::Builder;
use super::memory::expect_elements;
use super::modifiers::needed;
use super::operands::unsigned;
use super::{Lowered, malformed};
use crate::ptx::alu::IntOp;
use crate::ptx::ir::{
    Fence, FillShape, LeftFactor, MoveShape, Op, Operand, ProductKind, Space, Tcgen05,
    TensorAction, TensorFill, TensorMove, TensorProduct,
};
use crate::ptx::syntax::{Term, Type};

const COLLECTIVE: [&str; 2] = ["sync", "aligned"];

impl<'a> Builder<'a, '_> {
    pub(super) fn tcgen05(&mut self) -> Lowered {
        let fences = [
            ("fence::before_thread_sync", Fence::BeforeThreadSync),
            ("fence::after_thread_sync", Fence::AfterThreadSync),
        ];
        if let Some(fence) = self.modifiers.pick(&fences) {
            return self.plain(Op::Fence(fence));
        }
        let name = needed(self.modifiers.find(Some))?;
        let is_paired = match name {
            "ld" | "st" | "wait::ld" | "wait::st" => None,
            _ => Some(needed(self.cta_group())?),
        };
        let shifts = name == "mma" && self.modifiers.take("ashift");
        let mut reduced = None;
        let action = match name {
            "alloc" | "dealloc" | "relinquish_alloc_permit" => self.management(name)?,
            "ld" | "st" => {
                reduced = self.reduced_load()?;
                self.tensor_move(name == "ld", reduced.is_some())?
            }
            "wait::ld" | "wait::st" => {
                self.modifiers.require(&COLLECTIVE)?;
                let loads = name == "wait::ld";
                self.operands::<0>().map(|_| TensorAction::Wait { loads })?
            }
            "mma" => TensorAction::Product(self.tensor_product()?),
            "cp" => TensorAction::Copy(self.tensor_fill()?),
            "shift" => {
                self.modifiers.require(&["down"])?;
                let [address] = self.operands()?;
                let address = self.tensor_address(address)?;
                TensorAction::Shift { address, lanes: 32 }
            }
            "commit" => self.tensor_commit()?,
            _ => needed(None)?,
        };
        let shift = match action {
            TensorAction::Product(TensorProduct {
                a: LeftFactor::Tensor(address),
                ..
            }) if shifts => Some(TensorAction::Shift {
                address,
                lanes: 128,
            }),
            _ if shifts => return malformed("`.ashift` needs A in tensor memory"),
            _ => None,
        };
        for action in [action].into_iter().chain(shift) {
            self.emit(Op::Tcgen05(Box::new(Tcgen05 { is_paired, action })));
        }
        reduced.into_iter().for_each(|it| self.emit(it));
        Ok(())
    }

    /// Takes `.cta_group`, and tells whether it is for a pair.
    pub(super) fn cta_group(&mut self) -> Option<bool> {
        (self.modifiers).pick(&[("cta_group::1", false), ("cta_group::2", true)])
    }

    fn tensor_address(&mut self, term: &'a Term<'a>) -> Lowered<Operand> {
        let address = self.address(term, Space::Shared)?;
        let offset = Operand::Imm(address.offset.cast_unsigned());
        Ok(self.compute(unsigned(IntOp::Add, 32), &[address.base, offset]))
    }

    fn management(&mut self, name: &str) -> Lowered<TensorAction> {
        self.modifiers.require(&COLLECTIVE)?;
        if name == "relinquish_alloc_permit" {
            return self.operands::<0>().map(|_| TensorAction::Relinquish);
        }
        self.modifiers.require(&["b32"])?;
        let (exclusive, space) = (self.modifiers.take("exclusive"), self.modifiers.space());
        let [place, columns] = self.operands()?;
        let columns = self.word(columns)?;
        Ok(match name {
            "alloc" => TensorAction::Allocate {
                dst: self.address(place, space)?,
                columns,
                exclusive,
            },
            _ => TensorAction::Deallocate {
                address: self.word(place)?,
                columns,
                exclusive,
            },
        })
    }

    /// What `.red` adds to a load. The reduction is not computed.
    fn reduced_load(&mut self) -> Lowered<Option<Op>> {
        if !self.modifiers.take("red") {
            return Ok(None);
        }
        needed(self.modifiers.one_of(&["min", "max"]))?;
        self.modifiers.discard(|it| matches!(it, "abs" | "NaN"));
        Ok(Some(Op::Uncomputed {
            opcode: "tcgen05.ld.red".into(),
            dsts: Box::new([self.dst(needed(self.terms.get(1))?)?]),
            sources: Box::new([]),
        }))
    }

    fn tensor_move(&mut self, loads: bool, reduces: bool) -> Lowered<TensorAction> {
        self.modifiers.require(&COLLECTIVE)?;
        self.modifiers.ty()?;
        let (mut shape, per_repeat) = needed(self.modifiers.pick(&[
            ("32x32b", (MoveShape::L32x32, 1)),
            ("16x64b", (MoveShape::L16x64, 1)),
            ("16x128b", (MoveShape::L16x128, 2)),
            ("16x256b", (MoveShape::L16x256, 4)),
            ("16x32bx2", (MoveShape::Halves(0), 1)),
        ]))?;
        let repeats = |it: &str| it.strip_prefix('x')?.parse::<u8>().ok();
        let repeats = needed(self.modifiers.find(repeats))?;
        let packing = if loads { "pack::16b" } else { "unpack::16b" };
        let is_packed = self.modifiers.take(packing);
        self.modifiers.finish()?;
        let (registers, address, apart) = match (loads, reduces, self.terms) {
            (true, false, [registers, address, apart @ ..])
            | (true, true, [registers, _, address, apart @ ..])
            | (false, false, [address, apart @ .., registers]) => (registers, address, apart),
            _ => return malformed("expected an address and registers"),
        };
        match (&mut shape, apart) {
            (MoveShape::Halves(columns), [apart]) => {
                *columns = Self::immediate(apart)?.min(u16::MAX.into()) as u32;
            }
            (MoveShape::Halves(_), _) | (_, [_, ..]) => {
                return malformed("`.16x32bx2`, and no other shape, has one offset");
            }
            _ => {}
        }
        let registers: Box<[Operand]> = match loads {
            true => (self.dsts(registers)?.iter().map(|it| it.0.into())).collect(),
            false => self.values(registers, Type::U32)?.into_iter().collect(),
        };
        expect_elements(usize::from(repeats) * per_repeat, registers.len())?;
        Ok(TensorAction::Move(TensorMove {
            loads,
            address: self.tensor_address(address)?,
            shape,
            is_packed,
            registers,
        }))
    }

    fn tensor_product(&mut self) -> Lowered<TensorProduct> {
        let kind = needed(self.modifiers.pick(&[
            ("kind::f16", ProductKind::F16),
            ("kind::tf32", ProductKind::Tf32),
            ("kind::f8f6f4", ProductKind::F8f6f4),
            ("kind::i8", ProductKind::I8),
            ("kind::mxf8f6f4", ProductKind::Mxf8f6f4),
            ("kind::mxf4", ProductKind::Mxf4),
            ("kind::mxf4nvf4", ProductKind::Mxf4),
        ]))?;
        let (is_stationary, is_sparse) = (self.modifiers.take("ws"), self.modifiers.take("sp"));
        // A collector only permits a reuse, and every size of scale lies in the same columns.
        self.modifiers.discard(|it| {
            ["collector::", "scale_vec::"]
                .iter()
                .any(|start| it.starts_with(start))
                || matches!(it, "block_scale" | "block16" | "block32")
        });
        let ([d, a, b], rest) = self.operands_and(5)?;
        let mut rest = rest.iter().peekable();
        let mut address = |this: &mut Self, is_there: bool| {
            let term = is_there.then(|| rest.next()).flatten();
            term.map(|it| this.tensor_address(it)).transpose()
        };
        let metadata = address(self, is_sparse)?;
        let Some(descriptor) = rest.next() else {
            return malformed("the instruction descriptor is missing");
        };
        let scales = match kind {
            ProductKind::Mxf8f6f4 | ProductKind::Mxf4 => match (rest.next(), rest.next()) {
                (Some(a), Some(b)) => Some([self.tensor_address(a)?, self.tensor_address(b)?]),
                _ => return malformed("the addresses of the scales are missing"),
            },
            _ => None,
        };
        let disabled_lanes = match rest.next_if(|it| it.elements().len() > 1) {
            Some(mask) => self.values(mask, Type::U32)?.into_iter().collect(),
            None => Default::default(),
        };
        let (Some(adds), last, None) = (rest.next(), rest.next(), rest.next()) else {
            return malformed("expected enable-input-d, and at most one operand after it");
        };
        let (stationary, halvings) = match last {
            Some(mask) if is_stationary => (Some(self.value(mask, Type::U64)?), 0),
            Some(scale) => (None, Self::immediate(scale)?),
            None => (is_stationary.then_some(Operand::Imm(0)), 0),
        };
        if halvings > 15 {
            return malformed("scale-input-d is from 0 to 15");
        }
        Ok(TensorProduct {
            kind,
            d: self.tensor_address(d)?,
            a: match a {
                Term::Brackets(_) => LeftFactor::Tensor(self.tensor_address(a)?),
                _ => LeftFactor::Shared(self.value(a, Type::U64)?),
            },
            b: self.value(b, Type::U64)?,
            descriptor: self.word(descriptor)?,
            adds: self.value(adds, Type::PRED)?,
            halvings: halvings as u8,
            disabled_lanes,
            metadata,
            scales,
            stationary,
        })
    }

    fn tensor_fill(&mut self) -> Lowered<TensorFill> {
        let size = ["128x256b", "128x128b", "4x256b", "64x128b", "32x128b"];
        let multicast = ["warpx2::02_13", "warpx2::01_23", "warpx4"];
        let shape = match (
            self.modifiers.one_of(&size),
            self.modifiers.one_of(&multicast),
        ) {
            (Some("128x256b"), None) => FillShape::R128x256,
            (Some("128x128b"), None) => FillShape::R128x128,
            (Some("4x256b"), None) => FillShape::R4x256,
            (Some("64x128b"), Some("warpx2::02_13")) => FillShape::R64x128Alternate,
            (Some("64x128b"), Some("warpx2::01_23")) => FillShape::R64x128Adjacent,
            (Some("32x128b"), Some("warpx4")) => FillShape::R32x128,
            _ => needed(None)?,
        };
        let packed = [("b6x16_p32", 6), ("b4x16_p64", 4)];
        let packed_bits = (self.modifiers.take("b8x16"))
            .then(|| needed(self.modifiers.pick(&packed)))
            .transpose()?;
        let [address, descriptor] = self.operands()?;
        Ok(TensorFill {
            address: self.tensor_address(address)?,
            descriptor: self.value(descriptor, Type::U64)?,
            shape,
            packed_bits,
        })
    }

    fn tensor_commit(&mut self) -> Lowered<TensorAction> {
        self.modifiers.require(&["mbarrier::arrive::one", "b64"])?;
        let (space, multicast) = (self.modifiers.space(), self.multicast()?);
        let [barrier] = self.operands()?;
        let barrier = self.address(barrier, space)?;
        Ok(TensorAction::Commit { barrier, multicast })
    }
}
