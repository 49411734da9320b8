#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "reference/gemm.h"
#include "simd/lanes.h"

// Reads memory into L2 while the multipliers are busy. Addresses are only guesses, so they may lie anywhere.
namespace tilewright::simd {

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// Walks the cache lines of part of a matrix, a few in each round.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const void* start, int64_t bytes)
      : next_(reinterpret_cast<uintptr_t>(start)), lines_left_(bytes / kCacheLine) {}
  Prefetcher(const Matrix& matrix, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const bool by_rows = matrix.column_stride == 1;
    if (!by_rows && matrix.row_stride != 1) return;
    const int64_t bytes = bytes_of(matrix.dtype);
    next_ =
        reinterpret_cast<uintptr_t>(matrix.data) + (row * matrix.row_stride + column * matrix.column_stride) * bytes;
    row_lines_ = divide_up(static_cast<int64_t>(next_ % kCacheLine) + (by_rows ? columns : rows) * bytes, kCacheLine);
    row_lines_left_ = row_lines_;
    gap_bytes_ = (by_rows ? matrix.row_stride : matrix.column_stride) * bytes - row_lines_ * kCacheLine;
    lines_left_ = (by_rows ? rows : columns) * row_lines_;
  }

  [[nodiscard]] int64_t lines_left() const { return lines_left_; }
  void set_pace(int64_t lines_per_round) { pace_ = lines_per_round; }

  [[gnu::always_inline]] void fetch_round() {
    if (lines_left_ <= 0) return;
    lines_left_ -= pace_;
    int64_t lines = pace_;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(*-int-to-ptr)
      next_ += kCacheLine;
      if (--row_lines_left_ == 0) {
        row_lines_left_ = row_lines_;
        next_ += gap_bytes_;
      }
    } while (--lines > 0);
  }

 private:
  uintptr_t next_ = 0;
  int64_t row_lines_ = 0;
  int64_t row_lines_left_ = 0;
  int64_t gap_bytes_ = 0;
  int64_t lines_left_ = 0;
  int64_t pace_ = 1;
};

/// Fetches two parts, one after the other, just fast enough to finish within some rounds.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Prefetcher& first, const Prefetcher& second, int64_t rounds) : current_(first), next_(second) {
    const int64_t pace = divide_up(first.lines_left() + second.lines_left(), std::max<int64_t>(rounds, 1));
    current_.set_pace(pace);
    next_.set_pace(pace);
  }

  Prefetcher& current() {
    if (current_.lines_left() <= 0) current_ = std::exchange(next_, {});
    return current_;
  }

 private:
  Prefetcher current_;
  Prefetcher next_;
};

}  // namespace tilewright::simd
