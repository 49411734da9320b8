#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/op_info.h"
#include "ir/type.h"

namespace tilewright {

/// The vector cores that share one cube core.
inline constexpr int kLanes = 2;

/// What passes need to know of one generation of the hardware.
struct Chip {
  std::string_view name;
  std::array<int64_t, kSpaceNames.size()> capacity_bytes;  ///< Physical, for one core, in the order of `Space`.
  int64_t alignment_bytes = 32;                            ///< Of every on-chip buffer.
  int cross_flags = 16;

  [[nodiscard]] int64_t capacity_of(Space space) const { return capacity_bytes[static_cast<size_t>(space)]; }
};

std::span<const Chip> chips();
/// Null if there is no such chip.
const Chip* find_chip(std::string_view name);

/// The vendor's name for a memory, such as "UB".
std::string_view memory_name(Space space);

/// The kind of core that has a memory or a pipe, unless both kinds can reach it.
std::optional<Core> owner_of(Space space);
std::optional<Core> owner_of(Pipe pipe);

constexpr std::string_view name_of(Core core) { return core == Core::Cube ? "cube" : "vector"; }
constexpr Core other_than(Core core) { return core == Core::Cube ? Core::Vector : Core::Cube; }

}  // namespace tilewright
