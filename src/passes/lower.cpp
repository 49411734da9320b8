#include "passes/lower.h"

#include "ir/verifier.h"
#include "passes/elide_copies.h"
#include "passes/expand_functions.h"
#include "passes/form_cores.h"
#include "passes/fuse_fixpipe.h"
#include "passes/geometry.h"
#include "passes/give_buffers.h"
#include "passes/insert_sync.h"
#include "passes/legalise_types.h"
#include "passes/plan_memory.h"
#include "passes/resolve_variables.h"
#include "passes/simplify.h"
#include "passes/split_into_tiles.h"
#include "passes/stage_operands.h"
#include "passes/vectorize_loops.h"
#include "passes/verify_lowered.h"

namespace tilewright {

void lower(Kernel& kernel, const Chip& chip, const LowerOptions& options) {
  const auto run = [&](std::string_view name, const auto& pass, const auto&... arguments) {
    pass(kernel, arguments...);
    if (!options.after_pass) return;
    options.after_pass(name, kernel);
    verify(kernel);
  };
  run("simplify", simplify);
  run("mark-kernels", mark_kernels);
  run("vectorize-loops", vectorize_parallel_loops);
  run("resolve-variables", resolve_variables);
  run("separate-reshapes", separate_reshapes);
  run("elide-copies", elide_local_copies);
  run("fuse-fixpipe", fuse_fixpipe);
  run("split-into-tiles", split_into_tiles, chip);
  run("legalise-types", legalise_types, chip);
  run("give-buffers", give_buffers);
  run("expand-functions", expand_functions, chip);
  run("choose-spaces", choose_spaces, chip);
  run("stage-operands", stage_operands, chip);
  run("reuse-in-place", reuse_in_place);
  run("form-cores", form_cores, chip);
  run("align-buffers", align_buffers, chip);
  run("multiply-buffers", multiply_buffers, chip);
  run("plan-memory", plan_memory, chip);  // Before synchronisation: reusing an address adds hazards.
  run("insert-sync", insert_sync, chip);
  verify(kernel);
  verify_lowered(kernel, chip);
}

}  // namespace tilewright
