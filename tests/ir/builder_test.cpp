#include "ir/builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "ir/fixtures.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace tilewright {
namespace {

using testing::HasSubstr;

class Building : public testing::Test {
 public:
  Value* op(std::string_view name, Operand x, Operand y) { return builder.emit(name, {x, y}); }
  Value* parameter(DType dtype) { return builder.parameter("p", {dtype}); }

  std::string text() const {
    verify(kernel);
    return print_kernel(kernel);
  }

  Kernel kernel;
  Builder builder{kernel};
  Value* i = builder.parameter("i", {DType::I64});
  Value* s = builder.parameter("s", {DType::I64});
  Value* tile = builder.parameter("tile", {DType::F16, {16, kDynamic}, Space::Vec});
};

TEST_F(Building, FoldsConstants) {
  EXPECT_EQ(op("floor_div", -7, 2)->constant, Scalar{-4});
  EXPECT_EQ(op("mul", 3, 0.5)->constant, Scalar::from_real(1.5));
  EXPECT_EQ(builder.emit("dim", {tile})->constant, Scalar{16});
  EXPECT_EQ(builder.emit("select", {false, i, s}), s);
  EXPECT_TRUE(kernel.body.ops.empty());
}

TEST_F(Building, FoldsValidExtentsOnlyWhereNothingCanBePadded) {
  const auto valid_rows = [&](Value* view) { return builder.emit("valid", {view})->constant; };
  Value* window = builder.emit("slice", {tile, i, 0, 4, 8, 4, 8});
  EXPECT_EQ(valid_rows(op("add", window, 1)), Scalar{4});
  EXPECT_FALSE(valid_rows(builder.emit("slice", {tile, i, 0, 4, 8, 4, 8}, {{"bounds", "clamp"}})));
  Value* ragged = builder.emit("slice", {tile, 0, 0, 4, 8, i, 8});
  EXPECT_FALSE(valid_rows(op("add", window, ragged)));
  EXPECT_EQ(valid_rows(op("pad", ragged, 0)), Scalar{4});
}

TEST_F(Building, FoldsLogicWithOneKnownSide) {
  Value* flag = parameter(DType::Bool);
  EXPECT_EQ(op("and", flag, true), flag);
  EXPECT_EQ(op("or", false, flag), flag);
  EXPECT_EQ(op("and", false, flag)->constant, Scalar{0});
  EXPECT_EQ(op("or", flag, true)->constant, Scalar{1});
}

TEST_F(Building, KeepsWhatOnlyARunCanDecide) {
  Value* real = parameter(DType::F32);
  Value* natural = parameter(DType::U32);
  EXPECT_NE(op("div", 1, 0)->producer, nullptr);
  EXPECT_NE(op("sub", real, real)->producer, nullptr);
  EXPECT_NE(op("mul", real, 0)->producer, nullptr);
  EXPECT_NE(op("lt", op("sub", natural, 1), natural)->producer, nullptr);
  EXPECT_NE(builder.emit("dim", {tile}, {{"axis", 1}})->producer, nullptr);
}

TEST_F(Building, GivesLiteralsAndScalarsTheDTypeOfTheirPlace) {
  op("mul", tile, 2);
  op("add", tile, i);
  op("add", parameter(DType::I32), 1);
  op("add", parameter(DType::I32), 1'000'000'000'000);
  EXPECT_THAT(text(), testing::EndsWith(R"( {
  %0: tile<16x?xf16> = mul %tile, 2.0:f16
  %1: f16 = cast %i [dtype = f16]
  %2: tile<16x?xf16> = add %tile, %1
  %3: i32 = add %p, 1:i32
  %4 = cast %p.1 [dtype = i64]
  %5 = add %4, 1000000000000
}
)"));
}

TEST_F(Building, ReusesArithmeticButNotReads) {
  EXPECT_EQ(op("mul", i, s), op("mul", i, s));
  EXPECT_NE(builder.emit("load", {tile, i, s}), builder.emit("load", {tile, i, s}));
}

TEST_F(Building, CarriesAValueOutOfItsRegion) {
  Region& body = builder.nest("for", {0, s, 1}).regions.front();
  builder.point = Point::end_of(body);
  Value* inner = op("mul", body.arguments[0], i);
  builder.point = Point::end_of(kernel.body);
  builder.emit("neg", {inner});
  EXPECT_THAT(text(), testing::EndsWith(R"( {
  %0 = var [dtype = i64]
  for 0, %s, 1 (%1) {
    %2 = mul %1, %i
    set %0, %2
  }
  %3 = get %0
  %4 = neg %3
}
)"));
}

TEST_F(Building, RefusesAnOpAtItsLocationAndLeavesItOut) {
  builder.location = {"k.py", 12};
  const Diagnostic error = error_from([&] { op("xor", tile, tile); });
  EXPECT_EQ(error.message, "xor needs integers or bools, got f16");
  EXPECT_EQ(error.location, builder.location);
  EXPECT_TRUE(kernel.body.ops.empty());
}

TEST_F(Building, LimitsNesting) {
  const auto nest = [&] { builder.point = Point::end_of(builder.nest("while", {}).regions.front()); };
  for (int depth = 0; depth < kMaxNesting; ++depth) nest();
  verify(kernel);
  EXPECT_THAT(error_from(nest).message, HasSubstr("more than 100 deep"));
}

TEST_F(Building, SimplifiesIndices) {
  Value* start = op("mul", i, s);
  EXPECT_EQ(op("sub", op("mul", op("add", i, 1), s), start), s);
  EXPECT_EQ(op("sub", op("add", start, 16), op("mul", s, i))->constant, Scalar{16});
  EXPECT_EQ(op("min", op("add", start, 4), start), start);
  EXPECT_EQ(op("lt", start, op("add", start, 1))->constant, Scalar{1});
  EXPECT_EQ(op("sub", op("floor_div", op("mul", op("add", i, 1), 64), 4), op("mul", i, 16))->constant, Scalar{16});
  EXPECT_FALSE(op("sub", op("floor_div", op("add", i, 1), 2), op("floor_div", i, 2))->constant);
}

TEST_F(Building, SimplifiedIndicesKeepTheirValues) {
  constexpr std::array kNames = {"add", "sub", "add", "sub", "mul", "min", "max", "div", "floor_div", "mod", "rem"};
  std::map<const Value*, int64_t> known = {{i, -7}, {s, 5}};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 500; ++round) {
    std::vector<Value*> pool = {i, s};
    for (const int64_t small : {-2, 0, 1, 2, 4}) known[pool.emplace_back(builder.scalar(small, DType::I64))] = small;
    for (int step = 0; step < 20; ++step) {
      const OpInfo& info = *find_op(kNames[random() % kNames.size()]);
      Value* x = pool[random() % pool.size()];
      Value* y = pool[random() % pool.size()];
      if (std::abs(known[x] * known[y]) > 1'000'000 || (known[y] == 0 && info.function > Function::Mul)) continue;
      const int64_t expected = apply(info.function, DType::I64, {known[x]}, {known[y]}).bits;
      const Value* result = pool.emplace_back(op(info.name, x, y));
      known.emplace(result, result->constant ? result->constant->bits : expected);
      ASSERT_EQ(known[result], expected) << info.name << ' ' << known[x] << ", " << known[y];
    }
  }
  verify(kernel);
}

}  // namespace
}  // namespace tilewright
