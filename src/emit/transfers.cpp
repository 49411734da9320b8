// Moves between memories, the cube's product, and access to single elements.

#include <cmath>

#include "emit/tiles.h"

namespace tilewright::emit {
namespace {

std::string on_chip_tile(DeviceFunction& function, const Matrix& matrix) {
  return matrix.space() == Space::Vec ? vec_tile(function, matrix) : cube_tile(function, matrix);
}

void load(DeviceFunction& function, const Matrix& to, const Matrix& from) {
  const bool by_columns = to.space() == Space::Mat && function.panels.at(to.buffer).by_columns;
  call(function, "TLOAD", {on_chip_tile(function, to), global_tensor(function, from, by_columns)});
}

void store(DeviceFunction& function, const Op& op, const Matrix& to, const Matrix& from) {
  function.code.require(from.space() != Space::Mat, "a fractal tile in L1 cannot be stored as rows");
  const std::string tile = on_chip_tile(function, from);
  const std::string tensor = global_tensor(function, to);
  std::string options;
  if (op.kind() == OpKind::AtomicAdd) options = "AtomicType::AtomicAdd";
  if (op.kind() == OpKind::Map) options = "AtomicType::AtomicNone, ReluPreMode::NormalRelu";
  if (!options.empty()) options = concat("<decltype(", tile, "), decltype(", tensor, "), ", options, '>');
  call(function, "TSTORE" + options, {tensor, tile});
}

void move(DeviceFunction& function, const Op& op, Matrix to, Matrix from) {
  const Code& code = function.code;
  const Matrix& near = to.space() == Space::Global ? from : to;
  if (near.space() == Space::Vec && near.is_column_major()) {
    to = to.transposed();
    from = from.transposed();
  }
  if (from.space() == Space::Global) return load(function, to, from);
  if (to.space() == Space::Global) return store(function, op, to, from);
  code.require(op.kind() != OpKind::Map, "only a store to global memory applies it on the way");
  if (from.space() == Space::Mat)
    return call(function, "TEXTRACT", {cube_tile(function, to), panel_position(function, from)});
  code.require(from.space() != Space::Vec, "a move from UB to L1 is not emitted");
  if (to.space() == Space::Vec) return call(function, "TMOV", {vec_tile(function, to), on_chip_tile(function, from)});
  const std::string source = cube_tile(function, from);
  code.require(!function.panels.at(to.buffer).by_columns, "its L1 buffer is also loaded transposed");
  const std::string position = panel_position(function, to);
  const size_t comma = position.find(',');
  call(function, "TINSERT", {position.substr(0, comma), source + position.substr(comma)});
}

std::string padding_for(const DeviceFunction& function, const Value* filler) {
  function.code.require(filler->constant.has_value(), "its filler is not a constant");
  if (filler->constant->bits == 0) return "PadValue::Zero";
  const DType dtype = filler->type.dtype;
  const double real = filler->constant->real();
  if (is_float(dtype) && std::isinf(real)) return real > 0 ? "PadValue::Max" : "PadValue::Min";
  const DType word = bytes_of(dtype) == 1 ? DType::U8 : bytes_of(dtype) == 2 ? DType::U16 : DType::U32;
  function.code.require(bytes_of(dtype) <= 4, "its elements are wider than 32 bits");
  return concat("PadBits(0x", std::hex, reinterpret(*filler->constant, dtype, word).bits, ')');
}

void pad(DeviceFunction& function, const Op& op) {
  Code& code = function.code;
  Matrix whole = matrix_of(function, op.into);
  Matrix from = matrix_of(function, op.operands[0]);
  const bool is_vec = whole.space() == Space::Vec;
  if (is_vec && whole.is_column_major()) {
    whole = whole.transposed();
    from = from.transposed();
  }
  const Index rows = code.bind(smaller(from.rows().valid, whole.rows().valid), "rows");
  const Index columns = code.bind(smaller(from.columns().valid, whole.columns().valid), "columns");
  const Matrix part = whole.with_valid(rows, columns);
  from = from.with_valid(rows, columns);
  const bool may_be_short = rows != whole.rows().valid || columns != whole.columns().valid;
  const std::string is_short = concat("if (", rows.text, " < ", whole.rows().valid.text, " || ", columns.text, " < ",
                                      whole.columns().valid.text, ')');
  if (may_be_short && !is_vec) {
    code.require(whole.space() == Space::Mat && from.space() == Space::Global,
                 "only a load pads a tile of the cube core");
    code.require(op.operands[1]->constant == Scalar{}, "a load pads L1 with zeros only");
    code.open(is_short);
    call(function, "TEXPANDS", {cube_tile(function, whole), scalar_text(function, op.operands[1])});
    code.line("pipe_barrier(PIPE_MTE2);");
    code.close();
  }
  unless_empty(function, {rows, columns}, [&] {
    if (!is_vec || from.space() != Space::Vec) return move(function, op, part, from);
    const std::string target = vec_tile(function, part);
    const std::string source = vec_tile(function, from);
    if (target != source) call(function, "TMOV", {target, source});
  });
  if (!may_be_short || !is_vec) return;
  // The instruction fills to the end of its tile, so the tile must end where the destination does.
  code.require(whole.rows().extent.is(1) ||
                   (whole.rows().stride.factor - whole.columns().extent.factor) * bytes_of(whole.dtype) <
                       function.chip.alignment_bytes,
               "it pads a part of each row of a buffer");
  code.open(is_short);
  code.line("pipe_barrier(PIPE_ALL);");
  call(function, "TFILLPAD_INPLACE",
       {vec_tile(function, whole, padding_for(function, op.operands[1])), vec_tile(function, part)});
  code.line("pipe_barrier(PIPE_ALL);");
  code.close();
}

}  // namespace

void emit_transfer(DeviceFunction& function, const Op& op) {
  if (op.kind() == OpKind::Pad) return pad(function, op);
  if (op.kind() == OpKind::Cast) {
    function.code.require(conversion_of(op).rounding == Rounding::Even &&
                              function.chip.casts(op.operands[0]->type.dtype, op.into->type.dtype, Space::Acc),
                          "the fixpipe lacks that conversion");
  }
  const std::vector<Matrix> views = aligned_views(function, op);
  unless_empty(function, {views[0].rows().valid, views[0].columns().valid}, [&] {
    if (views.size() == 2) return move(function, op, views[0], views[1]);
    function.code.require(views[0].space() == Space::Mat,
                          concat("no instruction fills ", memory_name(views[0].space())));
    call(function, "TEXPANDS", {cube_tile(function, views[0]), scalar_text(function, op.operands[0])});
  });
}

void emit_matmul(DeviceFunction& function, const Op& op) {
  Code& code = function.code;
  const Matrix a = matrix_of(function, op.operands[0]);
  const Matrix b = matrix_of(function, op.operands[1]);
  const Matrix c = matrix_of(function, op.into);
  code.require(function.chip.multiplies(a.dtype), concat("the cube does not multiply ", name_of(a.dtype)));
  const Index m = code.bind(smaller(a.rows().valid, c.rows().valid), "rows");
  const Index k = code.bind(smaller(a.columns().valid, b.rows().valid), "depth");
  const Index n = code.bind(smaller(b.columns().valid, c.columns().valid), "columns");
  unless_empty(function, {m, k, n}, [&] {
    const std::string left = cube_tile(function, a.with_valid(m, k));
    const std::string right = cube_tile(function, b.with_valid(k, n));
    const std::string sum = cube_tile(function, c.with_valid(m, n));
    const std::optional<Scalar>& adds = op.operands[2]->constant;
    if (!adds) code.open("if (" + scalar_text(function, op.operands[2]) + ')');
    if (!adds || adds->bits != 0) call(function, "TMATMUL_ACC", {sum, sum, left, right});
    if (!adds) code.close("else");
    if (!adds || adds->bits == 0) call(function, "TMATMUL", {sum, left, right});
    if (!adds) code.close();
  });
}

void emit_element_access(DeviceFunction& function, const Op& op) {
  const bool loads = op.kind() == OpKind::Load;
  const View& view = function.views.at(loads ? op.operands[0] : op.into);
  Index offset = view.offset;
  for (size_t i = 0; i < view.axes.size(); ++i) {
    offset = offset + (index_of(function, op.operands[1 + i]) * view.axes[i].stride);
  }
  Matrix whole{view};
  whole.offset = 0;
  if (view.space() == Space::Global) {
    const std::string element = concat(global_pointer(function, whole), '[', offset.text, ']');
    if (loads) return define_scalar(function, op, element);
    return function.code.line(concat(element, " = ", scalar_text(function, op.operands[0]), ';'));
  }
  const int64_t count = view.buffer->type.elements() * bytes_of(view.buffer->type.dtype) / bytes_of(view.dtype);
  whole.axes = {Axis{}, Axis{count, 1, count}};
  const std::string tile = vec_tile(function, whole);
  if (loads) return define_scalar(function, op, concat(tile, ".GetValue(", offset.text, ')'));
  call(function, tile + ".SetValue", {offset.text, scalar_text(function, op.operands[0])});
}

}  // namespace tilewright::emit
