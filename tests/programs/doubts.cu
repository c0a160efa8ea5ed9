// Breaks a contested rule, and leaves a result that PTX does not define.
#include <cuda/atomic>

__global__ void doubt(unsigned char* byte, int* quotient, int divisor) {
  cuda::atomic_ref<unsigned char, cuda::thread_scope_block> flag(*byte);
  if (threadIdx.x == 0) {
    flag.fetch_add(1);
  } else {
    *quotient = (7 + flag.load()) / divisor;
  }
}

int main() {
  int *device, host[2];
  cudaMalloc(&device, sizeof host);
  cudaMemset(device, 0, sizeof host);
  doubt<<<1, 2>>>(reinterpret_cast<unsigned char*>(device), device + 1, 0);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
}
