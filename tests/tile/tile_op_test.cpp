#include "tile/tile_op.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "ir/builder.h"
#include "numeric/fault.h"
#include "tile/samples.h"

namespace tilewright {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// A tile and its memory. It starts row-major and wholly valid, and counts from 0 unless it is given values.
struct View {
  View(DType dtype, const Shape& shape, const Values& values = {}) {
    tile.dtype = dtype;
    tile.rank = static_cast<int>(shape.size());
    int64_t count = 1;
    for (int axis = tile.rank - 1; axis >= 0; --axis) {
      tile.shape[axis] = tile.valid[axis] = shape[axis];
      tile.stride_elems[axis] = count;
      count *= shape[axis];
    }
    memory = std::make_shared<Elements>(dtype, count);
    tile.data = memory->at(0);
    for (int64_t i = 0; i < count; ++i) {
      const double value = values.empty() ? static_cast<double>(i) : values[i % values.size()];
      memory->set(i, convert(Scalar::from_real(value), F64, dtype));
    }
  }

  [[nodiscard]] View cut(const Shape& valid) const {
    View result = *this;
    std::ranges::copy(valid, result.tile.valid.begin());
    return result;
  }

  [[nodiscard]] View reversed_axes() const {
    View result = *this;
    for (Extents* each : {&result.tile.shape, &result.tile.stride_elems, &result.tile.valid}) {
      std::reverse(each->begin(), each->begin() + tile.rank);
    }
    return result;
  }

  [[nodiscard]] Shape shape() const { return {tile.shape.begin(), tile.shape.begin() + tile.rank}; }
  [[nodiscard]] Shape valid() const { return {tile.valid.begin(), tile.valid.begin() + tile.rank}; }

  /// The valid box, in row-major order.
  [[nodiscard]] Values values(int axis = 0, int64_t offset = 0) const {
    if (axis == tile.rank) return {convert(memory->get(offset), tile.dtype, F64).real()};
    Values all;
    for (int64_t i = 0; i < tile.valid[axis]; ++i) {
      std::ranges::copy(values(axis + 1, offset + i * tile.stride_elems[axis]), std::back_inserter(all));
    }
    return all;
  }

  std::shared_ptr<Elements> memory;
  Tile tile{};
};

View scalar(DType dtype, double value) { return {dtype, {}, {value}}; }
Attributes along(int64_t axis) { return {{"axis", axis}}; }

class TileOpTest : public OnEachIsa {
 protected:
  /// Every extent is dynamic, so that `measure` alone judges the shapes.
  static View run(std::string_view name, const std::vector<View>& operands, const Attributes& attributes = {},
                  const std::optional<View>& into = {}) {
    Kernel kernel;
    Builder builder(kernel);
    const auto parameter = [&](const View& view) {
      return builder.parameter("x", {view.tile.dtype, Shape(view.tile.rank, kDynamic), Space::Global});
    };
    std::vector<Operand> values;
    std::vector<const Tile*> inputs;
    for (const View& operand : operands) {
      values.emplace_back(parameter(operand));
      inputs.push_back(&operand.tile);
    }
    const Value* result = builder.emit(name, values, attributes, into ? parameter(*into) : nullptr);
    const auto bound = bind_tile_op(kernel.body.ops.back(), GetParam());
    View out = into ? *into : View(result->type.dtype, Shape(result->type.rank(), 0));
    bound->measure(inputs, out.tile, into.has_value());
    if (!into) out = View(out.tile.dtype, out.shape(), {99}).cut(out.valid());
    bound->run(inputs, out.tile);
    return out;
  }
};

auto fails_with(const std::string& text) { return ThrowsMessage<Fault>(HasSubstr(text)); }

TEST_P(TileOpTest, BroadcastsAndIntersectsValidBoxes) {
  const View sum = run("add", {View(F32, {3, 1}, {10, 20, 30}).cut({2, 1}), View(F32, {4}).cut({3})});
  EXPECT_THAT(sum.shape(), ElementsAre(3, 4));
  EXPECT_THAT(sum.values(), ElementsAre(10, 11, 12, 20, 21, 22));
  EXPECT_THAT(run("add", {View(F32, {1, 2}).cut({0, 2}), View(F32, {3, 2})}).valid(), ElementsAre(0, 2));
  EXPECT_THAT(run("add", {View(F32, {1, 2}), View(F32, {0, 2})}).shape(), ElementsAre(0, 2));
}

TEST_P(TileOpTest, WritesOnlyTheValidBoxOfInto) {
  const View target(I16, {2, 3}, {-1});
  run("mul", {scalar(I16, 6), scalar(I16, 7)}, {}, target.cut({2, 1}));
  run("atomic_add", {View(I16, {3}).cut({2})}, {}, target);
  EXPECT_THAT(target.values(), ElementsAre(42, 0, -1, 42, 0, -1));
}

TEST_P(TileOpTest, WalksEightAxesInAnyOrder) {
  const View source(F16, {2, 3, 2, 1, 2, 3, 2, 2});
  EXPECT_EQ(run("abs", {source.reversed_axes()}).values(), source.reversed_axes().values());
  const View target = View(F16, {2, 2, 3, 2, 1, 2, 3, 2}, {0}).reversed_axes();
  copy_box(source.tile, target.tile);
  EXPECT_EQ(target.values(), source.values());
}

TEST_P(TileOpTest, RefusesShapesWithTheirValues) {
  const View wide(F32, {2, 4});
  const View narrow(F32, {2, 3});
  EXPECT_THAT([&] { run("add", {wide, narrow}); }, fails_with("add cannot broadcast 2x4 and 2x3"));
  EXPECT_THAT([&] { run("copy", {wide}, {}, View(F32, {2, 1})); }, fails_with("2x4 to its destination, 2x1"));
  EXPECT_THAT([&] { run("cumsum", {wide}, {}, narrow); }, fails_with("gives 2x4, but its destination is 2x3"));
  EXPECT_THAT([&] { run("gather", {wide, View(I32, {3, 4})}); }, fails_with("3x4 indices from a view of 2x4"));
  EXPECT_THAT([&] { run("scatter", {wide, View(I32, {2, 3})}, {}, wide); }, fails_with("2x4 values by 2x3 indices"));
}

TEST_P(TileOpTest, DividesByZeroOnlyInTheValidBox) {
  const View divisors(I32, {3}, {1, 2, 0});
  EXPECT_THAT(run("div", {scalar(I32, 6), divisors.cut({2})}).values(), ElementsAre(6, 3));
  EXPECT_THAT([&] { run("div", {scalar(I32, 6), divisors}); }, fails_with("division by zero"));
}

TEST_P(TileOpTest, Pads) {
  const View source = View(I8, {2, 3}).cut({1, 2});
  EXPECT_THAT(run("pad", {source, scalar(I8, -1)}).values(), ElementsAre(0, 1, -1, -1, -1, -1));
  EXPECT_THAT(run("pad", {source.cut({2, 0}), scalar(I8, 7)}).values(), testing::Each(7));
  const View target(I8, {2, 3}, {9});
  run("pad", {source, scalar(I8, -1)}, {}, target.cut({2, 1}));
  EXPECT_THAT(target.values(), ElementsAre(0, 9, 9, -1, 9, 9));
  fill_padding(source.tile, {5});
  EXPECT_THAT(source.cut({2, 3}).values(), ElementsAre(0, 1, 5, 5, 5, 5));
}

TEST_P(TileOpTest, IotaRoundsEachTermOnce) {
  const View target(F16, {2, 2500}, {0});
  run("iota", {scalar(F16, 0), scalar(F16, 1)}, {}, target);
  EXPECT_EQ(target.values(), View(F16, {2, 2500}, View(F64, {2500}).values()).values());
  EXPECT_THAT(run("iota", {scalar(U8, 254), scalar(U8, 1)}, {}, View(U8, {3})).values(), ElementsAre(254, 255, 0));
}

TEST_P(TileOpTest, ReducesAnyAxis) {
  const View source = View(BF16, {2, 3, 4}).cut({2, 2, 3});
  EXPECT_THAT(run("reduce_sum", {source}, along(0)).values(), ElementsAre(12, 14, 16, 20, 22, 24));
  EXPECT_THAT(run("reduce_max", {source}, along(1)).values(), ElementsAre(4, 5, 6, 16, 17, 18));
  EXPECT_THAT(run("reduce_prod", {source.cut({1, 2, 3})}).values(), ElementsAre(0, 120));
  EXPECT_THAT(run("reduce_sum", {View(F16, {5000}, {1})}).values(), ElementsAre(5000));
}

TEST_P(TileOpTest, ReducesNothingToTheIdentity) {
  EXPECT_THAT(run("reduce_max", {View(I8, {2, 0})}).values(), ElementsAre(-128, -128));
  EXPECT_THAT(run("reduce_min", {View(F16, {3, 1}).cut({0, 1})}, along(0)).values(), ElementsAre(kInf));
  EXPECT_THAT(run("reduce_prod", {View(U64, {0})}).values(), ElementsAre(1));
  EXPECT_THAT(run("argmax", {View(F32, {0})}).values(), ElementsAre(0));
  EXPECT_THAT(run("argsort", {View(F32, {2, 0})}).shape(), ElementsAre(2, 0));
}

TEST_P(TileOpTest, SumsDoNotDependOnStrides) {
  Values waves(1100 * size_t{35});
  for (size_t i = 0; i < waves.size(); ++i) waves[i] = std::sin(static_cast<double>(i));
  for (const Shape& shape : {Shape{1100, 35}, Shape{35, 1100}}) {
    const View strided = View(F32, shape, waves).reversed_axes();
    const View dense = run("copy", {strided});
    for (const int axis : {0, 1}) {
      EXPECT_EQ(run("reduce_sum", {strided}, along(axis)).values(), run("reduce_sum", {dense}, along(axis)).values());
    }
  }
}

TEST_P(TileOpTest, FindsPositionsAndScans) {
  const View source(F16, {2, 4}, {1, 5, 5, -kInf, 2, kNaN, 0, kNaN});
  EXPECT_THAT(run("argmax", {source}).values(), ElementsAre(1, 1));
  EXPECT_THAT(run("argmin", {source}).values(), ElementsAre(3, 1));
  EXPECT_THAT(run("argsort", {source}).values(), ElementsAre(3, 0, 1, 2, 2, 0, 1, 3));
  EXPECT_THAT(run("argsort", {source}, {{"descending", int64_t{1}}}).values(), ElementsAre(1, 2, 0, 3, 1, 3, 0, 2));
  EXPECT_THAT(run("argsort", {source}, {}, View(I32, {2, 4}).cut({2, 1})).values(), ElementsAre(3, 2));
  EXPECT_THAT(run("cumsum", {View(I8, {3, 2})}, along(0)).values(), ElementsAre(0, 1, 2, 4, 6, 9));
}

TEST_P(TileOpTest, SortsLongLinesStably) {
  for (const DType dtype : {F32, F64, I32, I64}) {
    const View source(dtype, {300}, {3, -0.0, -7e4, 0.0, 1e9, 3, -1});
    const Values keys = source.values();
    Values expected = View(I32, {300}).values();
    std::ranges::stable_sort(expected, {}, [&](double position) { return keys[static_cast<size_t>(position)]; });
    EXPECT_EQ(run("argsort", {source}).values(), expected);
  }
}

TEST_P(TileOpTest, PacksBits) {
  const View bits(Bool, {12}, {1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 1});
  *bits.memory->at(2) = std::byte{0x80};
  const View packed = run("pack_bits", {bits.cut({10})});
  EXPECT_THAT(packed.values(), ElementsAre(0x85, 0x02));
  EXPECT_THAT(run("unpack_bits", {packed}).values(), ElementsAre(1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0));
}

TEST_P(TileOpTest, Gathers) {
  const View source(F32, {3, 2}, {1, 2, 3, 4, 5, 6});
  const View rows(U8, {3, 1}, {2, 0, 1});
  EXPECT_THAT(run("gather", {source, rows}, along(0)).values(), ElementsAre(5, 6, 1, 2, 3, 4));
  EXPECT_THAT(run("gather", {source.cut({2, 2}), rows}, along(0)).values(), ElementsAre(0, 0, 1, 2, 3, 4));
  EXPECT_THAT(run("gather", {source.cut({3, 1}), View(I64, {2, 2}, {1, 0})}).values(), ElementsAre(0, 1, 0, 3));
  EXPECT_THAT([&] { run("gather", {source, rows}); }, fails_with("index 2 is outside axis 1, whose extent is 2"));
  EXPECT_THAT([&] { run("gather", {source, View(I32, {1, 1}, {-1})}, along(0)); }, fails_with("index -1"));
}

TEST_P(TileOpTest, ScattersInRowMajorOrder) {
  const View values(F16, {3, 2}, {1, 2, 3, 4, 5, 6});
  const auto scatter = [&](const View& indices, int64_t axis, const std::string& combine) {
    return run("scatter", {values, indices}, {{"axis", axis}, {"combine", combine}}, View(F16, {3, 2}, {10})).values();
  };
  const View rows(I32, {3, 1}, {1, 0, 1});
  EXPECT_THAT(scatter(rows, 0, "replace"), ElementsAre(3, 4, 5, 6, 10, 10));
  EXPECT_THAT(scatter(rows, 0, "add"), ElementsAre(13, 14, 16, 18, 10, 10));
  EXPECT_THAT(scatter(rows, 1, "replace"), ElementsAre(10, 2, 4, 10, 10, 6));
  EXPECT_THAT(scatter(rows, 1, "mul"), ElementsAre(10, 20, 120, 10, 10, 300));
  EXPECT_THAT([&] { scatter(View(I32, {3, 2}), 1, "add"); }, fails_with("index 2 is outside axis 1"));
}

TILEWRIGHT_ON_EACH_ISA(TileOpTest);

}  // namespace
}  // namespace tilewright
