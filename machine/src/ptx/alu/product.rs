//! Matrix products, apart from where their operands lie.
//!
//! An instruction gathers its operands into a [`Matrix`] each, adds their product to one of them,
//! and scatters that. B is held transposed, so that the rows of both factors run along K.
//!
//! A single holds every factor but a double, and every product of two. PTX leaves open how such
//! products are summed. Here they are added in order, rounding to nearest, and their sum is then
//! added to the accumulator.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::exact::Target;
use super::{Float, Int, Round};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Float(Float),
    Int(Int),
}

impl Scalar {
    pub fn bits(self) -> u8 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Int(int) => int.bits,
        }
    }

    /// The number in the low bits. Tensor cores ignore the last 13 bits of a `tf32`.
    #[inline]
    pub fn single(self, bits: u64) -> f32 {
        fn table(format: Float) -> [f32; 256] {
            std::array::from_fn(|byte| format.decode(byte as u64) as f32)
        }
        static E4M3: LazyLock<[f32; 256]> = LazyLock::new(|| table(Float::E4m3));
        static E5M2: LazyLock<[f32; 256]> = LazyLock::new(|| table(Float::E5m2));
        match self {
            Self::Float(Float::Tf32) => f32::from_bits(bits as u32 & !0x1fff),
            Self::Float(Float::Bf16) => f32::from_bits((bits as u32) << 16),
            Self::Float(Float::E4m3) => E4M3[usize::from(bits as u8)],
            Self::Float(Float::E5m2) => E5M2[usize::from(bits as u8)],
            Self::Float(format) => format.decode(bits) as f32,
            Self::Int(int) => int.extend(bits).cast_signed() as f32,
        }
    }

    /// The numbers that are packed in some bytes.
    pub fn singles(self, bytes: &[u8]) -> Vec<f32> {
        let halves = || (bytes.as_chunks().0.iter()).map(|&it| u16::from_le_bytes(it));
        match self.bits() {
            16 if self == Self::Float(Float::F16) => {
                Vec::from_iter(halves().map(f16::from_bits)).to_f32_vec()
            }
            32 => (bytes.as_chunks().0.iter())
                .map(|&it| self.single(u32::from_le_bytes(it).into()))
                .collect(),
            16 => halves().map(|it| self.single(it.into())).collect(),
            8 => bytes.iter().map(|&it| self.single(it.into())).collect(),
            bits => (0..8 * bytes.len())
                .step_by(bits.into())
                .map(|at| self.single((bytes[at / 8] >> (at % 8)).into()))
                .collect(),
        }
    }
}

/// Why an element cannot be trusted. A result has the greatest doubt of all that reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Doubt {
    #[default]
    None,
    Uncomputed,
    Unwritten,
}

/// Numbers, row by row.
#[derive(Clone, Debug)]
pub(crate) struct Matrix<T> {
    pub columns: usize,
    pub numbers: Vec<T>,
    /// One for each number, or none at all if no number is in doubt.
    doubts: Vec<Doubt>,
}

impl<T: Copy + Default + PartialEq> Matrix<T> {
    pub fn new(columns: usize, numbers: Vec<T>) -> Self {
        Self {
            columns,
            numbers,
            doubts: Vec::new(),
        }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(columns, vec![T::default(); rows * columns])
    }

    fn rows(&self) -> usize {
        self.numbers.len() / self.columns
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    pub fn doubt(&self, index: usize) -> Doubt {
        self.doubts.get(index).copied().unwrap_or_default()
    }

    pub fn cast_doubt(&mut self, index: usize, doubt: Doubt) {
        if doubt > self.doubt(index) {
            self.doubts.resize(self.numbers.len(), Doubt::None);
            self.doubts[index] = doubt;
        }
    }

    pub fn transposed(&self) -> Self {
        fn transpose<U: Copy>(cells: &[U], columns: usize) -> Vec<U> {
            let mut transposed = Vec::with_capacity(cells.len());
            for column in 0..columns {
                transposed.extend(cells.chunks_exact(columns).map(|row| row[column]));
            }
            transposed
        }
        Self {
            columns: self.rows(),
            numbers: transpose(&self.numbers, self.columns),
            doubts: transpose(&self.doubts, self.columns),
        }
    }

    /// Passes the doubts of two factors on to the sums that they reach. Where `zero_absorbs`, a
    /// product with a known zero is known. That does not hold for floats, since junk may be a NaN.
    fn inherit<F: Copy + Default + PartialEq>(
        &mut self,
        [a, b]: [&Matrix<F>; 2],
        zero_absorbs: bool,
    ) {
        let depth = a.columns;
        for (factor, other, [step, other_step]) in
            [(a, b, [self.columns, 1]), (b, a, [1, self.columns])]
        {
            for (row, doubts) in factor.doubts.chunks_exact(depth).enumerate() {
                let greatest = doubts.iter().copied().max().unwrap_or_default();
                for other_row in (0..other.rows()).filter(|_| greatest != Doubt::None) {
                    let counts = |&(at, _): &(usize, &Doubt)| {
                        other.numbers[at] != F::default() || other.doubt(at) != Doubt::None
                    };
                    let doubt = if zero_absorbs {
                        let counted = (other_row * depth..).zip(doubts).filter(counts);
                        counted.map(|it| *it.1).max().unwrap_or_default()
                    } else {
                        greatest
                    };
                    self.cast_doubt(row * step + other_row * other_step, doubt);
                }
            }
        }
    }
}

impl Matrix<f32> {
    /// Matrices of one width, one below the other.
    pub fn stacked(parts: impl Iterator<Item = Self>) -> Self {
        let stack = |mut upper: Self, lower: Self| {
            let start = upper.numbers.len();
            upper.numbers.extend(lower.numbers);
            if upper.has_doubts() {
                upper.doubts.resize(upper.numbers.len(), Doubt::None);
            }
            (start..)
                .zip(lower.doubts)
                .for_each(|(index, it)| upper.cast_doubt(index, it));
            upper
        };
        parts.reduce(stack).expect("there is a part")
    }

    pub fn some_rows(&self, rows: Range<usize>) -> Self {
        let cells = rows.start * self.columns..rows.end * self.columns;
        Self {
            columns: self.columns,
            numbers: self.numbers[cells.clone()].to_vec(),
            doubts: self.doubts.get(cells).unwrap_or_default().to_vec(),
        }
    }

    pub fn negate(&mut self) {
        self.numbers.iter_mut().for_each(|it| *it = -*it);
    }

    pub fn add_product(&mut self, a: &Self, b: &Self) {
        add_singles(&mut self.numbers, a, b);
        self.inherit([a, b], false);
    }
}

/// What a product of integers does, besides multiplying and adding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntSum {
    Wrapping,
    Saturating,
    /// Counts the bits that differ.
    Xor,
}

impl Matrix<i32> {
    /// No instruction sums so many products that a single would have to round.
    pub fn add_product(&mut self, a: &Matrix<f32>, b: &Matrix<f32>, kind: IntSum) {
        let mut products = vec![0.0; self.numbers.len()];
        if kind == IntSum::Xor {
            let flip = |it: &Matrix<f32>| {
                Matrix::new(it.columns, it.numbers.iter().map(|it| 1.0 - it).collect())
            };
            add_singles(&mut products, a, &flip(b));
            add_singles(&mut products, &flip(a), b);
        } else {
            add_singles(&mut products, a, b);
        }
        for (sum, product) in self.numbers.iter_mut().zip(products) {
            *sum = match kind {
                IntSum::Saturating => sum.saturating_add(product as i32),
                IntSum::Wrapping | IntSum::Xor => sum.wrapping_add(product as i32),
            };
        }
        self.inherit([a, b], kind != IntSum::Xor);
    }
}

impl Matrix<f64> {
    /// Each sum is a chain of `fma` along K (PTX 9.7.14.5.14).
    pub fn add_product(&mut self, a: &Self, b: &Self, round: Round) {
        let format = Float::F64;
        let target = Target { format, round };
        let sums = self.numbers.chunks_exact_mut(self.columns);
        for (sums, row) in sums.zip(a.numbers.chunks_exact(a.columns)) {
            for (sum, column) in sums.iter_mut().zip(b.numbers.chunks_exact(b.columns)) {
                let pairs = row.iter().zip(column);
                *sum = pairs.fold(*sum, |sum, (&x, &y)| target.fused(x, y, sum));
            }
        }
        self.inherit([a, b], false);
    }
}

fn add_singles(sums: &mut [f32], a: &Matrix<f32>, b: &Matrix<f32>) {
    let (m, n, k) = (a.rows(), b.rows(), a.columns);
    assert_eq!((sums.len(), b.columns), (m * n, k));
    let (a, b, sums) = (a.numbers.as_ptr(), b.numbers.as_ptr(), sums.as_mut_ptr());
    let [depth, width] = [k, n].map(usize::cast_signed);
    // SAFETY: the three hold `m` by `k`, `n` by `k` and `m` by `n` numbers, row by row.
    unsafe { matrixmultiply::sgemm(m, k, n, 1.0, a, depth, 1, b, 1, depth, 1.0, sums, width, 1) }
}

impl Hash for Matrix<f32> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self {
            columns,
            numbers,
            doubts,
        } = self;
        (columns, doubts).hash(state);
        numbers.iter().for_each(|it| state.write_u32(it.to_bits()));
    }
}
