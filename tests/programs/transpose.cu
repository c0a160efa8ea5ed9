// Loads a swizzled tile through a tensor map that stands in a struct. The tile hangs over the
// tensor's edge, and the tensor's rows are padded. It calls the driver's library directly.
#include <cassert>
#include <cstdio>

#include <cuda.h>
#include <cuda/barrier>

#pragma nv_diag_suppress static_var_with_dynamic_init

constexpr int side = 32, rows = 20, pitch = 40;

struct Job {
  CUtensorMap source;
  int* out;
};

__global__ void transpose(const __grid_constant__ Job job) {
  __shared__ alignas(1024) int tile[side][side];
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  if (threadIdx.x == 0) {
    init(&full, 1);
    cuda::device::experimental::fence_proxy_async_shared_cta();
    (void)cuda::device::barrier_arrive_tx(full, 1, sizeof tile);
    cuda::device::experimental::cp_async_bulk_tensor_2d_global_to_shared(tile, &job.source, 0, 0, full);
  }
  __syncthreads();
  full.wait_parity(false);
  const int row = threadIdx.x;
  for (int column = 0; column < side; ++column) {
    job.out[column * side + row] = tile[row][column ^ row % 8 * 4];
  }
}

int main() {
  Job job;
  int* source;
  cudaMallocManaged(&source, rows * pitch * sizeof(int));
  cudaMallocManaged(&job.out, side * side * sizeof(int));
  for (int i = 0; i < rows * pitch; ++i) source[i] = i + 1;

  const cuuint64_t extents[] = {side, rows}, row_bytes = pitch * sizeof(int);
  const cuuint32_t box[] = {side, side}, strides[] = {1, 1};
  const CUresult encoded = cuTensorMapEncodeTiled(
      &job.source, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, source, extents, &row_bytes, box, strides,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  assert(encoded == CUDA_SUCCESS);
  transpose<<<1, side>>>(job);
  cudaDeviceSynchronize();

  int wrong = 0;
  for (int i = 0; i < side * side; ++i) {
    const int row = i % side, column = i / side;
    wrong += job.out[i] != (row < rows ? source[row * pitch + column] : 0);
  }
  std::printf("%d wrong\n", wrong);
}
