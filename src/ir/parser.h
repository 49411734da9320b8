#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "ir/ir.h"

namespace tilewright {

inline constexpr size_t kMaxTextBytes = size_t{1} << 30U;

/// Reads the text form, op for op and with no folding, and gives a valid kernel. Throws `Error` at the first
/// mistake. `file` names the text in messages, and in the location of each op that states none.
std::unique_ptr<Kernel> parse_kernel(std::string_view text, std::string_view file);

}  // namespace tilewright
