//! The PTX in a fat binary, which holds the device code of one source file for several targets.
//!
//! NVIDIA does not document the layout. It is as nvcc 12 and 13 write it: a header, and then
//! entries, each a header of its own and a payload.

use std::fmt;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use txbarrier_machine::Card;

use super::{int_at, word_at};

pub const HEADER_BYTES: u64 = 16;
const MAGIC: u32 = 0xba55_ed50;
const ENTRY_HEADER_BYTES: usize = 64;
const KIND_PTX: u16 = 1;

const IS_LZ4: u64 = 1 << 13;
const IS_ZSTD: u64 = 1 << 15;
/// As `compute_90a` is.
const IS_FOR_ONE_CARD: u64 = 1 << 20;
/// As `compute_100f` is.
const IS_FOR_ONE_FAMILY: u64 = 1 << 21;

/// The size of the fat binary that starts with this header.
pub fn size(header: &[u8]) -> Result<u64> {
    ensure!(int_at(header, 0) == MAGIC, "it is not a fat binary");
    Ok(HEADER_BYTES.saturating_add(word_at(header, 8)))
}

/// One entry that holds PTX.
pub struct Ptx<'a> {
    /// The target's number, as 90.
    pub arch: u32,
    /// The file that was compiled, if nvcc recorded it.
    pub source: Option<&'a str>,
    flags: u64,
    payload: &'a [u8],
    text_bytes: usize,
}

pub fn entries(binary: &[u8]) -> Result<Vec<Ptx<'_>>> {
    const DAMAGED: &str = "an entry is cut short";
    let mut rest = binary.get(HEADER_BYTES as usize..).context(DAMAGED)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header = rest.get(..ENTRY_HEADER_BYTES).context(DAMAGED)?;
        let field = |offset| int_at(header, offset) as usize;
        let (start, len) = (
            field(4).max(ENTRY_HEADER_BYTES),
            word_at(header, 8) as usize,
        );
        let entry;
        (entry, rest) = rest
            .split_at_checked(start.saturating_add(len))
            .context(DAMAGED)?;
        if field(0) as u16 == KIND_PTX {
            let flags = word_at(header, 40);
            let len = if flags & (IS_LZ4 | IS_ZSTD) == 0 {
                len
            } else {
                field(16)
            };
            let source = entry.get(field(32)..field(32) + field(36));
            entries.push(Ptx {
                arch: int_at(header, 28),
                source: source
                    .and_then(|it| str::from_utf8(it).ok())
                    .filter(|it| !it.is_empty()),
                flags,
                payload: entry[start..].get(..len).context(DAMAGED)?,
                text_bytes: field(56),
            });
        }
    }
    Ok(entries)
}

/// The entry that uses the most of a card.
pub fn best<'e, 'a>(entries: &'e [Ptx<'a>], card: Card) -> Option<&'e Ptx<'a>> {
    let fitting = entries.iter().filter(|it| it.runs_on(card));
    fitting.max_by_key(|it| (it.arch, it.has(IS_FOR_ONE_CARD), it.has(IS_FOR_ONE_FAMILY)))
}

impl Ptx<'_> {
    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    fn runs_on(&self, card: Card) -> bool {
        let (major, minor) = card.capability();
        let oldest = match () {
            () if self.has(IS_FOR_ONE_CARD) => major * 10 + minor,
            () if self.has(IS_FOR_ONE_FAMILY) => major * 10,
            () => 0,
        };
        (oldest..=major * 10 + minor).contains(&self.arch)
    }

    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        if self.has(IS_LZ4) {
            bytes = lz4_flex::decompress(self.payload, self.text_bytes)?;
        } else if self.has(IS_ZSTD) {
            ruzstd::decoding::StreamingDecoder::new(self.payload)?.read_to_end(&mut bytes)?;
        } else {
            bytes.extend(self.payload);
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_end_matches('\0')
            .to_owned())
    }
}

/// Its target, as nvcc names it.
impl fmt::Display for Ptx<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match () {
            () if self.has(IS_FOR_ONE_CARD) => "a",
            () if self.has(IS_FOR_ONE_FAMILY) => "f",
            () => "",
        };
        write!(f, "compute_{}{suffix}", self.arch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: u32, arch: u32, flags: u64, text: &str) -> Vec<u8> {
        let mut payload = match flags & (IS_LZ4 | IS_ZSTD) {
            IS_LZ4 => lz4_flex::compress(text.as_bytes()),
            IS_ZSTD => ruzstd::encoding::compress_to_vec(
                text.as_bytes(),
                ruzstd::encoding::CompressionLevel::Fastest,
            ),
            _ => text.into(),
        };
        let used = payload.len() as u32;
        payload.resize(payload.len().next_multiple_of(8), 0);
        let (padded, len) = (payload.len() as u32, text.len() as u32);
        let header = [
            kind,
            64,
            padded,
            0,
            used,
            0,
            0,
            arch,
            0,
            0,
            flags as u32,
            0,
            0,
            0,
            len,
            0,
        ];
        [header.map(u32::to_le_bytes).concat(), payload].concat()
    }

    fn binary(entries: &[Vec<u8>]) -> Vec<u8> {
        [vec![0; HEADER_BYTES as usize], entries.concat()].concat()
    }

    #[test]
    fn each_card_gets_the_newest_ptx_that_it_can_run() {
        let binary = binary(&[
            entry(1, 75, 0, "turing"),
            entry(2, 80, 0, "machine code"),
            entry(1, 90, IS_FOR_ONE_CARD | IS_ZSTD, "hopper alone"),
            entry(1, 90, IS_LZ4, "hopper and later"),
            entry(1, 103, IS_FOR_ONE_FAMILY, "a later blackwell"),
        ]);
        let entries = entries(&binary).unwrap();
        let text = |card| best(&entries, card).unwrap().text().unwrap();
        assert_eq!(text(Card::Sm80), "turing");
        assert_eq!(text(Card::Sm90), "hopper alone");
        assert_eq!(text(Card::Sm100), "hopper and later");
        assert!(best(&entries[1..], Card::Sm80).is_none());
    }

    #[test]
    fn a_binary_that_is_cut_short_is_an_error() {
        let binary = binary(&[entry(1, 90, IS_LZ4, "some text")]);
        for len in HEADER_BYTES as usize + 1..binary.len() {
            assert!(entries(&binary[..len]).is_err(), "at {len} bytes");
        }
    }
}
