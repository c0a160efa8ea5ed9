//! Matrix instructions, and `setmaxnreg`, which a warpgroup also runs as one.

use std::sync::Arc;

use super::float::rounding;
use super::function::Builder;
use super::memory::expect_elements;
use super::modifiers::needed;
use super::{Lowered, malformed};
use crate::ptx::alu::{Float, Int, IntSum, Round, Scalar};
use crate::ptx::ir::{
    Accumulation, FragmentLayout, GroupKind, Mma, MmaKind, MoveMatrix, Op, Operand, Product, Reg,
    RowLayout, Rows, SharedTile, TileForm, Wgmma,
};
use crate::ptx::syntax::{Instruction, Term, Type};

const F16: Scalar = Scalar::Float(Float::F16);
const WMMA_SHAPES: [[usize; 3]; 7] = [
    [16, 16, 16],
    [32, 8, 16],
    [8, 32, 16],
    [16, 16, 8],
    [8, 8, 4],
    [8, 8, 32],
    [8, 8, 128],
];
const MAJORS: [(&str, bool); 2] = [("row", true), ("col", false)];

impl<'a> Builder<'a, '_> {
    fn registers(&mut self, term: &'a Term<'a>) -> Lowered<Box<[Reg]>> {
        Ok(self.dsts(term)?.into_iter().map(|it| it.0).collect())
    }

    /// `ldmatrix` and `stmatrix`.
    pub(super) fn move_matrix(&mut self, loads: bool) -> Lowered {
        self.modifiers.require(&["sync", "aligned"])?;
        let is_of_bytes = self.modifiers.take("b8");
        let (layout, shape, registers) = match (is_of_bytes, self.modifiers.take("trans")) {
            (false, false) => (RowLayout::Plain, &["m8n8", "b16"][..], 1),
            (false, true) => (RowLayout::Transposed, &["m8n8", "b16"][..], 1),
            (true, true) if loads => (RowLayout::TallBytes, &["m16n16"][..], 2),
            (true, true) => (RowLayout::WideBytes, &["m16n8"][..], 1),
            (true, false) => needed(None)?,
        };
        self.modifiers.require(shape)?;
        let count = self.modifiers.pick(&[("x1", 1), ("x2", 2), ("x4", 4)]);
        let registers = needed(count.map(|it| it * registers).filter(|&it| it <= 4))?;
        let space = self.modifiers.space();
        let [destination, source] = self.operands()?;
        let (row, fragments) = if loads {
            let dsts = self.registers(destination)?;
            (source, dsts.into_iter().map(Operand::Reg).collect())
        } else {
            (destination, self.values(source, Type::U32)?.to_vec())
        };
        expect_elements(registers, fragments.len())?;
        let address = self.address(row, space)?;
        self.emit(Op::MoveMatrix(Box::new(MoveMatrix {
            loads,
            address,
            fragments: fragments.into(),
            rows: Rows::Named(layout),
        })));
        Ok(())
    }

    pub(super) fn transpose_matrix(&mut self) -> Lowered {
        (self.modifiers).require(&["sync", "aligned", "m8n8", "trans", "b16"])?;
        let [result, source] = self.operands()?;
        let mma = Mma {
            sources: [[self.word(source)?].into()].into(),
            dsts: [self.dst(result)?].into(),
            kind: MmaKind::Transpose,
        };
        self.emit(Op::Mma(Box::new(mma)));
        Ok(())
    }

    pub(super) fn mma(&mut self, instruction: &'a Instruction<'a>) -> Lowered {
        let is_special = |it: &&str| it.starts_with("sp") || it.starts_with("kind::");
        if instruction.modifiers.iter().any(is_special) {
            return self.uncomputed_mma(instruction);
        }
        self.modifiers.require(&["sync", "aligned"])?;
        let shape @ [m, n, k] = needed(self.modifiers.find(shape))?;
        let (a_by_row, b_by_row) = (self.major()?, self.major()?);
        let [d, a, b, c] = needed(self.scalars().try_into().ok())?;
        let [a, b, c, d] = if shape == [8, 8, 4] && a == F16 {
            [
                FragmentLayout::volta_factor(a, a_by_row),
                FragmentLayout::volta_factor(b, !b_by_row),
                FragmentLayout::volta_sums(c),
                FragmentLayout::volta_sums(d),
            ]
        } else {
            needed((a_by_row && !b_by_row && m <= 16 && n == 8).then_some(()))?;
            [
                FragmentLayout::left(a, m, k),
                FragmentLayout::right(b, n, k),
                FragmentLayout::sums(c, m, n),
                FragmentLayout::sums(d, m, n),
            ]
        };
        let counts = [&a, &b].map(|it| it.registers.len());
        self.warp_product([a, b, c, d], counts)
    }

    /// The sparse and the scaled forms touch no memory either.
    fn uncomputed_mma(&mut self, instruction: &'a Instruction<'a>) -> Lowered {
        self.modifiers.discard(|_| true);
        let Some((result, terms)) = self.terms.split_first() else {
            return malformed("the operands are missing");
        };
        let sources = (terms.iter())
            .map(|term| Ok(self.values(term, Type::U64)?.into_boxed_slice()))
            .collect::<Lowered<_>>()?;
        let mma = Mma {
            dsts: self.registers(result)?,
            sources,
            kind: MmaKind::Uncomputed(instruction.spelling().into()),
        };
        self.emit(Op::Mma(Box::new(mma)));
        Ok(())
    }

    pub(super) fn wmma(&mut self) -> Lowered {
        self.modifiers.require(&["sync"])?;
        self.modifiers.take("aligned");
        let shape = needed(
            self.modifiers
                .find(shape)
                .filter(|it| WMMA_SHAPES.contains(it)),
        )?;
        if !self.modifiers.take("mma") {
            return self.move_wmma(shape);
        }
        // A fragment is the same in whichever order its matrix was stored.
        self.major().and(self.major())?;
        let [d, a, b, c] = match self.scalars()[..] {
            [d, c] => [d, F16, F16, c],
            ref all => needed(all.try_into().ok())?,
        };
        let roles = [(Role::A, a), (Role::B, b), (Role::Sums, c), (Role::Sums, d)];
        let fragments = roles.map(|(role, scalar)| wmma_fragment(role, scalar, shape));
        let counts = [fragments[0].1, fragments[1].1];
        self.warp_product(fragments.map(|it| it.0), counts)
    }

    /// `wmma.load` and `wmma.store`.
    fn move_wmma(&mut self, shape: [usize; 3]) -> Lowered {
        let loads = needed(self.modifiers.pick(&[("load", true), ("store", false)]))?;
        let role = needed(match loads {
            true => (self.modifiers).pick(&[("a", Role::A), ("b", Role::B), ("c", Role::Sums)]),
            false => self.modifiers.pick(&[("d", Role::Sums)]),
        })?;
        let (by_row, space) = (self.major()?, self.modifiers.space());
        let scalar = needed(self.modifiers.find(scalar))?;
        let (mut layout, count) = wmma_fragment(role, scalar, shape);
        needed(layout.fits().then_some(()))?;
        if by_row == (role == Role::B) {
            layout = layout.transposed();
        }
        // No byte is shared out among lanes.
        needed((scalar.bits() >= 8 || layout.step == 1).then_some(()))?;
        let ([destination, source], stride) = self.operands_and(1)?;
        let (address, fragments) = if loads {
            let dsts = self.registers(destination)?;
            (source, dsts.into_iter().map(Operand::Reg).collect())
        } else {
            (destination, self.fragment(source, scalar)?.into_vec())
        };
        expect_elements(count, fragments.len())?;
        let stride = match stride {
            [stride] => self.word(stride)?,
            _ => Operand::Imm(layout.columns as u64),
        };
        let matrix = MoveMatrix {
            loads,
            address: self.address(address, space)?,
            fragments: fragments.into(),
            rows: Rows::Strided { stride, layout },
        };
        self.emit(Op::MoveMatrix(Box::new(matrix)));
        Ok(())
    }

    /// Ends `mma` or `wmma.mma`, whose factors have `counts` registers.
    fn warp_product(&mut self, layouts: [FragmentLayout; 4], counts: [usize; 2]) -> Lowered {
        let product = self.matrix_product(layouts)?;
        let [result, a, b, c] = self.operands()?;
        let mut sources = Vec::new();
        for (term, layout, count) in [
            (a, &product.a, counts[0]),
            (b, &product.b, counts[1]),
            (c, &product.c, product.c.registers.len()),
        ] {
            let fragment = self.fragment(term, layout.scalar)?;
            expect_elements(count, fragment.len())?;
            sources.push(fragment);
        }
        let dsts = self.registers(result)?;
        expect_elements(product.d.registers.len(), dsts.len())?;
        self.emit(Op::Mma(Box::new(Mma {
            dsts,
            sources: sources.into(),
            kind: MmaKind::Product(Box::new(product)),
        })));
        Ok(())
    }

    /// Takes the modifiers that say how to sum, and checks that the types and the shape fit.
    fn matrix_product(&mut self, [a, b, c, d]: [FragmentLayout; 4]) -> Lowered<Product> {
        use Float::*;
        use Scalar::{Float as Real, Int as Whole};
        let is_narrow = |it| matches!(it, F16 | Bf16 | Tf32 | E4m3 | E5m2);
        let accumulation = match [&a, &b, &c, &d].map(|it| it.scalar) {
            [Real(F64), Real(F64), Real(F64), Real(F64)] => {
                let round = self.modifiers.find(rounding);
                Accumulation::Double(round.unwrap_or(Round::NearestTiesToEven))
            }
            [Real(a), Real(b), Real(F16 | F32), Real(F16 | F32)]
                if is_narrow(a) && is_narrow(b) =>
            {
                Accumulation::Single
            }
            [Whole(a), Whole(_), Whole(c), Whole(d)] if a.bits <= 8 && c.bits == 32 && c == d => {
                Accumulation::Int(if a.bits == 1 {
                    self.modifiers.require(&["popc"])?;
                    let ops = [("and", IntSum::Wrapping), ("xor", IntSum::Xor)];
                    needed(self.modifiers.pick(&ops))?
                } else if self.modifiers.take("satfinite") {
                    IntSum::Saturating
                } else {
                    IntSum::Wrapping
                })
            }
            _ => return needed(None),
        };
        let fits = a.scalar.bits() == b.scalar.bits() && a.fits() && b.fits();
        needed(fits.then_some(Product {
            a,
            b,
            c,
            d,
            accumulation,
        }))
    }

    /// Whether a matrix is stored row by row.
    fn major(&mut self) -> Lowered<bool> {
        needed(self.modifiers.pick(&MAJORS))
    }

    fn scalars(&mut self) -> Vec<Scalar> {
        std::iter::from_fn(|| self.modifiers.find(scalar)).collect()
    }

    fn fragment(&mut self, term: &'a Term<'a>, scalar: Scalar) -> Lowered<Box<[Operand]>> {
        let ty = match scalar {
            Scalar::Float(format @ (Float::F32 | Float::F64)) => Type::Float(format),
            _ => Type::U32,
        };
        Ok(self.values(term, ty)?.into_boxed_slice())
    }

    pub(super) fn set_max_registers(&mut self) -> Lowered {
        self.modifiers.require(&["sync", "aligned", "u32"])?;
        let grows = needed(self.modifiers.pick(&[("inc", true), ("dec", false)]))?;
        let [count] = self.operands()?;
        match Self::immediate(count)? {
            count @ 24..=256 if count % 8 == 0 => {
                let count = count as u32;
                self.emit(Op::SetMaxRegisters { count, grows });
                Ok(())
            }
            _ => malformed("the count must be a multiple of 8 from 24 to 256"),
        }
    }

    pub(super) fn wgmma(&mut self) -> Lowered {
        self.modifiers.require(&["sync", "aligned"])?;
        if self.modifiers.take("fence") {
            return self.plain(Op::WgmmaFence);
        }
        if let Some(lowered) = self.group(GroupKind::Wgmma) {
            return lowered;
        }
        self.modifiers.require(&["mma_async"])?;
        let is_sparse = self.modifiers.take("sp");
        let [m, n, k] = needed(self.modifiers.find(shape))?;
        let [d_type, a_type, b_type] = needed(self.scalars().try_into().ok())?;
        // A sparse A holds half of its elements.
        let a_depth = k >> u8::from(is_sparse);
        needed((m == 64 && a_depth * usize::from(a_type.bits()) == 256).then_some(()))?;
        let rows = Wgmma::rows_of(0).len();
        let product = self.matrix_product([
            FragmentLayout::left(a_type, rows, a_depth),
            FragmentLayout::right(b_type, n, k),
            FragmentLayout::sums(d_type, rows, n),
            FragmentLayout::sums(d_type, rows, n),
        ])?;

        let ([result, a, b], rest) = self.operands_and(7)?;
        // Its metadata and their selector come first.
        let Some([adds, flags @ ..]) = rest.get(2 * usize::from(is_sparse)..) else {
            return malformed("the operand scale-d is missing");
        };
        let flags: Vec<u64> = flags.iter().map(Self::immediate).collect::<Lowered<_>>()?;
        let a_is_shared = !matches!(a, Term::List(_));
        let (negates, transposes) = match (product.accumulation, a_type.bits(), &flags[..]) {
            (Accumulation::Int(_), _, []) => (false, [0, 0]),
            (Accumulation::Single, 8 | 32, [x, y]) => (x != y, [0, 0]),
            (_, 16, &[x, y, a, b]) if a_is_shared => (x != y, [a, b]),
            (_, 16, &[x, y, b]) if !a_is_shared => (x != y, [0, b]),
            _ => {
                return malformed(
                    "expected two scales for floats, and for 16-bit ones a flag for each matrix in shared memory",
                );
            }
        };
        let mut tile = |descriptor, scalar, depth: usize, transposed: u64| -> Lowered<_> {
            Ok(SharedTile {
                descriptor: self.value(descriptor, Type::U64)?,
                form: TileForm {
                    scalar,
                    depth: depth as u32,
                    transposed: transposed != 0,
                },
            })
        };
        let b = tile(b, b_type, k, transposes[1])?;
        let (a, a_fragments) = if a_is_shared {
            let a = tile(a, a_type, a_depth, transposes[0])?;
            (Some(a), Box::default())
        } else {
            let fragments = self.fragment(a, a_type)?;
            expect_elements(product.a.registers.len(), fragments.len())?;
            (None, fragments)
        };
        let accumulators: Arc<[Reg]> = self.registers(result)?.into();
        self.accumulators.insert(accumulators.clone());
        let accumulators = (self.accumulators.get(&accumulators).cloned()).unwrap_or(accumulators);
        expect_elements(product.d.registers.len(), accumulators.len())?;
        let wgmma = Wgmma {
            a,
            a_fragments,
            b,
            accumulators,
            adds: self.value(adds, Type::PRED)?,
            negates,
            shape: (n as u16, k as u16),
            product: (!is_sparse).then_some(product),
        };
        self.emit(Op::Wgmma(Box::new(wgmma)));
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    A,
    B,
    Sums,
}

/// The layout of a `wmma` fragment, and how many registers it has. PTX leaves the layout open, and
/// this is Hopper's. It computes the shape 8 by 32 as the transpose of 32 by 8.
fn wmma_fragment(role: Role, scalar: Scalar, [m, n, k]: [usize; 3]) -> (FragmentLayout, usize) {
    let layout = match (role, m < n) {
        (Role::A, false) => FragmentLayout::left(scalar, m, k),
        (Role::A, true) => FragmentLayout::right(scalar, m, k),
        (Role::B, false) => FragmentLayout::right(scalar, n, k),
        (Role::B, true) => FragmentLayout::left(scalar, n, k),
        (Role::Sums, false) => FragmentLayout::sums(scalar, m, n),
        (Role::Sums, true) => FragmentLayout::sums(scalar, n, m).transposed(),
    };
    // Volta needed eight registers for a factor of halves, and they still stand in the instruction.
    let repeats = role != Role::Sums && scalar == F16;
    let count = if repeats { 8 } else { layout.registers.len() };
    (layout, count)
}

/// The M, N and K of `mMnNkK`.
fn shape(modifier: &str) -> Option<[usize; 3]> {
    let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let [m, n, k]: [usize; 3] = [m.parse().ok()?, n.parse().ok()?, k.parse().ok()?];
    let is_possible = matches!(m, 8 | 16 | 32 | 64) && n % 8 == 0 && k.is_power_of_two();
    (is_possible && (8..=256).contains(&n) && (4..=256).contains(&k)).then_some([m, n, k])
}

fn scalar(modifier: &str) -> Option<Scalar> {
    let int = |bits, signed| Some(Scalar::Int(Int { bits, signed }));
    match (modifier, Type::named(modifier)) {
        ("b1", _) => int(1, false),
        ("u4" | "s4", _) => int(4, modifier == "s4"),
        ("u8" | "s8" | "s32", Some(Type::Int(int))) => Some(Scalar::Int(int)),
        (_, Some(Type::Float(format))) => Some(Scalar::Float(format)),
        _ => None,
    }
}
