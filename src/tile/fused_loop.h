#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "reference/kernel.h"
#include "simd/fused.h"

namespace tilewright {

/// What an op does to its first operand in a fused loop.
struct Fusible {
  std::optional<simd::Action> action;  ///< None for a copy or a cast.
  const simd::FusedKernels* kernels;
  int64_t min_columns;  ///< On a shorter row, a fused loop would cost more than it saves.

  [[nodiscard]] bool sums() const { return action == simd::Action::Sum; }
};

/// Nothing if the op cannot join a fused loop on this instruction set.
std::optional<Fusible> fusible_of(const Op& op, std::string_view isa);

/// Elementwise ops and row sums over the same rows and columns, run in one pass with their values in registers.
///
/// So the ops take turns within a row. What one writes must be either the very same elements that another uses, or
/// apart from them. None may read a sum of the loop.
class FusedLoop {
 public:
  struct Operand {
    simd::Address address;  ///< Its `base` tells values apart. Each row is dense, or repeats an element of an input.
    DType dtype;
  };

  struct Member {
    Fusible op;
    std::vector<Operand> inputs;
    Operand out;
    bool is_kept;  ///< Its result is needed after the loop. Otherwise it may never be written.
    bool streams;  ///< Its result goes round the caches, if that is f32.
  };

  /// The address at `scratch_base` will have `scratch_bytes()`.
  FusedLoop(std::span<const Member> members, int64_t columns, size_t scratch_base);

  /// Has the loop fetch part of each row of `ahead`: from `first` to `last` in parts of `whole`.
  void fetch(simd::Address ahead, int64_t first, int64_t last, int64_t whole);

  /// Turns the finished loop into machine code, where that can be done.
  void compile();

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }
  /// Whether each row follows the last in memory, so that they can be taken as one.
  [[nodiscard]] bool joins_rows() const { return joins_rows_; }

  void run(std::byte* const* addresses, int64_t rows, int64_t columns) const {
    const simd::FusedProgram program = {steps_.data(), steps_.size(), sums_.data(), sums_.size(), scratch_base_};
    if (joins_rows_) return kernel_(program, addresses, 1, 0, rows * columns);
    const int64_t longest = sums_.empty() ? columns : kReduceRun;
    for (int64_t start = 0; start < columns; start += longest) {
      kernel_(program, addresses, rows, start, std::min(columns, start + longest));
    }
  }

 private:
  /// Where a step finds the operand as f32, and whether that repeats along the row.
  struct Source {
    simd::Address address;
    bool is_spread;
  };

  void add(const Member& member);
  void load(const Operand& operand);
  Source source_of(const Operand& operand);
  simd::Address reserve(int64_t bytes);

  const simd::FusedKernels* kernels_;
  simd::FusedKernel kernel_;
  int64_t columns_;
  size_t scratch_base_;
  int64_t scratch_bytes_ = simd::kAccumulatorBytes;
  bool joins_rows_ = false;
  std::vector<simd::Step> steps_;
  std::vector<simd::RowSum> sums_;
  std::optional<size_t> held_;  ///< The value in the accumulator.

  /// A result that is not kept. The step after its op stores it to the scratch, if a later op cannot do without.
  struct Temporary {
    size_t base;
    size_t step;
    std::optional<simd::Address> spill;
  };
  std::vector<Temporary> temporaries_;
};

}  // namespace tilewright
