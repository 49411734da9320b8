#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "numeric/scalar.h"
#include "reference/kernel.h"
#include "simd/isa.h"

namespace tilewright {

/// Elements that start at an odd address and end with their allocation, where a sanitizer sees an overrun.
class Elements {
 public:
  Elements(DType dtype, int64_t count) : dtype_(dtype), bytes_(1 + count * bytes_of(dtype), std::byte{0x5A}) {}

  /// A mix of random bits, everyday numbers and the values at which arithmetic goes wrong.
  static Elements awkward(DType dtype, int64_t count, uint64_t seed) {
    constexpr double kInf = std::numeric_limits<double>::infinity();
    constexpr std::array kEdges = {0.0,    0.5,    1.0,    1.5,    2.5,     31.0,
                                   32.0,   127.5,  255.5,  1e-45,  65504.0, 65520.0,
                                   0x1p31, 0x1p32, 0x1p63, 3.4e38, kInf,    std::numeric_limits<double>::quiet_NaN()};
    std::mt19937_64 random(seed);
    Elements elements(dtype, count);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = random();
      const double sign = random() % 2 == 0 ? 1 : -1;
      const uint64_t kind = random() % 3;
      const double value = kind == 0 ? kEdges[bits % kEdges.size()] : static_cast<double>(bits % 4096) / 64;
      elements.set(i, convert(Scalar::from_real(sign * value), DType::F64, dtype, {.saturate = true}));
      if (kind == 2) std::memcpy(elements.at(i), &bits, bytes_of(dtype));
    }
    return elements;
  }

  std::byte* at(int64_t index) { return bytes_.data() + 1 + index * bytes_of(dtype_); }
  Scalar get(int64_t index) { return load_scalar(at(index), dtype_); }
  void set(int64_t index, Scalar value) { store_scalar(at(index), dtype_, value); }
  Plane plane(int64_t row_elems, int64_t step_elems = 1) {
    return {at(0), row_elems * bytes_of(dtype_), step_elems * bytes_of(dtype_)};
  }

 private:
  DType dtype_;
  std::vector<std::byte> bytes_;
};

/// The same bits, or any two NaNs.
inline bool is_same(Scalar x, Scalar y, DType dtype) {
  return x == y || (is_float(dtype) && std::isnan(x.real()) && std::isnan(y.real()));
}

inline std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes;
  dtypes.reserve(kDTypes.size());
  for (const DTypeInfo& info : kDTypes) dtypes.push_back(*dtype_named(info.name));
  return dtypes;
}

using OnEachIsa = testing::TestWithParam<std::string_view>;

#define TILEWRIGHT_ON_EACH_ISA(Suite)                                        \
  INSTANTIATE_TEST_SUITE_P(Isas, Suite, testing::ValuesIn(supported_isas()), \
                           [](const auto& info) { return std::string(info.param); })

}  // namespace tilewright
