#pragma once

#include "ir/chip.h"
#include "ir/ir.h"

namespace tilewright::check {

/// Brings a kernel to the stage that is checked and shuffled: what its author wrote, and what the vendor's compiler
/// adds to that. It holds nothing of our own lowering, so no finding can rest on it.
/// Ensures: `parallel` loops on a vector core are vector work, `requested` flags are there, and so are those around
/// the fill of a short load. So only flags order the pipes of a core, unless its `sync` is `implied`.
void prepare_stage(Kernel& kernel, const Chip& chip);

/// Ops that the chip does not do as written: printing, a reshape's copy, and the elements of a vector loop.
bool is_only_modelled(const Op& op);

/// Whether an op is inside a `while`, or a loop that breaks after a `load`. Reading global memory may then be a way
/// to wait for it.
bool may_poll(const Op& op);
/// Whether any op that `may_poll` reads global memory.
bool polls(const Kernel& kernel);

}  // namespace tilewright::check
