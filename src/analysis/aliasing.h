#pragma once

#include <vector>

#include "ir/ir.h"

namespace tilewright {

/// The value that a view was cut from: a parameter, a fresh buffer, or what a `get` gave.
Value* root_of(Value* view);
const Value* root_of(const Value* view);

/// A cover of the bytes that a view can reach, as far as that is known before the kernel runs.
struct Reach {
  static constexpr uint32_t kPlaced = UINT32_MAX;
  static constexpr uint32_t kAnywhere = UINT32_MAX - 1;

  Space space = Space::Global;
  uint32_t buffer = kAnywhere;  ///< The id of its root, unless that has an address or comes from a variable.
  int64_t begin = 0;
  int64_t end = INT64_MAX;
  bool is_ours = false;  ///< Lowering added the buffer.

  /// What lies between two distances from its start, which may be infinite.
  [[nodiscard]] Reach part(double first_byte, double end_byte) const;
  /// Distinct parameters are taken not to overlap.
  [[nodiscard]] bool overlaps(const Reach& other) const;
  auto operator<=>(const Reach&) const = default;
};

Reach reach_of(const Value* view);

/// Whether the buffers of two views can share memory. Parameters can unless they are marked, and a variable can
/// refer to anything.
bool may_alias(const Value* first, const Value* second);

/// For each parameter, whether any op may write its memory through it.
std::vector<bool> written_parameters(const Kernel& kernel);

/// What the task is passed, so that it can use `view`. Null unless that is global memory from outside it.
Value* passed_tensor(const Region& task, Value* view);
/// Each of those, and whether the task may write through it.
std::vector<std::pair<const Value*, bool>> tensors_passed_to(const Op& task);

/// The user's name for the buffer of a view, or else for the widest view of it that has one.
std::string_view name_behind(const Value* view);

}  // namespace tilewright
