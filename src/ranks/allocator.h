#pragma once

#include <cstdint>
#include <map>

namespace tilewright::ranks {

/// Hands out ranges of a heap, first fit. The same calls give the same offsets, which is what makes heaps symmetric.
class Allocator {
 public:
  /// Of every offset, as on the device.
  static constexpr int64_t kAlignment = 512;

  explicit Allocator(int64_t capacity_bytes) : capacity_bytes_(capacity_bytes), gaps_{{0, capacity_bytes}} {}

  /// Gives the offset. Throws `Fault` if there is no room.
  int64_t allocate(int64_t bytes);
  /// Gives how many bytes it held. Throws `Fault` unless `offset` is that of a live allocation.
  int64_t free(int64_t offset);

 private:
  int64_t capacity_bytes_;
  std::map<int64_t, int64_t> gaps_;  // Sizes by offset.
  std::map<int64_t, int64_t> live_;
};

}  // namespace tilewright::ranks
