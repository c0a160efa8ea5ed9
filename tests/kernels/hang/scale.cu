#include <cstdio>
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init

using Barrier = cuda::barrier<cuda::thread_scope_block>;

__global__ void scale(float* data, float factor) {
  __shared__ alignas(16) float tile[128];
  __shared__ Barrier full;
  if (threadIdx.x == 0) init(&full, 1);
  __syncthreads();

  if (threadIdx.x == 0) {
    (void)cuda::device::barrier_arrive_tx(full, 1, 2 * sizeof(tile));
    cuda::device::memcpy_async_tx(tile, data, cuda::aligned_size_t<16>(sizeof(tile)), full);
  }
  full.wait_parity(false);
  data[threadIdx.x] = factor * tile[threadIdx.x];
}

int main() {
  float* data;
  cudaMallocManaged(&data, 128 * sizeof(float));
  for (int i = 0; i < 128; ++i) data[i] = i;
  scale<<<1, 128>>>(data, 2);
  cudaDeviceSynchronize();
  std::printf("the last is %g\n", data[127]);
}
