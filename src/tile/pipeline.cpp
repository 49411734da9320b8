#include "tile/pipeline.h"

#include <algorithm>
#include <utility>

#include "tile/scratch.h"

namespace tilewright {

Pipeline::Pipeline(std::vector<Transfer> inputs, Transfer output) : inputs_(std::move(inputs)), output_(output) {}

Pipeline Pipeline::map(const Kernels& kernels, Function function, DType dtype) {
  const DType working = working_dtype(dtype);
  const Cast narrowing = is_comparison(function) ? Cast{DType::Bool, DType::Bool} : Cast{working, dtype};
  Pipeline pipeline(std::vector(arity_of(function), Transfer(kernels, {dtype, working})), {kernels, narrowing});
  pipeline.kernel_ = kernels.map(function, working);
  return pipeline;
}

Pipeline Pipeline::select(const Kernels& kernels, DType dtype) {
  const Transfer value(kernels, {dtype, dtype});
  Pipeline pipeline({Transfer(kernels, {DType::Bool, DType::Bool}), value, value}, value);
  pipeline.kernel_ = kernels.select(bytes_of(dtype));
  return pipeline;
}

// Casts go by way of the working dtypes, so that a few kernels serve every pair. Widening is exact, and only
// one of the other two steps loses anything that matters.
Pipeline Pipeline::cast(const Kernels& kernels, const Cast& cast) {
  DType wide = working_dtype(cast.from);
  if (bytes_of(cast.from) < 4 && cast.to != DType::Bool) wide = is_float(cast.to) ? DType::F32 : wide;
  DType near = working_dtype(cast.to);
  Conversion first_step = cast.how;
  // Rounding to odd keeps what a second rounding needs to know.
  if (near != cast.to && is_float(near)) first_step.rounding = Rounding::Odd;
  if (cast.from == cast.to) wide = near = cast.to;
  if (wide == near) {
    // Two steps at most are left, and the last takes the kernel's place.
    if (near == cast.to) wide = cast.from;
    near = cast.to;
    first_step = cast.how;
  }
  Pipeline pipeline({Transfer(kernels, {cast.from, wide})}, {kernels, {near, cast.to, cast.how}});
  pipeline.conversion_.emplace(kernels, Cast{wide, near, first_step});
  return pipeline;
}

bool Pipeline::fits_kernel(const Block& block) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const bool repeats = block.in[i].step_bytes == 0 && !conversion_;
    if (inputs_[i].converts() || !(repeats || is_dense(block.in[i], block.columns, inputs_[i].from()))) return false;
  }
  return !output_.converts() && is_dense(block.out, block.columns, output_.to());
}

void Pipeline::run_kernel(const Block& block) const {
  if (conversion_) {
    (*conversion_)(block.rows, block.columns, block.in[0], block.out);
  } else {
    kernel_(block);
  }
}

void Pipeline::run_piece(Block piece, std::byte* buffers) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Plane& in = piece.in[i];
    // What repeats is converted once.
    const int64_t rows = in.row_bytes == 0 ? 1 : piece.rows;
    const int64_t columns = in.step_bytes == 0 ? 1 : piece.columns;
    in = inputs_[i].densely(rows, columns, in, buffers + (i + 1) * kPieceBytes);
    if (rows == 1) in.row_bytes = 0;
    if (columns == 1) in.step_bytes = 0;
  }
  if (!output_.converts() && is_dense(piece.out, piece.columns, output_.to())) return run_kernel(piece);
  const Plane target = std::exchange(piece.out, dense_plane(buffers, piece.columns, output_.from()));
  run_kernel(piece);
  output_(piece.rows, piece.columns, piece.out, target);
}

void Pipeline::operator()(const Block& block) const {
  if (fits_kernel(block)) return run_kernel(block);

  const Scratch buffers((kMaxOperands + 1) * kPieceBytes);
  const int64_t piece_columns = std::min(block.columns, kPieceElements);
  const int64_t piece_rows = kPieceElements / piece_columns;
  for (int64_t row = 0; row < block.rows; row += piece_rows) {
    for (int64_t column = 0; column < block.columns; column += piece_columns) {
      Block piece{std::min(piece_rows, block.rows - row), std::min(piece_columns, block.columns - column),
                  block.out.from(row, column)};
      for (size_t i = 0; i < inputs_.size(); ++i) piece.in[i] = block.in[i].from(row, column);
      run_piece(piece, buffers.data());
    }
  }
}

}  // namespace tilewright
