#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tile/tile.h"
#include "tile/tile_op.h"

// The run-time shape rules that several ops share. `op` is the op's name, for messages.
namespace tilewright {

/// `16x64`
std::string shape_text(const Tile& tile);

/// How much of `extent` is valid when an axis of `tile` is broadcast to it, or is cut to it.
inline int64_t valid_within(const Tile& tile, int axis, int64_t extent) {
  if (tile.shape[axis] == 1) return tile.valid[axis] * extent;
  return tile.valid[axis] < extent ? tile.valid[axis] : extent;
}

/// Broadcasts the inputs against each other, or to `out` if it is an `into`.
void measure_broadcast(std::string_view op, Inputs inputs, Tile& out, bool into);

/// Gives `out` the shape and valid box of `result`. An `into` must have that shape, and its box is only cut.
void measure_as(std::string_view op, const Tile& result, Tile& out, bool into);

}  // namespace tilewright
