// CUTLASS's own kernel for sm_100, as its builders choose it for a pair of blocks: D = A * transpose(B) + 2 C.
// The operands are small whole numbers, so that every sum is exact.
#include <cstdio>
#include <vector>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cutlass;
using cute::Int;
using cute::Shape;

constexpr int M = 256, N = 64, K = 192;
using Extent = Shape<Int<256>, Int<64>, Int<64>>;
using Pair = Shape<Int<2>, Int<1>, Int<1>>;

using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::Sm100, arch::OpClassTensorOp, Extent, Pair, epilogue::collective::EpilogueTileAuto, float, float, float,
    layout::ColumnMajor, 4, float, layout::ColumnMajor, 4, epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
using Mainloop = gemm::collective::CollectiveBuilder<
    arch::Sm100, arch::OpClassTensorOp, half_t, layout::RowMajor, 8, half_t, layout::ColumnMajor, 8, float, Extent, Pair,
    gemm::collective::StageCount<2>, gemm::collective::KernelScheduleAuto>::CollectiveOp;
using Launcher =
    gemm::device::GemmUniversalAdapter<gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue, void>>;

template <class T> T* filled(int count) {
  T* numbers;
  cudaMallocManaged(&numbers, count * sizeof(T));
  for (int i = 0; i < count; ++i) numbers[i] = T(float(rand() % 5 - 2));
  return numbers;
}

int main() {
  half_t *a = filled<half_t>(M * K), *b = filled<half_t>(N * K);
  float *c = filled<float>(M * N), *d = filled<float>(M * N);
  Launcher::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                               {M, N, K, 1},
                               {a, {K, {}, 0}, b, {K, {}, 0}},
                               {{1, 2}, c, {{}, M, 0}, d, {{}, M, 0}}};
  if (Launcher{}.run(arguments) != Status::kSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;

  int wrong = 0;
  for (int row = 0; row < M; ++row) {
    for (int column = 0; column < N; ++column) {
      float sum = 2 * c[column * M + row];
      for (int k = 0; k < K; ++k) sum += float(a[row * K + k]) * float(b[column * K + k]);
      wrong += sum != d[column * M + row];
    }
  }
  printf("%d wrong\n", wrong);
}
