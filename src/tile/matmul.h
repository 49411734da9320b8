#pragma once

#include <memory>
#include <string_view>

#include "tile/tile_op.h"

namespace tilewright {

/// `bind_tile_op` for a `matmul`.
std::unique_ptr<TileOp> bind_matmul(const Op& op, std::string_view isa);

}  // namespace tilewright
