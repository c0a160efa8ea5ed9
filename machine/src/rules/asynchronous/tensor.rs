//! Tiled tensor copies: a box of a tensor, row by row (PTX 5.5 and 9.7.9.27.1).

use std::ops::Range;

use smallvec::SmallVec;

use super::copy::{dispatch, locate};
use crate::observe::{BadOperands, Obstacle, Outcome};
use crate::order::Stamp;
use crate::ptx::alu::{Combine, Element, Float, Int, Reduction};
use crate::ptx::ir::{Address, Completion, GroupKind, Proxy, TensorCopy};
use crate::rules::footprint::region;
use crate::rules::{Access, Rules, race};
use crate::setup::{Counter, Region, ThreadId};
use crate::state::{Class, Effect, Performer, Piece, Reshape, Source, Transfer};
use crate::tensor_map::{Descriptor, MAP_ALIGN, TENSOR_MAP_BYTES};
use crate::value::{Byte, Value};
use crate::{Fill, Interleave, TensorElement, TiledMap};

/// The alignment of a box in shared memory.
const BOX_ALIGN: u32 = 128;
/// The bytes that a swizzle keeps together.
const CHUNK: u32 = 16;
/// Repeated, these bytes are the NaN that an H200 fills with, in every format.
const NAN: [u8; 2] = [0xf7, 0x7f];

fn locate_map(rules: &Rules, id: ThreadId, map: &Address) -> Outcome<(Region, u64)> {
    let context = rules.world.context(id);
    let region = region(context, map);
    if region.is_shared_or_local() {
        return Err(BadOperands::MapElsewhere.into());
    }
    let found = (rules.setup).locate(context.block, region, TENSOR_MAP_BYTES, MAP_ALIGN)?;
    Ok((region, found.address))
}

fn check_rank(map: &TiledMap, given: usize) -> Outcome<()> {
    match map.dims.len() {
        dimensions if dimensions == given => Ok(()),
        dimensions => Err(BadOperands::Rank { given, dimensions }.into()),
    }
}

/// A prefetch moves nothing, so only its operands are checked.
pub(in crate::rules) fn tensor_hint(
    rules: &Rules,
    id: ThreadId,
    map: &Address,
    rank: u8,
) -> Outcome<()> {
    let (_, address) = locate_map(rules, id, map)?;
    descriptor(rules, address).map_or(Ok(()), |it| check_rank(&it.map, rank.into()))
}

pub(in crate::rules) fn tensor_copy(
    rules: &mut Rules,
    id: ThreadId,
    copy: &TensorCopy,
) -> Outcome<()> {
    let (setup, context) = (rules.setup, rules.world.context(id));
    let (region, address) = locate_map(rules, id, &copy.map)?;
    let Some(descriptor) = descriptor(rules, address) else {
        // Another thread may be about to write it, which is a race.
        if setup.features.awaits_maps() && matches!(region, Region::Global(_)) {
            read_map(rules, id, address)?;
        }
        return Err(Obstacle::NoTensorMap(address).into());
    };
    let map = &descriptor.map;
    if map.interleave != Interleave::None {
        let message = "a copy through an interleaved tensor map is not modelled";
        return Err(Obstacle::Unsupported(message.into()).into());
    }
    check_rank(map, copy.coordinates.len())?;
    let corner = copy.coordinates.iter();
    let corner: SmallVec<[i64; 5]> = corner
        .map(|&it| context.word(it).cast_signed().into())
        .collect();
    let tile = Tile {
        map,
        corner: &corner,
        is_load: matches!(copy.completion, Completion::Mbarrier { .. }),
    };
    let shared = locate(rules, id, &copy.shared, tile.shared_bytes(), BOX_ALIGN)?;
    let column_bytes = corner[0] * i64::from(map.element.bytes());
    if column_bytes % i64::from(CHUNK) != 0 {
        return Err(BadOperands::CornerAlignment(column_bytes).into());
    }
    if !tile.is_load && corner.iter().any(|&it| it < 0) {
        return Err(BadOperands::NegativeCorner.into());
    }

    let (mut pieces, inside) = (SmallVec::new(), tile.columns_inside());
    for row in 0..tile.rows() {
        let start = shared + u64::from(row * tile.pitch());
        let Some(global) = tile.row_address(row).filter(|_| !inside.is_empty()) else {
            tile.cut(start, 0..tile.row_bytes(), None, &mut pieces);
            continue;
        };
        let find = |end: u32| {
            setup.locate(
                context.block,
                Region::Global(global),
                (end - inside.start).into(),
                1,
            )
        };
        find(inside.end)?;
        // An H200 stores whole chunks, and so up to 15 bytes past a row's end. The manual says
        // that it does not, so it is no fault of the program if those are past its object too.
        let inside = match inside.end.next_multiple_of(CHUNK) {
            end if !tile.is_load && end > inside.end && find(end).is_ok() => inside.start..end,
            _ => inside.clone(),
        };
        tile.cut(start, 0..inside.start, None, &mut pieces);
        tile.cut(start, inside.clone(), Some(global), &mut pieces);
        tile.cut(start, inside.end..tile.row_bytes(), None, &mut pieces);
    }
    let mut transfer = Transfer {
        reduction: (copy.combine.map(|it| reduction(it, &descriptor))).transpose()?,
        map: matches!(region, Region::Global(_)).then_some(address),
        ..Transfer::new(pieces, Proxy::Async)
    };
    if tile.is_load && setup.features.awaits_maps() && transfer.map.take().is_some() {
        transfer.map_read = Some(read_map(rules, id, address)?);
    }
    dispatch(rules, id, transfer, copy.completion)
}

/// Judges a load's read of its map, whose end is told by the load's barrier and by the thread's bulk
/// group alike (PTX 9.7.9.27.1.2). Gives its stamp.
fn read_map(rules: &mut Rules, id: ThreadId, map: u64) -> Outcome<Stamp> {
    let groups = rules.world.thread_mut(id).groups(GroupKind::Bulk);
    groups.issued += 1;
    let stamp = Stamp {
        epoch: groups.issued,
        slot: rules.setup.slots.of(Counter::MapReads(id)),
    };
    let access = Access {
        by: 0..1,
        ranges: smallvec::smallvec![map..map + TENSOR_MAP_BYTES],
        class: Class {
            performer: Performer::Copy,
            proxy: Proxy::TensorMap,
            ..Class::plain(Effect::Read)
        },
        mapped: false,
        is_poll: false,
    };
    let shape = &rules.setup.shape;
    race::with_judge(rules, |judge, threads| {
        let mut origin = threads[id as usize].origin(shape);
        origin.record.stamp = stamp;
        judge.access(&[origin], &access)
    })?;
    Ok(stamp)
}

fn descriptor(rules: &Rules, address: u64) -> Option<Descriptor> {
    let bytes = (rules.world.memory).read_bytes(&rules.setup.layout, address, TENSOR_MAP_BYTES);
    let bytes = bytes
        .iter()
        .map(|it| it.computed().filter(|_| it.is_plain()));
    Descriptor::decode(&bytes.collect::<Option<Vec<u8>>>()?.try_into().ok()?)
}

/// The instruction names the operation, and the map the type (PTX 9.7.9.27.1.3).
fn reduction(combine: Combine, descriptor: &Descriptor) -> Outcome<Reduction> {
    use Combine::*;
    use TensorElement::*;
    let element = descriptor.map.element;
    let int = |signed| {
        let bits = 8 * element.bytes() as u8;
        Element::Int(Int { bits, signed })
    };
    let element = match (combine, element) {
        _ if !descriptor.is_typed => Element::Unknown {
            bytes: element.bytes() as u8,
        },
        (_, U32) | (Add | Min | Max | And | Or | Xor, U64) => int(false),
        (Add | Min | Max | And | Or | Xor, I32) | (Min | Max | And | Or | Xor, I64) => int(true),
        (Add | Min | Max, F16) => Element::Float(Float::F16),
        (Add | Min | Max, Bf16) => Element::Float(Float::Bf16),
        (Add, F32 | F32Ftz | Tf32 | Tf32Ftz) => Element::Float(Float::F32),
        (Add, F64) => {
            let message =
                "a tensor reduction of f64, which the manual does not list, is not modelled";
            return Err(Obstacle::Unsupported(message.into()).into());
        }
        _ => return Err(BadOperands::ReducedType(element).into()),
    };
    Ok(Reduction { combine, element })
}

/// The box of one copy.
struct Tile<'a> {
    map: &'a TiledMap,
    /// The coordinates of its first element.
    corner: &'a [i64],
    is_load: bool,
}

impl Tile<'_> {
    fn rows(&self) -> u32 {
        let axes = 1..self.corner.len();
        axes.map(|axis| self.map.moved(axis)).product()
    }

    fn row_bytes(&self) -> u32 {
        self.map.box_dims[0] * self.map.element.bytes()
    }

    /// From one row to the next in shared memory. A short row still takes a whole span.
    fn pitch(&self) -> u32 {
        self.map.swizzle.span().unwrap_or(self.row_bytes())
    }

    fn shared_bytes(&self) -> u32 {
        self.rows() * self.pitch()
    }

    /// The bytes of a row that lie within the tensor's innermost dimension.
    fn columns_inside(&self) -> Range<u32> {
        let offset = |coordinate: i64| {
            let column = (coordinate - self.corner[0]).clamp(0, self.map.box_dims[0].into());
            column as u32 * self.map.element.bytes()
        };
        offset(0)..offset(self.map.dims[0].cast_signed())
    }

    /// Where the first of those bytes lies, unless the whole row is outside the tensor.
    fn row_address(&self, mut row: u32) -> Option<u64> {
        let map = self.map;
        let mut offset = self.corner[0].max(0).cast_unsigned() * u64::from(map.element.bytes());
        for axis in 1..self.corner.len() {
            let index = row % map.moved(axis) * map.element_strides[axis];
            let coordinate = u64::try_from(self.corner[axis] + i64::from(index)).ok();
            let coordinate = coordinate.filter(|&it| it < map.dims[axis])?;
            offset = offset.wrapping_add(coordinate.wrapping_mul(map.strides[axis - 1]));
            row /= map.moved(axis);
        }
        Some(map.address.wrapping_add(offset))
    }

    /// Adds the pieces for some bytes of the row at `start` in shared memory, which lie at `global`
    /// in the tensor. A load fills what lies outside the tensor, and a store leaves it out.
    fn cut(
        &self,
        start: u64,
        bytes: Range<u32>,
        global: Option<u64>,
        pieces: &mut SmallVec<[Piece; 1]>,
    ) {
        let flip = self.map.swizzle.flip(start);
        // A whole span covers the same bytes however it is swizzled, so it can be one piece.
        let (unit, moved, within) = match flip == 0 || bytes.len() as u32 == self.pitch() {
            true => (self.pitch(), 0, flip),
            false => (CHUNK, flip, 0),
        };
        let reshape = Reshape {
            flip: within,
            rounds_to_tf32: self.is_load
                && matches!(
                    self.map.element,
                    TensorElement::Tf32 | TensorElement::Tf32Ftz
                ),
        };
        let mut offset = bytes.start;
        while offset < bytes.end {
            let len = bytes.end.min((offset + 1).next_multiple_of(unit)) - offset;
            let shared = (start + u64::from(offset)) ^ u64::from(moved);
            let ends = match global.map(|it| it + u64::from(offset - bytes.start)) {
                Some(global) if self.is_load => Some((Source::Reshaped(global, reshape), shared)),
                Some(global) => Some((Source::Reshaped(shared, reshape), global)),
                None => self.is_load.then(|| (self.filling(len), shared)),
            };
            pieces.extend(ends.map(|(source, destination)| Piece {
                source,
                destination,
                bytes: len,
            }));
            offset += len;
        }
    }

    fn filling(&self, bytes: u32) -> Source {
        match self.map.fill {
            Fill::Zero => Source::Zeros,
            Fill::Nan => Source::Bytes(NAN.map(Byte::known).repeat(bytes as usize / NAN.len())),
        }
    }
}

/// What a copy makes of the bytes that it has read.
pub(super) fn reshaped(mut bytes: Vec<Byte>, reshape: Reshape) -> Vec<Byte> {
    let (chunks, _) = bytes.as_chunks_mut::<{ CHUNK as usize }>();
    for index in 0..chunks.len() {
        let other = index ^ (usize::from(reshape.flip) / CHUNK as usize);
        if index < other {
            chunks.swap(index, other);
        }
    }
    if reshape.rounds_to_tf32 {
        for word in bytes.chunks_exact_mut(4) {
            let single = Value::from_bytes(word.iter().copied());
            let rounded = Value::mix([single], |[bits]| Some(to_tf32(bits as u32).into()));
            word.copy_from_slice(&rounded.to_bytes()[..4]);
        }
    }
    bytes
}

/// Rounds to the nearest, and a tie to the even one.
fn to_tf32(single: u32) -> u32 {
    const DROPPED: u32 = (1 << 13) - 1;
    match f32::from_bits(single).is_nan() {
        true => (u32::MAX >> 1) & !DROPPED,
        false => (single + DROPPED / 2 + (single >> 13 & 1)) & !DROPPED,
    }
}
