#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tile/tile.h"

namespace tilewright::vm {

/// Replaces each printf conversion by the next value, a scalar or the valid box of a view, whatever its dtype.
/// Long axes are abridged. Values that are left over follow the text, and conversions that are left over stay.
std::string format_values(std::string_view format, std::span<const Tile> values);

}  // namespace tilewright::vm
