// Makes `assert` report as a Rust example's does, to the machine and to the GPU runner.

// No constructor runs for a `__shared__ cuda::barrier`, which is why it has `init`.
#pragma nv_diag_suppress static_var_with_dynamic_init

// As in runtime/failure.rs.
struct TxbarrierFailure {
  unsigned complete, line;
  uint3 block, thread;
  unsigned format;
  unsigned long long values[2];
  char file[256], message[256];
};

// Set by the GPU runner before the launch.
__device__ TxbarrierFailure* txbarrier_failure;
__device__ unsigned txbarrier_claimed;

// The machine knows this function by its name and parameters, and does not run its body.
extern "C" __device__ __noinline__ void txbarrier_fail(
    const char* file, unsigned file_len, unsigned line, const char* message, unsigned message_len,
    unsigned, unsigned long long, unsigned long long) {
  if (TxbarrierFailure* failure = txbarrier_failure) {
    // A later thread must not trap before the first has finished its report.
    while (atomicExch(&txbarrier_claimed, 1) != 0) __nanosleep(10000);
    failure->line = line;
    failure->block = blockIdx;
    failure->thread = threadIdx;
    memcpy(failure->file, file, min(file_len, 256u));
    memcpy(failure->message, message, min(message_len, 256u));
    __threadfence_system();
    failure->complete = 1;
    __threadfence_system();
  }
  __trap();
}

// nvcc drops the parameters of a function whose every call it can see.
__device__ auto txbarrier_fail_address = &txbarrier_fail;

#define TXBARRIER_TEXT(text) text, sizeof(text) - 1
#undef assert
#define assert(...)                                                                     \
  ((__VA_ARGS__) ? (void)0                                                              \
                 : (txbarrier_fail(TXBARRIER_TEXT(__FILE__), __LINE__,                  \
                                   TXBARRIER_TEXT("assertion failed: " #__VA_ARGS__), 0, 0, 0), \
                    __builtin_unreachable()))
