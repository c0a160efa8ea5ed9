//! A product on the registers of a whole warp: gathers its matrices, and scatters the result.

use crate::limits::cost;
use crate::ptx::alu::{Doubt, Float, Matrix, Round, Scalar};
use crate::ptx::ir::{Accumulation, FragmentLayout, Operand, Product, Reg};
use crate::setup::{Point, ThreadId};
use crate::state::World;
use crate::value::Value;

const NEAREST: Round = Round::NearestTiesToEven;

/// A read of memory that nothing wrote, as a thread remembers it.
type UnwrittenRead = Option<(Point, Option<u64>)>;

/// All of a product but its factors, which each instruction finds in its own way.
pub(super) struct Operands<'a, C> {
    pub lanes: &'a [ThreadId],
    pub product: &'a Product,
    /// Without these, the sums start at zero.
    pub c: Option<&'a [C]>,
    pub d: &'a [Reg],
    /// Where unwritten elements of the factors came from.
    pub unwritten_read: UnwrittenRead,
}

impl<C: Copy + Into<Operand>> Operands<'_, C> {
    pub fn add_product(&self, world: &mut World, a: &Matrix<f32>, b: &Matrix<f32>) {
        if let Accumulation::Int(kind) = self.product.accumulation {
            let mut sums = self.gather_sums(world, |bits| bits as i32);
            sums.add_product(a, b, kind);
            self.scatter(world, &sums, |it| it.cast_unsigned().into());
        } else {
            let mut sums = self.gather_singles(world);
            sums.add_product(a, b);
            self.scatter_singles(world, &sums);
        }
    }

    pub fn gather_singles(&self, world: &World) -> Matrix<f32> {
        match self.product.c.scalar {
            Scalar::Float(Float::F32) => self.gather_sums(world, |it| f32::from_bits(it as u32)),
            scalar => self.gather_sums(world, |bits| scalar.single(bits)),
        }
    }

    pub fn scatter_singles(&self, world: &mut World, sums: &Matrix<f32>) {
        match self.product.d.scalar {
            Scalar::Float(Float::F32) => self.scatter(world, sums, single_bits),
            _ => self.scatter(world, sums, |it| Float::F16.encode(it.into(), NEAREST)),
        }
    }

    pub fn add_doubles(&self, world: &mut World, [a, b]: [&[Operand]; 2], round: Round) {
        let a = gather(world, self.lanes, &self.product.a, a, f64::from_bits);
        let b = gather(world, self.lanes, &self.product.b, b, f64::from_bits);
        let mut sums = self.gather_sums(world, f64::from_bits);
        sums.add_product(&a, &b, round);
        self.scatter(world, &sums, |it| Float::F64.encode(it, round));
    }

    fn gather_sums<T>(&self, world: &World, decode: impl Fn(u64) -> T) -> Matrix<T>
    where
        T: Copy + Default + PartialEq,
    {
        let fragment = self.c.unwrap_or_default();
        gather(world, self.lanes, &self.product.c, fragment, decode)
    }

    fn scatter<T>(&self, world: &mut World, sums: &Matrix<T>, encode: impl Fn(T) -> u64)
    where
        T: Copy + Default + PartialEq,
    {
        let layout = &self.product.d;
        let element = |place: usize| match (sums.doubt(place), encode(sums.numbers[place])) {
            (Doubt::None, bits) => Value::known(bits),
            (Doubt::Uncomputed, _) => Value::UNCOMPUTED,
            (Doubt::Unwritten, bits) => Value::known(bits).tainted(),
        };
        let is_packed = layout.per_register() > 1;
        for (&lane, first) in self.lanes.iter().zip(layout.lanes) {
            let context = &mut world.thread_mut(lane).context;
            let places = self.d.iter().zip(&layout.registers);
            if !is_packed && !sums.has_doubts() {
                let numbers = &sums.numbers[first..];
                places.for_each(|(&dst, &at)| context.set(dst, Value::known(encode(numbers[at]))));
                continue;
            }
            for (&dst, at) in places {
                let mut value = element(first + at);
                if is_packed {
                    value = pack_halves([value, element(first + at + layout.step)]);
                }
                if value.is_unwritten() {
                    context.unwritten_read = self.unwritten_read.or(context.unwritten_read);
                }
                context.set(dst, value);
            }
        }
    }
}

#[inline]
pub(in crate::rules) fn single_bits(number: f32) -> u64 {
    match number.is_nan() {
        true => Float::F32.encode(f64::NAN, NEAREST),
        false => number.to_bits().into(),
    }
}

/// What a warp's product costs, in steps.
pub(super) fn work(product: &Product) -> u64 {
    (product.d.rows * product.d.columns) as u64 / cost::SUMS_IN_STEP
}

/// A factor that is in registers.
pub(super) fn factor(
    world: &World,
    lanes: &[ThreadId],
    layout: &FragmentLayout,
    fragment: &[Operand],
) -> Matrix<f32> {
    gather(world, lanes, layout, fragment, |it| {
        layout.scalar.single(it)
    })
}

/// `decode` gives the number in the low bits.
fn gather<T: Copy + Default + PartialEq>(
    world: &World,
    lanes: &[ThreadId],
    layout: &FragmentLayout,
    fragment: &[impl Copy + Into<Operand>],
    decode: impl Fn(u64) -> T,
) -> Matrix<T> {
    let mut matrix = Matrix::zeros(layout.rows, layout.columns);
    let (width, count) = (usize::from(layout.scalar.bits()), layout.per_register());
    for (&lane, first) in lanes.iter().zip(layout.lanes) {
        let context = world.context(lane);
        let held = (fragment.iter().zip(&layout.registers))
            .map(|(&operand, at)| (context.get(operand.into()), first + at));
        let mut is_plain = true;
        for (value, place) in held.clone() {
            is_plain &= value.plain().is_some();
            let bits = value.computed().unwrap_or(0);
            matrix.numbers[place] = decode(bits);
            for index in 1..count {
                matrix.numbers[place + index * layout.step] = decode(bits >> (index * width));
            }
        }
        for (value, place) in held.take_while(|_| !is_plain) {
            let bytes = value.to_bytes();
            for index in 0..count {
                let own = &bytes[index * width / 8..((index + 1) * width).div_ceil(8)];
                let doubt = doubt_of(Value::from_bytes(own.iter().copied()));
                matrix.cast_doubt(place + index * layout.step, doubt);
            }
        }
    }
    matrix
}

pub(in crate::rules) fn doubt_of(value: Value) -> Doubt {
    match value.plain() {
        Some(_) => Doubt::None,
        None if value.is_unwritten() => Doubt::Unwritten,
        None => Doubt::Uncomputed,
    }
}

/// A register that holds the low 16 bits of each value.
pub(in crate::rules) fn pack_halves(halves: [Value; 2]) -> Value {
    let [low, high] = halves.map(Value::to_bytes);
    Value::from_bytes([low[0], low[1], high[0], high[1]])
}

/// The read that has brought unwritten memory to some lane's fragment.
pub(super) fn unwritten_read(
    world: &World,
    lanes: &[ThreadId],
    fragment: &[Operand],
) -> UnwrittenRead {
    (lanes.iter().map(|&lane| world.context(lane)))
        .filter(|context| fragment.iter().any(|&it| context.get(it).is_unwritten()))
        .find_map(|context| context.unwritten_read)
}

pub(super) fn leave_uncomputed(world: &mut World, lanes: &[ThreadId], dsts: &[Reg]) {
    for &lane in lanes {
        let context = &mut world.thread_mut(lane).context;
        (dsts.iter()).for_each(|&dst| context.set(dst, Value::UNCOMPUTED));
    }
}
