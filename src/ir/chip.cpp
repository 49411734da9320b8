#include "ir/chip.h"

#include <algorithm>

namespace tilewright {
namespace {

constexpr int64_t kKiB = 1024;

// clang-format off
constexpr std::array<Chip, 3> kChips = {{
    //      global, tile, vec,  mat,        left,      right,     acc,        bias
    {"a2", {0, 0, 192 * kKiB, 512 * kKiB, 64 * kKiB, 64 * kKiB, 128 * kKiB, 1 * kKiB}},
    {"a3", {0, 0, 192 * kKiB, 512 * kKiB, 64 * kKiB, 64 * kKiB, 128 * kKiB, 1 * kKiB}},
    {"a5", {0, 0, 256 * kKiB, 512 * kKiB, 64 * kKiB, 64 * kKiB, 256 * kKiB, 4 * kKiB}},
}};
// clang-format on

constexpr std::array<std::string_view, kSpaceNames.size()> kMemoryNames = {
    "global memory", "on-chip memory", "UB", "L1", "L0A", "L0B", "L0C", "the bias table"};

}  // namespace

std::span<const Chip> chips() { return kChips; }

const Chip* find_chip(std::string_view name) {
  const auto* found = std::ranges::find(kChips, name, &Chip::name);
  return found != kChips.end() ? found : nullptr;
}

std::string_view memory_name(Space space) { return kMemoryNames[static_cast<size_t>(space)]; }

std::optional<Core> owner_of(Space space) {
  if (space == Space::Global || space == Space::Tile) return std::nullopt;
  return space == Space::Vec ? Core::Vector : Core::Cube;
}

std::optional<Core> owner_of(Pipe pipe) {
  if (pipe == Pipe::V) return Core::Vector;
  if (pipe == Pipe::M || pipe == Pipe::MTE1 || pipe == Pipe::FIX) return Core::Cube;
  return std::nullopt;
}

}  // namespace tilewright
