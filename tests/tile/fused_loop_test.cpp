#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "numeric/scalar.h"
#include "reference/kernel.h"
#include "simd/fused.h"
#include "simd/isa.h"

namespace tilewright::simd {
namespace {

/// Random steps. Each operand is a buffer of its own, with guard elements after every row.
class RandomLoop {
 public:
  static constexpr int64_t kRows = 3;

  RandomLoop(uint64_t seed, int64_t columns) : random_(seed), columns_(columns) {
    buffers_.push_back({DType::U8, std::vector<std::byte>(kAccumulatorBytes)});
    add(Action::Load);
    for (uint64_t left = 1 + random_() % 8; left > 0; --left) {
      add(static_cast<Action>(random_() % (static_cast<int>(Action::Fetch) + 1)));
    }
    add(Action::Store);
  }

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }

  /// What every buffer but the scratch holds afterwards, with all NaNs made alike.
  [[nodiscard]] std::vector<int64_t> results_of(FusedKernel kernel) const {
    std::vector<Buffer> buffers = buffers_;
    std::vector<std::byte*> addresses(buffers.size());
    std::ranges::transform(buffers, addresses.begin(), [](Buffer& each) { return each.bytes.data(); });
    for (int64_t start = 0; start < columns_; start += kReduceRun) {
      kernel({steps_.data(), steps_.size(), sums_.data(), sums_.size(), 0}, addresses.data(), kRows, start,
             std::min(columns_, start + kReduceRun));
    }
    std::vector<int64_t> results;
    for (const auto& [dtype, bytes] : buffers) {
      for (size_t at = 0; dtype != DType::U8 && at < bytes.size(); at += bytes_of(dtype)) {
        const Scalar value = load_scalar(&bytes[at], dtype);
        results.push_back(std::isnan(value.real()) ? -1 : value.bits);
      }
    }
    return results;
  }

 private:
  struct Buffer {
    DType dtype;
    std::vector<std::byte> bytes;
  };

  void add(Action action) {
    using enum Action;
    const auto is_among = [&](std::initializer_list<Action> all) { return std::ranges::count(all, action) > 0; };
    const DType dtype = is_among({LoadF16, StoreF16, WidenF16})      ? DType::F16
                        : is_among({LoadBf16, StoreBf16, WidenBf16}) ? DType::BF16
                                                                     : DType::F32;
    const bool is_spread = is_among({LoadSpread, AddSpread, SubSpread, SubFromSpread, MulSpread, DivSpread,
                                     DivFromSpread, MinSpread, MaxSpread}) ||
                           (widens(action) && random_() % 2 == 0);
    if (action == Sum) {
      buffers_.push_back({DType::U8, std::vector<std::byte>(kReduceLanes * sizeof(float))});
      const Address partials = {buffers_.size() - 1};
      sums_.push_back({partials, operand(dtype, true)});
      steps_.push_back({action, partials});
    } else {
      steps_.push_back({action, has_operand(action) ? operand(dtype, is_spread) : Address()});
    }
    if (widens(action)) steps_.push_back({is_spread ? DivSpread : SubFrom, {0}});
  }

  Address operand(DType dtype, bool is_spread) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const std::array special = {0.0,  -0.0,  kInfinity, -kInfinity, std::nan(""), 1e-41,   3e38,   65519.0,
                                85.9, -85.9, 88.5,      -87.5,      -103.5,       0x1p-32, 0x1p32, 0x1p-70};
    const int64_t size = bytes_of(dtype);
    const int64_t pitch = is_spread ? 1 : columns_ + 3;
    const uint64_t rarity = is_spread ? 5 : 200;
    Buffer& buffer = buffers_.emplace_back(Buffer{dtype, std::vector<std::byte>(kRows * pitch * size)});
    for (int64_t i = 0; i < kRows * pitch; ++i) {
      const double value =
          random_() % rarity == 0 ? special[random_() % special.size()] : std::normal_distribution(0.0, 4.0)(random_);
      store_scalar(&buffer.bytes[i * size], dtype, convert(Scalar::from_real(value), DType::F64, dtype));
    }
    return {buffers_.size() - 1, 0, pitch * size, is_spread ? 0 : size};
  }

  std::mt19937_64 random_;
  int64_t columns_;
  std::vector<Buffer> buffers_;
  std::vector<Step> steps_;
  std::vector<RowSum> sums_;
};

TEST(FusedLoop, MachineCodeGivesTheBitsOfTheInterpreter) {
  constexpr std::array<int64_t, 8> kWidths = {1, 7, 8, 25, 64, 219, 256, 1105};
  int compared = 0;
  for (const auto isa : supported_isas()) {
    const auto* kernels = table_for<FusedKernels>(isa);
    if (kernels == nullptr || kernels->compile == nullptr || kernels->compile({}) == nullptr) continue;
    for (uint64_t seed = 0; seed < 400; ++seed, ++compared) {
      const RandomLoop loop(seed, kWidths[seed % kWidths.size()]);
      ASSERT_EQ(loop.results_of(kernels->compile(loop.steps())), loop.results_of(kernels->interpret))
          << isa << ", seed " << seed;
    }
  }
  if (compared == 0) GTEST_SKIP() << "this build compiles no loops";
}

}  // namespace
}  // namespace tilewright::simd
