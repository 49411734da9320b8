#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "vm/footprint.h"
#include "vm/frame.h"
#include "vm/pending_products.h"
#include "vm/spin_watch.h"
#include "vm/task_window.h"

namespace tilewright::ranks {
class Rank;
}

namespace tilewright::vm {

/// A dry run of a task, which follows its control flow and addresses but computes nothing.
struct DryRun {
  Footprint footprint;
  int64_t work = 0;   ///< About how many elements it would process.
  int64_t steps = 0;  ///< How many ops and iterations it took to find that out.
};

/// What the scheduler knows of a core, whatever kind of code it runs.
class ScheduledCore {
 public:
  virtual ~ScheduledCore() = default;

  /// The line at which it has stopped, and then the calls that lead there.
  [[nodiscard]] virtual std::vector<Location> lines() const = 0;
  /// It is released from the flag, barrier, signal or fork at which it stopped.
  virtual void pass() = 0;
  /// While it waits for a signal: whether that has come, and what it is.
  [[nodiscard]] virtual bool is_signalled() const = 0;
  [[nodiscard]] virtual std::string awaited_signal() const = 0;

  SpinWatch watch;
  bool has_turn = false;  ///< It may do its next atomic add.
};

/// A core that runs register code.
struct Core final : Frame, ScheduledCore {
  explicit Core(const Code& compiled) : Frame(compiled), code(compiled) {}

  [[nodiscard]] const Instruction& instruction() const { return code.instructions[pc]; }
  [[nodiscard]] std::vector<Location> lines() const override { return {instruction().site->location}; }
  void pass() override { pc = instruction().site->info->has(kForks) ? instruction().target : pc + 1; }
  [[nodiscard]] bool is_signalled() const override;
  [[nodiscard]] std::string awaited_signal() const override;

  const Code& code;
  const TaskWindow* window = nullptr;  ///< Set on the launching core if it may detach tasks.
  DryRun* dry_run = nullptr;           ///< Set for a dry run.
};

class StripPlan;

/// The thread that a core is running on.
class Host {
 public:
  Host(bool poisons, ranks::Rank* member) : poison(poisons), rank(member) {}
  virtual ~Host() = default;

  /// Counts work before it is done, in elements, and calls `checkpoint` every few tens of microseconds.
  void charge(int64_t work) {
    fuel_ -= work;
    if (fuel_ >= 0) [[likely]]
      return;
    fuel_ = kWorkPerCheckpoint;
    checkpoint();
  }

  /// Calls `piece` once for each number below `count`, on this thread and any that are idle.
  virtual void share(int64_t count, int64_t work_each, const std::function<void(int64_t)>& piece) = 0;
  virtual void print(std::string_view text) = 0;
  /// Held during an atomic add, and during a load that could be polling for one.
  virtual std::mutex& atomics() = 0;
  virtual PanelCache& panel_cache() = 0;

  /// Makes all that the running core has done visible to other threads.
  void publish() {
    products.finish();
    if (end_streams != nullptr) std::exchange(end_streams, nullptr)();
  }

  const bool poison;
  ranks::Rank* const rank;  ///< Null unless the launch is bound to one.
  /// The plans of the chains that it ran last, by the low bits of their numbers.
  std::array<std::shared_ptr<StripPlan>, 64> strip_plans;
  PendingProducts products;
  void (*end_streams)() = nullptr;  ///< Set while stores that went round the caches may not have landed.

 private:
  static constexpr int64_t kWorkPerCheckpoint = 1 << 17;

  /// Throws to stop the core.
  virtual void checkpoint() = 0;

  int64_t fuel_ = kWorkPerCheckpoint;
};

/// Why a core gave up its thread. Unless it finished, `pc` is at the instruction that is yet to complete.
enum class Stop : uint8_t {
  None,
  Finished,
  Scheduler,  ///< The instruction concerns other cores.
  PipeFlag,   ///< It waits for a flag that only it could have raised.
  Turn,       ///< It needs `has_turn`.
  Conflict,   ///< A detached task is using the memory that it needs.
  Signal,     ///< It is at an `await` that does not hold yet.
  Spinning,
  Polling,
  Opaque,  ///< A dry run cannot go on without real values, or is not worth it.
};

/// Runs a core until it stops. Throws `Error` at the instruction that failed.
Stop run_core(Core& core, Host& host);

}  // namespace tilewright::vm
