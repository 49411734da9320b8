#include "vm/memory_ops.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ir/atomics.h"
#include "numeric/fault.h"
#include "vm/access.h"
#include "vm/format.h"
#include "vm/overrun.h"
#include "vm/poison.h"

namespace tilewright::vm {
namespace {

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

BufferRef make_arena(const Arena& plan, bool poisons) {
  BufferRef owner = BufferRef::allocate(std::max(plan.bytes, plan.reserved_bytes), false, false);
  Buffer& buffer = *owner.get();
  buffer.bytes = plan.bytes;
  const std::byte fill = undefined_byte(DType::U8, poisons);
  buffer.pending_fill = fill;
  const int64_t end = std::min(plan.exposed_end, plan.bytes);
  std::fill(buffer.begin + std::min(plan.exposed_begin, end), buffer.begin + end, fill);
  return owner;
}

void alloc(const Site& site, Integers sizes, View& out, BufferRef& owner, Core& core, Host& host) {
  const int64_t address = site.settings[2];
  out.dtype = site.result.dtype;
  set_shape(out, sizes);
  if (address < 0 || core.dry_run != nullptr) {
    owner.reset();
    owner = allocate(out, core, site.result.space == Space::Global, site.is_exposed && !host.poison);
    if (site.is_exposed && host.poison && core.dry_run == nullptr) fill_undefined(out, true);
    return;
  }
  const auto space = static_cast<size_t>(site.result.space);
  BufferRef& arena = core.arenas[space];
  if (arena.get() == nullptr) arena = make_arena(core.code.arenas[space], host.poison);
  lay_out(out, sizes);
  out.buffer = arena.get();
  out.data = out.buffer->begin + address;
  out.overhang = {};
}

Stop reshape_or_copy(const Site& site, const View& source, Integers sizes, View& out, BufferRef& owner, Core& core,
                     Host& host) {
  if (reshape(source, sizes, out)) {
    owner = BufferRef(out.buffer);
    return Stop::None;
  }
  host.products.finish();
  View read = source;
  BufferRef stand_in;
  const ByteRange span = span_of(source);
  const Stop stop = is_accessible(source, span) ? announce(core, source, span, false)
                                                : read_overrun(site, 0, source, read, stand_in, core, host);
  if (stop != Stop::None) return stop;
  View copy = source;
  owner = allocate(copy, core, source.buffer->global, false);
  if (core.dry_run == nullptr) {
    intercepted(core, {std::array<const View*, 1>{&read}, &copy});
    copy_box(read, copy);
    define_padding(copy, host.poison);
  }
  return reshape_or_copy(site, copy, sizes, out, owner, core, host);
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
  if (core.dry_run != nullptr) {
    const Patch patch(element, range_of(element), false);
    if (element.buffer == unmade_buffer() || core.dry_run->footprint.conflicts_with(patch)) return Stop::Opaque;
    if (core.window->conflicts_with(patch) != 0) return Stop::Conflict;
  }
  const Stop stop = announce(core, element, range_of(element), false);
  if (stop == Stop::None) intercepted(core, {std::array{&element}});
  return stop;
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
            site.is_written, site.operands[0].name, out);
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
    case OpKind::Tile:
      tile(source, site.result, all[0], all.last(2), site.settings.back() != 0, out);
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
    throw Fault(fmt::format("{} is used, but the loop or branch that assigns it has not run",
                            instruction.site->operands[0].name),
                "give it a value before that loop or branch");
  }
  if (instruction.site->info->kind == OpKind::Set) core.watch.progressed();
  core.owners[instruction.result] = BufferRef(source.buffer);
  core.views[instruction.result] = source;
}

Stop load_element(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  const View& view = core.views[instruction.a];
  std::byte* address = element_address(view, Indices(site, 1, core).all(), site.operands[0].name);
  const Stop stop = is_observed(core) ? observe_load(element_at(view, address), core) : Stop::None;
  if (stop != Stop::None) return stop;
  std::unique_lock<std::mutex> against_adds;
  if (core.code.adds_atomically && view.buffer->global) against_adds = std::unique_lock(host.atomics());
  core.scalars[instruction.result] = load_scalar(address, view.dtype);
  return Stop::None;
}

Stop store_element(const Instruction& instruction, Core& core) {
  const Site& site = *instruction.site;
  const View& view = core.views[site.into.index];
  std::byte* address = element_address(view, Indices(site, 1, core).all(), site.into.name);
  if (is_observed(core)) {
    const View element = element_at(view, address);
    const Stop stop = announce(core, element, range_of(element), true);
    if (stop != Stop::None || core.dry_run != nullptr) return stop;
    intercepted(core, {.written = &element});
    store_scalar(address, view.dtype, core.scalars[instruction.a]);
    announce_written(core, {.written = &element});
    return Stop::None;
  }
  store_scalar(address, view.dtype, core.scalars[instruction.a]);
  return Stop::None;
}

Stop update_element(const Instruction& instruction, Core& core, Host& host) {
  if (core.dry_run != nullptr) return Stop::Opaque;
  if (!core.has_turn) return Stop::Turn;
  const Site& site = *instruction.site;
  const View& view = core.views[site.into.index];
  const View element = element_at(view, element_address(view, Indices(site, 2, core).all(), site.into.name));
  for (const bool writes : {false, true}) {
    if (const Stop stop = announce(core, element, range_of(element), writes); stop != Stop::None) return stop;
  }
  core.has_turn = false;
  intercepted(core, {.written = &element});
  const auto update = static_cast<AtomicUpdate>(site.settings[0]);
  const Scalar x = core.scalars[instruction.a];
  const std::lock_guard exclusive(host.atomics());
  const Scalar old = load_scalar(element.data, view.dtype);
  if (const auto function = function_of(update)) {
    store_scalar(element.data, view.dtype, apply(*function, view.dtype, old, x));
  } else if (update == AtomicUpdate::Exchange || old == core.scalars[instruction.b]) {
    store_scalar(element.data, view.dtype, x);
  }
  core.scalars[instruction.result] = old;
  announce_written(core, {.written = &element});
  return Stop::None;
}

Stop format_operands(const Site& site, size_t first, Core& core, std::string& text) {
  if (core.dry_run != nullptr) return Stop::Opaque;
  std::vector<Tile> values;
  std::vector<BufferRef> copies;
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
    std::vector<const View*> reads(i + 1);
    reads[i] = &view;
    intercepted(core, {reads});
    Tile& value = values.emplace_back(view);
    if (view.packing.is_none()) continue;
    value.data = copies.emplace_back(BufferRef::allocate(lay_out(value, valid_of(view)), false, false)).get()->begin;
    copy_box(view, value);
  }
  text = format_values(site.texts[0], values);
  return Stop::None;
}

}  // namespace tilewright::vm
