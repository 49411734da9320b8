#pragma once

#include <string>
#include <string_view>

#include "ir/diagnostic.h"

namespace tilewright {

/// `file:line:column: severity: message`, then the notes and the hint.
std::string plain_text(const Diagnostic& diagnostic, std::string_view severity);

}  // namespace tilewright
