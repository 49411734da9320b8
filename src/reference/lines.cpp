#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#include "numeric/arithmetic.h"
#include "reference/element.h"
#include "reference/kernels.h"

namespace tilewright::reference {
namespace {

template <Function F, typename T>
void scan(const std::byte* in, int64_t count, std::byte* out) {
  T total{};
  for (int64_t i = 0; i < count; ++i) {
    total = i == 0 ? load<T>(in) : evaluate<F>(total, load<T>(in, i));
    store(out, i, total);
  }
}

template <Function Beats, typename T>
void arg_reduce(const std::byte* in, int64_t count, std::byte* out) {
  int64_t position = 0;
  T best{};
  for (int64_t i = 0; i < count; ++i) {
    const T value = load<T>(in, i);
    if (std::isnan(value)) {
      position = i;
      break;
    }
    if (i == 0 || evaluate<Beats>(value, best)) {
      position = i;
      best = value;
    }
  }
  store(out, 0, static_cast<int32_t>(position));
}

template <typename T>
using KeyOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// Orders as the values do, with both zeros equal and every NaN on top.
template <typename T>
KeyOf<T> sort_key(T value) {
  using Key = KeyOf<T>;
  constexpr Key kTopBit = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~Key{0};
    const auto magnitude = std::bit_cast<Key>(std::abs(value));
    return value < 0 ? kTopBit - magnitude : kTopBit + magnitude;
  } else {
    return static_cast<Key>(value) + (std::is_signed_v<T> ? kTopBit : 0);
  }
}

template <typename Key>
struct Ranked {
  Key key;
  int32_t position;
};
static_assert(2 * sizeof(Ranked<uint64_t>) <= kSortBytesPerElement);

// Both sorts are stable, and neither branches on the keys, which a processor cannot predict.

template <typename Key>
void sort_by_counting(const Ranked<Key>* entries, int64_t count, Ranked<Key>* sorted) {
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = 0;
    for (int64_t j = 0; j < i; ++j) place += entries[j].key <= entries[i].key;
    for (int64_t j = i + 1; j < count; ++j) place += entries[j].key < entries[i].key;
    sorted[place] = entries[i];
  }
}

template <typename Key>
void sort_by_byte(const Ranked<Key>* entries, int64_t count, size_t byte, Ranked<Key>* sorted) {
  const auto digit = [&](int64_t i) { return static_cast<uint8_t>(entries[i].key >> (8 * byte)); };
  std::array<int32_t, 256> places{};
  for (int64_t i = 0; i < count; ++i) ++places[digit(i)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), 0);
  for (int64_t i = 0; i < count; ++i) sorted[places[digit(i)]++] = entries[i];
}

template <bool kDescending, typename T>
void argsort(const std::byte* in, int64_t count, std::byte* out) {
  constexpr int64_t kLongestCounted = 48;
  auto* entries = reinterpret_cast<Ranked<KeyOf<T>>*>(out);
  auto* spare = entries + count;
  for (int32_t i = 0; i < count; ++i) {
    const KeyOf<T> key = sort_key(load<T>(in, i));
    entries[i] = {kDescending ? ~key : key, i};
  }
  if (count <= kLongestCounted) {
    sort_by_counting(entries, count, spare);
    entries = spare;
  } else {
    for (size_t byte = 0; byte < sizeof(T); ++byte, std::swap(entries, spare))
      sort_by_byte(entries, count, byte, spare);
  }
  // Each position overwrites only entries that have been read.
  for (int64_t i = 0; i < count; ++i) store(out, i, entries[i].position);
}

constexpr uint64_t kEachByte = 0x0101010101010101;

/// Makes each non-zero byte 1.
uint64_t as_bools(uint64_t bytes) {
  return ((((bytes & 0x7F * kEachByte) + 0x7F * kEachByte) | bytes) >> 7) & kEachByte;
}

/// The product moves the low bit of byte i to bit 56 + i.
std::byte pack_eight(uint64_t bytes) { return static_cast<std::byte>((as_bools(bytes) * 0x0102040810204080) >> 56); }

}  // namespace

LineKernel scan_kernel(Function function, DType working) {
  return with_number(working, [&]<typename T>(T) {
    return function == Function::Add ? &scan<Function::Add, T> : &scan<Function::Mul, T>;
  });
}

LineKernel arg_reduce_kernel(Function function, DType working) {
  return with_number(working, [&]<typename T>(T) {
    return function == Function::Min ? &arg_reduce<Function::Lt, T> : &arg_reduce<Function::Gt, T>;
  });
}

LineKernel argsort_kernel(bool descending, DType working) {
  return with_number(working, [&]<typename T>(T) { return descending ? &argsort<true, T> : &argsort<false, T>; });
}

void pack_bits(const std::byte* in, int64_t count, std::byte* out) {
  const int64_t whole = count / 8;
  for (int64_t i = 0; i < whole; ++i) out[i] = pack_eight(load<uint64_t>(in, i));
  if (count % 8 == 0) return;
  uint64_t rest = 0;
  std::memcpy(&rest, in + 8 * whole, count % 8);
  out[whole] = pack_eight(rest);
}

void unpack_bits(const std::byte* in, int64_t count, std::byte* out) {
  constexpr uint64_t kOwnBitOfEachByte = 0x8040201008040201;
  for (int64_t i = 0; i < count; ++i) store(out, i, as_bools(load<uint8_t>(in, i) * kEachByte & kOwnBitOfEachByte));
}

}  // namespace tilewright::reference
