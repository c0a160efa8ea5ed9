// Cooperative groups, from a tile of a warp to the grid.
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "twins.cuh"

// check: --kernel reduce_by_warps --block 64
__global__ void reduce_by_warps() {
  __shared__ int partial[2];
  auto block = cg::this_thread_block();
  auto warp = cg::tiled_partition<32>(block);
  int sum = cg::reduce(warp, int(threadIdx.x), cg::plus<int>());
  if (warp.thread_rank() == 0) partial[warp.meta_group_rank()] = sum;
  faulty ? warp.sync() : block.sync();
  assert(partial[0] + partial[1] == 63 * 64 / 2);  // twin: race.unordered
}

// check: --kernel scan_in_tiles --block 16
__global__ void scan_in_tiles() {
  __shared__ int prefix[16];
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  prefix[threadIdx.x] = cg::inclusive_scan(tile, 1);
  // A vote gathers the tile too, but orders no memory.
  faulty ? void(tile.any(true)) : tile.sync();
  assert(prefix[threadIdx.x | 7] == 8);  // twin: race.unordered
}

// check: --kernel wide_tiles --block 128
__global__ void wide_tiles() {
  __shared__ int slots[128];
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  if (faulty && threadIdx.x >= 96) return;
  slots[threadIdx.x] = threadIdx.x;
  tile.sync();  // twin: deadlock.poll
  assert(slots[threadIdx.x ^ 32] == (threadIdx.x ^ 32));
}

// check: --kernel claim_slots --block 4 --arg buffer:4 --arg buffer:16
__global__ void claim_slots(int* next, int* slots) {
  auto active = cg::coalesced_threads();
  int first = 0;
  if (active.thread_rank() == 0) first = atomicAdd(next, faulty ? 1 : active.size());
  int slot = active.shfl(first, 0) + active.thread_rank();
  slots[slot] = threadIdx.x;  // twin: race.unordered
  __syncthreads();
  assert(slots[0] + slots[1] + slots[2] + slots[3] == 6);
}

// check: --kernel guarded_reverse --block 64 --arg u32:40
__global__ void guarded_reverse(int count) {
  __shared__ int slots[64];
  if (threadIdx.x < count) {
    slots[count - 1 - threadIdx.x] = threadIdx.x;
    if (faulty) __syncthreads();  // twin: ub.aligned-divergence
  }
  __syncthreads();
  if (threadIdx.x < count) assert(slots[threadIdx.x] == count - 1 - threadIdx.x);
}

// check: --kernel group_copy --block 32 --arg buffer:256
__global__ void group_copy(int* data) {
  __shared__ int tiles[2][32];
  fill_with_indices(data, 64);
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, tiles[0], data, sizeof(tiles[0]));
  cg::memcpy_async(block, tiles[1], data + 32, sizeof(tiles[1]));
  cg::wait_prior<1>(block);
  assert(tiles[faulty][neighbor()] == 32 * faulty + neighbor());  // twin: race.in-flight
  cg::wait(block);
}

// check: --kernel read_peer --grid 2 --block 2
__global__ void __cluster_dims__(2) read_peer() {
  __shared__ int rank;
  auto cluster = cg::this_cluster();
  int peer = cluster.block_rank() ^ 1;
  if (threadIdx.x == 0) rank = cluster.block_rank();
  cluster.sync();
  assert(*cluster.map_shared_rank(&rank, peer) == peer);  // twin: ub.exited-block
  if (!faulty) cluster.sync();
}

// check: --kernel send_to_peer --grid 2
__global__ void __cluster_dims__(2) send_to_peer() {
  namespace ptx = cuda::ptx;
  __shared__ uint64_t barrier;
  __shared__ int inbox;
  auto cluster = cg::this_cluster();
  int rank = cluster.block_rank();
  ptx::mbarrier_init(&barrier, 1);
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &barrier,
                                 faulty ? 8 : 4);
  cluster.sync();
  ptx::st_async(cluster.map_shared_rank(&inbox, rank ^ 1), rank,
                cluster.map_shared_rank(&barrier, rank ^ 1));
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire,  // twin: deadlock.bytes
                                        ptx::scope_cluster, &barrier, 0)) {}
  assert(inbox == (rank ^ 1));
  cluster.sync();
}

// check: --kernel whole_grid --grid 2 --block 2 --cooperative --arg buffer:16
__global__ void whole_grid(int* slots) {
  auto grid = cg::this_grid();
  int rank = grid.thread_rank();
  slots[rank] = rank;
  faulty ? __syncthreads() : grid.sync();
  assert(slots[3 - rank] == 3 - rank);  // twin: race.unordered
}
