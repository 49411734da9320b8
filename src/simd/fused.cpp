#include "simd/fused.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "simd/arithmetic.h"
#include "simd/half_floats.h"
#include "simd/isa.h"
#include "simd/transcendental.h"
#include "simd/x86/loop_cache.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::simd::HWY_NAMESPACE {
namespace {

/// Half of the registers. The more there are, the less the choice of the next step costs.
constexpr int kMostVectors = HWY_TARGET == HWY_AVX2 ? 8 : 16;
static_assert(kMostVectors * kVectorBytes <= kAccumulatorBytes);

HWY_INLINE std::byte* address_of(const Address& address, std::byte* const* addresses, int64_t row, int64_t column) {
  return addresses[address.base] + address.offset_bytes + row * address.row_bytes + column * address.step_bytes;
}

template <typename Format, typename Count>
HWY_INLINE Floats load_narrow(const std::byte* source, Count count) {
  if constexpr (std::is_same_v<Format, F16Codes>) return load_lanes<hwy::float16_t>(source, count);
  return Format::widen(load_lanes<uint16_t>(source, count));
}

/// `Count` is that of each vector, so only a single one may be ragged.
template <int kVectors, typename Count>
class Accumulator {
 public:
  HWY_INLINE explicit Accumulator(Count count) : count_(count) { fill(splat(0.0F)); }

  HWY_INLINE void fill(Floats value) {
#pragma GCC unroll 16
    for (Floats& each : held_) each = value;
  }

  HWY_INLINE void load(const std::byte* source) {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) held_[i] = load_lanes<float>(source + i * kVectorBytes, count_);
  }

  template <typename Format>
  HWY_INLINE void load(const std::byte* source) {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) held_[i] = load_narrow<Format>(source + i * kLanes * 2, count_);
  }

  HWY_INLINE void store(std::byte* target) const {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) store_lanes<float>(held_[i], target + i * kVectorBytes, count_);
  }

  HWY_INLINE void stream(std::byte* target) const {
    if (kVectors == 1 || reinterpret_cast<uintptr_t>(target) % kCacheLine != 0) return store(target);
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) hn::Stream(held_[i], kFloats, reinterpret_cast<float*>(target) + i * kLanes);
  }

  template <typename Format>
  HWY_INLINE void store(std::byte* target) const {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) {
      if constexpr (std::is_same_v<Format, F16Codes>) {
        store_lanes<hwy::float16_t>(held_[i], target + i * kLanes * 2, count_);
      } else {
        store_lanes<uint16_t>(Format::nearest_even(held_[i]), target + i * kLanes * 2, count_);
      }
    }
  }

  template <typename Format>
  HWY_INLINE void round() {
#pragma GCC unroll 16
    for (Floats& each : held_) each = Format::widen(Format::nearest_even(each));
  }

  template <typename Format>
  HWY_INLINE void widen(const std::byte* source, bool repeats, std::byte* target) const {
    if (repeats) return store_lanes<float>(load_narrow<Format>(source, int64_t{1}), target, Whole());
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) {
      store_lanes<float>(load_narrow<Format>(source + i * kLanes * 2, count_), target + i * kVectorBytes, Whole());
    }
  }

  template <typename Op>
  HWY_INLINE void apply(const Op op) {
#pragma GCC unroll 16
    for (Floats& each : held_) each = op(each);
  }

  template <Function F, bool kSwaps = false>
  HWY_INLINE void combine(const std::byte* source) {
#pragma GCC unroll 16
    for (int i = 0; i < kVectors; ++i) {
      const Floats other = load_lanes<float>(source + i * kVectorBytes, count_);
      held_[i] = kSwaps ? Compute<F>()(other, held_[i]) : Compute<F>()(held_[i], other);
    }
  }

  template <Function F, bool kSwaps = false>
  HWY_INLINE void combine_spread(const std::byte* source) {
    const Floats other = splat(reference::load<float>(source));
#pragma GCC unroll 16
    for (Floats& each : held_) each = kSwaps ? Compute<F>()(other, each) : Compute<F>()(each, other);
  }

  HWY_INLINE void divide_spread(const std::byte* source) {
    const auto divisor = reference::load<float>(source);
    Ints exponents = splat(0);
#pragma GCC unroll 16
    for (const Floats& each : held_) exponents = hn::Or(exponents, DivideBy::exponent_of(each));
    if (HWY_UNLIKELY(!DivideBy::suits(divisor) || !DivideBy::suits(exponents))) return combine_spread<Div>(source);
    const DivideBy by{splat(divisor), splat(1 / divisor)};
#pragma GCC unroll 16
    for (Floats& each : held_) each = by.corrected(each);
  }

  HWY_INLINE void square() {
#pragma GCC unroll 16
    for (Floats& each : held_) each = hn::Mul(each, each);
  }

  HWY_INLINE void add_to(std::byte* partials, int64_t column) const {
    constexpr int kPartials = std::min<int>(kVectors, kReduceLanes / kLanes);
    partials += (column & (kReduceLanes - 1)) * 4;
#pragma GCC unroll 16
    for (int first = 0; first < kPartials; ++first, partials += kVectorBytes) {
      Floats sum = load_lanes<float>(partials, count_);
#pragma GCC unroll 4
      for (int i = first; i < kVectors; i += kPartials) sum = hn::Add(sum, held_[i]);
      store_lanes<float>(sum, partials, count_);
    }
  }

 private:
  std::array<Floats, kVectors> held_;
  Count count_;
};

HWY_INLINE void fetch(const Address& address, std::byte* const* addresses, int64_t row, int64_t column, int64_t count) {
  const auto start =
      reinterpret_cast<uintptr_t>(addresses[address.base]) + address.offset_bytes + row * address.row_bytes;
  const uintptr_t end = start + static_cast<uint64_t>((column + count) * address.step_bytes) / kFetchScale;
  for (uintptr_t at = start + static_cast<uint64_t>(column * address.step_bytes) / kFetchScale; at < end;
       at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 3);  // NOLINT(*-int-to-ptr)
  }
}

/// Runs the program on whole accumulators from `column` to `end`, and gives the column that it has reached.
template <int kVectors, typename Count>
HWY_NOINLINE int64_t run_along(const FusedProgram& program, std::byte* const* addresses, int64_t row, int64_t column,
                               int64_t end, Count count) {
  const std::span steps(program.steps, program.step_count);
  int64_t width = kVectors * kLanes;
  if constexpr (!std::is_same_v<Count, Whole>) width = count;
  Accumulator<kVectors, Count> held(count);
  for (; column + width <= end; column += width) {
    for (const Step& step : steps) {
      const Address& address = step.operand;
      const auto at = [&] { return address_of(address, addresses, row, column); };
      // clang-format off
      switch (step.action) {
        case Action::Load: held.load(at()); break;
        case Action::LoadSpread: held.fill(splat(reference::load<float>(at()))); break;
        case Action::LoadF16: held.template load<F16Codes>(at()); break;
        case Action::LoadBf16: held.template load<Bf16Codes>(at()); break;
        case Action::Store: held.store(at()); break;
        case Action::Stream: held.stream(at()); break;
        case Action::StoreF16: held.template store<F16Codes>(at()); break;
        case Action::StoreBf16: held.template store<Bf16Codes>(at()); break;
        case Action::RoundF16: held.template round<F16Codes>(); break;
        case Action::RoundBf16: held.template round<Bf16Codes>(); break;
        case Action::WidenF16:
          held.template widen<F16Codes>(at(), address.step_bytes == 0, addresses[program.scratch_base]); break;
        case Action::WidenBf16:
          held.template widen<Bf16Codes>(at(), address.step_bytes == 0, addresses[program.scratch_base]); break;
        case Action::Add: held.template combine<Add>(at()); break;
        case Action::AddSpread: held.template combine_spread<Add>(at()); break;
        case Action::Sub: held.template combine<Sub>(at()); break;
        case Action::SubSpread: held.template combine_spread<Sub>(at()); break;
        case Action::SubFrom: held.template combine<Sub, true>(at()); break;
        case Action::SubFromSpread: held.template combine_spread<Sub, true>(at()); break;
        case Action::Mul: held.template combine<Mul>(at()); break;
        case Action::MulSpread: held.template combine_spread<Mul>(at()); break;
        case Action::Div: held.template combine<Div>(at()); break;
        case Action::DivSpread: held.divide_spread(at()); break;
        case Action::DivFrom: held.template combine<Div, true>(at()); break;
        case Action::DivFromSpread: held.template combine_spread<Div, true>(at()); break;
        case Action::Min: held.template combine<Min>(at()); break;
        case Action::MinSpread: held.template combine_spread<Min>(at()); break;
        case Action::Max: held.template combine<Max>(at()); break;
        case Action::MaxSpread: held.template combine_spread<Max>(at()); break;
        case Action::Square: held.square(); break;
        case Action::Neg: held.apply(Compute<Neg>()); break;
        case Action::Abs: held.apply(Compute<Abs>()); break;
        case Action::Relu: held.apply(Compute<Relu>()); break;
        case Action::Recip: held.apply(Compute<Recip>()); break;
        case Action::Sqrt: held.apply(Compute<Sqrt>()); break;
        case Action::Rsqrt: held.apply(Call<rsqrt>()); break;
        case Action::Exp: held.apply(Call<exp>()); break;
        case Action::Sum: held.add_to(at(), column); break;
        case Action::Fetch: fetch(address, addresses, row, column, width); break;
        default: __builtin_unreachable();
      }
      // clang-format on
    }
  }
  return column;
}

void interpret(const FusedProgram& program, std::byte* const* addresses, int64_t rows, int64_t start, int64_t end) {
  const std::span sums(program.sums, program.sum_count);
  for (int64_t row = 0; row < rows; ++row) {
    for (const RowSum& sum : sums) {
      Accumulator<kReduceLanes / kLanes, Whole>(Whole()).store(address_of(sum.partials, addresses, 0, 0));
    }
    int64_t column = run_along<kMostVectors>(program, addresses, row, start, end, Whole());
    if (column < end) column = run_along<4>(program, addresses, row, column, end, Whole());
    while (column < end) column = run_along<1>(program, addresses, row, column, end, std::min(kLanes, end - column));
    for (const RowSum& sum : sums) {
      std::byte* total = address_of(sum.total, addresses, row, 0);
      const auto part = fold_row<Add, float>(address_of(sum.partials, addresses, 0, 0), kReduceLanes);
      reference::store(total, 0, start == 0 ? part : reference::load<float>(total) + part);
    }
  }
}

FusedKernel compile([[maybe_unused]] std::span<const Step> steps) {
#ifdef TILEWRIGHT_XBYAK
  return compile_for_x86(steps, kVectorBytes);
#else
  return nullptr;
#endif
}

/// Only on AMD's cores has one thread been seen to gain from it.
bool gains_by_streaming() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

void end_streams() {
#if HWY_ARCH_X86
  _mm_sfence();
#endif
}

constexpr FusedKernels kKernels = {interpret, compile, gains_by_streaming, end_streams};

}  // namespace
}  // namespace tilewright::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tilewright::simd {

template <>
const FusedKernels& table_of<FusedKernels, Isa::TILEWRIGHT_ISA>() {
  return HWY_NAMESPACE::kKernels;
}

}  // namespace tilewright::simd
