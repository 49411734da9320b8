// C = A x B in half precision, with B column-major. L1 and L0 have two slots each, so that one is filled while the
// other is read. Every flag is written out: delete one, and the checker names the two lines that it ordered.

#include "matmul.h"

namespace {

constexpr int64_t kL1Depth = 256;
constexpr int64_t kL0Depth = 64;
constexpr int64_t kSlots = 2;

/// Slots that one pipe fills and another drains. Each has a flag in either direction.
struct Queue {
  const char* filler;
  const char* drainer;

  [[nodiscard]] tw::Attributes full() const { return {{"source", filler}, {"target", drainer}}; }
  [[nodiscard]] tw::Attributes empty() const { return {{"source", drainer}, {"target", filler}}; }
};
constexpr Queue kL1{"mte2", "mte1"};
constexpr Queue kL0{"mte1", "m"};

void for_each_empty_flag(tw::Builder& build, const char* op) {
  for (int64_t slot = 0; slot < kSlots; ++slot) {
    for (const Queue& queue : {kL1, kL0}) build.effect(op, {slot}, queue.empty());
  }
}

void multiply_in_slots(tw::Builder& build, const tw::Value& total, const tw::Value& rows, const tw::Value& columns,
                       int64_t depth) {
  const tw::Value a_l1 = build.alloc("a_l1", "mat", "f16", {kSlots * kTileM, kL1Depth}, 0);
  const tw::Value b_l1 = build.alloc("b_l1", "mat", "f16", {kSlots * kL1Depth, kTileN}, kSlots * kTileM * kL1Depth * 2);
  const tw::Value a_l0 = build.alloc("a_l0", "left", "f16", {kSlots * kTileM, kL0Depth}, 0);
  const tw::Value b_l0 = build.alloc("b_l0", "right", "f16", {kSlots * kL0Depth, kTileN}, 0);
  for_each_empty_flag(build, "set_flag");
  build.loop(0, depth, kL1Depth, [&](const tw::Value& outer) {
    const tw::Value l1_slot = outer / kL1Depth % kSlots;
    const tw::Value a = build.window(a_l1, {l1_slot * kTileM, 0}, {kTileM, kL1Depth});
    const tw::Value b = build.window(b_l1, {l1_slot * kL1Depth, 0}, {kL1Depth, kTileN});
    build.effect("wait_flag", {l1_slot}, kL1.empty());
    build.write(a, "pad", {build.window(rows, {0, outer}, {kTileM, kL1Depth}), 0});
    build.write(b, "pad", {build.window(columns, {outer, 0}, {kL1Depth, kTileN}), 0});
    build.effect("set_flag", {l1_slot}, kL1.full());
    build.effect("wait_flag", {l1_slot}, kL1.full());
    build.loop(0, kL1Depth, kL0Depth, [&](const tw::Value& inner) {
      const tw::Value l0_slot = inner / kL0Depth % kSlots;
      const tw::Value left = build.window(a_l0, {l0_slot * kTileM, 0}, {kTileM, kL0Depth});
      const tw::Value right = build.window(b_l0, {l0_slot * kL0Depth, 0}, {kL0Depth, kTileN});
      build.effect("wait_flag", {l0_slot}, kL0.empty());
      build.write(left, "copy", {build.window(a, {0, inner}, {kTileM, kL0Depth})});
      build.write(right, "copy", {build.window(b, {inner, 0}, {kL0Depth, kTileN})});
      build.effect("set_flag", {l0_slot}, kL0.full());
      build.effect("wait_flag", {l0_slot}, kL0.full());
      build.write(total, "matmul", {left, right, build.op("ne", {outer + inner, 0})});
      build.effect("set_flag", {l0_slot}, kL0.empty());
    });
    build.effect("set_flag", {l1_slot}, kL1.empty());
  });
  for_each_empty_flag(build, "wait_flag");
}

tw::Kernel optimized_matmul(const Problem& problem) {
  tw::Builder build("optimized_matmul");
  const tw::Value a = build.parameter("a", "f16", {problem.m, problem.k});
  const tw::Value b_columns = build.parameter("b", "f16", {problem.n, problem.k});
  const tw::Value c = build.parameter("c", "f16", {problem.m, problem.n});
  const tw::Value b = build.op("permute", {b_columns}, {{"axes", tw::Shape{1, 0}}});
  for_each_tile(build, problem, [&](const tw::Value& row, const tw::Value& column) {
    const auto cube = [&] {
      const tw::Value total = build.alloc("total", "acc", "f32", {kTileM, kTileN}, 0);
      multiply_in_slots(build, total, build.window(a, {row, 0}, {kTileM, problem.k}),
                        build.window(b, {0, column}, {problem.k, kTileN}), problem.k);
      build.effect("set_flag", {0}, Queue{"m", "fix"}.full());
      build.effect("wait_flag", {0}, Queue{"m", "fix"}.full());
      build.write(build.window(c, {row, column}, {kTileM, kTileN}), "cast", {total}, {{"dtype", "f16"}});
    };
    build.cores(cube, {}, {{"sync", "explicit"}});
  });
  return build.finish();
}

}  // namespace

int main(int argc, char** argv) {
  return run_sample(argc, argv, kMatmulUsage, [](const Words& words) {
    const Problem problem(words);
    const tw::Tensor a = random_tensor("f16", {problem.m, problem.k}, -5, 5);
    const tw::Tensor b = random_tensor("f16", {problem.n, problem.k}, -5, 5);
    const tw::Tensor c("f16", {problem.m, problem.n});
    check_and_run(optimized_matmul(problem), {a, b, c});
    return matches(problem, c, host_product(problem, a, b, Layout::ColumnMajor));
  });
}
