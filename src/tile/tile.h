#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/type.h"
#include "numeric/dtype.h"

namespace tilewright {

using Extents = std::array<int64_t, kMaxRank>;

/// A view at run time. Only the first `rank` entries of each array mean anything, and a scalar has rank 0.
/// `data` may have any alignment.
struct Tile {
  std::byte* data = nullptr;
  DType dtype = DType::F32;
  int rank = 0;
  Extents shape;
  Extents stride_elems;  ///< Never negative. 0 repeats an element.
  Extents valid;         ///< Only this box, at the origin, may be touched. It never exceeds `shape`.
};

}  // namespace tilewright
