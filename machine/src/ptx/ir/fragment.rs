//! How the registers of a warp share out a matrix (PTX 9.7.14.5.1 to 9.7.14.5.13).

use crate::ptx::alu::Scalar;

const LANES: usize = 32;

/// Where each element of each lane's fragment lies in a matrix that is numbered row by row: at the
/// sum of its lane's place, its register's place, and a step for each element below it.
#[derive(Clone, Debug)]
pub(crate) struct FragmentLayout {
    pub scalar: Scalar,
    pub rows: usize,
    pub columns: usize,
    pub lanes: [usize; LANES],
    /// Any further registers of a fragment repeat these.
    pub registers: Box<[usize]>,
    pub step: usize,
}

impl FragmentLayout {
    /// A, which is M by K.
    pub fn left(scalar: Scalar, rows: usize, depth: usize) -> Self {
        Self::tiled(scalar, [rows, depth], per_register(scalar), 16)
    }

    /// B, transposed to N by K.
    pub fn right(scalar: Scalar, columns: usize, depth: usize) -> Self {
        Self::tiled(scalar, [columns, depth], per_register(scalar), 8)
    }

    /// C or D.
    pub fn sums(scalar: Scalar, rows: usize, columns: usize) -> Self {
        Self::tiled(scalar, [rows, columns], 2, 16)
    }

    /// Tiles of eight rows, in each of which four lanes hold a `run` of elements each. The tiles go
    /// down a band of rows first, then along it, and then on to the next band.
    fn tiled(scalar: Scalar, [rows, columns]: [usize; 2], run: usize, band: usize) -> Self {
        let (band, mut registers) = (band.min(rows), Vec::new());
        for top in (0..rows).step_by(band) {
            for left in (0..columns).step_by(4 * run) {
                for row in (top..top + band).step_by(8) {
                    let first = row * columns + left;
                    registers.extend((first..first + run).step_by(per_register(scalar)));
                }
            }
        }
        Self {
            scalar,
            rows,
            columns,
            lanes: std::array::from_fn(|lane| lane / 4 * columns + lane % 4 * run),
            registers: registers.into(),
            step: 1,
        }
    }

    /// A factor of Volta's `m8n8k4`, where eight lanes each do a product of their own. The four
    /// factors stand one below the other. A lane holds a row of one if it runs `along_k`.
    pub fn volta_factor(scalar: Scalar, along_k: bool) -> Self {
        let (lane_step, step) = if along_k { (4, 1) } else { (1, 4) };
        Self {
            scalar,
            rows: LANES,
            columns: 4,
            lanes: std::array::from_fn(|lane| 4 * volta_row(lane) + lane % 4 * lane_step),
            registers: [0, 2 * step].into(),
            step,
        }
    }

    /// Their sums, which lie along the diagonal of the product of those stacks.
    pub fn volta_sums(scalar: Scalar) -> Self {
        let corner = |lane| volta_row(lane) * LANES + lane / 4 % 4 * 8;
        let (lanes, registers) = if scalar.bits() == 16 {
            let place = |lane| corner(lane) + lane % 4 * LANES;
            (std::array::from_fn(place), [0, 2, 4, 6].into())
        } else {
            let place = |lane| corner(lane) + (lane & 1) * LANES + (lane & 2);
            let registers = (0..8).map(|index| (index & 2) * LANES + (index & 5));
            (std::array::from_fn(place), registers.collect())
        };
        Self {
            scalar,
            rows: LANES,
            columns: LANES,
            lanes,
            registers,
            step: 1,
        }
    }

    /// The same fragments, as parts of the transposed matrix.
    pub fn transposed(&self) -> Self {
        let turn = |place: usize| place % self.columns * self.rows + place / self.columns;
        Self {
            scalar: self.scalar,
            rows: self.columns,
            columns: self.rows,
            lanes: self.lanes.map(turn),
            registers: self.registers.iter().copied().map(turn).collect(),
            step: turn(self.step),
        }
    }

    /// Whether the fragments hold the matrix exactly, as they do for each shape and type in PTX.
    pub fn fits(&self) -> bool {
        LANES * self.registers.len() * self.per_register() == self.rows * self.columns
    }

    pub fn per_register(&self) -> usize {
        per_register(self.scalar)
    }

    pub fn register_bytes(&self) -> usize {
        usize::from(self.scalar.bits() / 8).max(4)
    }
}

fn per_register(scalar: Scalar) -> usize {
    (32 / usize::from(scalar.bits())).max(1)
}

/// The first of the four rows that a lane shares with its neighbours.
fn volta_row(lane: usize) -> usize {
    lane / 4 % 4 * 8 + lane / 16 * 4
}
