#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "ranks/segment.h"

namespace tilewright::ranks {

/// Records that the ranks of one host append, in one order that they all see. A position counts bytes from the first.
class Journal {
 public:
  using Bytes = std::span<const std::byte>;

  explicit Journal(std::shared_ptr<Segment> segment);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// Adds the parts as one record. Once this gives false, the journal is full for every rank.
  bool append(std::initializer_list<Bytes> parts);
  /// The record at `position`, which then moves past it. It is empty if that record is not yet complete.
  Bytes read(int64_t& position) const;

 private:
  std::shared_ptr<Segment> segment_;
  std::byte* begin_;
};

}  // namespace tilewright::ranks
