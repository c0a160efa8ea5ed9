//! A tensor map in memory. Launch files hold these bytes, so their layout is permanent.

use super::{Swizzle, TiledMap};

pub(crate) const TENSOR_MAP_BYTES: u64 = 128;
pub(crate) const MAP_ALIGN: u64 = 64;
pub(crate) const MAX_RANK: usize = 5;
type Bytes = [u8; TENSOR_MAP_BYTES as usize];

/// Little-endian numbers of one size, end to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field {
    pub offset: usize,
    pub size: usize,
}

const fn field(offset: usize, size: usize) -> Field {
    Field { offset, size }
}

// CUTLASS and Triton clear a bit of the second word of a driver's map, so that word holds nothing.
pub(crate) const ADDRESS: Field = field(0, 8);
pub(crate) const DIMS: Field = field(16, 8);
pub(crate) const STRIDES: Field = field(56, 8);
pub(crate) const BOX_DIMS: Field = field(88, 2);
pub(crate) const ELEMENT_STRIDES: Field = field(98, 1);
/// The rank, the numbers of four enumerations, whether the element's type holds, and the atomicity.
const KINDS: Field = field(104, 1);
pub(crate) const RANK: Field = KINDS.nth(0);
pub(crate) const ELEMENT: Field = KINDS.nth(1);
pub(crate) const INTERLEAVE: Field = KINDS.nth(2);
pub(crate) const SWIZZLE: Field = KINDS.nth(3);
pub(crate) const FILL: Field = KINDS.nth(4);
pub(crate) const IS_TYPED: Field = KINDS.nth(5);
pub(crate) const ATOMICITY: Field = KINDS.nth(6);
pub(crate) const TAG: Field = field(120, 8);
pub(crate) const MAGIC: u64 = u64::from_le_bytes(*b"tensor01");

impl Field {
    pub const fn nth(self, index: usize) -> Self {
        field(self.offset + index * self.size, self.size)
    }

    fn write(self, bytes: &mut Bytes, numbers: impl IntoIterator<Item = u64>) {
        for (place, number) in bytes[self.offset..].chunks_mut(self.size).zip(numbers) {
            place.copy_from_slice(&number.to_le_bytes()[..self.size]);
        }
    }

    fn read(self, bytes: &Bytes) -> impl Iterator<Item = u64> {
        let places = bytes[self.offset..].chunks_exact(self.size);
        places.map(|it| (it.iter().rev()).fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

pub(super) fn encode(map: &TiledMap, is_typed: bool) -> Bytes {
    let mut bytes = [0; _];
    ADDRESS.write(&mut bytes, [map.address]);
    DIMS.write(&mut bytes, map.dims.iter().copied());
    STRIDES.write(&mut bytes, map.strides.iter().copied());
    BOX_DIMS.write(&mut bytes, map.box_dims.iter().map(|&it| it.into()));
    ELEMENT_STRIDES.write(&mut bytes, map.element_strides.iter().map(|&it| it.into()));
    let (swizzle, atomicity) = map.swizzle.fields();
    let kinds = [
        map.dims.len() as u64,
        map.element as u64,
        map.interleave as u64,
        swizzle.into(),
        map.fill as u64,
        is_typed.into(),
        atomicity.into(),
    ];
    KINDS.write(&mut bytes, kinds);
    TAG.write(&mut bytes, [MAGIC]);
    bytes
}

/// A valid map, as a copy finds it in memory.
pub(crate) struct Descriptor {
    pub map: TiledMap,
    /// If not, only the size of an element is known.
    pub is_typed: bool,
}

impl Descriptor {
    pub fn decode(bytes: &Bytes) -> Option<Self> {
        let narrow = |field: Field| field.read(bytes).map(|it| it as u32);
        let mut kinds = narrow(KINDS);
        let rank = kinds.next()? as usize;
        let map = TiledMap {
            element: kinds.next()?.try_into().ok()?,
            interleave: kinds.next()?.try_into().ok()?,
            swizzle: Swizzle::of_fields(kinds.next()?, narrow(ATOMICITY).next()?).ok()?,
            fill: kinds.next()?.try_into().ok()?,
            address: ADDRESS.read(bytes).next()?,
            dims: DIMS.read(bytes).take(rank).collect(),
            strides: STRIDES.read(bytes).take(rank.checked_sub(1)?).collect(),
            box_dims: narrow(BOX_DIMS).take(rank).collect(),
            element_strides: narrow(ELEMENT_STRIDES).take(rank).collect(),
        };
        let is_typed = kinds.next()? != 0;
        (TAG.read(bytes).eq([MAGIC]) && map.validate().is_ok()).then_some(Self { map, is_typed })
    }
}
