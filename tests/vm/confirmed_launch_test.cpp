#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "ir/parser.h"
#include "vm/executable.h"

namespace tilewright {
namespace {

constexpr std::string_view kAddsProducts = R"(tilewright-ir 2
kernel @adds_products(%a: global<512x128xf32>, %b: global<128x128xf32>, %c: global<512x128xf32>) {
  blocks 16 (%block) {
    %row = mul %block, 32
    %left: global<32x128xf32> = slice %a, %row, 0, 32, 128, 32, 128
    %sums: global<32x128xf32> = slice %c, %row, 0, 32, 128, 32, 128
    matmul %left, %b, true into %sums
  }
}
)";

class ConfirmedLaunch : public testing::TestWithParam<int> {
 protected:
  /// The verdict comes late, so that other threads have written by then.
  void launch(const std::function<bool()>& verdict) {
    const auto matrix = [](std::vector<float>& values, int64_t rows) {
      return ArrayArgument{{reinterpret_cast<std::byte*>(values.data()), DType::F32, 2, {rows, 128}, {128, 1}}};
    };
    const auto confirm = [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return verdict();
    };
    Executable(*parse_kernel(kAddsProducts, "adds_products.tw"))
        .run(std::array<Argument, 3>{matrix(ones_, 512), matrix(ones_, 128), matrix(sums, 512)},
             {.threads = GetParam(), .confirm = confirm});
  }

  std::vector<float> sums = std::vector<float>(size_t{512} * 128, 5);

 private:
  std::vector<float> ones_ = std::vector<float>(sums.size(), 1);
};

TEST_P(ConfirmedLaunch, RunsOnce) {
  launch([] { return true; });
  EXPECT_THAT(sums, testing::Each(133));
}

TEST_P(ConfirmedLaunch, LeavesNoTraceIfItIsNotWanted) {
  launch([] { return false; });
  EXPECT_THAT(sums, testing::Each(5));
}

TEST_P(ConfirmedLaunch, LeavesNoTraceIfItIsInterrupted) {
  EXPECT_THROW(launch([]() -> bool { throw std::runtime_error("interrupted"); }), std::runtime_error);
  EXPECT_THAT(sums, testing::Each(5));
}

INSTANTIATE_TEST_SUITE_P(Threads, ConfirmedLaunch, testing::Values(1, 2, 4));

}  // namespace
}  // namespace tilewright
