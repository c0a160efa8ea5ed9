//! The memory in a launch file.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::device::unwritten;
use crate::ptx::ir::Space;
use crate::setup::refuse;
use crate::storage::{CONSTANTS, Contents, Life};
use crate::value::Byte;
use crate::{Device, LaunchError, Module, ModuleId, Residence};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    pub name: String,
    pub len: u64,
    pub address: Option<u64>,
    #[serde(default)]
    residence: Residence,
    /// The module's variable that it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<String>,
    #[serde(default)]
    unwritten: Vec<(u64, u64)>,
    #[serde(default)]
    uncomputed: Vec<(u64, u64)>,
    /// Its first bytes in base64. The rest are zero.
    #[serde(default)]
    data: String,
}

impl Buffer {
    fn empty(name: String, len: u64, address: u64, residence: Residence) -> Self {
        Self {
            name,
            len,
            address: Some(address),
            residence,
            symbol: None,
            unwritten: Vec::new(),
            uncomputed: Vec::new(),
            data: String::new(),
        }
    }

    /// With what a device holds at its address. Nothing has written one that a kernel has freed.
    pub fn filled_from(mut self, device: &Device) -> Self {
        let address = self.address.expect("it is on the device");
        let Ok((object, _)) = device.storage.find(address, self.len) else {
            self.unwritten = vec![(0, self.len)];
            return self;
        };
        let (end, rest) = match object.contents.tail() {
            (end, rest @ (Byte::ZERO | Byte::UNWRITTEN)) => (end.min(self.len), rest),
            (_, rest) => (self.len, rest),
        };
        let mut bytes = vec![0; end as usize];
        let mut marks = device.read(address, &mut bytes).expect("it was just found");
        marks.add(end..self.len, rest);
        let used = bytes.iter().rposition(|&it| it != 0).map_or(0, |it| it + 1);
        self.data = BASE64_STANDARD.encode(&bytes[..used]);
        [self.unwritten, self.uncomputed] = [marks.unwritten, marks.uncomputed]
            .map(|ranges| ranges.into_iter().map(|it| (it.start, it.end)).collect());
        self
    }

    fn contents(&self) -> Result<Contents, LaunchError> {
        let Self { name, len, .. } = self;
        let bytes = match BASE64_STANDARD.decode(&self.data) {
            Ok(bytes) if bytes.len() as u64 <= *len => bytes,
            Ok(bytes) => refuse!("`{name}` has {len} bytes, and its data {}", bytes.len()),
            Err(error) => refuse!("the data of `{name}` is not base64: {error}"),
        };
        // A large allocation is often unwritten but for its start, and must then cost nothing.
        let mut contents = match self.unwritten.last() {
            Some(&(start, end)) if end == *len && start < len / 2 => {
                let mut contents = Contents::of(Byte::UNWRITTEN);
                contents.fill(0, start, Byte::ZERO);
                contents
            }
            _ => Contents::of(Byte::ZERO),
        };
        contents.write(0, bytes.into_iter().map(Byte::known));
        for (ranges, byte) in [
            (&self.unwritten, Byte::UNWRITTEN),
            (&self.uncomputed, Byte::UNCOMPUTED),
        ] {
            for &(start, end) in ranges {
                if start > end || end > *len {
                    refuse!("[{start}, {end}] is no range of `{name}`, which has {len} bytes");
                }
                contents.fill(start, end - start, byte);
            }
        }
        Ok(contents)
    }

    fn place_at(&self, device: &mut Device, address: u64) -> Result<(), LaunchError> {
        let mut object = unwritten(&self.name, self.len, self.residence)?;
        if self.symbol.is_some() {
            object.life = Life::Static;
        }
        Ok(device.storage.place_at(address, object)?)
    }
}

pub(super) fn capture(device: &Device, module: ModuleId) -> Vec<Buffer> {
    let symbols: FxHashMap<_, _> = device.symbols(module).map(|it| (it.1, it.0)).collect();
    let buffers = device.allocations().map(|it| Buffer {
        symbol: symbols.get(&it.address).map(|&it| it.to_owned()),
        ..Buffer::empty(it.name, it.len, it.address, it.residence)
    });
    buffers.map(|it| it.filled_from(device)).collect()
}

/// A device with the buffers and the module. Gives the buffers back with their addresses alone.
pub(super) fn restore(
    buffers: &[Buffer],
    module: Arc<Module>,
) -> Result<(Device, ModuleId, Vec<Buffer>), LaunchError> {
    let (mut device, variables) = (Device::new(), variables(buffers, &module)?);
    // Those with an address come first, so that the others keep clear of them.
    let mut placed = vec![None; module.variables.len()];
    for (buffer, variable) in buffers.iter().zip(&variables) {
        if let Some(address) = buffer.address {
            buffer.place_at(&mut device, address)?;
            variable.iter().for_each(|&it| placed[it] = Some(address));
        }
    }
    let addresses = device.storage.load(&module, &placed)?;
    let mut restored = Vec::new();
    for (buffer, variable) in buffers.iter().zip(variables) {
        let Buffer { name, len, .. } = buffer;
        let address = match buffer.address.or(variable.map(|it| addresses[it])) {
            Some(address) => address,
            None => device.allocate(name, *len, buffer.residence)?,
        };
        device.storage.find_mut(address, *len)?.0.contents = buffer.contents()?;
        restored.push(Buffer {
            symbol: buffer.symbol.clone(),
            ..Buffer::empty(name.clone(), *len, address, buffer.residence)
        });
    }
    let id = device.add_module(module, addresses);
    Ok((device, id, restored))
}

/// The index of the variable that each buffer is. Variables of one name are taken in order.
fn variables(buffers: &[Buffer], module: &Module) -> Result<Vec<Option<usize>>, LaunchError> {
    let variables = module.variables.iter().enumerate();
    let mut left: Vec<_> = variables.filter(|it| it.1.space != Space::Shared).collect();
    let variable = |buffer: &Buffer| {
        let Some(symbol) = &buffer.symbol else {
            return Ok(None);
        };
        let Some(position) = left.iter().position(|it| it.1.symbol == *symbol) else {
            refuse!("the PTX has no global or constant variable `{symbol}`, or it is given twice");
        };
        let (index, variable) = left.remove(position);
        if variable.bytes != buffer.len {
            let (bytes, len) = (variable.bytes, buffer.len);
            refuse!("`{symbol}` has {bytes} bytes in the PTX, and {len} in the file's memory");
        }
        if let Some(address) = buffer.address
            && CONSTANTS.contains(&address) != (variable.space == Space::Const)
        {
            refuse!("`{symbol}` cannot lie at {address:#x}, which is in another state space");
        }
        Ok(Some(index))
    };
    buffers.iter().map(variable).collect()
}
