#pragma once

#include "ir/ir.h"

namespace tilewright {

/// A kernel cuts a long row into chunks that fit the chip, and loops over them. Where such a loop does only elementwise
/// work, this does that once, on whole rows.
///
/// Needs: copies elided. Ensures: the same values, and a window out of bounds fails at the same line. Leaves dead ops.
void widen_chunk_loops(Kernel& kernel);

}  // namespace tilewright
