// Makes the mistake that its argument names.
#include <algorithm>
#include <cassert>
#include <cooperative_groups.h>
#include <cstring>
#include <unistd.h>

__global__ void set(int* words, int index) { words[index + blockIdx.x] = 1; }
__global__ void add(int* word) { atomicAdd(word, 1); }
__global__ void rotate(int* to, int* from) { to[blockIdx.x] = from[(blockIdx.x + 1) % gridDim.x]; }
__global__ void meet() { cooperative_groups::this_grid().sync(); }

// Once it is armed, it fails if block 1 comes first.
__global__ void overtake(int* flag, int* is_armed) {
  if (!*is_armed) return;
  if (blockIdx.x == 0) atomicExch(flag, 1);
  else assert(atomicAdd(flag, 0));
}

int main(int, char** arguments) {
  auto is = [&](const char* name) { return !strcmp(arguments[1], name); };
  int *first, *second, *managed, *next, *pinned[2], host[4];
  cudaMalloc(&first, 8);
  cudaMalloc(&second, 8);
  cudaMallocManaged(&managed, 4096);
  if (is("freed")) cudaFree(managed);
  if (is("reset")) cudaDeviceReset(), cudaMalloc(&second, 8);
  cudaMallocManaged(&next, 4096);
  cudaMallocHost(&pinned[0], 4096);
  cudaMallocHost(&pinned[1], 4096);

  if (is("overrun")) set<<<1, 1>>>(std::min(managed, next), 1024);
  if (is("pinned")) set<<<1, 1>>>(std::min(pinned[0], pinned[1]), 1024);
  if (is("freed")) set<<<1, 1>>>(managed, 0);
  if (is("reset")) set<<<1, 1>>>(first, 0);
  if (is("grid")) meet<<<2, 1>>>();
  if (is("huge")) cudaMalloc(&first, 70ul << 30), set<<<1, 1>>>(first, 0);
  if (is("sleep")) sleep(600);
  if (is("chain")) set<<<2, 1>>>(first, 0), rotate<<<2, 1>>>(second, first);
  if (is("unwritten")) {
    add<<<1, 1>>>(first);
    cudaMemcpy(host, first, 4, cudaMemcpyDefault);
  }
  if (is("repeat")) {
    cudaMemset(first, 0, 8);
    for (int round = 0; round < 3; round++) overtake<<<2, 1>>>(first, first + 1);
    cudaMemset(first + 1, 1, 4);
    overtake<<<2, 1>>>(first, first + 1);
  }
  if (is("calls")) {
    set<<<1, 1>>>(first, 0);
    cudaMemcpy(first, host, sizeof host, cudaMemcpyDefault);
    cudaMemLocation device{cudaMemLocationTypeDevice, 0};
    assert(cudaMemPrefetchAsync(managed, 4096, device, 0) == cudaSuccess);
    cudaMemPrefetchAsync(managed, 4097, device, 0);
    cudaFree(first);
    cudaFree(first);
  }
}
