//! Threads, warps, blocks and clusters.

use std::ops::Range;

use super::{LaunchError, refuse};
use crate::options::Part;
use crate::ptx::ir::Scope;
use crate::{Agent, Blocks, Card, Dim3, Kernel, Launch, Options, limits};

/// Counts the threads that run, block by block. The host thread follows them.
pub(crate) type ThreadId = u32;
/// Counts the blocks that run, in the order of their linear indices. The host thread has a block to
/// itself, after those.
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
    /// The blocks that were chosen to run, here or in other parts.
    pub chosen_blocks: u64,
    block_threads: u32,
    /// Of each block, the host's included.
    seats: Vec<Seat>,
    /// The blocks of each cluster in turn, by rank.
    members: Vec<BlockId>,
    host: Option<BlockId>,
}

#[derive(Clone, Copy)]
struct Seat {
    /// The block's linear index in the grid.
    index: u32,
    cluster: u32,
    rank: u32,
}

impl Shape {
    pub fn new(kernel: &Kernel, launch: &Launch, options: &Options) -> Result<Self, LaunchError> {
        let asked = launch.cluster.or(kernel.required_cluster);
        let (grid, block, cluster) = (launch.grid, launch.block, asked.unwrap_or_default());
        validate(kernel, options.card, grid, block, cluster)?;
        if kernel.explicit_cluster && asked.is_none() {
            refuse!("the kernel must be launched in clusters: give the launch a cluster's size");
        }

        let chosen = chosen_clusters(grid, block, cluster, options.only_blocks.as_ref())?;
        let Part { index, count } = options.part.unwrap_or(Part { index: 0, count: 1 });
        let bound = |part: u32| (chosen.len() as u64 * u64::from(part) / u64::from(count)) as usize;
        let mut seats = seats(grid, cluster, &chosen[bound(index)..bound(index + 1)]);
        let mut members = vec![0; seats.len()];
        for (block, seat) in (0..).zip(&seats) {
            members[(seat.cluster * cluster.count() as u32 + seat.rank) as usize] = block;
        }
        let host = launch.host_kernel.is_some().then_some(seats.len() as u32);
        if let Some(host) = host {
            seats.push(Seat {
                index: grid.count() as u32,
                cluster: host / cluster.count() as u32,
                rank: 0,
            });
            members.push(host);
        }
        Ok(Self {
            grid,
            block,
            cluster,
            explicit_cluster: asked.is_some(),
            chosen_blocks: chosen.len() as u64 * cluster.count(),
            block_threads: block.count() as u32,
            seats,
            members,
            host,
        })
    }

    pub fn threads(&self) -> u32 {
        self.threads_of(self.blocks() - 1).end
    }

    pub fn blocks(&self) -> u32 {
        self.seats.len() as u32
    }

    /// The clusters of the grid that run.
    pub fn clusters(&self) -> u32 {
        self.host.unwrap_or(self.blocks()) / self.cluster.count() as u32
    }

    /// About the most threads that are under way at once, unless blocks wait for each other.
    pub fn threads_at_choices(&self) -> u64 {
        limits::THREADS_AT_CHOICES.min(self.threads().into())
    }

    /// A block's linear index in the grid, by which a reader knows it.
    pub fn index_in_grid(&self, block: BlockId) -> u32 {
        self.seats[block as usize].index
    }

    /// The same, of a cluster.
    pub fn cluster_in_grid(&self, cluster: u32) -> u32 {
        cluster_at(
            self.grid,
            self.cluster,
            self.index_in_grid(self.members(cluster)[0]),
        )
    }

    /// The block that a thread of the grid is in.
    pub fn block_of_agent(&self, agent: Agent) -> Option<BlockId> {
        let Agent::Thread { block, .. } = agent else {
            return None;
        };
        Some(self.seats.partition_point(|it| it.index < block) as BlockId)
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
        self.seats[block as usize].cluster
    }

    pub fn rank_of(&self, block: BlockId) -> u32 {
        self.seats[block as usize].rank
    }

    /// The blocks of a cluster, by rank.
    pub fn members(&self, cluster: u32) -> &[BlockId] {
        let size = self.cluster.count() as usize;
        let rest = &self.members[cluster as usize * size..];
        &rest[..size.min(rest.len())]
    }

    /// The two blocks whose ranks differ in the last bit, of which this is one.
    pub fn pair_of(&self, block: BlockId) -> Option<[BlockId; 2]> {
        let (pairs, _) = self.members(self.cluster_of(block)).as_chunks();
        pairs.get(self.rank_of(block) as usize / 2).copied()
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
        let block = self.index_in_grid(block);
        Agent::Thread { block, thread }
    }
}

/// The linear index of the cluster that holds the block with a linear index.
fn cluster_at(grid: Dim3, cluster: Dim3, block: u32) -> u32 {
    let divided = |it: Dim3| it.zip(cluster, |at, size| at / size);
    divided(grid).flatten(divided(grid.unflatten(block)))
}

/// The linear indices of the clusters that are to run, in rising order.
fn chosen_clusters(
    grid: Dim3,
    block: Dim3,
    cluster: Dim3,
    only: Option<&Blocks>,
) -> Result<Vec<u32>, LaunchError> {
    let across = grid.zip(cluster, |blocks, size| blocks / size);
    let most = (limits::THREADS / block.count()).min(limits::BLOCKS);
    let mut clusters: Vec<u32> = match only {
        None => (0..across.count().min(most + 1) as u32).collect(),
        Some(only) => (only.below(grid.count() as u32).take(most as usize + 1))
            .map(|it| cluster_at(grid, cluster, it))
            .collect(),
    };
    let is_cut_short = clusters.len() as u64 > most;
    clusters.sort_unstable();
    clusters.dedup();
    if is_cut_short || clusters.len() as u64 * cluster.count() > most {
        refuse!(
            "the machine runs at most {most} blocks of {} threads: choose some with `--only-blocks`",
            block.count()
        );
    }
    if let Some(only) = only.filter(|_| clusters.is_empty()) {
        refuse!(
            "a grid of {} blocks has none of the blocks {only}",
            grid.count()
        );
    }
    Ok(clusters)
}

/// The blocks of some clusters, in the order of their indices.
fn seats(grid: Dim3, cluster: Dim3, clusters: &[u32]) -> Vec<Seat> {
    let across = grid.zip(cluster, |blocks, size| blocks / size);
    let mut seats = Vec::new();
    for (number, &index) in (0..).zip(clusters) {
        let corner = across.unflatten(index).zip(cluster, |at, size| at * size);
        seats.extend((0..cluster.count() as u32).map(|rank| Seat {
            index: grid.flatten(corner.zip(cluster.unflatten(rank), |at, within| at + within)),
            cluster: number,
            rank,
        }));
    }
    seats.sort_unstable_by_key(|it| it.index);
    seats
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
    if grid.zip(limits::GRID, u32::min) != grid {
        refuse!("a grid is at most {} blocks, not {grid}", limits::GRID);
    }
    if grid.count() > u32::MAX.into() {
        refuse!("a grid of {grid} has more blocks than the 2^32 that the machine can number");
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
