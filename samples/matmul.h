#pragma once

#include "sample.h"

/// Each block makes one tile of the result.
inline constexpr int64_t kTileM = 128;
inline constexpr int64_t kTileN = 256;
inline constexpr std::string_view kMatmulUsage = "m n k [device]";

/// An m x k matrix times a k x n one. Every device is this CPU.
struct Problem {
  explicit Problem(const Words& words);
  int64_t m, n, k;
};

using TileBody = std::function<void(const tw::Value& row, const tw::Value& column)>;
void for_each_tile(tw::Builder& build, const Problem& problem, const TileBody& body);

/// On a cube core: `total` = `rows` x `columns`, whose depth passes through L1 and then L0 in steps of those sizes.
void multiply(tw::Builder& build, const tw::Value& total, const tw::Value& rows, const tw::Value& columns,
              int64_t depth, int64_t l1_depth, int64_t l0_depth);

/// Uniform values, the same in every run.
tw::Tensor random_tensor(std::string_view dtype, const tw::Shape& shape, double low, double high);

enum class Layout { RowMajor, ColumnMajor };
/// The product on the host, in row-major order.
std::vector<double> host_product(const Problem& problem, const tw::Tensor& a, const tw::Tensor& b, Layout layout_of_b);
/// By the tolerance of the CATLASS samples.
bool matches(const Problem& problem, const tw::Tensor& result, const std::vector<double>& expected);
