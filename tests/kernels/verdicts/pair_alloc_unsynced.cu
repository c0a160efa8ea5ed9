// A block pair allocates and frees tensor memory together, with nothing to show that the peer has started
// or has finished allocating. Grid of 2, block of 32.
#include "instructions.cuh"

DEV void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

template <bool FIXED> DEV void body(unsigned* out) {
  __shared__ unsigned slot;
  if (FIXED) cluster_sync();
  asm volatile("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], 32;" :: "r"(sa(&slot)) : "memory");
  tc_before(); __syncthreads(); tc_after();
  unsigned base = slot;
  if (threadIdx.x == 0) out[blockIdx.x] = base;
  __syncwarp();
  if (FIXED) { tc_before(); cluster_sync(); tc_after(); }
  asm volatile("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, 32;" :: "r"(base) : "memory");
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) pair_alloc_unsynced_bad(unsigned* out) { body<false>(out); }
extern "C" __global__ void __cluster_dims__(2, 1, 1) pair_alloc_unsynced_good(unsigned* out) { body<true>(out); }
