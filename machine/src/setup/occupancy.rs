//! How many registers each thread gets, and how many blocks the card holds at once. The figures
//! hold for every [`Card`], and are from CUDA's table of compute capabilities.

use super::layout::static_shared_bytes;
use super::{Features, LaunchError, Layout, Shape, WARP, refuse};
use crate::ptx::flow::Reach;
use crate::{Card, Dim3, Kernel, Launch, Module, Options};

/// A multiprocessor has four register files, each for every fourth warp.
const REGISTER_FILES: u64 = 4;
const REGISTERS_PER_LANE: u64 = 512;
const REGISTER_UNIT: u32 = 8;
const MOST_REGISTERS: u32 = 256;

/// How many blocks of a kernel the card holds at once. Registers count only in a kernel that has
/// `setmaxnreg`, since otherwise ptxas alone knows how many it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The blocks on one multiprocessor. Zero if none fits.
    pub blocks_per_sm: u32,
    /// The clusters on the whole card. A block in no cluster counts as one.
    pub clusters: u32,
    /// The most registers that a thread has at the start, if the PTX bounds them.
    pub registers: Option<u32>,
    /// The size of the kernel's `.shared` variables together.
    pub static_shared_bytes: u64,
}

/// What the machine would admit at once of a launch, whatever its grid and its arguments.
///
/// # Errors
///
/// If the launch names no kernel of the module.
pub fn occupancy(
    module: &Module,
    launch: &Launch,
    options: &Options,
) -> Result<Occupancy, LaunchError> {
    let kernel = module.kernel(launch.kernel.as_deref())?;
    let features = Features::of(module, &Reach::of(module, [kernel]));
    let fixed = static_shared_bytes(module, kernel);
    Ok(Occupancy::new(kernel, features, fixed, launch, options))
}

fn sms(options: &Options) -> u32 {
    options.sms.map_or(options.card.sms(), Into::into)
}

fn warps(block: Dim3) -> u64 {
    block.count().div_ceil(WARP.into())
}

impl Occupancy {
    fn new(
        kernel: &Kernel,
        features: Features,
        static_shared_bytes: u64,
        launch: &Launch,
        options: &Options,
    ) -> Self {
        let (card, warps) = (options.card, warps(launch.block));
        let registers = registers_at_entry(kernel, features);
        // Without `setmaxnreg`, ptxas may use fewer registers than its bound.
        let warps_per_sm = match registers.filter(|_| features.most_registers.is_some()) {
            Some(it) => card
                .warps_per_sm()
                .min(REGISTERS_PER_LANE / u64::from(it) * REGISTER_FILES),
            None => card.warps_per_sm(),
        };
        let shared = (Card::RESERVED_SHARED_BYTES + u64::from(launch.shared_bytes))
            .saturating_add(static_shared_bytes);
        let blocks_per_sm = match (1..=kernel.max_threads()).contains(&launch.block.count()) {
            true => card.blocks_per_sm().min(warps_per_sm / warps),
            false => 0,
        };
        let blocks_per_sm = blocks_per_sm.min(card.shared_bytes_per_sm() / shared);
        let cluster = launch.cluster.or(kernel.required_cluster);
        let clusters = match cluster.unwrap_or_default().count() {
            size if size == 0 || size > card.cluster_blocks() => 0,
            size => u64::from(sms(options)) * blocks_per_sm / size,
        };
        Self {
            blocks_per_sm: blocks_per_sm as u32,
            clusters: clusters.try_into().unwrap_or(u32::MAX),
            registers,
            static_shared_bytes,
        }
    }
}

/// How much of a grid runs at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Residency {
    pub sms: u32,
    /// The clusters of the grid that run at once.
    pub clusters: u32,
    /// Each thread's registers at the start. Absent if the PTX does not bound them, and then
    /// ptxas drops every `setmaxnreg`.
    pub registers: Option<u32>,
}

impl Residency {
    pub fn new(
        kernel: &Kernel,
        shape: &Shape,
        layout: &Layout,
        features: Features,
        launch: &Launch,
        options: &Options,
    ) -> Result<Self, LaunchError> {
        let fixed = layout.total_shared_bytes - layout.dynamic_shared_bytes;
        let occupancy = Occupancy::new(kernel, features, fixed, launch, options);
        let (sms, registers) = (sms(options), occupancy.registers);
        // Too many threads, and too much shared memory, have been refused already.
        if let (0, Some(registers)) = (occupancy.blocks_per_sm, registers) {
            refuse!(
                "a block of {} warps with {registers} registers a thread does not fit on a multiprocessor: lower `.maxnreg`, or launch fewer threads",
                warps(shape.block)
            );
        }
        let capacity = u64::from(occupancy.clusters);
        let wanted = shape.grid.count() / shape.cluster.count();
        if capacity == 0 {
            refuse!(
                "a cluster of {} such blocks does not fit on {sms} multiprocessors: make it smaller",
                shape.cluster.count()
            );
        }
        if launch.cooperative && wanted > capacity {
            refuse!(
                "a cooperative launch of {} blocks does not fit on {sms} multiprocessors, which hold {} of these: launch fewer, and loop over the work",
                shape.grid.count(),
                capacity * shape.cluster.count()
            );
        }
        Ok(Self {
            sms,
            clusters: wanted.min(capacity) as u32,
            registers,
        })
    }
}

/// What ptxas 13.0 gives a kernel that has `setmaxnreg`.
fn registers_at_entry(kernel: &Kernel, features: Features) -> Option<u32> {
    let threads = (kernel.required_block.map(|it| it.count())).or(kernel.max_threads);
    let by_occupancy = threads
        .zip(kernel.min_blocks_per_sm)
        .map(|(threads, blocks)| {
            let warps = threads
                .div_ceil(WARP.into())
                .saturating_mul(blocks.max(1).into());
            (REGISTERS_PER_LANE / warps.div_ceil(REGISTER_FILES)) as u32 / REGISTER_UNIT
                * REGISTER_UNIT
        });
    let bound = [by_occupancy, kernel.max_registers]
        .into_iter()
        .flatten()
        .min()?;
    let wanted = features.most_registers.unwrap_or(MOST_REGISTERS);
    Some(bound.clamp(1, wanted).next_multiple_of(REGISTER_UNIT))
}
