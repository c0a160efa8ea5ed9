//! Threads, warps, blocks and clusters.

use std::ops::Range;

use super::{LaunchError, refuse};
use crate::ptx::ir::Scope;
use crate::{Agent, Card, Dim3, Kernel, Launch, limits};

/// Counts the threads of the grid, block by block. The host thread follows them.
pub(crate) type ThreadId = u32;
/// A block's linear index. The host thread has a block to itself, after the grid's.
pub(crate) type BlockId = u32;

/// The lanes in a warp.
pub(crate) const WARP: u32 = 32;
/// The threads that run a `wgmma` together.
pub(crate) const WARPGROUP: u32 = 4 * WARP;

pub(crate) struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Dim3,
    pub explicit_cluster: bool,
    block_threads: u32,
    /// The cluster and the rank of each block, the host's included.
    seats: Vec<(u32, u32)>,
    /// The blocks of each cluster, by rank.
    clusters: Vec<Vec<BlockId>>,
    host: Option<BlockId>,
}

impl Shape {
    pub fn new(kernel: &Kernel, launch: &Launch, card: Card) -> Result<Self, LaunchError> {
        let asked = launch.cluster.or(kernel.required_cluster);
        let (grid, block, cluster) = (launch.grid, launch.block, asked.unwrap_or_default());
        validate(kernel, card, grid, block, cluster)?;
        if kernel.explicit_cluster && asked.is_none() {
            refuse!("the kernel must be launched in clusters: give the launch a cluster's size");
        }

        let across = grid.zip(cluster, |blocks, size| blocks / size);
        let seat = |block| {
            let index = grid.unflatten(block);
            (
                across.flatten(index.zip(cluster, |at, size| at / size)),
                cluster.flatten(index.zip(cluster, |at, size| at % size)),
            )
        };
        let blocks = grid.count() as u32;
        let mut seats: Vec<_> = (0..blocks).map(seat).collect();
        let mut clusters = vec![Vec::new(); across.count() as usize];
        for (block, &(cluster, _)) in (0..).zip(&seats) {
            clusters[cluster as usize].push(block);
        }
        let host = launch.host_kernel.is_some().then_some(blocks);
        if let Some(host) = host {
            seats.push((clusters.len() as u32, 0));
            clusters.push(vec![host]);
        }
        Ok(Self {
            grid,
            block,
            cluster,
            explicit_cluster: asked.is_some(),
            block_threads: block.count() as u32,
            seats,
            clusters,
            host,
        })
    }

    pub fn threads(&self) -> u32 {
        self.threads_of(self.blocks() - 1).end
    }

    pub fn blocks(&self) -> u32 {
        self.seats.len() as u32
    }

    pub fn clusters(&self) -> u32 {
        self.clusters.len() as u32
    }

    pub fn is_host(&self, block: BlockId) -> bool {
        self.host == Some(block)
    }

    pub fn block_of(&self, thread: ThreadId) -> BlockId {
        thread / self.block_threads
    }

    /// A thread's linear index in its block.
    pub fn index_of(&self, thread: ThreadId) -> u32 {
        thread % self.block_threads
    }

    pub fn lane_of(&self, thread: ThreadId) -> u32 {
        self.index_of(thread) % WARP
    }

    pub fn threads_of(&self, block: BlockId) -> Range<ThreadId> {
        let first = block * self.block_threads;
        first
            ..first
                + if self.is_host(block) {
                    1
                } else {
                    self.block_threads
                }
    }

    /// The aligned group of up to `size` threads that holds `thread`: its warp or its warpgroup.
    pub fn group_of(&self, thread: ThreadId, size: u32) -> Range<ThreadId> {
        let first = thread - self.index_of(thread) % size;
        first..self.threads_of(self.block_of(thread)).end.min(first + size)
    }

    pub fn cluster_of(&self, block: BlockId) -> u32 {
        self.seats[block as usize].0
    }

    pub fn rank_of(&self, block: BlockId) -> u32 {
        self.seats[block as usize].1
    }

    /// The blocks of a cluster, by rank.
    pub fn members(&self, cluster: u32) -> &[BlockId] {
        &self.clusters[cluster as usize]
    }

    pub fn threads_of_cluster(&self, cluster: u32) -> impl Iterator<Item = ThreadId> {
        let members = self.members(cluster).iter();
        members.flat_map(|&block| self.threads_of(block))
    }

    /// The narrowest scope that includes both blocks.
    pub fn distance(&self, a: BlockId, b: BlockId) -> Scope {
        if a == b {
            Scope::Block
        } else if self.is_host(a) || self.is_host(b) {
            Scope::System
        } else if self.cluster_of(a) == self.cluster_of(b) {
            Scope::Cluster
        } else {
            Scope::Device
        }
    }

    pub fn agent(&self, thread: ThreadId) -> Agent {
        self.agent_in(self.block_of(thread), thread)
    }

    /// The same, for a caller that knows the block.
    #[inline]
    pub fn agent_in(&self, block: BlockId, thread: ThreadId) -> Agent {
        if self.is_host(block) {
            return Agent::Host;
        }
        let thread = thread - block * self.block_threads;
        Agent::Thread { block, thread }
    }
}

fn validate(
    kernel: &Kernel,
    card: Card,
    grid: Dim3,
    block: Dim3,
    cluster: Dim3,
) -> Result<(), LaunchError> {
    if [grid, block, cluster].iter().any(|it| it.count() == 0) {
        refuse!("a grid, a block and a cluster are at least 1 in each dimension");
    }
    let most = kernel.max_threads();
    if block.count() > most {
        refuse!(
            "a block of {} threads is too large: this kernel takes at most {most}",
            block.count()
        );
    }
    if block.z > limits::BLOCK_DEPTH {
        refuse!(
            "a block is at most {} threads deep in z, not {}: move the threads to x or y",
            limits::BLOCK_DEPTH,
            block.z
        );
    }
    if let Some(required) = kernel.required_block.filter(|&it| it != block) {
        refuse!("the kernel requires a block of {required}, not {block}");
    }
    if let Some(required) = kernel.required_cluster.filter(|&it| it != cluster) {
        refuse!("the kernel requires a cluster of {required}, not {cluster}");
    }
    let most = (kernel.max_cluster_blocks.map_or(u64::MAX, u64::from)).min(card.cluster_blocks());
    if cluster.count() > most {
        refuse!(
            "a cluster holds at most {most} blocks, not {}",
            cluster.count()
        );
    }
    if grid.zip(cluster, |blocks, size| blocks % size) != (Dim3 { x: 0, y: 0, z: 0 }) {
        refuse!("a grid of {grid} is not a whole number of clusters of {cluster}");
    }
    let threads = grid.count().saturating_mul(block.count());
    if threads > limits::THREADS {
        refuse!(
            "the launch has {threads} threads, and the machine's limit is {}: use a smaller grid",
            limits::THREADS
        );
    }
    Ok(())
}

impl Dim3 {
    pub(crate) fn zip(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            x: combine(self.x, other.x),
            y: combine(self.y, other.y),
            z: combine(self.z, other.z),
        }
    }

    /// The index within this extent that has a linear index.
    pub(crate) fn unflatten(self, linear: u32) -> Self {
        Self {
            x: linear % self.x,
            y: linear / self.x % self.y,
            z: linear / self.x / self.y,
        }
    }

    fn flatten(self, index: Self) -> u32 {
        index.x + self.x * (index.y + self.y * index.z)
    }
}
