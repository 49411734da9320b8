#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "reference/kernel.h"
#include "simd/isa.h"
#include "tile/tile.h"

namespace tilewright {

using Inputs = std::span<const Tile* const>;

/// One call of a kernel. Each plane starts at the `data` of a tile, so it can be moved to any tile of the same layout.
struct KernelCall {
  BlockKernel kernel = nullptr;
  Block block;
};

/// A computing op, bound once to its kernels. It keeps no state, so threads share it. Its methods throw
/// `Fault` on bad input, and none allocates once a thread's scratch memory has grown to size.
class TileOp {
 public:
  virtual ~TileOp() = default;

  /// Checks the run-time shapes and sets `shape` and `valid` in `out`, whose dtype and rank are already set.
  /// With `into`, `out` arrives as that view: its shape is checked, and its valid box is cut to what is
  /// written.
  virtual void measure(Inputs inputs, Tile& out, bool into) const = 0;

  /// Writes the valid box of `out`, as `measure` left it, and reads only the valid boxes of the inputs.
  /// An input overlaps `out` only if the op is elementwise and both are the very same elements.
  virtual void run(Inputs inputs, const Tile& out) const = 0;

  /// The one call that `run` comes to on these tiles. Its kernel is null if there is more to do.
  [[nodiscard]] virtual KernelCall as_call(Inputs /*inputs*/, const Tile& /*out*/) const { return {}; }
};

/// `op` has the trait `kComputes` and writes a view. `isa` is one of `supported_isas()`.
std::unique_ptr<TileOp> bind_tile_op(const Op& op, std::string_view isa);

/// Copies the valid box of `out` from `source`, which has the same rank and dtype and does not overlap it.
void copy_box(const Tile& source, const Tile& out);

/// Sets every element of `tile` that lies inside its shape but outside its valid box.
void fill_padding(const Tile& tile, Scalar filler);

}  // namespace tilewright
