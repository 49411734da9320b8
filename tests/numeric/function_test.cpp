#include "numeric/function.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "numeric/fault.h"

namespace tilewright {
namespace {

using enum DType;
using enum Function;

int64_t on_integers(Function function, DType dtype, int64_t x, int64_t y = 0) {
  return apply(function, dtype, {x}, {y}).bits;
}

double on_floats(Function function, DType dtype, double x, double y = 0) {
  return apply(function, dtype, Scalar::from_real(x), Scalar::from_real(y)).real();
}

TEST(Function, IntegersWrap) {
  EXPECT_EQ(on_integers(Add, I8, 127, 1), -128);
  EXPECT_EQ(on_integers(Sub, U16, 0, 1), 65535);
  EXPECT_EQ(on_integers(Mul, I64, INT64_MAX, 2), -2);
  EXPECT_EQ(on_integers(Abs, I64, INT64_MIN), INT64_MIN);
  EXPECT_EQ(on_integers(Div, I64, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(on_integers(Mod, I64, INT64_MIN, -1), 0);
  EXPECT_EQ(on_integers(Pow, U8, 3, 6), 729 % 256);
  EXPECT_EQ(on_integers(Gcd, I64, INT64_MIN, 12), 4);
}

TEST(Function, DivisionsDifferOnNegativeOperands) {
  EXPECT_EQ(on_integers(Div, I32, -7, 2), -3);
  EXPECT_EQ(on_integers(Rem, I32, -7, 2), -1);
  EXPECT_EQ(on_integers(FloorDiv, I32, -7, 2), -4);
  EXPECT_EQ(on_integers(Mod, I32, 7, -2), -1);
  EXPECT_EQ(on_integers(Div, U64, -2, -1), 0);
  EXPECT_EQ(on_floats(FloorDiv, F64, 1, 0.1), 9);
  EXPECT_EQ(on_floats(Mod, F32, -1, 4), 3);
  for (const Function function : {Div, Rem, FloorDiv, Mod}) EXPECT_THROW(on_integers(function, I32, 1, 0), Fault);
}

TEST(Function, NegativePowersTruncate) {
  EXPECT_EQ(on_integers(Pow, I32, 2, -1), 0);
  EXPECT_EQ(on_integers(Pow, I32, -1, -3), -1);
  EXPECT_EQ(on_integers(Pow, I32, 0, -1), 0);
}

TEST(Function, LongShiftsLoseEveryBit) {
  for (const int64_t count : {32, 64, -1}) {
    EXPECT_EQ(on_integers(Shl, I32, 1, count), 0);
    EXPECT_EQ(on_integers(Shr, I32, -5, count), -1);
    EXPECT_EQ(on_integers(Shr, I32, 5, count), 0);
  }
  EXPECT_EQ(on_integers(Shr, U64, -1, 63), 1);
}

TEST(Function, NotIsLogicalOnBool) {
  EXPECT_EQ(on_integers(Not, Bool, 1), 0);
  EXPECT_EQ(on_integers(Not, U8, 1), 254);
}

TEST(Function, ExtremesKeepNanAndOrderZeros) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  for (const Function function : {Min, Max}) {
    EXPECT_TRUE(std::isnan(on_floats(function, F32, kNaN, 1)));
    EXPECT_TRUE(std::isnan(on_floats(function, F32, 1, kNaN)));
    EXPECT_EQ(std::signbit(on_floats(function, F32, 0.0, -0.0)), function == Min);
    EXPECT_EQ(std::signbit(on_floats(function, F32, -0.0, 0.0)), function == Min);
  }
  EXPECT_TRUE(std::isnan(on_floats(Relu, F16, kNaN)));
  EXPECT_EQ(on_floats(Sign, F16, kNaN), 0);
}

TEST(Function, FloatsRoundToTheirDtype) {
  EXPECT_EQ(on_floats(Add, F16, 2048, 1), 2048);
  EXPECT_EQ(on_floats(Add, BF16, 258, 1), 260);
  EXPECT_EQ(on_floats(Div, F32, 1, 3), 1.0F / 3);
  EXPECT_TRUE(std::isinf(on_floats(Mul, F16, 256, 256)));
}

}  // namespace
}  // namespace tilewright
