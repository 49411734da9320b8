#pragma once

#include <cstdint>

#include "numeric/dtype.h"
#include "numeric/scalar.h"

namespace tilewright {

/// The ends of a dtype's range: its infinities, if it has them.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// Keeps the low bits that an integer dtype holds.
constexpr Scalar wrap(uint64_t bits, DType dtype) {
  const int64_t spare_bits = 64 - 8 * bytes_of(dtype);
  const uint64_t top = bits << spare_bits;
  return {is_signed(dtype) ? static_cast<int64_t>(top) >> spare_bits : static_cast<int64_t>(top >> spare_bits)};
}

}  // namespace tilewright
