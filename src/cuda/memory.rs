//! Allocations, and the memory that both the host and the device touch.
//!
//! Pinned, registered and managed memory has one address on both sides. The program's copy is the
//! true one, except during a launch: changes go to the device before it, and come back after it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use txbarrier_machine::{Allocation, Residence};
use txbarrier_runtime::Process;

use super::card::{self, MEMORY_BYTES};
use super::error::{Answer, Code};
use super::{Context, Words};
use crate::diagnostic::Diagnostic;
use crate::report::counted;

const PITCH_ALIGNMENT: u64 = 512;
/// A multiple of every host's page size.
const PAGE_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Memory {
    allocations: u64,
    /// The size of each live allocation of device memory.
    on_device: BTreeMap<u64, u64>,
    mirrors: BTreeMap<u64, Mirror>,
    /// The pages that the process has mapped for `__managed__` variables.
    variable_pages: BTreeSet<u64>,
}

/// Memory that both sides touch.
struct Mirror {
    origin: Origin,
    /// What both held when they last agreed.
    agreed: Vec<u8>,
}

impl Mirror {
    /// Frees the pages that were mapped for it. A stale pointer then reaches no later allocation.
    fn retire(&self, address: u64, process: &mut Process) -> Answer {
        if matches!(self.origin, Origin::Pinned | Origin::Managed) {
            let len = self.agreed.len() as u64;
            process.retire(address - PAGE_BYTES, len + 2 * PAGE_BYTES)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Pinned,
    Registered,
    Managed,
    Variable,
}

impl Memory {
    fn name(&mut self, call: &str) -> String {
        self.allocations += 1;
        format!("{call} #{}", self.allocations)
    }

    fn origin(&self, address: u64) -> Option<Origin> {
        let (start, mirror) = self.mirrors.range(..=address).next_back()?;
        (address - start < mirror.agreed.len() as u64).then_some(mirror.origin)
    }

    fn free_bytes(&self) -> u64 {
        MEMORY_BYTES - self.on_device.values().sum::<u64>()
    }
}

impl Context<'_> {
    /// Whether an address is in memory that the host cannot touch.
    pub(super) fn is_on_device(&self, address: u64) -> bool {
        self.device.allocation(address).is_some() && self.memory.origin(address).is_none()
    }

    pub(super) fn malloc(&mut self, call: &str, [out, len, ..]: Words) -> Answer {
        self.allocate(call, out, len)
    }

    pub(super) fn malloc_pitch(
        &mut self,
        call: &str,
        [out, pitch_out, width, height, ..]: Words,
    ) -> Answer {
        let pitch = width
            .checked_next_multiple_of(PITCH_ALIGNMENT)
            .unwrap_or(u64::MAX);
        self.put_word(pitch_out, pitch)?;
        self.allocate(call, out, pitch.saturating_mul(height))
    }

    fn allocate(&mut self, call: &str, out: u64, len: u64) -> Answer {
        self.put_word(out, 0)?;
        Code::MemoryAllocation.unless(len <= self.memory.free_bytes())?;
        if len == 0 {
            return Ok(());
        }
        let name = self.memory.name(call);
        let address = self.device.allocate(&name, len, Residence::Device)?;
        self.memory.on_device.insert(address, len);
        self.put_word(out, address)
    }

    pub(super) fn malloc_shared(
        &mut self,
        call: &str,
        [out, len, ..]: Words,
        residence: Residence,
    ) -> Answer {
        self.put_word(out, 0)?;
        Code::MemoryAllocation.unless(len <= self.memory.free_bytes())?;
        if len == 0 {
            return Ok(());
        }
        // A page on each side belongs to no allocation, so that an overrun reaches no neighbour.
        let pages = self.process.map(None, len + 2 * PAGE_BYTES)?;
        let address = pages.ok_or(Code::MemoryAllocation)? + PAGE_BYTES;
        let origin = match residence {
            Residence::Managed => Origin::Managed,
            _ => Origin::Pinned,
        };
        self.mirror(call, address, len, residence, origin)?;
        self.put_word(out, address)
    }

    pub(super) fn register_host(&mut self, call: &str, [address, len, ..]: Words) -> Answer {
        Code::InvalidValue.unless(address != 0 && len != 0)?;
        let mut within = self
            .memory
            .mirrors
            .range(address..address.saturating_add(len));
        let is_new = within.next().is_none() && self.memory.origin(address).is_none();
        Code::HostMemoryAlreadyRegistered.unless(is_new)?;
        self.mirror(call, address, len, Residence::Mapped, Origin::Registered)
    }

    /// What the host writes cannot be told from what was there, so all of it counts as written.
    fn mirror(
        &mut self,
        call: &str,
        address: u64,
        len: u64,
        residence: Residence,
        origin: Origin,
    ) -> Answer {
        let name = self.memory.name(call);
        self.device.allocate_at(address, &name, len, residence)?;
        self.device.fill(address, len, 0)?;
        let agreed = vec![0; len as usize];
        self.memory
            .mirrors
            .insert(address, Mirror { origin, agreed });
        Ok(())
    }

    /// Gives the host a `__managed__` variable, at the address that it has on the device.
    pub(super) fn mirror_variable(&mut self, variable: &Allocation) -> Answer {
        let (address, len) = (variable.address, variable.len);
        for page in (address / PAGE_BYTES * PAGE_BYTES..address + len).step_by(PAGE_BYTES as usize)
        {
            if self.memory.variable_pages.insert(page)
                && self.process.map(Some(page), PAGE_BYTES)? != Some(page)
            {
                let name = &variable.name;
                let why =
                    format!("the program's own memory is at {page:#x}, where `{name}` must be");
                let why = Diagnostic::new(why).help("allocate it with `cudaMallocManaged`");
                return Err(why.into());
            }
        }
        let agreed = self.read_device(address, len)?;
        self.process.write(address, &agreed)?;
        let origin = Origin::Variable;
        self.memory
            .mirrors
            .insert(address, Mirror { origin, agreed });
        Ok(())
    }

    pub(super) fn free(&mut self, [address, ..]: Words) -> Answer {
        match self.memory.on_device.remove(&address) {
            Some(_) => Ok(self.device.free(address)?),
            None if address == 0 => Ok(()),
            None => self.end_mirror(address, Origin::Managed, Code::InvalidValue),
        }
    }

    pub(super) fn free_host(&mut self, [address, ..]: Words) -> Answer {
        match address {
            0 => Ok(()),
            _ => self.end_mirror(address, Origin::Pinned, Code::InvalidValue),
        }
    }

    pub(super) fn unregister_host(&mut self, [address, ..]: Words) -> Answer {
        self.end_mirror(address, Origin::Registered, Code::HostMemoryNotRegistered)
    }

    fn end_mirror(&mut self, address: u64, origin: Origin, otherwise: Code) -> Answer {
        let mirror = self.memory.mirrors.get(&address);
        let mirror = mirror.filter(|it| it.origin == origin).ok_or(otherwise)?;
        mirror.retire(address, &mut self.process)?;
        self.memory.mirrors.remove(&address);
        Ok(self.device.free(address)?)
    }

    pub(super) fn release_memory(&mut self) -> Answer {
        self.device.reset();
        self.memory.on_device.clear();
        for (address, mirror) in std::mem::take(&mut self.memory.mirrors) {
            mirror.retire(address, &mut self.process)?;
        }
        Ok(())
    }

    /// A prefetch or advice changes only speed, but is not for device memory or past an end.
    pub(super) fn advise(&self, [address, len, ..]: Words) -> Answer {
        let within = self.device.allocation(address);
        let fits = within.is_none_or(|it| len <= it.address + it.len - address);
        Code::InvalidValue.unless(address != 0 && fits && !self.is_on_device(address))
    }

    pub(super) fn get_device_pointer(&mut self, [out, address, ..]: Words) -> Answer {
        Code::InvalidValue.unless(self.memory.origin(address).is_some())?;
        self.put_word(out, address)
    }

    pub(super) fn get_pointer_attributes(&mut self, [out, address, ..]: Words) -> Answer {
        const NO_DEVICE: u64 = (-2_i32 as u32 as u64) << 32;
        // The `cudaMemoryType` with the device above it, the device's pointer, and the host's.
        let fields = match self.memory.origin(address) {
            Some(Origin::Pinned | Origin::Registered) => [1, address, address],
            Some(Origin::Managed | Origin::Variable) => [3, address, address],
            None if self.is_on_device(address) => [2, address, 0],
            None => [NO_DEVICE, 0, address],
        };
        self.put(out, fields.map(u64::to_le_bytes).concat())
    }

    pub(super) fn get_memory_info(&mut self, [free_out, total_out, ..]: Words) -> Answer {
        for (out, bytes) in [
            (free_out, self.memory.free_bytes()),
            (total_out, MEMORY_BYTES),
        ] {
            if out != 0 {
                self.put_word(out, bytes)?;
            }
        }
        Ok(())
    }

    pub(super) fn get_pool(&mut self, [out, device, ..]: Words) -> Answer {
        const THE_POOL: u64 = 1;
        card::ensure_exists(device)?;
        self.put_word(out, THE_POOL)
    }

    /// Reads what is about to reach the host, and warns if some of it is not a result.
    pub(super) fn read_device(&self, address: u64, len: u64) -> Answer<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        let marks = self.device.read(address, &mut bytes)?;
        for (ranges, which, effect) in [
            (
                marks.uncomputed,
                "the machine did not compute",
                "each reads as 0xff, so the program's check of its result may fail",
            ),
            (
                marks.unwritten,
                "nothing wrote, or that come from such bytes",
                "on a card they may hold anything, which is harmless only if the host ignores them",
            ),
        ] {
            let (Some(first), Some(within)) = (ranges.first(), self.device.allocation(address))
            else {
                continue;
            };
            let count: u64 = ranges.iter().map(|it| it.end - it.start).sum();
            let (count, name) = (counted(count as usize, "byte"), within.name);
            let offset = address + first.start - within.address;
            self.warn(
                Diagnostic::new(format!("the host gets bytes of `{name}` that {which}"))
                    .note(format!("{count}, the first at offset {offset}"))
                    .note(effect),
            );
        }
        Ok(bytes)
    }

    pub(super) fn send_mirrors(&mut self) -> Answer {
        for (&address, mirror) in &mut self.memory.mirrors {
            let now = self.process.read(address, mirror.agreed.len() as u64)?;
            for run in differences(&mirror.agreed, &now) {
                self.device.write(address + run.start as u64, &now[run])?;
            }
            mirror.agreed = now;
        }
        Ok(())
    }

    /// Writes only what the kernel changed, since another thread of the host may be using the rest.
    pub(super) fn fetch_mirrors(&mut self) -> Answer {
        let mut mirrors = std::mem::take(&mut self.memory.mirrors);
        for (&address, mirror) in &mut mirrors {
            let now = self.read_device(address, mirror.agreed.len() as u64)?;
            for run in differences(&mirror.agreed, &now) {
                self.process.write(address + run.start as u64, &now[run])?;
            }
            mirror.agreed = now;
        }
        self.memory.mirrors = mirrors;
        Ok(())
    }
}

/// The runs of bytes in which two slices of one length differ.
fn differences<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut end = if old == new { old.len() } else { 0 };
    std::iter::from_fn(move || {
        let start = (end..old.len()).find(|&at| old[at] != new[at])?;
        end = (start..old.len())
            .find(|&at| old[at] == new[at])
            .unwrap_or(old.len());
        Some(start..end)
    })
}
