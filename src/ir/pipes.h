#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "ir/ir.h"

namespace tilewright {

/// The pipes of a core, which is every `Pipe` but `All`.
inline constexpr size_t kPipes = 7;
inline constexpr std::array<std::string_view, kPipes + 1> kPipeNames = {"s",    "v",    "m",   "mte1",
                                                                        "mte2", "mte3", "fix", "all"};

constexpr size_t index_of(Pipe pipe) { return static_cast<size_t>(pipe); }
constexpr std::string_view name_of(Pipe pipe) { return kPipeNames[index_of(pipe)]; }

/// The kind of core whose region of a `cores` op holds `op`, if any does.
std::optional<Core> core_of(const Op& op);

/// The pipe that does an op's work. Whatever moves or computes no view, flags included, is scalar work.
Pipe pipe_of(const Op& op);

}  // namespace tilewright
