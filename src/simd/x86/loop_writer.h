#pragma once

#include <memory>
#include <span>

#include "simd/fused.h"

namespace tilewright::simd {

/// The machine code of a `FusedKernel` for the steps, on AVX2 or AVX-512 by the width of its vectors. It depends on
/// their actions and `step_bytes` alone. Null if the system refuses executable memory.
std::shared_ptr<const void> write_loop(std::span<const Step> steps, int vector_bytes);

}  // namespace tilewright::simd
