// libcu++'s barrier, pipeline and atomics, and barriers behind one-line wrappers.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "mistake.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init

using Barrier = cuda::barrier<cuda::thread_scope_block>;
constexpr int width = 64, tiles = 4;

// check: --kernel double_buffer --block 128 --arg buffer:1024
__global__ void double_buffer(int* data, int mistake) {
  __shared__ Barrier ready[2], filled[2];
  __shared__ int buffer[2][width];
  if (threadIdx.x < 2) {
    init(&ready[threadIdx.x], MISTAKE(1, width, blockDim.x));  // mistake 1: 128 threads arrive
    init(&filled[threadIdx.x], blockDim.x);
  }
  __syncthreads();
  const int lane = threadIdx.x % width;
  if (threadIdx.x < width) {
    for (int tile = 0; tile < tiles; ++tile) {
      ready[tile % 2].arrive_and_wait();
      buffer[MISTAKE(2, 0, tile % 2)][lane] = tile;  // mistake 2:
      if (MISTAKE(3, lane == 0, true)) (void)filled[tile % 2].arrive();  // mistake 3: only 65 threads arrive
    }
  } else {
    (void)ready[0].arrive(), (void)ready[1].arrive();
    for (int tile = 0; tile < tiles; ++tile) {
      MISTAKE(15, (void)filled[tile % 2].arrive(), filled[tile % 2].arrive_and_wait());  // mistake 15:
      data[tile * width + lane] = buffer[tile % 2][width - 1 - lane];
      if (tile + 2 < tiles) (void)ready[MISTAKE(4, 0, tile % 2)].arrive();  // mistake 4:
    }
  }
}

// check: --kernel prefetch --block 64 --arg buffer:1024
__global__ void prefetch(int* data, int mistake) {
  __shared__ int ring[2][width];
  auto pipeline = cuda::make_pipeline();
  int sum = 0;
  for (int tile = 0; tile <= tiles; ++tile) {
    pipeline.producer_acquire();
    if (tile < tiles) {
      cuda::memcpy_async(&ring[tile % 2][threadIdx.x], &data[tile * width + threadIdx.x], 4, pipeline);
    }
    if (MISTAKE(16, tile < tiles, true)) pipeline.producer_commit();  // mistake 16: commit
    if (tile == 0) continue;
    MISTAKE(5, cuda::pipeline_consumer_wait_prior<2>(pipeline), cuda::pipeline_consumer_wait_prior<1>(pipeline));  // mistake 5: but for the last 2
    MISTAKE(6, __syncwarp(), __syncthreads());  // mistake 6:
    sum += ring[(tile - 1) % 2][width - 1 - threadIdx.x];
    __syncthreads();
    pipeline.consumer_release();
  }
  data[threadIdx.x] = sum;
}

// check: --kernel hand_over --grid 2 --block 32 --arg buffer:512 --arg buffer:4
__global__ void hand_over(int* data, int* word, int mistake) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(*word);
  if (blockIdx.x == 0) data[threadIdx.x] = 1;
  if (blockIdx.x == 1 && threadIdx.x == 0) {
    while (flag.load(cuda::memory_order_acquire) != 1) {}
  }
  __syncthreads();
  if (blockIdx.x == 1) data[32 + threadIdx.x] = data[threadIdx.x];
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    flag.store(MISTAKE(7, 2, 1), MISTAKE(8, cuda::memory_order_relaxed, cuda::memory_order_release));  // mistake 7: = 2; mistake 8: relaxed
  }
}

__device__ void named_arrive(int id, int count) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count) : "memory");
}

__device__ void named_sync(int id, int count) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count) : "memory");
}

// check: --kernel named --block 128 --arg buffer:256
__global__ void named(int* data, int mistake) {
  __shared__ int tile[width];
  if (threadIdx.x < width) {
    tile[threadIdx.x] = threadIdx.x;
    named_arrive(MISTAKE(9, 2, 1), 128);  // mistake 9: named barrier 2
  } else {
    named_sync(1, 128);
    data[threadIdx.x - width] = tile[threadIdx.x - width];
  }
}

// check: --kernel stages --block 64 --arg buffer:1024
__global__ void stages(int* data, int mistake) {
  __shared__ int ring[2][width];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cooperative_groups::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int tile = 0, fetched = 0; tile < tiles; ++tile) {
    for (; fetched < tiles && fetched < tile + 2; ++fetched) {
      if (MISTAKE(10, threadIdx.x == 0, true)) pipeline.producer_acquire();  // mistake 10: thread 0 begins to wait
      cuda::memcpy_async(block, ring[fetched % 2], &data[fetched * width], sizeof ring[0], pipeline);
      pipeline.producer_commit();
    }
    if (MISTAKE(11, threadIdx.x == width - 1, MISTAKE(12, tile == 0, true))) pipeline.consumer_wait();  // mistake 11: never takes this wait; mistake 12:
    sum += ring[tile % 2][width - 1 - threadIdx.x];
    pipeline.consumer_release();
  }
  data[threadIdx.x] = sum;
}

// check: --kernel reverse --block 64 --arg buffer:256
__global__ void reverse(int* data, int mistake) {
  __shared__ Barrier written;
  __shared__ int tile[width];
  if (threadIdx.x == 0) init(&written, width);
  __syncthreads();
  tile[threadIdx.x] = data[threadIdx.x];
  if (MISTAKE(13, threadIdx.x < 32, MISTAKE(14, threadIdx.x >= 32, true))) written.arrive_and_wait();  // mistake 13:; mistake 14:
  data[threadIdx.x] = tile[width - 1 - threadIdx.x];
}
