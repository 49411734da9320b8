#include "vm/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <optional>

#include "numeric/scalar.h"
#include "vm/view.h"

namespace tilewright::vm {
namespace {

// As NumPy abridges.
constexpr int64_t kMaxFullElements = 1000;
constexpr int64_t kEdgeItems = 3;

struct Specifier {
  std::string options;  ///< `%`, flags, width and precision.
  char letter = 's';
};

/// Reads the conversion at the start of `text` and steps past it.
std::optional<Specifier> take_specifier(std::string_view& text) {
  const size_t options = text.find_first_not_of("-+ #0123456789.", 1);
  const size_t letter = text.find_first_not_of("lh", options);
  if (letter == std::string_view::npos ||
      std::string_view("diuxXoeEfFgGsp").find(text[letter]) == std::string_view::npos) {
    return std::nullopt;
  }
  Specifier specifier{std::string(text.substr(0, options)), text[letter]};
  text.remove_prefix(letter + 1);
  return specifier;
}

std::string number_text(Scalar value, DType dtype, const Specifier& specifier) {
  std::array<char, 128> text{};
  char* const end = text.data() + text.size() - 1;
  const auto among = [&](std::string_view letters) { return letters.find(specifier.letter) != std::string_view::npos; };
  const size_t dot = specifier.options.find('.');
  const bool is_sane = specifier.options.size() <= 7 && std::min(dot, specifier.options.size()) <= 4;
  if (is_sane && among("eEfFgG")) {
    const double real = convert(value, dtype, DType::F64).real();
    std::snprintf(text.data(), text.size(), (specifier.options + specifier.letter).c_str(), real);
  } else if (is_sane && among("diuxXo") && !is_float(dtype)) {
    const auto integer = static_cast<long long>(value.bits);
    std::snprintf(text.data(), text.size(), (specifier.options + "ll" + specifier.letter).c_str(), integer);
  } else if (dtype == DType::F64) {
    std::to_chars(text.data(), end, value.real());
  } else if (is_float(dtype)) {
    std::to_chars(text.data(), end, static_cast<float>(value.real()));
  } else if (dtype == DType::U64) {
    std::to_chars(text.data(), end, static_cast<uint64_t>(value.bits));
  } else {
    std::to_chars(text.data(), end, value.bits);
  }
  return text.data();
}

void append_box(const Tile& tile, const std::byte* data, int axis, const Specifier& specifier, std::string& text) {
  if (axis == tile.rank) {
    text += number_text(load_scalar(data, tile.dtype), tile.dtype, specifier);
    return;
  }
  const int64_t elements = product(valid_of(tile));
  const int64_t extent = elements == 0 ? 0 : tile.valid[axis];
  const std::string separator = axis + 1 == tile.rank ? ", " : ",\n" + std::string(static_cast<size_t>(axis) + 1, ' ');
  text += '[';
  for (int64_t i = 0; i < extent; ++i) {
    if (i > 0) text += separator;
    if (elements > kMaxFullElements && i == kEdgeItems && extent > 2 * kEdgeItems) {
      text += "..." + separator;
      i = extent - kEdgeItems;
    }
    append_box(tile, data + (i * tile.stride_elems[axis] * bytes_of(tile.dtype)), axis + 1, specifier, text);
  }
  text += ']';
}

}  // namespace

std::string format_values(std::string_view format, std::span<const Tile> values) {
  std::string text;
  while (!format.empty()) {
    const bool escaped = format.starts_with("%%");
    const auto specifier = format[0] == '%' && !escaped && !values.empty() ? take_specifier(format) : std::nullopt;
    if (specifier) {
      append_box(values[0], values[0].data, 0, *specifier, text);
      values = values.subspan(1);
    } else {
      text += format[0];
      format.remove_prefix(escaped ? 2 : 1);
    }
  }
  for (const Tile& value : values) append_box(value, value.data, 0, {}, text += ' ');
  return text;
}

}  // namespace tilewright::vm
