//! Copies and fills.

use super::error::{Answer, Code};
use super::{Context, Words};

/// The most bytes that pass between the processes at once.
const CHUNK_BYTES: u64 = 16 << 20;

/// Rows of bytes, at one end of a copy.
#[derive(Clone, Copy)]
struct Rows {
    address: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

impl Rows {
    fn one(address: u64, len: u64) -> Self {
        Self {
            address,
            pitch: len,
            width: len,
            height: 1,
        }
    }

    fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    fn end(self) -> u64 {
        let last = self.pitch.saturating_mul(self.height - 1);
        self.address.saturating_add(last).saturating_add(self.width)
    }

    /// The address and the length of each piece.
    fn pieces(self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.height).flat_map(move |row| {
            let start = self.address + row * self.pitch;
            let offsets = (0..self.width).step_by(CHUNK_BYTES as usize);
            offsets.map(move |offset| (start + offset, CHUNK_BYTES.min(self.width - offset)))
        })
    }
}

impl Context<'_> {
    pub(super) fn memcpy(&mut self, [to, from, len, kind, ..]: Words) -> Answer {
        self.copy(Rows::one(to, len), Rows::one(from, len), kind)
    }

    pub(super) fn memcpy_2d(&mut self, words: Words) -> Answer {
        let [to, to_pitch, from, from_pitch, width, height, kind, ..] = words;
        Code::InvalidPitchValue.unless(width <= to_pitch.min(from_pitch))?;
        let rows = |address, pitch| Rows {
            address,
            pitch,
            width,
            height,
        };
        self.copy(rows(to, to_pitch), rows(from, from_pitch), kind)
    }

    pub(super) fn memcpy_to_symbol(
        &mut self,
        [symbol, from, len, offset, kind, ..]: Words,
    ) -> Answer {
        let to = self.part_of_variable(symbol, offset, len)?;
        self.copy(to, Rows::one(from, len), kind)
    }

    pub(super) fn memcpy_from_symbol(
        &mut self,
        [to, symbol, len, offset, kind, ..]: Words,
    ) -> Answer {
        let from = self.part_of_variable(symbol, offset, len)?;
        self.copy(Rows::one(to, len), from, kind)
    }

    pub(super) fn memset(&mut self, [address, byte, len, ..]: Words) -> Answer {
        self.fill(Rows::one(address, len), byte as u8)
    }

    pub(super) fn memset_2d(&mut self, [address, pitch, byte, width, height, ..]: Words) -> Answer {
        Code::InvalidValue.unless(width <= pitch)?;
        self.fill(
            Rows {
                address,
                pitch,
                width,
                height,
            },
            byte as u8,
        )
    }

    fn part_of_variable(&mut self, symbol: u64, offset: u64, len: u64) -> Answer<Rows> {
        let variable = self.variable(symbol)?;
        Code::InvalidValue.unless(offset.saturating_add(len) <= variable.len)?;
        Ok(Rows::one(variable.address + offset, len))
    }

    /// Rows in an allocation must end there. Only the host's side of a copy may be in none.
    fn ensure_within(&self, rows: Rows, is_for_device: bool) -> Answer {
        Code::InvalidValue.unless(match self.device.allocation(rows.address) {
            Some(allocation) => rows.end() <= allocation.address + allocation.len,
            None => !is_for_device && rows.address != 0,
        })
    }

    fn copy(&mut self, to: Rows, from: Rows, kind: u64) -> Answer {
        // By `cudaMemcpyKind`, whose last value leaves it to the addresses.
        let (is_from_device, is_to_device) = match kind as u32 {
            0 | 4 => (false, false),
            1 => (false, true),
            2 => (true, false),
            3 => (true, true),
            _ => return Err(Code::InvalidMemcpyDirection.into()),
        };
        if to.is_empty() {
            return Ok(());
        }
        self.ensure_within(to, is_to_device)?;
        self.ensure_within(from, is_from_device)?;
        let sides = (
            self.is_on_device(from.address),
            self.is_on_device(to.address),
        );
        for ((to, len), (from, _)) in to.pieces().zip(from.pieces()) {
            match sides {
                (true, true) => self.device.copy(to, from, len)?,
                (true, false) => self.process.write(to, &self.read_device(from, len)?)?,
                (false, true) => self.device.write(to, &self.process.read(from, len)?)?,
                (false, false) => {
                    let bytes = self.process.read(from, len)?;
                    self.process.write(to, &bytes)?;
                }
            }
        }
        Ok(())
    }

    fn fill(&mut self, rows: Rows, byte: u8) -> Answer {
        if rows.is_empty() {
            return Ok(());
        }
        self.ensure_within(rows, true)?;
        let is_on_device = self.is_on_device(rows.address);
        for (address, len) in rows.pieces() {
            if is_on_device {
                self.device.fill(address, len, byte)?;
            } else {
                self.process.write(address, &vec![byte; len as usize])?;
            }
        }
        Ok(())
    }
}
