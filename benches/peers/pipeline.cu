// Copies a buffer through shared memory. ../ours/pipeline.rs fills and compares the buffers.
#include "common.cuh"

// With `PREFETCH`, each fetch also asks for the tile that will take its stage next.
template <bool PREFETCH>
DEVICE void stream(u32 quads, const uint4* from, uint4* to) {
  constexpr u32 QUADS = 128, STAGES = 2;
  using State = cuda::pipeline_shared_state<cuda::thread_scope_block, STAGES>;
  __shared__ alignas(128) uint4 stages[STAGES][QUADS];
  __shared__ alignas(State) char place[sizeof(State)];
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, reinterpret_cast<State*>(place));

  const u32 tiles = quads / QUADS / gridDim.x;
  const auto start = [=](u32 tile) { return (blockIdx.x * tiles + tile) * QUADS; };
  for (u32 fetched = 0, tile = 0; tile < tiles; ++tile) {
    for (; fetched < min(tiles, tile + STAGES); ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % STAGES], from + start(fetched),
                         cuda::aligned_size_t<16>(sizeof stages[0]), pipeline);
      pipeline.producer_commit();
      if (PREFETCH && fetched + STAGES < tiles && threadIdx.x == 0) {
        // Only the newer libcu++ has a function for this.
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + start(fetched + STAGES)),
                     "n"(sizeof stages[0]));
      }
    }
    pipeline.consumer_wait();
    for (u32 quad = threadIdx.x; quad < QUADS; quad += blockDim.x) {
      to[start(tile) + quad] = stages[tile % STAGES][quad];
    }
    pipeline.consumer_release();
  }
}

KERNEL pipeline_libcudacxx(u32 quads, const uint4* from, uint4* to) {
  stream<false>(quads, from, to);
}

KERNEL pipeline_libcudacxx_prefetching(u32 quads, const uint4* from, uint4* to) {
  stream<true>(quads, from, to);
}
