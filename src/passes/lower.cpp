#include "passes/lower.h"

#include "ir/verifier.h"
#include "passes/place_buffers.h"
#include "passes/simplify.h"
#include "passes/structure.h"
#include "passes/verify_lowered.h"

namespace tilewright {
namespace {

void plan_memory(Kernel& kernel, const Chip& chip) {
  for (Op* cores : ops_of_kind(kernel.body, OpKind::Cores)) {
    for (Region& region : cores->regions) place_buffers(region, chip, true, Origin::Ours);
  }
}

}  // namespace

void lower(Kernel& kernel, const Chip& chip, const LowerOptions& options) {
  const auto run = [&](std::string_view name, const auto& pass, const auto&... arguments) {
    pass(kernel, arguments...);
    if (options.after_pass) options.after_pass(name, kernel);
    verify(kernel);
  };
  run("simplify", simplify);
  run("plan-memory", plan_memory, chip);  // Before synchronisation: reusing an address adds hazards.
  verify_lowered(kernel, chip);
}

}  // namespace tilewright
