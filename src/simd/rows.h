#pragma once

#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "reference/element.h"
#include "reference/kernel.h"
#include "simd/lanes.h"

// Runs a function of vectors over the rows of a block, ragged ends included.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kInts;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;

inline constexpr int64_t kVectorBytes = kLanes * 4;

/// Narrow integers are held in signed lanes, and narrow floats as f32.
template <typename Element>
using LaneOf =
    std::conditional_t<sizeof(Element) == 4, Element, std::conditional_t<std::is_integral_v<Element>, int32_t, float>>;

/// The bytes of `kLanes` elements.
template <typename Element>
using BytesOf = hn::Repartition<uint8_t, hn::Rebind<Element, WordTag>>;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints splat(int32_t value) { return hn::Set(kInts, value); }

/// Stands for a count of elements that is known to fill a vector.
struct Whole {};

template <typename Element>
HWY_INLINE auto load_bytes(const std::byte* source, Whole /*count*/) {
  return hn::LoadU(BytesOf<Element>(), reinterpret_cast<const uint8_t*>(source));
}

/// Touches only `count` elements, and gives zeros after them.
template <typename Element>
HWY_INLINE auto load_bytes(const std::byte* source, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<std::byte, kVectorBytes> padded{};
  std::memcpy(padded.data(), source, count * sizeof(Element));
  return load_bytes<Element>(padded.data(), Whole());
#else
  const BytesOf<Element> bytes;
  return hn::MaskedLoad(hn::FirstN(bytes, count * sizeof(Element)), bytes, reinterpret_cast<const uint8_t*>(source));
#endif
}

template <typename Element, typename Bytes>
HWY_INLINE void store_bytes(Bytes vector, std::byte* target, Whole /*count*/) {
  hn::StoreU(vector, BytesOf<Element>(), reinterpret_cast<uint8_t*>(target));
}

template <typename Element, typename Bytes>
HWY_INLINE void store_bytes(Bytes vector, std::byte* target, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<std::byte, kVectorBytes> padded{};
  store_bytes<Element>(vector, padded.data(), Whole());
  std::memcpy(target, padded.data(), count * sizeof(Element));
#else
  const BytesOf<Element> bytes;
  hn::BlendedStore(vector, hn::FirstN(bytes, count * sizeof(Element)), bytes, reinterpret_cast<uint8_t*>(target));
#endif
}

template <typename Element, typename Count>
HWY_INLINE auto load_lanes(const std::byte* source, Count count) {
  const auto elements = hn::BitCast(hn::Rebind<Element, WordTag>(), load_bytes<Element>(source, count));
  if constexpr (sizeof(Element) == 4) {
    return elements;
  } else {
    return hn::PromoteTo(hn::ScalableTag<LaneOf<Element>>(), elements);
  }
}

/// Stores the low bits of each lane, or for f16 the nearest value.
template <typename Element, typename Vector, typename Count>
HWY_INLINE void store_lanes(Vector vector, std::byte* target, Count count) {
  if constexpr (sizeof(Element) == 4) {
    store_bytes<Element>(hn::BitCast(BytesOf<Element>(), vector), target, count);
  } else if constexpr (std::is_same_v<Element, hwy::float16_t>) {
    const auto halves = hn::DemoteTo(hn::Rebind<Element, WordTag>(), vector);
    store_bytes<Element>(hn::BitCast(BytesOf<Element>(), halves), target, count);
  } else {
    const hn::Rebind<std::make_unsigned_t<Element>, WordTag> narrow;
    const auto low_bits = hn::TruncateTo(narrow, lanes_as<uint32_t>(vector));
    store_bytes<Element>(hn::BitCast(BytesOf<Element>(), low_bits), target, count);
  }
}

/// A vector's worth of bytes that repeat one element.
template <typename Element>
HWY_INLINE auto repeat_element(const std::byte* element) {
  using Bits = hwy::UnsignedFromSize<sizeof(Element)>;
  return lanes_as<uint8_t>(hn::Set(hn::ScalableTag<Bits>(), reference::load<Bits>(element)));
}

/// Has the loop take several vectors at a time, for a common op that costs less than the loop's own instructions.
template <typename Op>
struct Unrolled : Op {};

template <typename Op>
inline constexpr int kUnroll = 1;
template <typename Op>
inline constexpr int kUnroll<Unrolled<Op>> = 4;

/// A row this long is not in L1, and the next one often follows it in memory.
inline constexpr int64_t kLongRowElements = 4096;

HWY_INLINE void fetch_ahead(const std::byte* present, int64_t bytes) {
  constexpr int64_t kAheadBytes = 1024;
#pragma GCC unroll 4
  for (int64_t line = 0; line < bytes; line += kCacheLine) __builtin_prefetch(present + kAheadBytes + line);
}

/// Reads along a row. A repeated element is spread over `vectors` at `spread`, where the cursor then stands still,
/// so that one loop serves every kind of broadcast.
template <typename Element>
class Cursor {
 public:
  HWY_INLINE Cursor(const Plane& plane, int64_t row, std::byte* spread, int vectors) : next_(plane.row(row)) {
    if (plane.step_bytes != 0) return;
    const auto repeated = repeat_element<Element>(next_);
#pragma GCC unroll 4
    for (int i = 0; i < vectors; ++i) store_bytes<uint32_t>(repeated, spread + i * kVectorBytes, Whole());
    next_ = spread;
    advance_bytes_ = 0;
  }

  template <typename Count>
  [[nodiscard]] HWY_INLINE auto read(Count count, int vectors_ahead = 0) const {
    return load_lanes<Element>(next_ + vectors_ahead * kLanes * sizeof(Element), count);
  }
  HWY_INLINE void fetch(int vectors) const { fetch_ahead(next_, vectors * kLanes * sizeof(Element)); }
  HWY_INLINE void advance(int vectors) { next_ += vectors * advance_bytes_; }

 private:
  const std::byte* next_;
  int64_t advance_bytes_ = kLanes * sizeof(Element);
};

template <typename Out, typename Op, typename... Cursors>
HWY_INLINE void map_row(std::byte* out, int64_t count, const Op& op, Cursors... cursors) {
  constexpr int64_t kOutBytes = kLanes * sizeof(Out);
  if constexpr (constexpr int kVectors = kUnroll<Op>; kVectors > 1) {
    const bool is_long = count >= kLongRowElements;
    for (; count >= kVectors * kLanes; count -= kVectors * kLanes, out += kVectors * kOutBytes) {
      if (is_long) {
        (cursors.fetch(kVectors), ...);
        fetch_ahead(out, kVectors * kOutBytes);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i)
        store_lanes<Out>(op(cursors.read(Whole(), i)...), out + i * kOutBytes, Whole());
      (cursors.advance(kVectors), ...);
    }
  }
  for (; count >= kLanes; count -= kLanes, out += kOutBytes) {
    store_lanes<Out>(op(cursors.read(Whole())...), out, Whole());
    (cursors.advance(1), ...);
  }
  if (count > 0) store_lanes<Out>(op(cursors.read(count)...), out, count);
}

template <typename Out, typename... In, typename Op, size_t... I>
HWY_INLINE void map_rows(const Block& block, const Op op, std::index_sequence<I...> /*operands*/) {
  alignas(kVectorBytes) std::array<std::array<std::byte, kUnroll<Op> * kVectorBytes>, sizeof...(In)> spread;
  for (int64_t row = 0; row < block.rows; ++row) {
    map_row<Out>(block.out.row(row), block.columns, op, Cursor<In>(block.in[I], row, spread[I].data(), kUnroll<Op>)...);
  }
}

/// `op` takes a vector of `LaneOf` each `In`.
template <typename Out, typename... In, typename Op>
HWY_INLINE void map_block(const Block& block, const Op op) {
  map_rows<Out, In...>(block, op, std::index_sequence_for<In...>());
}

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
