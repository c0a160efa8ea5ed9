// Prints what the runtime answers to queries and to calls that it must refuse.
// answers.txt is what an H200 printed: nvcc -arch=sm_90 -cudart shared answers.cu && ./a.out
#include <cstdio>

#include <cuda.h>
#include <cudaTypedefs.h>

#define SHOW(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, show(#__VA_ARGS__, cudaPeekAtLastError()))
#define VALUE(...) std::printf("%s = %lld\n", #__VA_ARGS__, static_cast<long long>(__VA_ARGS__))

__device__ int table[4] = {1, 2, 3, 4};

__global__ void plain() {}
__global__ void failing() { __trap(); }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void __cluster_dims__(2) paired() {}
__global__ void staged(int* out) {
  __shared__ int stage[256];
  stage[threadIdx.x] = 1;
  __syncthreads();
  if (out) *out = stage[threadIdx.x ^ 1];
}

void show(const char* call, cudaError_t error) {
  std::printf("%s: %s, then %s\n", call, cudaGetErrorName(error), cudaGetErrorName(cudaGetLastError()));
}

void device() {
  int number;
  SHOW(cudaSetDevice(0));
  SHOW(cudaSetDevice(9));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 9));
  SHOW(cudaDeviceGetAttribute(&number, cudaDeviceAttr(9999), 0));
  SHOW(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
  for (int attribute : {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,  12,  14,  16,  18,  19,  39,
                        41, 51, 75, 76, 78, 81, 82, 83, 95, 97, 106, 111, 115, 120}) {
    cudaDeviceGetAttribute(&number, cudaDeviceAttr(attribute), 0);
    std::printf("attribute %d = %d\n", attribute, number);
  }
  cudaDeviceProp card;
  SHOW(cudaGetDeviceProperties(&card, 0));
  VALUE(card.major * 10 + card.minor);
  VALUE(card.maxGridSize[1]);
  VALUE(card.multiProcessorCount);
  VALUE(card.maxThreadsPerMultiProcessor);
  VALUE(card.sharedMemPerMultiprocessor);
  VALUE(card.sharedMemPerBlockOptin);
  VALUE(card.reservedSharedMemPerBlock);
  VALUE(card.cooperativeLaunch + card.clusterLaunch + card.managedMemory);
  size_t limit;
  SHOW(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
  VALUE(limit);
  SHOW(cudaDeviceGetLimit(&limit, cudaLimit(99)));
  SHOW(cudaDeviceCanAccessPeer(&number, 0, 0));
  VALUE(number);
}

int type_of(const void* pointer) {
  cudaPointerAttributes attributes;
  return cudaPointerGetAttributes(&attributes, pointer) == cudaSuccess ? attributes.type : -1;
}

void memory() {
  char *device, *pinned, *managed, *other, host[2048] = {};
  size_t size;
  SHOW(cudaMalloc(&other, 0));
  VALUE(other == nullptr);
  SHOW(cudaMalloc(&other, size_t(1) << 50));
  SHOW(cudaMalloc(nullptr, 4));
  SHOW(cudaMallocManaged(&other, 0));
  SHOW(cudaMallocPitch(&other, &size, 100, 3));
  VALUE(size);
  SHOW(cudaMalloc(&device, 1024));
  SHOW(cudaMallocHost(&pinned, 1024));
  SHOW(cudaMallocManaged(&managed, 1024));
  VALUE(reinterpret_cast<size_t>(device) % 256);
  VALUE(type_of(host));
  VALUE(type_of(pinned + 1));
  VALUE(type_of(device + 1));
  VALUE(type_of(managed + 1));
  SHOW(cudaHostGetDevicePointer(&other, pinned, 0));
  VALUE(other == pinned);
  SHOW(cudaHostGetDevicePointer(&other, host, 0));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostRegister(host, sizeof host, 0));
  SHOW(cudaHostRegister(host, sizeof host, 0));
  VALUE(type_of(host));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaMallocHost(&other, 0));
  SHOW(cudaFreeHost(nullptr));
  SHOW(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, device + 1, 1024, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, host, 4, cudaMemcpyKind(7)));
  SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(pinned, managed, 4, cudaMemcpyDefault));
  SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(device, 0, 1025));
  SHOW(cudaMemset(host, 0, 4));
  SHOW(cudaMemset(pinned, 0, 4));
  SHOW(cudaMemset2D(device, 8, 0, 16, 2));
  SHOW(cudaGetSymbolSize(&size, table));
  VALUE(size);
  SHOW(cudaMemcpyToSymbol(table, host, 16, 4));
  SHOW(cudaMemcpyFromSymbol(host, host, 4));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(device + 256));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(device));
  SHOW(cudaFree(device));
  SHOW(cudaFree(device));
}

void events() {
  cudaEvent_t timed, unrecorded, untimed;
  float time;
  SHOW(cudaEventCreate(&timed));
  SHOW(cudaEventCreate(&unrecorded));
  SHOW(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  SHOW(cudaEventRecord(timed));
  SHOW(cudaEventRecord(untimed));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaStreamSynchronize(cudaStreamPerThread));
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaEventQuery(unrecorded));
  SHOW(cudaEventElapsedTime(&time, timed, timed));
  SHOW(cudaEventElapsedTime(&time, timed, unrecorded));
  SHOW(cudaEventElapsedTime(&time, timed, untimed));
  SHOW(cudaStreamWaitEvent(nullptr, unrecorded));
  SHOW(cudaStreamDestroy(nullptr));
  cudaStream_t stream;
  int priority;
  SHOW(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -99));
  SHOW(cudaStreamGetPriority(stream, &priority));
  VALUE(priority);
}

void flags() {
  cudaEvent_t event;
  cudaStream_t stream;
  char *pinned, *other, host[64];
  int number;
  SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
  SHOW(cudaEventCreateWithFlags(&event, 8));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming));
  SHOW(cudaEventRecordWithFlags(event, nullptr, cudaEventRecordExternal));
  SHOW(cudaEventRecordWithFlags(event, nullptr, 2));
  SHOW(cudaStreamWaitEvent(nullptr, event, cudaEventWaitExternal));
  SHOW(cudaStreamWaitEvent(nullptr, event, 2));
  SHOW(cudaStreamCreateWithFlags(&stream, 7));
  SHOW(cudaStreamCreateWithPriority(&stream, 2, 0));
  SHOW(cudaStreamAddCallback(nullptr, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 1));
  SHOW(cudaMallocManaged(&other, 4, 0));
  SHOW(cudaMallocManaged(&other, 4, cudaMemAttachHost));
  SHOW(cudaMallocManaged(&other, 4, cudaMemAttachSingle));
  SHOW(cudaHostAlloc(&pinned, 4, 8));
  SHOW(cudaHostAlloc(&pinned, 4, cudaHostAllocPortable | cudaHostAllocMapped));
  SHOW(cudaHostGetDevicePointer(&other, pinned, 1));
  SHOW(cudaHostRegister(host, sizeof host, 16));
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&number, plain, 32, 0, 2));
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
  SHOW(cudaSetDeviceFlags(0x100));
}

struct InClusters : cudaLaunchConfig_t {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};

  InClusters(unsigned grid, unsigned blocks) : cudaLaunchConfig_t{grid, 1, 0, 0, &cluster, 1} {
    cluster.val.clusterDim = {blocks, 1, 1};
  }
};

cudaError_t in_clusters(void (*kernel)(), unsigned grid, unsigned blocks) {
  const InClusters config(grid, blocks);
  return cudaLaunchKernelEx(&config, kernel);
}

void launches() {
  LAUNCH(plain<<<0, 1>>>());
  LAUNCH(plain<<<1, 0>>>());
  LAUNCH(plain<<<1, 1025>>>());
  LAUNCH(plain<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(plain<<<dim3(1, 65536), 1>>>());
  LAUNCH(bounded<<<1, 65>>>());
  LAUNCH(paired<<<3, 1>>>());
  LAUNCH(paired<<<2, 1>>>());
  LAUNCH(plain<<<1, 1, 48 * 1024>>>());
  LAUNCH(plain<<<1, 1, 48 * 1024 + 1>>>());
  LAUNCH(staged<<<1, 2, 47 * 1024 + 1>>>(nullptr));
  SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 * 1024));
  SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 226 * 1024));
  LAUNCH(staged<<<1, 2, 226 * 1024>>>(nullptr));
  SHOW(in_clusters(plain, 3, 2));
  SHOW(in_clusters(paired, 4, 4));
  SHOW(in_clusters(plain, 16, 16));
  SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  SHOW(in_clusters(plain, 16, 16));
  SHOW(in_clusters(plain, 32, 32));
  SHOW(cudaLaunchCooperativeKernel(plain, 100000, 1, nullptr));
  SHOW(cudaLaunchKernel(launches, 1, 1, nullptr));
  SHOW(cudaDeviceSynchronize());
}

int resident(int threads, size_t shared_bytes) {
  int blocks = -1;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, staged, threads, shared_bytes);
  return blocks;
}

void kernels() {
  cudaFuncAttributes kernel;
  SHOW(cudaFuncGetAttributes(&kernel, staged));
  VALUE(kernel.sharedSizeBytes);
  VALUE(kernel.maxThreadsPerBlock);
  VALUE(kernel.maxDynamicSharedSizeBytes);
  VALUE(kernel.ptxVersion * 1000 + kernel.binaryVersion);
  SHOW(cudaFuncGetAttributes(&kernel, bounded));
  VALUE(kernel.maxThreadsPerBlock);
  VALUE(kernel.maxDynamicSharedSizeBytes);
  SHOW(cudaFuncGetAttributes(&kernel, paired));
  VALUE(kernel.requiredClusterWidth);
  VALUE(kernel.clusterDimMustBeSet);
  VALUE(resident(32, 0));
  VALUE(resident(384, 0));
  VALUE(resident(1024, 0));
  VALUE(resident(2048, 0));
  VALUE(resident(128, 40 * 1024));
  VALUE(resident(128, 200 * 1024));
  VALUE(resident(128, 300 * 1024));
  SHOW(cudaGetLastError());
  int number;
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, plain, 32, 64 * 1024));
  VALUE(number);
  const InClusters pairs(2, 2);
  SHOW(cudaOccupancyMaxPotentialClusterSize(&number, bounded, &pairs));
  VALUE(number);
  SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
}

PFN_cuTensorMapEncodeTiled_v12000 encode_tiled;

int encode(char* tensor, cuuint64_t pitch, cuuint32_t box_width, int swizzle, int fill = 0) {
  const cuuint64_t extents[] = {64, 64};
  const cuuint32_t box[] = {box_width, 8}, strides[] = {1, 1};
  CUtensorMap map;
  return encode_tiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, tensor, extents, &pitch, box, strides,
                      CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle),
                      CU_TENSOR_MAP_L2_PROMOTION_NONE, CUtensorMapFloatOOBfill(fill));
}

void tensor_maps() {
  char* tensor;
  cudaMalloc(&tensor, 1 << 16);
  SHOW(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode_tiled, 12000, 0));
  VALUE(encode(tensor, 256, 32, 3));
  VALUE(encode(tensor + 4, 256, 32, 0));
  VALUE(encode(tensor, 260, 32, 0));
  VALUE(encode(tensor, 256, 3, 0));
  VALUE(encode(tensor, 256, 260, 0));
  VALUE(encode(tensor, 256, 64, 3));
  VALUE(encode(tensor, 256, 32, 0, 1));
  void* missing;
  cudaDriverEntryPointQueryResult found;
  SHOW(cudaGetDriverEntryPointByVersion("cuNothing", &missing, 12000, 0, &found));
  VALUE(found);
}

void after_a_trap() {
  int number;
  char* memory;
  failing<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaMalloc(&memory, 4));
  SHOW(cudaGetDevice(&number));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
}

int main() {
  device();
  memory();
  events();
  flags();
  launches();
  kernels();
  tensor_maps();
  after_a_trap();
}
