#include "reference/gemm.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "numeric/scalar.h"

namespace tilewright::reference {
namespace {

float multiply_add(float x, float y, float sum) { return std::fma(x, y, sum); }
uint32_t multiply_add(uint32_t x, uint32_t y, uint32_t sum) { return x * y + sum; }

template <typename Sum>
Sum element(const Matrix& matrix, int64_t row, int64_t column) {
  const Scalar value = load_scalar(matrix.at(row, column), matrix.dtype);
  return is_float(matrix.dtype) ? static_cast<Sum>(value.real()) : static_cast<Sum>(value.bits);
}

template <typename Sum>
void multiply(const Gemm& problem) {
  const bool in_place = sums_in_place(problem.a.dtype);
  for (int64_t row = 0; row < problem.rows; ++row) {
    for (int64_t column = 0; column < problem.columns; ++column) {
      Sum total = problem.accumulate ? element<Sum>(problem.c, row, column) : 0;
      for (int64_t start = 0; start < problem.depth; start += problem.run) {
        Sum run = in_place ? total : 0;
        for (int64_t k = start; k < std::min(problem.depth, start + problem.run); ++k) {
          run = multiply_add(element<Sum>(problem.a, row, k), element<Sum>(problem.b, k, column), run);
        }
        total = in_place || (start == 0 && !problem.accumulate) ? run : total + run;
      }
      std::memcpy(problem.c.at(row, column), &total, sizeof total);
    }
  }
}

}  // namespace

void gemm(const Gemm& problem) {
  if (is_float(problem.c.dtype)) {
    multiply<float>(problem);
  } else {
    multiply<uint32_t>(problem);
  }
}

}  // namespace tilewright::reference
