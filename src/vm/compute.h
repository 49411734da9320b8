#pragma once

#include "vm/core.h"

namespace tilewright::vm {

/// About how long a computing op takes, in elements of a vector op.
int64_t work_of(const Site& site, Inputs inputs, const Tile& out);

/// Runs one computing op on views. If it gives a `Stop` other than `None`, it has done nothing.
Stop compute(const Instruction& instruction, Core& core, Host& host);

}  // namespace tilewright::vm
