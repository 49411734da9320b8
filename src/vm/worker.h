#pragma once

#include <memory>

#include "vm/scheduler.h"

namespace tilewright::vm {

/// One thread's part in a launch: it runs a block's cores, and does for them what concerns other cores.
class Worker : public Host {
 public:
  /// Runs the block's cores in turn until none can go on.
  Scheduler::Outcome run(Block& block);

  /// Runs pieces until none is left. A failure ends the launch.
  void take_pieces(Scheduler::Share& share) noexcept;

  void share(int64_t count, int64_t work_each, const std::function<void(int64_t)>& piece) override;
  void print(std::string_view text) override;
  std::mutex& atomics() override { return scheduler_.atomics_; }
  PanelCache& panel_cache() override { return scheduler_.panel_cache_; }

  /// Hands over a task that has a slot in the window.
  void detach(Job job);
  void set_cross_flag(Block& block, Role role, CrossScope scope, int64_t id);
  // Each of these leaves the core waiting, if it must.
  void await_barrier(Block& block, Role role, CoreSet cores);
  void await_turn(Block& block, Role role);

 protected:
  Worker(Scheduler& scheduler, bool on_calling_thread, bool signals_across_blocks);

  void checkpoint() override;
  static bool can_run(const CoreSlot& slot) { return slot.core != nullptr && slot.wait == Wait::Nothing; }

  Scheduler& scheduler_;

 private:
  virtual std::unique_ptr<ScheduledCore> start_leader(Block& block) = 0;
  /// Runs one core until it finishes or waits. False if it only yields.
  virtual bool run_slot(Block& block, Role role) = 0;

  static void release_within(Block& block);
  [[nodiscard]] bool waits_only_on_itself(const Block& block) const;

  bool on_calling_thread_;
  bool signals_across_blocks_;
};

}  // namespace tilewright::vm
