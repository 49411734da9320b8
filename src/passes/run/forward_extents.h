#pragma once

#include "ir/ir.h"

namespace tilewright {

/// Works out the valid extents of elementwise results from those of their operands. A store that is cut to such a
/// result's extents then no longer needs the result first, so it can join the ops that compute it.
///
/// Leaves dead ops.
void forward_extents(Kernel& kernel);

}  // namespace tilewright
