#include "simd/x86/loop_cache.h"

#include <pthread.h>

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "simd/x86/loop_writer.h"

namespace tilewright::simd {
namespace {

constexpr size_t kMaxLoops = 4096;

struct LoopCache {
  /// Never destroyed, since its code may be running. After a fork its lock may be held for good.
  static LoopCache& instance() {
    static std::atomic<LoopCache*> current = [] {
      pthread_atfork(nullptr, nullptr, [] { current = new LoopCache; });
      return new LoopCache;
    }();
    return *current;
  }

  std::mutex mutex;
  std::map<std::vector<int64_t>, std::shared_ptr<const void>> loops;
};

}  // namespace

FusedKernel compile_for_x86(std::span<const Step> steps, int vector_bytes) {
  std::vector<int64_t> key;
  key.reserve(steps.size() + 1);
  key.push_back(vector_bytes);
  for (const Step& step : steps) key.push_back(step.operand.step_bytes * 256 + static_cast<int>(step.action));
  auto& [mutex, loops] = LoopCache::instance();
  const std::scoped_lock lock(mutex);
  auto found = loops.find(key);
  if (found == loops.end()) {
    if (loops.size() == kMaxLoops) return nullptr;
    found = loops.emplace(key, write_loop(steps, vector_bytes)).first;
  }
  return reinterpret_cast<FusedKernel>(const_cast<void*>(found->second.get()));
}

}  // namespace tilewright::simd
