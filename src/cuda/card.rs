//! What a program learns of its one card, and what it sets there.

use txbarrier_machine::Options;

use super::error::{Answer, Code};
use super::{Context, Words};

pub const MEMORY_BYTES: u64 = 80 << 30;
/// The highest `cudaDeviceAttr`.
const LAST_ATTRIBUTE: u32 = 147;

/// Which `cudaDeviceProp` a program was compiled with.
#[derive(Clone, Copy)]
pub enum Layout {
    Cuda12,
    Cuda13,
}

pub struct Settings {
    flags: i32,
    /// By `cudaLimit`: stack, `printf`, heap, nesting, pending launches, L2 fetch, persisting L2.
    limits: [Option<u64>; 7],
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            flags: 0,
            limits: [
                Some(1024),
                Some(8 << 20),
                Some(8 << 20),
                None,
                Some(2048),
                Some(64),
                Some(0),
            ],
        }
    }
}

/// Each attribute that is not zero: its number, its offset in each [`Layout`], and its value.
///
/// The machine has no clocks or caches. Programs divide by those figures, so they get an H200's.
/// It also runs nothing beside a kernel, and so claims neither concurrent kernels nor concurrent
/// access to managed memory.
fn attributes(options: &Options) -> Vec<(u32, [Option<usize>; 2], i32)> {
    let card = options.card;
    let (major, minor) = card.capability();
    let sms = options.sms.map_or(card.sms(), Into::into);
    let sms = sms.try_into().unwrap_or(i32::MAX);
    let per_sm = card.shared_bytes_per_sm() as i32;
    let per_block = card.shared_bytes_per_block() as i32;
    let (threads, blocks) = (32 * card.warps_per_sm() as i32, card.blocks_per_sm() as i32);
    let has_clusters = i32::from(card.cluster_blocks() > 1);
    vec![
        (1, [Some(320), Some(320)], 1024),          // maxThreadsPerBlock
        (2, [Some(324), Some(324)], 1024),          // maxThreadsDim[0]
        (3, [Some(328), Some(328)], 1024),          // maxThreadsDim[1]
        (4, [Some(332), Some(332)], 64),            // maxThreadsDim[2]
        (5, [Some(336), Some(336)], i32::MAX),      // maxGridSize[0]
        (6, [Some(340), Some(340)], 65_535),        // maxGridSize[1]
        (7, [Some(344), Some(344)], 65_535),        // maxGridSize[2]
        (8, [Some(296), Some(296)], 48 << 10),      // sharedMemPerBlock
        (9, [Some(352), Some(352)], 64 << 10),      // totalConstMem
        (10, [Some(308), Some(308)], 32),           // warpSize
        (11, [Some(312), Some(312)], i32::MAX),     // memPitch
        (12, [Some(304), Some(304)], 64 << 10),     // regsPerBlock
        (13, [Some(348), None], 1_980_000),         // clockRate
        (14, [Some(368), Some(368)], 512),          // textureAlignment
        (15, [Some(384), None], 1),                 // deviceOverlap
        (16, [Some(388), Some(384)], sms),          // multiProcessorCount
        (19, [Some(400), Some(392)], 1),            // canMapHostMemory
        (36, [Some(608), None], 3_201_000),         // memoryClockRate
        (37, [Some(612), Some(592)], 6016),         // memoryBusWidth
        (38, [Some(616), Some(596)], 60 << 20),     // l2CacheSize
        (39, [Some(624), Some(604)], threads),      // maxThreadsPerMultiProcessor
        (40, [Some(600), Some(584)], 1),            // asyncEngineCount
        (41, [Some(604), Some(588)], 1),            // unifiedAddressing
        (51, [Some(376), Some(376)], 32),           // texturePitchAlignment
        (75, [Some(360), Some(360)], major as i32), // major
        (76, [Some(364), Some(364)], minor as i32), // minor
        (78, [Some(628), Some(608)], 1),            // streamPrioritiesSupported
        (81, [Some(640), Some(624)], per_sm),       // sharedMemPerMultiprocessor
        (82, [Some(648), Some(632)], 64 << 10),     // regsPerMultiprocessor
        (83, [Some(652), Some(636)], 1),            // managedMemory
        (91, [Some(684), Some(664)], 1),            // canUseHostPointerForRegisteredMem
        (95, [Some(688), Some(668)], 1),            // cooperativeLaunch
        (97, [Some(696), Some(672)], per_block),    // sharedMemPerBlockOptin
        (99, [Some(728), Some(704)], 1),            // hostRegisterSupported
        (106, [Some(712), Some(688)], blocks),      // maxBlocksPerMultiProcessor
        (111, [Some(720), Some(696)], per_sm - per_block), // reservedSharedMemPerBlock
        (115, [Some(744), Some(720)], 1),           // memoryPoolsSupported
        (120, [Some(772), Some(748)], has_clusters), // clusterLaunch
        (127, [None, None], has_clusters),          // tensorMapAccessSupported
    ]
}

pub fn ensure_exists(device: u64) -> Answer {
    Code::InvalidDevice.unless(device as i32 == 0)
}

impl Context<'_> {
    pub(super) fn get_attribute(&mut self, [out, number, device, ..]: Words) -> Answer {
        ensure_exists(device)?;
        Code::InvalidValue.unless((1..=LAST_ATTRIBUTE).contains(&(number as u32)))?;
        let attributes = attributes(&self.session.options);
        let attribute = attributes.iter().find(|it| it.0 == number as u32);
        self.put_int(out, attribute.map_or(0, |it| it.2))
    }

    pub(super) fn get_properties(&mut self, [out, device, ..]: Words, layout: Layout) -> Answer {
        const TOTAL_GLOBAL_MEM: usize = 288;
        ensure_exists(device)?;
        let mut properties = match layout {
            Layout::Cuda12 => vec![0; 1032],
            Layout::Cuda13 => vec![0; 1008],
        };
        let mut set = |offset: usize, bytes: &[u8]| {
            properties[offset..][..bytes.len()].copy_from_slice(bytes);
        };
        set(
            0,
            format!("txbarrier {}", self.session.options.card).as_bytes(),
        );
        set(TOTAL_GLOBAL_MEM, &MEMORY_BYTES.to_le_bytes());
        for (_, offsets, value) in attributes(&self.session.options) {
            if let Some(offset) = offsets[layout as usize] {
                set(offset, &value.to_le_bytes());
            }
        }
        self.put(out, properties)
    }

    pub(super) fn can_access_peer(&mut self, [out, device, peer, ..]: Words) -> Answer {
        ensure_exists(device).and(ensure_exists(peer))?;
        self.put_int(out, 0)
    }

    pub(super) fn get_flags(&mut self, [out, ..]: Words) -> Answer {
        self.put_int(out, self.settings.flags)
    }

    pub(super) fn set_flags(&mut self, [flags, ..]: Words) -> Answer {
        self.settings.flags = flags as i32;
        Ok(())
    }

    pub(super) fn get_limit(&mut self, [out, limit, ..]: Words) -> Answer {
        let value = *self.limit(limit)?;
        self.put_word(out, value)
    }

    pub(super) fn set_limit(&mut self, [limit, value, ..]: Words) -> Answer {
        *self.limit(limit)? = value;
        Ok(())
    }

    fn limit(&mut self, limit: u64) -> Result<&mut u64, Code> {
        let limit = self.settings.limits.get_mut(limit as u32 as usize);
        let limit = limit.ok_or(Code::InvalidValue)?;
        limit.as_mut().ok_or(Code::UnsupportedLimit)
    }

    /// Forgets all but what the program has registered.
    pub(super) fn reset(&mut self) -> Answer {
        self.release_memory()?;
        self.settings = Settings::default();
        self.streams = Default::default();
        self.sticky_error = None;
        self.reload_modules()
    }
}
