//! The little of the driver's interface that programs use beside the runtime's.

use txbarrier_machine::{TensorMapError, TiledMap};

use super::error::{Answer, Code};
use super::{Context, Words, int_at, word_at};
use crate::diagnostic::Diagnostic;

const MAX_RANK: u32 = 5;

impl Context<'_> {
    /// Finds the newest version of a function, even one that is not covered, which says so if it
    /// is called.
    pub(super) fn get_entry_point(&mut self, name: u64, out: u64, status_out: u64) -> Answer {
        Code::InvalidValue.unless(name != 0)?;
        let name = self.process.read_text(name)?;
        let mut address = None;
        for suffix in ["_v4", "_v3", "_v2", ""] {
            if address.is_none() && name.starts_with("cu") {
                address = self.process.find(&format!("{name}{suffix}"))?;
            }
        }
        if status_out != 0 {
            self.put_int(status_out, address.is_none().into())?;
        }
        self.put_word(out, address.unwrap_or(0))
    }

    pub(super) fn get_driver_error(&mut self, [number, out, ..]: Words) -> Answer {
        let text = self.text(match number as u32 {
            0 => "CUDA_SUCCESS",
            1 => "CUDA_ERROR_INVALID_VALUE",
            101 => "CUDA_ERROR_INVALID_DEVICE",
            _ => "CUDA_ERROR_UNKNOWN",
        })?;
        self.put_word(out, text)
    }

    pub(super) fn encode_tiled(&mut self, words: Words) -> Answer {
        let [
            out,
            element,
            rank,
            address,
            dims,
            strides,
            box_dims,
            element_strides,
            rest @ ..,
        ] = words;
        let [interleave, swizzle, _l2_promotion, fill] = rest.map(|it| it as u32);
        let rank = rank as u32;
        Code::InvalidValue.unless((1..=MAX_RANK).contains(&rank))?;
        // Only Blackwell's swizzles keep chunks together.
        Code::InvalidValue.unless(swizzle < 4 || self.session.options.card.capability().0 >= 10)?;
        let dims = self.get_array(dims, rank, word_at)?;
        let strides = self.get_array(strides, rank - 1, word_at)?;
        let box_dims = self.get_array(box_dims, rank, int_at)?;
        let element_strides = self.get_array(element_strides, rank, int_at)?;
        let encode = || {
            let map = TiledMap {
                element: (element as u32).try_into()?,
                address,
                dims,
                strides,
                box_dims,
                element_strides,
                interleave: interleave.try_into()?,
                swizzle: swizzle.try_into()?,
                fill: fill.try_into()?,
            };
            map.encode()
        };
        match encode() {
            Ok(bytes) => self.put(out, bytes),
            Err(error @ TensorMapError::Invalid(_)) => {
                self.warn(Diagnostic::new(format!(
                    "`cuTensorMapEncodeTiled` fails: {error}"
                )));
                Err(Code::InvalidValue.into())
            }
            Err(error) => Err(Diagnostic::new(format!("the program encodes {error}")).into()),
        }
    }

    fn get_array<T>(
        &mut self,
        pointer: u64,
        count: u32,
        at: fn(&[u8], usize) -> T,
    ) -> Answer<Vec<T>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let bytes = self.get(pointer, u64::from(count) * size_of::<T>() as u64)?;
        Ok(bytes.chunks(size_of::<T>()).map(|it| at(it, 0)).collect())
    }
}
