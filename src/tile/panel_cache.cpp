#include "tile/panel_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <utility>

#include "chip/hardware.h"

namespace tilewright {
namespace {

// Below these, looking a factor up costs too much beside packing it, or the product waits for memory anyway.
constexpr size_t kMinKeptBytes = 32 << 10;
constexpr int64_t kMinKeptRows = 32;
constexpr size_t kMaxKeptFactors = 1 << 14;
constexpr int64_t kHugePageBytes = 2 << 20;

std::atomic<bool> is_arena_taken = false;

/// It outlives the launch, because fresh pages would cost as much as keeping the panels saves. Null if there is no
/// room.
std::byte* panel_arena() {
  static void* const arena = [] {
    void* made = std::aligned_alloc(kHugePageBytes, PanelCache::kCapacityBytes);
    if (made != nullptr) madvise(made, PanelCache::kCapacityBytes, MADV_HUGEPAGE);
    return made;
  }();
  return static_cast<std::byte*>(arena);
}

}  // namespace

PanelCache::~PanelCache() {
  if (arena_ == nullptr) return;
  // The system takes the pages back only if it runs short.
  madvise(arena_, rounded_up(static_cast<int64_t>(touched_bytes_), kHugePageBytes), MADV_FREE);
  is_arena_taken = false;
}

void PanelCache::multiply(const Product& product) {
  const Gemm& gemm = product.gemm;
  const bool can_keep = product.kernels != nullptr && product.kernels->panel_bytes != nullptr;
  const size_t bytes = can_keep && gemm.rows >= kMinKeptRows ? product.kernels->panel_bytes(gemm) : 0;
  if (bytes < kMinKeptBytes) return product.run();

  const Key key = {std::bit_cast<int64_t>(gemm.b.data),
                   gemm.b.row_stride,
                   gemm.b.column_stride,
                   gemm.columns,
                   gemm.depth,
                   gemm.run,
                   static_cast<int64_t>(gemm.a.dtype),
                   static_cast<int64_t>(gemm.b.dtype)};
  simd::Panels panels = find(key, bytes);
  if (panels.data == nullptr) return product.run();
  product.run(&panels);
  const std::scoped_lock lock(mutex_);
  --users_;
  if (const auto entry = entries_.find(key); entry != entries_.end() && entry->second.panels.data == panels.data) {
    entry->second.panels = panels;
  }
}

simd::Panels PanelCache::find(const Key& key, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() == kMaxKeptFactors) entries_.clear();
  seen_bytes_ += bytes;
  const auto [place, is_new] = entries_.try_emplace(key);
  Entry& entry = place->second;
  const size_t distance = seen_bytes_ - std::exchange(entry.last_seen, seen_bytes_);
  if (entry.panels.is_filled) {
    ++users_;
    ++balance_;
    return entry.panels;
  }
  // Room that is not filled is another thread's, or was for a factor that cannot be packed.
  if (is_new || distance > kCapacityBytes || entry.panels.data != nullptr) return {};
  std::byte* room = allocate(bytes);
  if (room == nullptr) return {};
  ++users_;
  --balance_;
  return entry.panels = {room};
}

/// A full arena is emptied once its users have finished, unless it has not paid for itself.
std::byte* PanelCache::allocate(size_t bytes) {
  if (arena_ == nullptr && !is_arena_taken.exchange(true)) arena_ = panel_arena();
  if (arena_ == nullptr) return nullptr;
  if (!is_full_ && used_bytes_ + bytes > kCapacityBytes) {
    if (balance_ <= 0) return nullptr;
    is_full_ = true;
    for (auto& [key, entry] : entries_) entry.panels = {};
  }
  if (is_full_) {
    if (users_ > 0) return nullptr;
    is_full_ = false;
    used_bytes_ = 0;
    balance_ = 0;
  }
  used_bytes_ += bytes;
  touched_bytes_ = std::max(touched_bytes_, used_bytes_);
  return arena_ + used_bytes_ - bytes;
}

}  // namespace tilewright
