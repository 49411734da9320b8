#include "vm/compute.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "ranks/rank.h"
#include "tile/masked.h"
#include "vm/access.h"
#include "vm/matmul_pieces.h"
#include "vm/operands.h"

namespace tilewright::vm {
namespace {

constexpr int64_t kWorkPerOp = 128;
// A multiply-add in a matmul costs this much less than an element of a vector op.
constexpr int64_t kMatmulAdvantage = 16;

Stop count_work(const Site& site, Inputs inputs, const Tile& out, Core& core) {
  core.dry_run->work = std::min(core.dry_run->work + work_of(site, inputs, out), INT64_MAX / 2);
  ++core.dry_run->steps;
  return Stop::None;
}

void run(const Site& site, Inputs inputs, const Tile& out, Host& host) {
  const int64_t work = work_of(site, inputs, out);
  if (site.info->kind == OpKind::Matmul && site.info->instruction == nullptr && work >= 2 * kWorkPerPiece) {
    run_matmul_in_pieces(*site.tile_op, inputs, out, work, host);
    return;
  }
  host.charge(work);
  site.tile_op->run(inputs, out);
}

Stop compute_fresh(const Instruction& instruction, Operands& operands, Core& core, Host& host) {
  const Site& site = *instruction.site;
  View& out = core.views[instruction.result];
  BufferRef& owner = core.owners[instruction.result];
  out.dtype = site.result.dtype;
  out.rank = site.result.rank();
  site.tile_op->measure(operands.tiles(), out, false);
  const bool observed = is_observed(core);
  const Stop stop = operands.admit(out, core, host, observed);
  if (stop != Stop::None) return stop;
  owner.reset();
  owner = allocate(out, core, site.result.space == Space::Global, false);
  if (core.dry_run != nullptr) return count_work(site, operands.tiles(), out, core);
  if (!observed || !intercepted(core, operands.work(out))) {
    run(site, operands.tiles(), out, host);
    if (observed) announce_written(core, operands.work(out));
  }
  define_padding(out, host.poison);
  return Stop::None;
}

Stop compute_into(const Site& site, Operands& operands, Core& core, Host& host) {
  const bool is_atomic = site.info->has(kAtomic);
  if (is_atomic && !core.has_turn && core.dry_run == nullptr) return Stop::Turn;
  View out = core.views[site.into.index];
  std::optional<View> scratch;
  if (site.scratch.is_view) scratch = core.views[site.scratch.index];
  const std::array<const View*, 1> scratches = {scratch ? &*scratch : nullptr};
  if (site.info->instruction == nullptr) {
    site.tile_op->measure(operands.tiles(), out, true);
  } else if (!operands.arrange(static_cast<const BoundInstruction&>(*site.tile_op), out,
                               scratch ? &*scratch : nullptr)) {
    return Stop::None;
  }
  if (scratch) accessed_range(*scratch, site.scratch.name);
  const bool observed = is_observed(core);
  Stop stop = operands.admit(out, core, host, observed);
  const ByteRange written = accessed_range(out, site.into.name);
  if (observed && stop == Stop::None) stop = announce(core, out, written, true);
  if (stop != Stop::None || written.empty()) return stop;
  if (core.dry_run != nullptr) return count_work(site, operands.tiles(), out, core);
  const auto work = [&] { return operands.work(out, std::span(scratches).first(scratch ? 1 : 0)); };
  if (observed && intercepted(core, work())) {
    core.has_turn &= !is_atomic;
    return Stop::None;
  }
  if (site.info->instruction == nullptr) operands.protect_from(out, written);
  std::unique_lock<std::mutex> exclusive;
  std::optional<ranks::HeapLock> against_peers;
  if (is_atomic) {
    exclusive = std::unique_lock(host.atomics());
    if (host.rank != nullptr && host.rank->offset_of(out.data, 1))
      against_peers.emplace(*host.rank, host.rank->index());
    core.has_turn = false;
  }
  run(site, operands.tiles(), out, host);
  if (scratch) spoil_scratch(*scratch, operands.tiles(), out);
  if (observed) announce_written(core, work());
  return Stop::None;
}

}  // namespace

int64_t work_of(const Site& site, Inputs inputs, const Tile& out) {
  const int64_t written = product(valid_of(out));
  if (site.info->kind == OpKind::Gather || site.info->kind == OpKind::MaskedGather) return kWorkPerOp + written;
  if (site.info->kind == OpKind::MaskedScatter) return kWorkPerOp + product(valid_of(scattered_lanes(inputs)));
  if (site.info->kind == OpKind::Scatter) return kWorkPerOp + product(valid_of(*inputs[0]));
  if (site.info->kind != OpKind::Matmul) return kWorkPerOp + std::max(written, product(valid_of(*inputs[0])));
  const int64_t depth = std::min<int64_t>(valid_of(*inputs[0]).back(), INT16_MAX);
  return kWorkPerOp + (written * depth / kMatmulAdvantage) + product(valid_of(*inputs[1]));
}

Stop compute(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  if (site.info->kind == OpKind::Matmul && host.products.defer(instruction, core, host)) return Stop::None;
  host.products.finish();
  Operands operands(site, core);
  return site.into.is_view ? compute_into(site, operands, core, host)
                           : compute_fresh(instruction, operands, core, host);
}

}  // namespace tilewright::vm
