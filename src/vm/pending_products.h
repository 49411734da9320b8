#pragma once

#include <array>
#include <cstddef>

#include "tile/panel_cache.h"
#include "vm/view.h"

namespace tilewright::vm {

struct Core;
struct Instruction;
class Host;

/// Matrix products that a core has reached, but that are not computed yet.
///
/// A kernel multiplies in steps along the depth, each as small as the chip's buffers. Joined into one product they give
/// the same bits, and the sums stay in registers for longer. So a step waits for the next, until the core does anything
/// else with memory or gives up its thread.
class PendingProducts {
 public:
  /// Does all that a `matmul` instruction does but the arithmetic. False if it must be computed as other ops are.
  bool defer(const Instruction& instruction, Core& core, Host& host);

  void finish() {
    if (count_ > 0) [[unlikely]]
      compute_all();
  }

 private:
  /// The factors, and then the sums.
  using Ranges = std::array<ByteRange, 3>;

  struct Pending {
    Product product;
    PanelCache* cache;  ///< Null if the right factor may change.
    Ranges ranges;
    std::array<Buffer*, 3> buffers;
    std::array<BufferRef, 3> owners;
  };

  void add(const Product& product, const Ranges& ranges, const std::array<Buffer*, 3>& buffers, PanelCache& cache);
  void compute_all();

  /// A loop may feed several sums in turn.
  std::array<Pending, 4> pending_;
  size_t count_ = 0;
};

}  // namespace tilewright::vm
