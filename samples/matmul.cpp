#include "matmul.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>

Problem::Problem(const Words& words) {
  if (words.size() != 3 && words.size() != 4) throw UsageError("three sizes are needed");
  m = parse_number(words[0]);
  n = parse_number(words[1]);
  k = parse_number(words[2]);
  if (words.size() == 4) parse_number(words[3], 0);
}

void for_each_tile(tw::Builder& build, const Problem& problem, const TileBody& body) {
  const int64_t across = ceil_div(problem.n, kTileN);
  build.blocks(ceil_div(problem.m, kTileM) * across,
               [&](const tw::Value& block) { body(block / across * kTileM, block % across * kTileN); });
}

void multiply(tw::Builder& build, const tw::Value& total, const tw::Value& rows, const tw::Value& columns,
              int64_t depth, int64_t l1_depth, int64_t l0_depth) {
  const auto move = [&](const tw::Value& view, const char* space) {
    return build.op("copy", {view}, {{"space", space}});
  };
  build.loop(0, depth, l1_depth, [&](const tw::Value& outer) {
    const tw::Value a = move(build.window(rows, {0, outer}, {kTileM, l1_depth}), "mat");
    const tw::Value b = move(build.window(columns, {outer, 0}, {l1_depth, kTileN}), "mat");
    build.loop(0, l1_depth, l0_depth, [&](const tw::Value& inner) {
      const tw::Value left = move(build.window(a, {0, inner}, {kTileM, l0_depth}), "left");
      const tw::Value right = move(build.window(b, {inner, 0}, {l0_depth, kTileN}), "right");
      build.write(total, "matmul", {left, right, build.op("ne", {outer + inner, 0})});
    });
  });
}

tw::Tensor random_tensor(std::string_view dtype, const tw::Shape& shape, double low, double high) {
  static std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed)
  std::uniform_real_distribution<double> uniform(low, high);
  tw::Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.elements(); ++i) tensor.set(i, uniform(generator));
  return tensor;
}

std::vector<double> host_product(const Problem& problem, const tw::Tensor& a, const tw::Tensor& b, Layout layout_of_b) {
  const auto [m, n, k] = problem;
  std::vector<double> product(m * n);
  std::vector<double> b_row(n);
  for (int64_t depth = 0; depth < k; ++depth) {
    for (int64_t j = 0; j < n; ++j) b_row[j] = b.get(layout_of_b == Layout::RowMajor ? depth * n + j : j * k + depth);
    for (int64_t i = 0; i < m; ++i) {
      const double factor = a.get(i * k + depth);
      for (int64_t j = 0; j < n; ++j) product[i * n + j] += factor * b_row[j];
    }
  }
  return product;
}

bool matches(const Problem& problem, const tw::Tensor& result, const std::vector<double>& expected) {
  const double tolerance = problem.k < 2048 ? 1.0 / 256 : 1.0 / 128;
  int64_t right = 0;
  for (int64_t i = 0; i < result.elements(); ++i) {
    if (std::abs(result.get(i) - expected[i]) <= tolerance * std::max(1.0, std::abs(expected[i]))) ++right;
  }
  if (right != result.elements()) std::cerr << result.elements() - right << " elements are wrong.\n";
  return right == result.elements();
}
