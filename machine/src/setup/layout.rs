//! Where each variable and buffer lies.

use std::collections::BTreeSet;
use std::ops::Range;

use super::address::{CONSTANT_BASE, GLOBAL_BASE, split_shared};
use super::heap::Heap;
use super::{Cell, Features, LaunchError, refuse};
use crate::ptx::Target;
use crate::ptx::ir::{Space, VariableId};
use crate::storage::{Cursor, HEAP, Object, Objects, Storage, quoted};
use crate::value::Byte;
use crate::{Card, Kernel, MemoryError, Module};

/// The objects that a launch has for itself in one space.
pub(super) struct Arena {
    pub objects: Objects,
    cursor: Cursor,
}

impl Arena {
    fn new(free: Range<u64>, gap: u64) -> Self {
        Self {
            objects: Objects::default(),
            cursor: Cursor { free, gap },
        }
    }

    pub fn add(&mut self, object: Object, align: u64) -> Result<u64, MemoryError> {
        self.cursor.place(&mut self.objects, object, align)
    }
}

pub(crate) struct Layout<'m> {
    /// What outlives the launch.
    storage: &'m Storage,
    pub heap: Heap,
    /// The kernel's parameters, as one object.
    pub(super) parameters: Arena,
    pub(super) global: Arena,
    /// Every block has a copy of these.
    pub(super) shared: Arena,
    /// The address and length of each buffer argument.
    pub buffers: Vec<(u64, u64)>,
    pub dynamic_shared_bytes: u64,
    pub total_shared_bytes: u64,
    /// The word on which cooperative groups synchronise a grid.
    pub grid_workspace: u64,
    variables: Vec<u64>,
}

/// The sum of the `.shared` variables that a kernel can reach.
pub(super) fn static_shared_bytes(module: &Module, kernel: &Kernel) -> u64 {
    let variables = kernel.variables.iter().map(|&id| module.variable(id));
    let fixed = variables.filter(|it| it.space == Space::Shared && !it.dynamic);
    fixed.fold(0, |sum, it| it.bytes.saturating_add(sum))
}

impl<'m> Layout<'m> {
    /// Where cooperative groups keep their scratch space in shared memory.
    pub const RESERVED_SHARED: u64 = 0x40;
    /// As on Hopper, a kernel's own shared memory starts after the first KiB.
    const FIRST_SHARED: u64 = 0x400;

    pub(super) fn new(storage: &'m Storage, variables: &[u64], dynamic_shared_bytes: u32) -> Self {
        Self {
            storage,
            heap: Heap::new(storage),
            parameters: Arena::new(CONSTANT_BASE..GLOBAL_BASE, 256),
            global: Arena::new(GLOBAL_BASE..HEAP.start, 4096),
            shared: Arena::new(Self::RESERVED_SHARED..u64::MAX, 16),
            buffers: Vec::new(),
            dynamic_shared_bytes: dynamic_shared_bytes.into(),
            total_shared_bytes: dynamic_shared_bytes.into(),
            grid_workspace: 0,
            variables: variables.to_vec(),
        }
    }

    /// An offset past all of a block's shared memory.
    pub fn shared_end(&self) -> u64 {
        self.shared.cursor.free.start
    }

    /// Whether a physical address is in the shared memory that no kernel's own variables have.
    pub fn is_reserved(address: u64) -> bool {
        split_shared(address).is_some_and(|(_, offset)| offset < Self::FIRST_SHARED)
    }

    /// A variable's address in its own space.
    pub fn variable(&self, id: VariableId) -> u64 {
        self.variables[id.0 as usize]
    }

    /// The block that starts at an address, if an earlier launch got it from `malloc`.
    pub fn earlier_heap_block(&self, address: u64) -> Option<&Object> {
        let object = self.storage.objects.nearest(address);
        object.filter(|it| it.start == address && HEAP.contains(&address))
    }

    pub(super) fn parameter_bytes(&self) -> u64 {
        self.parameters.objects.iter().map(|it| it.len).sum()
    }

    pub(super) fn place_workspace(&mut self) -> Result<(), LaunchError> {
        let workspace = Object::new("the grid's workspace".to_owned(), 8)?;
        self.grid_workspace = self.global.add(workspace, 8)?;
        Ok(())
    }

    pub(super) fn place_shared<'k>(
        &mut self,
        module: &Module,
        kernels: impl Iterator<Item = &'k Kernel>,
        features: Features,
        card: Card,
    ) -> Result<(), LaunchError> {
        if features.reserved_shared {
            let len = Self::FIRST_SHARED - Self::RESERVED_SHARED;
            let reserved = Object::new("the reserved shared memory".to_owned(), len)?;
            self.shared.add(reserved, 16)?;
        }
        self.shared.cursor.free.start = Self::FIRST_SHARED;
        let variables: BTreeSet<_> = kernels.flat_map(|it| &it.variables).copied().collect();
        let shared = variables
            .iter()
            .filter(|&&id| module.variable(id).space == Space::Shared);
        let (dynamic, fixed): (Vec<VariableId>, Vec<_>) =
            shared.partition(|&&id| module.variable(id).dynamic);
        for id in fixed {
            let variable = module.variable(id);
            let object = Object::new(quoted(&variable.symbol), variable.bytes)?;
            self.variables[id.0 as usize] = self.shared.add(object, variable.align.into())?;
            self.total_shared_bytes += variable.bytes;
        }
        let fixed_bytes = self.total_shared_bytes - self.dynamic_shared_bytes;
        if let Some(most) = Target::named(&module.target).map(Target::static_shared_bytes)
            && fixed_bytes > most
        {
            refuse!(
                "the kernel has {fixed_bytes} bytes of static shared memory, and ptxas allows {} KiB for {}: make the large arrays dynamic shared memory (`extern __shared__`), and give their size at the launch",
                most >> 10,
                module.target
            );
        }
        let name = dynamic
            .first()
            .map_or("dynamic shared memory".to_owned(), |&id| {
                quoted(&module.variable(id).symbol)
            });
        let start = (self.shared).add(Object::new(name, self.dynamic_shared_bytes)?, 1024)?;
        for id in dynamic {
            self.variables[id.0 as usize] = start;
        }
        // A matrix descriptor holds 18 bits of address.
        if self.total_shared_bytes > card.shared_bytes_per_block()
            || self.shared.cursor.free.start > 1 << 18
        {
            refuse!(
                "a block needs {} bytes of shared memory, and the limit is {}: use fewer stages, or smaller tiles",
                self.total_shared_bytes,
                card.shared_bytes_per_block()
            );
        }
        Ok(())
    }

    /// Gives the buffers of the arguments what an earlier kernel has left in them.
    pub fn write_buffers(&mut self, address: u64, bytes: &[Byte]) {
        self.global.objects.write(address, bytes);
    }

    /// The objects among which a global or a constant address lies.
    #[inline]
    pub(super) fn objects(&self, space: Space, address: u64) -> &Objects {
        match space {
            _ if Storage::covers(address) => &self.storage.objects,
            Space::Const => &self.parameters.objects,
            _ => &self.global.objects,
        }
    }

    /// The same, for a physical address outside shared memory.
    #[inline]
    fn objects_around(&self, address: u64) -> &Objects {
        match address < GLOBAL_BASE {
            true => self.objects(Space::Const, address),
            false => self.objects(Space::Global, address),
        }
    }

    /// What lies from a physical address onwards when the kernel starts.
    #[inline]
    pub fn initial(&self, address: u64, into: &mut [Byte]) {
        match split_shared(address) {
            Some(_) => into.fill(Byte::UNWRITTEN),
            None => self.objects_around(address).read(address, into),
        }
    }

    /// Looks at the object at or before a physical address, and at the offset from its start.
    fn locate<T>(&self, address: u64, look: impl FnOnce(&Object, u64) -> T) -> Option<T> {
        let fresh = self.heap.around(address);
        let (objects, at) = match (split_shared(address), &fresh) {
            (Some((_, offset)), _) => (&self.shared.objects, offset),
            (None, Some(blocks)) => (&**blocks, address),
            (None, None) => (self.objects_around(address), address),
        };
        objects.nearest(at).map(|it| look(it, at - it.start))
    }

    /// A physical address as a reader would name it, as in "`tile`+16".
    pub fn name(&self, address: u64) -> String {
        if let Some(Cell { lane, column }) = Cell::at(address) {
            return format!("column {column}, lane {lane} of tensor memory");
        }
        let name = self.locate(address, |object, offset| match offset {
            0 => object.name.clone(),
            _ => format!("{}+{offset}", object.name),
        });
        name.unwrap_or_else(|| format!("{address:#x}"))
    }

    pub fn offset_in_object(&self, address: u64) -> u64 {
        self.locate(address, |_, offset| offset).unwrap_or(0)
    }

    /// The name and the size of what holds an address in shared memory, and whether it is dynamic.
    pub fn shared_variable(&self, address: u64) -> Option<(&str, u64, bool)> {
        let object = self.shared.objects.nearest(split_shared(address)?.1)?;
        let is_last = self.shared.objects.iter().last()?.start == object.start;
        Some((&object.name, object.len, is_last))
    }
}
