#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tilewright::ranks {

/// A signed integer of 4 or 8 bytes, aligned to its size, in a rank's heap.
struct Cell {
  int64_t offset = 0;
  int bytes = 8;
};

// These follow the choices of `notify` and `await` in the op table.
enum class Update : uint8_t { Set, Add };
enum class Comparison : uint8_t { AtLeast, Equal, NotEqual };

struct Condition {
  Comparison comparison;
  int64_t value;

  [[nodiscard]] bool holds_for(int64_t actual) const {
    if (comparison == Comparison::AtLeast) return actual >= value;
    return (actual == value) == (comparison == Comparison::Equal);
  }
  /// Such as "to reach 3".
  [[nodiscard]] std::string text() const {
    const char* goal = comparison == Comparison::Equal ? "to be " : "to differ from ";
    return (comparison == Comparison::AtLeast ? "to reach " : goal) + std::to_string(value);
  }
};

/// Calls `action` with a cell as an atomic of its own width.
template <class Action>
int64_t with_atomic(std::byte* address, int bytes, Action action) {
  if (bytes == sizeof(int32_t)) return action(std::atomic_ref(*reinterpret_cast<int32_t*>(address)));
  return action(std::atomic_ref(*reinterpret_cast<int64_t*>(address)));
}

inline int64_t read_cell(std::byte* address, int bytes) {
  return with_atomic(address, bytes, [](auto atomic) { return atomic.load(); });
}

}  // namespace tilewright::ranks
