#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "vm/footprint.h"

namespace tilewright::vm {

/// The tasks that have been handed to other cores and have not finished, as a set of slots with a footprint each.
/// Only the launching core opens slots and reads footprints; any core may close one.
class TaskWindow {
 public:
  using Slots = uint64_t;
  static constexpr int kCapacity = 64;

  [[nodiscard]] Slots pending() const { return pending_.load(std::memory_order_acquire); }

  /// The pending tasks that must finish before this memory may be touched.
  template <typename Memory>
  [[nodiscard]] Slots conflicts_with(const Memory& memory) const {
    Slots conflicts = 0;
    for (Slots rest = pending(); rest != 0; rest &= rest - 1) {
      const int slot = std::countr_zero(rest);
      if (footprints_[slot].conflicts_with(memory)) conflicts |= Slots{1} << slot;
    }
    return conflicts;
  }

  /// Takes a slot, of which one is free.
  Slots open(const Footprint& footprint) {
    const int slot = std::countr_one(pending());
    footprints_[slot] = footprint;
    pending_ |= Slots{1} << slot;
    return Slots{1} << slot;
  }

  void close(Slots slot) { pending_ &= ~slot; }

 private:
  std::array<Footprint, kCapacity> footprints_;
  std::atomic<Slots> pending_ = 0;
};

}  // namespace tilewright::vm
