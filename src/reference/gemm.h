#pragma once

#include <cstddef>
#include <cstdint>

#include "numeric/dtype.h"

namespace tilewright {

/// Elements at any alignment. Strides count elements.
struct Matrix {
  std::byte* data = nullptr;
  DType dtype = DType::F32;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  [[nodiscard]] std::byte* at(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * column_stride) * bytes_of(dtype);
  }
  /// The part that starts at this element.
  [[nodiscard]] Matrix from(int64_t row, int64_t column) const {
    return {at(row, column), dtype, row_stride, column_stride};
  }
  [[nodiscard]] Matrix transposed() const { return {data, dtype, column_stride, row_stride}; }
  bool operator==(const Matrix&) const = default;
};

/// Products are summed from zero, in order and by fused multiply-adds, in runs of at most this many. Each run is then
/// added to `c`. Short runs keep rounding errors small, and a fixed order gives the same bits on every CPU.
inline constexpr int64_t kGemmRun = 256;

/// c = a * b, or c += a * b. `c` is f32 or i32, and the operands are converted to that first.
struct Gemm {
  Matrix a;
  Matrix b;
  Matrix c;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  bool accumulate = false;
  int64_t run = kGemmRun;
};

/// Products of narrow floats have no runs: each is added to what `c` holds by then, as in L0C. So it makes no
/// difference how their depth is split. Their operands are far coarser than the error of that sum.
constexpr bool sums_in_place(DType operand) { return is_float(operand) && bytes_of(operand) < 4; }
constexpr bool ignores_runs(const Gemm& problem) {
  return sums_in_place(problem.a.dtype) || !is_float(problem.c.dtype);
}

namespace reference {

/// Defines the product. Integers wrap.
void gemm(const Gemm& problem);

}  // namespace reference
}  // namespace tilewright
