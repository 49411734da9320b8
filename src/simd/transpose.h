#pragma once

#include <array>

#include "simd/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

using Square = std::array<Words, kLanes>;

HWY_INLINE void transpose(Square& square) {
  // Each 4x4 corner within a 128-bit block, and then the blocks.
  const hn::ScalableTag<uint64_t> pairs;
#pragma GCC unroll 4
  for (int i = 0; i < kLanes; i += 4) {
    const auto low01 = lanes_as<uint64_t>(hn::InterleaveLower(kWords, square[i], square[i + 1]));
    const auto high01 = lanes_as<uint64_t>(hn::InterleaveUpper(kWords, square[i], square[i + 1]));
    const auto low23 = lanes_as<uint64_t>(hn::InterleaveLower(kWords, square[i + 2], square[i + 3]));
    const auto high23 = lanes_as<uint64_t>(hn::InterleaveUpper(kWords, square[i + 2], square[i + 3]));
    square[i] = lanes_as<uint32_t>(hn::InterleaveLower(pairs, low01, low23));
    square[i + 1] = lanes_as<uint32_t>(hn::InterleaveUpper(pairs, low01, low23));
    square[i + 2] = lanes_as<uint32_t>(hn::InterleaveLower(pairs, high01, high23));
    square[i + 3] = lanes_as<uint32_t>(hn::InterleaveUpper(pairs, high01, high23));
  }
#if HWY_TARGET == HWY_AVX3
  constexpr int kEvenBlocks = 0x88;
  constexpr int kOddBlocks = 0xDD;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const __m512i even01 = _mm512_shuffle_i32x4(square[i].raw, square[i + 4].raw, kEvenBlocks);
    const __m512i odd01 = _mm512_shuffle_i32x4(square[i].raw, square[i + 4].raw, kOddBlocks);
    const __m512i even23 = _mm512_shuffle_i32x4(square[i + 8].raw, square[i + 12].raw, kEvenBlocks);
    const __m512i odd23 = _mm512_shuffle_i32x4(square[i + 8].raw, square[i + 12].raw, kOddBlocks);
    square[i].raw = _mm512_shuffle_i32x4(even01, even23, kEvenBlocks);
    square[i + 4].raw = _mm512_shuffle_i32x4(odd01, odd23, kEvenBlocks);
    square[i + 8].raw = _mm512_shuffle_i32x4(even01, even23, kOddBlocks);
    square[i + 12].raw = _mm512_shuffle_i32x4(odd01, odd23, kOddBlocks);
  }
#elif HWY_TARGET == HWY_AVX2
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const Words lower = hn::ConcatLowerLower(kWords, square[i + 4], square[i]);
    square[i + 4] = hn::ConcatUpperUpper(kWords, square[i + 4], square[i]);
    square[i] = lower;
  }
#endif
}

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
