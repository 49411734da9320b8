#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "simd/constants.h"
#include "simd/rows.h"

// Each polynomial is a minimax fit on the stated interval, with an error below 0.15 ULP before rounding. Every
// instruction set takes the same steps, and so gives the same bits.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The coefficients start with the constant term.
template <typename... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

HWY_INLINE Floats clamp_keeping_nan(Floats x, float low, float high) {
#if HWY_ARCH_X86
  return hn::Min(splat(high), hn::Max(splat(low), x));  // A NaN makes these give their second operand.
#else
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Clamp(x, splat(low), splat(high)));
#endif
}

/// x times two to the whole number `exponent`, rounded once.
HWY_INLINE Floats scale(Floats x, Floats exponent) {
#if HWY_TARGET == HWY_AVX3
  return Floats{_mm512_maskz_scalef_ps(0xFFFF, x.raw, exponent.raw)};
#else
  // Two factors reach the denormals and infinity, which one cannot. The shifts drop the bits of `kRounder`.
  const Ints biased = lanes_as<int32_t>(hn::Add(exponent, splat(kRounder + 2 * 127)));
  const Ints half = hn::ShiftRight<1>(biased);
  return hn::Mul(hn::Mul(x, lanes_as<float>(hn::ShiftLeft<kMantissaBits>(half))),
                 lanes_as<float>(hn::ShiftLeft<kMantissaBits>(hn::Sub(biased, half))));
#endif
}

HWY_INLINE Floats exp_near_zero(Floats r) {
  Floats sum = splat(kExpSeries.back());
#pragma GCC unroll 8
  for (size_t i = kExpSeries.size() - 1; i > 0; --i) sum = hn::MulAdd(sum, r, splat(kExpSeries[i - 1]));
  return sum;
}

HWY_INLINE Floats exp(Floats x) {
  x = clamp_keeping_nan(x, kLeastExpArgument, kGreatestExpArgument);
  const Floats n = hn::Sub(hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder)), splat(kRounder));
  const Floats r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return scale(exp_near_zero(r), n);
}

HWY_INLINE Floats exp2(Floats x) {
  x = clamp_keeping_nan(x, -151.0F, 128.0F);
  const Floats n = hn::Round(x);
  return scale(exp_near_zero(hn::Mul(hn::Sub(x, n), splat(std::numbers::ln2_v<float>))), n);
}

HWY_INLINE Floats log(Floats x) {
  const auto is_denormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
  const Ints bits = lanes_as<int32_t>(hn::IfThenElse(is_denormal, hn::Mul(x, splat(0x1p23F)), x));
  // x is (1 + f) times two to the n, with f within 1/3 of zero.
  const Ints n = hn::ShiftRight<kMantissaBits>(hn::Sub(bits, lanes_as<int32_t>(splat(2.0F / 3))));
  const Floats f = hn::Sub(lanes_as<float>(hn::Sub(bits, hn::ShiftLeft<kMantissaBits>(n))), splat(1.0F));
  const Floats series = polynomial(f, -0.5F, 0.333332151F, -0.249998003F, 0.20010446F, -0.166803762F, 0.140053064F,
                                   -0.121857136F, 0.139868975F, -0.12885657F);
  const Floats exponent = hn::Sub(hn::ConvertTo(kFloats, n), hn::IfThenElseZero(is_denormal, splat(23.0F)));
  Floats result = hn::MulAdd(exponent, splat(std::numbers::ln2_v<float>), hn::MulAdd(hn::Mul(series, f), f, f));
  result = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x);
  result = hn::IfThenElse(hn::Eq(x, splat(0.0F)), splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, splat(0.0F)), splat(std::numeric_limits<float>::quiet_NaN()), result);
}

HWY_INLINE Floats rsqrt(Floats x) { return hn::Div(splat(1.0F), hn::Sqrt(x)); }

HWY_INLINE Floats tanh(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats square = hn::Mul(a, a);
  const Floats series = polynomial(square, -0.333332837F, 0.133314863F, -0.0537431724F, 0.0206497088F, -0.00571620278F);
  const Floats near_zero = hn::MulAdd(hn::Mul(series, square), a, a);
  const Floats far = hn::Sub(splat(1.0F), hn::Div(splat(2.0F), hn::Add(exp(hn::Add(a, a)), splat(1.0F))));
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, splat(0.625F)), near_zero, far), x);
}

HWY_INLINE Floats erf(Floats x) {
  const Floats a = clamp_keeping_nan(hn::Abs(x), 0.0F, 4.0F);
  const Floats series = polynomial(hn::Mul(a, a), 0.128379166F, -0.376126289F, 0.112836182F, -0.026855126F,
                                   0.00519073382F, -0.000803076138F, 7.92036808e-05F);
  // From 1 to 4, where the result has become 1.
  const Floats log_erfc = polynomial(hn::Sub(a, splat(1.0F)), -1.84960556F, -2.63896298F, -0.843168676F, -0.0412792936F,
                                     0.0094845295F, -0.00150612753F, 9.6969874e-05F);
  const Floats far = hn::Sub(splat(1.0F), exp(log_erfc));
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, splat(1.0F)), hn::MulAdd(series, a, a), far), x);
}

/// Above this, three floats of pi no longer find the angle's place in its quarter turn.
inline constexpr float kLargestAngle = 0x1p17F;

HWY_NOINLINE inline Floats redo_large_angles(Floats x, Floats result, bool cosine) {
  std::array<float, kLanes> angles{};
  std::array<float, kLanes> results{};
  hn::StoreU(x, kFloats, angles.data());
  hn::StoreU(result, kFloats, results.data());
  for (int i = 0; i < kLanes; ++i) {
    const double angle = angles[i];
    if (std::abs(angle) > kLargestAngle) results[i] = static_cast<float>(cosine ? std::cos(angle) : std::sin(angle));
  }
  return hn::LoadU(kFloats, results.data());
}

template <bool kCosine>
HWY_INLINE Floats sine(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats rounded = hn::MulAdd(a, splat(2 * std::numbers::inv_pi_v<float>), splat(kRounder));
  const Floats n = hn::Sub(rounded, splat(kRounder));
  // a - n pi / 2, within 0.8 of zero.
  Floats r = hn::NegMulAdd(n, splat(0x1.921fb6p+0F), a);
  r = hn::NegMulAdd(n, splat(-0x1.777a5cp-25F), r);
  r = hn::NegMulAdd(n, splat(-0x1.ee59dap-50F), r);
  const Floats square = hn::Mul(r, r);
  const Floats sin_r =
      hn::MulAdd(hn::Mul(polynomial(square, -0.166666538F, 0.0083320979F, -0.000195060231F), square), r, r);
  const Floats cos_r = polynomial(square, 1.0F, -0.5F, 0.0416666418F, -0.00138871302F, 2.44120802e-05F);

  const Ints quarter = hn::Add(lanes_as<int32_t>(rounded), splat(kCosine ? 1 : 0));
  const Floats unsigned_result = hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(quarter, splat(1))), cos_r, sin_r);
  const Floats half_turn = lanes_as<float>(hn::ShiftLeft<30>(quarter));
  const Floats result = hn::Xor(unsigned_result, hn::And(kCosine ? half_turn : hn::Xor(half_turn, x), splat(-0.0F)));
  if (HWY_LIKELY(hn::AllFalse(kFloats, hn::Gt(a, splat(kLargestAngle))))) return result;
  return redo_large_angles(x, result, kCosine);
}

template <Floats (*kFunction)(Floats)>
struct Call {
  HWY_INLINE Floats operator()(Floats x) const { return kFunction(x); }
};

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
