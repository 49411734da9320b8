#include "tile/matmul.h"

#include <algorithm>

#include "ir/infer.h"
#include "isa/instruction.h"
#include "numeric/fault.h"
#include "numeric/narrow_float.h"
#include "reference/gemm.h"
#include "simd/gemm.h"
#include "tile/measure.h"
#include "tile/scratch.h"
#include "tile/transfer.h"
#include "tile/walk.h"

namespace tilewright {
namespace {

struct Axis {
  int64_t extent = 1;
  int64_t valid = 1;
  int64_t stride_elems = 0;
};

/// Axes count from the end, where they line up: 1 is the last. A missing axis has extent 1.
Axis axis_from_end(const Tile& tile, int position) {
  if (position > tile.rank) return {};
  const int axis = tile.rank - position;
  return {tile.shape[axis], tile.valid[axis], tile.shape[axis] == 1 ? 0 : tile.stride_elems[axis]};
}

Axis broadcast_axis(const Tile& a, const Tile& b, int position) {
  const Axis left = axis_from_end(a, position);
  const Axis right = axis_from_end(b, position);
  if (left.extent != right.extent && left.extent != 1 && right.extent != 1) {
    throw Fault(fmt::format("matmul cannot broadcast the leading axes of {} and {}", shape_text(a), shape_text(b)),
                "make each leading axis equal in both operands, or 1 in one of them");
  }
  const int64_t extent = left.extent == 1 ? right.extent : left.extent;
  const auto reach = [extent](const Axis& axis) { return axis.extent == 1 ? axis.valid * extent : axis.valid; };
  return {extent, std::min(reach(left), reach(right))};
}

Matrix first_matrix(const Tile& tile) {
  return {tile.data, tile.dtype, tile.stride_elems[tile.rank - 2], tile.stride_elems[tile.rank - 1]};
}

int64_t depth_of(Inputs inputs) {
  return std::min(axis_from_end(*inputs[0], 1).valid, axis_from_end(*inputs[1], 2).valid);
}

class Matmul final : public TileOp {
 public:
  Matmul(const Op& op, std::string_view isa)
      : kernels_(simd::table_for<simd::GemmKernels>(isa)), into_(op.into != nullptr) {
    for (size_t i = 0; has_scales(op) && i < 2; ++i)
      widen_.emplace_back(Kernels(isa), Cast{op.operands[i]->type.dtype, DType::F32});
  }

  void measure(Inputs inputs, Tile& out, bool into) const override {
    const Tile& a = *inputs[0];
    const Tile& b = *inputs[1];
    if (axis_from_end(a, 1).extent != axis_from_end(b, 2).extent) {
      throw Fault(fmt::format("matmul needs equal inner extents, got {} and {}", shape_text(a), shape_text(b)),
                  "give the left operand as many columns as the right one has rows");
    }
    Tile product = out;
    for (int position = 1; position <= out.rank; ++position) {
      const Axis axis = position > 2 ? broadcast_axis(a, b, position) : axis_from_end(position == 1 ? b : a, position);
      product.shape[out.rank - position] = axis.extent;
      product.valid[out.rank - position] = axis.valid;
    }
    measure_as("matmul", product, out, into);
  }

  void run(Inputs inputs, const Tile& out) const override {
    if (std::ranges::count(std::span(out.valid).first(out.rank), 0) > 0) return;
    run_batch(inputs, out, out.rank, first_product(inputs, out).gemm);
  }

  [[nodiscard]] Product first_product(Inputs inputs, const Tile& out) const {
    const int64_t depth = depth_of(inputs);
    return {{.a = first_matrix(*inputs[0]),
             .b = first_matrix(*inputs[1]),
             .c = first_matrix(out),
             .rows = axis_from_end(out, 2).valid,
             .columns = axis_from_end(out, 1).valid,
             .depth = depth,
             .accumulate = into_ && *inputs[2]->data != std::byte{0},
             .run = std::clamp<int64_t>(depth, 1, kGemmRun)},
            kernels_};
  }

 private:
  void run_batch(Inputs inputs, const Tile& out, int position, Gemm problem) const {
    if (position == 2) return widen_.empty() ? multiply(problem) : multiply_scaled(inputs, problem);
    const Tile& a = *inputs[0];
    const Tile& b = *inputs[1];
    for (int64_t i = 0; i < axis_from_end(out, position).valid; ++i) {
      run_batch(inputs, out, position - 1, problem);
      problem.a.data += axis_from_end(a, position).stride_elems * bytes_of(a.dtype);
      problem.b.data += axis_from_end(b, position).stride_elems * bytes_of(b.dtype);
      problem.c.data += axis_from_end(out, position).stride_elems * bytes_of(out.dtype);
    }
  }

  /// A scale is a power of two, so the factors can be scaled first, in f32.
  void multiply_scaled(Inputs inputs, Gemm problem) const {
    const Scratch left(problem.rows * problem.depth * sizeof(float));
    const Scratch right(problem.depth * problem.columns * sizeof(float));
    problem.a = scaled(0, problem.a, {problem.rows, problem.depth}, *inputs[kScalesOperand], left.as<float>());
    problem.b = scaled(1, problem.b, {problem.depth, problem.columns}, *inputs[kScalesOperand + 1], right.as<float>());
    multiply(problem);
  }

  /// `side` is 0 for the left factor and 1 for the right, which is also the axis that is not the depth.
  Matrix scaled(size_t side, const Matrix& factor, const std::array<int64_t, 2>& box, const Tile& pairs,
                float* out) const {
    const auto [rows, columns] = box;
    if (pairs.valid[side] < box[side] || pairs.valid[1 - side] * isa::kScalePairDepth < box[1 - side]) {
      throw Fault(fmt::format("an MX product has {} valid pairs of scales, which is too few for a factor of {}",
                              shape_text(std::span(pairs.valid).first(2)), shape_text(box)),
                  "make the scales valid wherever their factor is");
    }
    static const auto values = [] {
      std::array<float, 256> table{};
      for (uint32_t bits = 0; bits < table.size(); ++bits)
        table[bits] = static_cast<float>(decode_float(bits, DType::F8E8M0));
      return table;
    }();
    const auto scale = [&](int64_t line, int64_t depth) {
      const std::byte* pair = pairs.data + (line * stride_bytes(pairs, static_cast<int>(side))) +
                              (depth / isa::kScalePairDepth * stride_bytes(pairs, static_cast<int>(1 - side)));
      return values[std::to_integer<size_t>(pair[depth / isa::kScaleDepth % 2])];
    };
    auto* data = reinterpret_cast<std::byte*>(out);
    const int64_t size = bytes_of(factor.dtype);
    widen_[side](rows, columns, {factor.data, factor.row_stride * size, factor.column_stride * size},
                 dense_plane(data, columns, DType::F32));
    const Scratch room(columns * sizeof(float));
    auto* scales = room.as<float>();
    for (int64_t row = 0; row < rows; ++row, out += columns) {
      if (side == 0) {
        for (int64_t depth = 0; depth < columns; depth += isa::kScaleDepth)
          std::fill_n(scales + depth, std::min(isa::kScaleDepth, columns - depth), scale(row, depth));
      } else if (row % isa::kScaleDepth == 0) {
        for (int64_t column = 0; column < columns; ++column) scales[column] = scale(column, row);
      }
      for (int64_t column = 0; column < columns; ++column) out[column] *= scales[column];
    }
    return {data, DType::F32, columns, 1};
  }

  void multiply(const Gemm& problem) const { Product{problem, kernels_}.run(); }

  const simd::GemmKernels* kernels_;
  bool into_;
  std::vector<Transfer> widen_;  ///< For each factor of an MX product.
};

}  // namespace

std::unique_ptr<TileOp> bind_matmul(const Op& op, std::string_view isa) { return std::make_unique<Matmul>(op, isa); }

bool Product::extend(const Product& next) {
  const Gemm& more = next.gemm;
  const bool goes_on = more.accumulate && more.c == gemm.c && more.rows == gemm.rows && more.columns == gemm.columns &&
                       more.a == gemm.a.from(0, gemm.depth) && more.b == gemm.b.from(gemm.depth, 0);
  const bool keeps_runs = gemm.depth % gemm.run == 0 && (more.run == gemm.run || more.depth < gemm.run);
  if (!goes_on || !(keeps_runs || ignores_runs(gemm))) return false;
  gemm.depth += more.depth;
  return true;
}

void Product::run(simd::Panels* kept) const {
  if (kernels == nullptr || gemm.depth == 0) return reference::gemm(gemm);
  const Scratch workspace(kernels->workspace_bytes);
  kernels->gemm(gemm, workspace.data(), kept);
}

bool is_plain_product(Inputs inputs, const Tile& out) {
  const auto valid = std::span(out.valid).first(out.rank);
  return inputs.size() <= kScalesOperand && depth_of(inputs) > 0 && std::ranges::count(valid, 0) == 0 &&
         std::ranges::count(valid.first(out.rank - 2), 1) == out.rank - 2;
}

Product product_of(const TileOp& matmul, Inputs inputs, const Tile& out) {
  return static_cast<const Matmul&>(matmul).first_product(inputs, out);
}

}  // namespace tilewright
