#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tilewright/kernel.h"

namespace tilewright::api {

struct Draft;

/// A scalar or a view in a kernel that is being built.
class Value {
 private:
  friend struct Draft;
  Value(std::shared_ptr<Draft> draft, uint32_t id) : draft_(std::move(draft)), id_(id) {}
  std::shared_ptr<Draft> draft_;
  uint32_t id_;
};

/// A number takes the dtype that its place calls for.
using Operand = std::variant<Value, bool, int64_t, double>;
using Operands = std::vector<Operand>;
using Attributes = std::vector<std::pair<std::string, std::variant<int64_t, Shape, std::string>>>;

/// The ops `add`, `sub`, `mul`, `div` and `rem`.
Value operator+(const Value& x, const Operand& y);
Value operator-(const Value& x, const Operand& y);
Value operator*(const Value& x, const Operand& y);
Value operator/(const Value& x, const Operand& y);
Value operator%(const Value& x, const Operand& y);

/// Builds a kernel op by op. Ops, attributes, dtypes and spaces have their names in the IR text. Errors and findings
/// point at the line of C++ that added the op. A mistake throws `std::runtime_error`.
class Builder {
 public:
  using Where = std::source_location;
  /// Fills a region. It is given the loop's counter, the block's number or the vector core's lane.
  using Indexed = std::function<void(const Value&)>;

  explicit Builder(std::string name, Where where = Where::current());

  /// With no shape it is a scalar. An extent of -1 comes from the argument.
  Value parameter(std::string name, std::string_view dtype, Shape shape = {}, Where where = Where::current());
  /// A buffer of undefined contents. With an `address` it is those bytes of the core's `space`.
  Value alloc(std::string name, std::string_view space, std::string_view dtype, const Shape& shape,
              int64_t address = -1, Where where = Where::current());
  /// A part of a view. What hangs over the view's edge is not valid, so ops leave it alone.
  Value window(const Value& view, const Operands& offsets, const Shape& sizes, Where where = Where::current());

  /// Adds an op that gives a value.
  Value op(std::string_view name, const Operands& operands, const Attributes& attributes = {},
           Where where = Where::current());
  /// Adds an op that writes the view `into`.
  void write(const Value& into, std::string_view name, const Operands& operands, const Attributes& attributes = {},
             Where where = Where::current());
  /// Adds an op that does neither, such as `set_flag`.
  void effect(std::string_view name, const Operands& operands = {}, const Attributes& attributes = {},
              Where where = Where::current());

  void loop(const Operand& start, const Operand& stop, const Operand& step, const Indexed& body,
            Where where = Where::current());
  void when(const Value& condition, const std::function<void()>& body, Where where = Where::current());
  void blocks(const Operand& count, const Indexed& body, Where where = Where::current());
  /// One cube core and two vector cores. Either function may be empty.
  void cores(const std::function<void()>& cube, const Indexed& vector, const Attributes& attributes = {},
             Where where = Where::current());

  /// Nothing can be added afterwards.
  Kernel finish();

 private:
  std::shared_ptr<Draft> draft_;
};

}  // namespace tilewright::api
