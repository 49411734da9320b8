#include "tile/panel_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

namespace tilewright {
namespace {

// Kernels that only pretend, so that a factor can fill much of the arena without any arithmetic.
constexpr size_t kFactorBytes = PanelCache::kCapacityBytes / 4;
std::atomic<int> packings;
std::atomic<int> wrong_panels;

void mark_or_test_panels(const Gemm& problem, std::byte* /*workspace*/, simd::Panels* kept) {
  if (kept != nullptr && kept->is_filled) {
    wrong_panels += kept->data[0] != *problem.b.data ? 1 : 0;
    return;
  }
  ++packings;
  if (kept == nullptr) return;
  kept->data[0] = *problem.b.data;
  kept->is_filled = true;
}

constexpr simd::GemmKernels kMarkingKernels = {mark_or_test_panels, 0, [](const Gemm&) { return kFactorBytes; }};

class PanelCacheTest : public testing::Test {
 protected:
  PanelCacheTest() {
    packings = wrong_panels = 0;
    for (size_t i = 0; i < factors_.size(); ++i) factors_[i] = static_cast<std::byte>(i);
  }

  void multiply(PanelCache& cache, size_t factor) {
    cache.multiply({{.b = {&factors_[factor]}, .rows = 128, .columns = 1, .depth = 1}, &kMarkingKernels});
  }

 private:
  std::array<std::byte, 64> factors_{};
};

TEST_F(PanelCacheTest, PacksAFactorTwiceHoweverOftenItIsUsed) {
  PanelCache cache;
  for (size_t turn = 0; turn < 30; ++turn) multiply(cache, turn % 3);
  EXPECT_EQ(packings, 6);
  EXPECT_EQ(wrong_panels, 0);
}

TEST_F(PanelCacheTest, MakesRoomForLaterFactors) {
  PanelCache cache;
  for (size_t turn = 0; turn < 200; ++turn) multiply(cache, turn / 10);
  EXPECT_EQ(packings, 40);
  EXPECT_EQ(wrong_panels, 0);
}

TEST_F(PanelCacheTest, ASecondLaunchAtOnceKeepsNothing) {
  PanelCache first;
  PanelCache second;
  for (size_t turn = 0; turn < 10; ++turn) {
    multiply(first, 1);
    multiply(second, 2);
  }
  EXPECT_EQ(packings, 12);
  EXPECT_EQ(wrong_panels, 0);
}

TEST_F(PanelCacheTest, ThreadsNeverMeetAnotherFactorsPanels) {
  PanelCache cache;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t turn = 0; turn < 20000; ++turn) multiply(cache, turn / 20 % 64);
    });
  }
  threads.clear();
  EXPECT_EQ(wrong_panels, 0);
}

}  // namespace
}  // namespace tilewright
