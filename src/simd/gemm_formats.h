#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "numeric/scalar.h"
#include "simd/lanes.h"

// How packed operands are stored and multiplied. Everything travels as 32-bit words, each of which holds one, two
// or four consecutive elements of the depth axis.

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {

// A reader turns stored elements into words. `along` reads a vector of words from one line that is contiguous in
// depth. `across` reads one word from each of `kLanes` adjacent lines, whose depth steps are `pitch` bytes apart.

/// One element to a word.
template <typename Element, typename Lane>
struct ReadSingles {
  static constexpr int64_t kBytes = sizeof(Element);
  static constexpr int64_t kGroup = 1;
  static HWY_INLINE Words along(const std::byte* source) { return load_widened<Element, Lane>(source); }
  static HWY_INLINE Words across(const std::byte* source, int64_t /*pitch*/) { return along(source); }
};

/// Widens an 8-bit float through a table of its values.
struct ReadSmallFloats {
  static constexpr int64_t kBytes = 1;
  static constexpr int64_t kGroup = 1;
  const float* values;

  [[nodiscard]] HWY_INLINE Words along(const std::byte* source) const {
    const auto codes = lanes_as<int32_t>(load_widened<uint8_t, uint32_t>(source));
    return lanes_as<uint32_t>(hn::GatherIndex(hn::ScalableTag<float>(), values, codes));
  }
  [[nodiscard]] HWY_INLINE Words across(const std::byte* source, int64_t /*pitch*/) const { return along(source); }
};

/// Two integers to a word, each widened to i16.
template <typename Element>
struct ReadIntegerPairs {
  static constexpr int64_t kBytes = sizeof(Element);
  static constexpr int64_t kGroup = 2;
  static HWY_INLINE Words along(const std::byte* source) { return load_widened<Element, int16_t>(source); }
  static HWY_INLINE Words across(const std::byte* source, int64_t pitch) {
    return hn::OrAnd(hn::ShiftLeft<16>(load_widened<Element, int32_t>(source + pitch)),
                     load_widened<Element, int32_t>(source), hn::Set(kWords, 0xFFFF));
  }
};

/// Two bf16 to a word, the earlier in the upper half, which the dot product takes first.
class ReadBf16Pairs {
 public:
  static constexpr int64_t kBytes = 2;
  static constexpr int64_t kGroup = 2;
  HWY_INLINE ReadBf16Pairs() : smallest_(hn::Set(kHalves, UINT16_MAX)) {}

  HWY_INLINE Words along(const std::byte* source) { return note(hn::RotateRight<16>(load_widened<uint32_t>(source))); }
  HWY_INLINE Words across(const std::byte* source, int64_t pitch) {
    return note(hn::Or(hn::ShiftLeft<16>(load_widened<uint16_t, uint32_t>(source)),
                       load_widened<uint16_t, uint32_t>(source + pitch)));
  }

  /// Whether a value was so small that a product or a sum could be denormal. From 2^-56 up, every product is a
  /// multiple of the smallest normal f32.
  [[nodiscard]] HWY_INLINE bool may_underflow() const {
    constexpr uint16_t kSmallestSafe = (127U - 56U) << 7U;
    return !hn::AllFalse(kHalves, hn::Lt(smallest_, hn::Set(kHalves, 2 * kSmallestSafe - 1)));
  }

 private:
  static constexpr hn::ScalableTag<uint16_t> kHalves{};

  HWY_INLINE Words note(Words words) {
    // Doubling drops the sign, and subtracting 1 then sends zero to the top of the range.
    const auto values = lanes_as<uint16_t>(words);
    smallest_ = hn::Min(smallest_, hn::Sub(hn::Add(values, values), hn::Set(kHalves, 1)));
    return words;
  }

  hn::Vec<hn::ScalableTag<uint16_t>> smallest_;
};

/// Four bytes to a word, with the bits of `flip` inverted.
struct ReadByteQuads {
  static constexpr int64_t kBytes = 1;
  static constexpr int64_t kGroup = 4;
  uint32_t flip;

  [[nodiscard]] HWY_INLINE Words along(const std::byte* source) const {
    return hn::Xor(load_widened<uint32_t>(source), hn::Set(kWords, flip));
  }
  [[nodiscard]] HWY_INLINE Words across(const std::byte* source, int64_t pitch) const {
    Words words = hn::Set(kWords, flip);
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; ++i) {
      words = hn::Xor(words, hn::ShiftLeftSame(load_widened<uint8_t, uint32_t>(source + i * pitch), 8 * i));
    }
    return words;
  }
};

// A format multiplies words: `step` adds to each lane of `sum` the dot product of that lane of `a` and of `b`.

struct F32Format {
  using Sum = float;
  static constexpr int64_t kGroup = 1;
  static HWY_INLINE Words step(Words sum, Words a, Words b) {
#if HWY_ARCH_X86
    // Left to choose among the three forms, GCC moves sums from register to register.
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));  // NOLINT(portability-no-assembler)
    return sum;
#else
    return lanes_as<uint32_t>(hn::MulAdd(lanes_as<float>(a), lanes_as<float>(b), lanes_as<float>(sum)));
#endif
  }
};

/// Keeps the compiler from regrouping integer additions, for which there are too few registers.
HWY_INLINE Words add_in_order(Words sum, Words term) {
#if HWY_ARCH_X86
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(term.raw));  // NOLINT(portability-no-assembler)
  return sum;
#else
  return hn::Add(sum, term);
#endif
}

struct I32Format {
  using Sum = uint32_t;
  static constexpr int64_t kGroup = 1;
  static HWY_INLINE Words step(Words sum, Words a, Words b) { return add_in_order(sum, hn::Mul(a, b)); }
};

#if HWY_ARCH_X86
struct I16Format {
  using Sum = uint32_t;
  static constexpr int64_t kGroup = 2;
  static HWY_INLINE Words step(Words sum, Words a, Words b) {
#if HWY_TARGET == HWY_AVX3
    return add_in_order(sum, Words{_mm512_madd_epi16(a.raw, b.raw)});
#else
    return add_in_order(sum, Words{_mm256_madd_epi16(a.raw, b.raw)});
#endif
  }
};
#endif

// These two instructions are optional extensions. Assembly lets them share the templates of the base set, which
// their intrinsics could not be inlined into.

/// Rounds as two fused multiply-adds do, but flushes denormals.
struct Bf16Format {
  using Sum = float;
  static constexpr int64_t kGroup = 2;
#if HWY_TARGET == HWY_AVX3
  static HWY_INLINE Words step(Words sum, Words a, Words b) {
    // NOLINTNEXTLINE(portability-no-assembler)
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
};

/// `a` is signed and `b` unsigned, so `b` is packed with `kBias` added, and each sum starts by taking that back.
struct I8Format {
  using Sum = uint32_t;
  static constexpr int64_t kGroup = 4;
  static constexpr uint32_t kBias = 0x80808080;
#if HWY_TARGET == HWY_AVX3
  static HWY_INLINE Words step(Words sum, Words a, Words b) {
    // NOLINTNEXTLINE(portability-no-assembler)
    asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
};

}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
