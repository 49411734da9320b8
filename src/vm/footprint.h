#pragma once

#include <cstdint>
#include <vector>

#include "vm/view.h"

namespace tilewright::vm {

/// A cover of some bytes of a buffer: those in `range` whose offset, modulo a row pitch, falls among some
/// columns. That tells apart neighbouring tiles of a matrix, whose ranges interleave.
struct Patch {
  Patch(const View& view, ByteRange bytes, bool writes);

  [[nodiscard]] bool conflicts_with(const Patch& other) const;

  const std::byte* origin;
  ByteRange range;
  bool written;
  int64_t pitch_bytes = 0;  ///< 0 if it covers the whole range.
  int64_t first_column = 0;
  int64_t end_column = 0;
};

/// A cover of all the memory that a task touches.
class Footprint {
 public:
  void add(const Patch& patch);
  void clear() { patches_.clear(); }
  [[nodiscard]] bool conflicts_with(const Patch& patch) const;
  [[nodiscard]] bool conflicts_with(const Footprint& other) const;

 private:
  std::vector<Patch> patches_;
};

}  // namespace tilewright::vm
