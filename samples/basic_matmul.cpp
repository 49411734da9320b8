// C = A x B in half precision. The order of the core's pipes is left to the compiler.

#include "matmul.h"

namespace {

tw::Kernel basic_matmul(const Problem& problem) {
  tw::Builder build("basic_matmul");
  const tw::Value a = build.parameter("a", "f16", {problem.m, problem.k});
  const tw::Value b = build.parameter("b", "f16", {problem.k, problem.n});
  const tw::Value c = build.parameter("c", "f16", {problem.m, problem.n});
  for_each_tile(build, problem, [&](const tw::Value& row, const tw::Value& column) {
    const auto cube = [&] {
      const tw::Value total = build.alloc("total", "acc", "f32", {kTileM, kTileN});
      multiply(build, total, build.window(a, {row, 0}, {kTileM, problem.k}),
               build.window(b, {0, column}, {problem.k, kTileN}), problem.k, 256, 64);
      build.write(build.window(c, {row, column}, {kTileM, kTileN}), "cast", {total}, {{"dtype", "f16"}});
    };
    build.cores(cube, {});
  });
  return build.finish();
}

}  // namespace

int main(int argc, char** argv) {
  return run_sample(argc, argv, kMatmulUsage, [](const Words& words) {
    const Problem problem(words);
    const tw::Tensor a = random_tensor("f16", {problem.m, problem.k}, -5, 5);
    const tw::Tensor b = random_tensor("f16", {problem.k, problem.n}, -5, 5);
    const tw::Tensor c("f16", {problem.m, problem.n});
    check_and_run(basic_matmul(problem), {a, b, c});
    return matches(problem, c, host_product(problem, a, b, Layout::RowMajor));
  });
}
