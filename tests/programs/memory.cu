// Every kind of memory, copy and launch, and what a kernel can call. It checks its own results.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

#define CALL(...) assert((__VA_ARGS__) == cudaSuccess)

__constant__ int step = 1;
__device__ int launches;
__managed__ int total = 5;

struct Span {
  int* data;
  int count;
};

__global__ void advance(Span span) {
  if (threadIdx.x < span.count) span.data[threadIdx.x] += step;
  if (threadIdx.x == 0) ++launches;
}

__global__ void add_to_total(const int* value) { total += *value; }

__global__ void keep(int** slot) { *(*slot = static_cast<int*>(malloc(sizeof(int)))) = 42; }

__global__ void print_and_free(int** slot) {
  printf("kernel: %d\n", **slot);
  free(*slot);
}

__global__ void swap_in_grid(int* data) {
  const int other = data[blockIdx.x ^ 1];
  cg::this_grid().sync();
  data[blockIdx.x] = other;
}

__global__ void swap_in_cluster(int* data) {
  __shared__ int own;
  const auto cluster = cg::this_cluster();
  own = data[blockIdx.x];
  cluster.sync();
  data[blockIdx.x] = *cluster.map_shared_rank(&own, cluster.block_rank() ^ 1);
  cluster.sync();
}

void device_memory(cudaStream_t stream) {
  int host[4] = {1, 2, 3, 4}, *first, *second;
  CALL(cudaMalloc(&first, sizeof host));
  CALL(cudaMallocAsync(&second, sizeof host, stream));
  CALL(cudaMemcpyAsync(first, host, sizeof host, cudaMemcpyHostToDevice, stream));
  advance<<<1, 4, 0, stream>>>({first, 3});
  CALL(cudaMemcpyAsync(second, first, sizeof host, cudaMemcpyDefault, stream));
  CALL(cudaMemsetAsync(second, 0, sizeof(int), stream));
  CALL(cudaMemcpyAsync(host, second, sizeof host, cudaMemcpyDeviceToHost, stream));
  CALL(cudaFreeAsync(second, stream));
  CALL(cudaStreamSynchronize(stream));
  assert(host[0] == 0 && host[1] == 12 && host[2] == 13 && host[3] == 4);
}

void pitched_memory() {
  int host[2][2] = {{1, 2}, {3, 4}}, *rows;
  size_t pitch;
  CALL(cudaMallocPitch(&rows, &pitch, sizeof host[0], 2));
  CALL(cudaMemcpy2D(rows, pitch, host, sizeof host[0], sizeof host[0], 2, cudaMemcpyDefault));
  CALL(cudaMemset2D(rows, pitch, 0, sizeof(int), 2));
  advance<<<1, 2>>>({rows + pitch / sizeof(int), 2});
  CALL(cudaMemcpy2D(host, sizeof host[0], rows, pitch, sizeof host[0], 2, cudaMemcpyDefault));
  assert(host[0][0] == 0 && host[0][1] == 2 && host[1][0] == 10 && host[1][1] == 14);
}

void memory_that_the_host_touches() {
  int *managed, *pinned, *registered = new int;
  CALL(cudaMallocManaged(&managed, sizeof(int)));
  CALL(cudaMallocHost(&pinned, sizeof(int)));
  CALL(cudaHostRegister(registered, sizeof(int), cudaHostRegisterMapped));
  for (int* value : {managed, pinned, registered, &total}) {
    *value = 1;
    advance<<<1, 1>>>({value, 1});
    CALL(cudaDeviceSynchronize());
    assert(*value == 11);
  }
  add_to_total<<<1, 1>>>(pinned);
  CALL(cudaDeviceSynchronize());
  assert(total == 22);
  CALL(cudaFree(managed));
  CALL(cudaFreeHost(pinned));
  CALL(cudaHostUnregister(registered));
}

void launches_of_several_blocks() {
  int* data;
  CALL(cudaMallocManaged(&data, 2 * sizeof(int)));
  data[0] = 1, data[1] = 2;
  void* arguments[] = {&data};
  CALL(cudaLaunchCooperativeKernel(swap_in_grid, 2, 1, arguments));
  CALL(cudaDeviceSynchronize());
  assert(data[0] == 2 && data[1] == 1);

  cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
  pairs.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{2, 1, 0, nullptr, &pairs, 1};
  CALL(cudaLaunchKernelEx(&config, swap_in_cluster, data));
  CALL(cudaDeviceSynchronize());
  assert(data[0] == 1 && data[1] == 2);
}

void heap_and_output(cudaStream_t stream) {
  int** slot;
  CALL(cudaMalloc(&slot, sizeof *slot));
  std::puts("host: before");
  keep<<<1, 1>>>(slot);
  print_and_free<<<1, 1>>>(slot);
  CALL(cudaDeviceSynchronize());
  const auto print = [](void* text) { std::puts(static_cast<char*>(text)); };
  CALL(cudaLaunchHostFunc(stream, print, const_cast<char*>("host: after")));
  CALL(cudaStreamSynchronize(stream));
}

int main() {
  assert(total == 5);
  const int ten = 10;
  CALL(cudaMemcpyToSymbol(step, &ten, sizeof ten));
  cudaStream_t stream;
  CALL(cudaStreamCreate(&stream));
  device_memory(stream);
  std::thread(pitched_memory).join();
  memory_that_the_host_touches();
  launches_of_several_blocks();
  heap_and_output(stream);

  // Each thread has its own last error.
  std::thread([] { cudaSetDevice(99); }).join();
  CALL(cudaGetLastError());

  int count;
  CALL(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  assert(count == 6);
  CALL(cudaDeviceReset());
  CALL(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  assert(count == 0);
}
