#include "vm/pending_products.h"

#include <algorithm>
#include <span>
#include <utility>

#include "vm/compute.h"
#include "vm/matmul_pieces.h"
#include "vm/operands.h"

namespace tilewright::vm {
namespace {

// A launch cannot be interrupted within a product, and a deeper one is no quicker.
constexpr int64_t kMaxJoinedDepth = 8192;

}  // namespace

bool PendingProducts::defer(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  if (site.info->instruction != nullptr || is_observed(core)) return false;
  const Operands operands(site, core);
  const bool is_fresh = !site.into.is_view;
  View out = is_fresh ? View{{nullptr, site.result.dtype, site.result.rank()}} : core.views[site.into.index];
  site.tile_op->measure(operands.tiles(), out, !is_fresh);
  const int64_t work = work_of(site, operands.tiles(), out);
  if (work >= 2 * kWorkPerPiece || !is_plain_product(operands.tiles(), out)) return false;

  const std::array<const View*, 3> views = {operands.view(0), operands.view(1), &out};
  Ranges ranges{};
  for (size_t i = 0; i < (is_fresh ? 2 : 3); ++i) {
    ranges[i] = span_of(*views[i]);
    if (!is_accessible(*views[i], ranges[i])) return false;
  }
  if (ranges[2].overlaps(ranges[0]) || ranges[2].overlaps(ranges[1])) return false;
  host.charge(work);
  if (is_fresh) {
    core.owners[instruction.result] = allocate(out, core, site.result.space == Space::Global, false);
    core.views[instruction.result] = out;
    define_padding(out, host.poison);
    ranges[2] = span_of(out);
  }
  add(product_of(*site.tile_op, operands.tiles(), out), ranges, {views[0]->buffer, views[1]->buffer, out.buffer},
      host.panel_cache());
  return true;
}

void PendingProducts::add(const Product& product, const Ranges& ranges, const std::array<Buffer*, 3>& buffers,
                          PanelCache& cache) {
  const auto depends_on = [&](const Pending& earlier) {
    const auto meets = [](const Ranges& all, ByteRange sums) {
      return std::ranges::any_of(all, [&](ByteRange range) { return range.overlaps(sums); });
    };
    return meets(ranges, earlier.ranges[2]) || meets(earlier.ranges, ranges[2]);
  };
  const auto all = std::span(pending_).first(count_);
  const auto dependences = std::ranges::count_if(all, depends_on);
  if (dependences == 1) {
    Pending& earlier = *std::ranges::find_if(all, depends_on);
    if (earlier.product.gemm.depth < kMaxJoinedDepth && earlier.buffers == buffers && earlier.product.extend(product)) {
      for (const size_t factor : {0, 1}) earlier.ranges[factor].end = ranges[factor].end;
      return;
    }
  }
  if (dependences > 0 || count_ == pending_.size()) compute_all();
  pending_[count_++] = {product,
                        buffers[1]->is_constant ? &cache : nullptr,
                        ranges,
                        buffers,
                        {BufferRef(buffers[0]), BufferRef(buffers[1]), BufferRef(buffers[2])}};
}

void PendingProducts::compute_all() {
  for (Pending& each : std::span(pending_).first(std::exchange(count_, 0))) {
    each.cache != nullptr ? each.cache->multiply(each.product) : each.product.run();
    each.owners = {};
  }
}

}  // namespace tilewright::vm
