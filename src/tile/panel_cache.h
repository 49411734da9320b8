#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "tile/matmul.h"

namespace tilewright {

/// The packed right factors of one launch's products. Each row of a result's tiles meets the same ones again.
///
/// A factor is kept from its second use, since weights that are read once would only fill the memory. All launches
/// share one arena, and one that finds it taken keeps nothing.
class PanelCache {
 public:
  static constexpr size_t kCapacityBytes = size_t{96} << 20;

  PanelCache() = default;
  PanelCache(const PanelCache&) = delete;
  PanelCache& operator=(const PanelCache&) = delete;
  ~PanelCache();

  /// The right factor must not change while this cache lives. Any thread may call it.
  void multiply(const Product& product);

 private:
  using Key = std::array<int64_t, 8>;
  struct Entry {
    size_t last_seen = 0;  ///< What `seen_bytes_` then was.
    simd::Panels panels;
  };

  /// Gives room to fill, panels to use, or neither.
  simd::Panels find(const Key& key, size_t bytes);
  std::byte* allocate(size_t bytes);

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::byte* arena_ = nullptr;
  size_t used_bytes_ = 0;
  size_t touched_bytes_ = 0;
  size_t seen_bytes_ = 0;
  int64_t balance_ = 0;  ///< Uses of what is in the arena, less the entries that it took.
  int users_ = 0;        ///< Products that are reading or writing the arena.
  bool is_full_ = false;
};

}  // namespace tilewright
