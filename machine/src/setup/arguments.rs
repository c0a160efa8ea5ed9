//! Kernel arguments: values, buffers and tensor maps.

use super::{LaunchError, Layout, refuse};
use crate::storage::{Contents, Object};
use crate::tensor_map::TENSOR_MAP_BYTES;
use crate::{
    Argument, Fill, Interleave, Kernel, Residence, Swizzle, TensorElement, TensorMap, TiledMap,
};

/// The buffer under a tensor map, and the map's bytes.
struct Tensor {
    address: u64,
    map: [u8; TENSOR_MAP_BYTES as usize],
}

impl Layout<'_> {
    pub(super) fn pass_arguments(
        &mut self,
        kernel: &Kernel,
        arguments: &[Argument],
        names: &[Option<String>],
    ) -> Result<(), LaunchError> {
        if arguments.len() != kernel.parameters.len() {
            let sizes: Vec<_> = kernel
                .parameter_sizes()
                .map(|size| size.to_string())
                .collect();
            let takes = match sizes.as_slice() {
                [] => "no arguments".to_owned(),
                [size] => format!("1 argument, of {size} bytes"),
                _ => format!("{} arguments, of {} bytes", sizes.len(), sizes.join(", ")),
            };
            refuse!(
                "`{}` takes {takes}, but the launch gives {}",
                kernel.name(),
                arguments.len()
            );
        }
        let name = |index: usize| match names.get(index) {
            Some(Some(name)) => format!("`{name}`"),
            _ => format!("`argument{index}`"),
        };
        let mut tensors = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let tensor = argument.tensor_map();
            let tensor =
                tensor.map(|(map, swizzle)| self.add_tensor(index, name(index), map, swizzle));
            tensors.push(tensor.transpose()?);
        }
        let mut bytes = Vec::new();
        for (index, (argument, parameter)) in arguments.iter().zip(&kernel.parameters).enumerate() {
            let value = self.encode(
                index,
                name(index),
                argument,
                parameter.bytes.into(),
                &tensors,
            )?;
            if value.len() != parameter.bytes as usize {
                refuse!(
                    "argument {index} (from 0) has {} bytes, but that parameter of `{}` has {}",
                    value.len(),
                    kernel.name(),
                    parameter.bytes
                );
            }
            bytes.resize(parameter.offset as usize, 0);
            bytes.extend(value);
        }
        let parameters = holding("the kernel's parameters".to_owned(), &bytes)?;
        self.parameters.add(parameters, 1)?;
        Ok(())
    }

    fn encode(
        &mut self,
        index: usize,
        name: String,
        argument: &Argument,
        size: u64,
        tensors: &[Option<Tensor>],
    ) -> Result<Vec<u8>, LaunchError> {
        let pointer = match argument {
            Argument::Value(bytes) => return Ok(bytes.clone()),
            Argument::Buffer {
                len,
                contents,
                residence,
            } => self.add_buffer(index, name, *len, contents, *residence)?,
            Argument::TensorData(map) => match tensors.get(*map).and_then(Option::as_ref) {
                Some(tensor) => tensor.address,
                None => refuse!(
                    "argument {index} points into the tensor of argument {map}, which is not a tensor map"
                ),
            },
            Argument::TensorMap(_) | Argument::SwizzledTensorMap(..) => {
                let map = &tensors[index]
                    .as_ref()
                    .expect("tensors are placed first")
                    .map;
                if size == TENSOR_MAP_BYTES {
                    return Ok(map.to_vec());
                }
                let name = format!("the tensor map of argument {index}");
                self.global.add(holding(name, map)?, 1)?
            }
        };
        Ok(pointer.to_le_bytes().to_vec())
    }

    fn add_buffer(
        &mut self,
        index: usize,
        name: String,
        len: u64,
        contents: &[u8],
        residence: Residence,
    ) -> Result<u64, LaunchError> {
        if contents.len() as u64 > len {
            refuse!(
                "argument {index} is a buffer of {len} bytes with {} bytes of contents",
                contents.len()
            );
        }
        let buffer = Object {
            contents: Contents::starting_with(contents),
            residence,
            ..Object::new(name, len)?
        };
        let address = self.global.add(buffer, 1)?;
        self.buffers.push((address, len));
        Ok(address)
    }

    /// Adds a zeroed, dense tensor.
    fn add_tensor(
        &mut self,
        index: usize,
        name: String,
        geometry: &TensorMap,
        swizzle: Swizzle,
    ) -> Result<Tensor, LaunchError> {
        let element = match geometry.element_bytes {
            1 => TensorElement::U8,
            2 => TensorElement::U16,
            4 => TensorElement::U32,
            8 => TensorElement::U64,
            _ => refuse!(
                "argument {index} is not a valid tensor map, in which an element has 1, 2, 4 or 8 bytes"
            ),
        };
        let strides = geometry
            .dims
            .iter()
            .scan(u64::from(element.bytes()), |bytes, &size| {
                *bytes = bytes.saturating_mul(size);
                Some(*bytes)
            });
        let mut strides: Vec<u64> = strides.collect();
        let len = strides.pop().unwrap_or(0);
        let address = self.add_buffer(index, name, len, &[], Residence::Device)?;
        let map = TiledMap {
            element,
            address,
            dims: geometry.dims.clone(),
            strides,
            box_dims: geometry.box_dims.clone(),
            element_strides: vec![1; geometry.dims.len()],
            interleave: Interleave::None,
            swizzle,
            fill: Fill::Zero,
        };
        match map.encode_untyped() {
            Ok(map) => Ok(Tensor { address, map }),
            Err(error) => refuse!("argument {index} is {error}"),
        }
    }
}

fn holding(name: String, bytes: &[u8]) -> Result<Object, LaunchError> {
    Ok(Object {
        contents: Contents::starting_with(bytes),
        ..Object::new(name, bytes.len() as u64)?
    })
}
