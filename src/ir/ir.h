#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "chip/chip.h"
#include "ir/diagnostic.h"
#include "ir/op_info.h"
#include "ir/type.h"
#include "numeric/scalar.h"

namespace tilewright {

struct Op;
struct Region;

/// Defined once: as an op's result, a region's argument or a constant.
struct Value {
  Type type;
  std::string name;                ///< The user's name for it, if any. Not unique.
  Op* producer = nullptr;          ///< Null for arguments and constants.
  Region* region = nullptr;        ///< Where it is defined. Null for constants, which are visible everywhere.
  std::optional<Scalar> constant;  ///< Set for constants only.
  uint32_t id = 0;                 ///< Its position in `Kernel::values`, for side tables.
  bool is_unaliased = false;       ///< For a parameter: no other argument shares its memory. It is never stored.
};

/// A straight run of ops. A value is visible after its definition, in its region and those nested in it.
struct Region {
  Op* parent = nullptr;
  std::vector<Value*> arguments;
  std::list<Op> ops;
};

/// One use of a row of the op table.
struct Op {
  const OpInfo* info = nullptr;
  std::vector<Value*> operands;
  /// The view that the op writes. A computing op without one gives its result in a fresh buffer.
  Value* into = nullptr;
  Value* result = nullptr;
  std::vector<Attribute> attributes;  ///< One for each of `info->attributes`, in that order.
  std::list<Region> regions;
  Region* parent = nullptr;
  Location location;

  [[nodiscard]] OpKind kind() const { return info->kind; }
  [[nodiscard]] const Attribute& attribute(std::string_view name) const;
  Attribute& attribute(std::string_view name);
  [[nodiscard]] int64_t integer(std::string_view name) const { return std::get<int64_t>(attribute(name)); }
  [[nodiscard]] const Shape& integers(std::string_view name) const { return std::get<Shape>(attribute(name)); }
  [[nodiscard]] const std::string& text(std::string_view name) const { return std::get<std::string>(attribute(name)); }
  /// The value of a word attribute, whose choices follow the order of the matching enum.
  template <typename Enum>
  [[nodiscard]] Enum choice(std::string_view name) const {
    return static_cast<Enum>(std::get<Word>(attribute(name)).position);
  }
  void choose(std::string_view name, Word value) { attribute(name) = value; }
};

/// One launchable program, with every call inlined. Its parameters are the arguments of its body.
struct Kernel {
  std::string name;
  Location location;
  Region body;
  std::vector<std::unique_ptr<Value>> values;

  Value* make_value(Type type, Region* region);
  Value* make_constant(DType dtype, Scalar scalar);
};

/// Visits each op in program order, an op before those nested in it.
void walk(Region& region, const std::function<void(Op&)>& visit);
void walk(const Region& region, const std::function<void(const Op&)>& visit);

/// Whether `inner` is `outer` or is nested in it.
bool encloses(const Region* outer, const Region* inner);

/// Whether an op in the region has the value as an operand.
bool is_used_in(const Region& region, const Value* value);

/// The op of `region` that is `op` or holds it, or null.
const Op* ancestor_in(const Region& region, const Op& op);

inline bool is_loop(const Op& op) { return op.kind() == OpKind::For || op.kind() == OpKind::While; }

inline bool made_by(const Value* value, OpKind kind) {
  return value->producer != nullptr && value->producer->kind() == kind;
}

/// Throws `Error` at `location` if there is no such chip.
const Chip& chip_named(std::string_view name, const Location& location);

/// The conversion that a `cast` op asks for.
Conversion conversion_of(const Op& cast);

}  // namespace tilewright
