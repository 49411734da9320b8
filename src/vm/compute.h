#pragma once

#include "vm/core.h"

namespace tilewright::vm {

/// Runs one computing op on views. If it gives a `Stop` other than `None`, it has done nothing.
Stop compute(const Instruction& instruction, Core& core, Host& host);

}  // namespace tilewright::vm
