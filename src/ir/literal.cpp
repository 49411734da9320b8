#include "ir/literal.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace tilewright {
namespace {

constexpr std::string_view kHexPrefix = "0x";
constexpr int kHex = 16;

template <typename... Arguments>
std::string digits(Arguments... arguments) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), arguments...).ptr};
}

template <typename Number, typename... Base>
std::optional<Number> whole_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Scalar usual_nan(DType dtype) {
  return convert(Scalar::from_real(std::numeric_limits<double>::quiet_NaN()), DType::F64, dtype);
}

std::string float_text(Scalar value, DType dtype) {
  if (std::isnan(value.real())) {
    if (value == usual_nan(dtype)) return "nan";
    uint64_t bits = 0;
    store_scalar(reinterpret_cast<std::byte*>(&bits), dtype, value);
    return std::string(kHexPrefix) + digits(bits, kHex);
  }
  const std::string text = dtype == DType::F64 ? digits(value.real()) : digits(static_cast<float>(value.real()));
  return implied_dtype(text) == DType::I64 ? text + ".0" : text;
}

std::optional<Scalar> parse_bits(std::string_view text, DType dtype) {
  const auto bits = whole_number<uint64_t>(text, kHex);
  if (!bits || static_cast<int64_t>(std::bit_width(*bits)) > 8 * bytes_of(dtype)) return std::nullopt;
  return load_scalar(reinterpret_cast<const std::byte*>(&*bits), dtype);
}

std::optional<Scalar> parse_float(std::string_view text, DType dtype) {
  // Reading an f32 as a double first would round twice.
  const std::optional<double> real =
      dtype == DType::F64 ? whole_number<double>(text) : std::optional<double>(whole_number<float>(text));
  if (!real) return std::nullopt;
  const Scalar value = convert(Scalar::from_real(*real), DType::F64, dtype);
  if (std::isfinite(*real) != std::isfinite(value.real()) || std::isnan(*real) != std::isnan(value.real()))
    return std::nullopt;
  return value;
}

std::optional<Scalar> parse_integer(std::string_view text, DType dtype) {
  const std::optional<int64_t> bits =
      is_signed(dtype) ? whole_number<int64_t>(text) : std::optional<int64_t>(whole_number<uint64_t>(text));
  if (!bits || convert({*bits}, DType::I64, dtype).bits != *bits) return std::nullopt;
  return Scalar{*bits};
}

}  // namespace

std::string literal_text(Scalar value, DType dtype) {
  if (dtype == DType::Bool) return value.bits != 0 ? "true" : "false";
  if (is_float(dtype)) return float_text(value, dtype);
  return is_signed(dtype) ? digits(value.bits) : digits(static_cast<uint64_t>(value.bits));
}

DType implied_dtype(std::string_view literal) {
  if (literal == "true" || literal == "false") return DType::Bool;
  const bool whole =
      literal.starts_with(kHexPrefix) || literal.find_first_not_of("-0123456789") == std::string_view::npos;
  return whole ? DType::I64 : DType::F32;
}

std::optional<Scalar> parse_literal(std::string_view literal, DType dtype) {
  if (dtype == DType::Bool) {
    if (implied_dtype(literal) != DType::Bool) return std::nullopt;
    return Scalar{literal == "true" ? 1 : 0};
  }
  if (literal.starts_with(kHexPrefix)) return parse_bits(literal.substr(kHexPrefix.size()), dtype);
  return is_float(dtype) ? parse_float(literal, dtype) : parse_integer(literal, dtype);
}

}  // namespace tilewright
