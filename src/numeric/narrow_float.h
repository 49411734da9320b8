#pragma once

#include <cstdint>
#include <limits>

#include "numeric/dtype.h"

namespace tilewright {

inline constexpr int kDoubleMantissaBits = 52;
inline constexpr double kQuietNaN = std::numeric_limits<double>::quiet_NaN();

/// The values that a float dtype can hold.
struct FloatFormat {
  int mantissa_bits;
  int min_exponent;  ///< Of the smallest normal value.
  double largest;
  bool has_infinity;
};

const FloatFormat& format_of(DType dtype);

/// The exponent of the gap between neighbouring values of `dtype` in [2^exponent, 2^(exponent + 1)).
int spacing_exponent(DType dtype, int exponent);

/// The value of a bit pattern of a float dtype of at most 32 bits. A NaN keeps its sign and payload.
double decode_float(uint32_t bits, DType dtype);
/// The inverse of `decode_float`, for the values that it gives and for any NaN.
uint32_t encode_float(double value, DType dtype);

}  // namespace tilewright
