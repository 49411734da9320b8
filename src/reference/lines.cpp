#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <memory>
#include <type_traits>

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

/// Orders as the values do, with both zeros equal and every NaN on top.
template <typename T>
uint64_t sort_key(T value) {
  constexpr uint64_t kTopBit = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~uint64_t{0};
    const auto magnitude = std::bit_cast<uint64_t>(std::abs(double{value}));
    return value < 0 ? kTopBit - magnitude : kTopBit + magnitude;
  } else {
    return static_cast<uint64_t>(value) + (std::is_signed_v<T> ? kTopBit : 0);
  }
}

struct Ranked {
  uint64_t key;
  int32_t position;
  auto operator<=>(const Ranked&) const = default;
};
static_assert(sizeof(Ranked) <= kLineBytesPerElement);

template <bool kDescending, typename T>
void argsort(const std::byte* in, int64_t count, std::byte* out) {
  auto* ranked = reinterpret_cast<Ranked*>(out);
  for (int32_t i = 0; i < count; ++i) {
    const uint64_t key = sort_key(load<T>(in, i));
    std::construct_at(ranked + i, Ranked{kDescending ? ~key : key, i});
  }
  std::sort(ranked, ranked + count);
  // Each position overwrites only entries that have been read.
  for (int64_t i = 0; i < count; ++i) store(out, i, ranked[i].position);
}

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
  return with_number(working,
                     [&]<typename T>(T) { return descending ? &argsort<true, T> : &argsort<false, T>; });
}

void pack_bits(const std::byte* in, int64_t count, std::byte* out) {
  for (int64_t first = 0; first < count; first += 8) {
    const int64_t bits = std::min<int64_t>(8, count - first);
    unsigned packed = 0;
    for (int64_t bit = 0; bit < bits; ++bit)
      packed |= static_cast<unsigned>(load<bool>(in, first + bit)) << bit;
    out[first / 8] = static_cast<std::byte>(packed);
  }
}

void unpack_bits(const std::byte* in, int64_t count, std::byte* out) {
  for (int64_t i = 0; i < count; ++i) {
    const std::byte packed = in[i];
    for (int bit = 0; bit < 8; ++bit) out[8 * i + bit] = (packed >> bit) & std::byte{1};
  }
}

}  // namespace tilewright::reference
