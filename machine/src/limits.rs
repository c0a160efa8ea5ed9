//! What the machine refuses, and where it stops. The book states each of these.

/// The threads and the blocks that one launch runs.
pub(crate) const THREADS: u64 = 1 << 28;
pub(crate) const BLOCKS: u64 = 1 << 24;
/// A grid's extent, as on every GPU.
pub(crate) const GRID: crate::Dim3 = crate::Dim3 {
    x: (1 << 31) - 1,
    y: 65_535,
    z: 65_535,
};
/// With this many threads under way, further clusters start only when none of those can move.
pub(crate) const THREADS_AT_CHOICES: u64 = 16_384;
/// Threads in a block, as on every GPU.
pub(crate) const BLOCK_THREADS: u64 = 1_024;
/// A block's extent in z.
pub(crate) const BLOCK_DEPTH: u32 = 64;
/// Constant memory in a module.
pub(crate) const CONSTANT_BYTES: u64 = 64 << 10;
/// The size of one buffer or variable. Bytes that nobody touches cost nothing.
pub(crate) const OBJECT_BYTES: u64 = 1 << 36;
/// Shared and global memory that one schedule touches.
pub(crate) const TOUCHED_BYTES: u64 = 1 << 30;
/// The host memory that holds the registers and stacks of the threads under way.
pub(crate) const STACK_BYTES: u64 = 4 << 30;
/// Nested calls.
pub(crate) const CALL_DEPTH: usize = 256;
/// Asynchronous operations in flight at once.
pub(crate) const IN_FLIGHT: usize = 1 << 16;
/// Work in which no thread exits and no new memory is touched. A plain instruction is one step;
/// see [`cost`].
pub(crate) const STEPS: u64 = 500_000_000;
/// The most writes that a strong access misses.
pub(crate) const LAG: u8 = 16;
/// How often a thread can miss one write. So a poll sees the newest in the end.
pub(crate) const MISSES: usize = 4;
/// What `printf` prints in one schedule. The rest is left out.
pub(crate) const OUTPUT_BYTES: usize = 8 << 20;
/// The findings of one rule that are kept. The rest are counted.
pub(crate) const FINDINGS_PER_RULE: usize = 1_000;

/// The work that `Exploration::Auto` spends on trying to be exhaustive.
pub(crate) const AUTO_WORK: u64 = 400_000_000;
/// The work that `Exploration::Auto` then spends on a sample.
pub(crate) const SAMPLE_WORK: u64 = 100_000_000;
/// The work that it spends at most on running each kind of adversarial schedule once.
pub(crate) const ADVERSARIAL_WORK: u64 = 1_000_000_000;
/// The work that `Exploration::Exhaustive` spends.
pub(crate) const EXHAUSTIVE_WORK: u64 = 10_000_000_000;

/// What things cost in steps, so that budgets follow running time and yet are deterministic.
pub(crate) mod cost {
    /// An instruction that touches shared state.
    pub const SHARED_INSTRUCTION: u64 = 20;
    /// Copying a state and storing its fingerprint, apart from the words hashed.
    pub const STATE: u64 = 500;
    /// A matrix product updates this many sums in one step.
    pub const SUMS_IN_STEP: u64 = 8;
}
