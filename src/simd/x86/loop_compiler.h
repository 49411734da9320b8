#pragma once

#include <span>

#include "simd/fused.h"

namespace tilewright::simd {

/// Machine code for the steps, on AVX2 or AVX-512 by the width of its vectors. It depends on their actions and
/// `step_bytes` alone, so like loops share it, and it lasts as long as the process.
/// Null if the system refuses executable memory, or the process has made its limit of code.
FusedKernel compile_for_x86(std::span<const Step> steps, int vector_bytes);

}  // namespace tilewright::simd
