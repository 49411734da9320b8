#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "reference/kernel.h"
#include "tile/tile.h"
#include "tile/walk.h"

namespace tilewright {

/// Covers the valid box of `out` with as few blocks as the strides allow. The inputs broadcast to it.
template <size_t N>
struct BlockWalk {
  using Addresses = typename Walk<N + 1>::Addresses;
  using Loop = typename Walk<N + 1>::Loop;

  BlockWalk(const std::array<const Tile*, N>& inputs, const Tile& out) {
    for (int axis = 0; axis < out.rank; ++axis) {
      Loop loop{out.valid[axis], {}};
      for (size_t i = 0; i < N; ++i) loop.stride_bytes[i] = stride_bytes(*inputs[i], axis, out.rank);
      loop.stride_bytes[N] = stride_bytes(out, axis);
      outer.nest(loop);
    }
    columns = outer.take_innermost();
    rows = outer.take_innermost();
    // Kernels write along rows, so a transposed `out` is walked the other way.
    if (rows.stride_bytes[N] == bytes_of(out.dtype)) std::swap(rows, columns);
    for (size_t i = 0; i < N; ++i) origins[i] = inputs[i]->data;
    origins[N] = out.data;
  }

  [[nodiscard]] Block at(const Addresses& addresses) const {
    const auto plane = [&](size_t i) {
      return i <= N ? Plane{addresses[i], rows.stride_bytes[i], columns.stride_bytes[i]} : Plane{};
    };
    return {rows.count, columns.count, plane(N), {plane(0), plane(1), plane(2)}};
  }

  Walk<N + 1> outer;
  Loop rows;
  Loop columns;
  Addresses origins;
};

template <size_t N, typename Visit>
void for_each_block(const std::array<const Tile*, N>& inputs, const Tile& out, const Visit& visit) {
  const BlockWalk<N> blocks(inputs, out);
  blocks.outer.for_each(blocks.origins, [&](const auto& addresses) { visit(blocks.at(addresses)); });
}

}  // namespace tilewright
