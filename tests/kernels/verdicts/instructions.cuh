// Instructions that several of these kernels use.
#pragma once

#define DEV static __device__ __forceinline__
typedef unsigned long long u64;
DEV unsigned sa(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }
DEV void bar_init(u64* b, unsigned n) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(sa(b)), "r"(n) : "memory"); }
DEV void bar_expect(u64* b, unsigned n) { asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(sa(b)), "r"(n) : "memory"); }
DEV void bar_wait(u64* b, unsigned parity) {
  unsigned done;
  do asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                  : "=r"(done) : "r"(sa(b)), "r"(parity) : "memory");
  while (!done);
}
DEV void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
DEV void tc_before() { asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory"); }
DEV void tc_after() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }
