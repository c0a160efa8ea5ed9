//! A GPU as a host program sees it: memory, modules and launches.

mod marks;

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

pub use marks::Marks;

use crate::check::explore;
use crate::ptx::ir::Space;
use crate::search::Aftermath;
use crate::setup::{Setup, refuse};
use crate::storage::{CHOSEN, Contents, HEAP, Life, Object, Storage, Variables};
use crate::value::Byte;
use crate::{Launch, LaunchError, MemoryError, Module, Options, Report, Residence, Trail};

/// Global memory that outlives a launch, and the modules that are loaded into it.
///
/// Where [`check`](crate::check) gives each pointer argument a fresh buffer, a device's addresses
/// are plain numbers. They may stand in a struct, in a tensor map, or in memory.
///
/// ```
/// use txbarrier_machine::{Argument, Device, Launch, Module, Options, Residence};
///
/// let mut device = Device::new();
/// let module = device.load(Module::parse(
///     ".version 8.0 .target sm_90 .address_size 64
///      .entry set(.param .u64 p) { .reg .u64 %p; ld.param.u64 %p, [p]; st.global.u8 [%p], 7; }",
/// )?)?;
/// let address = device.allocate("out", 2, Residence::Device)?;
/// let mut launch = Launch::default();
/// launch.arguments = vec![Argument::Value(address.to_le_bytes().into())];
/// assert!(device.launch(module, &launch, &Options::default())?.completed);
///
/// let mut bytes = [0; 2];
/// let marks = device.read(address, &mut bytes)?;
/// assert_eq!((bytes[0], &marks.unwritten[0]), (7, &(1..2)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Device {
    pub(crate) storage: Storage,
    modules: Vec<(Arc<Module>, Variables)>,
}

/// A module that a [`Device`] has loaded. It means nothing to another device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(usize);

/// A buffer or a variable on a [`Device`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// What findings call it.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its size in bytes.
    pub len: u64,
    /// Who can reach it.
    pub residence: Residence,
}

impl Allocation {
    pub(crate) fn of(object: &Object) -> Self {
        Self {
            name: object.name.trim_matches('`').to_owned(),
            address: object.start,
            len: object.len,
            residence: object.residence,
        }
    }
}

/// An allocation that nothing has written.
pub(crate) fn unwritten(name: &str, len: u64, residence: Residence) -> Result<Object, MemoryError> {
    Ok(Object {
        contents: Contents::of(Byte::UNWRITTEN),
        residence,
        life: Life::Allocated,
        ..Object::new(format!("`{name}`"), len)?
    })
}

impl Device {
    /// A device with no memory and no modules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates unwritten memory, and gives its address. No address is ever given twice.
    pub fn allocate(
        &mut self,
        name: &str,
        len: u64,
        residence: Residence,
    ) -> Result<u64, MemoryError> {
        self.storage.place(unwritten(name, len, residence)?)
    }

    /// The same at a given address, such as the one that pinned memory has on the host.
    pub fn allocate_at(
        &mut self,
        address: u64,
        name: &str,
        len: u64,
        residence: Residence,
    ) -> Result<(), MemoryError> {
        let object = unwritten(name, len, residence)?;
        if !CHOSEN.contains(&address) {
            let name = object.name;
            return Err(MemoryError::Reserved { name, address });
        }
        self.storage.place_at(address, object)
    }

    /// Ends the allocation that starts at an address. A kernel that uses it then has a fault.
    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        if HEAP.contains(&address) {
            let name = self.storage.find(address, 0)?.0.name.clone();
            return Err(MemoryError::NotFreeable { name, address });
        }
        self.storage.free(address)
    }

    /// Ends every allocation and variable, so modules must be loaded again. Their addresses are
    /// not given again.
    pub fn reset(&mut self) {
        self.storage.objects.free_all();
    }

    /// A hash of all live memory, by which to tell that it has changed. It is not for storing.
    pub fn fingerprint(&self) -> u64 {
        let live = self
            .storage
            .objects
            .iter()
            .filter(|it| it.life != Life::Freed);
        let parts = live.map(|it| (it.start, it.len, it.contents.fingerprint()));
        FxBuildHasher.hash_one(Vec::from_iter(parts))
    }

    /// The live allocation or variable that holds an address.
    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        let (object, _) = self.storage.find(address, 0).ok()?;
        (address < object.end()).then(|| Allocation::of(object))
    }

    /// All live allocations and variables, by address.
    pub fn allocations(&self) -> impl Iterator<Item = Allocation> {
        let objects = self.storage.objects.iter();
        (objects.filter(|it| it.life != Life::Freed)).map(Allocation::of)
    }

    /// Reads bytes of one allocation, and says which of them are no results. An uncomputed byte
    /// reads as `0xff`, which makes a NaN of every floating-point number.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<Marks, MemoryError> {
        const CHUNK: usize = 4096;
        let (object, start) = self.storage.find(address, into.len() as u64)?;
        let (mut marks, mut bytes) = (Marks::default(), [Byte::ZERO; CHUNK]);
        for (offset, chunk) in (0..).step_by(CHUNK).zip(into.chunks_mut(CHUNK)) {
            let bytes = &mut bytes[..chunk.len()];
            object.contents.read(start + offset, bytes);
            for ((at, into), &byte) in (offset..).zip(chunk).zip(&*bytes) {
                marks.add(at..at + 1, byte);
                *into = byte.computed().unwrap_or(u8::MAX);
            }
        }
        Ok(marks)
    }

    /// Writes bytes of one allocation.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let (object, offset) = self.storage.find_mut(address, bytes.len() as u64)?;
        (object.contents).write(offset, bytes.iter().map(|&it| Byte::known(it)));
        Ok(())
    }

    /// Copies bytes, which may overlap. Those that are unwritten or uncomputed stay so.
    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Result<(), MemoryError> {
        const CHUNK: usize = 4096;
        let (source, start) = self.storage.find(from, len)?;
        let source = source.contents.clone();
        let (destination, offset) = self.storage.find_mut(to, len)?;
        let mut bytes = [Byte::ZERO; CHUNK];
        for done in (0..len).step_by(CHUNK) {
            let bytes = &mut bytes[..(len - done).min(CHUNK as u64) as usize];
            source.read(start + done, bytes);
            (destination.contents).write(offset + done, bytes.iter().copied());
        }
        Ok(())
    }

    /// Sets bytes of one allocation to one value.
    pub fn fill(&mut self, address: u64, len: u64, byte: u8) -> Result<(), MemoryError> {
        self.storage.fill(address, len, Byte::known(byte))
    }

    /// Places and initialises a module's `.global` and `.const` variables.
    pub fn load(&mut self, module: impl Into<Arc<Module>>) -> Result<ModuleId, LaunchError> {
        let module = module.into();
        let variables = self.storage.load(&module, &[])?;
        Ok(self.add_module(module, variables))
    }

    pub(crate) fn add_module(&mut self, module: Arc<Module>, variables: Variables) -> ModuleId {
        self.modules.push((module, variables));
        ModuleId(self.modules.len() - 1)
    }

    /// A module that has been loaded.
    pub fn module(&self, id: ModuleId) -> &Arc<Module> {
        &self.modules[id.0].0
    }

    /// The `.global` or `.const` variable with this name in the PTX.
    pub fn symbol(&self, id: ModuleId, symbol: &str) -> Option<Allocation> {
        let (_, address) = self.symbols(id).find(|it| it.0 == symbol)?;
        self.allocation(address)
    }

    /// The name and the address of each such variable.
    pub(crate) fn symbols(&self, id: ModuleId) -> impl Iterator<Item = (&str, u64)> {
        let (module, addresses) = &self.modules[id.0];
        let variables = module.variables.iter().zip(addresses);
        (variables.filter(|it| it.0.space != Space::Shared)).map(|it| (&*it.0.symbol, *it.1))
    }

    /// Explores one launch as [`check`](crate::check) does. If some schedule has
    /// [completed](Report::completed), memory then holds the results of the first that did.
    /// Otherwise it is as it was. As on a card, only a cooperative launch can synchronise its grid.
    pub fn launch(
        &mut self,
        id: ModuleId,
        launch: &Launch,
        options: &Options,
    ) -> Result<Report, LaunchError> {
        Ok(self.run(id, launch, options, None)?.0)
    }

    /// The same, for a launch that a programmatic dependent may follow. With the trail of the launch
    /// before it in its stream, it is such a dependent itself: it races with that launch until
    /// `griddepcontrol.wait`.
    pub fn launch_in_stream(
        &mut self,
        id: ModuleId,
        launch: &Launch,
        options: &Options,
        overlapped: Option<&Trail>,
    ) -> Result<(Report, Trail), LaunchError> {
        let mut options = options.clone();
        options.leaves_trail = true;
        self.run(id, launch, &options, overlapped)
    }

    pub(crate) fn run(
        &mut self,
        id: ModuleId,
        launch: &Launch,
        options: &Options,
        overlapped: Option<&Trail>,
    ) -> Result<(Report, Trail), LaunchError> {
        if launch.after.is_some() {
            refuse!("on a device, launch the kernel before by itself, with `launch_in_stream`");
        }
        let (module, variables) = &self.modules[id.0];
        let setup_with = |options: &Options| {
            let mut setup = Setup::new(module, &self.storage, variables, launch, options)?;
            setup.prerequisite = overlapped;
            Ok(setup)
        };
        let setup = setup_with(options)?;
        let (report, aftermath) = explore(&setup, options, setup_with)?;
        let Some(Aftermath {
            memory,
            runtime,
            trail,
            ..
        }) = aftermath
        else {
            return Ok((report, Trail::default()));
        };
        let blocks = runtime.allocated.keys();
        let blocks = Vec::from_iter(blocks.map(|&it| setup.layout.heap.block(it)));
        drop(setup);
        (blocks.into_iter()).for_each(|it| self.storage.objects.insert(it));
        for &address in runtime.freed.keys() {
            self.storage.free(address)?;
        }
        for (address, bytes) in memory.global_bytes() {
            self.storage.objects.write(address, bytes.as_ref());
        }
        Ok((report, trail))
    }
}
