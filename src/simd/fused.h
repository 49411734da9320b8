#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// A machine with one accumulator, which holds a few hundred f32 elements of a row in vector registers. It applies a
// whole program to those before it moves along the row. Each step gives the bits that the op's own kernel does.
namespace tilewright::simd {

/// `Spread` marks an f32 operand that repeats one element along the row, and `From` swaps the operands.
// clang-format off
enum class Action : uint8_t {
  Load, LoadSpread, LoadF16, LoadBf16, Store, StoreF16, StoreBf16,
  WidenF16, WidenBf16,  // Into the start of the scratch, for the next step. The accumulator stays as it is.
  Add, AddSpread, Sub, SubSpread, SubFrom, SubFromSpread, Mul, MulSpread, Div, DivSpread, DivFrom, DivFromSpread,
  Min, MinSpread, Max, MaxSpread,
  RoundF16, RoundBf16, Square, Neg, Abs, Relu, Recip, Sqrt, Rsqrt, Exp,  // These alone have no operand.
  Stream,  // A `Store` that goes round the caches.
  Sum,    // Adds to `kReduceLanes` partial sums.
  Fetch,  // Asks the memory for bytes that are needed later. They may lie anywhere.
};
// clang-format on

constexpr bool has_operand(Action action) { return action < Action::RoundF16 || action > Action::Exp; }
constexpr bool widens(Action action) { return action == Action::WidenF16 || action == Action::WidenBf16; }

/// The most that the accumulator holds.
inline constexpr int64_t kAccumulatorBytes = 1024;
/// A `Fetch` may cover part of a row, so its `step_bytes` is scaled by this.
inline constexpr int64_t kFetchScale = 64;

/// An address that moves with the row and the column.
struct Address {
  size_t base = 0;  ///< Its position among the addresses that the program is run on.
  int64_t offset_bytes = 0;
  int64_t row_bytes = 0;
  int64_t step_bytes = 0;
};

struct Step {
  Action action;
  Address operand;
};

/// Where the partial sums of a `Sum` lie, and where each row's total goes.
struct RowSum {
  Address partials;
  Address total;
};

struct FusedProgram {
  const Step* steps;
  size_t step_count;
  const RowSum* sums;  ///< In the order of their steps.
  size_t sum_count;
  size_t scratch_base;
};

/// Runs the program on the columns from `start` to `end` of at least one row. If it has sums, those columns are one
/// run of `kReduceRun`, and a run after the first is added to the totals.
using FusedKernel = void (*)(const FusedProgram& program, std::byte* const* addresses, int64_t rows, int64_t start,
                             int64_t end);

struct FusedKernels {
  FusedKernel interpret;
  /// Makes machine code for the steps, or gives null.
  FusedKernel (*compile)(std::span<const Step> steps);
  bool (*gains_by_streaming)();
  /// Orders the `Stream` steps so far before any later store.
  void (*end_streams)();
};

}  // namespace tilewright::simd
