// Prints which of its targets runs.
#include <cstdio>

__global__ void identify(int* out) {
#ifdef __CUDA_ARCH__
  out[0] = __CUDA_ARCH__;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  out[1] = 1;
#endif
}

int main() {
  int* out;
  if (cudaMallocManaged(&out, 2 * sizeof(int)) != cudaSuccess) return 1;
  out[1] = 0;
  identify<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  std::printf("%d%s\n", out[0], out[1] ? ", with the features of one card" : "");
}
