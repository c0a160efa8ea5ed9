//! A matrix in shared memory, as a descriptor lays it out (PTX 9.7.15.5.1.2 and 9.7.16.4.1).

use std::ops::Range;

use super::product::doubt_of;
use crate::observe::Outcome;
use crate::ptx::alu::{Doubt, Matrix};
use crate::ptx::ir::TileForm;
use crate::setup::{BlockId, Region, Setup};
use crate::state::{Factor, Memory};
use crate::value::{Byte, Value};

/// The bytes that no layout splits.
const CHUNK: u32 = 16;
/// The bits of an address that a descriptor has room for.
const ADDRESS_MASK: u32 = 0x3_ffff;

#[derive(Clone, Copy)]
pub(in crate::rules) struct Descriptor {
    start: u32,
    leading: u32,
    stride: u32,
    /// A swizzle permutes the chunks within a line of 2 to this power.
    swizzle_bits: u32,
    /// How many times 128 bytes the swizzle's pattern starts past a multiple of its size.
    base_offset: u32,
    /// Whether the swizzle moves two chunks at a time, in atoms of four lines.
    moves_pairs: bool,
}

impl Descriptor {
    pub fn of_wgmma(bits: u64) -> Self {
        let field = |shift: u32| ((bits >> shift) as u32) << 4 & ADDRESS_MASK;
        Self {
            start: field(0),
            leading: field(16),
            stride: field(32),
            swizzle_bits: [0, 3, 2, 1][(bits >> 62) as usize],
            base_offset: (bits >> 49) as u32 & 7,
            moves_pairs: false,
        }
    }

    pub fn of_tcgen05(bits: u64) -> Self {
        match bits >> 61 {
            1 => Self {
                swizzle_bits: 3,
                moves_pairs: true,
                ..Self::of_wgmma(bits)
            },
            _ => Self::of_wgmma(bits),
        }
    }

    /// The address of a chunk of a line. A line runs along K, or else along M or N. The lines come
    /// in atoms of eight, as wide as the swizzle.
    #[inline]
    fn address(self, line: u32, chunk: u32, along_k: bool) -> u32 {
        let last = (1 << self.swizzle_bits) - 1;
        let (down, across) = match along_k || self.swizzle_bits > 0 {
            true => (self.stride, self.leading),
            false => (self.leading, self.stride),
        };
        let pairs = u32::from(self.moves_pairs);
        let atom = (line >> (3 - pairs)) * down + (chunk >> self.swizzle_bits) * across;
        let within = ((line & 7 >> pairs) << self.swizzle_bits | chunk & last) * CHUNK;
        let address = (self.start + atom + within) & ADDRESS_MASK;
        address ^ (((address >> 7).wrapping_sub(self.base_offset) << pairs & last) * CHUNK)
    }
}

/// Some rows of a tile.
pub(in crate::rules) struct Tile {
    form: TileForm,
    /// The elements in a line.
    line_len: usize,
    /// The physical address of offset 0 in its block's shared memory.
    origin: u64,
    /// The offset of each chunk, line by line.
    chunks: Vec<u32>,
    /// The offsets from its first byte to its last.
    span: Range<u32>,
}

impl Tile {
    pub fn locate(
        setup: &Setup,
        block: BlockId,
        form: TileForm,
        descriptor: Descriptor,
        rows: Range<u32>,
    ) -> Outcome<Self> {
        let (lines, elements) = match form.transposed {
            true => (0..form.depth, rows),
            false => (rows, 0..form.depth),
        };
        let per_chunk = 8 * CHUNK / u32::from(form.scalar.bits());
        let across = elements.start / per_chunk..elements.end / per_chunk;
        let mut chunks = Vec::with_capacity(lines.len() * across.len());
        for line in lines {
            let address = |chunk| descriptor.address(line, chunk, !form.transposed);
            chunks.extend(across.clone().map(address));
        }
        let (first, last) = (chunks.iter()).fold((u32::MAX, 0), |(first, last), &it| {
            (first.min(it), last.max(it))
        });
        let locate = |offset: u32, bytes: u32| {
            let region = Region::own_shared(offset.into());
            setup.locate(block, region, bytes.into(), CHUNK.into())
        };
        // A tile may spread over several variables.
        if locate(first, last + CHUNK - first).is_err() {
            (chunks.iter()).try_for_each(|&it| locate(it, CHUNK).map(drop))?;
        }
        Ok(Self {
            form,
            line_len: elements.len(),
            origin: locate(first, CHUNK)?.address - u64::from(first),
            chunks,
            span: first..last + CHUNK,
        })
    }

    /// The physical addresses of its bytes, in rising order and as few ranges.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut used = vec![0_u64; self.span.len().div_ceil(64 * CHUNK as usize)];
        for chunk in &self.chunks {
            let index = (chunk - self.span.start) / CHUNK;
            used[index as usize / 64] |= 1 << (index % 64);
        }
        let mut ranges: Vec<Range<u64>> = Vec::with_capacity(self.chunks.len() / 2);
        let offsets = self.span.clone().step_by(64 * CHUNK as usize);
        for (offset, mut word) in offsets.zip(used) {
            while word != 0 {
                let start = self.origin + u64::from(offset + word.trailing_zeros() * CHUNK);
                let end = start + u64::from(CHUNK);
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => ranges.push(start..end),
                }
                word &= word - 1;
            }
        }
        ranges
    }

    /// Its bytes, line by line.
    pub fn bytes(&self, setup: &Setup, memory: &Memory) -> Vec<Byte> {
        let mut bytes = vec![Byte::ZERO; self.chunks.len() * CHUNK as usize];
        for (chunk, &offset) in bytes.chunks_exact_mut(CHUNK as usize).zip(&self.chunks) {
            (memory.overlay).read_into(&setup.layout, self.origin + u64::from(offset), chunk);
        }
        bytes
    }

    /// Its elements, with K along the rows.
    pub fn read(&self, setup: &Setup, memory: &Memory) -> Factor {
        let chunk = |offset: u32| {
            let (address, mut bytes) = (
                self.origin + u64::from(offset),
                [Byte::ZERO; CHUNK as usize],
            );
            memory.overlay.read_into(&setup.layout, address, &mut bytes);
            bytes
        };
        let (mut bits, mut marks) = (vec![0; self.chunks.len() * CHUNK as usize], 0);
        for (bits, &offset) in bits.chunks_exact_mut(CHUNK as usize).zip(&self.chunks) {
            for (bits, byte) in bits.iter_mut().zip(chunk(offset)) {
                let mark;
                (*bits, mark) = byte.split();
                marks |= mark;
            }
        }
        let mut matrix = Matrix::new(self.line_len, self.form.scalar.singles(&bits));
        let mut unwritten = None;
        if marks != 0 {
            let width = usize::from(self.form.scalar.bits());
            let bytes = (self.chunks.iter()).flat_map(|&offset| (offset..).zip(chunk(offset)));
            for (index, (offset, byte)) in bytes.enumerate() {
                let doubt = doubt_of(Value::from_bytes([byte]));
                for element in 8 * index / width..(8 * index + 8).div_ceil(width) {
                    matrix.cast_doubt(element, doubt);
                }
                if doubt == Doubt::Unwritten {
                    unwritten.get_or_insert(self.origin + u64::from(offset));
                }
            }
        }
        if self.form.transposed {
            matrix = matrix.transposed();
        }
        Factor { matrix, unwritten }
    }
}
