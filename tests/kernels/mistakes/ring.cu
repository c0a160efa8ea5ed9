// A warp-specialised product on CUTLASS's barrier classes, with a ring of three stages.
#include <cuda.h>

#include <cute/tensor.hpp>

#include <cute/arch/copy_sm90_tma.hpp>
#include <cutlass/arch/barrier.h>

#include "mistake.cuh"

using namespace cute;
using cutlass::arch::NamedBarrier;

constexpr int rows = 128, columns = 32, slab = 64, stages = 3, steps = 7;
constexpr int producers = 128, consumers = 256;

struct Storage {
  half_t a[stages][rows * slab];
  half_t b[stages][columns * slab];
  cutlass::arch::ClusterTransactionBarrier full[stages];
  cutlass::arch::ClusterBarrier empty[stages];
};

template <int extent>
__device__ auto ring(half_t* start) {
  auto shape = Shape<Int<extent>, Int<slab>, Int<stages>>{};
  return make_tensor(make_smem_ptr(start), tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{}, shape));
}

__device__ void produce(Storage& s, const CUtensorMap* a, const CUtensorMap* b, int mistake) {
  constexpr auto hint = uint64_t(TMA::CacheHintSm90::EVICT_NORMAL);
  constexpr int bytes = sizeof(s.a[0]) + sizeof(s.b[0]);
  auto full = reinterpret_cast<uint64_t*>(s.full);
  for (int step = 0; step < steps; ++step) {
    const int stage = step % stages, lap = step / stages & 1, k = step * slab;
    s.empty[stage].wait(MISTAKE(1, lap, MISTAKE(2, 1, lap ^ 1)));  // mistake 1: waits for parity 1; mistake 2: parity 1 in two laps
    s.full[stage].arrive_and_expect_tx(MISTAKE(3, 2 * bytes, MISTAKE(4, sizeof(s.a[0]), bytes)));  // mistake 3: expect 40960 bytes; mistake 4: is told to expect
    SM90_TMA_LOAD_2D::copy(a, &full[stage], hint, s.a[MISTAKE(5, 0, stage)], k, 0);  // mistake 5:
    SM90_TMA_LOAD_2D::copy(b, &full[MISTAKE(6, 0, stage)], hint, s.b[stage], k, 0);  // mistake 6:
  }
}

__device__ void consume(Storage& s, float* c, int mistake) {
  auto mma = make_tiled_mma(SM90_64x32x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::K>{},
                            Layout<Shape<_2, _1, _1>>{});
  auto slice = mma.get_slice(threadIdx.x - producers);
  auto a = slice.partition_fragment_A(ring<rows>(s.a[0]));
  auto b = slice.partition_fragment_B(ring<columns>(s.b[0]));
  auto out = slice.partition_C(make_tensor(c, Shape<Int<rows>, Int<columns>>{}));
  auto sum = slice.make_fragment_C(out);
  clear(sum);
  for (int step = 0; step < steps; ++step) {
    const int stage = step % stages, lap = step / stages & 1;
    s.full[stage].wait(MISTAKE(7, 0, MISTAKE(8, lap ^ 1, lap)));  // mistake 7: parity 0 in two laps; mistake 8: passes at once
    warpgroup_fence_operand(sum);
    warpgroup_arrive();
    gemm(mma, a(_, _, _, stage), b(_, _, _, stage), sum);
    warpgroup_commit_batch();
    MISTAKE(9, warpgroup_wait<2>(), warpgroup_wait<1>());  // mistake 9: but for the last 2
    if (step > 0) s.empty[MISTAKE(10, stage, (step - 1) % stages)].arrive();  // mistake 10:
  }
  warpgroup_wait<0>();
  warpgroup_fence_operand(sum);
  NamedBarrier::sync(MISTAKE(11, consumers + 32, consumers), 0);  // mistake 11: lacks 1 warp
  copy(sum, out);
}

// check: --block 384 --shared 61488 --arg tensormap:2:448x128:64x128:128 --arg tensormap:2:448x32:64x32:128 --arg buffer:16384
__global__ void product(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                        float* c, int mistake) {
  extern __shared__ __align__(1024) char memory[];
  auto& s = reinterpret_cast<Storage&>(memory);
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < stages; ++stage) {
      s.full[stage].init(MISTAKE(12, 2, 1));  // mistake 12: `full[0]` expects 2 arrivals in each phase, and only 1 thread arrives
      s.empty[stage].init(MISTAKE(13, 2, MISTAKE(14, blockDim.x, consumers)));  // mistake 13: expects 2 arrivals in each phase, and 256 threads arrive; mistake 14: only 256 threads arrive
    }
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  if (threadIdx.x >= producers) consume(s, c, mistake);
  if (threadIdx.x == 0) produce(s, &a, &b, mistake);
}
