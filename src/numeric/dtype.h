#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilewright {

/// Element types. `Bool` takes one byte, and any non-zero byte is true.
enum class DType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3,
  F8E5M2,
  F8E8M0,
  HiF8
};

enum class DTypeKind : uint8_t { Bool, Signed, Unsigned, Float };

struct DTypeInfo {
  std::string_view name;
  int bytes;
  DTypeKind kind;
};

inline constexpr std::array<DTypeInfo, 17> kDTypes = {{
    {"bool", 1, DTypeKind::Bool},
    {"i8", 1, DTypeKind::Signed},
    {"i16", 2, DTypeKind::Signed},
    {"i32", 4, DTypeKind::Signed},
    {"i64", 8, DTypeKind::Signed},
    {"u8", 1, DTypeKind::Unsigned},
    {"u16", 2, DTypeKind::Unsigned},
    {"u32", 4, DTypeKind::Unsigned},
    {"u64", 8, DTypeKind::Unsigned},
    {"f16", 2, DTypeKind::Float},
    {"bf16", 2, DTypeKind::Float},
    {"f32", 4, DTypeKind::Float},
    {"f64", 8, DTypeKind::Float},
    {"f8e4m3", 1, DTypeKind::Float},
    {"f8e5m2", 1, DTypeKind::Float},
    {"f8e8m0", 1, DTypeKind::Float},
    {"hif8", 1, DTypeKind::Float},
}};

constexpr const DTypeInfo& info_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info_of(dtype).name; }
constexpr int64_t bytes_of(DType dtype) { return info_of(dtype).bytes; }
constexpr bool is_float(DType dtype) { return info_of(dtype).kind == DTypeKind::Float; }
constexpr bool is_signed(DType dtype) { return info_of(dtype).kind == DTypeKind::Signed; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace tilewright
