#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

namespace tilewright::simd {

inline constexpr int64_t kCacheLine = 64;

}  // namespace tilewright::simd

// Vectors of 32-bit lanes, which every kernel computes in.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::ScalableTag<uint32_t>;
using Words = hn::Vec<WordTag>;
inline constexpr WordTag kWords;
inline constexpr int64_t kLanes = hn::MaxLanes(kWords);

template <typename Lane, typename Vector>
HWY_INLINE auto lanes_as(Vector vector) {
  return hn::BitCast(hn::ScalableTag<Lane>(), vector);
}

/// Fills a vector of `Lane` from elements at any alignment.
template <typename Element, typename Lane = Element>
HWY_INLINE Words load_widened(const std::byte* source) {
  const hn::ScalableTag<Lane> wide;
  const hn::Rebind<Element, decltype(wide)> narrow;
  const hn::Repartition<uint8_t, decltype(narrow)> bytes;
  const auto elements = hn::BitCast(narrow, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(source)));
  if constexpr (sizeof(Element) == sizeof(Lane)) {
    return lanes_as<uint32_t>(elements);
  } else {
    return lanes_as<uint32_t>(hn::PromoteTo(wide, elements));
  }
}

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
