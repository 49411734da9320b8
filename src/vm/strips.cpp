#include "vm/strips.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>
#include <vector>

#include "numeric/fault.h"
#include "tile/scratch.h"
#include "vm/operands.h"

namespace tilewright::vm {
namespace {

// A few strips fit in the first-level cache together.
constexpr int64_t kStripBytes = 8 << 10;
// What a thread takes at a time, and also the strip of a lone op, which has nothing to keep in cache.
constexpr int64_t kBatchBytes = 256 << 10;
constexpr int64_t kMinChainBytes = 32 << 10;
// A smaller buffer is likely to be in cache already.
constexpr int64_t kMinStreamedBytes = 2 << 20;
constexpr uintptr_t kLineBytes = 64;
// Holds the plan of the longest chain, so that running one allocates nothing.
constexpr size_t kPlanBytes = 128 << 10;

/// An op with its whole operands. The last of `views` is what it writes.
struct Stage {
  Stage() {}  // NOLINT(*-equals-default): a defaulted one would zero all the views first.

  const TileOp* op = nullptr;
  size_t inputs = 0;
  bool elementwise = false;
  std::array<View, kMaxInputs + 1> views;
  std::array<int, kMaxInputs + 1> slots{};  ///< -1 for memory outside the chain.
  std::array<Scalar, kMaxInputs> scalars;
};

struct Access {
  const View* view;
  Patch patch;
  size_t stage;
};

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

/// A view that the strips go through in the order of its addresses.
struct Stream {
  const View* view;
  uintptr_t strip_bytes;
  uintptr_t lines_per_stage;
};

/// One strip of each view of a stage.
using Parts = std::array<Tile, kMaxInputs + 1>;

class StripRun {
 public:
  StripRun(const Chain& chain, Core& core, Host& host)
      : chain_(chain), core_(core), host_(host), stages_(chain.links.size(), &memory_) {
    accesses_.reserve(2 * stages_.size());
  }

  bool prepare() {
    try {
      for (size_t i = 0; i < stages_.size(); ++i) {
        if (!measure(i)) return false;
      }
      if (!is_large() || !rows_are_independent()) return false;
      for (size_t i = 0; i < stages_.size(); ++i) bind_result(i);
    } catch (const Fault&) {
      return false;
    }
    choose_strips();
    find_streams();
    return true;
  }

  void run() {
    const int64_t strips = product(valid_of(rows()).first(split_)) * strips_per_line_;
    const int64_t per_batch = std::max<int64_t>(1, kBatchBytes / strip_bytes_);
    const int64_t work = std::min(per_batch, strips) * strip_bytes_ / 4 * std::ssize(stages_);
    host_.share((strips + per_batch - 1) / per_batch, work,
                [&](int64_t batch) { run_strips(batch * per_batch, std::min(strips, (batch + 1) * per_batch)); });
  }

 private:
  [[nodiscard]] const Instruction& instruction(size_t i) const {
    return host_.code.instructions[chain_.links[i].instruction];
  }
  [[nodiscard]] const Tile& rows() const { return stages_[0].views[stages_[0].inputs]; }

  bool measure(size_t i) {
    const Site& site = *instruction(i).site;
    const Link& link = chain_.links[i];
    Stage& stage = stages_[i];
    stage.op = site.tile_op.get();
    stage.inputs = site.operands.size();
    stage.elementwise = site.info->has(kElementwise);
    stage.slots.fill(-1);
    View& out = stage.views[stage.inputs];
    if (site.into.is_view) {
      out = core_.views[site.into.index];
    } else {
      out.dtype = site.result.dtype;
      out.rank = site.result.rank();
    }
    const Operands operands(site, core_);
    stage.op->measure(operands.tiles(), out, site.into.is_view);
    for (int axis = 0; axis < chain_.row_axes; ++axis) {
      if (out.shape[axis] != rows().shape[axis] || out.valid[axis] != rows().valid[axis]) return false;
    }
    if (product(valid_of(out)) == 0) return false;
    for (size_t k = 0; k < stage.inputs; ++k) {
      View& input = stage.views[k];
      if (operands.view(k) == nullptr) {
        input.dtype = site.operands[k].dtype;
        input.data = reinterpret_cast<std::byte*>(&stage.scalars[k]);
        store_scalar(input.data, input.dtype, core_.scalars[site.operands[k].index]);
      } else {
        input = *operands.view(k);
        if (link.sources[k] < 0 && !note_access(input, i, false)) return false;
      }
    }
    if (!site.into.is_view) core_.views[instruction(i).result] = out;
    return !site.into.is_view || note_access(out, i, true);
  }

  bool note_access(const View& view, size_t stage, bool writes) {
    const ByteRange range = accessed_range(view, {});
    accesses_.push_back({&view, Patch(view, range, writes), stage});
    return !range.empty() && announce(core_, view, range, writes) == Stop::None;
  }

  [[nodiscard]] bool is_large() const {
    return std::ranges::any_of(stages_, [](const Stage& stage) {
      return std::max(row_bytes(stage.views[0], 0), row_bytes(stage.views[stage.inputs], 0)) >= kMinChainBytes;
    });
  }

  [[nodiscard]] bool rows_are_independent() const {
    for (const Access& write : accesses_) {
      if (!write.patch.written) continue;
      for (const Access& other : accesses_) {
        if (&other == &write || !write.patch.conflicts_with(other.patch)) continue;
        if (!keep_to_the_same_rows(*write.view, *other.view, chain_.row_axes)) return false;
        const bool in_place = stages_[write.stage].elementwise && same_elements(*write.view, *other.view);
        if (other.stage == write.stage && !in_place) return false;
      }
    }
    return true;
  }

  /// Makes room for a result, whole or in strips, and points the op at the results before it.
  void bind_result(size_t i) {
    const Site& site = *instruction(i).site;
    const Link& link = chain_.links[i];
    Stage& stage = stages_[i];
    for (size_t k = 0; k < stage.inputs; ++k) {
      if (link.sources[k] < 0) continue;
      const Stage& source = stages_[link.sources[k]];
      stage.views[k] = source.views[source.inputs];
      stage.slots[k] = source.slots[source.inputs];
    }
    View& out = stage.views[stage.inputs];
    stage.slots[stage.inputs] = link.slot;
    if (site.into.is_view) return;
    if (link.slot >= 0) {
      lay_out(out, valid_of(out));
      return;
    }
    core_.owners[instruction(i).result] = allocate(out, core_, site.result.space == Space::Global, false);
    core_.views[instruction(i).result] = out;
    define_padding(out, host_.poison);
  }

  /// A strip is some rows along one axis, the outermost whose rows are small enough, at one index of those before.
  void choose_strips() {
    const int64_t wanted = stages_.size() == 1 ? kBatchBytes : kStripBytes;
    int64_t widest = 0;
    for (split_ = 0;; ++split_) {
      widest = 0;
      for (const Stage& stage : stages_) {
        const Tile& first = stage.views[0];
        widest = std::max({widest, row_bytes(stage.views[stage.inputs], split_ + 1),
                           stage.elementwise ? 0 : row_bytes(first, split_ + 1)});
      }
      if (widest <= wanted || split_ + 1 == chain_.row_axes) break;
    }
    rows_per_strip_ = std::clamp<int64_t>(wanted / widest, 1, rows().valid[split_]);
    strips_per_line_ = (rows().valid[split_] + rows_per_strip_ - 1) / rows_per_strip_;
    constexpr auto kAlignment = static_cast<int64_t>(Scratch::kAlignment);
    strip_bytes_ = (rows_per_strip_ * widest + kAlignment - 1) / kAlignment * kAlignment;
  }

  void find_streams() {
    if (stages_.size() == 1 || strip_bytes_ > kStripBytes) return;
    for (const Access& access : accesses_) {
      const View& view = *access.view;
      const auto same = [&](const Stream& known) { return known.view->data == view.data; };
      if (view.rank != rows().rank || view.buffer->bytes < kMinStreamedBytes || std::ranges::any_of(streams_, same))
        continue;
      const int64_t bytes = row_bytes(view, split_ + 1);
      if (view.shape[split_] > 1 && view.stride_elems[split_] * bytes_of(view.dtype) == bytes) {
        const auto strip = static_cast<uintptr_t>(bytes * rows_per_strip_);
        streams_.push_back({&view, strip, (strip / kLineBytes / stages_.size()) + 1});
      }
    }
  }

  /// How far into a view the strip that begins at these rows lies.
  [[nodiscard]] int64_t offset_of(const Tile& tile, const Extents& start) const {
    const int missing = rows().rank - tile.rank;
    int64_t elements = 0;
    for (int axis = 0; axis + missing <= split_; ++axis) {
      if (tile.shape[axis] > 1) elements += start[axis + missing] * tile.stride_elems[axis];
    }
    return elements * bytes_of(tile.dtype);
  }

  /// Only the first and last ops of a chain touch main memory, so it would idle during the others. Each op therefore
  /// asks for its share of the next strip. After the last strip, that is likely where the next task begins.
  /// Unless this is inlined, GCC takes it to have no effect and drops the call.
  [[gnu::always_inline]] void prefetch(const Extents& start, size_t stage) const {
    for (const auto& [view, bytes, lines_per_stage] : streams_) {
      const uintptr_t next = reinterpret_cast<uintptr_t>(view->data + offset_of(*view, start)) + bytes;
      for (uintptr_t line = stage * lines_per_stage; line < (stage + 1) * lines_per_stage; ++line) {
        __builtin_prefetch(reinterpret_cast<const void*>(next + (line * kLineBytes)), 0, 2);  // NOLINT(*-int-to-ptr)
      }
    }
  }

  /// Gives each view of each op the shape of a strip.
  void cut(Parts* parts, int64_t height, std::byte* slots) const {
    for (const Stage& stage : stages_) {
      for (size_t k = 0; k <= stage.inputs; ++k) {
        Tile& part = *new (&(*parts)[k]) Tile(stage.views[k]);
        if (stage.slots[k] >= 0) part.data = slots + (stage.slots[k] * strip_bytes_);
        for (int axis = 0; axis <= split_; ++axis) {
          narrow(part, axis - (rows().rank - part.rank), 0, axis == split_ ? height : 1);
        }
      }
      ++parts;
    }
  }

  void run_strips(int64_t first, int64_t last) const {
    const Scratch slots(static_cast<size_t>(chain_.slots * strip_bytes_));
    const Scratch all_parts(stages_.size() * sizeof(Parts));
    int64_t cut_height = 0;
    for (int64_t strip = first; strip < last; ++strip) {
      Extents start;
      start[split_] = strip % strips_per_line_ * rows_per_strip_;
      int64_t line = strip / strips_per_line_;
      for (int axis = split_ - 1; axis >= 0; --axis) {
        start[axis] = line % rows().valid[axis];
        line /= rows().valid[axis];
      }
      const int64_t height = std::min(rows_per_strip_, rows().valid[split_] - start[split_]);
      if (std::exchange(cut_height, height) != height) cut(all_parts.as<Parts>(), height, slots.data());
      for (size_t i = 0; i < stages_.size(); ++i) {
        const Stage& stage = stages_[i];
        Parts& parts = all_parts.as<Parts>()[i];
        std::array<const Tile*, kMaxInputs + 1> inputs{};
        for (size_t k = 0; k <= stage.inputs; ++k) {
          if (stage.slots[k] < 0) parts[k].data = stage.views[k].data + offset_of(stage.views[k], start);
          inputs[k] = &parts[k];
        }
        prefetch(start, i);
        stage.op->run({inputs.data(), stage.inputs}, parts[stage.inputs]);
      }
    }
  }

  const Chain& chain_;
  Core& core_;
  Host& host_;
  Scratch scratch_{kPlanBytes};
  std::pmr::monotonic_buffer_resource memory_{scratch_.data(), kPlanBytes};
  std::pmr::vector<Stage> stages_;
  std::pmr::vector<Access> accesses_{&memory_};
  std::pmr::vector<Stream> streams_{&memory_};
  int split_ = 0;
  int64_t rows_per_strip_ = 1;
  int64_t strips_per_line_ = 1;
  int64_t strip_bytes_ = 0;
};

}  // namespace

bool is_worth_strips(const RowGroup& group) {
  return group.widest_bytes() >= (group.size() > 1 ? kMinChainBytes : 2 * kBatchBytes);
}

Chain plan_chain(const RowGroup& group, const LastUses& last_uses) {
  const std::vector<const Op*>& ops = group.members();
  Chain chain{.links = std::vector<Link>(ops.size()), .row_axes = group.row_axes()};
  const auto link_of = [&](const Value* value) {
    const auto found = std::ranges::find(ops, value->producer);
    return found != ops.end() ? static_cast<int>(found - ops.begin()) : -1;
  };
  // The links whose results are last used by each link.
  std::vector<std::vector<int>> ending(ops.size());
  std::vector<bool> passing(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    const auto values = last_uses.find(ops[i]);
    if (values == last_uses.end()) continue;
    for (const Value* value : values->second) {
      if (link_of(value) < 0) continue;
      ending[i].push_back(link_of(value));
      passing[link_of(value)] = true;
    }
  }
  std::vector<int> free_slots;
  for (size_t i = 0; i < ops.size(); ++i) {
    Link& link = chain.links[i];
    for (const Value* operand : ops[i]->operands) link.sources.push_back(link_of(operand));
    if (passing[i]) {
      if (free_slots.empty()) free_slots.push_back(chain.slots++);
      link.slot = free_slots.back();
      free_slots.pop_back();
    }
    for (const int ended : ending[i]) free_slots.push_back(chain.links[ended].slot);
  }
  return chain;
}

bool run_in_strips(const Chain& chain, Core& core, Host& host) {
  if (core.survey != nullptr || core.watch.recording()) return false;
  StripRun strips(chain, core, host);
  if (!strips.prepare()) return false;
  strips.run();
  return true;
}

}  // namespace tilewright::vm
