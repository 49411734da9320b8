#include "vm/strip_plan.h"

#include <algorithm>

#include "ir/row_group.h"
#include "numeric/fault.h"
#include "tile/scratch.h"
#include "tile/walk.h"

namespace tilewright::vm {
namespace {

// An output this large would only push the inputs out of the caches.
constexpr int64_t kMinUncachedBytes = 8 << 20;
constexpr int64_t kLineBytes = 64;
constexpr size_t kMaxPlaces = RowGroup::kMaxOps * (kMaxInputs + 1) + 1;

int64_t row_bytes(const Tile& tile, int first_axis) {
  return product(valid_of(tile).subspan(std::clamp(first_axis, 0, tile.rank))) * bytes_of(tile.dtype);
}

/// Whether both views give each row the same bytes or fewer, so that only the order within a row matters.
bool keep_to_the_same_rows(const View& first, const View& second, int row_axes) {
  if (first.data != second.data || first.rank != second.rank) return false;
  for (const View* view : {&first, &second}) {
    int64_t span = bytes_of(view->dtype);
    for (int axis = view->rank - 1; axis >= 0; --axis) {
      const int64_t stride = view->stride_elems[axis] * bytes_of(view->dtype);
      const bool agree =
          first.shape[axis] == second.shape[axis] && stride == first.stride_elems[axis] * bytes_of(first.dtype);
      if (axis < row_axes && (!agree || (view->valid[axis] > 1 && stride < span))) return false;
      span += (view->valid[axis] - 1) * stride;
    }
  }
  return true;
}

bool same_layout(const Tile& first, const Tile& second) {
  bool same = true;
  for (int axis = 0; axis < first.rank; ++axis) {
    same &= first.shape[axis] == second.shape[axis] && first.valid[axis] == second.valid[axis] &&
            first.stride_elems[axis] == second.stride_elems[axis];
  }
  return same;
}

}  // namespace

bool StripPlan::prepare(const Chain& chain, Core& core, Host& host) {
  try {
    if (chain_ != &chain || !follow(core)) {
      chain_ = nullptr;
      is_feasible_ = lay_out_chain(chain, core, core.code);
      chain_ = &chain;
      follow(core);
    }
    if (!is_feasible_ || !admit(core)) return false;
    for (Place& place : places_) {
      if (place.maker == nullptr) continue;
      if (place.last_reader >= 0) {
        core.views[place.maker->result].valid = place.view.valid;
        continue;
      }
      const bool global = place.maker->site->result.space == Space::Global;
      core.owners[place.maker->result] = allocate(place.view, core, global, false);
      core.views[place.maker->result] = place.view;
      define_padding(place.view, host.poison);
    }
  } catch (const Fault&) {
    return false;
  }
  return true;
}

bool StripPlan::lay_out_chain(const Chain& chain, const Core& core, const Code& code) {
  places_.clear();
  stages_.clear();
  end_streams_ = nullptr;
  for (const Link& link : chain.links) {
    if (!add_stage(link, core, code)) return false;
    const Tile& out = stages_.back().out;
    for (int axis = 0; axis < chain.row_axes; ++axis) {
      if (out.shape[axis] != rows().shape[axis] || out.valid[axis] != rows().valid[axis]) return false;
    }
  }
  choose_strips(chain.row_axes);
  for (Place& place : places_) place.row_step_bytes = stride_bytes(place.view, split_, rows().rank);
  for (Stage& stage : stages_) {
    Parts parts;
    cut(stage, rows_per_strip_, parts);
    stage.call = stage.op->as_call({parts.inputs.data(), stage.inputs}, parts.tiles[stage.inputs]);
  }
  plan_passes();
  plan_slots();
  plan_fetches();
  for (Pass& pass : passes_) {
    if (pass.loop) pass.loop->compile();
  }
  return true;
}

bool StripPlan::add_stage(const Link& link, const Core& core, const Code& code) {
  const Instruction& instruction = code.instructions[link.instruction];
  const Site& site = *instruction.site;
  Stage stage{&site, site.tile_op.get(), link.fusible, site.info->has(kElementwise), site.operands.size()};
  for (size_t k = 0; k < stage.inputs; ++k) {
    const Stage* source = link.sources[k] < 0 ? nullptr : &stages_[link.sources[k]];
    stage.places[k] = source != nullptr ? source->places[source->inputs] : place_of(site.operands[k], core);
  }
  stage.places[stage.inputs] = site.into.is_view ? place_of(site.into, core) : places_.size();
  if (!site.into.is_view) {
    places_.push_back({{{nullptr, site.result.dtype, site.result.rank()}}, nullptr, &instruction, link.last_reader});
  }
  std::array<const Tile*, kMaxInputs> inputs{};
  for (size_t k = 0; k < stage.inputs; ++k) inputs[k] = &places_[stage.places[k]].view;
  Place& written = places_[stage.places[stage.inputs]];
  written.written = true;
  written.streams = link.writes_output && link.fusible && link.fusible->kernels->gains_by_streaming() &&
                    written.view.dtype == DType::F32 && written.view.buffer->bytes >= kMinUncachedBytes;
  if (written.streams) end_streams_ = link.fusible->kernels->end_streams;
  stage.out = written.view;
  stage.op->measure({inputs.data(), stage.inputs}, stage.out, site.into.is_view);
  if (!site.into.is_view) {
    lay_out(stage.out, link.last_reader >= 0 ? valid_of(stage.out) : shape_of(stage.out));
    written.view = {stage.out};
  }
  stages_.push_back(stage);
  return product(valid_of(stage.out)) != 0;
}

size_t StripPlan::place_of(const Register& outer, const Core& core) {
  size_t index = 0;
  for (; index < places_.size(); ++index) {
    const Register* known = places_[index].outer;
    if (known != nullptr && known->is_view == outer.is_view && known->index == outer.index) break;
  }
  if (index == places_.size()) {
    places_.push_back({outer.is_view ? core.views[outer.index] : View{{nullptr, outer.dtype}}, &outer});
  }
  ++places_[index].uses;
  return index;
}

/// The axis is the outermost whose rows are small enough.
void StripPlan::choose_strips(int row_axes) {
  const int64_t wanted = stages_.size() == 1 ? kBatchBytes : kStripBytes;
  int64_t widest = 0;
  for (split_ = 0;; ++split_) {
    widest = 0;
    for (const Stage& stage : stages_) {
      const int64_t read = stage.elementwise ? 0 : row_bytes(places_[stage.places[0]].view, split_ + 1);
      widest = std::max({widest, read, row_bytes(stage.out, split_ + 1)});
    }
    if (widest <= wanted || split_ + 1 == row_axes) break;
  }
  rows_per_strip_ = std::clamp<int64_t>(wanted / widest, 1, rows().valid[split_]);
  strips_per_line_ = (rows().valid[split_] + rows_per_strip_ - 1) / rows_per_strip_;
  strips_ = product(valid_of(rows()).first(split_)) * strips_per_line_;
  strip_bytes_ = (rows_per_strip_ * widest + kLineBytes - 1) / kLineBytes * kLineBytes;
  strips_per_batch_ = std::clamp<int64_t>(kBatchBytes / strip_bytes_, 1, strips_);
}

void StripPlan::cut(const Stage& stage, int64_t height, Parts& parts) const {
  for (size_t k = 0; k <= stage.inputs; ++k) {
    Tile& part = parts.tiles[k] = k < stage.inputs ? places_[stage.places[k]].view : stage.out;
    if (k < stage.inputs) parts.inputs[k] = &part;
    for (int axis = 0; axis <= split_; ++axis) {
      narrow(part, axis - (rows().rank - part.rank), 0, axis == split_ ? height : 1);
    }
  }
}

/// Takes the addresses and scalars that the core has now. False if a layout has changed.
bool StripPlan::follow(const Core& core) {
  for (Place& place : places_) {
    if (place.outer == nullptr) continue;
    if (place.outer->is_view) {
      const View& view = core.views[place.outer->index];
      if (!same_layout(view, place.view)) return false;
      place.view.data = view.data;
      place.view.buffer = view.buffer;
      place.view.overhang = view.overhang;
    } else {
      place.view.data = reinterpret_cast<std::byte*>(&place.scalar);
      store_scalar(place.view.data, place.view.dtype, core.scalars[place.outer->index]);
    }
  }
  return true;
}

bool StripPlan::admit(Core& core) {
  for (Place& place : places_) {
    if (place.outer == nullptr || !place.outer->is_view) continue;
    place.range = accessed_range(place.view, {});
    if (place.range.empty() || announce(core, place.view, place.range, place.written) != Stop::None) return false;
  }
  return rows_are_independent();
}

bool StripPlan::rows_are_independent() const {
  const auto overlap = [](const Place& write, const Place& other) {
    return write.range.overlaps(other.range) &&
           Patch(write.view, write.range, true).conflicts_with(Patch(other.view, other.range, false));
  };
  for (const Stage& stage : stages_) {
    const Place& write = places_[stage.places[stage.inputs]];
    for (size_t k = 0; write.outer != nullptr && k < stage.inputs; ++k) {
      const Place& read = places_[stage.places[k]];
      if (!(stage.elementwise && same_elements(write.view, read.view)) && overlap(write, read)) return false;
    }
  }
  for (const auto& [write, other] : fused_pairs_) {
    if (!same_elements(places_[write].view, places_[other].view) && overlap(places_[write], places_[other]))
      return false;
  }
  // A single strip keeps the order of the ops.
  if (strips_ == 1) return true;
  for (const Place& write : places_) {
    if (!write.written || write.outer == nullptr) continue;
    for (const Place& other : places_) {
      if (!write.range.overlaps(other.range) || (&other == &write && write.uses == 1)) continue;
      if (!keep_to_the_same_rows(write.view, other.view, chain_->row_axes) && overlap(write, other)) return false;
    }
  }
  return true;
}

void StripPlan::run(Host& host) const {
  const int64_t work = strips_per_batch_ * strip_bytes_ / 4 * std::ssize(stages_);
  if (strips_per_batch_ == strips_) {
    host.charge(work);
    if (end_streams_ != nullptr) host.end_streams = end_streams_;
    return run_strips(0, strips_);
  }
  host.publish();
  host.share((strips_ + strips_per_batch_ - 1) / strips_per_batch_, work, [&](int64_t batch) {
    run_strips(batch * strips_per_batch_, std::min(strips_, (batch + 1) * strips_per_batch_));
    if (end_streams_ != nullptr) end_streams_();
  });
}

void StripPlan::run_strips(int64_t first, int64_t last) const {
  const Scratch slots(static_cast<size_t>(slots_ * strip_bytes_ + scratch_bytes_));
  std::array<std::byte*, kMaxPlaces> addresses;
  addresses[places_.size()] = slots.data() + slots_ * strip_bytes_;
  while (first < last) {
    Extents start;
    int64_t line = first == 0 ? 0 : first / strips_per_line_;
    start[split_] = (first - line * strips_per_line_) * rows_per_strip_;
    for (int axis = split_ - 1; axis >= 0; line /= rows().valid[axis--]) start[axis] = line % rows().valid[axis];
    for (size_t i = 0; i < places_.size(); ++i) {
      const Place& place = places_[i];
      addresses[i] = place.last_reader >= 0 ? slots.data() + place.slot * strip_bytes_ : place.view.data;
      for (int axis = 0; place.last_reader < 0 && axis <= split_; ++axis) {
        addresses[i] += start[axis] * stride_bytes(place.view, axis, rows().rank);
      }
    }
    for (int64_t left = rows().valid[split_] - start[split_];; left -= rows_per_strip_) {
      run_strip(addresses.data(), std::min(left, rows_per_strip_));
      if (++first == last || left <= rows_per_strip_) break;
      for (size_t i = 0; i < places_.size(); ++i) {
        if (places_[i].last_reader < 0) addresses[i] += rows_per_strip_ * places_[i].row_step_bytes;
      }
    }
  }
}

void StripPlan::run_strip(std::byte* const* addresses, int64_t height) const {
  for (const Pass& pass : passes_) {
    if (pass.loop) {
      pass.loop->run(addresses, splits_rows() ? 1 : height, splits_rows() ? height : pass.columns);
      continue;
    }
    const Stage& stage = stages_[pass.first];
    try {
      run_stage(stage, addresses, height);
    } catch (const Fault& fault) {
      throw Error({stage.site->location, fault.what(), fault.hint, {}, fault.defect});
    }
  }
}

void StripPlan::run_stage(const Stage& stage, std::byte* const* addresses, int64_t height) const {
  if (stage.call.kernel != nullptr && height == rows_per_strip_) {
    auto block = stage.call.block;
    for (size_t k = 0; k < stage.inputs; ++k) block.in[k].data = addresses[stage.places[k]];
    block.out.data = addresses[stage.places[stage.inputs]];
    return stage.call.kernel(block);
  }
  Parts parts;
  cut(stage, height, parts);
  for (size_t k = 0; k <= stage.inputs; ++k) parts.tiles[k].data = addresses[stage.places[k]];
  stage.op->run({parts.inputs.data(), stage.inputs}, parts.tiles[stage.inputs]);
}

}  // namespace tilewright::vm
