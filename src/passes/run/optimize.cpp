#include "passes/run/optimize.h"

#include "passes/common/elide_copies.h"
#include "passes/common/simplify.h"
#include "passes/common/vectorize_loops.h"
#include "passes/run/cancel_reshapes.h"
#include "passes/run/forward_extents.h"
#include "passes/run/gather_row_groups.h"
#include "passes/run/lift_buffers.h"
#include "passes/run/widen_chunk_loops.h"

namespace tilewright {

void optimize(Kernel& kernel, bool arguments_are_apart) {
  for (Value* parameter : kernel.body.arguments) parameter->is_unaliased = arguments_are_apart;
  remove_annotations(kernel);
  simplify(kernel);
  vectorize_loops(kernel);
  remove_dead_ops(kernel);
  lift_buffers(kernel);
  cancel_reshapes(kernel);
  forward_extents(kernel);
  remove_dead_ops(kernel);
  elide_copies(kernel);
  widen_chunk_loops(kernel);
  remove_dead_ops(kernel);
  gather_row_groups(kernel);
}

}  // namespace tilewright
