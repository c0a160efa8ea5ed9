//! The addresses that a kernel's `malloc` gives.
//!
//! A call gets the same address in every schedule, and no address is given twice. So the order of
//! two threads' calls never matters, and a stale pointer never points at a live block.

use std::cell::{Ref, RefCell};

use rustc_hash::FxHashMap;

use super::ThreadId;
use crate::storage::{Contents, Cursor, HEAP, Life, Object, Objects, Storage};
use crate::value::Byte;

const GAP: u64 = 256;

pub(crate) struct Heap {
    /// The blocks below are those of earlier launches.
    start: u64,
    blocks: RefCell<Objects>,
    cursor: RefCell<Cursor>,
    /// By the thread, the number of its call, and the size.
    given: RefCell<FxHashMap<(ThreadId, u32, u64), u64>>,
}

impl Heap {
    pub fn new(storage: &Storage) -> Self {
        let last = storage.objects.nearest(HEAP.end - 1);
        let start = last.map_or(0, |it| it.end() + GAP).max(HEAP.start);
        Self {
            start,
            blocks: RefCell::default(),
            cursor: RefCell::new(Cursor {
                free: start..HEAP.end,
                gap: GAP,
            }),
            given: RefCell::default(),
        }
    }

    /// The blocks that any schedule of this launch has got, if the address is among them.
    #[inline]
    pub fn around(&self, address: u64) -> Option<Ref<'_, Objects>> {
        (self.start..HEAP.end)
            .contains(&address)
            .then(|| self.blocks.borrow())
    }

    /// The block that starts at an address which [`address`](Self::address) has given.
    pub fn block(&self, address: u64) -> Object {
        let block = self.blocks.borrow().nearest(address).cloned();
        block.expect("the heap has given this address")
    }

    /// What a thread's call gives, unless the block is too large.
    pub fn address(&self, thread: ThreadId, call: u32, len: u64) -> Option<u64> {
        let mut given = self.given.borrow_mut();
        if let Some(&address) = given.get(&(thread, call, len)) {
            return Some(address);
        }
        let block = Object {
            contents: Contents::of(Byte::UNWRITTEN),
            life: Life::Allocated,
            ..Object::new(format!("`malloc{}`", given.len()), len).ok()?
        };
        let mut cursor = self.cursor.borrow_mut();
        let address = cursor.place(&mut self.blocks.borrow_mut(), block, 1).ok()?;
        given.insert((thread, call, len), address);
        Some(address)
    }
}
