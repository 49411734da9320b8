#include "profile/global_memory.h"

#include <algorithm>
#include <utility>

#include "profile/durations.h"

namespace tilewright::profile {
namespace {

constexpr int64_t kPageLines = 1024;
constexpr int64_t kDrainAlignment = 32;
constexpr double kRecentAge = 1.0 / 8;

double serve(double& free_ns, double start_ns, double duration_ns) {
  return free_ns = std::max(free_ns, start_ns) + duration_ns;
}

}  // namespace

GlobalMemory::Line& GlobalMemory::line_at(int64_t index) {
  const auto page = static_cast<size_t>(index) / kPageLines;
  if (pages_.size() <= page) pages_.resize(page + 1);
  if (pages_[page].empty()) pages_[page].resize(kPageLines);
  return pages_[page][static_cast<size_t>(index) % kPageLines];
}

GlobalMemory::Lookup GlobalMemory::look_up(const Site& site, const Amount& amount) {
  const bool is_one_run = amount.pitch_bytes == amount.width;
  const int64_t runs = is_one_run ? std::min(amount.rows, 1) : amount.rows;
  const int64_t bytes = is_one_run ? int64_t{amount.rows} * amount.width : amount.width;
  const auto within_burst = static_cast<int64_t>(costs_.burst_bytes) - 1;
  const double share_of_l2 = kL2LineBytes / costs_.l2_bytes;
  const auto now = static_cast<float>(used_lines_);
  double used_lines = 0;
  Lookup found;
  fetched_.clear();
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t first = amount.address + (run * amount.pitch_bytes);
    const int64_t last = first + bytes - 1;
    found.burst_bytes += static_cast<double>((last | within_burst) + 1 - (first & ~within_burst));
    double worst = 0;
    for (int64_t index = first / kL2LineBytes; index <= last / kL2LineBytes; ++index) {
      Line& line = line_at(index);
      const double age = line.used < 0 ? 1 : std::min(1.0, (now - line.used) * share_of_l2);
      const double miss = std::max(0.0, (2 * age) - 1);
      found.first_uses += line.used < 0 ? 1 : 0;
      if (site.duty == Duty::Load) found.read_back += std::exchange(line.is_result, false) ? 1 : 0;
      line.is_result |= line.used < 0 && site.writes_argument;
      found.lines += 1;
      found.missed += miss;
      found.arrival_ns = std::max<double>(found.arrival_ns, line.arrival_ns);
      worst = std::max(worst, miss);
      used_lines += std::min(1.0, age / kRecentAge);
      line.used = now;
      if (miss > 0) fetched_.push_back(&line);
    }
    found.missed_runs += worst;
  }
  used_lines_ += used_lines;
  filled_lines_ += found.missed;
  return found;
}

GlobalMemory::Outcome GlobalMemory::transfer(const Site& site, const Amount& amount, double start_ns) {
  const double bytes = static_cast<double>(amount.rows) * amount.width;
  if (site.duty == Duty::Remote) {
    const double free_ns = start_ns + (bytes / costs_.miss_bytes_per_cycle / costs_.clock_ghz);
    return {free_ns, free_ns + ((costs_.hit_cycles + costs_.miss_cycles) / costs_.clock_ghz), 0};
  }
  const Lookup found = look_up(site, amount);
  const bool reads = site.duty == Duty::Load;
  const double miss_share = reads && found.lines > 0 ? found.missed / found.lines : 0;
  const double port_bytes = bytes + (costs_.burst_waste * (found.burst_bytes - bytes));

  double cycles = port_bytes / costs_.write_bytes_per_cycle;
  if (reads) {
    cycles =
        port_bytes * ((miss_share / costs_.miss_bytes_per_cycle) + ((1 - miss_share) / costs_.hit_bytes_per_cycle));
  } else if (site.duty == Duty::Drain) {
    cycles = std::max(cycles + costs_.drain_cycles, cycles_of(site, amount, costs_).busy);
    if (amount.pitch_bytes % kDrainAlignment != 0) cycles *= costs_.unaligned_drain;
  }
  const double alone_ns = start_ns + (cycles / costs_.clock_ghz);
  double free_ns = std::max(alone_ns, serve(l2_free_ns_, start_ns, port_bytes / costs_.l2_bytes_per_ns));

  // A write stays in L2, and holds nobody up until L2 is full. A temporary need never leave it.
  const bool is_full = filled_lines_ * kL2LineBytes > costs_.l2_bytes;
  const double line_bytes = found.missed * kL2LineBytes;
  if (reads || site.writes_argument) compulsory_bytes_ += (found.first_uses - found.read_back) * kL2LineBytes;
  if (reads || site.writes_argument || is_full) moved_bytes_ += line_bytes - (found.read_back * kL2LineBytes);
  if ((reads || is_full) && found.missed > 0) {
    const double memory_bytes = line_bytes + (found.missed_runs * costs_.memory_run_bytes);
    const double served_ns = serve(memory_free_ns_, start_ns, memory_bytes / costs_.memory_bytes_per_ns);
    // A transfer that nearly always hits seldom joins the queue.
    const double chance = std::min(1.0, found.missed);
    free_ns += chance * std::max(0.0, served_ns - free_ns);
  }
  double end_ns = free_ns + ((costs_.hit_cycles + (miss_share * costs_.miss_cycles)) / costs_.clock_ghz);
  if (reads) {
    for (Line* line : fetched_) line->arrival_ns = static_cast<float>(end_ns);
    // Another core may have asked first, and still be waiting.
    end_ns = std::max(end_ns, found.arrival_ns);
  }
  return {free_ns, end_ns, free_ns - alone_ns};
}

}  // namespace tilewright::profile
