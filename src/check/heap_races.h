#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "check/findings.h"
#include "check/spelling.h"

namespace tilewright::check {

/// Finds uses of the same bytes of a symmetric heap that no signal orders, from the records of every rank.
class HeapRaces {
 public:
  virtual ~HeapRaces() = default;
  /// Takes the next record of the journal, which ends at `position`.
  virtual void replay(std::span<const std::byte> record, int64_t position, Dialect dialect, Findings& findings) = 0;
};

std::unique_ptr<HeapRaces> make_heap_races(int ranks, int64_t heap_bytes);

}  // namespace tilewright::check
