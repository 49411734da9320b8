#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "numeric/dtype.h"

// Typed access to elements, and the step from a run-time dtype to a C++ type. Each `with_*` function calls
// `visit` with a value of that type.
namespace tilewright::reference {

template <typename T>
T load(const std::byte* row, int64_t index = 0) {
  if constexpr (std::is_same_v<T, bool>) {
    return row[index] != std::byte{0};
  } else {
    T value;
    std::memcpy(&value, row + index * int64_t{sizeof(T)}, sizeof(T));
    return value;
  }
}

template <typename T>
void store(std::byte* row, int64_t index, T value) {
  std::memcpy(row + index * int64_t{sizeof(T)}, &value, sizeof(T));
}

/// The unsigned integer of `bytes` bytes.
template <typename Visit>
auto with_word(int64_t bytes, Visit visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

/// For the working dtypes but `Bool`.
template <typename Visit>
auto with_number(DType working, Visit visit) {
  if (working == DType::I32) return visit(int32_t{});
  if (working == DType::U32) return visit(uint32_t{});
  if (working == DType::I64) return visit(int64_t{});
  if (working == DType::U64) return visit(uint64_t{});
  if (working == DType::F32) return visit(float{});
  return visit(double{});
}

}  // namespace tilewright::reference
