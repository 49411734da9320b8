#pragma once

#include <string>

#include "ir/ir.h"

namespace tilewright {

/// The text form of a kernel, as `docs/ir.md` describes it. `parse_kernel` reads it back.
std::string print_kernel(const Kernel& kernel, bool locations = false);

/// The word before an op's second region.
constexpr std::string_view region_separator(OpKind kind) { return kind == OpKind::If ? "else" : "and"; }

}  // namespace tilewright
