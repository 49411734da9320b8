// The ops that work within UB.

#include <algorithm>

#include "emit/tiles.h"
#include "ir/aliasing.h"
#include "passes/geometry.h"

namespace tilewright::emit {
namespace {

using F = Function;

/// The instruction for each kind of last operand. An empty name is a form that PTO-ISA lacks.
struct Instructions {
  F function;
  std::string_view tile;
  std::string_view scalar;
  std::string_view broadcast;  ///< Follows `TROWEXPAND` or `TCOLEXPAND`.
  std::string_view reduction;  ///< Follows `TROW` or `TCOL`.
  bool commutes = false;
  bool needs_tmp = false;
};

constexpr auto kInstructions = std::to_array<Instructions>({
    {F::Neg, "TNEG"},
    {F::Abs, "TABS"},
    {F::Relu, "TRELU"},
    {F::Not, "TNOT"},
    {F::Recip, "TRECIP"},
    {F::Sqrt, "TSQRT"},
    {F::Rsqrt, "TRSQRT"},
    {F::Exp, "TEXP"},
    {F::Log, "TLOG"},
    {F::Add, "TADD", "TADDS", "ADD", "SUM", true},
    {F::Sub, "TSUB", "TSUBS", "SUB"},
    {F::Mul, "TMUL", "TMULS", "MUL", "PROD", true},
    {F::Div, "TDIV", "TDIVS", "DIV"},
    {F::Min, "TMIN", "TMINS", "MIN", "MIN", true},
    {F::Max, "TMAX", "TMAXS", "MAX", "MAX", true},
    {F::Rem, "TFMOD", "TFMODS"},
    {F::Mod, "TREM", "TREMS", "", "", false, true},
    {F::Pow, "TPOW", "TPOWS", "", "", false, true},
    {F::And, "TAND", "TANDS", "", "", true},
    {F::Or, "TOR", "TORS", "", "", true},
    {F::Xor, "TXOR", "TXORS", "", "", true, true},
    {F::Shl, "TSHL", "TSHLS"},
    {F::Shr, "TSHR", "TSHRS"},
});

using Mode = std::pair<F, std::string_view>;
constexpr auto kComparisons =
    std::to_array<Mode>({{F::Eq, "EQ"}, {F::Ne, "NE"}, {F::Lt, "LT"}, {F::Le, "LE"}, {F::Gt, "GT"}, {F::Ge, "GE"}});
constexpr auto kWholeNumbers =
    std::to_array<Mode>({{F::Floor, "FLOOR"}, {F::Ceil, "CEIL"}, {F::Trunc, "TRUNC"}, {F::Rint, "RINT"}});
/// In the order of `Rounding`.
constexpr std::array<std::string_view, 6> kRoundings = {"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"};
constexpr int64_t kRepeatBytes = 256;
/// So that the temporary of a gather fits in the scratch.
constexpr int64_t kGatherColumns = 1024;

/// A view, or else a scalar's text.
struct Operand {
  std::optional<Matrix> view;
  std::string scalar;

  [[nodiscard]] bool repeats(size_t axis) const {
    return view && view->axes[axis].stride.is(0) && !view->axes[axis].extent.is(1);
  }
};

/// The one row or column that a broadcast repeats.
Matrix unrepeated(Matrix matrix, size_t axis) {
  matrix.axes[axis] = {1, 1, 1};
  return matrix;
}

/// The bytes that hold a mask's bits.
Matrix packed(Matrix mask) {
  mask.dtype = DType::U8;
  mask.axes[1].extent = (mask.columns().extent + 7) / 8;
  mask.axes[1].valid = (mask.columns().valid + 7) / 8;
  return mask;
}

class VectorOp {
 public:
  VectorOp(DeviceFunction& function, const Op& op) : function_(function), code_(function.code), op_(op) {}

  void emit() {
    if (op_.kind() == OpKind::Reduce || op_.kind() == OpKind::ArgReduce) return reduce();
    if (op_.kind() == OpKind::PackBits || op_.kind() == OpKind::UnpackBits) return move_bits();
    if (op_.kind() == OpKind::Gather) return gather();
    code_.require((op_.info->has(kElementwise) && op_.kind() != OpKind::AtomicAdd) || op_.kind() == OpKind::Iota,
                  "no instruction is emitted for it");
    std::vector<Matrix> views = aligned_views(function_, op_);
    const bool has_mask = std::ranges::count(views, DType::Bool, &Matrix::dtype) > 0;
    const bool turns = views[0].is_column_major() && op_.kind() != OpKind::Iota;
    code_.require(!turns || !has_mask || views[0].columns().extent.is(1), "the chip packs a mask along rows");
    if (turns) std::ranges::transform(views, views.begin(), &Matrix::transposed);
    to_ = views[0];
    unless_empty(function_, {to_.rows().valid, to_.columns().valid}, [&] {
      size_t next = 1;
      for (const Value* each : op_.operands) {
        operands_.push_back(each->type.is_scalar() ? Operand{{}, scalar_text(function_, each)}
                                                   : operand(views[next++]));
      }
      elementwise();
    });
  }

 private:
  std::string tile(const Matrix& matrix) {
    code_.require(
        bytes_of(matrix.dtype) < 8 || function_.chip.is_a5 || op_.kind() == OpKind::Cast || op_.kind() == OpKind::Copy,
        "the vector unit has no 64-bit arithmetic");
    return vec_tile(function_, matrix.dtype == DType::Bool ? packed(matrix) : matrix);
  }

  /// A5 orders its vector instructions, and rejects this barrier.
  void fence() {
    if (!function_.chip.is_a5) code_.line("pipe_barrier(PIPE_V);");
  }

  /// Synchronisation knows nothing of temporaries, so their last use may still be running.
  Matrix spare(Matrix model, DType dtype, bool is_tmp = false) {
    fence();
    model.dtype = dtype;
    return temporary(function_, model, is_tmp);
  }

  /// One element that stands for a whole tile is read as a scalar.
  Operand operand(const Matrix& matrix) {
    Operand whole{matrix};
    const auto is_single = [&](size_t axis) { return whole.repeats(axis) || matrix.axes[axis].extent.is(1); };
    if (!is_single(0) || !is_single(1) || !(whole.repeats(0) || whole.repeats(1))) return whole;
    Matrix start = unrepeated(unrepeated(matrix, 0), 1);
    start.offset = 0;
    const std::string source = vec_tile(function_, start);
    const std::string name = code_.fresh(matrix.name + "_value");
    code_.line("pipe_barrier(PIPE_ALL);");
    code_.line(concat("const auto ", name, " = ", source, ".GetValue(", matrix.offset.text, ");"));
    return {{}, name};
  }

  void copy(const Matrix& to, const Operand& from) {
    code_.require(to.dtype != DType::Bool || (from.view && from.view->is_row_major()),
                  "the chip packs a mask into bits");
    if (!from.view) return call(function_, "TEXPANDS", {tile(to), from.scalar});
    const Matrix& source = *from.view;
    if (from.repeats(0)) return call(function_, "TCOLEXPAND", {tile(to), tile(unrepeated(source, 0))});
    if (from.repeats(1)) return spread_column(to, unrepeated(source, 1));
    if (source.is_row_major()) return call(function_, "TMOV", {tile(to), tile(source)});
    Matrix room = to;
    room.axes[1].extent = rounded_up(to.columns().extent.factor, bytes_of(to.dtype) == 1 ? 32 : 16);
    call(function_, "TTRANS", {tile(to), tile(source.transposed()), tile(spare(room, to.dtype, true))});
  }

  /// `TROWEXPAND` reads rows of whole blocks, so a contiguous column multiplies a tile of ones instead.
  void spread_column(const Matrix& to, const Matrix& column) {
    if (!column.rows().stride.is(1)) return call(function_, "TROWEXPAND", {tile(to), tile(column)});
    code_.require(function_.chip.computes(F::Mul, to.dtype), concat("it repeats a column of ", name_of(to.dtype)));
    call(function_, "TEXPANDS", {tile(to), "1"});
    fence();
    call(function_, "TROWEXPANDMUL", {tile(to), tile(to), column_tile(function_, column)});
  }

  /// The operand as a tile of the destination's shape, by way of a temporary if it is not one.
  std::string full(size_t position) {
    const Operand& from = operands_[position];
    if (from.view && from.view->is_row_major()) return tile(*from.view);
    const Matrix room = spare(to_, op_.operands[position]->type.dtype);
    copy(room, from);
    fence();
    return tile(room);
  }

  void elementwise() {
    switch (op_.kind()) {
      case OpKind::Copy:
        return copy(to_, operands_[0]);
      case OpKind::Cast:
        return cast();
      case OpKind::Select:
        return select(full(0), full(1), full(2));
      case OpKind::Iota:
        return iota();
      default:
        return map();
    }
  }

  void select(const std::string& mask, const std::string& x, const std::string& y) {
    code_.require(bytes_of(to_.dtype) > 1 || (function_.chip.is_a5 && to_.dtype != DType::Bool),
                  "it selects single bytes");
    Matrix word = to_;
    word.axes = {Axis{}, Axis{16, 1, 16}};
    call(function_, "TSEL", {tile(to_), mask, x, y, tile(spare(word, DType::U32, true))});
  }

  void cast() {
    const DType from = op_.operands[0]->type.dtype;
    const Conversion how = conversion_of(op_);
    if (from == to_.dtype) return copy(to_, operands_[0]);
    if (from == DType::Bool) {
      const Matrix ones = spare(to_, to_.dtype);
      const Matrix zeros = spare(to_, to_.dtype);
      copy(ones, {{}, "1"});
      copy(zeros, {{}, "0"});
      return select(full(0), tile(ones), tile(zeros));
    }
    code_.require(function_.chip.casts(from, to_.dtype),
                  concat("no instruction converts ", name_of(from), " to ", name_of(to_.dtype)));
    const bool is_exact =
        is_float(from) == is_float(to_.dtype) && (!is_float(from) || bytes_of(from) < bytes_of(to_.dtype));
    call(function_, "TCVT",
         {tile(to_), full(0),
          concat("RoundMode::CAST_", is_exact ? "NONE" : kRoundings[static_cast<size_t>(how.rounding)]),
          how.saturate ? "SaturationMode::ON" : "SaturationMode::OFF"});
  }

  void iota() {
    const bool rises = operands_[1].scalar == "1";
    code_.require((rises || operands_[1].scalar == "-1") && is_integer(to_.dtype) && to_.rows().extent.is(1),
                  "`TCI` counts one row of integers by 1 or -1");
    const std::string to = tile(to_);
    call(function_, concat("TCI<decltype(", to, "), ", type_name(function_, to_.dtype), ", ", rises ? 0 : 1, '>'),
         {to, operands_[0].scalar});
  }

  void compare(std::string_view mode) {
    const DType dtype = op_.operands[0]->type.dtype;
    code_.require(dtype != DType::Bool && (function_.chip.is_a5 || dtype == DType::F16 || dtype == DType::F32 ||
                                           (dtype == DType::I32 && mode == "EQ")),
                  concat("the vector unit lacks it for ", name_of(dtype)));
    const bool has_scalar = !operands_[1].view;
    call(function_, has_scalar ? "TCMPS" : "TCMP",
         {tile(to_), full(0), has_scalar ? operands_[1].scalar : full(1), concat("CmpMode::", mode)});
  }

  void map() {
    const F what = op_.info->function;
    if (const auto* mode = std::ranges::find(kComparisons, what, &Mode::first); mode != kComparisons.end()) {
      return compare(mode->second);
    }
    if (const auto* mode = std::ranges::find(kWholeNumbers, what, &Mode::first); mode != kWholeNumbers.end()) {
      code_.require(to_.dtype == DType::F32, "only f32 is rounded in place");
      return call(function_, "TCVT", {tile(to_), full(0), concat("RoundMode::CAST_", mode->second)});
    }
    const Instructions& row = instructions(to_.dtype);
    if (operands_.size() == 1) return call(function_, row.tile, {tile(to_), full(0)});
    const auto is_plain = [&](size_t i) { return operands_[i].view && operands_[i].view->is_row_major(); };
    if (row.commutes && !is_plain(0) && is_plain(1)) std::swap(operands_[0], operands_[1]);
    if (!operands_[0].view && what == F::Div)
      return call(function_, row.scalar, {tile(to_), operands_[0].scalar, full(1)});
    if (!operands_[0].view && what == F::Sub) {
      call(function_, "TMULS", {tile(to_), full(1), "-1"});
      fence();
      return call(function_, "TADDS", {tile(to_), tile(to_), operands_[0].scalar});
    }
    const Operand& y = operands_[1];
    if (!row.broadcast.empty() && y.repeats(0)) {
      return call(function_, concat("TCOLEXPAND", row.broadcast), {tile(to_), full(0), tile(unrepeated(*y.view, 0))});
    }
    if (!row.broadcast.empty() && y.repeats(1) && y.view->rows().stride.is(1)) {
      return call(function_, concat("TROWEXPAND", row.broadcast),
                  {tile(to_), full(0), column_tile(function_, *y.view)});
    }
    code_.require(y.view || to_.dtype != DType::Bool, "the chip packs a mask into bits");
    const std::string first = full(0);
    std::string rest = y.view ? full(1) : y.scalar;
    if (row.needs_tmp) rest += ", " + tile(spare(to_, to_.dtype, true));
    call(function_, y.view ? row.tile : row.scalar, {tile(to_), first, rest});
  }

  const Instructions& instructions(DType dtype) {
    const auto* row = std::ranges::find(kInstructions, op_.info->function, &Instructions::function);
    code_.require(row != kInstructions.end(), "PTO-ISA has no such instruction");
    code_.require(function_.chip.computes(row->function, dtype),
                  concat("the vector unit lacks it for ", name_of(dtype)));
    return *row;
  }

  [[nodiscard]] bool is_along_rows() const {
    const int64_t axis = op_.integer("axis");
    return axis == -1 || axis == op_.operands[0]->type.rank() - 1;
  }

  /// `TGATHER` counts from the start of its source, so each row takes one.
  void gather() {
    const Matrix to = matrix_of(function_, op_.into);
    const Matrix from = matrix_of(function_, op_.operands[0]);
    const Matrix indices = matrix_of(function_, op_.operands[1]);
    code_.require(is_along_rows() && bytes_of(to.dtype) % 2 == 0 && bytes_of(indices.dtype) == 4,
                  "`TGATHER` takes 16 or 32 bits along a row, by 32-bit indices");
    code_.require(!may_alias(op_.into, op_.operands[0]), "its destination overlaps its source");
    Index rows = to.rows().valid;
    for (const Matrix& view : {from, indices}) {
      if (!view.rows().extent.is(1)) rows = smaller(rows, view.rows().valid);
    }
    const Index columns = code_.bind(smaller(to.columns().valid, indices.columns().valid), "columns");
    in_steps("row", rows, 1, [&](const Index& row) {
      in_steps("column", columns, kGatherColumns, [&](const Index& column) {
        const Axis part = {smaller(to.columns().extent, kGatherColumns), 1, smaller(columns - column, kGatherColumns)};
        const Matrix places = piece_of(indices, row, column, part);
        call(function_, "TGATHER",
             {tile(piece_of(to, row, column, part)), tile(piece_of(from, row, 0, from.columns())), tile(places),
              tile(spare(places, places.dtype, true))});
      });
    });
  }

  /// Runs `body` for each multiple of `step` below `count`.
  void in_steps(std::string_view name, const Index& count, int64_t step,
                const std::function<void(const Index&)>& body) {
    if (count.least > 0 && count.most <= static_cast<double>(step)) return body(0);
    const std::string i = code_.fresh(name);
    code_.open(concat("for (int64_t ", i, " = 0; ", i, " < ", count.text, "; ", i, " += ", step, ')'));
    body(Index::named(i, 0));
    code_.close();
  }

  /// A part of one row. A matrix of one row stands for every row.
  Matrix piece_of(Matrix matrix, const Index& row, const Index& column, const Axis& part) {
    const Index pitch = matrix.rows().extent.is(1) ? 0 : matrix.rows().stride;
    code_.require(matrix.columns().stride.is(1) &&
                      (pitch * bytes_of(matrix.dtype)).is_multiple_of(function_.chip.alignment_bytes),
                  "its rows are not whole blocks of 32 bytes");
    matrix.offset = matrix.offset + (row * pitch) + column;
    matrix.axes = {Axis{}, part};
    return matrix;
  }

  void reduce() {
    Matrix from = matrix_of(function_, op_.operands[0]);
    to_ = matrix_of(function_, op_.into);
    bool along_rows = is_along_rows();
    if (from.is_column_major()) {
      from = from.transposed();
      to_ = to_.transposed();
      along_rows = !along_rows;
    }
    const size_t kept = along_rows ? 0 : 1;
    from.axes[kept].valid = to_.axes[kept].valid =
        code_.bind(smaller(from.axes[kept].valid, to_.axes[kept].valid), "count");
    const bool finds = op_.kind() == OpKind::ArgReduce;
    const std::string name =
        concat(along_rows ? "TROW" : "TCOL", finds ? "ARG" : "", instructions(from.dtype).reduction);
    unless_empty(function_, {from.rows().valid, from.columns().valid, to_.axes[1 - kept].valid}, [&] {
      to_.axes[1 - kept].valid = 1;
      const bool is_column = along_rows && (to_.rows().stride.is(1) || to_.rows().extent.is(1));
      const std::string to = is_column ? column_tile(function_, to_) : tile(to_);
      if (!along_rows && !finds) return call(function_, name, {to, tile(from)});
      // The first step of a reduction folds each row in half.
      Matrix room = from;
      const int64_t columns = finds ? from.columns().extent.factor : parts_of(from.columns().extent.factor, 2);
      const int64_t width = rounded_up(columns, kRepeatBytes / bytes_of(from.dtype));
      room.axes[1] = {width, 1, width};
      if (is_column) {  // A column is whole blocks tall, and its source must have as many rows.
        const int64_t block = function_.chip.alignment_bytes / bytes_of(to_.dtype);
        if (from.rows().extent.is(1))
          from.axes[0].stride =
              rounded_up(from.columns().extent.factor, function_.chip.alignment_bytes / bytes_of(from.dtype));
        from.axes[0].extent = rounded_up(from.rows().extent.factor, block);
      }
      call(function_, name, {to, tile(from), tile(spare(room, from.dtype, true))});
    });
  }

  /// A mask is packed already.
  void move_bits() {
    const auto bytes = [&](const Value* view) {
      const Matrix matrix = matrix_of(function_, view);
      return matrix.dtype == DType::Bool ? packed(matrix) : matrix;
    };
    const Matrix to = bytes(op_.into);
    const Matrix from = bytes(op_.operands[0]);
    const Index rows = smaller(to.rows().valid, from.rows().valid);
    const Index columns = smaller(to.columns().valid, from.columns().valid);
    unless_empty(function_, {rows, columns}, [&] {
      call(function_, "TMOV", {tile(to.with_valid(rows, columns)), tile(from.with_valid(rows, columns))});
    });
  }

  DeviceFunction& function_;
  Code& code_;
  const Op& op_;
  Matrix to_;
  std::vector<Operand> operands_;
};

}  // namespace

void emit_vector_op(DeviceFunction& function, const Op& op) {
  function.spare_bytes = function.free_bytes;
  VectorOp(function, op).emit();
}

}  // namespace tilewright::emit
