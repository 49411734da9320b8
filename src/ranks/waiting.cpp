#include "ranks/waiting.h"

#include <sched.h>

#include <optional>

#include "ir/diagnostic.h"

namespace tilewright::ranks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kBusySpin = 4us;
constexpr auto kYieldingSpin = 100us;
// Plain stores ring no bell, so a sleeper also wakes by itself, less and less often.
constexpr std::chrono::microseconds kShortestSleep = 200us;
constexpr std::chrono::microseconds kLongestSleep = 20ms;
constexpr auto kCheckInterval = 50ms;

int usable_cpus() {
  cpu_set_t cpus{};
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

}  // namespace

/// One thread's long wait.
class Waiting::Stall {
 public:
  Stall(Waiting& waiting, std::string description) : waiting_(waiting), description_(std::move(description)) {
    const std::scoped_lock lock(waiting_.mutex_);
    entry_ = waiting_.stalls_.insert(waiting_.stalls_.end(), 0);
    ++waiting_.board_.epoch;
  }
  ~Stall() {
    const std::scoped_lock lock(waiting_.mutex_);
    waiting_.stalls_.erase(entry_);
    waiting_.seat_.stuck_at = 0;
  }
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;

  /// The thread has looked, after `epoch` began, and cannot go on.
  void confirm(uint64_t epoch) {
    const std::scoped_lock lock(waiting_.mutex_);
    *entry_ = epoch;
    if (waiting_.seat_.stuck_at == epoch || std::ranges::count(waiting_.stalls_, epoch) < waiting_.threads_) return;
    waiting_.seat_.awaited.assign(description_);
    waiting_.seat_.stuck_at = epoch;
  }

 private:
  Waiting& waiting_;
  std::string description_;
  std::list<uint64_t>::iterator entry_;
};

Waiting::Waiting(Board& board, int rank)
    : board_(board), seat_(board.seats[rank]), has_own_cpu_(board.arrivals <= usable_cpus()) {}

void Waiting::add_threads(int change) {
  const std::scoped_lock lock(mutex_);
  threads_ += change;
  ++board_.epoch;
}

void Waiting::check_world() {
  processes_.look(board_);
  if (!board_.verdict_given) return;
  told_ = true;
  board_.check_verdict();
}

bool Waiting::has_bad_news() {
  processes_.look(board_);
  return board_.verdict_given && !told_;
}

void Waiting::until(const Awaited& awaited, const Poll& poll) {
  if (awaited.ready() || spin(awaited)) return;
  std::optional<Stall> stall;
  auto next_check = Clock::now() + kCheckInterval;
  for (auto sleep = kShortestSleep;; sleep = std::min(2 * sleep, kLongestSleep)) {
    const uint32_t armed = seat_.doorbell.arm();
    const uint64_t epoch = board_.epoch;
    if (awaited.ready()) return;
    if (board_.verdict_given || Clock::now() >= next_check) {
      next_check = Clock::now() + kCheckInterval;
      if (poll) poll();
      try {
        check_world();
        check_departures(awaited);
      } catch (const Fault&) {
        if (awaited.ready()) return;  // The rank did its part before it went.
        throw;
      }
      if (stall) {
        stall->confirm(epoch);
        check_deadlock(epoch);
      } else {
        stall.emplace(*this, awaited.describe());
      }
    }
    seat_.doorbell.sleep(armed, sleep);
  }
}

bool Waiting::spin(const Awaited& awaited) const {
  const auto start = Clock::now();
  for (auto now = start; now - start < kYieldingSpin; now = Clock::now()) {
    if (!has_own_cpu_ || now - start > kBusySpin) sched_yield();
    if (awaited.ready()) return true;
  }
  return false;
}

void Waiting::check_departures(const Awaited& awaited) const {
  for (int rank = 0; awaited.needs && rank < board_.ranks; ++rank) {
    if (board_.seats[rank].notice.presence == Presence::Left && awaited.needs(rank)) {
      throw Fault(
          concat("rank ", rank, " has finished, but rank ", &seat_ - board_.seats.data(), ' ', awaited.describe()),
          "every rank must make the same collective calls, and send all that its peers expect", Defect::Deadlock);
    }
  }
}

void Waiting::check_deadlock(uint64_t epoch) const {
  const auto has_left = [](const Seat& seat) { return seat.notice.presence == Presence::Left; };
  const std::span seats(board_.seats.data(), board_.ranks);
  // A rank on another host is never stuck on this board.
  if (!std::ranges::all_of(seats, [&](const Seat& seat) { return has_left(seat) || seat.stuck_at == epoch; })) return;
  if (board_.epoch != epoch) return;
  const auto state = [&](size_t rank) { return has_left(seats[rank]) ? "has finished" : seats[rank].awaited.view(); };
  std::string report = "deadlock: no rank can go on";
  for (size_t first = 0, last = 0; first < seats.size(); first = ++last) {
    while (last + 1 < seats.size() && state(last + 1) == state(first)) ++last;
    report += first == last ? concat("\n  rank ", first) : concat("\n  each of ranks ", first, " to ", last);
    report += concat(' ', state(first));
  }
  board_.give_verdict(report, "check that every wait has a rank that writes what it expects, at the same offset",
                      Defect::Deadlock);
}

}  // namespace tilewright::ranks
