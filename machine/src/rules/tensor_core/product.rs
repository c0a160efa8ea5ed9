//! `tcgen05.mma` (PTX 9.7.16.10).
//!
//! Each block of a pair has its own rows of A and of D, and half of B. Tensor memory lies column by
//! column, so the sums are worked out transposed.

use super::cells::{Cells, Columns, Operation};
use super::descriptor::{BYTE, Element, Form, tile};
use super::fill::{ROW_COLUMNS, widen};
use super::order;
use crate::limits::cost;
use crate::observe::{Action, BadTensorUse, Obstacle, Outcome};
use crate::ptx::alu::{Doubt, Float, IntSum, Matrix, Round, Scalar};
use crate::ptx::ir::{LeftFactor, Operand, ProductKind, TensorProduct};
use crate::rules::Rules;
use crate::rules::matrix::{Tile, doubt_of, single_bits};
use crate::setup::{BlockId, Cell, ThreadId, WARP};
use crate::state::{Accumulator, Effect, TensorOp};
use crate::value::{Byte, Value};

/// What is common to the blocks of one product.
struct Product<'a> {
    instruction: &'a TensorProduct,
    form: Form,
    operation: Operation,
    /// The lanes of D, row by row, for each part of N.
    lanes: Vec<u32>,
    d: Accumulator,
}

pub(super) fn execute(
    rules: &mut Rules,
    id: ThreadId,
    group: &[BlockId],
    instruction: &TensorProduct,
) -> Outcome<()> {
    let (context, blocks) = (rules.world.context(id), group.len() as u32);
    if (instruction.stationary).is_some_and(|it| context.bits(it) & (1 << 39 | 0x3f << 56) != 0) {
        let message = "a product with a zero-column mask is not modelled";
        return Err(Obstacle::Unsupported(message.into()).into());
    }
    let form = Form::decode(instruction, context.word(instruction.descriptor), blocks)?;
    let corner = Cell::named(context.word(instruction.d));
    let lanes = form.lanes(corner.lane)?;
    let d = Accumulator {
        corner,
        lanes: lanes.iter().map(|it| 1 << it).sum(),
        columns: form.n / form.parts(),
        shape: (form.m, form.n),
        kind: instruction.kind,
    };
    // A sparse A has the bytes of a dense one, for twice the depth.
    let size = (
        form.n / blocks,
        32 << u32::from(instruction.metadata.is_some()),
    );
    let b = (group.iter())
        .map(|&block| locate(rules, id, block, instruction.b, form.b, size))
        .collect::<Outcome<Vec<_>>>()?;
    let op = match note_accumulator(rules, group[0], d) {
        true => TensorOp::Accumulation,
        false => TensorOp::Product,
    };
    let product = Product {
        instruction,
        operation: order::issue(rules, id, op),
        form,
        lanes,
        d,
    };
    let halves = b.iter().map(|it| factor(rules, it, product.form.b));
    let whole_b = instruction.is_computed().then(|| Matrix::stacked(halves));
    for (index, (&block, b)) in group.iter().zip(&b).enumerate() {
        product.run_in(rules, (index, block), b, whole_b.as_ref())?;
    }
    Ok(())
}

fn locate(
    rules: &Rules,
    id: ThreadId,
    block: BlockId,
    descriptor: Operand,
    element: Element,
    size: (u32, u32),
) -> Outcome<Tile> {
    let scalar = element.padded_bits.map_or(element.scalar, |_| BYTE);
    let descriptor = rules.world.context(id).bits(descriptor);
    tile(
        rules.setup,
        block,
        descriptor,
        scalar,
        size,
        element.transposed,
    )
}

/// Says whether the last product on these cells was of the same shape and kind.
fn note_accumulator(rules: &mut Rules, block: BlockId, new: Accumulator) -> bool {
    let accumulators = &mut rules.world.block_mut(block).tensor_memory().accumulators;
    let is_same = accumulators.contains(&new);
    accumulators.retain(|old| {
        let lies_before =
            |a: &Accumulator, b: &Accumulator| a.corner.column + a.columns <= b.corner.column;
        old.lanes & new.lanes == 0 || lies_before(old, &new) || lies_before(&new, old)
    });
    accumulators.push(new);
    is_same
}

fn factor(rules: &Rules, tile: &Tile, element: Element) -> Matrix<f32> {
    let Some(bits) = element.padded_bits else {
        return tile.read(rules.setup, &rules.world.memory).matrix;
    };
    let mut bytes = tile.bytes(rules.setup, &rules.world.memory);
    widen(&mut bytes, bits);
    rows_of(&bytes, element.scalar)
}

/// Rows of 32 bytes, in which no element has less than a byte.
fn rows_of(bytes: &[Byte], scalar: Scalar) -> Matrix<f32> {
    let size = usize::from(scalar.bits() / 8).max(1);
    let shift = if scalar.bits() == 4 { 2 } else { 0 };
    let values = (bytes.chunks(size)).map(|it| Value::from_bytes(it.iter().copied()));
    matrix_of(32 / size, values, |bits| scalar.single(bits >> shift))
}

fn matrix_of<T: Copy + Default + PartialEq>(
    columns: usize,
    values: impl Iterator<Item = Value>,
    decode: impl Fn(u64) -> T,
) -> Matrix<T> {
    let (mut numbers, mut doubts) = (Vec::with_capacity(values.size_hint().0), Vec::new());
    for value in values {
        doubts.extend(
            value
                .plain()
                .is_none()
                .then(|| (numbers.len(), doubt_of(value))),
        );
        numbers.push(decode(value.computed().unwrap_or(0)));
    }
    let mut matrix = Matrix::new(columns, numbers);
    (doubts.into_iter()).for_each(|(index, doubt)| matrix.cast_doubt(index, doubt));
    matrix
}

impl Product<'_> {
    fn word(&self, rules: &Rules, operand: Operand) -> u32 {
        rules.world.context(self.operation.thread()).word(operand)
    }

    /// The share of one block, which has this index in the group.
    fn run_in(
        &self,
        rules: &mut Rules,
        (index, block): (usize, BlockId),
        own_b: &Tile,
        whole_b: Option<&Matrix<f32>>,
    ) -> Outcome<()> {
        let (operation, form) = (&self.operation, &self.form);
        let words = self
            .instruction
            .disabled_lanes
            .iter()
            .skip(4 * index)
            .take(4);
        let disabled = words.rfold(0, |bits, &it| bits << 32 | u128::from(self.word(rules, it)));
        let d = self.cells(block, self.d.corner.column, self.d.columns);
        let d = Cells {
            lanes: d.lanes & !disabled,
            ..d
        };
        let shared_a = match self.instruction.a {
            LeftFactor::Shared(descriptor) => {
                let size = (form.rows, 32);
                Some(locate(
                    rules,
                    operation.thread(),
                    block,
                    descriptor,
                    form.a,
                    size,
                )?)
            }
            LeftFactor::Tensor(_) => None,
        };
        let read = self.tensor_operands(rules, block)?;
        let tiles = [shared_a.as_ref(), Some(own_b)].map(|it| it.map(Tile::ranges));
        let [a_start, b_start] = tiles.each_ref().map(|it| Some(it.as_ref()?[0].start));
        let places = [a_start.or_else(|| read[0].start()), b_start, d.start()];
        let op = operation.op;
        rules.emit_thread(operation.thread(), Action::IssueTensorOp { op, places });
        (tiles.into_iter().flatten()).try_for_each(|it| operation.read_shared(rules, it))?;
        (read.iter()).try_for_each(|it| operation.access(rules, it, Effect::Read))?;
        operation.access(rules, &d, Effect::Write)?;

        let Some(b) = whole_b else {
            d.leave_uncomputed(rules);
            return Ok(());
        };
        let shared_a = shared_a.map(|it| factor(rules, &it, form.a));
        let (mut sums, width) = (d.read(rules), self.d.columns as usize);
        for (part, lanes) in self.lanes.chunks(form.rows as usize).enumerate() {
            // In tensor memory, each part of the lanes has a copy of A.
            let mut a = shared_a.clone().unwrap_or_else(|| {
                let mut columns = read[0].read(rules);
                let cells = lanes
                    .iter()
                    .flat_map(|&lane| (0..ROW_COLUMNS).map(move |it| (lane, it)));
                let bytes = cells.flat_map(|(lane, column)| *columns.cell(lane, column));
                rows_of(&Vec::from_iter(bytes), form.a.scalar)
            });
            if form.negates {
                a.negate();
            }
            let b = b.some_rows(part * width..(part + 1) * width);
            self.accumulate(rules, &mut sums, (lanes, d.lanes), [&a, &b]);
        }
        sums.write_back(rules);
        rules.observers.work += u64::from(form.rows * form.n) / cost::SUMS_IN_STEP;
        Ok(())
    }

    fn cells(&self, block: BlockId, first: u32, columns: u32) -> Cells {
        Cells {
            block,
            lanes: self.d.lanes,
            columns: first..first + columns,
        }
    }

    /// What it reads of tensor memory: A first, if that is there.
    fn tensor_operands(&self, rules: &Rules, block: BlockId) -> Outcome<Vec<Cells>> {
        let (instruction, form, mut all) = (self.instruction, &self.form, Vec::new());
        let beside_d = |address, skipped, columns| match Cell::named(self.word(rules, address)) {
            Cell { lane, .. } if lane != self.d.corner.lane => Err(BadTensorUse::OtherLane {
                lane,
                sums: self.d.corner.lane,
            }),
            Cell { column, .. } => Ok(self.cells(block, column + skipped, columns)),
        };
        if let LeftFactor::Tensor(address) = instruction.a {
            all.push(beside_d(address, 0, ROW_COLUMNS)?);
        }
        if let Some(address) = instruction.metadata {
            all.push(match instruction.kind {
                ProductKind::F16 | ProductKind::Tf32 => beside_d(address, form.selector, 1)?,
                _ => beside_d(address, 0, 2)?,
            });
        }
        // A column holds the scales of 32 rows, once for each warp.
        let scales = instruction.scales.iter().flatten();
        for (&address, rows) in scales.zip([form.rows, self.d.columns]) {
            let column = Cell::named(self.word(rules, address)).column;
            all.push(Cells {
                lanes: u128::MAX,
                ..self.cells(block, column, rows.div_ceil(WARP))
            });
        }
        Ok(all)
    }

    /// Adds the product of two factors to the sums in some lanes, as far as those are enabled.
    fn accumulate(
        &self,
        rules: &Rules,
        columns: &mut Columns,
        (lanes, enabled): (&[u32], u128),
        [a, b]: [&Matrix<f32>; 2],
    ) {
        let (adds, scalar) = (self.word(rules, self.instruction.adds) != 0, self.form.d);
        let cells = || (0..self.d.columns).flat_map(|it| lanes.iter().map(move |&lane| (lane, it)));
        let old = cells().map(|(lane, column)| match adds {
            true => Value::from_word(*columns.cell(lane, column)).low(scalar.bits() / 8),
            false => Value::ZERO,
        });
        let new = if let Scalar::Int(_) = scalar {
            let mut sums = matrix_of(lanes.len(), old, |bits| bits as i32);
            let kind = [IntSum::Wrapping, IntSum::Saturating][usize::from(self.form.saturates)];
            sums.add_product(b, a, kind);
            values_of(&sums, |it| it.cast_unsigned().into())
        } else {
            let (scale, is_single) = (
                0.5_f32.powi(self.instruction.halvings.into()),
                scalar.bits() == 32,
            );
            let mut sums = matrix_of(lanes.len(), old, |bits| match is_single {
                true => scale * f32::from_bits(bits as u32),
                false => scale * scalar.single(bits),
            });
            sums.add_product(b, a);
            values_of(&sums, |it| match is_single {
                true => single_bits(it),
                false => Float::F16.encode(it.into(), Round::NearestTiesToEven),
            })
        };
        for ((lane, column), value) in cells().zip(new).filter(|it| enabled >> it.0.0 & 1 == 1) {
            let [a, b, c, d, ..] = value.to_bytes();
            *columns.cell(lane, column) = [a, b, c, d];
        }
    }
}

fn values_of<T: Copy + Default + PartialEq>(
    sums: &Matrix<T>,
    encode: impl Fn(T) -> u64,
) -> Vec<Value> {
    let value = |(index, &number): (usize, &T)| match sums.doubt(index) {
        Doubt::None => Value::known(encode(number)),
        Doubt::Uncomputed => Value::UNCOMPUTED,
        Doubt::Unwritten => Value::known(encode(number)).tainted(),
    };
    sums.numbers.iter().enumerate().map(value).collect()
}
