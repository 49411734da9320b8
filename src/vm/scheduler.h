#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "vm/block.h"
#include "vm/executable.h"
#include "vm/task_order.h"
#include "vm/thread_pool.h"

namespace tilewright::vm {

class Scheduler;
class Worker;

/// The code of one launch: register code, or a C++ kernel.
class Workload {
 public:
  virtual ~Workload() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Where some core was a moment ago.
  [[nodiscard]] virtual Location latest_location() const = 0;
  virtual std::unique_ptr<Worker> make_worker(Scheduler& scheduler, bool on_calling_thread) = 0;

  /// Set if the kernel's top level may detach tasks.
  std::unique_ptr<TaskWindow> window;
  /// Set if later tasks may overtake one that waits for another rank.
  std::unique_ptr<TaskOrder> order;
};

/// No more blocks than this may wait for each other at once.
inline constexpr size_t kMaxWaitingBlocks = 4096;

/// Shares the blocks of one launch among threads. A block starts only when a thread has nothing else to run, so
/// few exist at once unless they wait for each other. When none is running and none can go on, that is a deadlock,
/// unless another rank may yet help.
class Scheduler {
 public:
  Scheduler(Workload& workload, const RunOptions& run_options);

  /// Runs the blocks of `job`, and all that they launch. Rethrows the first failure.
  void run(Job job);

 private:
  friend class Worker;
  friend class CodeWorker;
  using Lock = std::unique_lock<std::mutex>;

  /// How a block came off its thread.
  enum class Outcome : uint8_t { Finished, Parked, Yielded };

  /// Pieces of one large op, which idle threads help with.
  struct Share {
    const std::function<void(int64_t)>* piece;
    int64_t count;
    int64_t work_each;
    std::atomic<int64_t> next = 0;
    int helpers = 0;
  };

  void work(bool on_calling_thread) noexcept;
  void fail(std::exception_ptr error);
  void poll_if_due();
  Progress progress();
  void recruit();
  bool start_and_confirm();

  // All of these need the lock.
  void submit(Job job);
  void start(std::vector<TaskOrder::Released> tasks);
  Block* next_block(Lock& lock, Worker& worker, bool on_calling_thread);
  bool help(Lock& lock, Worker& worker);
  Block* pick();
  Block* start_block(bool others_are_stuck);
  Block* claim(std::list<Block>& from, Block& block);
  void retire(Block& block, Outcome outcome);
  void pass_turn_over_pollers(const Block& poller);
  void finish(Job& job);
  void wake(Block& block);
  bool try_resume(Block& block);
  bool try_resume(Block& block, Role role);
  void break_stall(Lock& lock, bool on_calling_thread);
  [[nodiscard]] const ScheduledCore* core_awaiting_peers() const;
  void await_peers(const ScheduledCore& core, const std::vector<const Block*>& stuck);

  Workload& workload_;
  const RunOptions& options_;
  const int threads_;
  std::mutex atomics_;
  PanelCache panel_cache_;
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<bool> over_ = false;
  std::atomic<bool> wants_helpers_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr error_;
  std::list<Share*> shares_;
  std::list<Job> jobs_;
  std::list<Block> running_;
  std::list<Block> ready_;
  std::list<Block> yielded_;
  std::list<Block> parked_;
  int64_t yields_ = 0;
  int idle_threads_ = 0;
  bool calling_thread_summoned_ = false;  ///< Only that thread waits for other ranks, since it also polls.
  std::optional<Helpers> helpers_;
};

}  // namespace tilewright::vm
