#include "ir/index_algebra.h"

#include <algorithm>
#include <utility>

namespace tilewright {
namespace {

// Larger expressions count as opaque values, which keeps each step constant in time.
constexpr size_t kMaxTerms = 24;
constexpr size_t kMaxDegree = 6;
constexpr int kMaxDepth = 200;

bool is_index(const Type& type) { return type.is_scalar() && (type.dtype == DType::I32 || type.dtype == DType::I64); }

}  // namespace

bool IndexAlgebra::ById::operator()(const std::vector<Value*>& first, const std::vector<Value*>& second) const {
  return std::ranges::lexicographical_compare(first, second, {}, &Value::id, &Value::id);
}

std::variant<std::monostate, int64_t, Value*> IndexAlgebra::simplify(const Op& op, DType result) {
  if (op.kind() != OpKind::Map || !is_index(op.operands[0]->type)) return {};
  const Function function = op.info->function;
  if (is_comparison(function) || function == Function::Min || function == Function::Max) {
    const auto gap = difference(op.operands[0], op.operands[1]);
    if (!gap) return {};
    if (is_comparison(function)) return apply(function, DType::I64, {*gap}, {0}).bits;
    return op.operands[(*gap <= 0) == (function == Function::Min) ? 0 : 1];
  }
  const bool divides = function == Function::Div || function == Function::FloorDiv;
  if (divides && op.operands[1]->constant == Scalar{1}) return op.operands[0];
  const auto expanded = expand(op, result);
  if (const auto constant = constant_in(expanded)) return convert({*constant}, DType::I64, result).bits;
  // `(x * 256) / 256` is how programs drop high bits, so a quotient never collapses to a value.
  if (!expanded || expanded->size() != 1 || divides) return {};
  const auto& [factors, coefficient] = *expanded->begin();
  if (coefficient == 1 && factors.size() == 1 && factors[0]->type.dtype == result) return factors[0];
  return {};
}

std::optional<int64_t> IndexAlgebra::difference(Value* first, Value* second) {
  return constant_in(sum(polynomial_of(first), polynomial_of(second), -1));
}

const IndexAlgebra::Polynomial& IndexAlgebra::polynomial_of(Value* value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  std::optional<Polynomial> expanded;
  if (value->constant) {
    expanded = value->constant->bits == 0 ? Polynomial{} : Polynomial{{{}, value->constant->bits}};
  } else if (value->producer != nullptr && is_index(value->type) && depth_ < kMaxDepth) {
    ++depth_;
    expanded = expand(*value->producer, value->type.dtype);
    --depth_;
  }
  return known_[value] = expanded ? std::move(*expanded) : Polynomial{{{value}, 1}};
}

std::optional<IndexAlgebra::Polynomial> IndexAlgebra::expand(const Op& op, DType result) {
  if (op.operands.empty() || !is_index(op.operands[0]->type)) return std::nullopt;
  if (op.kind() == OpKind::Cast && bytes_of(result) >= bytes_of(op.operands[0]->type.dtype)) {
    return polynomial_of(op.operands[0]);
  }
  if (op.kind() != OpKind::Map) return std::nullopt;
  const Polynomial& first = polynomial_of(op.operands.front());
  const Polynomial& second = polynomial_of(op.operands.back());
  const auto divisor = constant_in(second);
  switch (op.info->function) {
    case Function::Neg:
      return sum({}, first, -1);
    case Function::Add:
      return sum(first, second, 1);
    case Function::Sub:
      return sum(first, second, -1);
    case Function::Mul:
      return product(first, second);
    case Function::Div:
    case Function::FloorDiv:
      return divisor ? exact_quotient(first, *divisor) : std::nullopt;
    case Function::Rem:
    case Function::Mod:
      return divisor == 1 ? std::optional(Polynomial{}) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<IndexAlgebra::Polynomial> IndexAlgebra::sum(Polynomial first, const Polynomial& second, int64_t sign) {
  for (const auto& [factors, coefficient] : second) {
    int64_t term = 0;
    int64_t& total = first[factors];
    if (__builtin_mul_overflow(coefficient, sign, &term) || __builtin_add_overflow(total, term, &total)) {
      return std::nullopt;
    }
    if (total == 0) first.erase(factors);
  }
  if (first.size() > kMaxTerms) return std::nullopt;
  return first;
}

std::optional<IndexAlgebra::Polynomial> IndexAlgebra::product(const Polynomial& first, const Polynomial& second) {
  std::optional<Polynomial> total = Polynomial{};
  for (const auto& [left, scale] : first) {
    Polynomial row;
    for (const auto& [right, coefficient] : second) {
      if (left.size() + right.size() > kMaxDegree) return std::nullopt;
      std::vector<Value*> factors(left.size() + right.size());
      std::ranges::merge(left, right, factors.begin(), {}, &Value::id, &Value::id);
      row[factors] = coefficient;
    }
    total = sum(std::move(*total), row, scale);
    if (!total) break;
  }
  return total;
}

std::optional<IndexAlgebra::Polynomial> IndexAlgebra::exact_quotient(Polynomial dividend, int64_t divisor) {
  if (divisor <= 0) return std::nullopt;
  for (auto& [factors, coefficient] : dividend) {
    if (coefficient % divisor != 0) return std::nullopt;
    coefficient /= divisor;
  }
  return dividend;
}

std::optional<int64_t> IndexAlgebra::constant_in(const std::optional<Polynomial>& polynomial) {
  if (!polynomial) return std::nullopt;
  if (polynomial->empty()) return 0;
  if (polynomial->size() == 1 && polynomial->begin()->first.empty()) return polynomial->begin()->second;
  return std::nullopt;
}

}  // namespace tilewright
