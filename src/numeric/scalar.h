#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "numeric/dtype.h"

namespace tilewright {

/// One number, whose dtype is known from context. An integer is extended to 64 bits by its signedness,
/// a bool is 0 or 1, and a float is the double with exactly its value.
struct Scalar {
  int64_t bits = 0;

  static constexpr Scalar from_real(double value) { return {std::bit_cast<int64_t>(value)}; }
  [[nodiscard]] constexpr double real() const { return std::bit_cast<double>(bits); }
  bool operator==(const Scalar&) const = default;
};

/// `Even` and `Away` both round to nearest and differ on ties.
enum class Rounding : uint8_t { Even, Away, Floor, Ceil, Trunc, Odd };

struct Conversion {
  Rounding rounding = Rounding::Even;
  /// Toward an integer: clamp to its range, or else keep the low bits. NaN gives 0 either way.
  /// Toward a float: overflow gives the largest finite value, or else what IEEE 754 rounding gives.
  bool saturate = false;
};

/// Converts with a single rounding. Toward `Bool` it tests for non-zero.
Scalar convert(Scalar value, DType from, DType to, Conversion how = {});

/// Reads and writes one element, at any alignment. A load and then a store keeps every bit, NaNs included.
Scalar load_scalar(const std::byte* address, DType dtype);
void store_scalar(std::byte* address, DType dtype, Scalar value);

/// The same bits as another dtype of the same size.
inline Scalar reinterpret(Scalar value, DType from, DType to) {
  std::array<std::byte, sizeof(Scalar)> bytes{};
  store_scalar(bytes.data(), from, value);
  return load_scalar(bytes.data(), to);
}

}  // namespace tilewright
