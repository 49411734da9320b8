#include "numeric/function.h"

#include <bit>

#include "numeric/arithmetic.h"
#include "numeric/fault.h"
#include "numeric/limits.h"

namespace tilewright {
namespace {

template <Function F, typename Wide>
Scalar apply_wide(Scalar first, Scalar second) {
  const auto result = evaluate<F>(std::bit_cast<Wide>(first.bits), std::bit_cast<Wide>(second.bits));
  if constexpr (is_comparison(F)) {
    return {result ? 1 : 0};
  } else {
    return {std::bit_cast<int64_t>(result)};
  }
}

template <typename Wide>
constexpr auto kWideFunctions = tabulate_functions([]<Function F>() { return &apply_wide<F, Wide>; });

}  // namespace

void fail_division_by_zero() {
  throw Fault("integer division by zero", "make sure that the divisor is not 0, or guard the division");
}

Scalar apply(Function function, DType dtype, Scalar first, Scalar second) {
  const auto index = static_cast<size_t>(function);
  if (is_float(dtype)) {
    const Scalar result = kWideFunctions<double>[index](first, second);
    return is_comparison(function) ? result : convert(result, DType::F64, dtype);
  }
  if (dtype == DType::Bool && function == Function::Not) return {first.bits ^ 1};
  const auto& functions = dtype == DType::U64 ? kWideFunctions<uint64_t> : kWideFunctions<int64_t>;
  const Scalar result = functions[index](first, second);
  return dtype == DType::Bool ? Scalar{result.bits != 0 ? 1 : 0} : wrap(result.bits, dtype);
}

}  // namespace tilewright
