// C = (A x B) * scale * token_scale, from int8 to half precision, with B column-major. The cube core hands each tile
// of sums to its two vector cores through global memory, and each of them scales half.

#include "matmul.h"

namespace {

constexpr int64_t kRowsPerLane = kTileM / 2;
constexpr int64_t kSumsAreReady = 0;

tw::Kernel quant_matmul(const Problem& problem) {
  tw::Builder build("quant_matmul");
  const tw::Value a = build.parameter("a", "i8", {problem.m, problem.k});
  const tw::Value b_columns = build.parameter("b", "i8", {problem.n, problem.k});
  const tw::Value scale = build.parameter("scale", "f16", {problem.n});
  const tw::Value token_scale = build.parameter("token_scale", "f16", {problem.m});
  const tw::Value c = build.parameter("c", "f16", {problem.m, problem.n});
  const tw::Value b = build.op("permute", {b_columns}, {{"axes", tw::Shape{1, 0}}});
  const tw::Value sums = build.alloc("sums", "global", "i32", {problem.m, problem.n});
  const auto load_as_f32 = [&](const tw::Value& view) {
    return build.op("cast", {build.op("copy", {view}, {{"space", "vec"}})}, {{"dtype", "f32"}});
  };
  for_each_tile(build, problem, [&](const tw::Value& row, const tw::Value& column) {
    const auto cube = [&] {
      const tw::Value total = build.alloc("total", "acc", "i32", {kTileM, kTileN});
      multiply(build, total, build.window(a, {row, 0}, {kTileM, problem.k}),
               build.window(b, {0, column}, {problem.k, kTileN}), problem.k, 512, 128);
      build.write(build.window(sums, {row, column}, {kTileM, kTileN}), "copy", {total});
      build.effect("set_cross_flag", {kSumsAreReady}, {{"pipe", "fix"}, {"scope", "group"}});
    };
    const auto vector = [&](const tw::Value& lane) {
      const tw::Value first = row + lane * kRowsPerLane;
      const tw::Value by_column = load_as_f32(build.window(scale, {column}, {kTileN}));
      const tw::Value by_row = load_as_f32(build.window(token_scale, {first}, {kRowsPerLane}));
      build.effect("wait_cross_flag", {kSumsAreReady});
      const tw::Value tile = load_as_f32(build.window(sums, {first, column}, {kRowsPerLane, kTileN}));
      build.write(tile, "mul", {tile, by_column});
      build.write(tile, "mul", {tile, build.op("reshape", {by_row, kRowsPerLane, 1})});
      build.write(build.window(c, {first, column}, {kRowsPerLane, kTileN}), "copy",
                  {build.op("cast", {tile}, {{"dtype", "f16"}})});
    };
    build.cores(cube, vector);
  });
  return build.finish();
}

}  // namespace

int main(int argc, char** argv) {
  return run_sample(argc, argv, kMatmulUsage, [](const Words& words) {
    const Problem problem(words);
    const tw::Tensor a = random_tensor("i8", {problem.m, problem.k}, -16, 16);
    const tw::Tensor b = random_tensor("i8", {problem.n, problem.k}, -16, 16);
    const tw::Tensor scale = random_tensor("f16", {problem.n}, 0, 1);
    const tw::Tensor token_scale = random_tensor("f16", {problem.m}, 0, 1);
    const tw::Tensor c("f16", {problem.m, problem.n});
    check_and_run(quant_matmul(problem), {a, b, scale, token_scale, c});
    std::vector<double> expected = host_product(problem, a, b, Layout::ColumnMajor);
    for (int64_t i = 0; i < c.elements(); ++i) expected[i] *= scale.get(i % problem.n) * token_scale.get(i / problem.n);
    return matches(problem, c, expected);
  });
}
