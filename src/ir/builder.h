#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "ir/coercion.h"
#include "ir/index_algebra.h"
#include "ir/ir.h"

namespace tilewright {

inline constexpr size_t kMaxOps = 2'000'000;
inline constexpr int kMaxNesting = 100;

using Attributes = std::vector<std::pair<std::string, Attribute>>;

/// Where the next op goes: before `next`, in `region`.
struct Point {
  Region* region = nullptr;
  std::list<Op>::iterator next;

  static Point end_of(Region& region) { return {&region, region.ops.end()}; }
};

/// Adds checked ops to a kernel, for front ends and passes alike. It converts literals and scalars to the
/// dtype that an op needs, folds constants and simplifies index arithmetic. An operand whose region has
/// closed is brought out through a variable. A refused op throws `Error` at `location` and is not added.
class Builder {
 public:
  explicit Builder(Kernel& kernel) : point(Point::end_of(kernel.body)), kernel_(kernel) {}

  Value* parameter(std::string name, Type type);
  /// Converts as C does; a literal gives a constant.
  Value* scalar(const Operand& operand, DType dtype);
  /// Declares a variable at the top of the kernel.
  Value* variable(const Type& type);

  /// Gives the op's result, which may be a constant or an earlier value, or null if it has none.
  Value* emit(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes = {},
              Value* into = nullptr);
  /// Adds an op that has regions. They start empty: move `point` there to fill them.
  Op& nest(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes = {});

  /// The present point, as one that stays ahead of whatever is added later. Marks last until `drop_marks`.
  Point mark();
  void drop_marks();

  /// Learns which views have no padding from a kernel that it did not build, so that it can fold their valid extents.
  void find_whole_views();

  Point point;
  Location location;

 private:
  Op prepare(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes, Value* into);
  [[nodiscard]] std::optional<Type> check(const Op& op) const;
  Value* visible(Value* value);
  Value* constant(DType dtype, Scalar scalar);
  Value* fold(const Op& op, DType dtype);
  Value* add_scalar(Op op, const Type& type);
  Op& insert(Op op, const std::optional<Type>& result);
  [[nodiscard]] bool is_wholly_valid(const Op& op) const;
  [[nodiscard]] bool at_end_of_kernel() const;

  Kernel& kernel_;
  IndexAlgebra algebra_;
  std::map<std::pair<DType, int64_t>, Value*> constants_;
  std::map<std::tuple<const OpInfo*, std::vector<Value*>, std::vector<Attribute>>, Value*> computed_;
  std::map<const Value*, Value*> exported_;
  /// Views known to have no padding, so that their valid extents are constants.
  std::unordered_set<const Value*> wholly_valid_;
  std::vector<Point> marks_;
  size_t op_count_ = 0;
};

}  // namespace tilewright
