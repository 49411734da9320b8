#include "numeric/narrow_float.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace tilewright {
namespace {

constexpr int kDoubleBias = 1023;
constexpr uint64_t kDoubleInfinity = uint64_t{0x7FF} << kDoubleMantissaBits;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits);
}

int exponent_of(double magnitude) {
  return static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> kDoubleMantissaBits) - kDoubleBias;
}

uint32_t sign_bit_of(DType dtype) { return uint32_t{1} << (8 * bytes_of(dtype) - 1); }

// HiFloat8 tapers: after the sign, a prefix code gives the width of the exponent, which is stored as a sign
// and a magnitude without its leading one. The mantissa takes what is left.
constexpr uint32_t kHiF8Infinity = 0x6F;
constexpr uint32_t kHiF8NaN = 0x80;
constexpr int kHiF8DenormalBias = 23;
constexpr std::array<uint32_t, 5> kHiF8Prefixes = {0x08, 0x10, 0x20, 0x40, 0x60};
constexpr std::array<int, 5> kHiF8MantissaBits = {3, 3, 3, 2, 1};

int hif8_exponent_width(int exponent) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(std::min(std::abs(exponent), 15))));
}

double decode_hif8_magnitude(uint32_t code) {
  if (code == kHiF8Infinity) return std::numeric_limits<double>::infinity();
  if (code == 0) return 0;
  if (code < kHiF8Prefixes[0]) return power_of_two(static_cast<int>(code) - kHiF8DenormalBias);
  int width = 4;
  while (code < kHiF8Prefixes[width]) --width;
  const int mantissa_bits = kHiF8MantissaBits[width];
  const int field = static_cast<int>((code - kHiF8Prefixes[width]) >> mantissa_bits);
  const int lead = (1 << width) / 2;
  const int exponent = field < lead ? lead + field : -field;
  const uint32_t one = 1U << mantissa_bits;
  return (one + code % one) * power_of_two(exponent - mantissa_bits);
}

uint32_t encode_hif8(double value) {
  if (std::isnan(value)) return kHiF8NaN;
  if (value == 0) return 0;
  const uint32_t sign = value < 0 ? sign_bit_of(DType::HiF8) : 0;
  if (std::isinf(value)) return sign | kHiF8Infinity;
  const int exponent = exponent_of(std::abs(value));
  if (exponent < format_of(DType::HiF8).min_exponent) return sign | (exponent + kHiF8DenormalBias);
  const int width = hif8_exponent_width(exponent);
  const int mantissa_bits = kHiF8MantissaBits[width];
  const uint32_t field = exponent > 0 ? exponent - (1 << width) / 2 : -exponent;
  const auto significand = static_cast<uint32_t>(std::abs(value) * power_of_two(mantissa_bits - exponent));
  return sign | kHiF8Prefixes[width] | (field << mantissa_bits) | (significand - (1U << mantissa_bits));
}

constexpr uint32_t kE8M0NaN = 0xFF;
constexpr int kE8M0Bias = 127;

}  // namespace

const FloatFormat& format_of(DType dtype) {
  static constexpr std::array<FloatFormat, 8> kFormats = {{
      {10, -14, 65504.0, true},                               // f16
      {7, -126, 0x1.FEp127, true},                            // bf16
      {23, -126, std::numeric_limits<float>::max(), true},    // f32
      {52, -1022, std::numeric_limits<double>::max(), true},  // f64
      {3, -6, 448.0, false},                                  // f8e4m3
      {2, -14, 57344.0, true},                                // f8e5m2
      {0, -127, 0x1p127, false},                              // f8e8m0
      {3, -15, 32768.0, true},                                // hif8
  }};
  return kFormats[static_cast<size_t>(dtype) - static_cast<size_t>(DType::F16)];
}

int spacing_exponent(DType dtype, int exponent) {
  const FloatFormat& format = format_of(dtype);
  if (dtype != DType::HiF8) return std::max(exponent, format.min_exponent) - format.mantissa_bits;
  if (exponent < format.min_exponent) return std::max(exponent, 1 - kHiF8DenormalBias);
  return exponent - kHiF8MantissaBits[hif8_exponent_width(exponent)];
}

double decode_float(uint32_t bits, DType dtype) {
  if (dtype == DType::F8E8M0) {
    return bits == kE8M0NaN ? kQuietNaN : power_of_two(static_cast<int>(bits) - kE8M0Bias);
  }
  const uint32_t sign_bit = sign_bit_of(dtype);
  const uint32_t code = bits & (sign_bit - 1);
  const double sign = (bits & sign_bit) != 0 ? -1 : 1;
  if (dtype == DType::HiF8) return bits == kHiF8NaN ? kQuietNaN : sign * decode_hif8_magnitude(code);

  const FloatFormat& format = format_of(dtype);
  const uint32_t one = 1U << format.mantissa_bits;
  const uint32_t mantissa = code & (one - 1);
  if (code >= sign_bit - (format.has_infinity ? one : 1)) {
    const uint64_t payload = uint64_t{mantissa} << (kDoubleMantissaBits - format.mantissa_bits);
    return std::copysign(std::bit_cast<double>(kDoubleInfinity | payload), sign);
  }
  const int field = static_cast<int>(code >> format.mantissa_bits);
  const int exponent = format.min_exponent + std::max(field - 1, 0);
  return sign * (field == 0 ? mantissa : one + mantissa) * power_of_two(exponent - format.mantissa_bits);
}

uint32_t encode_float(double value, DType dtype) {
  if (dtype == DType::HiF8) return encode_hif8(value);
  const double magnitude = std::abs(value);
  if (dtype == DType::F8E8M0) {
    return std::isnan(value) ? kE8M0NaN : std::max(exponent_of(magnitude) + kE8M0Bias, 0);
  }
  const FloatFormat& format = format_of(dtype);
  const uint32_t sign_bit = sign_bit_of(dtype);
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  const uint32_t one = 1U << format.mantissa_bits;
  if (!std::isfinite(value)) {
    if (!format.has_infinity) return sign | (sign_bit - 1);
    const auto payload = static_cast<uint32_t>(
        (std::bit_cast<uint64_t>(value) >> (kDoubleMantissaBits - format.mantissa_bits)) & (one - 1));
    return sign | (sign_bit - one) | (std::isnan(value) && payload == 0 ? one / 2 : payload);
  }
  // A normal significand's leading one carries into the exponent field.
  const int exponent = std::max(exponent_of(magnitude), format.min_exponent);
  const auto significand = static_cast<uint32_t>(magnitude * power_of_two(format.mantissa_bits - exponent));
  return sign | (static_cast<uint32_t>(exponent - format.min_exponent) * one + significand);
}

}  // namespace tilewright
