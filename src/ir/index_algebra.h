#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/ir.h"

namespace tilewright {

/// Reads signed index arithmetic as polynomials, so that `(i + 1) * s - i * s` is `s`. Like a C compiler, it
/// takes signed arithmetic not to overflow. It only ever answers with a constant or an existing value.
class IndexAlgebra {
 public:
  /// The constant or earlier value that a scalar op, not yet added, is equal to.
  std::variant<std::monostate, int64_t, Value*> simplify(const Op& op, DType result);

  /// `first - second`, if that is a constant.
  std::optional<int64_t> difference(Value* first, Value* second);

 private:
  struct ById {
    bool operator()(const std::vector<Value*>& first, const std::vector<Value*>& second) const;
  };
  /// From each product of values that are not polynomials themselves, to its non-zero coefficient.
  using Polynomial = std::map<std::vector<Value*>, int64_t, ById>;

  const Polynomial& polynomial_of(Value* value);
  std::optional<Polynomial> expand(const Op& op, DType result);
  static std::optional<Polynomial> sum(Polynomial first, const Polynomial& second, int64_t sign);
  static std::optional<Polynomial> product(const Polynomial& first, const Polynomial& second);
  static std::optional<Polynomial> exact_quotient(Polynomial dividend, int64_t divisor);
  static std::optional<int64_t> constant_in(const std::optional<Polynomial>& polynomial);

  std::unordered_map<const Value*, Polynomial> known_;
  int depth_ = 0;
};

}  // namespace tilewright
