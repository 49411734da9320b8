#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace tilewright::emit {

/// A 64-bit integer expression of the emitted code, with what is known of its value. That keeps needless clamps and
/// guards out of the text, and proves alignment.
struct Index {
  enum class Form : uint8_t { Atom, Product, Sum };

  Index(int64_t value = 0);  // NOLINT(google-explicit-constructor)
  /// A variable, of which nothing is known but its bounds.
  static Index named(std::string name, double least = -std::numeric_limits<double>::infinity(),
                     double most = std::numeric_limits<double>::infinity());

  [[nodiscard]] bool is(int64_t number) const { return known && factor == number; }
  [[nodiscard]] bool is_multiple_of(int64_t unit) const { return factor % unit == 0; }
  bool operator==(const Index& other) const { return text == other.text; }

  std::string text;
  Form form = Form::Atom;
  bool known = true;
  int64_t factor;  ///< The value if it is known, and else a divisor of it.
  double least;
  double most;
};

Index operator+(const Index& x, const Index& y);
Index operator-(const Index& x, const Index& y);
Index operator*(const Index& x, const Index& y);
/// These two truncate, as C does. The divisor is positive.
Index operator/(const Index& x, int64_t divisor);
Index operator%(const Index& x, int64_t divisor);
Index smaller(const Index& x, const Index& y);
Index larger(const Index& x, const Index& y);

}  // namespace tilewright::emit
