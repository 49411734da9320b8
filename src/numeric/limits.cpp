#include "numeric/limits.h"

#include <limits>

#include "numeric/narrow_float.h"

namespace tilewright {

Scalar highest_of(DType dtype) {
  if (dtype == DType::Bool) return {1};
  if (is_float(dtype)) {
    const FloatFormat& format = format_of(dtype);
    return Scalar::from_real(format.has_infinity ? std::numeric_limits<double>::infinity() : format.largest);
  }
  const int64_t spare_bits = 64 - 8 * bytes_of(dtype) + (is_signed(dtype) ? 1 : 0);
  return {static_cast<int64_t>(~uint64_t{0} >> spare_bits)};
}

Scalar lowest_of(DType dtype) {
  if (dtype == DType::F8E8M0) return Scalar::from_real(decode_float(0, dtype));
  if (is_float(dtype)) return Scalar::from_real(-highest_of(dtype).real());
  return {is_signed(dtype) ? ~highest_of(dtype).bits : 0};
}

}  // namespace tilewright
