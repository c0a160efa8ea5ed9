// Two launches, of which the second reads what the first writes. The argument says what orders them.
#include <cstdio>
#include <string>

__global__ void produce(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[0] = 21;
}

__global__ void consume(int* data, bool waits) {
  if (waits) cudaGridDependencySynchronize();
  data[1] = 2 * data[0];
}

int main(int, char** arguments) {
  std::string mode = arguments[1];
  int* data;
  cudaMalloc(&data, 2 * sizeof(int));
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);

  produce<<<1, 1, 0, first>>>(data);
  if (mode == "synchronised") cudaStreamSynchronize(first);
  cudaEvent_t event;
  cudaEventCreate(&event);
  if (mode == "joined") {
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event);
  }
  if (mode == "timed") {
    cudaEventRecord(event);
    cudaEventSynchronize(event);
  }
  // This event stands for no work, so the wait for it orders nothing.
  if (mode == "early") cudaEventSynchronize(event);
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = mode != "in-order";
  cudaLaunchConfig_t launch{1, 1, 0, mode == "streams" || mode == "joined" ? second : first, &overlap, 1};
  cudaLaunchKernelEx(&launch, consume, data, mode == "waits");

  int result;
  cudaMemcpy(&result, data + 1, sizeof(int), cudaMemcpyDeviceToHost);
  printf("%d\n", result);
}
