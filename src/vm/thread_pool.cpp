#include "vm/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace tilewright::vm {

class Helpers::Pool {
 public:
  /// Never destroyed: its threads may outlive static destructors, and after a fork its lock may be held for good.
  static Pool& instance() {
    static std::atomic<Pool*> current = [] {
      pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
      return new Pool;
    }();
    return *current;
  }

  void offer(Helpers& helpers, int count) {
    const std::scoped_lock lock(mutex_);
    offers_.insert(offers_.end(), static_cast<size_t>(count), &helpers);
    while (threads_ < count && start_thread()) ++threads_;
    offered_.notify_all();
  }

  void withdraw(Helpers& helpers) {
    std::unique_lock lock(mutex_);
    std::erase(offers_, &helpers);
    returned_.wait(lock, [&] { return helpers.working_ == 0; });
  }

 private:
  /// A launch needs no helper to finish, so a refusal by the system only makes it slower.
  bool start_thread() {
    try {
      std::thread(&Pool::serve, this).detach();
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void serve() {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
    std::unique_lock lock(mutex_);
    while (true) {
      offered_.wait(lock, [&] { return !offers_.empty(); });
      Helpers& helpers = *offers_.front();
      offers_.pop_front();
      ++helpers.working_;
      lock.unlock();
      helpers.work_();
      lock.lock();
      --helpers.working_;
      returned_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable returned_;
  std::deque<Helpers*> offers_;
  int threads_ = 0;
};

Helpers::Helpers(int count, std::function<void()> work) : pool_(Pool::instance()), work_(std::move(work)) {
  pool_.offer(*this, count);
}

Helpers::~Helpers() { pool_.withdraw(*this); }

}  // namespace tilewright::vm
