#include "numeric/scalar.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "numeric/limits.h"

namespace tilewright {
namespace {

using enum DType;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kRoundings = {Rounding::Even, Rounding::Away,  Rounding::Floor,
                                   Rounding::Ceil, Rounding::Trunc, Rounding::Odd};

Scalar load_code(uint64_t code, DType dtype) { return load_scalar(reinterpret_cast<const std::byte*>(&code), dtype); }

uint64_t code_of(Scalar value, DType dtype) {
  uint64_t code = 0;
  store_scalar(reinterpret_cast<std::byte*>(&code), dtype, value);
  return code;
}

double to_float(double value, DType to, Conversion how = {}) {
  return convert(Scalar::from_real(value), F64, to, how).real();
}

int64_t to_integer(double value, DType to, Conversion how = {}) {
  return convert(Scalar::from_real(value), F64, to, how).bits;
}

/// A format as the list of its values from 0 up, counted out from its definition. The last entry is the first
/// value that it cannot hold.
struct Ladder {
  DType dtype;
  int mantissa_bits;
  int lowest_exponent;
  size_t finite_codes;

  [[nodiscard]] std::vector<double> values() const {
    std::vector<double> rungs = {0};
    double gap = std::ldexp(1.0, lowest_exponent);
    const size_t binade = size_t{1} << mantissa_bits;
    for (size_t code = 1; code <= finite_codes; ++code) {
      rungs.push_back(rungs.back() + gap);
      if (code % binade == 0 && code > binade) gap *= 2;
    }
    return rungs;
  }
};

/// Whether a value that lies `fraction` of the way up from the rung `below` goes to the next rung.
bool goes_outward(size_t below, double fraction, bool negative, Rounding rounding) {
  if (fraction == 0 || rounding == Rounding::Trunc) return false;
  if (rounding == Rounding::Floor || rounding == Rounding::Ceil) return negative == (rounding == Rounding::Floor);
  if (rounding == Rounding::Odd) return below % 2 == 0;
  return fraction > 0.5 || (fraction == 0.5 && (rounding == Rounding::Away || below % 2 == 1));
}

class EveryValue : public testing::TestWithParam<Ladder> {};

TEST_P(EveryValue, DecodesAsDefined) {
  const Ladder& ladder = GetParam();
  const std::vector<double> values = ladder.values();
  const uint64_t sign_bit = uint64_t{1} << (8 * bytes_of(ladder.dtype) - 1);
  for (uint64_t code = 0; code < sign_bit; ++code) {
    double expected = code == ladder.finite_codes && ladder.dtype != F8E4M3 ? kInf : kNaN;
    if (code < ladder.finite_codes) expected = values[code];
    const double positive = load_code(code, ladder.dtype).real();
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(positive) : positive == expected) << code;
    ASSERT_EQ(load_code(code | sign_bit, ladder.dtype), Scalar::from_real(-positive)) << code;
  }
}

TEST_P(EveryValue, RoundsEachGapInEachMode) {
  const Ladder& ladder = GetParam();
  const std::vector<double> values = ladder.values();
  const uint64_t sign_bit = uint64_t{1} << (8 * bytes_of(ladder.dtype) - 1);
  // These are too close to a tie or a rung for a detour through f32 to survive.
  constexpr double kHair = 0x1p-30;
  for (size_t below = 0; below < ladder.finite_codes; ++below) {
    for (const double fraction : {0.0, kHair, 0.5 - kHair, 0.5, 0.5 + kHair, 1 - kHair}) {
      const double magnitude = std::lerp(values[below], values[below + 1], fraction);
      for (const Rounding rounding : kRoundings) {
        for (const bool negative : {false, true}) {
          size_t code = below + (goes_outward(below, fraction, negative, rounding) ? 1 : 0);
          // Rounding to odd never overflows.
          if (rounding == Rounding::Odd) code = std::min(code, ladder.finite_codes - 1);
          const Scalar value = Scalar::from_real(negative ? -magnitude : magnitude);
          const uint64_t sign = negative ? sign_bit : 0;
          ASSERT_EQ(code_of(convert(value, F64, ladder.dtype, {rounding}), ladder.dtype), sign | code) << value.real();
          ASSERT_EQ(code_of(convert(value, F64, ladder.dtype, {rounding, true}), ladder.dtype),
                    sign | std::min(code, ladder.finite_codes - 1));
        }
      }
    }
  }
}

TEST_P(EveryValue, BecomesAnIntegerAsLibmRoundsIt) {
  const DType dtype = GetParam().dtype;
  for (uint64_t code = 0; code < uint64_t{1} << (8 * bytes_of(dtype)); ++code) {
    const Scalar value = load_code(code, dtype);
    const double x = std::isnan(value.real()) ? 0 : value.real();
    const double odd = x == std::floor(x) ? x : 2 * std::floor(x / 2) + 1;
    const std::array wholes = {std::rint(x), std::round(x), std::floor(x), std::ceil(x), std::trunc(x), odd};
    for (size_t mode = 0; mode < wholes.size(); ++mode) {
      const double low_bits = std::isinf(x) ? 0 : std::fmod(wholes[mode], 65536.0);
      ASSERT_EQ(convert(value, dtype, I16, {kRoundings[mode]}).bits, static_cast<int16_t>(static_cast<int>(low_bits)));
      ASSERT_EQ(convert(value, dtype, I8, {kRoundings[mode], true}).bits, std::clamp(wholes[mode], -128.0, 127.0));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, EveryValue,
                         testing::Values(Ladder{F16, 10, -24, 0x7C00}, Ladder{BF16, 7, -133, 0x7F80},
                                         Ladder{F8E4M3, 3, -9, 0x7F}, Ladder{F8E5M2, 2, -16, 0x7C}),
                         [](const auto& info) { return std::string(name_of(info.param.dtype)); });

TEST(Scalar, LoadThenStoreKeepsEveryBit) {
  for (const DType dtype : {F16, BF16, F8E4M3, F8E5M2, F8E8M0, HiF8, I8, U8, I16, U16}) {
    for (uint64_t code = 0; code < uint64_t{1} << (8 * bytes_of(dtype)); ++code) {
      ASSERT_EQ(code_of(load_code(code, dtype), dtype), code) << name_of(dtype);
    }
  }
  for (const uint64_t code : {0x7F800001U, 0xFFC12345U, 0x00000001U, 0x80000000U, 0x7F7FFFFFU}) {
    EXPECT_EQ(code_of(load_code(code, F32), F32), code);
  }
  EXPECT_EQ(load_code(0x80, Bool).bits, 1);
}

TEST(Scalar, HiF8TapersAsPublished) {
  const std::vector<std::pair<uint64_t, double>> known = {
      {0x01, 0x1p-22}, {0x07, 0x1p-16}, {0x7E, 0x1p-15}, {0x18, 0.5}, {0x08, 1},   {0x09, 1.125}, {0x10, 2},
      {0x20, 4},       {0x30, 0.25},    {0x40, 16},      {0x4F, 224}, {0x60, 256}, {0x6E, 32768}, {0x6F, kInf}};
  for (const auto& [code, value] : known) EXPECT_EQ(load_code(code, HiF8).real(), value) << code;
  EXPECT_TRUE(std::isnan(load_code(0x80, HiF8).real()));
  EXPECT_EQ(code_of(Scalar::from_real(to_float(-1e-30, HiF8)), HiF8), 0U);
}

TEST(Scalar, HiF8AndE8M0RoundToTheirNeighbours) {
  for (const DType dtype : {HiF8, F8E8M0}) {
    std::vector<double> values;
    for (uint64_t code = 0; code < 256; ++code) {
      const double value = load_code(code, dtype).real();
      if (std::isfinite(value)) values.push_back(value);
    }
    std::ranges::sort(values);
    ASSERT_EQ(values.size(), dtype == HiF8 ? 253U : 255U);
    for (size_t i = 1; i < values.size(); ++i) {
      const double middle = std::midpoint(values[i - 1], values[i]);
      EXPECT_EQ(to_float(values[i], dtype), values[i]);
      EXPECT_EQ(to_float(middle, dtype, {Rounding::Floor}), values[i - 1]);
      EXPECT_EQ(to_float(middle, dtype, {Rounding::Ceil}), values[i]);
      EXPECT_EQ(to_float(middle, dtype, {Rounding::Away}), middle < 0 ? values[i - 1] : values[i]);
      EXPECT_EQ(to_float(std::nextafter(middle, -kInf), dtype), values[i - 1]);
      EXPECT_EQ(to_float(std::nextafter(middle, kInf), dtype), values[i]);
    }
  }
  EXPECT_EQ(to_float(0, F8E8M0), 0x1p-127);
  EXPECT_TRUE(std::isnan(to_float(-1, F8E8M0)));
}

TEST(Scalar, AgreesWithTheProcessorOnWideTypes) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 100'000; ++i) {
    const uint64_t bits = random() >> (i % 64);
    const auto integer = static_cast<int64_t>(i % 3 == 0 ? -bits : bits);
    const double real = std::ldexp(static_cast<double>(integer), i % 300 - 200);
    ASSERT_EQ(convert({integer}, I64, F32).real(), static_cast<float>(integer));
    ASSERT_EQ(convert({integer}, I64, F64).real(), static_cast<double>(integer));
    ASSERT_EQ(convert({integer}, U64, F32).real(), static_cast<float>(static_cast<uint64_t>(integer)));
    ASSERT_EQ(to_float(real, F32), static_cast<float>(real));
  }
}

TEST(Scalar, SaturationKeepsInfinitiesWhereTheyExist) {
  EXPECT_EQ(to_float(1e9, F16, {Rounding::Away, true}), 65504);
  EXPECT_EQ(to_float(-kInf, F16, {Rounding::Trunc, true}), -kInf);
  EXPECT_EQ(to_float(-kInf, F8E4M3, {Rounding::Even, true}), -448);
  EXPECT_TRUE(std::isnan(to_float(kInf, F8E4M3)));
  EXPECT_TRUE(std::isnan(to_float(kNaN, F16, {Rounding::Even, true})));
}

TEST(Scalar, IntegersClampOrWrap) {
  EXPECT_EQ(to_integer(0x1p63, I64, {Rounding::Even, true}), INT64_MAX);
  EXPECT_EQ(to_integer(-0x1p63, I64, {Rounding::Even, true}), INT64_MIN);
  EXPECT_EQ(to_integer(0x1p64, U64, {Rounding::Even, true}), -1);
  EXPECT_EQ(to_integer(0x1p32 + 5, I32), 5);
  EXPECT_EQ(to_integer(-0.7, U8, {Rounding::Even, true}), 0);
  EXPECT_EQ(to_integer(5e-324, I32, {Rounding::Ceil}), 1);
  EXPECT_EQ(convert({-1}, U64, I32, {Rounding::Even, true}).bits, INT32_MAX);
  EXPECT_EQ(convert({-1}, I64, U32).bits, UINT32_MAX);
  EXPECT_EQ(convert({-1}, I64, U64, {Rounding::Even, true}).bits, 0);
  EXPECT_EQ(to_integer(kNaN, Bool), 1);
  EXPECT_EQ(to_integer(-0.0, Bool), 0);
  EXPECT_EQ(lowest_of(I16).bits, -32768);
  EXPECT_EQ(highest_of(U32).bits, UINT32_MAX);
}

}  // namespace
}  // namespace tilewright
