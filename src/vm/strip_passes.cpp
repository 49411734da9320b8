// How a `StripPlan` divides its stages into passes, and what each of those keeps and fetches.

#include <algorithm>

#include "tile/walk.h"
#include "vm/strip_plan.h"

namespace tilewright::vm {
namespace {

// A smaller buffer is likely to be in cache already.
constexpr int64_t kMinFetchedBytes = 2 << 20;
constexpr int64_t kMostFetchedBytes = 16 << 10;

}  // namespace

/// The length of the stage's rows within a strip, or 0 if it cannot join a fused loop.
int64_t StripPlan::fused_columns(size_t stage) const {
  const Stage& work = stages_[stage];
  if (!work.fusible) return 0;
  // A lone op gains only by streaming, or if machine code spares it the trips that widen and narrow its floats.
  const bool spares_trips = work.fusible->min_columns == 1 && work.out.dtype != DType::F32;
  if (stages_.size() == 1 && !spares_trips && end_streams_ == nullptr) return 0;
  const Tile& box = work.fusible->sums() ? places_[work.places[0]].view : work.out;
  for (int axis = split_ + 1; axis < box.rank - 1; ++axis) {
    if (box.valid[axis] != 1) return 0;
  }
  const int64_t columns = splits_rows() ? rows_per_strip_ : box.valid[box.rank - 1];
  for (size_t k = 0; columns > 1 && k < work.inputs + (work.fusible->sums() ? 0 : 1); ++k) {
    const auto [address, dtype] = operand_of(work.places[k], columns);
    if (address.step_bytes != bytes_of(dtype) && (address.step_bytes != 0 || k == work.inputs)) return 0;
  }
  return columns;
}

FusedLoop::Operand StripPlan::operand_of(size_t place, int64_t columns) const {
  const View& view = places_[place].view;
  const int rank = rows().rank;
  const int64_t row_bytes = splits_rows() ? 0 : places_[place].row_step_bytes;
  // A row of one element has any step. This one lets a dense column be taken as a row.
  const int64_t step_bytes = columns > 1      ? stride_bytes(view, rank - 1, rank)
                             : row_bytes != 0 ? bytes_of(view.dtype)
                                              : 0;
  return {{place, 0, row_bytes, step_bytes}, view.dtype};
}

FusedLoop StripPlan::fuse(const Pass& pass) const {
  std::vector<FusedLoop::Member> members;
  for (const Stage& stage : std::span(stages_).subspan(pass.first, pass.end - pass.first)) {
    const size_t out = stage.places[stage.inputs];
    const int last_reader = places_[out].last_reader;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only such stages share a pass.
    members.push_back({*stage.fusible,
                       {},
                       operand_of(out, pass.columns),
                       last_reader < 0 || std::cmp_greater_equal(last_reader, pass.end),
                       places_[out].streams});
    for (size_t k = 0; k < stage.inputs; ++k)
      members.back().inputs.push_back(operand_of(stage.places[k], pass.columns));
  }
  return {members, pass.columns, places_.size()};
}

void StripPlan::plan_passes() {
  passes_.clear();
  fused_pairs_.clear();
  scratch_bytes_ = 0;
  for (size_t next = 0; next < stages_.size(); next = passes_.back().end) {
    Pass pass{.first = next, .end = next, .columns = fused_columns(next)};
    std::vector<size_t> used;
    std::vector<size_t> written;
    std::vector<size_t> sums;
    for (; pass.columns > 0 && pass.end < stages_.size() && fused_columns(pass.end) == pass.columns; ++pass.end) {
      const Stage& stage = stages_[pass.end];
      const auto places = std::span(stage.places).first(stage.inputs + 1);
      if (std::ranges::find_first_of(places, sums) != places.end()) break;
      // A sum is written at the end of its row, which is too late for a view that others may use.
      if (!stage.elementwise && places_[places.back()].outer != nullptr) break;
      used.insert(used.end(), places.begin(), places.end());
      written.push_back(places.back());
      if (!stage.elementwise) sums.push_back(places.back());
    }
    if (pass.end > pass.first) pass.loop = fuse(pass);
    const std::optional<Fusible>& first = stages_[next].fusible;
    if (!first || !pass.loop || pass.columns * (pass.loop->joins_rows() ? rows_per_strip_ : 1) < first->min_columns) {
      passes_.push_back({next, next + 1});
      continue;
    }
    for (const size_t write : written) {
      for (const size_t other : used) {
        const bool are_outer = places_[write].outer != nullptr && places_[other].outer != nullptr;
        const std::pair pair(write, other);
        if (are_outer && write != other && std::ranges::count(fused_pairs_, pair) == 0) fused_pairs_.push_back(pair);
      }
    }
    scratch_bytes_ = std::max(scratch_bytes_, pass.loop->scratch_bytes());
    passes_.push_back(std::move(pass));
  }
}

void StripPlan::plan_slots() {
  slots_ = 0;
  std::vector<int> free_slots;
  std::vector<const Place*> live;
  for (const Pass& pass : passes_) {
    const auto ends_here = [&](const Place* place) { return std::cmp_less(place->last_reader, pass.end); };
    for (const Stage& stage : std::span(stages_).subspan(pass.first, pass.end - pass.first)) {
      Place& result = places_[stage.places[stage.inputs]];
      if (result.last_reader < 0 || (pass.loop && stage.elementwise && ends_here(&result))) continue;
      if (free_slots.empty()) free_slots.push_back(slots_++);
      result.slot = free_slots.back();
      free_slots.pop_back();
      live.push_back(&result);
    }
    for (const Place* place : live) {
      if (ends_here(place)) free_slots.push_back(place->slot);
    }
    std::erase_if(live, ends_here);
  }
}

// Only the first and last passes touch main memory, so it would idle during the others. Each fused loop therefore
// asks for its share of the next strip. After the last strip, that is probably the next task's first.
void StripPlan::plan_fetches() {
  if (strip_bytes_ > 4 * kStripBytes) return;
  std::vector<simd::Address> fetched;
  int64_t row_bytes = 0;
  for (size_t index = 0; index < places_.size(); ++index) {
    const Place& place = places_[index];
    if (place.view.buffer == nullptr || place.view.buffer->bytes < kMinFetchedBytes || place.row_step_bytes == 0 ||
        place.streams) {
      continue;
    }
    const int64_t columns = valid_of(place.view).back();
    const auto [address, dtype] = operand_of(index, columns);
    if (columns == 1 || address.step_bytes != bytes_of(dtype)) continue;
    fetched.push_back(address);
    row_bytes += (splits_rows() ? 1 : columns) * address.step_bytes;
  }
  for (simd::Address ahead : fetched) {
    const Place& place = places_[ahead.base];
    // A single pass uses each row as it comes, so it fetches no more than L1 holds.
    const int64_t rows_ahead =
        passes_.size() == 1 ? std::clamp<int64_t>(kMostFetchedBytes / row_bytes, 1, rows_per_strip_) : rows_per_strip_;
    ahead.offset_bytes = rows_ahead * place.row_step_bytes;
    const auto share_of = [&](const Pass& pass) -> int64_t {
      return pass.loop && (splits_rows() || pass.columns == valid_of(place.view).back())
                 ? 2 + static_cast<int64_t>(pass.end - pass.first)
                 : 0;
    };
    int64_t whole = 0;
    for (const Pass& pass : passes_) whole += share_of(pass);
    int64_t done = 0;
    for (Pass& pass : passes_) {
      const int64_t share = share_of(pass);
      if (pass.loop && share > 0) pass.loop->fetch(ahead, done, done + share, whole);
      done += share;
    }
  }
}

}  // namespace tilewright::vm
