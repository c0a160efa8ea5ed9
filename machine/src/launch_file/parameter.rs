//! The parameters in a launch file.

use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use crate::setup::refuse;
use crate::{
    Argument, Device, Fill, Interleave, LaunchError, Residence, Swizzle, TensorElement,
    TensorMapError, TiledMap,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Parameter {
    Hex(String),
    Pointer {
        buffer: String,
        #[serde(default)]
        offset: u64,
    },
    TensorMap(TensorMap),
    /// One that brings a buffer of its own.
    Argument(Argument),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TensorMap {
    buffer: String,
    #[serde(default)]
    offset: u64,
    element: TensorElement,
    dims: Vec<u64>,
    #[serde(default)]
    strides: Vec<u64>,
    #[serde(rename = "box")]
    box_dims: Vec<u32>,
    element_strides: Option<Vec<u32>>,
    /// Its span in bytes.
    #[serde(default)]
    swizzle: u32,
    #[serde(default)]
    fill: Fill,
}

impl Parameter {
    pub fn of(argument: &Argument) -> Self {
        match argument {
            Argument::Value(bytes) => Self::Hex(hex::encode(bytes)),
            _ => Self::Argument(argument.clone()),
        }
    }

    /// What the kernel's parameter with this index and size receives.
    pub fn argument(
        &self,
        index: usize,
        size: Option<usize>,
        buffers: &[Buffer],
        device: &mut Device,
    ) -> Result<Argument, LaunchError> {
        let pointer = match self {
            Self::Hex(digits) => match hex::decode(digits) {
                Ok(bytes) => return Ok(Argument::Value(bytes)),
                Err(error) => refuse!("it is not hexadecimal: {error}"),
            },
            Self::Argument(argument) => return Ok(argument.clone()),
            Self::Pointer { buffer, offset } => address(buffers, buffer, *offset)?,
            Self::TensorMap(map) => {
                let bytes = map.encode(address(buffers, &map.buffer, map.offset)?);
                let bytes = bytes.map_err(|error| LaunchError(format!("it is {error}")))?;
                if size == Some(bytes.len()) {
                    return Ok(Argument::Value(bytes.into()));
                }
                let name = format!("tensor_map{index}");
                let copy = device.allocate(&name, bytes.len() as u64, Residence::Device)?;
                device.write(copy, &bytes)?;
                copy
            }
        };
        Ok(Argument::Value(pointer.to_le_bytes().into()))
    }
}

impl TensorMap {
    fn encode(&self, address: u64) -> Result<[u8; 128], TensorMapError> {
        let dense = || vec![1; self.dims.len()];
        let map = TiledMap {
            element: self.element,
            address,
            dims: self.dims.clone(),
            strides: self.strides.clone(),
            box_dims: self.box_dims.clone(),
            element_strides: self.element_strides.clone().unwrap_or_else(dense),
            interleave: Interleave::None,
            swizzle: Swizzle::of_span(self.swizzle)?,
            fill: self.fill,
        };
        map.encode()
    }
}

fn address(buffers: &[Buffer], name: &str, offset: u64) -> Result<u64, LaunchError> {
    match Vec::from_iter(buffers.iter().filter(|it| it.name == name))[..] {
        [buffer] if offset <= buffer.len => Ok(buffer.address.expect("it is placed") + offset),
        [&Buffer { len, .. }] => {
            refuse!("offset {offset} is outside `{name}`, which has {len} bytes")
        }
        [] => refuse!("no buffer is named `{name}`"),
        _ => refuse!("several buffers are named `{name}`"),
    }
}
