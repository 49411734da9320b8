#include "emit/index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tilewright::emit {
namespace {

using Form = Index::Form;

std::string within(const Index& x, Form loosest) { return x.form > loosest ? '(' + x.text + ')' : x.text; }

/// Larger numbers are left to the C++ compiler, so that folding cannot overflow.
bool is_modest(const Index& x) { return x.factor > -(int64_t{1} << 31) && x.factor < (int64_t{1} << 31); }
bool folds(const Index& x, const Index& y) { return x.known && y.known && is_modest(x) && is_modest(y); }
int64_t divisor_of(const Index& x) {
  return is_modest(x) ? x.factor : x.factor % (int64_t{1} << 20) == 0 ? 1 << 20 : 1;
}
int64_t common_factor(const Index& x, const Index& y) { return std::gcd(divisor_of(x), divisor_of(y)); }

Index made(std::string text, Form form, int64_t factor, double least, double most) {
  Index result = Index::named(std::move(text), least, most);
  result.form = form;
  result.factor = factor;
  return result;
}

double times(double x, double y) { return x == 0 || y == 0 ? 0 : x * y; }

}  // namespace

Index::Index(int64_t value)
    : text(std::to_string(value)), factor(value), least(static_cast<double>(value)), most(least) {}

Index Index::named(std::string name, double least, double most) {
  Index result(1);
  result.text = std::move(name);
  result.known = false;
  result.least = least;
  result.most = most;
  return result;
}

Index operator+(const Index& x, const Index& y) {
  if (folds(x, y)) return x.factor + y.factor;
  if (x.is(0)) return y;
  if (y.is(0)) return x;
  return made(x.text + " + " + y.text, Form::Sum, common_factor(x, y), x.least + y.least, x.most + y.most);
}

Index operator-(const Index& x, const Index& y) {
  if (folds(x, y)) return x.factor - y.factor;
  if (y.is(0)) return x;
  return made(x.text + " - " + within(y, Form::Product), Form::Sum, common_factor(x, y), x.least - y.most,
              x.most - y.least);
}

Index operator*(const Index& x, const Index& y) {
  if (folds(x, y)) return x.factor * y.factor;
  if (x.is(0) || y.is(1)) return x;
  if (y.is(0) || x.is(1)) return y;
  const auto [least, most] =
      std::minmax({times(x.least, y.least), times(x.least, y.most), times(x.most, y.least), times(x.most, y.most)});
  return made(within(x, Form::Product) + " * " + within(y, Form::Atom), Form::Product, divisor_of(x) * divisor_of(y),
              least, most);
}

Index operator/(const Index& x, int64_t divisor) {
  if (x.known) return x.factor / divisor;
  if (divisor == 1) return x;
  const auto by = static_cast<double>(divisor);
  if (x.least >= 0 && x.most < by) return 0;
  return made(within(x, Form::Product) + " / " + std::to_string(divisor), Form::Product,
              x.is_multiple_of(divisor) ? x.factor / divisor : 1, std::trunc(x.least / by), std::trunc(x.most / by));
}

Index operator%(const Index& x, int64_t divisor) {
  if (x.known || x.is_multiple_of(divisor)) return x.factor % divisor;
  const auto most = static_cast<double>(divisor - 1);
  if (x.least >= 0 && x.most <= most) return x;
  return made(within(x, Form::Product) + " % " + std::to_string(divisor), Form::Product, common_factor(x, divisor),
              x.least >= 0 ? 0 : -most, most);
}

Index smaller(const Index& x, const Index& y) {
  if (x.known && y.known) return std::min(x.factor, y.factor);
  if (x.most <= y.least || x == y) return x;
  if (y.most <= x.least) return y;
  return made("Min(" + x.text + ", " + y.text + ')', Form::Atom, common_factor(x, y), std::min(x.least, y.least),
              std::min(x.most, y.most));
}

Index larger(const Index& x, const Index& y) {
  if (x.known && y.known) return std::max(x.factor, y.factor);
  if (x.least >= y.most || x == y) return x;
  if (y.least >= x.most) return y;
  return made("Max(" + x.text + ", " + y.text + ')', Form::Atom, common_factor(x, y), std::max(x.least, y.least),
              std::max(x.most, y.most));
}

}  // namespace tilewright::emit
