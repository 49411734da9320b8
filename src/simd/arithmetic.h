#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "numeric/function.h"
#include "simd/constants.h"
#include "simd/rows.h"

// The exact functions, on vectors.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

using enum Function;

/// Processors differ on NaN and on zeros of opposite sign, so neither is left to them.
template <Function F, typename Vector>
HWY_INLINE Vector extreme(Vector x, Vector y) {
  const Vector plain = F == Min ? hn::Min(x, y) : hn::Max(x, y);
  if constexpr (std::is_same_v<Vector, Floats>) {
    const Floats ordered = F == Min ? hn::Or(plain, hn::Min(y, x)) : hn::And(plain, hn::Max(y, x));
    return hn::IfThenElse(hn::Or(hn::IsNaN(x), hn::IsNaN(y)), splat(std::numeric_limits<float>::quiet_NaN()), ordered);
  } else {
    return plain;
  }
}

template <Function F>
HWY_INLINE Floats extreme_number(Floats x, Floats y) {
  return extreme<F>(hn::IfThenElse(hn::IsNaN(x), y, x), hn::IfThenElse(hn::IsNaN(y), x, y));
}

template <Function F, typename Vector>
HWY_INLINE Vector shift(Vector x, Vector count) {
  const auto in_range = hn::Lt(lanes_as<uint32_t>(count), hn::Set(kWords, 32));
  const hn::DFromV<Vector> tag;
  const Vector limited = hn::IfThenElse(hn::RebindMask(tag, in_range), count, hn::Set(tag, 31));
  const Vector shifted = F == Shl ? hn::Shl(x, limited) : hn::Shr(x, limited);
  if (F == Shr && std::is_same_v<Vector, Ints>) return shifted;
  return hn::IfThenElseZero(hn::RebindMask(tag, in_range), shifted);
}

// clang-format off
template <Function F, typename Vector>
HWY_INLINE auto compare(Vector x, Vector y) {
  if constexpr (F == Eq) return hn::Eq(x, y);
  if constexpr (F == Ne) return hn::Not(hn::Eq(x, y));
  if constexpr (F == Lt) return hn::Lt(x, y);
  if constexpr (F == Gt) return hn::Gt(x, y);
  if constexpr (F == Le) return hn::Or(hn::Lt(x, y), hn::Eq(x, y));
  if constexpr (F == Ge) return hn::Or(hn::Gt(x, y), hn::Eq(x, y));
}

template <Function F>
struct Compute {
  template <typename Vector>
  HWY_INLINE Vector operator()(Vector x) const {
    if constexpr (F == Neg) return hn::Neg(x);
    if constexpr (F == Abs) return hn::Abs(x);
    if constexpr (F == Relu) return hn::IfThenZeroElse(compare<Le>(x, hn::Zero(hn::DFromV<Vector>())), x);
    if constexpr (F == Not) return hn::Not(x);
    if constexpr (F == Floor) return hn::Floor(x);
    if constexpr (F == Ceil) return hn::Ceil(x);
    if constexpr (F == Trunc) return hn::Trunc(x);
    if constexpr (F == Rint) return hn::Round(x);
    if constexpr (F == Recip) return hn::Div(splat(1.0F), x);
    if constexpr (F == Sqrt) return hn::Sqrt(x);
  }

  template <typename Vector>
  HWY_INLINE auto operator()(Vector x, Vector y) const {
    if constexpr (F == Add) return hn::Add(x, y);
    if constexpr (F == Sub) return hn::Sub(x, y);
    if constexpr (F == Mul) return hn::Mul(x, y);
    if constexpr (F == Div) return hn::Div(x, y);
    if constexpr (F == Min || F == Max) return extreme<F>(x, y);
    if constexpr (F == MinNum) return extreme_number<Min>(x, y);
    if constexpr (F == MaxNum) return extreme_number<Max>(x, y);
    if constexpr (F == Copysign) return hn::CopySign(x, y);
    if constexpr (F == And) return hn::And(x, y);
    if constexpr (F == Or) return hn::Or(x, y);
    if constexpr (F == Xor) return hn::Xor(x, y);
    if constexpr (F == Shl || F == Shr) return shift<F>(x, y);
    if constexpr (is_comparison(F)) return hn::IfThenElseZero(hn::RebindMask(kInts, compare<F>(x, y)), splat(1));
  }
};
// clang-format on

/// Multiplies by the divisor's reciprocal, and corrects the quotient by its remainder. That rounds as a division
/// does, unless something overflows or underflows (Brisebarre, Muller and Raina, IEEE Trans. Computers 53(8), 2004).
struct DivideBy {
  Floats divisor;
  Floats reciprocal;

  static bool suits(float divisor) {
    return std::abs(divisor) > 1 / kLargestDivisor && std::abs(divisor) < kLargestDivisor;
  }

  static HWY_INLINE Ints exponent_of(Floats x) {
    return hn::Sub(lanes_as<int32_t>(x), lanes_as<int32_t>(splat(kLeastDividend)));
  }
  static HWY_INLINE bool suits(Ints exponents) {
    return hn::AllFalse(kInts, hn::TestBit(exponents, splat(int32_t{kUnsuitedBit})));
  }

  [[nodiscard]] HWY_INLINE Floats corrected(Floats x) const {
    const Floats rough = hn::Mul(x, reciprocal);
    return hn::MulAdd(hn::NegMulAdd(rough, divisor, x), reciprocal, rough);
  }

  HWY_INLINE Floats operator()(Floats x) const {
    return HWY_LIKELY(suits(exponent_of(x))) ? corrected(x) : hn::Div(x, divisor);
  }
};

/// What a reduction starts from.
template <Function F, typename T>
constexpr T neutral() {
  using Limits = std::numeric_limits<T>;
  if (F == MinNum || F == MaxNum) return Limits::quiet_NaN();
  if (F == Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (F == Max) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return T{0};
}

template <Function F, typename T>
HWY_INLINE T fold_row(const std::byte* row, int64_t count) {
  constexpr int kVectors = kReduceLanes / kLanes;
  const Compute<F> combine;
  const auto nothing = splat(neutral<F, T>());
  const hn::ScalableTag<T> tag;
  std::array<hn::Vec<decltype(tag)>, kVectors> partial;
#pragma GCC unroll 16
  for (auto& vector : partial) vector = nothing;
  for (; count >= kReduceLanes; count -= kReduceLanes, row += kVectors * kVectorBytes) {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) partial[i] = combine(partial[i], load_lanes<T>(row + i * kVectorBytes, Whole()));
  }
  const int64_t whole_vectors = count / kLanes;
  const int64_t rest = count % kLanes;
  const auto last = rest == 0 ? nothing
                              : hn::IfThenElse(hn::FirstN(tag, rest),
                                               load_lanes<T>(row + whole_vectors * kVectorBytes, rest), nothing);
#pragma GCC unroll 16
  for (int i = 0; i < kVectors; ++i) {
    if (i < whole_vectors) partial[i] = combine(partial[i], load_lanes<T>(row + i * kVectorBytes, Whole()));
    if (i == whole_vectors && rest != 0) partial[i] = combine(partial[i], last);
  }
#pragma GCC unroll 4
  for (int half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < half; ++i) partial[i] = combine(partial[i], partial[i + half]);
  }
  auto total = partial[0];
#pragma GCC unroll 4
  for (int half = kLanes / 2; half > 0; half /= 2) {
    const auto partners = hn::IndicesFromVec(tag, hn::Xor(hn::Iota(kInts, 0), splat(half)));
    total = combine(total, hn::TableLookupLanes(total, partners));
  }
  return hn::GetLane(total);
}

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
