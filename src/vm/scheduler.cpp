#include "vm/scheduler.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "ranks/rank.h"
#include "vm/deadlock.h"
#include "vm/signals.h"
#include "vm/worker.h"

namespace tilewright::vm {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 50ms;
// How often an idle thread looks at the memory that parked cores spin on.
constexpr auto kParkedInterval = 200us;
// More than any chip runs at once. Beyond it, a block starts only when the others are stuck.
constexpr size_t kUsualLiveBlocks = 128;
constexpr int64_t kYieldsPerExtraBlock = 256;
// A block that has yielded this often, after some 50,000 iterations, is taken to be waiting.
constexpr int kPollsOfAWaiter = 32;

/// Atomic adds commit in block order, so that their rounding does not depend on the threads.
bool has_turn(const Block* block) {
  // A detached task follows every earlier one that touches the same memory.
  for (; block != nullptr; block = block->job->slot == 0 ? block->job->parent : nullptr) {
    if (block->job->live.begin()->second != block) return false;
  }
  return true;
}

/// Lets a core of this block do the atomic add that it is waiting to do, if there is one.
bool grant_turn(const Block& block) {
  const auto* slot = std::ranges::find(block.slots, Wait::Turn, &CoreSlot::wait);
  if (slot != block.slots.end()) slot->core->has_turn = true;
  return slot != block.slots.end();
}

}  // namespace

Scheduler::Scheduler(Workload& workload, const RunOptions& run_options)
    : workload_(workload), options_(run_options), threads_(std::clamp(run_options.threads, 1, kMaxThreads)) {}

void Scheduler::run(Job job) {
  submit(std::move(job));
  if (options_.confirm && !start_and_confirm()) return;
  work(true);
  helpers_.reset();
  if (error_) std::rethrow_exception(error_);
}

/// If the launch is not wanted, the helpers have stopped by the time that this returns, and their errors count for
/// nothing.
bool Scheduler::start_and_confirm() {
  const auto stop_helpers = [&] {
    fail(nullptr);
    helpers_.reset();
  };
  wants_helpers_ = true;
  recruit();
  try {
    if (options_.confirm()) return true;
  } catch (...) {
    stop_helpers();
    throw;
  }
  stop_helpers();
  return false;
}

void Scheduler::work(bool on_calling_thread) noexcept {
  try {
    const std::unique_ptr<Worker> worker = workload_.make_worker(*this, on_calling_thread);
    Lock lock(mutex_);
    while (Block* block = next_block(lock, *worker, on_calling_thread)) {
      lock.unlock();
      const Outcome outcome = worker->run(*block);
      lock.lock();
      retire(*block, outcome);
    }
  } catch (...) {
    fail(std::current_exception());
  }
}

void Scheduler::fail(std::exception_ptr error) {
  const Lock lock(mutex_);
  if (!error_) error_ = std::move(error);
  over_ = true;
  changed_.notify_all();
}

void Scheduler::poll_if_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_) return;
  const bool first = next_poll_.time_since_epoch().count() == 0;
  next_poll_ = now + kPollInterval;
  if (first) return;
  if (options_.poll) options_.poll(progress());
  if (options_.rank != nullptr) options_.rank->waiting().check_world();
}

Progress Scheduler::progress() {
  const Location location = workload_.latest_location();
  const Lock lock(mutex_);
  const auto job = std::ranges::find_if(jobs_, [](const Job& each) { return each.count > 1; });
  return job != jobs_.end() ? Progress{location, job->started - std::ssize(job->live), job->count} : Progress{location};
}

void Scheduler::recruit() {
  if (!helpers_ && wants_helpers_) helpers_.emplace(threads_ - 1, [this] { work(false); });
}

void Scheduler::submit(Job job) {
  if (threads_ > 1 && (job.count > 1 || job.slot != 0)) wants_helpers_ = true;
  jobs_.push_back(std::move(job));
  if (idle_threads_ > 0) changed_.notify_all();
}

void Scheduler::start(std::vector<TaskOrder::Released> tasks) {
  for (TaskOrder::Released& task : tasks) {
    const auto release_dependents = [this, node = task.node] { start(workload_.order->finish(node)); };
    submit({.prepared = std::move(task.core), .on_finish = release_dependents});
  }
}

bool Scheduler::help(Lock& lock, Worker& worker) {
  const auto open = std::ranges::find_if(shares_, [](const Share* share) { return share->next < share->count; });
  if (open == shares_.end()) return false;
  Share& share = **open;
  ++share.helpers;
  lock.unlock();
  worker.take_pieces(share);
  lock.lock();
  --share.helpers;
  changed_.notify_all();
  return true;
}

Block* Scheduler::next_block(Lock& lock, Worker& worker, bool on_calling_thread) {
  while (!over_) {
    if (Block* block = pick()) return block;
    if (help(lock, worker)) continue;
    if (running_.empty()) {
      break_stall(lock, on_calling_thread);
      continue;
    }
    const bool spinners = std::ranges::any_of(parked_, [](const Block& block) {
      return std::ranges::any_of(
          block.slots, [](const CoreSlot& slot) { return slot.wait == Wait::Memory || slot.wait == Wait::Signal; });
    });
    ++idle_threads_;
    changed_.wait_for(lock, spinners ? kParkedInterval : kPollInterval);
    --idle_threads_;
    if (on_calling_thread) {
      lock.unlock();
      poll_if_due();
      lock.lock();
    }
  }
  return nullptr;
}

Block* Scheduler::pick() {
  if (!ready_.empty()) return claim(ready_, ready_.front());
  if (Block* block = start_block(false)) return block;
  for (auto block = parked_.begin(); block != parked_.end();) wake(*block++);
  if (!ready_.empty()) return claim(ready_, ready_.front());
  const bool stuck = yielded_.empty() ? running_.empty() : ++yields_ % kYieldsPerExtraBlock == 0;
  if (Block* block = stuck ? start_block(true) : nullptr) return block;
  return yielded_.empty() ? nullptr : claim(yielded_, yielded_.front());
}

Block* Scheduler::start_block(bool others_are_stuck) {
  const size_t max_live = others_are_stuck ? kMaxWaitingBlocks : kUsualLiveBlocks;
  const auto job = std::ranges::find_if(jobs_, [&](const Job& candidate) {
    const bool is_ready = candidate.follows == 0 && (candidate.trails == 0 || others_are_stuck);
    return is_ready && candidate.started < candidate.count && candidate.live.size() < max_live;
  });
  if (job == jobs_.end()) return nullptr;
  job->trails = 0;
  Block& block = running_.emplace_back();
  block.position = std::prev(running_.end());
  block.job = &*job;
  block.index = job->started++;
  job->live.emplace_hint(job->live.end(), block.index, &block);
  return &block;
}

Block* Scheduler::claim(std::list<Block>& from, Block& block) {
  running_.splice(running_.end(), from, block.position);
  return &block;
}

void Scheduler::retire(Block& block, Outcome outcome) {
  if (outcome == Outcome::Yielded) {
    yielded_.splice(yielded_.end(), running_, block.position);
    block.polls = std::min(block.polls + 1, kPollsOfAWaiter);
    if (block.polls == kPollsOfAWaiter) pass_turn_over_pollers(block);
    try_resume(block);  // Its other cores may be what the polling one waits for.
  } else if (outcome == Outcome::Parked) {
    parked_.splice(parked_.end(), running_, block.position);
    block.parked = true;
    block.polls = 0;
    wake(block);  // What it waits for may have happened since it looked.
  } else {
    Job& job = *block.job;
    job.live.erase(block.index);
    running_.erase(block.position);
    if (!job.live.empty()) wake(*job.live.begin()->second);
    if (job.live.empty() && job.started == job.count) finish(job);
  }
}

// Polling is never proved to be a stall, so the add that pollers wait for would otherwise wait for them.
void Scheduler::pass_turn_over_pollers(const Block& poller) {
  const auto& live = poller.job->live;
  for (auto next = live.begin(); next != live.end(); ++next) {
    Block& block = *next->second;
    if ((block.parked || &block == &poller) && grant_turn(block)) {
      // Each must show that it still polls before it is passed over again.
      for (auto earlier = live.begin(); earlier != next; ++earlier) {
        earlier->second->polls = std::min(earlier->second->polls, kPollsOfAWaiter - 1);
      }
      wake(block);
      return;
    }
    if (!block.parked && block.polls < kPollsOfAWaiter) return;
  }
}

void Scheduler::finish(Job& job) {
  if (job.on_finish) job.on_finish();
  Block* parent = job.parent;
  const TaskWindow::Slots slot = job.slot;
  jobs_.remove_if([&](const Job& each) { return &each == &job; });
  if (slot != 0) {
    workload_.window->close(slot);
    for (Job& other : jobs_) {
      other.follows &= ~slot;
      other.trails &= ~slot;
    }
  }
  if (parent != nullptr) {
    if (slot == 0) parent->awaits_job = false;
    wake(*parent);
  }
  if (jobs_.empty()) over_ = true;
  if (idle_threads_ > 0) changed_.notify_all();
}

void Scheduler::wake(Block& block) {
  if (!block.parked || !try_resume(block)) return;
  block.parked = false;
  ready_.splice(ready_.end(), parked_, block.position);
  if (idle_threads_ > 0 && ready_.size() > 1) changed_.notify_one();
}

bool Scheduler::try_resume(Block& block) {
  bool resumed = false;
  for (const Role role : {kLeader, kCube, kLane0, kLane1}) {
    CoreSlot& slot = block.slots[role];
    if (slot.core != nullptr && try_resume(block, role)) {
      slot.wait = Wait::Nothing;
      resumed = true;
    }
  }
  return resumed;
}

bool Scheduler::try_resume(Block& block, Role role) {
  const CoreSlot& slot = block.slots[role];
  ScheduledCore& core = *slot.core;
  const auto pass = [&](bool passes) {
    if (passes) core.pass();
    return passes;
  };
  switch (slot.wait) {
    case Wait::Nothing:
      return true;
    case Wait::CrossFlag:
      return pass(take_kind_release(block, role, slot.awaited));
    case Wait::Barrier:
      return pass(block.job->barriers[static_cast<size_t>(slot.cores)].rounds > slot.awaited);
    case Wait::Turn:
      return core.has_turn = core.has_turn || has_turn(&block);
    case Wait::Memory:
      if (!core.watch.disturbed()) return false;
      core.watch.reset();
      return true;
    case Wait::Signal:
      return pass(core.is_signalled());
    case Wait::Blocks:
      return pass(!block.awaits_job);
    case Wait::Tasks:
      return std::popcount(workload_.window->pending()) <= slot.awaited;
    case Wait::Order:
      return workload_.order->resume();
    default:
      return false;
  }
}

const ScheduledCore* Scheduler::core_awaiting_peers() const {
  if (options_.rank == nullptr) return nullptr;
  const std::span<const std::byte> shared = options_.rank->shared_memory();
  const auto begin = reinterpret_cast<uintptr_t>(shared.data());
  for (const Block& block : parked_) {
    for (const CoreSlot& slot : block.slots) {
      const bool spins = slot.wait == Wait::Memory && slot.core->watch.depends_on({begin, begin + shared.size()});
      if (spins || slot.wait == Wait::Signal) return slot.core.get();
    }
  }
  return nullptr;
}

// The lock is kept throughout, so that no other thread runs a core while the rank counts as stuck.
void Scheduler::await_peers(const ScheduledCore& core, const std::vector<const Block*>& stuck) {
  const auto ready = [&] {
    for (auto block = parked_.begin(); block != parked_.end();) wake(*block++);
    return !ready_.empty();
  };
  const Location location = core.lines()[0];
  const auto poll = [&] {
    if (options_.poll) options_.poll({location});
  };
  try {
    ranks::Awaited awaited{ready, [&] { return describe_stall(workload_.name(), stuck); }};
    if (workload_.order && workload_.order->can_go_ahead()) awaited.last_resort = [&] { workload_.order->go_ahead(); };
    options_.rank->waiting().until(awaited, poll);
  } catch (const Fault& fault) {
    throw Error({location, fault.what(), fault.hint, {}, fault.defect});
  }
}

void Scheduler::break_stall(Lock& lock, bool on_calling_thread) {
  std::vector<const Block*> stuck;
  stuck.reserve(parked_.size());
  for (const Block& block : parked_) stuck.push_back(&block);
  std::ranges::stable_sort(stuck, {}, &Block::index);
  // The blocks whose turn comes first are themselves waiting, so the next in order goes ahead.
  for (const Block* block : stuck) {
    if (grant_turn(*block)) return;
  }
  if (const ScheduledCore* core = core_awaiting_peers()) {
    if (on_calling_thread) {
      calling_thread_summoned_ = false;
      await_peers(*core, stuck);
      return;
    }
    if (!std::exchange(calling_thread_summoned_, true)) changed_.notify_all();
    ++idle_threads_;
    changed_.wait_for(lock, kPollInterval);
    --idle_threads_;
    return;
  }
  Diagnostic diagnostic = describe_deadlock(stuck);
  if (std::ranges::any_of(jobs_, [](const Job& job) { return job.live.size() >= kMaxWaitingBlocks; })) {
    diagnostic.hint = fmt::format("at most {} blocks can wait for each other; launch fewer", kMaxWaitingBlocks);
  }
  throw Error(std::move(diagnostic));
}

}  // namespace tilewright::vm
