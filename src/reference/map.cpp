#include <type_traits>

#include "numeric/arithmetic.h"
#include "reference/element.h"
#include "reference/kernels.h"

namespace tilewright::reference {
namespace {

template <Function F, typename T>
auto evaluate_element(T x, T y) {
  if constexpr (!std::is_same_v<T, bool>) {
    return evaluate<F>(x, y);
  } else if constexpr (F == Function::Not) {
    return !x;
  } else {
    return static_cast<bool>(evaluate<F, int32_t>(x, y));
  }
}

template <Function F, typename T>
void map(const Block& block) {
  const Plane first = block.in[0];
  const Plane second = block.in[arity_of(F) - 1];
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* x = first.row(row);
    const std::byte* y = second.row(row);
    std::byte* out = block.out.row(row);
    for (int64_t i = 0; i < columns; ++i) {
      store(out, i, evaluate_element<F>(load<T>(x + i * first.step_bytes), load<T>(y + i * second.step_bytes)));
    }
  }
}

/// Spares the compiler most of the loops that no op can reach.
template <typename T>
constexpr bool is_needed(Function function) {
  using enum Function;
  const bool is_logical = function == Not || (function >= And && function <= Xor);
  if (std::is_same_v<T, bool>) return is_logical || is_comparison(function);
  return std::is_integral_v<T> ? function < Recip || function > Erfc : !is_logical;
}

template <typename T>
constexpr auto kMaps = tabulate_functions([]<Function F>() -> BlockKernel {
  if constexpr (is_needed<T>(F)) return map<F, T>;
  return nullptr;
});

template <typename Word>
void select(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t i = 0; i < block.columns; ++i) {
      const Plane& chosen = block.in[load<bool>(block.in[0].from(row, i).data) ? 1 : 2];
      store(block.out.row(row), i, load<Word>(chosen.from(row, i).data));
    }
  }
}

}  // namespace

BlockKernel map_kernel(Function function, DType working) {
  const auto index = static_cast<size_t>(function);
  if (working == DType::Bool) return kMaps<bool>[index];
  return with_number(working, [&]<typename T>(T) { return kMaps<T>[index]; });
}

BlockKernel select_kernel(int64_t element_bytes) {
  return with_word(element_bytes, []<typename Word>(Word) { return &select<Word>; });
}

}  // namespace tilewright::reference
