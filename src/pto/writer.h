#pragma once

#include "emit/emit_cpp.h"

namespace tilewright {

/// Writes the PTO assembler's input, with the functions and arguments that `emit_cpp` gives. The orchestration stands
/// in comments, from which `read_pto` restores it.
/// Needs: the final stage, which must outlive the result.
/// Reports: what `emit_cpp` does, and an op or view that has no form in `.pto`.
DeviceCode emit_pto(const Kernel& kernel, const Chip& chip);

}  // namespace tilewright
