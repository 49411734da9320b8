#include "simd/gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

#include "numeric/scalar.h"
#include "reference/element.h"
#include "simd/generic/target.h"
#include "simd/isa.h"

// Both operands are converted to panels of a few lines, one run deep. Each pair of panels makes a patch of `c`.
namespace tilewright::simd {
namespace {

using reference::load;

constexpr int64_t kPatchRows = 4;
constexpr int64_t kPatchColumns = 24;
constexpr int64_t kPackedRows = 128;

template <typename Sum>
using Patch = std::array<std::array<Sum, kPatchColumns>, kPatchRows>;

float widen_half(uint32_t bits) {
  constexpr uint32_t kInfinity = 0x7c00;
  const uint32_t magnitude = bits & 0x7fffU;
  const auto finite = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude << 13U) * 0x1p112F);
  return std::bit_cast<float>(finite | (magnitude >= kInfinity ? 0x7f800000U : 0) | (bits - magnitude) << 16U);
}

/// Lays the rows of `lines` side by side, and fills the panel's width with zeros.
template <int64_t kWidth, typename Element, typename Sum, typename Widen>
void pack_as(const Matrix& lines, int64_t count, int64_t depth, Sum* panel, Widen widen) {
  if (count < kWidth) std::fill_n(panel, depth * kWidth, 0);
  const auto convert = [&](int64_t line, int64_t k, int64_t index) {
    panel[k * kWidth + line] = widen(load<Element>(lines.data, index));
  };
  if (lines.row_stride == 1 && count == kWidth) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t line = 0; line < kWidth; ++line) convert(line, k, k * lines.column_stride + line);
    }
    return;
  }
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t k = 0; k < depth; ++k) convert(line, k, k * lines.column_stride + line * lines.row_stride);
  }
}

template <int64_t kWidth, typename Sum>
void pack(const Matrix& lines, int64_t count, int64_t depth, Sum* panel) {
  const auto as = [&]<typename Element>(Element, auto widen) {
    pack_as<kWidth, Element>(lines, count, depth, panel, [&](Element x) { return static_cast<Sum>(widen(x)); });
  };
  if (lines.dtype == DType::F32) return as(float{}, std::identity());
  if (lines.dtype == DType::I8) return as(int8_t{}, std::identity());
  if (lines.dtype == DType::F16) return as(uint16_t{}, widen_half);
  if (lines.dtype == DType::BF16) return as(uint16_t{}, [](uint32_t x) { return std::bit_cast<float>(x << 16U); });
  reference::with_word(bytes_of(lines.dtype), [&]<typename Word>(Word word) {
    as(word, [&](Word x) {
      const Scalar value = load_scalar(reinterpret_cast<const std::byte*>(&x), lines.dtype);
      return is_float(lines.dtype) ? static_cast<Sum>(value.real()) : static_cast<Sum>(value.bits);
    });
  });
}

float multiply_add(float x, float y, float sum) { return std::fma(x, y, sum); }
uint32_t multiply_add(uint32_t x, uint32_t y, uint32_t sum) { return x * y + sum; }

template <typename Sum>
TILEWRIGHT_VECTORISED [[gnu::noinline]] void add_products(const Sum* __restrict a, const Sum* __restrict b,
                                                          int64_t depth, Patch<Sum>& __restrict sums) {
  for (int64_t k = 0; k < depth; ++k, a += kPatchRows, b += kPatchColumns) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < kPatchRows; ++row) {
#pragma omp simd
      for (int64_t i = 0; i < kPatchColumns; ++i) sums[row][i] = multiply_add(a[row], b[i], sums[row][i]);
    }
  }
}

/// `part` is the patch's own problem, whose operands are packed in `a` and `b`.
template <typename Sum>
void multiply_patch(const Gemm& part, const Sum* a, const Sum* b) {
  const auto for_each_sum = [&](auto visit) {
    for (int64_t row = 0; row < part.rows; ++row) {
      for (int64_t i = 0; i < part.columns; ++i) visit(row, i, row * part.c.row_stride + i * part.c.column_stride);
    }
  };
  std::byte* c = part.c.data;
  const bool continues = part.accumulate && sums_in_place(part.a.dtype);
  Patch<Sum> sums{};
  if (continues) for_each_sum([&](int64_t row, int64_t i, int64_t at) { sums[row][i] = load<Sum>(c, at); });
  add_products(a, b, part.depth, sums);
  if (part.accumulate && !continues) {
    for_each_sum([&](int64_t row, int64_t i, int64_t at) { sums[row][i] += load<Sum>(c, at); });
  }
  for_each_sum([&](int64_t row, int64_t i, int64_t at) { reference::store(c, at, sums[row][i]); });
}

template <typename Sum>
TILEWRIGHT_VECTORISED void multiply(const Gemm& whole, Sum* workspace) {
  Sum* b = workspace + kPackedRows * kGemmRun;
  const int64_t run = ignores_runs(whole) ? kGemmRun : whole.run;
  for (int64_t top = 0; top < whole.rows; top += kPackedRows) {
    const int64_t bottom = std::min(whole.rows, top + kPackedRows);
    for (int64_t start = 0; start < whole.depth; start += run) {
      Gemm part = whole;
      part.depth = std::min(run, whole.depth - start);
      part.accumulate |= start > 0;
      const auto a = [&](int64_t row) { return workspace + (row - top) * part.depth; };
      for (int64_t row = top; row < bottom; row += kPatchRows) {
        pack<kPatchRows>(whole.a.from(row, start), std::min(kPatchRows, bottom - row), part.depth, a(row));
      }
      for (int64_t column = 0; column < whole.columns; column += kPatchColumns) {
        part.columns = std::min(kPatchColumns, whole.columns - column);
        pack<kPatchColumns>(whole.b.from(start, column).transposed(), part.columns, part.depth, b);
        for (int64_t row = top; row < bottom; row += kPatchRows) {
          part.rows = std::min(kPatchRows, bottom - row);
          part.c = whole.c.from(row, column);
          multiply_patch(part, a(row), b);
        }
      }
    }
  }
}

void gemm(const Gemm& problem, std::byte* workspace, Panels* /*kept*/) {
  if (is_float(problem.c.dtype)) {
    multiply(problem, reinterpret_cast<float*>(workspace));
  } else {
    multiply(problem, reinterpret_cast<uint32_t*>(workspace));
  }
}

}  // namespace

template <>
const GemmKernels& table_of<GemmKernels, Isa::Generic>() {
  static constexpr GemmKernels kKernels = {gemm, (kPackedRows + kPatchColumns) * kGemmRun * sizeof(float)};
  return kKernels;
}

}  // namespace tilewright::simd
