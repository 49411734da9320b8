#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tile/tile.h"

namespace tilewright {

/// The stride of `tile` along an axis of a result of `rank` axes, to which it broadcasts.
inline int64_t stride_bytes(const Tile& tile, int axis, int rank) {
  const int own_axis = axis - (rank - tile.rank);
  return own_axis < 0 || tile.shape[own_axis] == 1 ? 0 : tile.stride_elems[own_axis] * bytes_of(tile.dtype);
}

inline int64_t stride_bytes(const Tile& tile, int axis) { return stride_bytes(tile, axis, tile.rank); }

/// A nest of loops that moves through `N` views together, in row-major order.
template <size_t N>
class Walk {
 public:
  using Addresses = std::array<std::byte*, N>;

  struct Loop {
    int64_t count;
    std::array<int64_t, N> stride_bytes;
  };

  /// Adds a loop inside the others, and merges it with the last where every view allows.
  void nest(const Loop& loop) {
    is_empty_ |= loop.count == 0;
    if (loop.count <= 1) return;
    bool merges = depth_ > 0;
    for (size_t i = 0; merges && i < N; ++i) {
      merges = loops_[depth_ - 1].stride_bytes[i] == loop.count * loop.stride_bytes[i];
    }
    if (merges) {
      loops_[depth_ - 1] = {loops_[depth_ - 1].count * loop.count, loop.stride_bytes};
    } else {
      loops_[depth_++] = loop;
    }
  }

  /// Removes the innermost loop, for the caller to run. With none left, gives a loop of one turn.
  Loop take_innermost() { return depth_ > 0 ? loops_[--depth_] : Loop{1, {}}; }

  [[nodiscard]] bool is_one_turn() const { return depth_ == 0 && !is_empty_; }

  template <typename Visit>
  void for_each(const Addresses& origins, Visit visit) const {
    if (is_empty_) return;
    Extents index{};
    Addresses addresses = origins;
    while (true) {
      visit(addresses);
      int level = depth_ - 1;
      for (; level >= 0 && index[level] + 1 == loops_[level].count; --level) {
        advance(addresses, level, -index[level]);
        index[level] = 0;
      }
      if (level < 0) return;
      advance(addresses, level, 1);
      ++index[level];
    }
  }

 private:
  void advance(Addresses& addresses, int level, int64_t turns) const {
    for (size_t i = 0; i < N; ++i) addresses[i] += turns * loops_[level].stride_bytes[i];
  }

  std::array<Loop, kMaxRank> loops_;
  int depth_ = 0;
  bool is_empty_ = false;
};

}  // namespace tilewright
