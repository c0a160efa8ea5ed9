// Under programmatic dependent launch, only the loading warp waits for the kernel before it; the other warp
// reads that kernel's output at once. Launch `bounds_writer` first, then a twin as its dependent. Block of 64.
#define DEV static __device__ __forceinline__

extern "C" __global__ void bounds_writer(unsigned* bounds) {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
  if (threadIdx.x < 2) bounds[threadIdx.x] = 7 * threadIdx.x;
}

template <bool FIXED> DEV void body(unsigned* bounds, unsigned* out) {
  if (FIXED || threadIdx.x < 32) asm volatile("griddepcontrol.wait;" ::: "memory");
  out[threadIdx.x] = bounds[1] - bounds[0];
}

extern "C" __global__ void pdl_one_role_waits_bad(unsigned* bounds, unsigned* out) { body<false>(bounds, out); }
extern "C" __global__ void pdl_one_role_waits_good(unsigned* bounds, unsigned* out) { body<true>(bounds, out); }
