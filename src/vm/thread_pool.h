#pragma once

#include <functional>

namespace tilewright::vm {

inline constexpr int kMaxThreads = 256;

/// Borrows threads from the process's pool, each of which calls `work` once. A forked child starts a new pool.
class Helpers {
 public:
  /// `work` does not throw.
  Helpers(int count, std::function<void()> work);
  /// Withdraws the offers that no thread has taken up, and waits for the rest to return.
  ~Helpers();
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;

 private:
  class Pool;

  Pool& pool_;
  std::function<void()> work_;
  int working_ = 0;
};

}  // namespace tilewright::vm
