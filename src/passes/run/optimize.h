#pragma once

#include "ir/ir.h"

namespace tilewright {

/// Makes a kernel quick to execute on the host. Every value stays the same, bit for bit.
/// With `arguments_are_apart`, the result suits only launches whose tensors share no memory.
void optimize(Kernel& kernel, bool arguments_are_apart = false);

}  // namespace tilewright
