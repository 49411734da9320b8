#include <algorithm>

#include "reference/kernels.h"
#include "simd/isa.h"
#include "simd/kernels.h"
#include "simd/rows.h"
#include "simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {
namespace {

/// From here on the C library copies faster, with string instructions that do not read the lines they replace.
constexpr int64_t kLongRowBytes = 8192;

// Rows of at least a vector end with one that overlaps the one before, so they have no ragged end.

void copy_rows(const Block& block, int64_t row_bytes) {
  const int64_t last = row_bytes - kVectorBytes;
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in[0].row(row);
    std::byte* out = block.out.row(row);
#pragma GCC unroll 4
    for (int64_t offset = 0; offset < last; offset += kVectorBytes) {
      store_bytes<uint32_t>(load_bytes<uint32_t>(in + offset, Whole()), out + offset, Whole());
    }
    store_bytes<uint32_t>(load_bytes<uint32_t>(in + last, Whole()), out + last, Whole());
  }
}

template <typename Word>
void fill_rows(const Block& block, int64_t row_bytes) {
  const int64_t last = row_bytes - kVectorBytes;
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto filler = repeat_element<Word>(block.in[0].row(row));
    std::byte* out = block.out.row(row);
    for (int64_t offset = 0; offset < last; offset += kVectorBytes)
      store_bytes<uint32_t>(filler, out + offset, Whole());
    store_bytes<uint32_t>(filler, out + last, Whole());
  }
}

/// The source is dense along columns, and the block holds a square at least. The last squares overlap too.
template <typename Word>
void copy_transposed(const Block& block) {
  const Plane in = block.in[0];
  const Plane out = block.out;
  for (int64_t next_row = 0; next_row < block.rows; next_row += kLanes) {
    const int64_t row = std::min(next_row, block.rows - kLanes);
    for (int64_t next_column = 0; next_column < block.columns; next_column += kLanes) {
      const int64_t column = std::min(next_column, block.columns - kLanes);
      Square square;
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        square[i] = lanes_as<uint32_t>(load_lanes<Word>(in.from(row, column + i).data, Whole()));
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) store_lanes<Word>(square[i], out.from(row + i, column).data, Whole());
    }
  }
}

template <typename Word>
void copy(const Block& block) {
  constexpr int64_t kBytes = sizeof(Word);
  const Plane& in = block.in[0];
  const int64_t row_bytes = block.columns * kBytes;
  if (block.out.step_bytes == kBytes) {
    if (row_bytes >= kVectorBytes && row_bytes < kLongRowBytes && in.step_bytes == kBytes)
      return copy_rows(block, row_bytes);
    if (row_bytes >= kVectorBytes && in.step_bytes == 0) return fill_rows<Word>(block, row_bytes);
    if constexpr (kBytes <= 4) {
      if (in.row_bytes == kBytes && std::min(block.rows, block.columns) >= kLanes) return copy_transposed<Word>(block);
    }
  }
  reference::copy_kernel(kBytes)(block);
}

BlockKernel copy_kernel(int64_t element_bytes) {
  if (element_bytes == 1) return copy<uint8_t>;
  if (element_bytes == 2) return copy<uint16_t>;
  return element_bytes == 4 ? copy<uint32_t> : copy<uint64_t>;
}

constexpr CopyKernels kKernels = {copy_kernel};

}  // namespace
}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tilewright::simd {

template <>
const CopyKernels& table_of<CopyKernels, Isa::TILEWRIGHT_ISA>() {
  return HWY_NAMESPACE::kKernels;
}

}  // namespace tilewright::simd
