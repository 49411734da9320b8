#include "passes/optimize.h"

#include "passes/elide_copies.h"
#include "passes/gather_row_groups.h"
#include "passes/lift_buffers.h"
#include "passes/simplify.h"
#include "passes/vectorize_loops.h"

namespace tilewright {

void optimize(Kernel& kernel) {
  simplify(kernel);
  vectorize_loops(kernel);
  remove_dead_ops(kernel);
  lift_buffers(kernel);
  remove_dead_ops(kernel);
  elide_copies(kernel);
  gather_row_groups(kernel);
}

}  // namespace tilewright
