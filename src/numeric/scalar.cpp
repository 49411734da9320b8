#include "numeric/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "numeric/limits.h"
#include "numeric/narrow_float.h"

namespace tilewright {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A finite value of any dtype, held exactly: `magnitude` times two to the `exponent`.
struct Exact {
  bool negative;
  uint64_t magnitude;
  int exponent;

  [[nodiscard]] int width() const { return static_cast<int>(std::bit_width(magnitude)) + exponent; }
};

Exact exact_value(Scalar value, DType dtype) {
  const auto bits = static_cast<uint64_t>(value.bits);
  if (!is_float(dtype)) {
    const bool negative = is_signed(dtype) && value.bits < 0;
    return {negative, negative ? -bits : bits, 0};
  }
  constexpr uint64_t kOne = uint64_t{1} << kDoubleMantissaBits;
  const int field = static_cast<int>((bits >> kDoubleMantissaBits) & 0x7FF);
  return {value.bits < 0, (bits & (kOne - 1)) | (field != 0 ? kOne : 0), std::max(field, 1) - 1075};
}

/// Rounds to a multiple of two to the `exponent`.
Exact round_to(Exact value, int exponent, Rounding rounding) {
  if (exponent <= value.exponent) return value;
  // Only doubles shift this far, and their 53 bits are below half a unit at 63 already.
  const int shift = std::min(exponent - value.exponent, 63);
  const uint64_t kept = value.magnitude >> shift;
  const uint64_t lost = value.magnitude - (kept << shift);
  const uint64_t half = uint64_t{1} << (shift - 1);
  const bool grows = [&] {
    switch (rounding) {
      case Rounding::Even:
        return lost + kept % 2 > half;
      case Rounding::Away:
        return lost >= half;
      case Rounding::Floor:
        return lost != 0 && value.negative;
      case Rounding::Ceil:
        return lost != 0 && !value.negative;
      case Rounding::Odd:
        return lost != 0 && kept % 2 == 0;
      case Rounding::Trunc:
        break;
    }
    return false;
  }();
  return {value.negative, kept + (grows ? 1 : 0), exponent};
}

Scalar to_integer(Scalar value, DType from, DType to, Conversion how) {
  if (is_float(from) && std::isnan(value.real())) return {};
  // An infinity reads as a huge power of two, which clamps and wraps as it should.
  const Exact whole = round_to(exact_value(value, from), 0, how.rounding);
  const uint64_t low_bits = whole.exponent < 64 ? whole.magnitude << whole.exponent : 0;
  if (how.saturate) {
    const Scalar limit = whole.negative ? lowest_of(to) : highest_of(to);
    if (whole.width() > 64 || low_bits > exact_value(limit, to).magnitude) return limit;
  }
  return wrap(whole.negative ? -low_bits : low_bits, to);
}

bool overflows_to_infinity(bool negative, Conversion how) {
  if (how.saturate) return false;
  return how.rounding == Rounding::Even || how.rounding == Rounding::Away ||
         how.rounding == (negative ? Rounding::Floor : Rounding::Ceil);
}

double quiet_nan(double nan, DType to) {
  const uint64_t quiet = std::bit_cast<uint64_t>(nan) | std::bit_cast<uint64_t>(kQuietNaN);
  const auto wide = std::bit_cast<double>(quiet);
  return to == DType::F64 ? wide : decode_float(encode_float(wide, to), to);
}

double to_float(Scalar value, DType from, DType to, Conversion how) {
  if (is_float(from) && std::isnan(value.real())) return quiet_nan(value.real(), to);
  const FloatFormat& format = format_of(to);
  const Exact exact = exact_value(value, from);
  const double sign = exact.negative ? -1 : 1;
  if (to == DType::F8E8M0 && exact.negative && exact.magnitude != 0) return kQuietNaN;

  const Exact rounded = round_to(exact, spacing_exponent(to, exact.width() - 1), how.rounding);
  const double magnitude = std::ldexp(static_cast<double>(rounded.magnitude), rounded.exponent);
  if (magnitude > format.largest) {
    const bool was_infinite = is_float(from) && std::isinf(value.real());
    const bool infinite =
        was_infinite ? format.has_infinity || !how.saturate : overflows_to_infinity(exact.negative, how);
    if (!infinite) return sign * format.largest;
    return format.has_infinity ? sign * kInfinity : quiet_nan(std::copysign(kQuietNaN, sign), to);
  }
  // f8e8m0 has no zero, and hif8 has no negative one.
  if (magnitude == 0 && to == DType::F8E8M0) return lowest_of(to).real();
  if (magnitude == 0 && to == DType::HiF8) return 0;
  return sign * magnitude;
}

template <typename Word>
uint64_t load_word(const std::byte* address) {
  Word word = 0;
  std::memcpy(&word, address, sizeof word);
  return word;
}

uint64_t load_bits(const std::byte* address, DType dtype) {
  switch (bytes_of(dtype)) {
    case 1:
      return load_word<uint8_t>(address);
    case 2:
      return load_word<uint16_t>(address);
    case 4:
      return load_word<uint32_t>(address);
    default:
      return load_word<uint64_t>(address);
  }
}

bool is_narrow_float(DType dtype) { return is_float(dtype) && dtype != DType::F64; }

}  // namespace

Scalar convert(Scalar value, DType from, DType to, Conversion how) {
  if (from == to) return value;
  if (to == DType::Bool) return {(is_float(from) ? value.real() != 0 : value.bits != 0) ? 1 : 0};
  if (is_float(to)) return Scalar::from_real(to_float(value, from, to, how));
  if (!is_float(from) && !how.saturate) return wrap(value.bits, to);
  return to_integer(value, from, to, how);
}

Scalar load_scalar(const std::byte* address, DType dtype) {
  const uint64_t bits = load_bits(address, dtype);
  if (dtype == DType::Bool) return {bits != 0 ? 1 : 0};
  if (is_narrow_float(dtype)) return Scalar::from_real(decode_float(static_cast<uint32_t>(bits), dtype));
  return wrap(bits, dtype);
}

void store_scalar(std::byte* address, DType dtype, Scalar value) {
  const int64_t bits = is_narrow_float(dtype) ? encode_float(value.real(), dtype) : value.bits;
  // Constant sizes compile to single moves.
  switch (bytes_of(dtype)) {
    case 1:
      std::memcpy(address, &bits, 1);
      break;
    case 2:
      std::memcpy(address, &bits, 2);
      break;
    case 4:
      std::memcpy(address, &bits, 4);
      break;
    default:
      std::memcpy(address, &bits, 8);
  }
}

}  // namespace tilewright
