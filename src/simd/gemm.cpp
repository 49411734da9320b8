#include "simd/gemm.h"

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "simd/gemm_formats.h"
#include "simd/gemm_pack.h"
#include "simd/gemm_prefetch.h"
#include "simd/isa.h"

// A block of `a` is packed into L2. Then `b` is packed one narrow panel at a time, which stays in L1
// while it meets the block, a strip of rows at a time, with their sums in registers. Meanwhile the operands that
// are needed next are fetched from memory.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {
namespace {

/// As many rows as leave a few registers free beside their sums.
constexpr int kStripRows = 6;
/// The rows of a strip that is one vector wide.
constexpr int kNarrowRows = 8;
constexpr int64_t kBlockRows = 256;
/// The spare cache line keeps rows out of each other's cache sets, and holds the row's `I8Format` correction.
constexpr int64_t kBlockPitch = kGemmRun + kCacheLine / 4;
constexpr int64_t kCorrectionWord = kGemmRun;
constexpr int64_t kBlockWords = kBlockRows * kBlockPitch;
constexpr int64_t kPanelWords = kGemmRun * kPanelColumns;
constexpr int64_t kHotPanelWords = 8192;
/// A row-major `b` is fetched in spans of this many columns, because memory is slow to read in short pieces.
constexpr int64_t kSpanColumns = 256;
constexpr int64_t kFewRows = 32;
constexpr int64_t kShallowDepth = 64;
/// The words of depth between two rounds of fetching.
constexpr int kRoundWords = 4;

/// Packed rows of `a` and columns of `b`, and the dense rows that their products go to.
struct Strip {
  const uint32_t* a;
  const uint32_t* b;
  int64_t depth_words;
  std::byte* c;
  int64_t c_pitch;
  bool continues;     ///< The sums start from `c`.
  bool accumulate;    ///< The sums are added to `c`.
  int64_t run_words;  ///< After each run of this many, the sums are added to `c` and start afresh.
};

/// Steps through the vectors of a strip's part of `c`, and on into the next strip's.
template <int kVectors>
class SumCursor {
 public:
  HWY_INLINE explicit SumCursor(const Strip& strip) : row_(strip.c - strip.c_pitch), pitch_(strip.c_pitch) {
    // Otherwise GCC works out every address at the start, and spills them.
    asm volatile("" : "+r"(row_));  // NOLINT(portability-no-assembler)
  }

  /// Called for each vector in turn.
  HWY_INLINE std::byte* at(int vector) {
    if (vector % kVectors == 0) row_ += pitch_;
    return row_ + vector % kVectors * kLanes * 4;
  }

 private:
  std::byte* row_;
  int64_t pitch_;
};

template <typename Format, int kRows, int kVectors>
HWY_INLINE void add_products(Words* sums, const uint32_t* a, const uint32_t* b) {
  std::array<Words, kVectors> columns;
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) columns[i] = hn::Load(kWords, b + i * kLanes);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row, sums += kVectors) {
    const Words word = hn::Set(kWords, a[row * kBlockPitch]);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) sums[i] = Format::step(sums[i], word, columns[i]);
  }
}

template <typename Format, int kRows, int kVectors>
HWY_INLINE void add_run(const Strip& strip, int64_t first, int64_t words, Prefetcher& prefetcher) {
  using Sum = typename Format::Sum;
  constexpr int kSums = kRows * kVectors;
  const uint32_t* a = strip.a + first;
  const uint32_t* b = strip.b + first * kPanelColumns;
  SumCursor<kVectors> c(strip);

  std::array<Words, kSums> sums;
  if (strip.continues) {
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) sums[i] = load_widened<uint32_t>(c.at(i));
  } else {
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) {
      sums[i] = hn::Set(kWords, std::is_same_v<Format, I8Format> ? a[i / kVectors * kBlockPitch + kCorrectionWord] : 0);
    }
  }
  if (first == 0 && (strip.continues || strip.accumulate)) {
    // The next strip's sums, or else these, which are added at the end.
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) {
      const std::byte* soon = c.at(i);
      if (i % kVectors * kLanes * 4 % kCacheLine == 0) __builtin_prefetch(soon, 1);
    }
  }

  const uint32_t* const end = a + words;
  for (int64_t rounds = words / kRoundWords; rounds > 0; --rounds) {
    prefetcher.fetch_round();
#pragma GCC unroll 4
    for (int word = 0; word < kRoundWords; ++word, ++a, b += kPanelColumns) {
      add_products<Format, kRows, kVectors>(sums.data(), a, b);
    }
  }
  for (; a != end; ++a, b += kPanelColumns) {
    add_products<Format, kRows, kVectors>(sums.data(), a, b);
  }

  if (strip.accumulate || first > 0) {
    c = SumCursor<kVectors>(strip);
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) {
      sums[i] = lanes_as<uint32_t>(hn::Add(lanes_as<Sum>(load_widened<uint32_t>(c.at(i))), lanes_as<Sum>(sums[i])));
    }
  }
  c = SumCursor<kVectors>(strip);
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i) {
    hn::StoreU(lanes_as<uint8_t>(sums[i]), hn::ScalableTag<uint8_t>(), reinterpret_cast<uint8_t*>(c.at(i)));
  }
}

template <typename Format, int kRows, int kVectors>
HWY_NOINLINE void multiply_strip(const Strip& strip, Prefetcher& ahead) {
  Prefetcher prefetcher = ahead;  // A local stays in registers.
  for (int64_t first = 0; first < strip.depth_words; first += strip.run_words) {
    add_run<Format, kRows, kVectors>(strip, first, std::min(strip.run_words, strip.depth_words - first), prefetcher);
  }
  ahead = prefetcher;
}

using StripKernel = void (*)(const Strip&, Prefetcher&);

/// One format's kernels, for strips of 2, 4 and 6 rows of a whole panel, and for narrow strips.
struct StripKernels {
  std::array<StripKernel, 3> wide;
  StripKernel narrow;
};

template <typename Format>
constexpr StripKernels kStripKernels = {
    {multiply_strip<Format, 2, kPanelVectors>, multiply_strip<Format, 4, kPanelVectors>,
     multiply_strip<Format, kStripRows, kPanelVectors>},
    multiply_strip<Format, kNarrowRows, 1>};

/// Runs a kernel on a dense copy of a ragged or strided part of `c`.
HWY_NOINLINE void multiply_edge(StripKernel kernel, Strip strip, const Matrix& c, int64_t rows, int64_t columns,
                                Prefetcher& ahead) {
  std::array<uint32_t, kNarrowRows * kPanelColumns> sums{};
  strip.c = reinterpret_cast<std::byte*>(sums.data());
  strip.c_pitch = kPanelColumns * 4;
  if (strip.continues || strip.accumulate) stage<4>(c, rows, columns, strip.c, strip.c_pitch);
  kernel(strip, ahead);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(c.data + (row * c.row_stride + column * c.column_stride) * 4, &sums[row * kPanelColumns + column], 4);
    }
  }
}

/// Multiplies the block and the panel that `whole` names into `c`.
HWY_NOINLINE void multiply_panel(const StripKernels& kernels, const Strip& whole, const Matrix& c, int64_t rows,
                                 int64_t columns, Lookahead& ahead) {
  const bool wide = columns > kPanelColumns - kLanes;
  const int64_t width = wide ? kPanelColumns : kLanes;
  for (int64_t column = 0; column < columns; column += width) {
    Strip strip = whole;
    strip.b += column;
    strip.c += column * c.column_stride * 4;
    for (int64_t left = rows; left > 0;) {
      // Two strips of 4 rows are quicker than one of 6 and one of 2.
      const int64_t even = left + left % 2;
      const int64_t height = !wide ? kNarrowRows : even == 8 ? 4 : std::min<int64_t>(even, kStripRows);
      const StripKernel kernel = wide ? kernels.wide[height / 2 - 1] : kernels.narrow;
      if (c.column_stride == 1 && height <= left && column + width <= columns) {
        kernel(strip, ahead.current());
      } else {
        multiply_edge(kernel, strip, c.from(rows - left, column), std::min(height, left),
                      std::min(width, columns - column), ahead.current());
      }
      left -= height;
      strip.a += height * kBlockPitch;
      strip.c += height * strip.c_pitch;
    }
  }
}

/// Packs the block. False if the format cannot multiply it exactly.
template <typename Format>
bool pack_block(const Lines& lines, uint32_t* block) {
  const bool exact = pack(Format(), lines, {block, Layout::Along, kBlockPitch});
  if constexpr (std::is_same_v<Format, I8Format>) {
    for (uint32_t* row = block; row != block + lines.count * kBlockPitch; row += kBlockPitch) {
      Words excess = hn::Zero(kWords);
      for (int64_t word = 0; word * Format::kGroup < lines.depth; word += kLanes) {
        excess = Format::step(excess, hn::Load(kWords, row + word), hn::Set(kWords, Format::kBias));
      }
      row[kCorrectionWord] = 0 - hn::GetLane(hn::SumOfLanes(kWords, excess));
    }
  }
  return exact;
}

/// Whether a sum that starts from these elements could be a denormal, though no product is that fine.
HWY_NOINLINE bool has_tiny_sums(const Matrix& c, int64_t rows, int64_t columns) {
  constexpr uint32_t kLeastSafeExponent = 24;
  std::array<Words, kPanelVectors> least;
#pragma GCC unroll 4
  for (Words& each : least) each = hn::Set(kWords, UINT32_MAX);
  const auto note_row = [&](const std::byte* row) HWY_ATTR {
#pragma GCC unroll 4
    for (int i = 0; i < kPanelVectors; ++i) {
      // Doubling drops the sign, and taking one away makes zero the largest.
      const Words bits = load_widened<uint32_t>(row + i * kLanes * 4);
      least[i] = hn::Min(least[i], hn::Sub(hn::Add(bits, bits), hn::Set(kWords, 1)));
    }
  };
  if (c.column_stride == 1 && columns == kPanelColumns) {
    for (int64_t row = 0; row < rows; ++row) note_row(c.data + row * c.row_stride * 4);
  } else {
    std::array<std::byte, kPanelColumns * 4> staged{};
    for (int64_t row = 0; row < rows; ++row) {
      stage<4>(c.from(row, 0), 1, columns, staged.data(), 0);
      note_row(staged.data());
    }
  }
#pragma GCC unroll 4
  for (const Words& each : least) least[0] = hn::Min(least[0], each);
  return hn::GetLane(hn::MinOfLanes(kWords, least[0])) < (kLeastSafeExponent << 24U) - 1;
}

int64_t span_columns(const Matrix& b) { return b.column_stride == 1 ? kSpanColumns : kPanelColumns; }

/// The operands that are likely to follow the span at `start` and `column`. After the last span, a kernel that works
/// in tiles usually takes the next ones along the depth, or else the next in memory.
HWY_NOINLINE Lookahead following(const Gemm& problem, int64_t start, int64_t depth, int64_t column, int64_t words) {
  const int64_t width = span_columns(problem.b);
  const int64_t panels = divide_up(std::min(width, problem.columns - column), kPanelColumns);
  const int64_t rounds = panels * divide_up(problem.rows, kStripRows) * (words / kRoundWords);
  const auto span = [&](int64_t row, int64_t first, int64_t columns) {
    return Prefetcher(problem.b, row, first, depth, std::min(width, columns));
  };
  column += width;
  if (column < problem.columns) return {span(start, column, problem.columns - column), {}, rounds};
  start += depth;
  const auto ends = [&](int64_t line_stride) { return start == problem.depth && line_stride == problem.depth; };
  return {ends(problem.b.column_stride) ? span(0, problem.columns, problem.columns) : span(start, 0, problem.columns),
          ends(problem.a.row_stride) ? Prefetcher() : Prefetcher(problem.a, 0, start, problem.rows, depth), rounds};
}

/// The next kept panel, and a share of the next block of `a`.
HWY_NOINLINE Lookahead following_kept(const Gemm& problem, const uint32_t* next, int64_t start, int64_t depth,
                                      int64_t column, int64_t words) {
  const int64_t share = divide_up(problem.rows, divide_up(problem.columns, kPanelColumns));
  const int64_t row = std::min(problem.rows, column / kPanelColumns * share);
  return {Prefetcher(next, words * kPanelColumns * 4),
          Prefetcher(problem.a, row, start + depth, std::min(share, problem.rows - row), depth),
          divide_up(problem.rows, kStripRows) * (words / kRoundWords)};
}

/// The words of a packed panel, which holds whole squares.
int64_t panel_words(int64_t depth, int64_t group) { return divide_up(depth, group * kLanes) * kLanes * kPanelColumns; }

/// Adds the products of one block of the depth, for at most `kBlockRows` rows and the columns from `column` on.
/// `kept` starts at the block's first panel. False if not all of those were packed in this format.
template <typename Format>
bool multiply_block(const Gemm& problem, int64_t start, int64_t depth, int64_t column, uint32_t* workspace,
                    Panels kept) {
  uint32_t* block = workspace;
  uint32_t* panel = kept.data != nullptr ? reinterpret_cast<uint32_t*>(kept.data) : workspace + kBlockWords;
  const int64_t panel_pitch = kept.data != nullptr ? panel_words(depth, Format::kGroup) : 0;
  const int64_t words = divide_up(depth, Format::kGroup);
  const bool adds = problem.accumulate || start > 0;
  const bool in_place = sums_in_place(problem.a.dtype);
  const bool exact = pack_block<Format>({problem.a.from(0, start), problem.rows, depth}, block);
  Lookahead ahead;
  for (; exact && column < problem.columns; column += kPanelColumns, panel += panel_pitch) {
    const int64_t columns = std::min(kPanelColumns, problem.columns - column);
    const Matrix c = problem.c.from(0, column);
    if (std::is_same_v<Format, Bf16Format> && adds && has_tiny_sums(c, problem.rows, columns)) break;
    if (kept.is_filled) {
      ahead = following_kept(problem, panel + panel_pitch, start, depth, column, words);
    } else {
      const Lines lines = {problem.b.from(start, column).transposed(), columns, depth};
      if (!pack(Format(), lines, {panel, Layout::Across, kPanelColumns})) break;
      if ((column & (span_columns(problem.b) - 1)) == 0) ahead = following(problem, start, depth, column, words);
    }
    const Strip whole = {block,
                         panel,
                         words,
                         c.data,
                         c.row_stride * 4,
                         adds && in_place,
                         adds && !in_place,
                         ignores_runs(problem) ? words : problem.run};
    multiply_panel(kStripKernels<Format>, whole, c, problem.rows, columns, ahead);
  }
  if constexpr (std::is_same_v<Format, Bf16Format>) {
    if (column < problem.columns) multiply_block<F32Format>(problem, start, depth, column, workspace, {});
  }
  return column >= problem.columns;
}

/// A way to multiply, and the elements of the depth that it packs into a word.
struct Method {
  bool (*multiply_block)(const Gemm&, int64_t start, int64_t depth, int64_t column, uint32_t* workspace, Panels kept);
  int64_t group;

  /// As deep as keeps a panel in L1, in whole runs.
  [[nodiscard]] int64_t block_depth(const Gemm& problem) const {
    const int64_t hot = std::min(kGemmRun, kHotPanelWords / kPanelColumns * group);
    return ignores_runs(problem) ? hot : std::max<int64_t>(hot / problem.run, 1) * problem.run;
  }
  [[nodiscard]] int64_t block_bytes(const Gemm& problem, int64_t depth) const {
    return divide_up(problem.columns, kPanelColumns) * panel_words(depth, group) * 4;
  }
};

template <typename Format>
constexpr Method kMethod = {multiply_block<Format>, Format::kGroup};

Method fastest_for(const Gemm& problem) {
  [[maybe_unused]] const DType a = problem.a.dtype;
  [[maybe_unused]] const DType b = problem.b.dtype;
#if HWY_TARGET == HWY_AVX3
  if (a == DType::BF16 && b == a && __builtin_cpu_supports("avx512bf16")) return kMethod<Bf16Format>;
  if (a == DType::I8 && b == a && __builtin_cpu_supports("avx512vnni")) return kMethod<I8Format>;
#endif
#if HWY_ARCH_X86
  if ((a == DType::I8 || a == DType::I16) && (b == DType::I8 || b == DType::I16)) return kMethod<I16Format>;
#endif
  return problem.c.dtype == DType::F32 ? kMethod<F32Format> : kMethod<I32Format>;
}

bool is_column_major(const Matrix& c) { return c.column_stride != 1 && c.row_stride == 1; }

size_t panel_bytes(const Gemm& problem) {
  if (is_column_major(problem.c)) return 0;
  const Method method = fastest_for(problem);
  const int64_t deepest = method.block_depth(problem);
  return problem.depth / deepest * method.block_bytes(problem, deepest) +
         method.block_bytes(problem, problem.depth % deepest);
}

void gemm(const Gemm& given, std::byte* workspace, Panels* kept) {
  Gemm problem = given;
  if (is_column_major(given.c)) {
    // The transposed product has contiguous rows.
    problem.a = given.b.transposed();
    problem.b = given.a.transposed();
    problem.c = given.c.transposed();
    std::swap(problem.rows, problem.columns);
  }
  const Method method = fastest_for(problem);
  int64_t deepest = method.block_depth(problem);
  // Few rows wait for memory, and too many rows of `b` that are fetched together would evict one another.
  if (kept == nullptr && problem.rows < kFewRows && problem.b.column_stride == 1 && ignores_runs(problem)) {
    deepest = std::min(deepest, kShallowDepth);
  }
  for (int64_t row = 0; row < problem.rows; row += kBlockRows) {
    Gemm part = problem;
    part.a = problem.a.from(row, 0);
    part.c = problem.c.from(row, 0);
    part.rows = std::min(kBlockRows, problem.rows - row);
    Panels panels = kept != nullptr ? *kept : Panels();
    bool packs_all = true;
    for (int64_t start = 0; start < problem.depth; start += deepest) {
      const int64_t depth = std::min(deepest, problem.depth - start);
      packs_all &= method.multiply_block(part, start, depth, 0, reinterpret_cast<uint32_t*>(workspace), panels);
      if (kept != nullptr) panels.data += method.block_bytes(problem, depth);
    }
    if (kept != nullptr) kept->is_filled |= packs_all;
  }
}

constexpr GemmKernels kKernels = {gemm, (kBlockWords + kPanelWords) * sizeof(uint32_t), panel_bytes};

}  // namespace
}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tilewright::simd {

template <>
const GemmKernels& table_of<GemmKernels, Isa::TILEWRIGHT_ISA>() {
  return HWY_NAMESPACE::kKernels;
}

}  // namespace tilewright::simd
