#include "simd/arithmetic.h"

#include <cmath>
#include <type_traits>

#include "simd/isa.h"
#include "simd/kernels.h"
#include "simd/rows.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {
namespace {

/// On bools, any non-zero byte of which is true.
template <Function F>
struct Logic {
  template <typename... Vectors>
  HWY_INLINE Ints operator()(Vectors... bytes) const {
    return hn::And(Compute<F>()(hn::Min(bytes, splat(1))...), splat(1));
  }
};

template <Function F, typename T, template <Function> typename Op>
void map(const Block& block) {
  if constexpr (arity_of(F) == 1) {
    map_block<T, T>(block, Op<F>());
  } else {
    map_block<std::conditional_t<is_comparison(F), uint8_t, T>, T, T>(block, Op<F>());
  }
}

template <typename T, template <Function> typename Op, Function... kOffered>
BlockKernel map_among(Function function) {
  BlockKernel found = nullptr;
  ((found = function == kOffered ? map<kOffered, T, Op> : found), ...);
  return found;
}

template <Function F>
using Common = Unrolled<Compute<F>>;

void divide(const Block& block) {
  if (block.in[1].step_bytes != 0 || block.columns < 4 * kLanes) return map<Div, float, Compute>(block);
  for (int64_t row = 0; row < block.rows; ++row) {
    const Block one = {1, block.columns, block.out.from(row, 0), {block.in[0].from(row, 0), block.in[1].from(row, 0)}};
    const auto divisor = reference::load<float>(one.in[1].data);
    if (DivideBy::suits(divisor)) {
      map_block<float, float>(one, DivideBy{splat(divisor), splat(1 / divisor)});
    } else {
      map<Div, float, Compute>(one);
    }
  }
}

BlockKernel map_kernel(Function function, DType working) {
  if (working == DType::F32) {
    if (function == Div) return divide;
    if (const BlockKernel common = map_among<float, Common, Neg, Add, Sub, Mul>(function)) return common;
    return map_among<float, Compute, Abs, Relu, Floor, Ceil, Trunc, Rint, Recip, Sqrt, Min, Max, MinNum, MaxNum,
                     Copysign, Eq, Ne, Lt, Le, Gt, Ge>(function);
  }
  if (working == DType::Bool) return map_among<uint8_t, Logic, Not, And, Or, Xor>(function);
  if (working != DType::I32 && working != DType::U32) return nullptr;
  if (const BlockKernel signless =
          map_among<uint32_t, Compute, Not, Add, Sub, Mul, And, Or, Xor, Shl, Eq, Ne>(function)) {
    return signless;
  }
  if (working == DType::U32) return map_among<uint32_t, Compute, Shr>(function);
  return map_among<int32_t, Compute, Neg, Abs, Relu, Min, Max, Shr, Lt, Le, Gt, Ge>(function);
}

struct Choose {
  HWY_INLINE Ints operator()(Ints condition, Ints x, Ints y) const {
    return hn::IfThenElse(hn::Eq(condition, splat(0)), y, x);
  }
};

template <typename Element>
void select(const Block& block) {
  map_block<Element, uint8_t, Element, Element>(block, Choose());
}

BlockKernel select_kernel(int64_t element_bytes) {
  if (element_bytes == 1) return select<uint8_t>;
  if (element_bytes == 2) return select<uint16_t>;
  return element_bytes == 4 ? select<int32_t> : nullptr;
}

/// The processor's own minimum or maximum of at least one vector, or 0 if the row may hold a NaN. Its sum shows that.
template <bool kLeast>
HWY_INLINE float plain_extreme(const std::byte* row, int64_t count) {
  constexpr int kVectors = 4;
  const auto pick = [](Floats x, Floats y) HWY_ATTR { return kLeast ? hn::Min(x, y) : hn::Max(x, y); };
  // Elements may be taken twice, so the last vector serves for a ragged end.
  const Floats last = load_lanes<float>(row + (count - kLanes) * 4, Whole());
  std::array<Floats, kVectors> extremes = {last, last, last, last};
  std::array<Floats, kVectors> sums = extremes;
  const auto take = [&](int i) HWY_ATTR {
    const Floats x = load_lanes<float>(row + i * kVectorBytes, Whole());
    extremes[i] = pick(extremes[i], x);
    sums[i] = hn::Add(sums[i], x);
  };
  for (; count >= kVectors * kLanes; count -= kVectors * kLanes, row += kVectors * kVectorBytes) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) take(i);
  }
  for (; count > kLanes; count -= kLanes, row += kVectorBytes) take(0);
  if (!hn::AllFalse(kFloats, hn::IsNaN(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))))) return 0;
  const Floats extreme = pick(pick(extremes[0], extremes[1]), pick(extremes[2], extremes[3]));
  return hn::GetLane(kLeast ? hn::MinOfLanes(kFloats, extreme) : hn::MaxOfLanes(kFloats, extreme));
}

template <Function F, typename T>
HWY_INLINE T reduce_row(const std::byte* row, int64_t count) {
  if constexpr (std::is_same_v<T, float> && F != Add) {
    // Processors differ on the sign of a zero.
    const float plain = count >= kLanes ? plain_extreme < F == Min || F == MinNum > (row, count) : 0;
    if (plain != 0) return plain;
  }
  return fold_row<F, T>(row, count);
}

template <Function F, typename T>
void reduce(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    reference::store(block.out.row(row), 0, reduce_row<F, T>(block.in[0].row(row), block.columns));
  }
}

template <typename T>
ReduceKernel reduce_kernel_of(Function function) {
  if (function == Add) return reduce<Add, T>;
  if (function == Max) return reduce<Max, T>;
  return function == Min ? reduce<Min, T> : nullptr;
}

ReduceKernel reduce_kernel(Function function, DType working) {
  if (working == DType::F32 && function == MinNum) return reduce<MinNum, float>;
  if (working == DType::F32 && function == MaxNum) return reduce<MaxNum, float>;
  if (working == DType::F32) return reduce_kernel_of<float>(function);
  return working == DType::I32 ? reduce_kernel_of<int32_t>(function) : nullptr;
}

constexpr ArithmeticKernels kKernels = {map_kernel, select_kernel, reduce_kernel};

}  // namespace
}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tilewright::simd {

template <>
const ArithmeticKernels& table_of<ArithmeticKernels, Isa::TILEWRIGHT_ISA>() {
  return HWY_NAMESPACE::kKernels;
}

}  // namespace tilewright::simd
