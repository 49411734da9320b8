#include "simd/gemm.h"

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "simd/gemm_formats.h"
#include "simd/gemm_pack.h"
#include "simd/isa.h"

// A block of `a`, one run deep, is packed into L2. Then `b` is packed a span of columns at a time. Each narrow
// panel of the span stays in L1 while it meets the block, a strip of rows at a time, with their sums in registers.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors = 2;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
/// As many rows as leave a few registers free beside their sums.
constexpr int kStripRows = HWY_TARGET == HWY_AVX2 ? 6 : 8;
constexpr int64_t kBlockRows = 256;
/// The spare cache line keeps rows out of each other's cache sets, and holds the row's `I8Format` correction.
constexpr int64_t kBlockPitch = kGemmRun + kCacheLine / 4;
constexpr int64_t kCorrectionWord = kGemmRun;
constexpr int64_t kBlockWords = kBlockRows * kBlockPitch;
/// A row-major `b` is packed in wide spans, because memory is slow to read in short pieces.
constexpr int64_t kWideSpan = 256;
constexpr int64_t kWidePitch = kWideSpan + kCacheLine / 4;
constexpr int64_t kSpanWords = kGemmRun * kWidePitch;

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// Walks the part of `b` that is needed next, so that memory is read while the multipliers are busy.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(Matrix matrix, int64_t rows, int64_t columns) {
    if (matrix.column_stride != 1) {
      matrix = matrix.transposed();
      std::swap(rows, columns);
    }
    if (matrix.column_stride != 1) return;
    row_ = matrix.data;
    pitch_ = matrix.row_stride * bytes_of(matrix.dtype);
    row_bytes_ = columns * bytes_of(matrix.dtype);
    rows_left_ = rows;
  }

  HWY_INLINE void advance() {
    if (rows_left_ == 0) return;
    __builtin_prefetch(row_ + offset_, 0, 2);
    offset_ += kCacheLine;
    if (offset_ >= row_bytes_) {
      offset_ = 0;
      row_ += pitch_;
      --rows_left_;
    }
  }

 private:
  const std::byte* row_ = nullptr;
  int64_t offset_ = 0;
  int64_t row_bytes_ = 0;
  int64_t pitch_ = 0;
  int64_t rows_left_ = 0;
};

/// A packed panel of `b`, and where its products go.
struct Panel {
  const uint32_t* words;
  int64_t pitch;
  int64_t depth_words;
  int64_t columns;
  Matrix c;
  bool continues;   ///< The sums start from `c`.
  bool accumulate;  ///< The sums are added to `c`.
};

template <typename Sum>
HWY_INLINE void write_vector(Words sums, std::byte* target, bool accumulate) {
  if (accumulate)
    sums = lanes_as<uint32_t>(hn::Add(lanes_as<Sum>(load_widened<uint32_t>(target)), lanes_as<Sum>(sums)));
  hn::StoreU(lanes_as<uint8_t>(sums), hn::ScalableTag<uint8_t>(), reinterpret_cast<uint8_t*>(target));
}

/// Reads a vector of sums from a ragged or strided part of `c`.
HWY_NOINLINE Words read_edge(const Panel& panel, int64_t row, int64_t column) {
  std::array<uint32_t, kLanes> lanes{};
  for (int64_t lane = 0; lane < std::min(kLanes, panel.columns - column); ++lane) {
    std::memcpy(&lanes[lane], panel.c.at(row, column + lane), sizeof lanes[lane]);
  }
  return hn::LoadU(kWords, lanes.data());
}

/// Writes rows of sums to a ragged or strided part of `c`.
template <typename Sum>
HWY_NOINLINE void write_edge(const Words* sums, const Panel& panel, int64_t first_row, int64_t rows) {
  const int64_t step = panel.c.column_stride * 4;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < panel.columns; column += kLanes) {
      const Words vector = sums[row * kPanelVectors + column / kLanes];
      const int64_t count = std::min(kLanes, panel.columns - column);
      std::byte* target = panel.c.at(first_row + row, column);
      if (step == 4 && count == kLanes) {
        write_vector<Sum>(vector, target, panel.accumulate);
        continue;
      }
      std::array<Sum, kLanes> lanes;
      hn::StoreU(lanes_as<Sum>(vector), hn::ScalableTag<Sum>(), lanes.data());
      for (int64_t lane = 0; lane < count; ++lane, target += step) {
        Sum total = lanes[lane];
        if (panel.accumulate) {
          std::memcpy(&total, target, sizeof total);
          total += lanes[lane];
        }
        std::memcpy(target, &total, sizeof total);
      }
    }
  }
}

template <typename Format, int kRows>
HWY_NOINLINE void multiply_strip(const uint32_t* block, const Panel& panel, int64_t first_row, Prefetcher& ahead) {
  using Sum = typename Format::Sum;
  const uint32_t* a = block + first_row * kBlockPitch;
  const int64_t c_pitch = panel.c.row_stride * 4;
  std::byte* c = panel.c.data + first_row * c_pitch;

  std::array<Words, size_t{kRows} * kPanelVectors> sums;
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPanelVectors; ++i) {
    const int row = i / kPanelVectors;
    sums[i] = hn::Set(kWords, std::is_same_v<Format, I8Format> ? a[row * kBlockPitch + kCorrectionWord] : 0);
    __builtin_prefetch(c + row * c_pitch + i % kPanelVectors * (kPanelColumns * 4 - 1), 1);
  }
  const bool is_dense = panel.columns == kPanelColumns && panel.c.column_stride == 1;
  if (panel.continues && is_dense) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      sums[i] = load_widened<uint32_t>(c + i / kPanelVectors * c_pitch + i % kPanelVectors * kLanes * 4);
    }
  } else if (panel.continues) {
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      sums[i] = read_edge(panel, first_row + i / kPanelVectors, i % kPanelVectors * kLanes);
    }
  }

  Prefetcher prefetcher = ahead;
  const uint32_t* end = a + panel.depth_words;
  for (const uint32_t* b = panel.words; a != end; ++a, b += panel.pitch) {
    prefetcher.advance();
    const Words left = hn::Load(kWords, b);
    const Words right = hn::Load(kWords, b + kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const Words word = hn::Set(kWords, a[row * kBlockPitch]);
      sums[2 * row] = Format::step(sums[2 * row], word, left);
      sums[2 * row + 1] = Format::step(sums[2 * row + 1], word, right);
    }
  }
  ahead = prefetcher;

  if (is_dense) {
    const bool accumulate = panel.accumulate;
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      write_vector<Sum>(sums[i], c + i / kPanelVectors * c_pitch + i % kPanelVectors * kLanes * 4, accumulate);
    }
  } else {
    // A copy, since taking the address of `sums` would keep them out of registers.
    decltype(sums) spilled;
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPanelVectors; ++i) spilled[i] = sums[i];
    write_edge<Sum>(spilled.data(), panel, first_row, kRows);
  }
}

template <typename Format>
void multiply_panel(const uint32_t* block, int64_t rows, const Panel& panel, Prefetcher& ahead) {
  int64_t row = 0;
  for (; row + kStripRows <= rows; row += kStripRows) multiply_strip<Format, kStripRows>(block, panel, row, ahead);
  for (; row + 4 <= rows; row += 4) multiply_strip<Format, 4>(block, panel, row, ahead);
  for (; row + 2 <= rows; row += 2) multiply_strip<Format, 2>(block, panel, row, ahead);
  if (row < rows) multiply_strip<Format, 1>(block, panel, row, ahead);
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

/// Packs a span. False if the format cannot multiply it exactly.
template <typename Format>
bool pack_span(const Lines& lines, uint32_t* span, int64_t pitch) {
  if (const int64_t ragged = lines.count % kPanelColumns; ragged != 0) {
    // Stale words in unused columns could be denormals, which are slow.
    for (int64_t word = 0; word * Format::kGroup < lines.depth; ++word) {
      std::fill_n(span + word * pitch + lines.count - ragged, kPanelColumns, 0);
    }
  }
  return pack(Format(), lines, {span, Layout::Across, pitch});
}

/// Whether a sum that starts from these elements could be a denormal, though no product is that fine.
bool has_tiny_sums(const Matrix& c, int64_t rows, int64_t columns) {
  constexpr uint32_t kLeastSafeExponent = 24;
  Words least = hn::Set(kWords, UINT32_MAX);
  const Panel edge = {.columns = columns, .c = c};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const bool is_dense = c.column_stride == 1 && column + kLanes <= columns;
      const Words bits =
          is_dense ? load_widened<uint32_t>(c.data + (row * c.row_stride + column) * 4) : read_edge(edge, row, column);
      // Doubling drops the sign, and taking one away makes zero the largest.
      least = hn::Min(least, hn::Sub(hn::Add(bits, bits), hn::Set(kWords, 1)));
    }
  }
  return hn::GetLane(hn::MinOfLanes(kWords, least)) < (kLeastSafeExponent << 24U) - 1;
}

/// The span of `b` after the one at `start` and `column`. If `b` is a window on a larger matrix, the likeliest
/// successor of its last span is the next window along the depth.
Prefetcher following(const Gemm& problem, int64_t start, int64_t column, int64_t width) {
  const Matrix& b = problem.b;
  const int64_t run = std::min(kGemmRun, problem.depth);
  column += width;
  if (column >= problem.columns) {
    column = 0;
    start = std::min(start + run, problem.depth);
  }
  const bool window = b.row_stride > problem.columns || b.column_stride > problem.depth;
  if (start == problem.depth && !window) return {};
  return {b.from(start, column), run, std::min(width, problem.columns - column)};
}

/// Adds the run of products at `start`, for at most `kBlockRows` rows and the columns from `column` on.
template <typename Format>
void multiply_run(const Gemm& problem, int64_t start, int64_t column, uint32_t* workspace) {
  uint32_t* block = workspace;
  uint32_t* span = workspace + kBlockWords;
  const int64_t depth = std::min(kGemmRun, problem.depth - start);
  const bool wide = problem.b.column_stride == 1;
  const int64_t width = wide ? kWideSpan : kPanelColumns;
  const int64_t pitch = wide ? kWidePitch : kPanelColumns;
  const bool adds = problem.accumulate || start > 0;
  const bool in_place = sums_in_place(problem.a.dtype);
  const bool exact = pack_block<Format>({problem.a.from(0, start), problem.rows, depth}, block);
  for (; exact && column < problem.columns; column += width) {
    const int64_t columns = std::min(width, problem.columns - column);
    if (std::is_same_v<Format, Bf16Format> && adds && has_tiny_sums(problem.c.from(0, column), problem.rows, columns))
      break;
    if (!pack_span<Format>({problem.b.from(start, column).transposed(), columns, depth}, span, pitch)) break;
    Prefetcher ahead = following(problem, start, column, width);
    for (int64_t first = 0; first < columns; first += kPanelColumns) {
      const Panel panel = {.words = span + first,
                           .pitch = pitch,
                           .depth_words = divide_up(depth, Format::kGroup),
                           .columns = std::min(kPanelColumns, columns - first),
                           .c = problem.c.from(0, column + first),
                           .continues = adds && in_place,
                           .accumulate = adds && !in_place};
      multiply_panel<Format>(block, problem.rows, panel, ahead);
    }
  }
  if constexpr (std::is_same_v<Format, Bf16Format>) {
    if (column < problem.columns) multiply_run<F32Format>(problem, start, column, workspace);
  }
}

template <typename Format>
void multiply(const Gemm& problem, uint32_t* workspace) {
  for (int64_t row = 0; row < problem.rows; row += kBlockRows) {
    Gemm part = problem;
    part.a = problem.a.from(row, 0);
    part.c = problem.c.from(row, 0);
    part.rows = std::min(kBlockRows, problem.rows - row);
    for (int64_t start = 0; start < problem.depth; start += kGemmRun) {
      multiply_run<Format>(part, start, 0, workspace);
    }
  }
}

using Multiply = void (*)(const Gemm&, uint32_t*);

Multiply fastest_for([[maybe_unused]] DType a, [[maybe_unused]] DType b, DType c) {
#if HWY_TARGET == HWY_AVX3
  if (a == DType::BF16 && b == a && __builtin_cpu_supports("avx512bf16")) return multiply<Bf16Format>;
  if (a == DType::I8 && b == a && __builtin_cpu_supports("avx512vnni")) return multiply<I8Format>;
#endif
#if HWY_ARCH_X86
  if ((a == DType::I8 || a == DType::I16) && (b == DType::I8 || b == DType::I16)) return multiply<I16Format>;
#endif
  return c == DType::F32 ? multiply<F32Format> : multiply<I32Format>;
}

void gemm(const Gemm& given, std::byte* workspace) {
  Gemm problem = given;
  if (given.c.column_stride != 1 && given.c.row_stride == 1) {
    // The transposed product has contiguous rows.
    problem.a = given.b.transposed();
    problem.b = given.a.transposed();
    problem.c = given.c.transposed();
    std::swap(problem.rows, problem.columns);
  }
  fastest_for(problem.a.dtype, problem.b.dtype, problem.c.dtype)(problem, reinterpret_cast<uint32_t*>(workspace));
}

constexpr GemmKernels kKernels = {gemm, (kBlockWords + kSpanWords) * sizeof(uint32_t)};

}  // namespace
}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tilewright::simd {

template <>
const GemmKernels& table_of<GemmKernels, Isa::TILEWRIGHT_ISA>() {
  return HWY_NAMESPACE::kKernels;
}

}  // namespace tilewright::simd
