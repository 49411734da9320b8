// Finds a way for an op within UB: its instructions as they are, on one long row, or on copies of the views that are
// not tiles; any of those in strips, if the temporaries do not fit; or else the scalar unit.

#include <algorithm>
#include <bit>

#include "emit/elements.h"
#include "emit/pieces.h"
#include "emit/vector_ops.h"

namespace tilewright::emit {
namespace {

/// One repeat of f32.
constexpr int64_t kNarrowestStrip = 64;

/// The most rows and columns that are done at once.
using Strip = std::array<int64_t, 2>;

/// Each view once, the destination first.
std::vector<const Value*> distinct_views(const Op& op) {
  std::vector<const Value*> views = {op.into};
  for (const Value* operand : op.operands) {
    if (!operand->type.is_scalar() && std::ranges::find(views, operand) == views.end()) views.push_back(operand);
  }
  return views;
}

/// Without what a broadcast repeats.
Matrix essence_of(Matrix matrix) {
  for (const size_t axis : {0, 1}) {
    if (matrix.repeats(axis)) matrix = unrepeated(matrix, axis);
  }
  return matrix;
}

/// A row-major temporary, or a contiguous column, that can stand for the view.
Matrix stand_in(DeviceFunction& function, const Matrix& view) {
  const Matrix essence = essence_of(view);
  Matrix copy = essence.columns().extent.is(1)
                    ? unrepeated(temporary(function, essence.transposed(), view.dtype), 0).transposed()
                    : temporary(function, essence, view.dtype);
  for (const size_t axis : {0, 1}) {
    if (view.repeats(axis)) copy.axes[axis] = view.axes[axis];
  }
  return copy;
}

void emit_on_copies(DeviceFunction& function, const Op& op) {
  const bool is_elementwise = op.info->has(kElementwise) || op.kind() == OpKind::Iota;
  const Matrix target = is_elementwise ? aligned_views(function, op)[0] : matrix_of(function, op.into);
  const bool is_read = op.info->has(kReadsInto) || std::ranges::count(op.operands, op.into) > 0;
  std::optional<Matrix> result;
  bool has_copies = false;
  for (const Value* value : distinct_views(op)) {
    const Matrix view = matrix_of(function, value);
    const Matrix essence = essence_of(view);
    const bool is_column = essence.columns().extent.is(1) && essence.is_column_major();
    if (tile_obstacle(function, is_column ? essence.transposed() : essence).empty()) continue;
    const Matrix copy = stand_in(function, view);
    // Only of an elementwise op is it known here how much it writes.
    if (value != op.into || is_read || !is_elementwise) copy_within_ub(function, op, essence_of(copy), essence);
    if (value == op.into) result = copy;
    function.views[value] = copy;
    has_copies = true;
  }
  function.code.require(has_copies, "its views are tiles already");
  emit_instructions(function, op);
  if (!result) return;
  fence(function);
  copy_within_ub(function, op, target, *result);
}

/// Rows that follow one another without a gap are one long row.
void emit_as_one_row(DeviceFunction& function, const Op& op) {
  function.code.require(op.info->has(kElementwise), "its rows are not independent");
  const Matrix to = matrix_of(function, op.into);
  const Index columns = to.columns().extent;
  for (const Value* value : distinct_views(op)) {
    Matrix view = matrix_of(function, value);
    function.code.require(view.is_row_major() && view.rows().extent == to.rows().extent &&
                              view.rows().stride == columns && view.columns().valid == columns,
                          "its rows have gaps");
    view.axes = {Axis{}, Axis{view.rows().extent * columns, 1, view.rows().valid * columns}};
    function.views[value] = view;
  }
  emit_instructions(function, op);
}

/// Runs `emit` with each of the op's views cut down to one strip after another.
std::optional<std::string> attempt_in_strips(DeviceFunction& function, const Op& op, const Strip& strip,
                                             void (*emit)(DeviceFunction&, const Op&)) {
  std::vector<std::pair<const Value*, View>> wholes;
  for (const Value* value : distinct_views(op)) wholes.emplace_back(value, function.views.at(value));
  const Matrix to = matrix_of(function, op.into);
  const auto along = [&](size_t axis, const std::function<void()>& body) {
    if (strip[axis] >= to.axes[axis].extent.factor) return body();
    in_steps(function, axis == 0 ? "row" : "column", to.axes[axis].valid, strip[axis], [&](const Index& start) {
      for (const auto& [value, whole] : wholes) {
        function.views[value] = part_of(matrix_of(function, value), axis, start, strip[axis]);
      }
      body();
    });
  };
  auto problem = attempt(function, [&] { along(0, [&] { along(1, [&] { emit(function, op); }); }); });
  for (auto& [value, whole] : wholes) function.views[value] = std::move(whole);
  return problem;
}

/// Halves a strip along an axis whose parts are independent, if there is one.
bool narrow(const DeviceFunction& function, const Op& op, Strip& strip) {
  const Matrix to = matrix_of(function, op.into);
  const auto is_overwritten = [&](const Value* value) {
    const Matrix view = matrix_of(function, value);
    return may_share_bytes(view, to) && !lies_at(view, to);
  };
  const bool is_elementwise = op.info->has(kElementwise);
  const bool has_axis = std::ranges::count(op.info->attributes, "axis", &AttributeInfo::name) > 0;
  if ((!is_elementwise && !has_axis) || std::ranges::any_of(distinct_views(op), is_overwritten)) return false;
  for (const size_t axis : {0, 1}) {
    if (!is_elementwise && is_along_rows(op) == (axis == 1)) continue;
    if (!to.axes[axis].extent.known || strip[axis] <= (axis == 0 ? 1 : kNarrowestStrip)) continue;
    strip[axis] = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(strip[axis] - 1)));
    return true;
  }
  return false;
}

std::optional<std::string> attempt_instructions(DeviceFunction& function, const Op& op) {
  const Matrix to = matrix_of(function, op.into);
  for (Strip strip = {to.rows().extent.factor, to.columns().extent.factor};;) {
    function.lacked_room = false;
    std::optional<std::string> problem = attempt_in_strips(function, op, strip, emit_instructions);
    if (!problem || !attempt_in_strips(function, op, strip, emit_as_one_row)) return std::nullopt;
    if (op.kind() != OpKind::Copy && !attempt_in_strips(function, op, strip, emit_on_copies)) return std::nullopt;
    if (!function.lacked_room || !narrow(function, op, strip)) return problem;
  }
}

/// Puts temporaries in buffers that hold nothing just now. No flag knows of that, so every pipe waits.
void emit_in_borrowed_room(DeviceFunction& function, const Op& op) {
  function.spare_bytes = function.room->during(op);
  function.code.line("pipe_barrier(PIPE_ALL);");
  if (const auto problem = attempt_instructions(function, op)) function.code.refuse(*problem);
  function.code.line("pipe_barrier(PIPE_ALL);");
}

}  // namespace

void copy_within_ub(DeviceFunction& function, const Op& op, const Matrix& to, const Matrix& from) {
  if (const auto problem = attempt(function, [&] { copy_tile(function, op, to, from); })) {
    warn_of_scalar_work(function, *problem);
    copy_elements(function, to, from);
  }
}

void emit_vector_op(DeviceFunction& function, const Op& op) {
  std::optional<std::string> problem = attempt_instructions(function, op);
  if (problem && function.lacked_room) problem = attempt(function, [&] { emit_in_borrowed_room(function, op); });
  if (!problem) return;
  if (attempt(function, [&] { emit_element_loops(function, op); })) function.code.refuse(*problem);
  warn_of_scalar_work(function, *problem);
}

}  // namespace tilewright::emit
