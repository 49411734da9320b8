#pragma once

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "reference/gemm.h"
#include "simd/gemm_formats.h"
#include "simd/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

/// The width of a packed panel of b.
inline constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
inline constexpr int64_t kPanelColumns = kPanelVectors * kLanes;

/// Part of an operand. Each row of `matrix` is a line: a row of a, or a column of b.
struct Lines {
  Matrix matrix;
  int64_t count;
  int64_t depth;
};

/// What a packed vector holds: consecutive words of one line, or the same word of adjacent lines.
enum class Layout : uint8_t { Along, Across };

/// Room for whole squares of `kLanes` lines by `kLanes` words. Whatever lies beyond the operand is packed as 0.
struct Packed {
  uint32_t* words;
  Layout layout;
  int64_t pitch;  ///< In words, from line to line if `Along`, else from word to word.
};

/// Copies a ragged or strided square to the start of `staged`, row by row.
template <int64_t kBytes>
HWY_NOINLINE void stage(const Matrix& source, int64_t rows, int64_t columns, std::byte* staged, int64_t pitch) {
  for (int64_t row = 0; row < rows; ++row) {
    if (source.column_stride == 1) {
      std::memcpy(staged + row * pitch, source.at(row, 0), columns * kBytes);
      continue;
    }
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(staged + row * pitch + column * kBytes, source.at(row, column), kBytes);
    }
  }
}

/// Packs one square at a time, reading in the direction in which the operand is contiguous.
template <Layout kRead, typename Reader>
HWY_NOINLINE void pack_squares(Reader& state, const Lines lines, const Packed packed) {
  constexpr bool kAlong = kRead == Layout::Along;
  constexpr int64_t kSquareDepth = kLanes * Reader::kGroup;
  // Rows and columns are those of memory: a row is contiguous, if anything is.
  constexpr int64_t kRows = kAlong ? kLanes : kSquareDepth;
  constexpr int64_t kColumns = kAlong ? kSquareDepth : kLanes;
  const Matrix stored = kAlong ? lines.matrix : lines.matrix.transposed();
  const int64_t rows = kAlong ? lines.count : lines.depth;
  const int64_t columns = kAlong ? lines.depth : lines.count;
  std::array<std::byte, kRows * kColumns * Reader::kBytes> staged;
  Reader reader = state;  // A local stays in registers.

  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < columns; column += kColumns) {
      int64_t pitch = stored.row_stride * Reader::kBytes;
      const std::byte* source = stored.data + row * pitch + column * Reader::kBytes;
      if (stored.column_stride != 1 || row + kRows > rows || column + kColumns > columns) {
        pitch = kColumns * Reader::kBytes;
        staged.fill(std::byte{0});
        stage<Reader::kBytes>(stored.from(row, column), std::min(kRows, rows - row),
                              std::min(kColumns, columns - column), staged.data(), pitch);
        source = staged.data();
      }
      Square square;
#pragma GCC unroll 16
      for (Words& vector : square) {
        vector = kAlong ? reader.along(source) : reader.across(source, pitch);
        source += pitch * (kRows / kLanes);
      }
      if (packed.layout != kRead) transpose(square);

      const int64_t line = kAlong ? row : column;
      const int64_t word = (kAlong ? column : row) / Reader::kGroup;
      uint32_t* target =
          packed.words + (packed.layout == Layout::Along ? line * packed.pitch + word : word * packed.pitch + line);
#pragma GCC unroll 16
      for (const Words& vector : square) {
        hn::Store(vector, kWords, target);
        target += packed.pitch;
      }
    }
  }
  state = reader;
}

/// Packs whole words of a whole panel of adjacent lines, in the order in which they lie in memory.
template <typename Reader>
HWY_NOINLINE void pack_in_order(Reader& state, const Lines lines, const Packed packed) {
  const int64_t pitch = lines.matrix.column_stride * Reader::kBytes;
  Reader reader = state;
  uint32_t* target = packed.words;
  for (int64_t k = 0; k < lines.depth; k += Reader::kGroup, target += packed.pitch) {
    const std::byte* source = lines.matrix.data + k * pitch;
#pragma GCC unroll 4
    for (int64_t line = 0; line < kPanelColumns; line += kLanes) {
      hn::Store(reader.across(source + line * Reader::kBytes, pitch), kWords, target + line);
    }
  }
  state = reader;
}

/// Packs whole vectors of lines that are contiguous, each line in turn.
template <typename Reader>
HWY_NOINLINE void pack_lines(Reader& state, const Lines lines, const Packed packed) {
  constexpr int64_t kVectorBytes = kLanes * Reader::kGroup * Reader::kBytes;
  const int64_t vectors = lines.depth / (kLanes * Reader::kGroup);
  Reader reader = state;
  for (int64_t line = 0; line < lines.count; ++line) {
    const std::byte* source = lines.matrix.data + line * lines.matrix.row_stride * Reader::kBytes;
    uint32_t* target = packed.words + line * packed.pitch;
#pragma GCC unroll 4
    for (int64_t i = 0; i < vectors; ++i)
      hn::Store(reader.along(source + i * kVectorBytes), kWords, target + i * kLanes);
  }
  state = reader;
}

template <typename Reader>
void pack_with(Reader&& reader, const Lines& lines, const Packed& packed) {
  constexpr int64_t kGroup = std::remove_reference_t<Reader>::kGroup;
  if (packed.layout == Layout::Along && lines.matrix.column_stride == 1 && lines.depth % (kLanes * kGroup) == 0) {
    pack_lines(reader, lines, packed);
  } else if (lines.matrix.row_stride != 1 || lines.matrix.column_stride == 1) {
    pack_squares<Layout::Along>(reader, lines, packed);
  } else if (packed.layout == Layout::Across && lines.count == kPanelColumns && lines.depth % kGroup == 0) {
    pack_in_order(reader, lines, packed);
  } else {
    pack_squares<Layout::Across>(reader, lines, packed);
  }
}

/// Packs any dtype, one element to a word and one element at a time.
template <typename Sum>
void pack_converting(const Lines& lines, const Packed& packed) {
  const DType dtype = lines.matrix.dtype;
  for (int64_t line = 0; line < lines.count; ++line) {
    for (int64_t k = 0; k < lines.depth; ++k) {
      const Scalar value = load_scalar(lines.matrix.at(line, k), dtype);
      const Sum sum = is_float(dtype) ? static_cast<Sum>(value.real()) : static_cast<Sum>(value.bits);
      const int64_t word = packed.layout == Layout::Along ? line * packed.pitch + k : k * packed.pitch + line;
      packed.words[word] = std::bit_cast<uint32_t>(sum);
    }
  }
}

inline const float* small_float_values(DType dtype) {
  static const auto tables = [] {
    std::array<std::array<float, 256>, kDTypes.size()> values{};
    for (size_t type = 0; type < kDTypes.size(); ++type) {
      if (kDTypes[type].bytes != 1 || kDTypes[type].kind != DTypeKind::Float) continue;
      for (size_t code = 0; code < values[type].size(); ++code) {
        const auto stored = static_cast<std::byte>(code);
        values[type][code] = static_cast<float>(load_scalar(&stored, static_cast<DType>(type)).real());
      }
    }
    return values;
  }();
  return tables[static_cast<size_t>(dtype)].data();
}

// Each `pack` tells whether its format can multiply these values exactly.

inline bool pack(F32Format /*format*/, const Lines& lines, const Packed& packed) {
  const DType dtype = lines.matrix.dtype;
  if (dtype == DType::F32) {
    pack_with(ReadSingles<uint32_t, uint32_t>(), lines, packed);
  } else if (dtype == DType::F16) {
    pack_with(ReadSingles<hwy::float16_t, float>(), lines, packed);
  } else if (dtype == DType::BF16) {
    pack_with(ReadSingles<hwy::bfloat16_t, float>(), lines, packed);
  } else if (is_float(dtype) && bytes_of(dtype) == 1) {
    pack_with(ReadSmallFloats{small_float_values(dtype)}, lines, packed);
  } else {
    pack_converting<float>(lines, packed);
  }
  return true;
}

inline bool pack(I32Format /*format*/, const Lines& lines, const Packed& packed) {
  if (bytes_of(lines.matrix.dtype) == 4) {
    pack_with(ReadSingles<uint32_t, uint32_t>(), lines, packed);
  } else if (lines.matrix.dtype == DType::I8) {
    pack_with(ReadSingles<int8_t, int32_t>(), lines, packed);
  } else {
    pack_converting<uint32_t>(lines, packed);
  }
  return true;
}

#if HWY_ARCH_X86
inline bool pack(I16Format /*format*/, const Lines& lines, const Packed& packed) {
  if (lines.matrix.dtype == DType::I8) {
    pack_with(ReadIntegerPairs<int8_t>(), lines, packed);
  } else {
    pack_with(ReadIntegerPairs<int16_t>(), lines, packed);
  }
  return true;
}
#endif

inline bool pack(Bf16Format /*format*/, const Lines& lines, const Packed& packed) {
  ReadBf16Pairs reader;
  pack_with(reader, lines, packed);
  return !reader.may_underflow();
}

inline bool pack(I8Format /*format*/, const Lines& lines, const Packed& packed) {
  const bool is_b = packed.layout == Layout::Across;
  pack_with(ReadByteQuads{is_b ? I8Format::kBias : 0}, lines, packed);
  return true;
}

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
