#include "vm/memory_ops.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "numeric/fault.h"
#include "vm/format.h"

namespace tilewright::vm {
namespace {

constexpr size_t kMaxInputs = 4;
constexpr int64_t kWorkPerOp = 128;
// A multiply-add in a matmul costs this much less than an element of a vector op.
constexpr int64_t kMatmulAdvantage = 16;
// All ones is a NaN in every float format.
constexpr int kPoisonByte = 0xff;

/// Stands for every buffer that a dry run would have made.
Buffer* unmade_buffer() {
  static Buffer buffer{.bytes = INT64_MAX, .global = false};
  return &buffer;
}

/// The scalar operands from `first` on.
class Indices {
 public:
  Indices(const Site& site, size_t first, const Core& core) : count_(site.operands.size() - first) {
    for (size_t i = 0; i < count_; ++i) values_[i] = core.scalars[site.operands[first + i].index].bits;
  }
  [[nodiscard]] Integers all() const { return {values_.data(), count_}; }

 private:
  std::array<int64_t, size_t{3} * kMaxRank> values_;
  size_t count_;
};

bool is_observed(const Core& core) {
  return core.survey != nullptr || core.watch.recording() || (core.window != nullptr && core.window->pending() != 0);
}

/// Tells those who follow this core's accesses of one that is about to happen.
Stop announce(Core& core, const View& view, ByteRange range, bool writes) {
  if (range.empty() || view.buffer == unmade_buffer()) return Stop::None;
  if (core.survey != nullptr) {
    core.survey->footprint.add(Patch(view, range, writes));
    return Stop::None;
  }
  if (core.window != nullptr && core.window->conflicts_with(Patch(view, range, writes)) != 0) return Stop::Conflict;
  if (core.watch.recording()) core.watch.access(view, range, writes);
  return Stop::None;
}

/// Gives a view, whose dtype and shape are set, a new row-major buffer.
BufferRef allocate(View& view, Core& core, bool global, bool zeroed) {
  const int64_t bytes = lay_out(view, shape_of(view));
  BufferRef owner = core.survey == nullptr ? BufferRef::allocate(bytes, global, zeroed) : BufferRef();
  view.buffer = core.survey == nullptr ? owner.get() : unmade_buffer();
  view.data = view.buffer->begin;
  if (core.watch.recording()) core.watch.allocated(view.buffer);
  return owner;
}

void poison(const Buffer& buffer) { std::memset(buffer.begin, kPoisonByte, static_cast<size_t>(buffer.bytes)); }

void define_padding(const View& view, bool poisons) {
  if (is_wholly_valid(view)) return;
  std::array<std::byte, sizeof(Scalar)> bytes{};
  if (poisons) bytes.fill(std::byte{kPoisonByte});
  fill_padding(view, load_scalar(bytes.data(), view.dtype));
}

void alloc(const Site& site, Integers sizes, View& out, BufferRef& owner, Core& core, Host& host) {
  const int64_t address = site.settings[2];
  out.dtype = site.result.dtype;
  set_shape(out, sizes);
  if (address < 0 || core.survey != nullptr) {
    owner.reset();
    owner = allocate(out, core, site.result.space == Space::Global, !host.poison);
    if (host.poison && core.survey == nullptr) poison(*out.buffer);
    return;
  }
  const auto space = static_cast<size_t>(site.result.space);
  BufferRef& arena = core.arenas[space];
  if (arena.get() == nullptr) {
    arena = BufferRef::allocate(host.code.arena_bytes[space], false, !host.poison);
    if (host.poison) poison(*arena.get());
  }
  lay_out(out, sizes);
  out.buffer = arena.get();
  out.data = out.buffer->begin + address;
}

Stop reshape_or_copy(const Site& site, const View& source, Integers sizes, View& out, BufferRef& owner, Core& core,
                     Host& host) {
  if (reshape(source, sizes, out)) {
    owner = BufferRef(out.buffer);
    return Stop::None;
  }
  const Stop stop = announce(core, source, accessed_range(source, site.operands[0].name), false);
  if (stop != Stop::None) return stop;
  View copy = source;
  owner = allocate(copy, core, source.buffer->global, false);
  if (core.survey == nullptr) {
    copy_box(source, copy);
    define_padding(copy, host.poison);
  }
  return reshape_or_copy(site, copy, sizes, out, owner, core, host);
}

bool same_elements(const Tile& first, const Tile& second) {
  if (first.data != second.data || first.rank != second.rank || bytes_of(first.dtype) != bytes_of(second.dtype))
    return false;
  for (int axis = 0; axis < first.rank; ++axis) {
    if (first.shape[axis] != second.shape[axis]) return false;
    if (first.shape[axis] > 1 && first.stride_elems[axis] != second.stride_elems[axis]) return false;
  }
  return true;
}

/// The operands of a computing op. Scalars become tiles of rank 0.
class Operands {
 public:
  Operands(const Site& site, const Core& core) : site_(site), count_(site.operands.size()) {
    for (size_t i = 0; i < count_; ++i) {
      const Register& operand = site.operands[i];
      if (operand.is_view) {
        tiles_[i] = views_[i] = &core.views[operand.index];
        continue;
      }
      store_scalar(bytes_[i].data(), operand.dtype, core.scalars[operand.index]);
      stand_ins_[i].data = bytes_[i].data();
      stand_ins_[i].dtype = operand.dtype;
      tiles_[i] = &stand_ins_[i];
    }
  }

  [[nodiscard]] Inputs tiles() const { return {tiles_.data(), count_}; }

  /// Bounds-checks what will be read, given the box that will be written.
  Stop admit(const Tile& out, Core& core, bool observed) {
    for (size_t i = 0; i < count_; ++i) {
      if (views_[i] == nullptr) continue;
      if (site_.info->has(kElementwise)) narrow_to(out, i);
      ranges_[i] = accessed_range(*views_[i], site_.operands[i].name);
      const Stop stop = observed ? announce(core, *views_[i], ranges_[i], false) : Stop::None;
      if (stop != Stop::None) return stop;
    }
    return Stop::None;
  }

  /// Copies aside each input that the op would overwrite before it has read it.
  void protect_from(const Tile& out, ByteRange written) {
    for (size_t i = 0; i < count_; ++i) {
      if (!ranges_[i].overlaps(written)) continue;
      const View source = *views_[i];
      if (site_.info->has(kElementwise) && same_elements(source, out)) continue;
      View& copy = stand_ins_[i] = source;
      copies_[i] = BufferRef::allocate(lay_out(copy, valid_of(copy)), false, false);
      copy.data = copies_[i].get()->begin;
      copy_box(source, copy);
      tiles_[i] = &copy;
    }
  }

 private:
  /// What lies outside the written box is never read, so it need not be in bounds.
  void narrow_to(const Tile& out, size_t i) {
    const int skipped = out.rank - views_[i]->rank;
    for (int axis = 0; axis < views_[i]->rank; ++axis) {
      if (views_[i]->valid[axis] <= out.valid[skipped + axis]) continue;
      if (views_[i] != &stand_ins_[i]) stand_ins_[i] = *views_[i];
      stand_ins_[i].valid[axis] = out.valid[skipped + axis];
      tiles_[i] = views_[i] = &stand_ins_[i];
    }
  }

  const Site& site_;
  size_t count_;
  std::array<const Tile*, kMaxInputs> tiles_{};
  std::array<const View*, kMaxInputs> views_{};
  std::array<ByteRange, kMaxInputs> ranges_;
  std::array<View, kMaxInputs> stand_ins_;
  std::array<std::array<std::byte, sizeof(Scalar)>, kMaxInputs> bytes_;
  std::array<BufferRef, kMaxInputs> copies_;
};

int64_t work_of(const Site& site, Inputs inputs, const Tile& out) {
  const int64_t written = product(valid_of(out));
  if (site.info->kind == OpKind::Gather) return kWorkPerOp + written;
  if (site.info->kind == OpKind::Scatter) return kWorkPerOp + product(valid_of(*inputs[0]));
  if (site.info->kind != OpKind::Matmul) return kWorkPerOp + std::max(written, product(valid_of(*inputs[0])));
  const int64_t depth = std::min<int64_t>(valid_of(*inputs[0]).back(), INT16_MAX);
  return kWorkPerOp + (written * depth / kMatmulAdvantage) + product(valid_of(*inputs[1]));
}

void count_work(int64_t work, Core& core, Host& host) {
  if (core.survey == nullptr) {
    host.charge(work);
  } else {
    core.survey->work = std::min(core.survey->work + work, INT64_MAX / 2);
    ++core.survey->steps;
  }
}

Stop compute_fresh(const Instruction& instruction, Operands& operands, Core& core, Host& host) {
  const Site& site = *instruction.site;
  View& out = core.views[instruction.result];
  BufferRef& owner = core.owners[instruction.result];
  out.dtype = site.result.dtype;
  out.rank = site.result.rank();
  site.tile_op->measure(operands.tiles(), out, false);
  const Stop stop = operands.admit(out, core, is_observed(core));
  if (stop != Stop::None) return stop;
  owner.reset();
  owner = allocate(out, core, site.result.space == Space::Global, false);
  count_work(work_of(site, operands.tiles(), out), core, host);
  if (core.survey != nullptr) return Stop::None;
  site.tile_op->run(operands.tiles(), out);
  define_padding(out, host.poison);
  return Stop::None;
}

Stop compute_into(const Site& site, Operands& operands, Core& core, Host& host) {
  const bool is_atomic = site.info->kind == OpKind::AtomicAdd;
  if (is_atomic && !core.has_turn && core.survey == nullptr) return Stop::Turn;
  View out = core.views[site.into.index];
  site.tile_op->measure(operands.tiles(), out, true);
  const bool observed = is_observed(core);
  Stop stop = operands.admit(out, core, observed);
  const ByteRange written = accessed_range(out, site.into.name);
  if (observed && stop == Stop::None) stop = announce(core, out, written, true);
  if (stop != Stop::None || written.empty()) return stop;
  count_work(work_of(site, operands.tiles(), out), core, host);
  if (core.survey != nullptr) return Stop::None;
  operands.protect_from(out, written);
  std::unique_lock<std::mutex> exclusive;
  if (is_atomic) {
    exclusive = std::unique_lock(host.atomics());
    core.has_turn = false;
  }
  site.tile_op->run(operands.tiles(), out);
  return Stop::None;
}

View element_at(const View& view, std::byte* address) {
  View element;
  element.data = address;
  element.dtype = view.dtype;
  element.buffer = view.buffer;
  return element;
}

ByteRange range_of(const View& element) {
  const auto begin = reinterpret_cast<uintptr_t>(element.data);
  return {begin, begin + static_cast<uintptr_t>(bytes_of(element.dtype))};
}

/// A dry run may read an element only if nothing that comes before it in program order has yet to write it.
Stop observe_load(const View& element, Core& core) {
  if (core.survey != nullptr) {
    const Patch patch(element, range_of(element), false);
    if (element.buffer == unmade_buffer() || core.survey->footprint.conflicts_with(patch)) return Stop::Opaque;
    if (core.window->conflicts_with(patch) != 0) return Stop::Conflict;
  }
  return announce(core, element, range_of(element), false);
}

}  // namespace

Stop make_view(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  const OpKind kind = site.info->kind;
  const Indices indices(site, kind == OpKind::Alloc ? 0 : 1, core);
  const Integers all = indices.all();
  const size_t rank = site.result.shape.size();
  View& out = core.views[instruction.result];
  BufferRef& owner = core.owners[instruction.result];
  if (kind == OpKind::Alloc) {
    alloc(site, all, out, owner, core, host);
    return Stop::None;
  }
  const View& source = core.views[instruction.a];
  switch (kind) {
    case OpKind::Slice:
      slice(source, all.first(rank), all.subspan(rank, rank), all.last(rank), static_cast<Bounds>(site.settings[0]),
            site.operands[0].name, out);
      break;
    case OpKind::SetValid:
      set_valid(source, all, out);
      break;
    case OpKind::Permute:
      permute(source, site.settings, out);
      break;
    case OpKind::Broadcast:
      broadcast(source, all, out);
      break;
    case OpKind::Bitcast:
      bitcast(source, site.result.dtype, out);
      break;
    case OpKind::Restride:
      restride(source, site.result.dtype, all[0], all.subspan(1, rank), all.last(rank), out);
      break;
    default:
      return reshape_or_copy(site, source, all, out, owner, core, host);
  }
  return Stop::None;
}

void move_view(const Instruction& instruction, Core& core) {
  const View& source = core.views[instruction.a];
  if (source.buffer == nullptr) {
    throw Fault(
        concat(instruction.site->operands[0].name, " is used, but the loop or branch that assigns it has not run"),
        "give it a value before that loop or branch");
  }
  if (instruction.site->info->kind == OpKind::Set) core.watch.progressed();
  core.owners[instruction.result] = BufferRef(source.buffer);
  core.views[instruction.result] = source;
}

Stop load_element(const Instruction& instruction, Core& core) {
  const Site& site = *instruction.site;
  const View& view = core.views[instruction.a];
  std::byte* address = element_address(view, Indices(site, 1, core).all(), site.operands[0].name);
  const Stop stop = is_observed(core) ? observe_load(element_at(view, address), core) : Stop::None;
  if (stop == Stop::None) core.scalars[instruction.result] = load_scalar(address, view.dtype);
  return stop;
}

Stop store_element(const Instruction& instruction, Core& core) {
  const Site& site = *instruction.site;
  const View& view = core.views[site.into.index];
  std::byte* address = element_address(view, Indices(site, 1, core).all(), site.into.name);
  if (is_observed(core)) {
    const View element = element_at(view, address);
    const Stop stop = announce(core, element, range_of(element), true);
    if (stop != Stop::None || core.survey != nullptr) return stop;
  }
  store_scalar(address, view.dtype, core.scalars[instruction.a]);
  return Stop::None;
}

Stop compute(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  Operands operands(site, core);
  return site.into.is_view ? compute_into(site, operands, core, host)
                           : compute_fresh(instruction, operands, core, host);
}

Stop format_operands(const Site& site, size_t first, Core& core, std::string& text) {
  if (core.survey != nullptr) return Stop::Opaque;
  std::vector<Tile> values;
  std::vector<Scalar> storage(site.operands.size());
  for (size_t i = first; i < site.operands.size(); ++i) {
    const Register& operand = site.operands[i];
    if (!operand.is_view) {
      values.push_back({reinterpret_cast<std::byte*>(&storage[i]), operand.dtype});
      store_scalar(values.back().data, operand.dtype, core.scalars[operand.index]);
      continue;
    }
    const View& view = core.views[operand.index];
    const Stop stop = announce(core, view, accessed_range(view, operand.name), false);
    if (stop != Stop::None) return stop;
    values.push_back(view);
  }
  text = format_values(site.texts[0], values);
  return Stop::None;
}

}  // namespace tilewright::vm
