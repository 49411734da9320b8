#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "emit/function.h"

/// Declares the PTO-ISA objects that instructions take. Each function gives the object's name.
namespace tilewright::emit {

/// A view with exactly two axes.
struct Matrix : View {
  [[nodiscard]] const Axis& rows() const { return axes[0]; }
  [[nodiscard]] const Axis& columns() const { return axes[1]; }
  /// Whether each row is contiguous, and no row is a repeat.
  [[nodiscard]] bool is_row_major() const;
  /// Whether it is only its transpose that the vector unit can take as rows.
  [[nodiscard]] bool is_column_major() const;
  /// Whether it is a broadcast along that axis.
  [[nodiscard]] bool repeats(size_t axis) const { return axes[axis].stride.is(0) && !axes[axis].extent.is(1); }
  [[nodiscard]] Matrix transposed() const;
  [[nodiscard]] Matrix with_valid(const Index& valid_rows, const Index& valid_columns) const;
};

Matrix matrix_of(const DeviceFunction& function, const Value* view);

/// Whether the op's `axis` is the last.
bool is_along_rows(const Op& op);

/// The op's destination and then its views, all with the destination's shape and the valid box that they share.
std::vector<Matrix> aligned_views(DeviceFunction& function, const Op& op);

/// The one row or column that a broadcast repeats.
Matrix unrepeated(Matrix matrix, size_t axis);
/// The bytes that hold a mask's bits.
Matrix packed(Matrix mask);

/// Why `vec_tile` would refuse the matrix, or else nothing.
std::string tile_obstacle(const DeviceFunction& function, const Matrix& matrix);
/// A row-major tile in UB. `padding` names a `PadValue`.
std::string vec_tile(DeviceFunction& function, const Matrix& matrix, std::string_view padding = {});
/// One contiguous column in UB.
std::string column_tile(DeviceFunction& function, const Matrix& matrix);
/// A window on L1, or a whole tile in L0 or the bias table.
std::string cube_tile(DeviceFunction& function, const Matrix& matrix);
/// The arguments with which `TEXTRACT` and `TINSERT` name a window on L1: its panel, row and column.
std::string panel_position(DeviceFunction& function, const Matrix& matrix);
std::string global_tensor(DeviceFunction& function, const Matrix& matrix, bool by_columns = false);
/// The address of a global view's first element.
std::string global_pointer(const DeviceFunction& function, const View& view);

/// Writes `name(arguments);`.
void call(DeviceFunction& function, std::string_view name, std::initializer_list<std::string> arguments);

/// Puts each `call` of `body` under a test that no extent is 0, which instructions do not accept.
void unless_empty(DeviceFunction& function, std::initializer_list<Index> extents, const std::function<void()>& body);

}  // namespace tilewright::emit
