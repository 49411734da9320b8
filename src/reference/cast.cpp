#include <algorithm>
#include <array>
#include <type_traits>

#include "numeric/limits.h"
#include "numeric/narrow_float.h"
#include "reference/element.h"
#include "reference/kernels.h"

namespace tilewright::reference {
namespace {

template <typename Convert>
void for_each_element(const Block& block, Convert convert_one) {
  const Plane in = block.in[0];
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    std::byte* out = block.out.row(row);
    for (int64_t i = 0; i < columns; ++i) convert_one(in.from(row, i).data, out, i);
  }
}

void cast_any(const Block& block, const Cast& cast) {
  for_each_element(block, [&](const std::byte* in, std::byte* out, int64_t i) {
    const Scalar result = convert(load_scalar(in, cast.from), cast.from, cast.to, cast.how);
    store_scalar(out + i * bytes_of(cast.to), cast.to, result);
  });
}

template <typename From, typename To>
void cast_natively(const Block& block, const Cast& /*cast*/) {
  for_each_element(
      block, [](const std::byte* in, std::byte* out, int64_t i) { store(out, i, static_cast<To>(load<From>(in))); });
}

template <DType kFrom>
void widen_by_table(const Block& block, const Cast& /*cast*/) {
  static const auto values = [] {
    std::array<float, 256> table{};
    for (size_t code = 0; code < table.size(); ++code) table[code] = static_cast<float>(decode_float(code, kFrom));
    return table;
  }();
  for_each_element(block,
                   [](const std::byte* in, std::byte* out, int64_t i) { store(out, i, values[load<uint8_t>(in)]); });
}

/// From any integer but a u64.
template <typename From, typename Word>
void clamp_integers(const Block& block, const Cast& cast) {
  const int64_t low = lowest_of(cast.to).bits;
  const int64_t high = highest_of(cast.to == DType::U64 ? DType::I64 : cast.to).bits;
  for_each_element(block, [=](const std::byte* in, std::byte* out, int64_t i) {
    store(out, i, static_cast<Word>(std::clamp<int64_t>(load<From>(in), low, high)));
  });
}

/// Whether the C++ conversion to the float `cast.to` gives what `convert` does.
bool rounds_natively(const Cast& cast) {
  if (bytes_of(cast.from) < bytes_of(cast.to)) return true;
  return cast.how.rounding == Rounding::Even && !(is_float(cast.from) && cast.how.saturate);
}

template <typename From>
CastKernel cast_kernel_from(const Cast& cast) {
  if (cast.to == DType::Bool) return cast_natively<From, bool>;
  if (cast.to == DType::F32 && rounds_natively(cast)) return cast_natively<From, float>;
  if (cast.to == DType::F64 && rounds_natively(cast)) return cast_natively<From, double>;
  if constexpr (std::is_integral_v<From>) {
    if (is_integer(cast.to) && !(cast.how.saturate && cast.from == DType::U64)) {
      return with_word(bytes_of(cast.to), [&]<typename Word>(Word) {
        return cast.how.saturate ? &clamp_integers<From, Word> : &cast_natively<From, Word>;
      });
    }
  }
  return cast_any;
}

}  // namespace

CastKernel cast_kernel(const Cast& cast) {
  if (cast.from == DType::Bool) return cast_kernel_from<bool>(cast);
  if (cast.from == DType::I8) return cast_kernel_from<int8_t>(cast);
  if (cast.from == DType::U8) return cast_kernel_from<uint8_t>(cast);
  if (cast.from == DType::I16) return cast_kernel_from<int16_t>(cast);
  if (cast.from == DType::U16) return cast_kernel_from<uint16_t>(cast);
  if (cast.to == DType::F32) {
    if (cast.from == DType::F8E4M3) return widen_by_table<DType::F8E4M3>;
    if (cast.from == DType::F8E5M2) return widen_by_table<DType::F8E5M2>;
    if (cast.from == DType::F8E8M0) return widen_by_table<DType::F8E8M0>;
    if (cast.from == DType::HiF8) return widen_by_table<DType::HiF8>;
  }
  if (cast.from != working_dtype(cast.from)) return cast_any;
  return with_number(cast.from, [&]<typename From>(From) { return cast_kernel_from<From>(cast); });
}

}  // namespace tilewright::reference
