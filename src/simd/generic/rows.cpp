#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "numeric/arithmetic.h"
#include "reference/element.h"
#include "reference/kernels.h"
#include "simd/constants.h"
#include "simd/fused.h"
#include "simd/generic/target.h"
#include "simd/isa.h"
#include "simd/kernels.h"

namespace tilewright::simd {
namespace {

using reference::load;
using reference::store;
using enum Function;

float exponential(float x) {
  x = x < kLeastExpArgument ? kLeastExpArgument : x;
  x = x > kGreatestExpArgument ? kGreatestExpArgument : x;
  const float n = std::fma(x, std::numbers::log2e_v<float>, kRounder) - kRounder;
  const float r = std::fma(-n, kLn2Low, std::fma(-n, kLn2High, x));
  float sum = kExpSeries.back();
#pragma GCC unroll 8
  for (size_t i = kExpSeries.size() - 1; i > 0; --i) sum = std::fma(sum, r, kExpSeries[i - 1]);
  // Two factors reach the denormals and infinity, which one cannot. The shifts drop the bits of `kRounder`.
  const auto biased = std::bit_cast<uint32_t>(n + (kRounder + 2 * 127));
  const uint32_t half = biased / 2;
  return sum * std::bit_cast<float>(half << kMantissaBits) * std::bit_cast<float>((biased - half) << kMantissaBits);
}

template <Function F, int kFirstStep, int kSecondStep>
TILEWRIGHT_VECTORISED void map_rows(const Block& block) {
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* first = block.in[0].row(row);
    const std::byte* second = block.in[arity_of(F) - 1].row(row);
    std::byte* out = block.out.row(row);
    const auto x0 = load<float>(first);
    const auto y0 = load<float>(second);
    for (int64_t i = 0; i < columns; ++i) {
      const float x = kFirstStep == 0 ? x0 : load<float>(first, i);
      const float y = kSecondStep == 0 ? y0 : load<float>(second, i);
      store(out, i, F == Exp ? exponential(x) : evaluate<F>(x, y));
    }
  }
}

template <Function F>
void map(const Block& block) {
  const bool first_repeats = block.in[0].step_bytes == 0;
  if (block.in[arity_of(F) - 1].step_bytes == 0) {
    first_repeats ? map_rows<F, 0, 0>(block) : map_rows<F, 1, 0>(block);
  } else {
    first_repeats ? map_rows<F, 0, 1>(block) : map_rows<F, 1, 1>(block);
  }
}

template <Function... kOffered>
BlockKernel map_among(Function function, DType working) {
  BlockKernel found = nullptr;
  ((found = function == kOffered ? map<kOffered> : found), ...);
  return working == DType::F32 ? found : nullptr;
}

/// In the order that `kReduceLanes` lays down.
template <typename Combine>
float fold(const std::byte* row, int64_t count, float neutral, Combine combine) {
  std::array<float, kReduceLanes> lanes{};
  lanes.fill(neutral);
  for (int64_t start = 0; start < count; start += kReduceLanes) {
    const int64_t used = std::min(kReduceLanes, count - start);
    for (int64_t i = 0; i < used; ++i) lanes[i] = combine(lanes[i], load<float>(row, start + i));
  }
  for (int64_t half = kReduceLanes / 2; half > 0; half /= 2) {
    for (int64_t i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

template <Function F>
TILEWRIGHT_VECTORISED void reduce(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in[0].row(row);
    const float sum = fold(in, block.columns, 0, [](float x, float y) { return x + y; });
    const auto plain = [](float x, float y) { return F == Min || F == MinNum ? std::min(x, y) : std::max(x, y); };
    const float result = F == Add ? sum : fold(in, block.columns, load<float>(in), plain);
    // A plain comparison is right unless the result is a zero or the row holds a NaN, which the sum rules out.
    if (F == Add || (result != 0 && !std::isnan(sum))) {
      store(block.out.row(row), 0, result);
    } else {
      reference::reduce_kernel(F, DType::F32)({1, block.columns, block.out.from(row, 0), {block.in[0].from(row, 0)}});
    }
  }
}

template <Function... kOffered>
ReduceKernel reduce_among(Function function, DType working) {
  ReduceKernel found = nullptr;
  ((found = function == kOffered ? reduce<kOffered> : found), ...);
  return working == DType::F32 ? found : nullptr;
}

}  // namespace

template <>
const ArithmeticKernels& table_of<ArithmeticKernels, Isa::Generic>() {
  static constexpr ArithmeticKernels kKernels = {.map = map_among<Add, Sub, Mul, Div, Neg, Abs, Recip>,
                                                 .reduce = reduce_among<Add, Min, Max, MinNum, MaxNum>};
  return kKernels;
}

template <>
const TranscendentalKernels& table_of<TranscendentalKernels, Isa::Generic>() {
  static constexpr TranscendentalKernels kKernels = {map_among<Exp>};
  return kKernels;
}

template <>
const CastKernels& table_of<CastKernels, Isa::Generic>() {
  static constexpr CastKernels kKernels = {};
  return kKernels;
}

template <>
const FusedKernels& table_of<FusedKernels, Isa::Generic>() {
  static constexpr FusedKernels kKernels = {};
  return kKernels;
}

template <>
const CopyKernels& table_of<CopyKernels, Isa::Generic>() {
  static constexpr CopyKernels kKernels = {};
  return kKernels;
}

}  // namespace tilewright::simd
